"""Solve `spartrahedron` by splitting, with two projections by eigenvalues in each iteration."""

from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.sdp.first_order.rounds import FirstOrder
from cvxspca.sdp.first_order.splitting import PositivePart, split

_WEIGHT = 0.5  # of the second cone against the first


class _Spartrahedron:
    """k Diag(X) − X ⪰ 0."""

    is_cone = True

    def __init__(self, p: int, k: int) -> None:
        self.k, self.pattern = k, _WEIGHT * (k * np.eye(p) - 1)
        self._positive = PositivePart(p, depth=p)

    def first_step(self, S: Floats, v: Floats) -> float:
        return float(np.sort(np.abs(S), axis=1)[:, -self.k :].sum(axis=1).max())

    def excess(self, Z: Floats, coarse: bool) -> tuple[Floats, float]:
        return -self._positive(-Z, coarse), 0.0

    def repaired(self, X: Floats) -> Floats:
        """Raise the diagonal until it dominates the negative part of k Diag(X) − X."""
        if self.k == 1:
            return np.diag(X.diagonal())
        scales = (X.diagonal() + 1e-12) ** 0.25
        radii = np.outer(scales, scales)
        exactly = PositivePart(len(X), depth=len(X)).by_eigenvalues
        shortfall = np.abs(exactly(-self.pattern * X / radii, coarse=False)) * radii
        return np.asarray(X + np.diag(shortfall @ scales / scales / self.pattern.diagonal()))

    def arrays(self, dual: Floats) -> dict[str, Any]:
        return {"W": -_WEIGHT * dual}


solve = FirstOrder(
    lambda S, problem, monitor: split(S, _Spartrahedron(len(S), problem.k), monitor),
    "spartrahedron",
    matrices=42,
)
