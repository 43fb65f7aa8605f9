"""The bound of `permutation`.

With y = |b| and u the k entries of y in falling order, b'Sb is at most a sum of quadratic forms
in b, in u and in y, and a sum over the support. Each is bounded alone.
"""

from typing import Any

import numpy as np

from cvxspca.certificates.lifted.terms import cardinality, margin, order, top, with_diagonal
from cvxspca.certificates.proof import Arrays, read_floats
from cvxspca.covariance import Covariance


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound that untrusted arrays prove for the problem."""
    p, k = order(covariance), cardinality(problem)
    W, total = read_floats(arrays, "W", p, p), float(read_floats(arrays, "total"))
    d, h = read_floats(arrays, "d", p), read_floats(arrays, "h", p)
    G = np.maximum(read_floats(arrays, "G", p, p), 0)
    falling = np.maximum(read_floats(arrays, "order", k, k), 0)

    in_b = covariance.dense() - W - np.diag(d)

    # Row i of `order` multiplies (u_i − u_(i+1)) u_j ≥ 0, in which u_(k+1) = 0.
    in_u = np.diag(np.sort(d)[::-1][:k]) + total + np.diff(falling, axis=0, prepend=0)

    # Column j of G − h meets y_j² in row j, and in at most k − 1 other rows.
    surplus = G - h[:, None]
    others = np.sort(with_diagonal(np.maximum(surplus, 0), np.zeros(p)), axis=0)[p - k + 1 :]
    columns = surplus.diagonal() + others.sum(axis=0)
    in_y = np.abs(W + W.T) / 2 - total - np.sqrt(G) * np.sqrt(G.T) + np.diag(columns)
    in_y = with_diagonal(np.maximum(in_y, 0), in_y.diagonal())

    support = np.sort(np.maximum(h, 0))[p - k :].sum()
    bound = top(in_b) + top(in_u) + top(in_y) + support
    return float(bound + margin(covariance, W, total, d, h, G, falling))
