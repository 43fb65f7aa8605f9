"""The search at a fixed threshold, which ends at the first support that beats it."""

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.proof import Proof
from cvxspca.exact.cardinality.search import CardinalitySearch
from cvxspca.exact.cardinality.size_proof import Stage

_FEW_PLACES, _MANY_VARIABLES = 12, 1000  # where the bounds of the smaller sizes repay their cost


class Decision(CardinalitySearch):
    """Answers one question, and counts the work of its tree."""

    work = 0

    def decide(self, level: float, budget: float, monitor: Monitor) -> Proof | Floats | None:
        """Return a proof of the level, or a vector that beats it; None if work or time ran out."""
        problem, bounds, scheduler = self.best.problem, self.bounds, self.scheduler
        k, p = problem.k, problem.p
        if k - len(problem.include) <= _FEW_PLACES or p > _MANY_VARIABLES:
            self.walk_towards(problem, monitor)
        if bounds.bound(k) <= level:
            return bounds.proof(k)
        if k == bounds.first:
            return self.best.point.loadings(p)
        tau, below = level - self.screen.margin(k, level), bounds.bound(k - 1)
        candidates, lowest = self.screen.candidates(k, below, tau, self.room, monitor)
        if lowest > tau:
            return None
        stage = Stage(self.screen, problem, k, below, tau, candidates)
        while stage.todo:
            if monitor.stop or stage.work > budget or scheduler.is_full(stage):
                return None
            results = scheduler.advance(stage, monitor, budget - stage.work + 1)
            stage.absorb(results)
            self.work = stage.work
            for better in (result.better for result in results if result.better is not None):
                return self.best.local.on(stage.candidates[better]).loadings(p)
        bounds.add(stage.record())
        return bounds.proof(k)
