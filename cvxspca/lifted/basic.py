"""d'Aspremont, El Ghaoui, Jordan and Lanckriet (2007), for every q.

maximise ⟨S, X⟩  subject to  X ⪰ 0,  tr X = 1,  Σ|X_ij| ≤ k_eff
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import dual, maximise
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    X = cp.Variable(S.shape, symmetric=True, name="X")
    psd = X >> 0
    trace = cp.trace(X) == 1
    budget = cp.sum(cp.abs(X)) <= problem.k_eff

    def multipliers() -> dict[str, Floats]:
        level = max(0.0, float(dual(budget)))
        W = np.clip(S + dual(psd), -level, level)
        np.fill_diagonal(W, level)
        return {"W": W}

    return Program(maximise(cp.vdot(S, X), psd, trace, budget), X, "rows", multipliers)
