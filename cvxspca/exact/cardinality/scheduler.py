"""Drive a stage: hand out its open nodes, and raise its threshold as better supports appear."""

import math
from typing import TYPE_CHECKING

from cvxspca.base.background import worker_count
from cvxspca.base.clock import Monitor
from cvxspca.exact.cardinality.incumbent import Incumbent
from cvxspca.exact.cardinality.size_bounds import Ladder
from cvxspca.exact.cardinality.size_proof import Stage
from cvxspca.exact.cardinality.subtree import SLICE, Progress, advance, slice_work
from cvxspca.exact.cardinality.workspace import Arena, node_work
from cvxspca.exact.request import Request

if TYPE_CHECKING:
    from cvxspca.exact.cardinality.workers import Workers

MAX_BYTES = 2**30
_CHEAP_NODES = 300  # before any costly test: about what a few of those would take
_WORK_ALONE = 10 * SLICE  # before workers are started
_LOCAL_SHARE = 0.2  # of the work, for restarts of the local search


class Runner:
    """Runs the stages of one search, here or on workers."""

    def __init__(self, ladder: Ladder, incumbent: Incumbent, request: Request, arena: Arena):
        self.ladder, self.incumbent, self.request, self.arena = ladder, incumbent, request, arena
        self.nodes = 0
        self._workers: Workers | None = None

    def target(self) -> float:
        """Return the threshold that meets the requested gap, if rounding allows it."""
        value = self.incumbent.point.value
        margin = self.ladder.screen.margin(self.incumbent.size, value)
        return max(self.request.cutoff(value) - margin, value + margin)

    def is_full(self, stage: Stage) -> bool:
        """Tell whether the proofs of this search have reached their limit of size."""
        return self.ladder.nbytes + stage.nbytes > MAX_BYTES

    def run(self, stage: Stage, monitor: Monitor, budget: float = math.inf) -> bool:
        """Work on a stage. If it closes, put it on the ladder and return True."""
        while stage.todo:
            if self.target() > stage.tau:
                stage.raise_to(self.target())
            if monitor.stop or stage.work >= budget or self.is_full(stage):
                return False
            results = self._advance(stage, monitor, budget - stage.work)
            stage.absorb(results)
            for result in results:
                self.nodes += result.nodes
                if result.better is not None:
                    self.incumbent.offer(stage.candidates[result.better])
                    # A support that only rounding made better must not come up again.
                    stage.raise_to(max(self.target(), stage.tau + 2 * stage.margin))
            if stage.todo:
                self.incumbent.restart(_LOCAL_SHARE * stage.work)
                best, bound = self.incumbent.point.value, self.ladder.bound(stage.size)
                monitor.report(
                    f"k = {stage.size}: best {best:.7g}, bound {bound:.7g}, {self.nodes:,} nodes"
                )
        self.ladder.add(stage.record())
        return True

    def _advance(self, stage: Stage, monitor: Monitor, budget: float) -> list[Progress]:
        per_node, nodes = node_work(len(stage.candidates)), stage.open_nodes()
        cheap = _CHEAP_NODES * per_node if 2 * stage.size <= stage.problem.p else 0
        question = stage.question(is_hard=stage.work >= cheap)
        if stage.work > _WORK_ALONE and (count := worker_count(self.request.n_jobs)) > 1:
            from cvxspca.exact.cardinality.workers import Workers

            if self._workers is None:
                self._workers = Workers(count, self.arena.habits, question, nodes[-1])
            if self._workers.are_ready and len(nodes) >= self._workers.count > 1:
                return self._workers.advance(question, nodes, monitor)
        work = slice_work(len(stage.candidates)) if question.is_hard else cheap - stage.work
        return [advance(question, nodes[0], min(work, budget), self.arena, monitor)]
