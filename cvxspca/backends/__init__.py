"""The solvers that CVXPY drives. Importing this package does not import CVXPY."""

from cvxspca.backends.availability import NATIVE, usable_solver

__all__ = ["NATIVE", "usable_solver"]
