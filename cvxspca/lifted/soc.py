"""Bertsimas, Cory-Wright and Pauphilet (2022): a second-order cone program.

the constraints of `strengthened`, with  X_ij² ≤ X_ii X_jj  in place of  X ⪰ 0
"""

import cvxpy as cp

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import minors
from cvxspca.lifted.program import Program
from cvxspca.lifted.strengthened import over_cone
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    return over_cone(S, problem, X, minors(X), "rows_soc")
