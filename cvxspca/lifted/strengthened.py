"""Bertsimas, Cory-Wright and Pauphilet (2022).

the constraints of `boolean`,  Σ|X_ij| ≤ k,  ‖X_i‖₂² ≤ X_ii z_i
"""

import cvxpy as cp

from cvxspca.base.arrays import Floats
from cvxspca.lifted.boolean import entry_limits
from cvxspca.lifted.constraints import (
    Within,
    diagonal,
    dual,
    hyperbolic,
    hyperbolic_multipliers,
    maximise,
)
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
        *[cone, cp.trace(X) == 1, z <= 1, budget, *limits],
        *[*magnitudes, cp.sum(Y) <= problem.k, rows],
    )
    return Program(program, X, kind, multipliers)
