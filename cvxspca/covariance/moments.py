"""Means and scatter matrices that merge, so that data can be read a chunk at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.covariance import checks


def centre(rows: Floats) -> tuple[Floats, Floats]:
    """Return the rows about their mean, and the mean. A constant column becomes exactly zero."""
    centred = rows - rows[0]
    offset = np.ones(len(rows)) @ centred / len(rows)
    centred -= offset
    suspects = centred[:, np.abs(offset) < checks.NEGLIGIBLE]
    checks.require_no_underflow(np.abs(suspects).max(axis=0))
    return centred, rows[0] + offset


@dataclass(frozen=True, eq=False)
class Moments:
    """The complete rows of a table in summary, and a count by column of what was not finite."""

    n: int
    mean: Floats
    scatter: Floats
    missing: Ints
    infinite: Ints

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """Summarise one chunk."""
        rows = np.asarray(rows, dtype=np.float64)
        p = rows.shape[1]
        missing = infinite = np.zeros(p, np.int64)
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite(np.ones(len(rows)) @ rows).all():  # one quick pass finds any gap
                missing, infinite = np.isnan(rows).sum(axis=0), np.isinf(rows).sum(axis=0)
                rows = rows[np.isfinite(rows).all(axis=1)]
            if len(rows) == 0:
                return cls(0, np.zeros(p), np.zeros((p, p)), missing, infinite)
            centred, mean = centre(rows)
            return cls(len(rows), mean, centred.T @ centred, missing, infinite)

    def merge(self, other: Self) -> Self:
        """Summarise both chunks, by the update of Chan, Golub and LeVeque."""
        n = self.n + other.n
        step = other.mean - self.mean
        share = other.n / max(n, 1)
        return type(self)(
            n,
            self.mean + share * step,
            self.scatter + other.scatter + self.n * share * np.outer(step, step),
            self.missing + other.missing,
            self.infinite + other.infinite,
        )
