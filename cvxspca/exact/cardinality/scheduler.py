"""Drive a stage: hand out its open nodes, and raise its threshold as better supports appear."""

import math
from typing import TYPE_CHECKING

from cvxspca.base.background import worker_count
from cvxspca.base.clock import Monitor
from cvxspca.exact.cardinality.incumbent import BestSupport
from cvxspca.exact.cardinality.size_bounds import SizeBounds
from cvxspca.exact.cardinality.size_proof import Stage
from cvxspca.exact.cardinality.subtree import SLICE, Progress, advance, slice_work
from cvxspca.exact.cardinality.tree import CROWDED
from cvxspca.exact.cardinality.workspace import Arena, Habits, node_work
from cvxspca.exact.request import Request

if TYPE_CHECKING:
    from cvxspca.exact.cardinality.workers import Workers

MAX_BYTES = 2**30
_CHEAP_NODES = 150  # before any costly test: about what a few of those would take
_WORK_ALONE = 10 * SLICE  # before workers are started
_LOCAL_SHARE = 0.2  # of the work, for restarts of the local search


class Scheduler:
    """Runs the stages of one search, here or on workers."""

    def __init__(self, bounds: SizeBounds, best: BestSupport, request: Request, k: int):
        self.bounds, self.best, self.request = bounds, best, request
        self.arena = Arena(Habits.fresh(k))
        self.nodes = 0
        self._workers: Workers | None = None

    def target(self) -> float:
        """Return the threshold that meets the requested gap, if rounding allows it."""
        value = self.best.point.value
        margin = self.bounds.screen.margin(self.best.size, value)
        return max(self.request.cutoff(value) - margin, value + margin)

    def is_full(self, stage: Stage) -> bool:
        """Tell whether the proofs of this search have reached their limit of size."""
        return self.bounds.nbytes + stage.nbytes > MAX_BYTES

    def run(self, stage: Stage, monitor: Monitor, budget: float = math.inf) -> bool:
        """Work on a stage. If it closes, record its bound and return True."""
        while stage.todo:
            if self.target() > stage.tau:
                stage.raise_to(self.target())
            if monitor.stop or stage.work >= budget or self.is_full(stage):
                return False
            results = self.advance(stage, monitor, budget - stage.work)
            stage.absorb(results)
            for result in results:
                self.nodes += result.nodes
                if result.better is not None:
                    self.best.offer(stage.candidates[result.better])
                    # A support that only rounding made better must not come up again.
                    stage.raise_to(max(self.target(), stage.tau + 2 * stage.margin))
            if stage.todo:
                self.best.restart(_LOCAL_SHARE * stage.work)
                best, bound = self.best.point.value, self.bounds.bound(stage.size)
                monitor.report(
                    f"k = {stage.size}: best {best:.7g}, bound {bound:.7g}, {self.nodes:,} nodes"
                )
        self.bounds.add(stage.record())
        return True

    def advance(self, stage: Stage, monitor: Monitor, budget: float) -> list[Progress]:
        """Run one slice here, or one round on the workers."""
        n = len(stage.candidates)
        cheap = min(_CHEAP_NODES * node_work(n), 10 * SLICE) * (2 * stage.size <= stage.problem.p)
        if not stage.is_hard and stage.work >= cheap:
            stage.harden(n <= CROWDED * stage.size and self.arena.habits.may_try_one_factor())
        question, nodes = stage.question(), stage.open_nodes()
        if stage.work > _WORK_ALONE and (count := worker_count(self.request.n_jobs)) > 1:
            from cvxspca.exact.cardinality.workers import Workers

            if self._workers is None:
                self._workers = Workers(count, self.arena.habits, question, nodes[-1])
            if self._workers.are_ready and len(nodes) >= self._workers.count > 1:
                return self._workers.advance(question, nodes, monitor)
        work = slice_work(len(stage.candidates))
        work = work if question.is_hard else min(work, cheap - stage.work)
        return [advance(question, nodes[0], min(work, budget), self.arena, monitor)]
