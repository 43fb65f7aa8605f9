"""Solve `boolean` by splitting. The least z_i that X allows is a norm of its row i."""

from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.problem import Problem
from cvxspca.sdp.first_order.included import free_variables, on_included
from cvxspca.sdp.first_order.rounds import FirstOrder
from cvxspca.sdp.first_order.splitting import split


class _Indicators:
    """Σ z_i ≤ budget over the variables not included, where z_i = max(X_ii, 2 max |X_ij|)."""

    is_cone = False

    def __init__(self, problem: Problem) -> None:
        self.pattern, self.budget = 2 - np.eye(problem.p), problem.k - len(problem.include)
        self.free = free_variables(problem)
        self._price = 0.0

    def first_step(self, S: Floats, v: Floats) -> float:
        return float(0.1 * abs(v @ S @ v) / (v * v).max())

    def excess(self, Z: Floats, coarse: bool) -> tuple[Floats, float]:
        """Clip each row at the level z_i that removes one common amount, found by Newton steps."""
        Z = Z * self.free[:, None]
        sums = np.cumsum(np.sort(np.abs(Z), axis=1)[:, ::-1], axis=1)
        counts = np.arange(1, len(Z) + 1)
        for _ in range(100):
            levels = (sums - self._price) / counts
            clipped = levels.argmax(axis=1)
            z = np.maximum(levels[counts - 1, clipped], 0)[:, None]
            surplus, fall = z.sum() - self.budget, (z[:, 0] > 0) @ (1 / counts[clipped])
            if abs(surplus) <= 1e-13 * (1 + self.budget) or self._price == 0 > surplus:
                break
            self._price = max(0, self._price + surplus / fall) if fall else 0
        return Z - Z.clip(-z, z), self._price * self.budget

    def repaired(self, X: Floats) -> Floats:
        """Raise the diagonal towards z, which adds to the trace and leaves z as it is."""
        if not self.budget:
            return on_included(X, self.free)
        z = np.abs(self.pattern * X).max(axis=1) * self.free
        room, surplus = z - X.diagonal() * self.free, z.sum() / self.budget - 1
        return X + np.diag(room * surplus / room.sum()) if surplus > 1e-12 else X

    def arrays(self, dual: Floats) -> dict[str, Any]:
        return {"B": self.pattern * dual, "price": np.abs(dual).sum(axis=1).max()}


solve = FirstOrder(
    lambda S, problem, monitor: split(S, _Indicators(problem), monitor), "rows", matrices=42
)
