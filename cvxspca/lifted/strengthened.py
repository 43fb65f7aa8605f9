"""Bertsimas, Cory-Wright and Pauphilet (2022).

the constraints of `boolean`,  Σ|X_ij| ≤ k,  ‖X_i‖₂² ≤ X_ii z_i
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.proof import Arrays
from cvxspca.lifted.boolean import entry_limits
from cvxspca.lifted.constraints import (
    Within,
    diagonal,
    dual,
    hyperbolic,
    hyperbolic_multipliers,
    indicators,
    maximise,
)
from cvxspca.lifted.extension import Extension, curvature, joined
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    return over_cone(S, problem, X, X >> 0, "rows")


def over_cone(
    S: Floats, problem: Problem, X: cp.Variable, cone: cp.Constraint, kind: str
) -> Program:
    """Write the program with X in the given cone."""
    z = cp.Variable(len(S), name="z")
    Y = cp.Variable(S.shape, symmetric=True, name="Y")
    budget = cp.sum(z) <= problem.k
    limits = entry_limits(X, z)
    magnitudes = Within(X, Y)
    rows = hyperbolic(X, diagonal(X), z)

    def multipliers() -> dict[str, Floats]:
        on_rows, on_diagonal, _ = hyperbolic_multipliers(rows)
        W = magnitudes.multiplier
        return {
            "W": (W + W.T) / 2,
            "B": limits.multiplier,
            "U": -on_rows,
            "D": -on_diagonal,
            "price": dual(budget),
        }

    program = maximise(
        cp.vdot(S, X),
        *[cone, cp.trace(X) == 1, *indicators(z, problem), budget, *limits],
        *[*magnitudes, cp.sum(Y) <= problem.k, rows],
    )
    return Program(program, X, kind, multipliers)


class StrengthenedExtension(Extension):
    """Every entry has the box of Σ|X_ij| ≤ k, and a row of U takes what is beyond it."""

    sells_rows = True

    def __init__(self, S: Floats, problem: Problem, arrays: Arrays) -> None:
        self._arrays, self._price = arrays, float(arrays["price"])
        self._common, self.levels = float(np.abs(arrays["W"]).max()), np.zeros(len(S))
        M = S - arrays["W"] - arrays["B"] - arrays["U"] - np.diag(arrays["D"])
        self.residual = (M + M.T) / 2

    def box(self, own: Floats, others: Floats) -> tuple[Floats, float]:
        """Return the one limit, whatever the levels."""
        return np.broadcast_to(self._common, (len(own), len(others))), 0.0

    def cost(self, levels: Floats, norms: Floats) -> Floats:
        """Return −D_j − W_jj."""
        return curvature(norms, self._price, 0) - self._common

    def proof(
        self, core: Ints, S: Floats, shrunk: Floats, rows: Floats, levels: Floats, far_level: float
    ) -> tuple[str, Arrays]:
        """Write a proof of the kind `rows`."""
        inner, n, size = self._arrays, len(self.levels), len(core)
        W = joined(inner["W"], shrunk, size, shrunk[:, :n].T)
        np.fill_diagonal(W[n:, n:], self._common)
        D = np.append(inner["D"], -curvature(np.linalg.norm(rows, axis=1), self._price, 0))
        arrays = {"W": W, "B": joined(inner["B"], 0, size), "U": joined(inner["U"], rows, size)}
        return "rows", {**inner, **arrays, "D": D, "core": core, "far_level": np.array(0.0)}


extension = StrengthenedExtension
