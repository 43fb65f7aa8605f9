"""Solve a relaxation, and round it."""

import numpy as np

from cvxspca.backends import NATIVE
from cvxspca.base.arrays import frozen
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import SolverError
from cvxspca.certificates.format import Certificate
from cvxspca.covariance import Covariance
from cvxspca.heuristics.lifted import leading_eigenvectors, round_lifted, widened
from cvxspca.lifted.program import Relaxation
from cvxspca.lifted.registry import ON_WORKING_SETS
from cvxspca.problem import AnyProblem, Problem
from cvxspca.sdp.on_working_sets import solve_on_working_sets
from cvxspca.sdp.result import RelaxedSolution
from cvxspca.sdp.settings import Settings, Solved
from cvxspca.solution import oriented


def solve_relaxation(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
) -> Solved:
    """Solve on working sets where the relaxation allows it, and otherwise whole."""
    if relaxation.name in ON_WORKING_SETS:
        return solve_on_working_sets(covariance, relaxation, problem, settings, monitor)
    if settings.solver == NATIVE:
        raise SolverError(
            f"the native solver takes only {', '.join(ON_WORKING_SETS)}; "
            f"for {relaxation.name} name SCS or CLARABEL, or leave the solver out"
        )
    from cvxspca.sdp.whole import solve_whole

    return solve_whole(covariance, relaxation, problem, settings, monitor)


def rounded(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
    solved: Solved,
) -> RelaxedSolution:
    """Round the lifted matrix, and state the result."""
    outcome = solved.outcome
    count = 1 if isinstance(problem, Problem) else problem.n_components
    on_active = leading_eigenvectors(outcome.block, count, monitor)
    vectors = widened(on_active, outcome.active, covariance.p)
    components, value = round_lifted(covariance, problem, vectors, monitor)
    attained = (solved.value, value) if solved.rough else (solved.value,)
    return RelaxedSolution(
        loadings=components[0],
        names=covariance.names,
        value=value,
        certificate=Certificate.of(covariance, problem, outcome.proof),
        requested_gap=settings.gap,
        stop=outcome.stop,
        seconds=monitor.elapsed,
        relaxation=relaxation.name,
        solver=solved.solver,
        lifted_value=solved.value,
        converged=all(settings.meets(x, outcome.proof.bound, covariance) for x in attained),
        eigenvector=frozen(oriented(vectors[0])),
        components=frozen(np.array([oriented(row) for row in components])),
        active=frozen(outcome.active),
        block=frozen(outcome.block),
    )
