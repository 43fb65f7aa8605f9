"""How other components change the problem that a certificate is about.

`verify` trusts this file. With the other components in the rows of W, and P the projector onto
their span, a certificate bounds one of these over the feasible b:

===========  ====================================================================
hotelling    b'Mb, after M ← M − (w'Mw) ww' for each w in turn, from M = S
projection   b'Mb, after M ← (I − ww') M (I − ww') for each w in turn
schur        b'Mb, after M ← M − Mww'M / w'Mw for each w in turn
orthogonal   b'Sb, over those b that have Wb = 0
generalized  b'(I − P)S(I − P)b / (1 − (1 − ridge) b'Pb)
===========  ====================================================================
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvxspca.base.arrays import EPS, Floats, frozen
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import real_number
from cvxspca.covariance import Covariance

_SEQUENTIAL = {"hotelling": "Hotelling", "projection": "projection", "schur": "Schur"}
_LEAST_SINGULAR_VALUE = 1e-9
_LEAST_PIVOT = 1e-12  # times the largest entry of S


@dataclass(frozen=True, eq=False)
class Deflation:
    """Other components, and the method that takes them out.

    Attributes
    ----------
    method : {"hotelling", "projection", "schur", "orthogonal", "generalized"}
    earlier : ndarray of shape (m, p)
        The other components, as unit rows.
    multiplier : float
        The weight of P in the matrix of the proof, for the last two methods. It is no part of the
        stated problem: any value gives a valid bound.
    ridge : float
        Keeps the denominator of the generalized problem away from zero.
    """

    method: str
    earlier: Floats = field(repr=False)
    multiplier: float = 0.0
    ridge: float = 1.0

    def __post_init__(self) -> None:
        if self.method not in (*_SEQUENTIAL, "orthogonal", "generalized"):
            raise InputError(f"there is no deflation named {self.method!r}")
        W = np.array(self.earlier, dtype=np.float64)
        if W.ndim != 2 or not 1 <= len(W) <= W.shape[1]:
            raise InputError(f"the other components cannot have shape {W.shape}")
        if not (np.abs(W).max() <= 2 and np.abs((W * W).sum(axis=1) - 1).max() <= 1e-11):
            raise InputError("the other components must have unit norm")
        object.__setattr__(self, "earlier", frozen(W))
        object.__setattr__(self, "multiplier", real_number("multiplier", self.multiplier, 0, 1e120))
        object.__setattr__(self, "ridge", real_number("ridge", self.ridge, 1e-12, 1))
        if self.method not in _SEQUENTIAL and not self._span[1] >= _LEAST_SINGULAR_VALUE:
            raise InputError("the other components must be linearly independent")

    def apply(self, covariance: Covariance) -> Covariance:
        """Return the matrix on which the proof works, raised by a bound on its rounding error.

        That is (I − P)S(I − P) − μP for orthogonal loadings, which is S wherever Pb = 0, and
        (I − P)S(I − P) + τ(1 − ridge)P for the generalized problem; μ or τ is the multiplier.
        """
        if self.earlier.shape[1] != covariance.p:
            raise InputError(f"the other components do not have {covariance.p} variables")
        if self.method == "hotelling":
            variances, condition = self._hotelling(covariance)
            W = self.earlier
            return covariance.update(
                W.T, -np.diag(variances), self._error(covariance, W, condition)
            )
        W, L, condition = self._removal(covariance)
        weights = {
            "orthogonal": -self.multiplier,
            "generalized": self.multiplier * (1 - self.ridge),
        }
        weight, identity = weights.get(self.method, 0.0), np.eye(len(W))
        # (I − W'L)' S (I − W'L) + weight L'L = S + L'Z' + ZL.
        SW = covariance.product(W.T)
        Z = L.T @ (W @ SW + weight * identity) / 2 - SW
        core = np.eye(2 * len(W), k=len(W)) + np.eye(2 * len(W), k=-len(W))
        return covariance.update(np.hstack([L.T, Z]), core, self._error(covariance, L, condition))

    def bound(self, proven: float) -> float:
        """Turn a bound for the matrix of `apply` into one for the stated problem."""
        if self.method != "generalized":
            return proven
        # b'Mb ≤ τ + excess says that numerator − τ denominator ≤ excess, and the denominator lies
        # between the ridge and 1.
        excess = proven - self.multiplier + 4 * EPS * (abs(proven) + self.multiplier)
        return self.multiplier + (excess if excess < 0 else excess / self.ridge * (1 + 4 * EPS))

    def value(self, covariance: Covariance, b: Floats) -> float:
        """Return the objective of the stated problem at a feasible b."""
        if self.method == "orthogonal":
            return covariance.variance(b)
        if self.method == "hotelling":
            removed = self._hotelling(covariance)[0] @ (self.earlier @ b) ** 2
            return covariance.variance(b) - float(removed)
        W, L, _ = self._removal(covariance)
        rest = b - W.T @ (L @ b)
        if self.method != "generalized":
            return covariance.variance(rest)
        return covariance.variance(rest) / (self.ridge + (1 - self.ridge) * float(rest @ rest))

    def __str__(self) -> str:
        m = len(self.earlier)
        others = f"{m} other component{'s' * (m > 1)}"
        if self.method == "orthogonal":
            return f"orthogonal to {others}"
        if self.method == "generalized" and self.ridge == 1:
            return f"after projecting out the span of {others}"
        if self.method == "generalized":
            return f"variance added to {others} (generalized deflation, ridge {self.ridge:g})"
        return f"after {_SEQUENTIAL[self.method]} deflation by {others}"

    @cached_property
    def _span(self) -> tuple[Floats, float]:
        """Return orthonormal rows with the same span and zeros, and the least singular value."""
        used = self.earlier.any(axis=0)
        if used.sum() < len(self.earlier):
            return self.earlier, 0.0
        basis = np.zeros_like(self.earlier)
        _, singular, basis[:, used] = np.linalg.svd(self.earlier[:, used], full_matrices=False)
        return basis, float(singular[-1])

    def _gram(self, covariance: Covariance) -> Floats:
        return self.earlier @ covariance.product(self.earlier.T)

    def _hotelling(self, covariance: Covariance) -> tuple[Floats, float]:
        """Return each w'Mw, and how much the recurrence for them magnifies an error."""
        recurrence = np.linalg.inv(np.tril((self.earlier @ self.earlier.T) ** 2))
        variances = recurrence @ self._gram(covariance).diagonal()
        return variances, float(np.linalg.norm(recurrence, np.inf) ** 2)

    def _removal(self, covariance: Covariance) -> tuple[Floats, Floats, float]:
        """Return W and L such that b − W'Lb is what is left of b, and the condition of L."""
        W = self.earlier
        if self.method == "projection":
            # The product of the I − ww' is I − W'L, where triu(WW') L = W.
            steps = np.linalg.inv(np.triu(W @ W.T))
            return W, steps @ W, float(np.linalg.norm(steps, np.inf))
        if self.method == "schur":
            W = W[pivots(self._gram(covariance), covariance.scale) > 0]
            WS = covariance.product(W.T).T
            # An error in L changes the matrix only by its square.
            return W, np.asarray(np.linalg.solve(WS @ W.T, WS), np.float64), 1.0
        basis, least = self._span
        return basis, basis, 1 / least

    def _error(self, covariance: Covariance, L: Floats, condition: float) -> float:
        """Bound the spectral norm of the rounding error in the terms that are added to S."""
        m, used = len(self.earlier), int(self.earlier.any(axis=0).sum())
        relative = (used + m) * EPS * condition
        entry = covariance.entry_error + relative * covariance.scale
        size = float(np.linalg.norm(L))
        in_products = entry * size * (math.sqrt(covariance.p * used * m) + used * m * size)
        return 4 * in_products + 2 * relative * self.multiplier


def pivots(gram: Floats, scale: float) -> Floats:
    """Return each w'Mw of Schur deflation, given WSW'. One too small to divide by counts as 0."""
    left = np.zeros(len(gram))
    for j in range(len(gram)):
        if gram[j, j] > _LEAST_PIVOT * scale:
            left[j] = gram[j, j]
            gram = gram - np.outer(gram[j], gram[j]) / gram[j, j]
    return left
