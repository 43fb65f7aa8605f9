"""How the multipliers of a relaxation on some variables extend to further ones.

A relaxation's bound is a constant plus λmax(M), where M is what its multipliers leave of S. A
further variable takes a level. That lets its entries of M shrink towards zero within a box, and
raises its diagonal entry by a cost. Some relaxations also sell a row of any shape, by its norm.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.proof import Arrays

_HUGE = 1e30  # stands for infinity, and still has differences


class RowPrices(NamedTuple):
    """Multipliers on some variables, and what they leave of S.

    Off the diagonal, residual = S − shrunk − (rows + rows') / 2.
    """

    residual: Floats
    shrunk: Floats
    rows: Floats
    levels: Floats


class Extension(ABC):
    """The terms on which variables can be added without raising the constant.

    Arrays over variables list those of the working set first.
    """

    inner: RowPrices  # of the working set
    floor = -math.inf  # below this, λmax(M) does not lower the bound
    sells_rows = False
    is_uniform = True  # the working set is on the same terms, but for a premium on its price

    def box(self, own: Floats, levels: Floats) -> tuple[Floats, Floats | float]:
        """Return the limits between the last variables and all, and their slopes in `own`."""
        return np.add.outer(own / 2, levels / 2), 0.5

    @abstractmethod
    def cost(self, levels: Floats, norms: Floats | float, premium: Floats | float = 0.0) -> Floats:
        """Return the rise in the diagonal of M that pays for these levels and norms of rows."""

    @abstractmethod
    def proof(
        self, core: Ints, S: Floats, found: RowPrices, far_level: float
    ) -> tuple[str, Arrays]:
        """Return the kind and the arrays of a proof on `core`, where the matrix is S."""


def curvature(slope: Floats, price: Floats | float, q: float) -> Floats:
    """Return the least a ≥ 0 with slope · t ≤ a t² + price · t^q for all t > 0, if any."""
    slope = np.maximum(slope, 0)
    with np.errstate(over="ignore"):
        ratio = slope / np.maximum((2 - q) * price, 1e-300)
        factor = (1 - q) / (2 - q) * ratio ** (1 / (1 - q)) if q < 1 else _HUGE * (ratio > 1)
    return np.asarray(slope * np.minimum(factor, _HUGE))
