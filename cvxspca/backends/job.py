"""Solve one CVXPY problem to a series of tolerances."""

import math
import time
import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
from cvxpy.reductions.solution import Solution

from cvxspca.backends.memory import psd_sides
from cvxspca.backends.options import backend
from cvxspca.base.clock import Monitor, Status
from cvxspca.base.errors import SolverError

_SCS_INTERRUPTED = -5  # SCS catches Ctrl-C itself, and drops its iterate


@dataclass(frozen=True)
class Step:
    """What one call of the solver left: its last iterate if it has one, and why it ended."""

    solution: Solution | None
    stop: Status | None = None
    reached: bool = False  # the solver vouches for its iterate


@dataclass(frozen=True)
class Job:
    """A problem with all that is needed to solve it, here or in another process."""

    program: cp.Problem
    solver: str
    tolerances: Sequence[float]
    options: Mapping[str, Any]
    deadline: float  # on the clock of time.time, which processes share

    def steps(self, monitor: Monitor) -> Generator[Step, None, None]:
        """Solve to each tolerance in turn, for as long as the solver reaches them."""
        for attempt, tolerance in enumerate(self.tolerances):
            try:
                step = self._step(tolerance, monitor)
            except Exception as error:  # each solver has exceptions of its own
                if attempt:  # the solution at the last tolerance stands
                    return
                cause = " ".join(str(error).split()) or type(error).__name__
                raise SolverError(f"{self.solver} failed: {cause}") from error
            yield step
            if step.solution is None or step.solution.status != cp.OPTIMAL:
                return

    def _step(self, tolerance: float, monitor: Monitor) -> Step:
        entry = backend(self.solver)
        given = {**({} if psd_sides(self.program) else entry.without_psd), **self.options}
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            # Compile first, since a solver's time limit leaves that out.
            data, chain, inverse = self.program.get_problem_data(
                self.solver, solver_opts=entry.options(tolerance, math.inf, given)
            )
            if (seconds := self.deadline - time.time()) <= 0 or monitor.stop:
                return Step(None, monitor.stop or Status.TIME_LIMIT)
            options = entry.options(tolerance, seconds, given)
            verbose = options.pop("verbose", False)
            warm_start = options.pop("warm_start", entry.first_order)
            raw = chain.solve_via_data(self.program, data, warm_start, verbose, options)
        if self.solver == "SCS" and raw["info"]["status_val"] == _SCS_INTERRUPTED:
            return Step(None, Status.INTERRUPTED)
        solution = chain.invert(raw, inverse)
        solution.attr = {}  # the solver's own objects, which need not pickle
        stop = Status.TIME_LIMIT if time.time() >= self.deadline else None
        if solution.status in cp.settings.SOLUTION_PRESENT:
            # SCS calls any iterate "inaccurate"; an interior-point method, one that is nearly done.
            nearly = solution.status == cp.OPTIMAL_INACCURATE and not entry.first_order
            return Step(solution, stop, nearly or solution.status == cp.OPTIMAL)
        # A solver that is cut short may have no iterate, or guess that the program is infeasible.
        if (stop or self.options) and solution.status not in (cp.INFEASIBLE, cp.UNBOUNDED):
            return Step(None, stop)
        raise cp.SolverError(f"it ended with the status {solution.status!r}")
