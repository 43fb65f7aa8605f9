"""The two ways to hold S: every entry, or a factor from which entries are computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cvxspca.base.arrays import EPS, Floats, Index, Ints
from cvxspca.covariance.checks import is_sparse

MAX_DENSE = 20_000  # 3.2 GB
_SMALL = 128
_COMPRESSION_WORK = 10**10  # about a second


def _as_dense(array: Any) -> Floats:
    return np.asarray(array.toarray() if is_sparse(array) else array)


@dataclass(frozen=True, eq=False)
class Dense:
    """A symmetric array."""

    S: Floats
    scale: float
    entry_error: float = 0.0

    @classmethod
    def of(cls, S: Floats, entry_error: float = 0.0) -> Self:
        """Wrap a matrix that is known to be symmetric and finite."""
        return cls(S, float(max(S.max(), -S.min())), entry_error)

    @property
    def diagonal(self) -> Floats:
        """Return the diagonal."""
        return self.S.diagonal()

    @property
    def width(self) -> int:
        """The number of columns that are held, which sets the cost of the eigenvalues."""
        return len(self.S)

    def block(self, rows: Index, columns: Index) -> Floats:
        """Return the entries in the given rows and columns."""
        if isinstance(rows, slice) or isinstance(columns, slice):
            return self.S[rows, columns]
        return self.S[rows[:, None], columns]

    def product(self, vectors: Floats) -> Floats:
        """Return S @ vectors, reading few rows of a large S if the vectors are sparse."""
        if len(vectors) > _SMALL:
            used = np.flatnonzero(vectors if vectors.ndim == 1 else vectors.any(axis=1))
            if 4 * len(used) < len(vectors):
                return np.asarray(self.S[used].T @ vectors[used])
        return self.S @ vectors

    def compressed(self) -> Floats:
        """Return a matrix with the same eigenvalues, which is S itself."""
        return self.S

    def restrict(self, keep: Ints) -> Self:
        """Return the principal submatrix."""
        return self.of(self.block(keep, keep), self.entry_error)

    def blanked(self, variables: Ints) -> Self:
        """Return the matrix with zeros in the rows and columns of these variables."""
        S = self.S.copy()
        S[variables] = S[:, variables] = 0
        return self.of(S, self.entry_error)

    def update(self, basis: Floats, core: Floats, shift: float) -> Self:
        """Return S + basis @ core @ basis' + shift I."""
        half = basis @ (core / 2) @ basis.T
        S = half + half.T
        S += self.S
        S.flat[:: len(S) + 1] += shift
        size = self.scale + _update_size(basis, core, shift)
        return self.of(S, self.entry_error + 2 * (len(core) + 2) * EPS * size)


@dataclass(frozen=True, eq=False)
class Factored:
    """S = factor @ factor' + basis @ core @ basis' + shift I, with one row a variable."""

    factor: Any  # p x n: an array, or a SciPy matrix in CSR form
    basis: Floats
    core: Floats
    shift: float = 0.0

    @cached_property
    def _squares(self) -> Floats:
        if is_sparse(self.factor):
            return np.asarray(self.factor.multiply(self.factor).sum(axis=1)).ravel()
        return np.asarray(np.einsum("ij,ij->i", self.factor, self.factor))

    @cached_property
    def diagonal(self) -> Floats:
        """Return the diagonal."""
        return np.asarray(self._squares + (self.basis @ self.core * self.basis).sum(1) + self.shift)

    @property
    def width(self) -> int:
        """The number of columns of the factor."""
        return int(self.factor.shape[1])

    @cached_property
    def scale(self) -> float:
        """Bound every entry, by the Cauchy–Schwarz inequality."""
        return float(self._squares.max()) + _update_size(self.basis, self.core, self.shift)

    @property
    def entry_error(self) -> float:
        """Bound the rounding error of a computed entry."""
        return float((self.width + 2 * len(self.core) + 4) * EPS * self.scale)

    def block(self, rows: Index, columns: Index) -> Floats:
        """Return the entries in the given rows and columns."""
        entries = _as_dense(self.factor[rows] @ self.factor[columns].T)
        if len(self.core):
            entries += self.basis[rows] @ self.core @ self.basis[columns].T
        if self.shift:
            everyone = np.arange(len(self.basis))
            entries[everyone[rows, None] == everyone[columns]] += self.shift
        return entries

    def product(self, vectors: Floats) -> Floats:
        """Return S @ vectors."""
        low_rank = self.basis @ (self.core @ (self.basis.T @ vectors))
        return np.asarray(self.factor @ (self.factor.T @ vectors) + low_rank + self.shift * vectors)

    def compressed(self) -> Floats | None:
        """Return a small matrix with the same distinct eigenvalues, unless that is too costly."""
        p, n = self.factor.shape
        if p * n * min(p, n) > _COMPRESSION_WORK:
            return None
        # The column of zeros stands for the directions that only the shift reaches.
        columns = np.hstack([_as_dense(self.factor), self.basis, np.zeros((p, 1))])
        R = np.asarray(np.linalg.qr(columns, mode="r"))
        data, low_rank = R[:, :n], R[:, n:-1]
        small = data @ data.T + low_rank @ self.core @ low_rank.T
        return np.asarray((small + small.T) / 2 + self.shift * np.eye(len(R)))

    def restrict(self, keep: Ints) -> Self:
        """Return the principal submatrix."""
        return replace(self, factor=self.factor[keep], basis=self.basis[keep])

    def blanked(self, variables: Ints) -> Self:
        """Return the matrix, which has no shift, with these variables made constant."""
        kept = ~np.isin(np.arange(len(self.basis)), variables)[:, None]
        factor = self.factor * kept
        factor = factor.tocsr() if is_sparse(factor) else factor
        return replace(self, factor=factor, basis=self.basis * kept)

    def update(self, basis: Floats, core: Floats, shift: float) -> Self:
        """Return S + basis @ core @ basis' + shift I."""
        corner = np.zeros((len(self.core), len(core)))
        return replace(
            self,
            basis=np.hstack([self.basis, basis]),
            core=np.block([[self.core, corner], [corner.T, core]]),
            shift=self.shift + shift,
        )


def _update_size(basis: Floats, core: Floats, shift: float) -> float:
    """Bound the entries of |basis| |core| |basis|' + |shift| I."""
    largest = np.abs(basis).max(axis=0)
    return float(largest @ np.abs(core) @ largest) + abs(shift)
