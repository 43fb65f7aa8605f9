"""Share the open nodes of a search among joblib's workers, a round at a time."""

import math
from collections.abc import Iterator
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from cvxspca.exact.cardinality.subtree import Node, Progress, Question, advance
from cvxspca.exact.cardinality.workspace import Arena, Habits
from cvxspca.monitor import Monitor

_ROUND_SECONDS = 0.4  # short enough for Ctrl-C, long enough to hide the messages


def _work(
    question: Question, nodes: list[Node], habits: Habits, seconds: float
) -> tuple[list[Progress], Habits]:
    arena = Arena(habits.copy())
    with Monitor(seconds) as monitor, threadpool_limits(1):
        return [advance(question, node, math.inf, arena, monitor) for node in nodes], arena.habits


class Workers:
    """Every round has the same length on all workers, so none waits long for another."""

    def __init__(self, n_jobs: int, question: Question, node: Node, habits: Habits) -> None:
        self.count = effective_n_jobs(n_jobs)
        self._habits = [habits] * self.count
        self._parallel = Parallel(n_jobs, return_as="generator", max_nbytes=None, batch_size=1)
        # A first short round loads the kernels in the workers, while the caller searches on.
        self._warm_up: Iterator[Any] = self._start(question, [node] * self.count, 0.01)

    def _start(self, question: Question, nodes: list[Node], seconds: float) -> Iterator[Any]:
        results: Iterator[Any] = self._parallel(
            delayed(_work)(question, nodes[i :: self.count], habits, seconds)
            for i, habits in enumerate(self._habits)
        )
        return results

    @property
    def are_ready(self) -> bool:
        """Whether the workers have started."""
        return bool(self._parallel.n_completed_tasks >= self.count)

    def advance(self, question: Question, nodes: list[Node], monitor: Monitor) -> list[Progress]:
        """Run one round, and return what became of each node."""
        list(self._warm_up)
        shares = list(self._start(question, nodes, min(_ROUND_SECONDS, monitor.remaining)))
        self._habits = [habits for _, habits in shares]
        return [shares[i % self.count][0][i // self.count] for i in range(len(nodes))]
