"""Take in what other solvers, or earlier calls, have found."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.base.spectrum import leading
from cvxspca.sdp.admm.projections import fantope_factor, fantope_weights
from cvxspca.sdp.settings import FINEST_TOLERANCE
from cvxspca.sdp.working_sets.l1_program import L1Point, L1Program

# Takes S on a working set and a relative tolerance. Returns X and the dual matrix U of the ℓ1
# term, or None if the monitor stopped it with nothing to show.
Inner: TypeAlias = Callable[[Floats, float, Monitor], tuple[Floats, Floats] | None]

_LOOSEST = 1e-4


def repaired(
    program: L1Program, active: Ints, S: Floats, X: Floats, U: Floats, rank: int
) -> L1Point:
    """Return a point near X and U, which need not be feasible, of about this rank at most."""
    X, U = (X + X.T) / 2, (U + U.T) / 2
    values, vectors = leading(X, X[:, largest(X.diagonal(), rank)], rank, 3)
    weights, _ = fantope_weights(values, program.d, np.ones(len(values)))
    used = weights > 0
    factor = fantope_factor(vectors[:, used], weights[used], program.d, np.ones(len(S), bool))
    level = program.penalty
    if program.budget:
        # At the optimum U = level sign(X), and this average has less noise than max|U_ij|.
        X = factor @ factor.T
        level = max(0.0, float(np.vdot(U, X) / np.abs(X).sum()))
    return program.point(active, S, factor, U, level)


class External:
    """The caller's solver on one working set."""

    def __init__(self, inner: Inner, program: L1Program, active: Ints, S: Floats) -> None:
        self.inner, self.program, self.active, self.S = inner, program, active, S
        self.accuracy = 10 * _LOOSEST

    def run(self, tolerance: float, monitor: Monitor) -> tuple[L1Point | None, bool]:
        """Return the solver's point, and whether it could be asked for a better one."""
        # Its tolerance is on residuals, which the gap exceeds many times.
        wanted = 0.1 * tolerance / (np.abs(self.S).max() or 1.0)
        self.accuracy = max(FINEST_TOLERANCE, min(float(wanted), self.accuracy / 10))
        answer = self.inner(self.S, self.accuracy, monitor)
        point = answer and repaired(self.program, self.active, self.S, *answer, len(self.S))
        return point, self.accuracy > FINEST_TOLERANCE
