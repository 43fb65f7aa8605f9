"""Solve a relaxation, and round it."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np

from cvxspca.backends import NATIVE
from cvxspca.base.arrays import frozen
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import SolverError
from cvxspca.certificates.format import Certificate
from cvxspca.covariance import Covariance
from cvxspca.heuristics.lifted import leading_eigenvectors, round_lifted, widened
from cvxspca.lifted.program import Relaxation
from cvxspca.lifted.registry import METHODS, NATIVELY_SOLVED, WHOLE
from cvxspca.problem import AnyProblem, Problem
from cvxspca.sdp.outcome import LiftedOutcome
from cvxspca.sdp.result import NO_RELAXATION, RelaxedSolution
from cvxspca.sdp.settings import Settings
from cvxspca.solution import oriented

_CAUSES = {True: "the relaxation is not tight", False: "the solver did not converge"}


def solve_relaxation(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
) -> LiftedOutcome:
    """Solve by the method that the registry names, and a plug-in whole."""
    method = METHODS.get(relaxation.name, WHOLE)
    if settings.solver.name == NATIVE and not method.native:
        raise SolverError(
            f"the native solver takes only {', '.join(NATIVELY_SOLVED)}; "
            f"for {relaxation.name} name SCS or CLARABEL, or leave the solver out"
        )
    solve: Callable[..., LiftedOutcome] = import_module(f"cvxspca.sdp.{method.module}").solve
    if not isinstance(problem, Problem):
        return solve(covariance, relaxation, problem, settings, monitor)
    problem.require_only("a relaxation", "include", "exclude")
    allowed = covariance.restrict(problem.allowed) if problem.exclude else covariance
    outcome = solve(allowed, relaxation, problem.reduced(), settings, monitor)
    return replace(outcome, active=problem.allowed[outcome.active])


def rounded(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
    outcome: LiftedOutcome,
) -> RelaxedSolution:
    """Round the lifted matrix, and state the result."""
    count = 1 if isinstance(problem, Problem) else problem.n_components
    on_active = leading_eigenvectors(outcome.block, count, monitor)
    vectors = widened(on_active, outcome.active, covariance.p)
    components, value, plain_value = round_lifted(covariance, problem, vectors, monitor)
    attained = (outcome.value, value) if outcome.rough else (outcome.value,)
    met = all(settings.meets(x, outcome.proof.bound, covariance) for x in attained)
    return RelaxedSolution(
        loadings=components[0],
        names=covariance.names,
        value=value,
        certificate=Certificate.of(covariance, problem, outcome.proof),
        requested_gap=settings.gap,
        stop=outcome.stop,
        seconds=monitor.elapsed,
        relaxation=relaxation.name,
        solver=outcome.solver,
        rounded_value=plain_value,
        cause=NO_RELAXATION if outcome.cuts_off else _CAUSES[met],
        lifted_value=outcome.value,
        converged=met and not outcome.cuts_off,
        cuts_off=outcome.cuts_off,
        eigenvector=frozen(oriented(vectors[0])),
        components=frozen(np.array([oriented(row) for row in components])),
        active=frozen(outcome.active),
        block=frozen(outcome.block),
    )
