"""The plan of the search: which stages to run, for how long, and what to do when time is short."""

import math
from typing import TYPE_CHECKING

import numpy as np

from cvxspca.certificates.cardinality_steps import MAX_CANDIDATES, TABLE_DEPTH
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.incumbent import Incumbent
from cvxspca.exact.cardinality.ladder import Ladder
from cvxspca.exact.cardinality.relaxed import RelaxedBound
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.stage import Stage
from cvxspca.exact.cardinality.subtree import SLICE, Progress, advance
from cvxspca.exact.cardinality.workspace import Arena, Habits
from cvxspca.exact.request import Request
from cvxspca.monitor import Monitor
from cvxspca.outcome import Outcome
from cvxspca.problem import Problem

if TYPE_CHECKING:
    from cvxspca.exact.cardinality.workers import Workers

_FEW_VARIABLES = 150  # up to here, smaller sizes cost more than their bounds save
_WIDE_CANDIDATES = 2500  # keeps a search on wide data within 1 GB
_CHEAP_NODES = 300  # before any costly test: about what a few of those would take
_WORK_ALONE = 10 * SLICE  # before workers are started
_RESTARTS = 400
_MAX_PROOF_BYTES = 2**30
_BOUNDING_SHARE = 0.1  # of the time, for bounds that a stop can fall back on


