"""The best support found so far, and the effort spent on finding a better one."""

import numpy as np

from cvxspca.arrays import Ints
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.local.cardinality import LocalSearch, Point, better
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem


class Incumbent:
    """A feasible point that only improves, as the size grows and as work goes on."""

    def __init__(self, screen: Screen, problem: Problem, monitor: Monitor) -> None:
        self.screen, self.monitor = screen, monitor
        self.local = LocalSearch(screen.covariance, problem, monitor)
        self.size = max(1, len(problem.include))
        self.point: Point = self.local.largest(screen.covariance.diagonal, self.size)
        self.restarts = 0

    def grow(self, size: int) -> None:
        """Move to a larger size, from the present point and from the most promising row."""
        is_jump, self.size, self.restarts = size > self.size + 1, size, 0
        self.point = self.local.climb(self.point, size, swaps=is_jump)
        self._strength = (
            np.sqrt((size - 1) * self.screen.reach(size)) + self.screen.covariance.diagonal
        )
        seed = int(self._strength.argmax())
        if (is_jump or seed not in self.point.support) and not self.monitor.stop:
            self.point = better(self.point, self.local.around(seed, size, swaps=is_jump))

    def offer(self, support: Ints) -> None:
        """Climb from a support that the search met."""
        found = self.local.climb(self.local.on(support), self.size, swaps=self.size > 8)
        self.point = better(self.point, found)

    def restart_until(self, count: int) -> None:
        """Climb from more starts: rows in order of promise, in turn with shakes of the best."""
        order = np.argsort(-self._strength) if self.restarts < count else ()
        while self.restarts < count and not self.monitor.stop:
            turn, is_shake = divmod(self.restarts, 2)
            if is_shake or turn >= len(order):
                found = self.local.shake(
                    self.point, self.size, np.random.default_rng(self.restarts)
                )
            else:
                found = self.local.around(order[turn], self.size, swaps=True)
            self.point = better(self.point, found)
            self.restarts += 1
