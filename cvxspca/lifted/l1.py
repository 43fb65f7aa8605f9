"""The penalised form of `basic`.

maximise ⟨S, X⟩ − λ Σ|X_ij|  subject to  X ⪰ 0,  tr X = 1
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import dual, maximise
from cvxspca.lifted.program import Program
from cvxspca.problem import PenalisedProblem


def build(S: Floats, problem: PenalisedProblem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    objective = cp.vdot(S, X) - problem.penalty * cp.sum(cp.abs(X))
    psd = X >> 0
    trace = cp.trace(X) == 1

    def multipliers() -> dict[str, Floats]:
        return {"W": S + dual(psd) - dual(trace) * np.eye(len(S))}

    return Program(maximise(objective, psd, trace), X, multipliers=multipliers)
