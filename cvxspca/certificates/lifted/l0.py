"""The bound of `l0`: λmax(ΣY_i), for Y_i ⪰ 0 and Y_i ⪰ a_i a_i' − penalty I, where S = A'A."""

from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.certificates.lifted.terms import cardinality, eigenvalues, margin, order, top
from cvxspca.certificates.proof import Arrays, read_floats, require
from cvxspca.covariance import Covariance
from cvxspca.problem import PenalisedProblem


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound for an ℓ0 penalty, or for k variables through the penalty in the proof."""
    p = order(covariance)
    if isinstance(problem, PenalisedProblem):
        require(problem.norm == "l0", "its argument needs an l0 penalty")
        penalty, k = problem.penalty, 0
    else:
        penalty, k = max(0.0, float(read_floats(arrays, "penalty"))), cardinality(problem)
    if "Y" not in arrays and "y" not in arrays:  # a unit vector has at least one variable
        small = covariance.storage.compressed()
        return (
            top(covariance.dense() if small is None else small)
            + (k - 1) * penalty
            + margin(covariance, penalty)
        )

    unit, factor = (
        float(read_floats(arrays, "unit")),
        read_floats(arrays, "factor", range(1, p + 1), p),
    )
    require(unit > 0, "its factor of S is malformed")
    A, n = factor / np.sqrt(unit), len(factor)
    if "Y" in arrays:
        part, size = _from_blocks(A, read_floats(arrays, "Y", p, n, n), penalty)
    else:
        part, size = _from_vectors(A, read_floats(arrays, "y", n, p) / np.sqrt(unit), penalty)
    bound = part + top(covariance.dense() - A.T @ A) + k * penalty
    return float(bound + margin(covariance, size))


def _from_blocks(A: Floats, Y: Floats, penalty: float) -> tuple[float, float]:
    """Return λmax(ΣY_i) once each Y_i is shifted until it is feasible, and the terms' size."""
    B = A.T[:, :, None] * A.T[:, None, :] - penalty * np.eye(len(A))
    least = np.minimum(eigenvalues(Y)[:, 0], eigenvalues(Y - B)[:, 0])
    sizes = np.abs(Y).max(axis=(1, 2)) + (A * A).sum(axis=0) + penalty
    return top(Y.sum(axis=0)) + np.maximum(-least, 0).sum(), sizes.sum()


def _from_vectors(A: Floats, y: Floats, penalty: float) -> tuple[float, float]:
    """Do the same for Y_i = y_i y_i', where a a' − y y' has its eigenvalues in closed form."""
    apart, together = A - y, A + y
    lengths = np.linalg.norm(apart, axis=0) * np.linalg.norm(together, axis=0)
    largest = ((apart * together).sum(axis=0) + lengths) / 2
    size = (A * A + y * y).sum(axis=0).max() + penalty
    return top(y @ y.T) + np.maximum(largest - penalty, 0).sum(), size
