"""Linear expressions with the few operations of CVXPY that a node needs, in microseconds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Linear:
    """An array of sums: the last axis runs over the terms weight · unknown[column]."""

    columns: Ints
    weights: Floats

    __array_ufunc__ = None  # NumPy hands ``array * self`` and ``array @ self`` to this class

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, index: Any) -> "Linear":
        return Linear(self.columns[index], self.weights[index])

    def __add__(self, other: "Linear") -> "Linear":
        columns = np.concatenate((self.columns, other.columns), axis=-1)
        return Linear(columns, np.concatenate((self.weights, other.weights), axis=-1))

    def __sub__(self, other: "Linear") -> "Linear":
        return self + Linear(other.columns, -other.weights)

    def __rmul__(self, factor: Any) -> "Linear":
        return Linear(self.columns, np.asarray(factor)[..., None] * self.weights)

    def __matmul__(self, vector: Floats) -> "Linear":
        weights = (self.weights * vector[:, None]).reshape(len(self), -1)
        return Linear(self.columns.reshape(weights.shape), weights)

    def __rmatmul__(self, matrix: Floats) -> "Linear":
        weights = (matrix[:, :, None] * self.weights).reshape(len(matrix), self.weights.size)
        return Linear(self.columns.reshape(1, -1).repeat(len(matrix), axis=0), weights)

    def at(self, point: Floats) -> Floats:
        """Return the value for given unknowns."""
        return np.asarray((point[self.columns] * self.weights).sum(axis=-1))


class Unknowns:
    """Numbers the unknowns of one program."""

    def __init__(self) -> None:
        self.count = 0

    def variable(self, shape: tuple[int, ...], symmetric: bool = False) -> Linear:
        """Return a new vector or symmetric matrix."""
        columns = np.arange(math.prod(shape)).reshape(shape)
        if symmetric:
            i, j = np.indices(shape)
            columns = np.maximum(i, j) * (np.maximum(i, j) + 1) // 2 + np.minimum(i, j)
        columns += self.count
        self.count = int(columns.max()) + 1
        return Linear(columns[..., None], np.ones((*shape, 1)))


def interleaved(*parts: Linear) -> Linear:
    """Return the first entry of each vector, then the second entry of each, and so on."""
    shape = len(parts[0]), len(parts), max(part.columns.shape[1] for part in parts)
    columns, weights = np.zeros(shape, dtype=np.int64), np.zeros(shape)
    for place, part in enumerate(parts):
        terms = part.columns.shape[1]
        columns[:, place, :terms], weights[:, place, :terms] = part.columns, part.weights
    return Linear(columns.reshape(-1, shape[2]), weights.reshape(-1, shape[2]))


def stacked(vectors: list[Linear], unknowns: int) -> Any:
    """Return the vectors' coefficients as one sparse matrix."""
    from scipy import sparse

    lengths = np.repeat([v.columns.shape[1] for v in vectors], [len(v) for v in vectors])
    columns = np.concatenate([v.columns.ravel() for v in vectors])
    weights = np.concatenate([v.weights.ravel() for v in vectors])
    starts = np.concatenate([[0], lengths.cumsum()])
    matrix = sparse.csr_matrix((weights, columns, starts), (len(lengths), unknowns)).tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
