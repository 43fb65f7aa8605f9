"""The best support found so far, and the effort spent on finding a better one."""

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.heuristics.cardinality import LocalSearch, Point, better
from cvxspca.problem import Problem

_RESTARTS = 400
_GRACE_SECONDS = 0.2
_FEW = 8  # up to this size the tree finds better supports sooner than swaps do


class Incumbent:
    """A feasible point that only improves, as the size grows and as work goes on."""

    def __init__(self, screen: Screen, problem: Problem, monitor: Monitor) -> None:
        self.screen, self.problem, self.monitor = screen, problem, monitor
        self.local = LocalSearch(screen.covariance, problem, monitor)
        self.size = max(1, len(problem.include))
        self.point: Point = self.local.largest(screen.covariance.diagonal, self.size)
        self.restarts = 0
        self._grace: Monitor | None = None

    def grow(self, size: int, start: Floats | None = None) -> None:
        """Move to a larger size: from `start`, or from the present point and the likeliest row."""
        is_jump, self.size, self.restarts = size > self.size + 1, size, 0
        swaps = is_jump and size > _FEW
        self._strength = self.screen.ceilings(size, self.point.value)
        self._strength[self.screen.anchor] = -np.inf
        if start is not None:
            self.point = better(self.point, self.local.largest(np.abs(start), size))
            return
        seed = int(self._strength.argmax())
        is_fresh = len(self.point.support) == 1
        if not is_fresh or swaps:
            self.point = self.local.climb(self.point, size, swaps)
        if is_fresh or (seed not in self.point.support and not self.monitor.stop):
            self.point = better(self.point, self.local.around(seed, size, swaps))

    def hurry(self, size: int) -> None:
        """Move to a larger size after a stop: by one power step, and after a moment by none."""
        self.size = size
        self._grace = self._grace or Monitor(_GRACE_SECONDS)
        if self._grace.stop:
            return
        covariance = self.screen.covariance
        b = covariance.product(self.point.loadings(covariance.p)) / (covariance.scale or 1.0)
        b = b.clip(0) if self.problem.nonnegative else b
        score = np.abs(b)
        score[list(self.problem.include)] = np.inf
        support = np.sort(largest(score, size))
        if norm := np.linalg.norm(b[support]):
            point = self.point._replace(support=support, entries=b[support] / norm)
            value = covariance.variance(point.loadings(covariance.p))
            self.point = better(self.point, point._replace(value=value))

    def offer(self, support: Ints) -> None:
        """Climb from a support that the search met."""
        found = self.local.climb(self.local.on(support), self.size, swaps=self.size > _FEW)
        self.point = better(self.point, found)

    def restart(self, work: float) -> None:
        """Climb from more starts: rows in order of promise, in turn with shakes of the best.

        `work` is the total allowed at this size so far, in the units of the tree.
        """
        count = min(int(work / (2e6 + 200 * self.size * len(self._strength))), _RESTARTS)
        order = np.argsort(-self._strength) if self.restarts < count else ()
        while self.restarts < count and not self.monitor.stop:
            turn, is_shake = divmod(self.restarts, 2)
            if is_shake or turn >= len(order):
                rng = np.random.default_rng(self.restarts)
                found = self.local.shake(self.point, self.size, rng)
            else:
                found = self.local.around(order[turn], self.size, swaps=True)
            self.point = better(self.point, found)
            self.restarts += 1
