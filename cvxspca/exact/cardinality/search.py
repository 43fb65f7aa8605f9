"""The plan of the search: which stages to run, for how long, and what to do when time is short."""

import math

from cvxspca.base.clock import Monitor
from cvxspca.base.threads import one_thread
from cvxspca.certificates.cardinality.steps import MAX_CANDIDATES, TABLE_DEPTH
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.incumbent import BestSupport
from cvxspca.exact.cardinality.relaxed import RelaxedBound
from cvxspca.exact.cardinality.scheduler import Scheduler
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.size_bounds import SizeBounds
from cvxspca.exact.cardinality.size_proof import Stage
from cvxspca.exact.cardinality.workspace import node_work
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.problem import Problem

_FEW_VARIABLES = 150  # up to here, smaller sizes cost more than their bounds save
_SMALL_SUPPORT, _FEW_CANDIDATES = 12, 25  # a tree that is quicker than a stage for each size
_MANY_VARIABLES = 1000  # beyond this, the last stage is too slow without their bounds
_STEADY = 0.97  # of the mean rise that is left, so that loose bounds come back to the optimum
_MANY_CANDIDATES = 400  # from here on, it pays to seek a better support before a tree does
_WIDE_CANDIDATES = 2500  # keeps a search on wide data within 1 GB
_BLIND_WORK = 1e10  # for local search, where the tree is too loose to meet the best support
_BRIEF_CANDIDATES, _BRIEF_WORK = 300, 10**7
_MOMENT = 0.15
_BOUNDING_SHARE = 0.1  # of the time, for bounds that a stop can fall back on


