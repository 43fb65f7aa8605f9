"""Carry out a plan: with a proof for each component, or quickly and without."""

from collections.abc import Sequence

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.dinkelbach import Prover
from cvxspca.components.generalized import Generalized
from cvxspca.components.orthogonal import best_orthogonal, disjoint
from cvxspca.components.plan import QUICK, Plan, Step, noise
from cvxspca.components.span import orthonormal, spare_direction
from cvxspca.covariance import Covariance
from cvxspca.exact import Request
from cvxspca.problem import Problem


def proven(covariance: Covariance, plan: Plan, request: Request, monitor: Monitor) -> list[Step]:
    """Return the components, each with the proof that it is the best given others."""
    problems, prover = plan.problems, None
    if plan.method == "generalized" and len(problems) > 1:
        start = monitor.within(monitor.remaining / 2)
        local = Generalized(covariance, problems, request.gap, start)
        prover = Prover(local, request)
        if plan.refine:
            W = local.good_set(problems, start)
            return _strongest_first(covariance, plan, prover.refine(problems, W, monitor))
    steps: list[Step] = []
    for j, problem in enumerate(problems):
        share = monitor.within(monitor.remaining / (len(problems) - j))
        earlier = np.array([step.loadings for step in steps])
        if not steps:
            steps.append(Step.search(covariance, problem, None, request, share))
        elif prover:
            b = local.improve(problem, earlier, local.guess(problem, earlier, share), share)
            steps.append(prover.prove(problem, earlier, b, share))
        else:
            steps.append(_next(covariance, plan.method, problem, earlier, request, share))
    return steps


def unproven(covariance: Covariance, plans: Sequence[Plan], monitor: Monitor) -> list[Floats]:
    """Return good loadings for each of some plans that differ in k alone, and rise in it."""
    local = Generalized(covariance, plans[-1].problems, QUICK.gap, monitor)
    if plans[-1].refine:
        return [
            local.retried(plan.problems, local.good_set(plan.problems, monitor), monitor)
            for plan in plans
        ]
    path = local.single_path([plan.problems[0] for plan in plans], monitor)
    sets = []
    for plan, first in zip(plans, path, strict=True):
        W = np.array([first])
        for problem in plan.problems[1:]:
            if plan.method == "generalized":
                b = local.improve(problem, W, local.guess(problem, W, monitor), monitor)
            else:
                b = _next(covariance, plan.method, problem, W, QUICK, monitor).loadings
            W = np.vstack([W, b])
        sets.append(W)
    return sets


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
