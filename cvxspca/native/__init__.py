"""Solve `basic`, `l1` and `fantope` on working sets, to a gap that is verified for all of S."""

from cvxspca.native.external import Inner
from cvxspca.native.working_set import solve_lifted

__all__ = ["Inner", "solve_lifted"]
