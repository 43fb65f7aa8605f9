"""Vu, Cho, Lei and Rohe (2013): X stands for the projector onto d components.

maximise ⟨S, X⟩ − λ Σ|X_ij|  subject to  0 ⪯ X ⪯ I,  tr X = d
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
    identity = np.eye(len(S))
    objective = cp.vdot(S, X) - problem.penalty * cp.sum(cp.abs(X))
    psd = X >> 0
    capped = X << identity
    trace = cp.trace(X) == problem.n_components

    def multipliers() -> dict[str, Floats]:
        return {"W": S + dual(psd) - dual(capped) - dual(trace) * identity}

    return Program(maximise(objective, psd, capped, trace), X, multipliers=multipliers)
