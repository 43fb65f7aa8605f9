"""The bound of `l0`: λmax(ΣY_i), for Y_i ⪰ 0 and Y_i ⪰ a_i a_i' − penalty I, where S = A'A."""

from typing import Any

import numpy as np

from cvxspca.certificates.lifted.terms import cardinality, eigenvalues, margin, top
from cvxspca.certificates.proof import Arrays, read_floats, require
from cvxspca.covariance import Covariance
from cvxspca.problem import PenalisedProblem


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound for an ℓ0 penalty, or for k variables through the penalty in the proof."""
    S, p = covariance.dense(), covariance.p
    if isinstance(problem, PenalisedProblem):
        require(problem.norm == "l0", "its argument needs an l0 penalty")
        penalty, k = problem.penalty, 0
    else:
        penalty, k = max(0.0, float(read_floats(arrays, "penalty"))), cardinality(problem)
    if "Y" not in arrays:  # a unit vector has at least one variable
        return top(S) + (k - 1) * penalty + margin(covariance, penalty)

    unit, factor = float(read_floats(arrays, "unit")), read_floats(arrays, "factor", None, p)
    require(unit > 0 and 1 <= len(factor) <= p, "its factor of S is malformed")
    A, n = factor / np.sqrt(unit), len(factor)
    Y = read_floats(arrays, "Y", p, n, n)
    B = A.T[:, :, None] * A.T[:, None, :] - penalty * np.eye(n)
    least = np.minimum(eigenvalues(Y)[:, 0], eigenvalues(Y - B)[:, 0])
    shortfall = np.maximum(-least, 0).sum()  # adding this multiple of I makes the Y_i feasible
    bound = top(Y.sum(axis=0)) + shortfall + top(S - A.T @ A) + k * penalty
    sizes = np.abs(Y).max(axis=(1, 2)) + (A * A).sum(axis=0) + penalty
    return float(bound + margin(covariance, sizes.sum()))
