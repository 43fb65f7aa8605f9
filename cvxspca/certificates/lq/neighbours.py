"""The largest entries in each row of S, which bound the pairs outside a working set."""

from collections.abc import Iterator

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

_LISTED = 128


def gains(entries: Floats, problem: Problem) -> Floats:
    """Return the most that entries of S can bring, for each unit of y_i y_j."""
    return entries if problem.nonnegative else np.abs(entries)


class Neighbours:
    """Row i lists its largest gains, with their columns. No other is above ``floor[i]``."""

    def __init__(self, covariance: Covariance, problem: Problem) -> None:
        self._unread, self._problem = covariance.row_blocks(), problem
        shape = problem.p, min(problem.p, _LISTED)
        self.columns, self.gains = np.zeros(shape, dtype=np.int64), np.zeros(shape)
        self.floor = np.full(problem.p, covariance.scale)

    def fill(self) -> Iterator[None]:
        """Read what is left of the matrix, pausing after every block of rows."""
        for start, rows in self._unread:
            block = slice(start, start + len(rows))
            table = np.maximum(gains(rows, self._problem), 0)
            np.fill_diagonal(table[:, block], 0)
            unlisted = table.shape[1] - self.columns.shape[1]
            self.columns[block] = np.argpartition(table, unlisted, axis=1)[:, unlisted:]
            self.gains[block] = np.take_along_axis(table, self.columns[block], axis=1)
            self.floor[block] = self.gains[block].min(axis=1)
            yield

    def excess(self, levels: Floats, weights: Floats) -> Floats:
        """Return g with Σ_{i≠j} (gain_ij − level_i)₊ y_i y_j ≤ Σ g_i y_i², for levels ≥ floor.

        Variables of weight 0 are left out. Others use 2 y_i y_j ≤ c y_i² + y_j² / c, with c the
        ratio of their weights.
        """
        i, place = np.nonzero(self.gains > np.where(weights > 0, levels, np.inf)[:, None])
        j = self.columns[i, place]
        half = (self.gains[i, place] - levels[i]) / 2 * (weights[j] > 0)
        ratio = np.where(half > 0, weights[j] / weights[i], 1)
        p = len(levels)
        return np.bincount(i, half * ratio, p) + np.bincount(j, half / ratio, p)
