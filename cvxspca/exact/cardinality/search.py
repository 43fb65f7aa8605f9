"""The plan of the search: which stages to run, for how long, and what to do when time is short."""

import math

import numpy as np

from cvxspca.base.clock import Monitor
from cvxspca.base.threads import one_thread
from cvxspca.certificates.cardinality.steps import MAX_CANDIDATES, TABLE_DEPTH
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.incumbent import Incumbent
from cvxspca.exact.cardinality.relaxed import RelaxedBound
from cvxspca.exact.cardinality.scheduler import Runner
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.size_bounds import Ladder
from cvxspca.exact.cardinality.size_proof import Stage
from cvxspca.exact.cardinality.workspace import Arena, Habits, node_work
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.problem import Problem

_FEW_VARIABLES = 150  # up to here, smaller sizes cost more than their bounds save
_MANY_VARIABLES = 1000  # beyond this, the last stage is too slow without their bounds
_WIDE_CANDIDATES = 2500  # keeps a search on wide data within 1 GB
_BLIND_WORK = 1e10  # for local search, where the tree is too loose to meet the best support
_BRIEF_CANDIDATES, _BRIEF_WORK = 300, 10**7
_MOMENT = 0.15
_BOUNDING_SHARE = 0.1  # of the time, for bounds that a stop can fall back on


class Search:
    """The state that carries over from one size of support to the next."""

    def __init__(
        self, covariance: Covariance, problem: Problem, request: Request, monitor: Monitor
    ) -> None:
        self.screen = Screen(covariance, problem, monitor.within(0.8 * monitor.remaining))
        self.ladder = Ladder(self.screen)
        self.incumbent = Incumbent(self.screen, problem, monitor)
        self.runner = Runner(self.ladder, self.incumbent, request, Arena(Habits.fresh(problem.k)))
        self._monitor = monitor
        self.room = MAX_CANDIDATES if covariance.is_dense else _WIDE_CANDIDATES

    @one_thread()
    def solve(self, problem: Problem, monitor: Monitor) -> Outcome:
        """Solve for a k larger than the last."""
        k, nodes = problem.k, self.runner.nodes
        relaxed = RelaxedBound(self.screen.covariance, problem, monitor)
        if self.incumbent.size > self.ladder.first and self._monitor.stop:
            self.incumbent.hurry(k)
        elif k > self.ladder.first and self.runner.request.is_brief:
            self.incumbent.grow(k)
            if stage := self._stage(problem, _BRIEF_CANDIDATES + k, monitor):
                self.runner.run(stage, monitor, _BRIEF_WORK)
        elif k > self.ladder.first:
            self._walk_towards(problem, monitor)
            self.incumbent.grow(k, self.runner.request.start)
            if self._threshold(self.room) > self.runner.target():
                self.incumbent.restart(_BLIND_WORK)
            if stage := self._stage(problem, self.room, monitor):
                self._finish(stage, relaxed, monitor)
            if not self._is_settled(self.ladder.bound(k)):
                relaxed.improve(monitor)
        proof = self.ladder.proof(k)
        if relaxed.best and relaxed.bound < proof.bound:
            proof = relaxed.best.proof
        loadings = self.incumbent.point.loadings(problem.p)
        return Outcome(loadings, proof, monitor.stop, self.runner.nodes - nodes)

    def _is_settled(self, bound: float) -> bool:
        target = self.runner.target()
        return bound <= target + 8 * self.screen.margin(self.incumbent.size, target)

    def _threshold(self, room: int) -> float:
        """Return the target, or the lowest threshold that leaves at most `room` candidates."""
        size, tau = self.incumbent.size, self.runner.target()
        if self.screen.covariance.p <= room:
            return tau
        ceilings = self.screen.ceilings(size, self.ladder.bound(size - 1))
        crowded = float(np.partition(ceilings, -room)[-room])
        return max(tau, crowded + 3 * self.screen.margin(size, crowded))

    def _stage(self, problem: Problem, room: int, monitor: Monitor) -> Stage | None:
        """Start a stage at the incumbent's size, unless it would gain nothing."""
        size, tau = self.incumbent.size, self._threshold(room)
        if monitor.stop or self.ladder.bound(size) <= tau + self.screen.margin(size, tau):
            return None
        return Stage(self.screen, problem, size, self.ladder.bound(size - 1), tau)

    def _walk_towards(self, problem: Problem, monitor: Monitor) -> None:
        """Prove the smaller sizes while that is cheap: each lets the next screen out variables."""
        p, k, room = problem.p, problem.k, self.room
        builds_up = len(self.screen.anchor) == len(problem.include)
        if p <= _FEW_VARIABLES or k > min(p // 2, TABLE_DEPTH) or not builds_up:
            return
        monitor = monitor.within(monitor.remaining / 2)
        while self.incumbent.size + 1 < k and not monitor.stop:
            self.incumbent.grow(self.incumbent.size + 1)
            stage = self._stage(problem, room, monitor)
            budget = (100 if p <= _MANY_VARIABLES else 400) * node_work(min(p, room))
            if stage and not self.runner.run(stage, monitor, budget):
                if p <= _MANY_VARIABLES:
                    return
                room = max(min(p, room) // 2, 100 + k)  # settle for looser bounds

    def _finish(self, stage: Stage, relaxed: RelaxedBound, monitor: Monitor) -> None:
        """Run the last stage, pausing now and then so that a stop finds a good bound."""
        start, pause = monitor.elapsed, 1.0
        reserve = _BOUNDING_SHARE * monitor.remaining if monitor.remaining < math.inf else 0.0
        while not self.runner.run(stage, monitor.within(min(pause, monitor.remaining - reserve))):
            is_last = monitor.remaining <= reserve or self.runner.is_full(stage)
            spent = monitor.elapsed - start
            part = monitor.within(max(_BOUNDING_SHARE * spent, reserve if is_last else 0.0))
            # However short the limit, the relaxation gets a moment: a stop may take a second.
            is_brief = is_last and part.remaining < 4 * _MOMENT
            relaxed.improve(Monitor(_MOMENT) if is_brief else part.within(part.remaining / 4))
            bound = self._bisect(stage, relaxed.bound, part)
            if is_last or monitor.stop or self._is_settled(bound):
                return
            pause = 5 * spent

    def _bisect(self, stage: Stage, known: float, monitor: Monitor) -> float:
        """Close the open nodes at ever lower thresholds while there is time. Return the bound."""
        low = stage.tau
        while True:
            high = min(known, self.ladder.bound(stage.size))
            lowest = max(stage.tau, self.runner.target())
            if monitor.stop or high <= lowest + 8 * stage.margin or self.runner.is_full(stage):
                return high
            if high - low < 0.05 * (high - lowest):
                low = (low + lowest) / 2  # with the time that is left, try lower once more
            tau = (max(low, lowest) + high) / 2
            attempt = monitor.within(max(monitor.remaining / 2, 0.02))
            if not self.runner.run(stage.fork(tau), attempt):
                low = tau
