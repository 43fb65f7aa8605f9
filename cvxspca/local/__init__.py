"""Feasible points: rounding a vector, and improving it by local search."""

from cvxspca.arrays import Floats
from cvxspca.covariance import Covariance
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem


def round_and_polish(
    covariance: Covariance, problem: Problem, vector: Floats, monitor: Monitor
) -> Floats:
    """Return a feasible vector found from `vector`, even if the monitor has already stopped."""
    if problem.q == 0:
        from cvxspca.local.cardinality import polish
    else:
        from cvxspca.local.lq import polish
    return polish(covariance, problem, vector, monitor)
