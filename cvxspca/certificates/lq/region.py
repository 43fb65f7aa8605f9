"""Regions of the feasible set, and the three ways to split one in two."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.certificates.proof import require
from cvxspca.problem import Problem

SMALLEST_THRESHOLD = 1e-12
MOST_COUNTS = 16


def largest_l1_norm(problem: Problem) -> float:
    """Return the maximum of ‖b‖₁ over the feasible set, rounded up.

    It is reached with k = ⌊k_eff⌋ equal entries and one smaller entry that uses up the budget.
    """
    q, k = problem.q, math.floor(problem.k_eff)
    largest = math.sqrt(problem.k_eff)
    if 0 < q < 1 and k < problem.p:
        low, high = 0.0, (k + 1) ** -0.5
        for _ in range(56):
            small = (low + high) / 2
            spent = k * ((1 - small**2) / k) ** (q / 2) + small**q
            low, high = (small, high) if spent <= problem.rho * (1 + 1e-14) else (low, small)
        largest = min(largest, math.sqrt(k * (1 - high**2)) + high)
    return largest * (1 + 1e-14)


class Kind(IntEnum):
    """What a node of the tree does."""

    LEAF = 0
    MAGNITUDE = 1  # y_j ≤ threshold, or y_j ≥ threshold
    COUNT = 2  # at most m of the y_j reach the threshold, or at least m + 1 do
    SIGN = 3  # x_j ≤ 0, or x_j ≥ 0


class Split(NamedTuple):
    """A split of the given kind, in which `subject` is the variable j or the count m."""

    kind: Kind
    subject: int = 0
    threshold: float = 0.0


class Count(NamedTuple):
    """The constraint side · (#{j : y_j ≥ threshold} − number) ≥ 0."""

    threshold: float
    number: int
    side: int


class Pieces(NamedTuple):
    """The intervals into which the thresholds of the counts cut each variable's range."""

    owner: Ints
    low: Floats
    high: Floats
    counted: Bools  # one row a count


@dataclass(frozen=True, eq=False)
class Region:
    """The points with low ≤ y ≤ high, with the signs that are not 0, and within the counts."""

    q: float
    budget: float
    radius: float
    low: Floats
    high: Floats
    signs: Floats
    counts: tuple[Count, ...] = ()

    @classmethod
    def whole(cls, problem: Problem) -> Self:
        """Return the region that holds every feasible point."""
        p, radius = problem.p, largest_l1_norm(problem)
        budget = min(problem.rho, p) if problem.q else problem.k
        signs = np.full(p, float(problem.nonnegative))
        return cls(problem.q, budget, radius, np.zeros(p), np.full(p, radius), signs)

    def on(self, variables: Ints) -> Self:
        """Return the same limits for some of the variables."""
        low, high, signs = self.low[variables], self.high[variables], self.signs[variables]
        return replace(self, low=low, high=high, signs=signs)

    def halves(self, split: Split) -> tuple[Self, Self]:
        """Return two regions that hold each point of this one, or else its negative."""
        kind, j, threshold = split
        if kind == Kind.SIGN:
            return self._with("signs", j, -1), self._with("signs", j, 1)
        require(SMALLEST_THRESHOLD <= threshold < self.radius, "a threshold is out of range")
        if kind == Kind.COUNT:
            return self._within(Count(threshold, j, -1)), self._within(Count(threshold, j + 1, 1))
        require(self.low[j] <= threshold <= self.high[j], "a threshold is outside its interval")
        upper = self._with("low", j, threshold)
        # While no sign is fixed, x and −x are alike.
        upper = upper if self.signs.any() else upper._with("signs", j, 1)
        return self._with("high", j, threshold), upper

    def _with(self, field: str, j: int, entry: float) -> Self:
        entries = getattr(self, field).copy()
        entries[j] = entry
        return replace(self, **{field: entries})

    def _within(self, new: Count) -> Self:
        kept = [old for old in self.counts if (old.number, old.side) != (new.number, new.side)]
        require(len(kept) < MOST_COUNTS, f"a region has more than {MOST_COUNTS} counts")
        return replace(self, counts=(*kept, new))

    @cached_property
    def count_table(self) -> Floats:
        """The thresholds, the numbers and the sides of the counts, as three rows."""
        return np.array(self.counts, dtype=float).reshape(-1, 3).T

    @cached_property
    def pieces(self) -> Pieces:
        """Cut the ranges, so that every count treats all of a piece alike."""
        thresholds = self.count_table[0]
        edges = np.array(sorted({0.0, *thresholds, self.radius}))
        low, high = np.maximum.outer(self.low, edges[:-1]), np.minimum.outer(self.high, edges[1:])
        owner, layer = np.nonzero(low <= high)
        counted = np.less_equal.outer(thresholds, edges[layer])
        return Pieces(owner, low[owner, layer], high[owner, layer], counted)
