"""The Cauchy–Schwarz inequality on the support, (b'x)² ≤ k Σ b_i² x_i², as a matrix inequality.

maximise ⟨S, X⟩  subject to  0 ⪯ X ⪯ k Diag(X),  tr X = 1
"""

import cvxpy as cp

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import dual, maximise
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    sparse = X << problem.k * cp.diag(cp.diag(X))
    program = maximise(cp.vdot(S, X), X >> 0, cp.trace(X) == 1, sparse)
    return Program(program, X, "spartrahedron", lambda: {"W": dual(sparse)})
