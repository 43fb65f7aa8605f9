"""Every call to an outside solver. Importing this package does not import CVXPY."""

from cvxspca.backends.choice import FASTEST, NATIVE, SolverChoice

__all__ = ["FASTEST", "NATIVE", "SolverChoice"]
