"""Means and scatter matrices that merge, so that data can be read a chunk at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.covariance import checks


def deviations(rows: Floats, weights: Floats | None, center: bool) -> tuple[Floats, Floats]:
    """Return a new D whose D'D is the scatter matrix, and the mean that the scatter is about.

    A constant column becomes exactly zero. Without centring the mean counts as zero.
    """
    origin = rows[0] if center else np.zeros(rows.shape[1])
    D, offset = rows - origin, np.zeros(rows.shape[1])
    if center:
        counts = np.ones(len(rows)) if weights is None else weights
        offset = counts @ D / counts.sum()
        D -= offset
    checks.require_no_underflow(np.abs(D[:, np.abs(offset) < checks.NEGLIGIBLE]).max(axis=0))
    if weights is not None:
        D *= np.sqrt(weights)[:, None]
    return D, origin + offset


def total_weight(n: int, weights: Floats | None) -> float:
    """Return the weight of n rows."""
    return float(n if weights is None else weights.sum())


def complete(rows: Floats, weights: Floats | None) -> tuple[Floats, Floats | None, Ints]:
    """Return the finite rows, their weights, and each column's count of NaN above that of ±inf."""
    if np.isfinite(np.ones(len(rows)) @ rows).all():  # one quick pass finds any gap
        return rows, weights, np.zeros((2, rows.shape[1]), np.int64)
    kept = np.isfinite(rows).all(axis=1)
    gaps = np.array([np.isnan(rows).sum(axis=0), np.isinf(rows).sum(axis=0)])
    return rows[kept], None if weights is None else weights[kept], gaps


@dataclass(frozen=True, eq=False)
class Moments:
    """The n complete rows of a table in summary, and the gaps of the others."""

    n: int
    weight: float
    mean: Floats
    scatter: Floats
    gaps: Ints

    @classmethod
    def of(cls, rows: Floats, weights: Floats | None, center: bool) -> Self:
        """Summarise one chunk."""
        with np.errstate(over="ignore", invalid="ignore"):
            rows, weights, gaps = complete(rows, weights)
            D, mean = deviations(rows, weights, center) if len(rows) else (rows, rows.sum(axis=0))
            return cls(len(rows), total_weight(len(rows), weights), mean, D.T @ D, gaps)

    def merge(self, other: Self) -> Self:
        """Summarise both chunks, by the update of Chan, Golub and LeVeque."""
        weight = self.weight + other.weight
        step, share = other.mean - self.mean, other.weight / (weight or 1)
        scatter = self.scatter + other.scatter
        scatter += self.weight * share * np.outer(step, step)
        mean = self.mean + share * step
        return type(self)(self.n + other.n, weight, mean, scatter, self.gaps + other.gaps)