class CardinalitySearch:
    """The state that carries over from one size of support to the next."""

    def __init__(
        self, covariance: Covariance, problem: Problem, request: Request, monitor: Monitor
    ) -> None:
        self.screen = Screen(covariance, problem, monitor.within(0.8 * monitor.remaining))
        self.bounds = SizeBounds(self.screen)
        self.best = BestSupport(self.screen, problem, monitor)
        self.scheduler = Scheduler(self.bounds, self.best, request, problem.k)
        self.request, self._monitor = request, monitor
        self.room = MAX_CANDIDATES if covariance.is_dense else _WIDE_CANDIDATES
        self._cause: str | None = None
        self._rise = 0.0  # once a size was too hard, each threshold is this far above the last

    @one_thread()
    def solve(self, problem: Problem, monitor: Monitor) -> Outcome:
        """Solve for a k larger than the last."""
        k, nodes, self._cause, self._rise = problem.k, self.scheduler.nodes, None, 0.0
        relaxed = RelaxedBound(self.screen.covariance, problem, monitor)
        if self.best.size > self.bounds.first and self._monitor.stop:
            self.best.hurry(k)
        elif k > self.bounds.first and self.request.is_brief:
            self.best.grow(k)
            if stage := self._stage(problem, _BRIEF_CANDIDATES + k, monitor):
                self.scheduler.run(stage, monitor, _BRIEF_WORK)
        elif k > self.bounds.first:
            if problem.p > _MANY_VARIABLES and monitor.remaining < 10 * monitor.elapsed:
                self.best.look_ahead(k)
            self.walk_towards(problem, monitor.within(0.8 * monitor.remaining))
            self.best.grow(k, self.request.start)
            if self._rise and (loose := self._stage(problem, self.room, monitor, self._rise)):
                self._close_somehow(loose, monitor, 0.5)
            stage = self._stage(problem, self.room, monitor)
            if self._cause:
                self.best.restart(_BLIND_WORK)
            if stage:
                self._finish(stage, relaxed, monitor)
            if not self._is_settled(self.bounds.bound(k)):
                relaxed.improve(monitor)
        proof = self.bounds.proof(k)
        if relaxed.best and relaxed.bound < proof.bound:
            proof = relaxed.best.proof
        loadings = self.best.point.loadings(problem.p)
        return Outcome(loadings, proof, monitor.stop, self.scheduler.nodes - nodes, self._cause)

    def _is_settled(self, bound: float) -> bool:
        target = self.scheduler.target()
        return bound <= target + 8 * self.screen.margin(self.best.size, target)

    def _stage(
        self, problem: Problem, room: int, monitor: Monitor, rise: float = 0.0
    ) -> Stage | None:
        """Start a stage at the size of the best support, unless it would gain nothing.

        Its threshold is the target, or `rise` above the bound for one variable fewer if that is
        more, or as much higher as leaves `room` candidates.
        """
        screen, size = self.screen, self.best.size
        below, tau = self.bounds.bound(size - 1), self.scheduler.target()
        if monitor.stop or self.bounds.bound(size) <= tau + screen.margin(size, tau):
            return None
        if screen.covariance.p > _MANY_CANDIDATES and not self.request.is_brief:
            self.best.explore(screen.ceilings(size, below) > tau, _MANY_CANDIDATES, problem.k)
        tau = max(self.scheduler.target(), below + rise if rise else -math.inf)
        candidates, lowest = screen.candidates(size, below, tau, room, monitor)
        self._cause = None
        if lowest > tau:
            self._cause = f"more than {room:,} variables could matter, which is the search's limit"
            if self.bounds.bound(size) <= lowest + screen.margin(size, lowest):
                return None
        return Stage(screen, problem, size, below, lowest, candidates)

    def walk_towards(self, problem: Problem, monitor: Monitor) -> None:
        """Prove the smaller sizes, for as long as each lets the next screen out variables."""
        p, k = problem.p, problem.k
        builds_up = len(self.screen.anchor) == len(problem.include)
        if p <= _FEW_VARIABLES or k > min(p // 2, TABLE_DEPTH) or not builds_up:
            return
        while self.best.size + 1 < k and not monitor.stop:
            self.best.grow(self.best.size + 1)
            if k <= _SMALL_SUPPORT and self._count_candidates() <= _FEW_CANDIDATES:
                continue  # the screen's own bound still does well enough
            stage = self._stage(problem, self.room, monitor, self._rise)
            if stage is None:
                continue
            is_idle = 3 * len(stage.candidates) > 2 * p  # the screen rules out few
            budget = (40 if is_idle else 100) * node_work(min(p, _MANY_VARIABLES))
            if not self.scheduler.run(stage, monitor, budget):
                if p <= _MANY_VARIABLES and (is_idle or 3 * k > p):
                    return
                left = k - stage.size + 1
                if not self._close_somehow(stage, monitor, min(2 / left, 0.25)):
                    return
                if self.bounds.bound(stage.size) > stage.tau + 2 * stage.margin:
                    even = (self.best.ahead - stage.below) / left
                    self._rise = self._rise or max(_STEADY * even, 0.0)

    def _count_candidates(self) -> int:
        size, value = self.best.size, self.best.point.value
        return int((self.screen.ceilings(size, self.bounds.bound(size - 1)) > value).sum())

    def _close_somehow(self, stage: Stage, monitor: Monitor, share: float) -> bool:
        """Give a stage its share of the time, and then ever higher thresholds."""
        seconds, excess = share * monitor.remaining, 0.1 * (stage.tau - stage.below)
        while not self.scheduler.run(stage, monitor.within(seconds)):
            if monitor.stop or self.scheduler.is_full(stage):
                return False
            excess = max(excess, 1e-6 * abs(stage.tau))
            if stage.tau + excess >= self.bounds.bound(stage.size):
                break  # the rows alone give as much
            stage, excess = stage.fork(stage.tau + excess), 2 * excess
            seconds = max(seconds / 2, _MOMENT)
        return True

    def _finish(self, stage: Stage, relaxed: RelaxedBound, monitor: Monitor) -> None:
        """Run the last stage, pausing now and then so that a stop finds a good bound."""
        start, pause = monitor.elapsed, 1.0
        reserve = _BOUNDING_SHARE * monitor.remaining if monitor.remaining < math.inf else 0.0
        while not self.scheduler.run(
            stage, monitor.within(min(pause, monitor.remaining - reserve))
        ):
            is_full = self.scheduler.is_full(stage)
            is_last = monitor.remaining <= reserve or is_full
            spent = monitor.elapsed - start
            part = monitor.within(max(_BOUNDING_SHARE * spent, reserve if is_last else 0.0))
            # However short the limit, the relaxation gets a moment: a stop may take a second.
            is_brief = is_last and part.remaining < 4 * _MOMENT
            relaxed.improve(Monitor(_MOMENT) if is_brief else part.within(part.remaining / 4))
            bound = self._bisect(stage, relaxed.bound, part)
            if is_full:
                self._cause = "the proof reached its limit of 1 GiB"
            if is_last or monitor.stop or self._is_settled(bound):
                return
            pause = 5 * spent

    def _bisect(self, stage: Stage, known: float, monitor: Monitor) -> float:
        """Close the open nodes at ever lower thresholds while there is time. Return the bound."""
        low = stage.tau
        while True:
            high = min(known, self.bounds.bound(stage.size))
            lowest = max(stage.tau, self.scheduler.target())
            if monitor.stop or high <= lowest + 8 * stage.margin or self.scheduler.is_full(stage):
                return high
            if high - low < 0.05 * (high - lowest):
                low = (low + lowest) / 2  # with the time that is left, try lower once more
            tau = (max(low, lowest) + high) / 2
            attempt = monitor.within(max(monitor.remaining / 2, 0.02))
            if not self.scheduler.run(stage.fork(tau), attempt):
                low = tau
