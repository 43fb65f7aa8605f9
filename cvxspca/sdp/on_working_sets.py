"""Solve `basic`, `l1` and `fantope` on working sets, natively or with a CVXPY solver inside."""

from dataclasses import replace
from functools import partial

import numpy as np

from cvxspca.backends import NATIVE
from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.covariance import Covariance
from cvxspca.lifted.program import Relaxation
from cvxspca.problem import AnyProblem, Problem
from cvxspca.sdp.outcome import LiftedOutcome
from cvxspca.sdp.settings import FINEST_TOLERANCE, Settings, Solved
from cvxspca.sdp.trivial import trivial_proof
from cvxspca.sdp.working_sets.loop import solve_lifted

# The most variables at which the eigenvalues of S are worth their time, before and after a stop.
_TRIVIAL_P, _TRIVIAL_P_STOPPED = 1000, 150


def solve_on_working_sets(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
    start: LiftedOutcome | None = None,
) -> Solved:
    """Return the solution for the whole matrix."""
    solver = settings.solver or NATIVE
    inner = None if solver == NATIVE else partial(_solve_block, relaxation, problem, settings)
    outcome = solve_lifted(
        covariance, problem, gap=settings.gap, monitor=monitor, inner=inner, start=start
    )
    value = float(np.vdot(covariance.block(outcome.active, outcome.active), outcome.block))
    if not isinstance(problem, Problem):
        value -= problem.penalty * float(np.abs(outcome.block).sum())
    affordable = covariance.p <= (_TRIVIAL_P_STOPPED if monitor.stop else _TRIVIAL_P)
    if affordable and not settings.meets(value, outcome.proof.bound, covariance):
        proofs = outcome.proof, trivial_proof(covariance, problem)
        outcome = replace(outcome, proof=min(proofs, key=lambda proof: proof.bound))
    return Solved(outcome, value, solver)


def _solve_block(
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    S: Floats,
    tolerance: float,
    monitor: Monitor,
) -> tuple[Floats, Floats] | None:
    from cvxspca.sdp.scaled import ScaledProgram

    program = ScaledProgram(relaxation, S, problem)
    tolerances = [max(tolerance, FINEST_TOLERANCE)]
    for step in program.run(str(settings.solver), tolerances, settings.options, monitor):
        if step.solution is not None and (iterate := program.iterate()):
            return iterate.X, iterate.multipliers["W"]
    return None
