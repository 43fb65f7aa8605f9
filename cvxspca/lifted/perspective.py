"""Li and Xie's relaxation, extended to every q: t_i stands for |b_i| and z_i for |b_i|^q.

maximise ⟨S, X⟩  subject to  X ⪰ 0,  tr X = 1,  z ≤ 1,  Σz ≤ ρ,
    ‖X_i‖₂ ≤ t_i,  ‖X_i‖₁ ≤ √k_eff t_i,  t_i ≤ z_i^α X_ii^(1 − α)  with  α = 1 / (2 − q)
"""

import math

import cvxpy as cp

from cvxspca.base.arrays import Floats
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
    q = problem.q
    X = cp.Variable(S.shape, symmetric=True, name="X")
    Y = cp.Variable(S.shape, name="Y")
    z, t = cp.Variable(len(S), name="z"), cp.Variable(len(S), name="t")
    budget = cp.sum(z) <= (min(problem.rho, len(S)) if q else problem.k)
    two_norms = cp.SOC(t, X, axis=1)
    magnitudes = Within(X, Y)
    one_norms = cp.sum(Y, axis=1) <= math.sqrt(problem.k_eff) * t
    # At its two ends the power cone is a simpler one, which more solvers take.
    if q == 0:
        mean = hyperbolic(t, diagonal(X), z)
    else:
        mean = t <= z if q == 1 else cp.PowCone3D(z, diagonal(X), t, 1 / (2 - q))

    def multipliers() -> dict[str, Floats]:
        arrays = {"U": -dual(two_norms, 1), "V": magnitudes.multiplier, "price": dual(budget)}
        if q < 1:
            arrays["D"] = -(dual(mean, 1) if q else hyperbolic_multipliers(mean)[1])
        return arrays

    program = maximise(
        cp.vdot(S, X),
        *[X >> 0, cp.trace(X) == 1, z <= 1, budget],
        *[two_norms, *magnitudes, one_norms, mean],
    )
    return Program(program, X, "rows", multipliers)
