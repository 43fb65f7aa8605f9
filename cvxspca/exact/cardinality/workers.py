"""Share the open nodes of a search among joblib's workers, a round at a time."""

import math

from joblib import Parallel, delayed

from cvxspca.base.background import in_background
from cvxspca.base.clock import Monitor, Status
from cvxspca.exact.cardinality.subtree import Node, Progress, Question, advance
from cvxspca.exact.cardinality.workspace import Arena, Habits

_ROUND_SECONDS = 0.4  # short enough for Ctrl-C, long enough to hide the messages


def _work(
    question: Question, nodes: list[Node], habits: Habits, seconds: float
) -> tuple[list[Progress], Habits]:
    arena = Arena(habits.copy())
    with Monitor(seconds) as monitor:
        return [advance(question, node, math.inf, arena, monitor) for node in nodes], arena.habits


class Workers:
    """Every round has the same length on all workers, so none waits long for another."""

    def __init__(self, count: int, habits: Habits, question: Question, node: Node) -> None:
        self.count = count
        self._habits = [habits] * self.count
        self._parallel = Parallel(count, max_nbytes=None, batch_size=1)
        # A short round, thrown away, loads the kernels in the workers while the caller goes on.
        self._warm_up = in_background(lambda: self._round(question, [node] * self.count, 0.01))

    @property
    def are_ready(self) -> bool:
        """Whether the workers have started."""
        return self._warm_up.done()

    def advance(self, question: Question, nodes: list[Node], monitor: Monitor) -> list[Progress]:
        """Run one round, and return what became of each node."""
        try:
            self._warm_up.result()
            return self._round(question, nodes, min(_ROUND_SECONDS, monitor.remaining))
        except (KeyboardInterrupt, RuntimeError):
            # A terminal sends Ctrl-C to the workers too, and it ends one that is between tasks.
            if monitor.stop is not Status.INTERRUPTED:
                raise
            return []

    def _round(self, question: Question, nodes: list[Node], seconds: float) -> list[Progress]:
        shares = self._parallel(
            delayed(_work)(question, nodes[i :: self.count], habits, seconds)
            for i, habits in enumerate(self._habits)
        )
        self._habits = [habits for _, habits in shares]
        return [shares[i % self.count][0][i // self.count] for i in range(len(nodes))]
