"""The best feasible point so far, and where to look for better ones."""

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.certificates.lq.neighbours import Neighbours
from cvxspca.covariance import Covariance
from cvxspca.exact.request import Request
from cvxspca.heuristics import lq
from cvxspca.problem import Problem

_FINEST_GAP = 1e-8  # of the largest entry of S or the value: conic solvers go no further
_PROMISING = 0.003  # a point within this share of the best is worth a local search
_SEEDS, _CLIMBS = 16, 2


class BestPoint:
    """Keeps the best of the points that it is offered."""

    def __init__(self, covariance: Covariance, problem: Problem, request: Request) -> None:
        self._covariance, self._problem, self._request = covariance, problem, request
        self.loadings = np.zeros(problem.p)
        self.loadings[covariance.diagonal.argmax()] = 1
        self.value = float(covariance.diagonal.max())
        self._searched: set[bytes] = set()

    @property
    def cutoff(self) -> float:
        """The highest bound with which a region needs no more work."""
        finest = _FINEST_GAP * max(self._covariance.scale, abs(self.value))
        return max(self._request.cutoff(self.value), self.value + finest)

    def keep(self, b: Floats) -> None:
        """Take a feasible vector if it is better."""
        if (value := self._covariance.variance(b)) > self.value:
            self.loadings, self.value = b, value

    def inherit(self, other: "BestPoint", monitor: Monitor) -> None:
        """Start from the best point for a smaller budget."""
        self.keep(other.loadings)
        self.offer(self._covariance.product(other.loadings), monitor)

    def offer(self, direction: Floats, monitor: Monitor) -> None:
        """Round a vector, and search around it if it is promising and new."""
        covariance, problem = self._covariance, self._problem
        b, value = lq.ascend(covariance, problem, lq.trimmed(problem, direction), 1e-6, monitor)
        support = np.flatnonzero(b).tobytes()
        promising = value >= self.value - _PROMISING * abs(self.value)
        if value > self.value or (promising and support not in self._searched):
            self._searched.add(support)
            self.keep(b)
            self.keep(lq.improve(covariance, problem, direction, monitor))

    def offer_lifted(self, variables: Ints, X: Floats, monitor: Monitor) -> None:
        """Round the row of X of its largest variable, and then its likeliest variables."""
        row, direction = X[X.diagonal().argmax()], np.zeros(self._problem.p)
        direction[variables] = row
        self.offer(direction, monitor)
        # If X mixes supports, each variable has a chance to be in, and a size when it is.
        sums = np.abs(X).sum(axis=1) + 1e-12
        sizes = np.maximum(X.diagonal(), 1e-12) / sums
        chances = np.minimum(sums / sizes / sums.sum(), 1) * (sums > 1e-4)
        if (chances * (1 - chances)).sum() > 0.5:
            likely = np.argsort(-chances)[: round(chances.sum())]
            direction = np.zeros(self._problem.p)
            direction[variables[likely]] = np.copysign(sizes, row)[likely]
            self.offer(direction, monitor)

    def explore(self, neighbours: Neighbours, monitor: Monitor) -> None:
        """Take power steps from the heaviest rows, and search around the best results."""
        covariance, problem = self._covariance, self._problem
        heaviest = np.sort(neighbours.listed)[:, -int(problem.k_eff) :].sum(axis=1)
        found = {}
        for direction in covariance.rows(np.argsort(-covariance.diagonal - heaviest)[:_SEEDS]):
            if monitor.stop:
                return
            for _ in range(3):
                b = lq.trimmed(problem, direction)
                direction = covariance.product(b)
            found[np.flatnonzero(b).tobytes()] = b @ direction, direction
        for _, direction in sorted(found.values(), key=lambda pair: -pair[0])[:_CLIMBS]:
            self.offer(direction, monitor)
