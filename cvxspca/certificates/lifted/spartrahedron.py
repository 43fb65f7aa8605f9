"""The bound of `spartrahedron`: for W ⪰ 0 and k-sparse b, b'Wb ≤ k b'Diag(W)b."""

from typing import Any

import numpy as np

from cvxspca.certificates.lifted.terms import cardinality, margin, order, top
from cvxspca.certificates.proof import Arrays, read_floats
from cvxspca.covariance import Covariance


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return λmax(S + k Diag(W) − W), with W shifted until it is positive semidefinite."""
    p, k = order(covariance), cardinality(problem)
    W = read_floats(arrays, "W", p, p)
    shift = max(0.0, top(-W))
    bound = top(covariance.dense() + k * np.diag(W.diagonal()) - W) + (k - 1) * shift
    return bound + margin(covariance, k * W)
