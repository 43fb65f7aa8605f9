"""The convex relaxations, one file each. CVXPY is imported when a program is built."""

from cvxspca.lifted.program import Program, Relaxation
from cvxspca.lifted.registry import register_relaxation

__all__ = ["Program", "Relaxation", "register_relaxation"]
