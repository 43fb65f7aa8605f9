"""The best component among those that are exactly orthogonal to the earlier ones.

Subtracting μP from S changes nothing on such vectors, so the ordinary sparse problem on that matrix
bounds this one for every μ. The bound's excess falls as 1/μ, while its rounding error grows as μ.
"""

from dataclasses import replace

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.plan import QUICK, Step, noise
from cvxspca.components.span import orthonormal
from cvxspca.covariance import Covariance
from cvxspca.exact import Request
from cvxspca.heuristics import round_and_polish
from cvxspca.problem import Problem

_ORTHOGONAL = 1e-14
_MOST_ATTEMPTS = 6


def disjoint(problem: Problem, earlier: Floats) -> Problem:
    """Return the problem without the variables that earlier components use."""
    taken = {*problem.exclude, *np.flatnonzero(earlier.any(axis=0)).tolist()}
    if len(taken) == problem.p:
        raise InputError(
            f"no variable is left for component {len(earlier) + 1}; "
            "ask for fewer components, or sparser ones"
        )
    return replace(problem, exclude=tuple(taken))


def best_orthogonal(
    covariance: Covariance, problem: Problem, earlier: Floats, request: Request, monitor: Monitor
) -> Step:
    """Raise μ until the bound meets the best orthogonal vector, or stops falling."""
    scale = covariance.scale or 1.0
    mu, points, steps = 10 * scale, [], []
    inner = replace(request, gap=request.gap / 4)
    for _ in range(_MOST_ATTEMPTS):
        deflation = Deflation("orthogonal", earlier, mu)
        share = monitor.within(monitor.remaining / 2)
        steps.append(Step.search(covariance, problem, deflation, inner, share))
        points += _made_orthogonal(covariance, problem, earlier, steps[-1].loadings, monitor)
        value = max(map(covariance.variance, points), default=-np.inf)
        excess = steps[-1].bound - value
        allowed = max(request.gap * abs(steps[-1].bound), 100 * noise(covariance))
        if excess <= allowed or share.stop or steps[-1].bound > min(s.bound for s in steps):
            break
        mu *= min(2 * excess / allowed, 1000.0)
    if not points:
        points = [_on_unused_variables(covariance, problem, earlier, monitor)]
    best = min(steps, key=lambda step: step.bound)
    return best.at(max(points, key=covariance.variance), steps[-1].outcome.stop)


def _made_orthogonal(
    covariance: Covariance, problem: Problem, earlier: Floats, b: Floats, monitor: Monitor
) -> list[Floats]:
    """Return an orthogonal, feasible vector near b, if one is found."""
    if problem.is_feasible(found := _projected(earlier, b)):
        return [found]
    if problem.q:
        # The projection overspent the budget, so project the nearest point of a smaller one.
        nearness = covariance.update(b[:, None], np.array([[1e3 * covariance.scale]]))
        for cut in 10.0 ** np.arange(-7, 0, 0.5):
            tighter = replace(problem, rho=max(1.0, problem.rho * (1 - cut)))
            found = _projected(earlier, round_and_polish(nearness, tighter, b, monitor))
            if problem.is_feasible(found):
                return [found]
    return []


def _projected(earlier: Floats, b: Floats) -> Floats:
    """Return the orthogonal unit vector that is nearest to b on its support, or else zeros."""
    T, found = np.flatnonzero(b), np.zeros(len(b))
    _, singular, rows = np.linalg.svd(earlier[:, T], full_matrices=False)
    found[T] = orthonormal(np.vstack([rows[singular > _ORTHOGONAL], b[T]]))[-1]
    return np.where(np.abs(found) > _ORTHOGONAL, found, 0.0)


def _on_unused_variables(
    covariance: Covariance, problem: Problem, earlier: Floats, monitor: Monitor
) -> Floats:
    try:
        apart = disjoint(problem, earlier)
    except InputError:
        raise InputError(
            f"no vector with {problem} was found that is orthogonal to the first "
            f"{len(earlier)} component(s); allow more variables, or use another deflation"
        ) from None
    return Step.search(covariance, apart, None, QUICK, monitor).loadings