class Search:
    """The state that carries over from one size of support to the next."""

    def __init__(
        self, covariance: Covariance, problem: Problem, request: Request, monitor: Monitor
    ):
        self.covariance, self.request = covariance, request
        self.screen = Screen(covariance, problem, monitor.within(0.8 * monitor.remaining))
        self.ladder = Ladder(self.screen)
        self.incumbent = Incumbent(self.screen, problem, monitor)
        self.arena = Arena(Habits.fresh(problem.k))
        self.room = MAX_CANDIDATES if covariance.is_dense else _WIDE_CANDIDATES
        self.workers: Workers | None = None
        self.relaxed = RelaxedBound(covariance, problem, monitor)
        self.nodes = 0

    def solve(self, problem: Problem, monitor: Monitor) -> Outcome:
        """Solve for a k larger than the last."""
        k, self.nodes = problem.k, 0
        self.relaxed = RelaxedBound(self.covariance, problem, monitor)
        if k > self.ladder.first:
            self._walk_towards(problem, monitor.within(monitor.remaining / 2))
            self.incumbent.grow(k)
            if self._threshold(k, self.room) > self._target(k):
                self.incumbent.restart_until(_RESTARTS // 4)  # the tree will not find the best
            if stage := self._stage(problem, k, self.room, monitor):
                self._finish(stage, monitor)
            if self.ladder.bound(k) > self._target(k) + 4 * self.screen.margin(k, self._target(k)):
                self.relaxed.improve(monitor)
        proof = self.ladder.proof(k)
        if self.relaxed.best and self.relaxed.bound < proof.bound:
            proof = self.relaxed.best.proof
        return Outcome(self.incumbent.point.loadings(problem.p), proof, monitor.stop, self.nodes)

    def _target(self, size: int) -> float:
        """Return the threshold that meets the requested gap, if rounding allows it."""
        value = self.incumbent.point.value
        margin = self.screen.margin(size, value)
        return max(self.request.cutoff(value) - margin, value + margin)

    def _threshold(self, size: int, room: int) -> float:
        """Return the target, or the lowest threshold that leaves at most `room` candidates."""
        tau = self._target(size)
        if self.covariance.p <= room:
            return tau
        ceilings = self.screen.ceilings(size, self.ladder.bound(size - 1))
        crowded = float(np.partition(ceilings, -room)[-room])
        return max(tau, crowded + 3 * self.screen.margin(size, crowded))

    def _stage(self, problem: Problem, size: int, room: int, monitor: Monitor) -> Stage | None:
        """Start a stage with at most `room` candidates, unless it would gain nothing."""
        below, tau = self.ladder.bound(size - 1), self._threshold(size, room)
        if monitor.stop or self.ladder.bound(size) <= tau + self.screen.margin(size, tau):
            return None
        return Stage(self.screen, problem, size, below, tau)

    def _walk_towards(self, problem: Problem, monitor: Monitor) -> None:
        """Prove the smaller sizes while that is cheap: each lets the next screen out variables."""
        p, k, room = problem.p, problem.k, self.room
        if (
            p <= _FEW_VARIABLES
            or k > min(p // 2, TABLE_DEPTH)
            or len(problem.anchor) < len(problem.include)
        ):
            return
        for size in range(self.incumbent.size + 1, k):
            if monitor.stop:
                return
            self.incumbent.grow(size)
            stage = self._stage(problem, size, room, monitor)
            if stage is None or self._run(stage, monitor, 100 * (min(p, room) + 32) ** 2):
                continue
            if p <= 1000:
                return
            # The last stage cannot take so many variables unscreened, so settle for looser bounds.
            room = max(min(p, room) // 2, 100 + k)

    def _finish(self, stage: Stage, monitor: Monitor) -> None:
        """Run the last stage, pausing now and then so that a stop finds a good bound."""
        start, reserve, pause = monitor.elapsed, _BOUNDING_SHARE * monitor.remaining, 1.0
        reserve = reserve if math.isfinite(reserve) else 0.0
        while not self._run(
            stage, monitor.within(min(pause, monitor.remaining - reserve)), share=True
        ):
            is_last = monitor.remaining <= reserve or stage.bytes > _MAX_PROOF_BYTES
            spent = monitor.elapsed - start
            part = monitor.within(
                max(reserve, _BOUNDING_SHARE * spent) if is_last else _BOUNDING_SHARE * spent
            )
            self.relaxed.improve(part.within(part.remaining / 4))
            self._bisect(stage, part)
            if is_last or monitor.stop or self._upper(stage.size) <= stage.tau + stage.margin:
                return
            pause = 3 * spent

    def _upper(self, size: int) -> float:
        return min(self.ladder.bound(size), self.relaxed.bound)

    def _bisect(self, stage: Stage, monitor: Monitor) -> None:
        """Close the open nodes at ever lower thresholds, for as long as there is time."""
        low = stage.tau
        while not monitor.stop and (high := self._upper(stage.size)) > low + stage.margin:
            tau = max((low + high) / 2, self._target(stage.size))
            if high - tau < 0.02 * (high - stage.tau):
                low = (low + stage.tau) / 2  # with the time that is left, try lower once more
            if not self._run(stage.fork(tau), monitor.within(max(monitor.remaining / 2, 0.02))):
                low = tau
            elif tau <= self._target(stage.size):
                return

    def _run(
        self, stage: Stage, monitor: Monitor, budget: float = math.inf, share: bool = False
    ) -> bool:
        """Work on a stage, and put it on the ladder if it closes."""
        n, incumbent = len(stage.candidates), self.incumbent
        while stage.todo:
            if self._target(stage.size) > stage.tau:
                stage.raise_to(self._target(stage.size))
            if monitor.stop or stage.work >= budget or stage.bytes > _MAX_PROOF_BYTES:
                return False
            results = self._advance(stage, monitor, budget - stage.work, share)
            stage.absorb(results)
            self.nodes += sum(result.nodes for result in results)
            for result in results:
                if result.better is not None:
                    incumbent.offer(stage.candidates[result.better])
                    # A support that only rounding made better must not come up again.
                    stage.raise_to(max(self._target(stage.size), stage.tau + 2 * stage.margin))
            if stage.todo:
                restart_work = 2e6 + 200 * stage.size * self.covariance.p
                incumbent.restart_until(min(int(0.2 * stage.work / restart_work), _RESTARTS))
                monitor.report(
                    f"k = {stage.size}: best {incumbent.point.value:.7g}, "
                    f"bound {self._upper(stage.size):.7g}, {self.nodes:,} nodes of {n:,} variables"
                )
        self.ladder.add(stage.record())
        return True

    def _advance(
        self, stage: Stage, monitor: Monitor, budget: float, share: bool
    ) -> list[Progress]:
        n, nodes = len(stage.candidates), stage.open_nodes()
        cheap = _CHEAP_NODES * (n + 32) ** 2 if 2 * stage.size <= stage.problem.p else 0
        question = stage.question(is_hard=stage.work >= cheap)
        if share and self.request.n_jobs not in (None, 1) and stage.work > _WORK_ALONE:
            from cvxspca.exact.cardinality.workers import Workers

            if self.workers is None:
                self.workers = Workers(self.request.n_jobs, question, nodes[-1], self.arena.habits)
            if self.workers.are_ready and len(nodes) >= self.workers.count > 1:
                return self.workers.advance(question, nodes, monitor)
        work = max(4 * SLICE, 100 * n * n) if question.is_hard else cheap - stage.work
        return [advance(question, nodes[0], min(work, budget), self.arena, monitor)]
