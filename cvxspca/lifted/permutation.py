"""Kim, Tawarmalani and Richard: the constraint is blind to order and sign, so lift those away.

With y = |b|, u its k entries in falling order, and z the indicator of the support,
Y stands for yy', U for uu', and T_ij for z_i y_j².
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import (
    Within,
    diagonal,
    dual,
    hyperbolic,
    hyperbolic_multipliers,
    maximise,
    minors,
    pairs,
)
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    p, k = len(S), problem.k
    X = cp.Variable((p, p), symmetric=True, name="X")
    Y = cp.Variable((p, p), symmetric=True, name="Y")
    U = cp.Variable((k, k), symmetric=True, name="U")
    T = cp.Variable((p, p), name="T")  # with nonneg=True, COPT returns wrong duals
    z = cp.Variable(p, name="z")
    i, j = pairs(p)

    psd = X >> 0
    magnitudes = Within(X, Y)
    lifted = [psd, cp.trace(X) == 1, *magnitudes, cp.trace(Y) == 1, minors(Y)]

    falling = (np.eye(k) - np.eye(k, k=1)) @ U >= 0  # U_ij ≥ U_(i+1)j, and the last row ≥ 0
    totals = cp.sum(Y) == cp.sum(U)
    majorised = [cp.sum_largest(diagonal(X), n) <= cp.trace(U[:n, :n]) for n in range(1, k)]
    ordered = [U >> 0, cp.trace(U) == 1, falling, totals, *majorised]

    products = hyperbolic(Y[i, j], T[i, j], T[j, i])
    row_sums = cp.sum(T, axis=1) == z
    indicated = [z <= 1, cp.sum(z) <= k, products, row_sums, diagonal(T) == diagonal(Y)]
    indicated += [T >= 0, diagonal(Y)[None, :] >= T, cp.sum(T, axis=0) <= k * diagonal(Y)]

    def multipliers() -> dict[str, Floats]:
        W, G = magnitudes.multiplier, np.zeros((p, p))
        _, G[i, j], G[j, i] = hyperbolic_multipliers(products)
        return {
            "W": W,
            "d": (S + dual(psd) - W).diagonal(),
            "total": dual(totals),
            "order": dual(falling),
            "G": G,
            "h": dual(row_sums),
        }

    program = maximise(cp.vdot(S, X), *lifted, *ordered, *indicated)
    return Program(program, X, "permutation", multipliers)
