"""The bound of `permutation`.

With y = |b| and u the k entries of y in falling order, b'Sb is at most a sum of quadratic forms
in b, in u and in y, and a sum over the support. Each is bounded alone.
"""

from typing import Any, NamedTuple

import numpy as np

from cvxspca.base.arrays import Bools, Floats
from cvxspca.certificates.lifted.core import Core, excess
from cvxspca.certificates.lifted.terms import cardinality, margin, top, with_diagonal
from cvxspca.certificates.proof import Arrays, read_floats, require
from cvxspca.covariance import Covariance


class Forms(NamedTuple):
    """The three matrices and the sum, with what a further variable may use without raising them."""

    in_b: Floats
    in_u: Floats
    in_y: Floats
    support: float
    h: Floats  # as the bound takes it
    spare: Floats  # the surplus that each column of G − h can take in one more row
    least_h: float  # of those in the sum
    least_d: float
    total: float

    @classmethod
    def of(cls, S: Floats, k: int, included: Bools, arrays: Arrays) -> "Forms":
        """Read untrusted arrays."""
        n, free = len(S), k - int(included.sum())
        require(n >= k, "its core has fewer than k variables")
        W, total = read_floats(arrays, "W", n, n), float(read_floats(arrays, "total"))
        d, h = read_floats(arrays, "d", n), np.maximum(read_floats(arrays, "h", n), 0)
        G = np.maximum(read_floats(arrays, "G", n, n), 0)
        falling = np.maximum(read_floats(arrays, "order", k, k), 0)

        # Row i of `order` multiplies (u_i − u_(i+1)) u_j ≥ 0, in which u_(k+1) = 0.
        largest_d = np.sort(d)[::-1][:k]
        in_u = np.diag(largest_d) + total + np.diff(falling, axis=0, prepend=0)

        largest_h = np.sort(h[~included])[::-1][:free]
        least_h = float(largest_h.min(initial=h.max()))
        h = np.where(included, least_h, np.maximum(h, least_h))

        # Column j of G − h meets y_j² in row j, in the included rows, and in `others` more.
        surplus, others = G - h[:, None], np.where(included, free, free - 1)
        certain = included[:, None] | np.eye(n, dtype=bool)
        ranked = -np.sort(np.where(certain, 0, -np.maximum(surplus, 0)), axis=0)
        counted = np.arange(n)[:, None] < others
        columns = (surplus * certain).sum(axis=0) + (ranked * counted).sum(axis=0)
        spare = ranked[np.maximum(others - 1, 0), np.arange(n)]
        in_y = np.abs(W + W.T) / 2 - total - np.sqrt(G) * np.sqrt(G.T) + np.diag(columns)
        in_y = with_diagonal(np.maximum(in_y, 0), in_y.diagonal())
        in_y = in_y if free else in_y[np.ix_(included, included)]  # the rest of y is zero

        support = float(largest_h.sum() + (k - free) * least_h)
        in_b = S - W - np.diag(d)
        return cls(in_b, in_u, in_y, support, h, spare, least_h, float(largest_d[-1]), total)


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound that untrusted arrays prove for the problem."""
    k = cardinality(problem)
    core, included, far, level = Core.read(covariance, problem, arrays)
    read_floats(arrays, "W", len(core), len(core))  # before a matrix of that size is formed
    forms = Forms.of(covariance.submatrix(core), k, included, arrays)
    shared = top(forms.in_b) + top(forms.in_y)
    sizes = [read_floats(arrays, name, *arrays[name].shape) for name in ("W", "d", "G", "order")]
    if len(far) and included.sum() < k:
        limits = forms.total + np.sqrt((forms.h + level) * (forms.least_h + forms.spare))
        left = excess(covariance, core, far, limits, forms.total + forms.least_h + level)
        paid = forms.least_d + forms.total + forms.least_h - (k - 1) * level
        shared = max(shared, covariance.diagonal[far].max() - paid) + float(np.linalg.norm(left))
        sizes += [left, limits]
    bound = shared + top(forms.in_u) + forms.support
    return float(bound + margin(covariance, forms.total, forms.h, k * level, *sizes))
