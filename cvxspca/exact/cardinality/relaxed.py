"""The bound of the basic relaxation, for a search that may not finish."""

import math
from concurrent.futures import wait
from functools import partial

from cvxspca.base.background import in_background
from cvxspca.base.clock import Monitor
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem
from cvxspca.sdp.outcome import LiftedOutcome

_GRACE_SECONDS = 0.3


class RelaxedBound:
    """Worked on in instalments, each from where the last one stopped."""

    def __init__(self, covariance: Covariance, problem: Problem, monitor: Monitor) -> None:
        self.covariance, self.problem, self.monitor = covariance, problem, monitor
        self.best: LiftedOutcome | None = None

    @property
    def bound(self) -> float:
        """The best bound so far."""
        return self.best.proof.bound if self.best else math.inf

    def improve(self, part: Monitor) -> None:
        """Work on the bound until `part` stops, unless it has converged."""
        if part.stop or (self.best and not self.best.stop):
            return
        from cvxspca.sdp.working_sets.l1_loop import solve_lifted

        # On its first run ever the solver compiles. In a thread, that cannot hold up a stop.
        solve = partial(solve_lifted, self.covariance, self.problem, gap=1e-4, start=self.best)
        work = in_background(partial(solve, monitor=part))
        while not work.done() and not self.monitor.stop:
            wait([work], 0.05)
        if wait([work], _GRACE_SECONDS).done and work.result().proof.bound <= self.bound:
            self.best = work.result()
