"""The largest entries in each row of S, which bound the pairs outside a working set."""

from collections.abc import Iterator

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.covariance import Covariance

_LISTED = 128


class Neighbours:
    """Row i lists its largest gains, with their columns. No other is above ``floor[i]``."""

    def __init__(self, covariance: Covariance, nonnegative: bool) -> None:
        self._unread, self.nonnegative = covariance.row_blocks(), nonnegative
        shape = covariance.p, min(covariance.p, _LISTED)
        self.columns, self.listed = np.zeros(shape, dtype=np.int64), np.zeros(shape)
        self.floor = np.full(covariance.p, covariance.scale)

    def gains(self, entries: Floats) -> Floats:
        """Return the most that entries of S can bring, for each unit of y_i y_j."""
        return entries if self.nonnegative else np.abs(entries)

    def fill(self) -> Iterator[int]:
        """Read what is left of the matrix, and after every block say how many rows are read."""
        for start, rows in self._unread:
            block = slice(start, start + len(rows))
            table = np.maximum(self.gains(rows), 0)
            np.fill_diagonal(table[:, block], 0)
            unlisted = table.shape[1] - self.columns.shape[1]
            self.columns[block] = np.argpartition(table, unlisted, axis=1)[:, unlisted:]
            self.listed[block] = np.take_along_axis(table, self.columns[block], axis=1)
            self.floor[block] = self.listed[block].min(axis=1)
            yield block.stop

    def excess(self, levels: Floats, working: Ints, near: Ints) -> Floats:
        """Return g with Σ (gain_ij − level_i)₊ y_i y_j ≤ Σ g_i y_i², for levels ≥ floor.

        The sum is over the pairs outside the working set that are not both near.
        """
        p = len(levels)
        group = np.zeros(p, dtype=np.int8)
        group[near], group[working] = 1, 2
        i, place = np.nonzero(self.listed > levels[:, None])
        j = self.columns[i, place]
        half = (self.listed[i, place] - levels[i]) / 2 * (group[i] + group[j] < 2)
        return np.asarray(np.bincount(i, half, p) + np.bincount(j, half, p), dtype=float)
