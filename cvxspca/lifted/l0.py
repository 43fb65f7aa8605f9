"""d'Aspremont, Bach and El Ghaoui (2008), where S = A'A has columns a_i.

maximise Σ (a_i' P_i a_i − λ tr P_i)  subject to  0 ⪯ P_i ⪯ X,  tr X = 1

X stands for xx' with x = Ab / ‖Ab‖, and P_i for X if b_i is in the support and 0 if not.
The dual is: minimise λmax(ΣY_i) subject to Y_i ⪰ 0 and Y_i ⪰ a_i a_i' − λI.
"""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from cvxspca.base.arrays import Floats
from cvxspca.lifted.constraints import dual, maximise
from cvxspca.lifted.gram import gram_factor
from cvxspca.lifted.program import Program
from cvxspca.problem import AnyProblem, Problem


def build(S: Floats, problem: AnyProblem) -> Program:
    """Write the program. Given k in place of λ, its value is the best bound over all λ."""
    A, shift = gram_factor(S)
    X = cp.Variable((len(A), len(A)), symmetric=True, name="X")
    P = [cp.Variable(X.shape, symmetric=True, name=f"P{i}") for i in range(len(S))]
    variance = cp.sum(cp.hstack([a @ P_i @ a for a, P_i in zip(A.T, P, strict=True)])) - shift
    z = cp.hstack([cp.trace(P_i) for P_i in P])
    below = [P_i << X for P_i in P]
    constraints = [cp.trace(X) == 1, *(P_i >> 0 for P_i in P), *below]
    if isinstance(problem, Problem):
        budget = cp.sum(z) <= problem.k
        program = maximise(variance, budget, *constraints)
    else:
        # Past the largest variance every P_i is 0, so a higher penalty only spoils the scaling.
        penalty = min(problem.penalty, 2 * float((A * A).sum(axis=0).max()))
        program = maximise(variance - penalty * cp.sum(z), *constraints)

    def multipliers() -> dict[str, ArrayLike]:
        # A = factor / √unit still holds when every array is multiplied by the scale of S.
        arrays = {"factor": A, "unit": np.array(1.0), "Y": np.array([dual(c) for c in below])}
        return {**arrays, "penalty": dual(budget)} if isinstance(problem, Problem) else {**arrays}

    def lift() -> Floats:
        loadings = A * z.value  # b is proportional to A'x on the support
        return np.asarray(loadings.T @ X.value @ loadings)

    return Program(program, X, "l0", multipliers, lift)
