"""How the multipliers of a relaxation on some variables extend to further ones.

A relaxation's bound is a constant plus λmax(M), where M is what its multipliers leave of S. A
further variable takes a level. That lets its entries of M shrink towards zero within a box, and
raises its diagonal entry by a cost. Some relaxations also sell a row of any shape, by its norm.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.proof import Arrays


class Extension(ABC):
    """The terms on which variables can be added without raising the constant.

    Arrays over variables list those of the working set first.
    """

    residual: Floats  # M on the working set
    levels: Floats  # of the working set
    floor = -math.inf  # below this, λmax(M) does not lower the bound
    sells_rows = False

    def box(self, own: Floats, others: Floats) -> tuple[Floats, Floats | float]:
        """Return the limits between further variables and all, and their slopes in `own`."""
        return np.add.outer(own / 2, others / 2), 0.5

    @abstractmethod
    def cost(self, levels: Floats, norms: Floats) -> Floats:
        """Return M_jj − S_jj for variables with these levels, and rows of these norms."""

    @abstractmethod
    def proof(
        self, core: Ints, S: Floats, shrunk: Floats, rows: Floats, levels: Floats, far_level: float
    ) -> tuple[str, Arrays]:
        """Return the kind and arrays of a proof on `core`, where the matrix is S.

        `shrunk` is what the boxes take off S, and `rows` are those bought; both have a row for
        each further variable. Variables outside the core have the level `far_level`.
        """


def curvature(slope: Floats, price: float, q: float) -> Floats:
    """Return the least a ≥ 0 with slope · t ≤ a t² + price · t^q for all t > 0."""
    ratio = np.maximum(slope, 0) / max((2 - q) * price, 1e-300)
    if q == 1:
        return np.where(ratio <= 1, 0.0, np.inf)
    with np.errstate(over="ignore"):
        return np.asarray(np.maximum(slope, 0) * (1 - q) / (2 - q) * ratio ** (1 / (1 - q)))


def joined(inner: Any, rows: Floats | float, size: int, columns: Floats | float = 0.0) -> Floats:
    """Return the square matrix of this size with `inner` in its corner, and `rows` below."""
    n, whole = len(inner), np.empty((size, size))
    whole[:n, :n], whole[n:], whole[:n, n:] = inner, rows, columns
    return whole
