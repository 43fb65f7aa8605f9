"""Good supports for q = 0, by truncated power steps and swaps."""

from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.base.spectrum import top_eigenvector
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

_LARGEST_DENSE_SUPPORT = 400  # beyond this, Lanczos beats a full eigendecomposition
_TINY = 3  # up to this size, power steps seldom move
_SWAP_ENTRIES = 2**21
_CERTAIN = np.finfo(float).max  # a score that only an included variable outranks


class Point(NamedTuple):
    """A unit vector that has `entries` on the sorted `support`, and its value."""

    value: float
    support: Ints
    entries: Floats

    def loadings(self, p: int) -> Floats:
        """Return the whole vector."""
        b = np.zeros(p)
        b[self.support] = self.entries
        return b


def better(first: Point, second: Point) -> Point:
    """Return the second point only if it wins by more than rounding, so that ties are stable."""
    return second if second.value > first.value + 1e-13 * abs(first.value) else first


class LocalSearch:
    """Moves between the supports of one matrix, under one set of side constraints."""

    def __init__(self, covariance: Covariance, problem: Problem, monitor: Monitor) -> None:
        self.covariance, self.monitor = covariance, monitor
        self._is_included = np.zeros(covariance.p, bool)
        self._is_included[list(problem.include)] = True
        self.nonnegative = problem.nonnegative

    def on(self, support: Ints) -> Point:
        """Return the best vector on a support; with signs constrained, a good one."""
        support = np.sort(support)
        value, x = self._leading(support)
        if not self.nonnegative or x.min() >= 0 or x.max() <= 0:
            return Point(value, support, np.abs(x) if self.nonnegative else x)
        return better(self._one_sign(support[x > 0]), self._one_sign(support[x < 0]))

    def _one_sign(self, support: Ints) -> Point:
        while True:
            value, x = self._leading(support)
            x = x if x.sum() > 0 else -x
            if x.min() >= 0:
                return Point(value, support, x)
            support = support[x > 0]

    def _leading(self, support: Ints) -> tuple[float, Floats]:
        if len(support) == 1:
            return float(self.covariance.diagonal[support[0]]), np.ones(1)
        if len(support) <= _LARGEST_DENSE_SUPPORT:
            values, vectors = np.linalg.eigh(self.covariance.submatrix(support))
            return float(values[-1]), vectors[:, -1]
        block = self.covariance.restrict(support)
        x = top_eigenvector(block.product, len(support), block.scale)
        return block.variance(x), x

    def largest(self, score: Floats, k: int, known: Point | None = None) -> Point:
        """Solve on the included variables and those of highest score, k in all."""
        rank = -score
        rank[self._is_included] = -np.inf
        if self.nonnegative:  # a variable that pulls the wrong way would only spoil the signs
            k = min(k, max(1, int((rank < 0).sum())))
        support = rank.argpartition(k - 1)[:k]
        support.sort()
        if known and known.support.tobytes() == support.tobytes():
            return known
        return self.on(support)

    def _pull(self, point: Point) -> Floats:
        """Return Sx."""
        if self.covariance.is_dense:
            return point.entries @ self.covariance.rows(point.support)
        return self.covariance.product(point.loadings(self.covariance.p))

    def _gain(self, value: Floats | float, pull: Floats) -> Floats:
        """Return what each variable adds in the plane that it spans with the present vector."""
        half = (value - self.covariance.diagonal) / 2
        return np.asarray(np.hypot(half, np.maximum(pull, 0) if self.nonnegative else pull) - half)

    def _power_step(self, point: Point, k: int) -> Point:
        pull = self._pull(point)
        pull[point.support] -= self.covariance.diagonal[point.support] * point.entries
        score = self._gain(point.value, pull)
        if len(point.support) < k and not self.nonnegative:
            score[point.support] = _CERTAIN
        return self.largest(score, k, point)

    def _swap(self, point: Point) -> Point:
        """Exchange the pair of variables that promises most."""
        value, support, x = point
        leaving = (~self._is_included[support] & (x**2 < 1 - 1e-9)).nonzero()[0]
        leaving = leaving[np.argsort(x[leaving] ** 2)[: _SWAP_ENTRIES // self.covariance.p]]
        if len(leaving) == 0 or len(support) == self.covariance.p:
            return point
        out, rest = x[leaving, None], 1 - x[leaving, None] ** 2
        without = value - out**2 * (value - self.covariance.diagonal[support[leaving], None]) / rest
        pull = (self._pull(point) - out * self.covariance.rows(support[leaving])) / np.sqrt(rest)
        promise = without + self._gain(without, pull)
        promise[:, support] = -np.inf
        row, entering = np.unravel_index(promise.argmax(), promise.shape)
        swapped = support.copy()
        swapped[leaving[row]] = entering
        return self.on(swapped)

    def climb(self, point: Point, k: int, swaps: bool = False) -> Point:
        """Improve a feasible point until no move helps, or the monitor stops."""
        while swaps or k > _TINY or len(point.support) < k:
            moved = self._power_step(point, k)
            if len(point.support) < k and not self.nonnegative:
                point = moved  # a wider support is never worse, even where it ties
                continue
            if swaps and better(point, moved) is point:
                moved = self._swap(point)
            if better(point, moved) is point or self.monitor.stop:
                return better(point, moved)
            point = moved
        return point

    def around(self, j: int, k: int, swaps: bool = False) -> Point:
        """Climb from variable j and those most tied to it."""
        row = self.covariance.rows(np.array([j]))[0]
        score = self._gain(self.covariance.diagonal[j], row)
        score[j] = _CERTAIN
        return self.climb(self.largest(score, k), k, swaps)

    def shake(self, point: Point, k: int, rng: np.random.Generator) -> Point:
        """Climb again after replacing a random part of the support by plausible outsiders."""
        score = self._gain(point.value, self._pull(point)) * rng.random(self.covariance.p)
        kept = rng.random(len(point.support)) < rng.uniform(0.3, 0.9)
        score[point.support] = np.where(kept, _CERTAIN, -1)
        return self.climb(self.largest(score, k), k, swaps=True)


def polish(covariance: Covariance, problem: Problem, vector: Floats, monitor: Monitor) -> Floats:
    """Keep the k largest entries of a vector, solve on them, and climb from there."""
    search = LocalSearch(covariance, problem, monitor)
    start = search.largest(np.abs(vector), problem.k)
    return search.climb(start, problem.k, swaps=True).loadings(covariance.p)
