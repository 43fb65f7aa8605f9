"""Bertsimas, Cory-Wright and Pauphilet (2022): z_i stands for whether b_i is in the support.

maximise ⟨S, X⟩  subject to  X ⪰ 0,  tr X = 1,  0 ≤ z ≤ 1,  Σz ≤ k,  X_ii ≤ z_i,  |X_ij| ≤ z_i / 2
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import Within, dual, indicators, maximise
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def entry_limits(X: cp.Variable, z: cp.Variable) -> Within:
    """Return |X_ii| ≤ z_i and |X_ij| ≤ z_i / 2."""
    return Within(X, cp.multiply((1 + np.eye(z.size)) / 2, z[:, None]))


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    z = cp.Variable(len(S), name="z")
    budget = cp.sum(z) <= problem.k
    limits = entry_limits(X, z)
    program = maximise(
        cp.vdot(S, X), X >> 0, cp.trace(X) == 1, *indicators(z, problem), budget, *limits
    )
    return Program(program, X, "rows", lambda: {"B": limits.multiplier, "price": dual(budget)})
