"""Feasible points: rounding a vector, and improving it by local search."""

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem


def round_and_polish(
    covariance: Covariance, problem: Problem, vector: Floats, monitor: Monitor
) -> Floats:
    """Return a feasible vector found from `vector`, even if the monitor has already stopped."""
    if problem.q == 0:
        from cvxspca.heuristics.cardinality import polish
    else:
        from cvxspca.heuristics.lq import polish
    if not problem.exclude:
        return polish(covariance, problem, vector, monitor)
    b, allowed = np.zeros(problem.p), problem.allowed
    b[allowed] = polish(covariance.restrict(allowed), problem.reduced(), vector[allowed], monitor)
    return b
