"""What the dual bounds have in common."""

from typing import Any

import numpy as np

from cvxspca.base.arrays import EPS, Floats
from cvxspca.certificates.proof import UNDERFLOW, require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

MAX_ORDER = 5000  # of a matrix that these checks form


def order(covariance: Covariance) -> int:
    """Return p, for an argument that holds several p x p matrices at once."""
    require(covariance.p <= MAX_ORDER, f"its kind of proof is limited to {MAX_ORDER:,} variables")
    return covariance.p


def cardinality(problem: Any) -> int:
    """Return k, for an argument that counts variables."""
    require(isinstance(problem, Problem) and problem.q == 0, "its argument needs q = 0")
    return int(problem.k)


def eigenvalues(M: Floats) -> Floats:
    """Return the eigenvalues, ascending, of the symmetric part of a matrix or a stack of them."""
    symmetric = (M + M.mT) / 2
    require(np.isfinite(symmetric).all(), "its numbers overflow")
    return np.asarray(np.linalg.eigvalsh(symmetric), dtype=np.float64)


def top(M: Floats) -> float:
    """Return the maximum of x'Mx over unit vectors."""
    return float(eigenvalues(M)[-1])


def with_diagonal(M: Floats, diagonal: Floats | float) -> Floats:
    """Return a copy of M with another diagonal."""
    M = M.copy()
    np.fill_diagonal(M, diagonal)
    return M


def margin(covariance: Covariance, *terms: Floats | float) -> float:
    """Bound the rounding in sums of p terms of these sizes, and in eigenvalues of such matrices."""
    p = covariance.p
    size = covariance.scale + sum(float(np.abs(term).max(initial=0)) for term in terms)
    rounding = 16 * (p + 4) * EPS * size + covariance.entry_error
    return p * rounding + (UNDERFLOW if size else 0.0)
