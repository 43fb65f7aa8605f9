"""Carry out a plan: with a proof for each component, or quickly and without."""

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.components.generalized import FIRM_RIDGE, SLIGHT_RIDGE, Generalized
from cvxspca.components.orthogonal import best_orthogonal, disjoint
from cvxspca.components.plan import QUICK, Plan, Step, noise
from cvxspca.components.span import orthonormal, spare_direction
from cvxspca.covariance import Covariance
from cvxspca.deflation import Deflation
from cvxspca.exact import Request
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem


def proven(covariance: Covariance, plan: Plan, request: Request, monitor: Monitor) -> list[Step]:
    """Return the components, each with the proof that it is the best given others."""
    search = _generalized(covariance, plan, request)
    if plan.refine:
        W = _guessed(search, plan, None, monitor.within(monitor.remaining / 2))
        return _strongest_first(covariance, plan, search.refine(plan.problems, W, monitor))
    steps: list[Step] = []
    for j, problem in enumerate(plan.problems):
        monitor.report(f"component {j + 1} of {len(plan.problems)}")
        share = monitor.within(monitor.remaining / (len(plan.problems) - j))
        earlier = np.array([step.loadings for step in steps])
        if not steps:
            steps.append(Step.search(covariance, problem, None, request, share))
        elif plan.method == "generalized":
            steps.append(
                search.prove(problem, earlier, search.guess(problem, earlier, share), share)
            )
        else:
            steps.append(_next(covariance, plan.method, problem, earlier, request, share))
    return steps


def unproven(
    covariance: Covariance, plan: Plan, monitor: Monitor, first: Floats | None = None
) -> Floats:
    """Return the loadings that local search finds, from the first component if that is known."""
    return _guessed(_generalized(covariance, plan, QUICK), plan, first, monitor)


def _generalized(covariance: Covariance, plan: Plan, request: Request) -> Generalized:
    return Generalized(covariance, request, FIRM_RIDGE if plan.problems[0].q else SLIGHT_RIDGE)


def _guessed(search: Generalized, plan: Plan, first: Floats | None, monitor: Monitor) -> Floats:
    covariance = search.covariance
    if first is None:
        first = Step.search(covariance, plan.problems[0], None, QUICK, monitor).loadings
    W = np.array([first])
    for problem in plan.problems[1:]:
        if plan.method == "generalized":
            b = search.guess(problem, W, monitor)
        else:
            b = _next(covariance, plan.method, problem, W, QUICK, monitor).loadings
        W = np.vstack([W, b])
    if plan.refine:
        search.settle(plan.problems, W, monitor)
    return W


def _next(
    covariance: Covariance,
    method: str,
    problem: Problem,
    earlier: Floats,
    request: Request,
    monitor: Monitor,
) -> Step:
    if method == "orthogonal":
        return best_orthogonal(covariance, problem, earlier, request, monitor)
    if method == "disjoint":
        return Step.search(covariance, disjoint(problem, earlier), None, request, monitor)
    step = Step.search(covariance, problem, Deflation(method, earlier), request, monitor)
    if abs(step.value(covariance)) <= noise(covariance):
        # Nothing is left, and rounding error chose the vector: it may even repeat an earlier one.
        spare = step.at(spare_direction(covariance, problem, earlier))
        if spare.value(covariance) >= -noise(covariance):
            return spare
    return step


def _strongest_first(covariance: Covariance, plan: Plan, steps: list[Step]) -> list[Step]:
    """Fill each place with the component of its sparsity that adds the most to those before."""
    steps = list(steps)
    for place, problem in enumerate(plan.problems[:-1]):
        before = [step.loadings for step in steps[:place]]
        adds = {
            j: covariance.variance(orthonormal(np.array([*before, steps[j].loadings]))[-1])
            for j in range(place, len(steps))
            if steps[j].problem == problem
        }
        enough = max(adds.values()) - 1e3 * noise(covariance)
        chosen = next(j for j, variance in adds.items() if variance >= enough)
        steps[place], steps[chosen] = steps[chosen], steps[place]
    return steps
