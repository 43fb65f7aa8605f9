"""The best support found so far, and the effort spent on finding a better one."""

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.heuristics.cardinality import LocalSearch, Point, better
from cvxspca.problem import Problem

_RESTARTS = 400
_SEEDS_AHEAD = 24
_GRACE_SECONDS = 0.2
_FEW = 8  # up to this size the tree finds better supports sooner than swaps do


class BestSupport:
    """A feasible point that only improves, as the size grows and as work goes on."""

    def __init__(self, screen: Screen, problem: Problem, monitor: Monitor) -> None:
        self.screen, self.problem, self.monitor = screen, problem, monitor
        self.local = LocalSearch(screen.covariance, problem, monitor)
        self.size = max(1, len(problem.include))
        self.point: Point = self.local.largest(screen.covariance.diagonal, self.size)
        self.restarts = 0
        self._ahead: Point | None = None
        self._grace: Monitor | None = None

    def grow(self, size: int, start: Floats | None = None) -> None:
        """Move to a larger size: from `start`, or from the present point and the likeliest row."""
        is_jump, self.size, self.restarts = size > self.size + 1, size, 0
        swaps = is_jump or size > _FEW
        self._strength = self.screen.ceilings(size, self.point.value)
        self._strength[self.screen.anchor] = -np.inf
        if self._ahead and len(self._ahead.support) <= size:
            self.point, self._ahead = better(self.point, self._ahead), None
        if start is not None:
            used, value = start.nonzero()[0], self.screen.covariance.variance(start)
            self.point = better(self.point, Point(value, used, start[used]))
            return
        seed = int(self._strength.argmax())
        is_fresh = len(self.point.support) == 1
        if not is_fresh or swaps:
            self.point = self.local.climb(self.point, size, swaps)
        if is_fresh or (seed not in self.point.support and not self.monitor.stop):
            self.point = better(self.point, self.local.around(seed, size, swaps))

    @property
    def ahead(self) -> float:
        """The best value known for the last size, or −∞."""
        return self._ahead.value if self._ahead else -np.inf

    def explore(self, matters: Bools, many: int, k: int) -> None:
        """Climb in other groups of variables, if many still matter. The first time, also for k."""
        if (count := int(matters.sum())) <= many:
            return
        self.look_ahead(k)
        found = self._spread_out(self._strength, self.size, count // many + 1)
        self.point = better(self.point, found)

    def look_ahead(self, k: int) -> None:
        """Find a good support of the last size, once, which a stop can then fall back on."""
        if self._ahead is None and k > self.size:
            strength = self.screen.covariance.diagonal + np.sqrt(self.screen.reach(k))
            self._ahead = self._spread_out(strength, k, _SEEDS_AHEAD)

    def _spread_out(self, strength: Floats, size: int, seeds: int) -> Point:
        """Return the best of climbs from strong rows that are remote from the earlier finds."""
        covariance, best, last = self.screen.covariance, self.point, self.point
        nearness = np.zeros(covariance.p)
        for _ in range(seeds):
            pull = np.abs(covariance.product(last.loadings(covariance.p)))
            nearness[largest(pull, 3 * size)] += 1
            seed = int(np.where(nearness > nearness.min(), -np.inf, strength).argmax())
            nearness[seed] += 1
            last = self.local.around(seed, size)
            best = better(best, last)
            if self.monitor.stop:
                break
        return self.local.climb(best, size, swaps=True) if best is not self.point else best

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
