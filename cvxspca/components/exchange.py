"""Local search for the variance that a component adds to others: q = 0, and loadings of any sign.

The gain of b is b'Ab / b'Bb, with A = (I − P)S(I − P) and B = I − (1 − ridge)P. On a fixed support
the best gain is a generalized eigenvalue. Only the rows of A and B on the support are formed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvxspca.arrays import Floats, Ints
from cvxspca.components.plan import noise
from cvxspca.components.span import orthonormal, times
from cvxspca.covariance import Covariance
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem


@dataclass(frozen=True, eq=False)
class Gain:
    """The quotient, held as A = S − Q'Z − Z'Q, with orthonormal rows Q that span the others."""

    covariance: Covariance
    Q: Floats
    Z: Floats
    ridge: float

    @classmethod
    def given(cls, covariance: Covariance, others: Floats, ridge: float) -> Self:
        """Set up the gain over some other components."""
        Q = orthonormal(others)
        QS = times(Q, covariance)
        return cls(covariance, Q, QS - (QS @ Q.T) @ Q / 2, ridge)

    def novelty(self, b: Floats) -> float:
        """Return the squared distance of a unit vector from the span."""
        inside = self.Q @ b
        return float(1 - inside @ inside)

    def __call__(self, b: Floats) -> float:
        """Return the gain of a unit vector."""
        rest = b - (self.Q @ b) @ self.Q
        return self.covariance.variance(rest) / float(self.ridge + (1 - self.ridge) * rest @ rest)

    def _spectrum(self, T: Ints) -> tuple[Floats, Floats]:
        """Return the gains, rising, and the columns V with V'BV = I and V'AV diagonal, on T."""
        Q, Z = self.Q[:, T], self.Z[:, T]
        A = self.covariance.submatrix(T) - Q.T @ Z - Z.T @ Q
        root = np.linalg.inv(np.linalg.cholesky(np.eye(len(T)) - (1 - self.ridge) * Q.T @ Q))
        gains, vectors = np.linalg.eigh(root @ A @ root.T)
        return gains, root.T @ vectors

    def _best_move(self, problem: Problem, T: Ints, tau: float, gains: Floats, V: Floats) -> Ints:
        """Return a support, one variable away from T, whose gain is above tau; or else T.

        Such a support is one on which G = tau B − A is not positive definite. G is so on T, which
        leaves only the Schur complement of the new variable to be looked at.
        """
        Q, Z = self.Q, self.Z
        pull = Z - tau * (1 - self.ridge) / 2 * Q
        rows = Q[:, T].T @ pull + pull[:, T].T @ Q - self.covariance.rows(T)
        diagonal = tau + 2 * np.einsum("ij,ij->j", Q, pull) - self.covariance.diagonal
        root = V / np.sqrt(tau - gains)  # the inverse of G on T is root @ root'
        half = root.T @ rows
        complement = diagonal - np.einsum("ij,ij->j", half, half)
        complement[[*T, *problem.exclude]] = np.inf
        if len(T) < problem.k:
            return np.append(T, complement.argmin()) if complement.min() < 0 else T
        after_swap = complement + (root @ half) ** 2 / (root**2).sum(axis=1)[:, None]
        after_swap[[j in problem.include for j in T]] = np.inf
        leaving, entering = np.unravel_index(after_swap.argmin(), after_swap.shape)
        return np.where(T[leaving] == T, entering, T) if after_swap[leaving, entering] < 0 else T

    def climb(self, problem: Problem, b: Floats, tolerance: float, monitor: Monitor) -> Floats:
        """Swap variables one for one, for as long as that raises the gain by the tolerance."""
        T = np.array(sorted({*np.flatnonzero(b).tolist(), *problem.include}))
        reached = -np.inf
        while not monitor.stop:
            gains, V = self._spectrum(T)
            if gains[-1] <= reached:
                break
            reached, b = gains[-1], np.zeros(problem.p)
            b[T] = V[:, -1] / np.sqrt(V[:, -1] @ V[:, -1])
            if reached <= noise(self.covariance):
                break
            moved = self._best_move(problem, T, reached * (1 + tolerance), gains, V)
            if np.array_equal(moved, T):
                break
            T = moved
        return b
