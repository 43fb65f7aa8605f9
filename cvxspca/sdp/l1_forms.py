"""Solve `basic`, `l1` and `fantope` on working sets, natively or with a CVXPY solver inside."""

from dataclasses import replace
from functools import partial

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.covariance import Covariance
from cvxspca.lifted.program import Relaxation
from cvxspca.problem import AnyProblem
from cvxspca.sdp.outcome import LiftedOutcome
from cvxspca.sdp.settings import FINEST_TOLERANCE, Settings
from cvxspca.sdp.trivial import trivial_proof
from cvxspca.sdp.working_sets.l1_loop import solve_lifted


def solve(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
    start: LiftedOutcome | None = None,
) -> LiftedOutcome:
    """Return the solution for the whole matrix, with a trivial bound if that is better."""
    found = solve_without_fallback(covariance, relaxation, problem, settings, monitor, start)
    if settings.meets(found.value, found.proof.bound, covariance):
        return found
    return found.or_bound(trivial_proof(covariance, problem, monitor))


def solve_without_fallback(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
    start: LiftedOutcome | None = None,
) -> LiftedOutcome:
    """Do the same for a caller with many problems, who finds one trivial bound for them all."""
    choice = settings.solver
    inner = partial(_solve_block, relaxation, problem, settings) if choice.is_cvxpy else None
    found = solve_lifted(
        covariance, problem, gap=settings.gap, monitor=monitor, inner=inner, start=start
    )
    return replace(found, solver=choice.name or found.solver)


def _solve_block(
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    S: Floats,
    tolerance: float,
    monitor: Monitor,
) -> tuple[Floats, Floats] | None:
    from cvxspca.backends.run import run
    from cvxspca.sdp.scaled import ScaledProgram

    program = ScaledProgram(relaxation, S, problem)
    tolerances = [max(tolerance, FINEST_TOLERANCE)]
    for attempt in run(program.problem, settings.solver, tolerances, monitor):
        if attempt.solution is not None and (iterate := program.iterate()):
            return iterate.X, iterate.multipliers["W"]
    return None
