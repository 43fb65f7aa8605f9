"""Components that are exactly orthogonal to the others, or share no variable with them.

Subtracting μP from S changes nothing on orthogonal vectors, so the ordinary sparse problem on that
matrix bounds this one for every μ. The bound's excess falls as 1/μ, and its rounding error grows
as μ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.component import Component
from cvxspca.covariance import Covariance
from cvxspca.exact import Request
from cvxspca.exact.request import QUICK
from cvxspca.heuristics.sets import SetSearch, nearest
from cvxspca.heuristics.span import orthonormal
from cvxspca.problem import Problem

_ORTHOGONAL = 1e-14
_MOST_ATTEMPTS = 6
_PENALTIES = np.geomspace(1 / 4, 4**7, 9, dtype=np.float64)


def disjoint(problem: Problem, others: Floats) -> Problem:
    """Return the problem without the variables that other components use."""
    taken = {*problem.exclude, *np.flatnonzero(others.any(axis=0)).tolist()}
    if len(taken) == problem.p:
        raise InputError(
            f"no variable is left for component {len(others) + 1}; "
            "ask for fewer components, or sparser ones"
        )
    return replace(problem, exclude=tuple(taken))


def orthogonal_sets(
    local: SetSearch, problems: Sequence[Problem], monitor: Monitor
) -> Iterator[Floats]:
    """Yield good sets: a disjoint one, and those that a rising penalty on overlaps leads to."""
    if not problems[0].include:
        apart = local.good_set(problems, monitor, "disjoint")
        if apart.any(axis=1).all():
            yield apart
    for start in local.starts(problems, "schur", monitor) if local.is_compiled else ():
        W = local.penalised(problems, start, _PENALTIES, monitor)
        for j in range(1, len(W)):
            W[j] = _projected(W[:j], W[j]) if W[j].any() else 0.0
        if W.any(axis=1).all():
            yield W
        if monitor.stop:
            return


def best_orthogonal(
    covariance: Covariance, problem: Problem, others: Floats, request: Request, monitor: Monitor
) -> Component:
    """Raise μ until the bound meets the best orthogonal vector, or stops falling."""
    points, tried = [] if request.start is None else [request.start], []
    outside = np.abs(covariance.diagonal) * (1 - (others**2).sum(axis=0)).clip(0) ** 2
    mu = 10 * (float(outside.max()) or covariance.scale or 1.0)
    inner = replace(request, gap=request.gap / 4, absolute_gap=request.absolute_gap + 1e-14 * mu)
    for _ in range(_MOST_ATTEMPTS):
        deflation = Deflation.of(covariance, "orthogonal", others, mu)
        share = monitor.within(monitor.remaining / 2)
        tried.append(last := Component.search(covariance, problem, deflation, inner, share))
        points += _made_orthogonal(problem, others, last.loadings, monitor)
        excess = last.bound - max(map(covariance.variance, points), default=-np.inf)
        allowed = max(request.gap * abs(last.bound), 100 * inner.absolute_gap)
        if excess <= allowed or share.stop or last.bound > min(one.bound for one in tried):
            break
        mu *= min(2 * excess / allowed, 1000.0)
    if not points:
        points = [_on_unused_variables(covariance, problem, others, monitor)]
    best = min(tried, key=lambda one: one.bound)
    return best.at(covariance, max(points, key=covariance.variance), last.outcome.stop)


def _made_orthogonal(problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> list[Floats]:
    """Return an orthogonal, feasible vector near b, if one is found."""
    if problem.is_feasible(found := _projected(others, b)):
        return [found]
    # With q > 0 the projection may overspend, so project the nearest point of a smaller budget.
    for cut in 10.0 ** np.arange(-7, 0, 0.5) if problem.q else ():
        tighter = replace(problem, rho=max(1.0, problem.rho * (1 - cut)))
        if problem.is_feasible(found := _projected(others, nearest(tighter, b, monitor))):
            return [found]
    return []


def _projected(others: Floats, b: Floats) -> Floats:
    """Return the orthogonal unit vector that is nearest to b on its support, or else zeros."""
    T, found = np.flatnonzero(b), np.zeros(len(b))
    _, singular, rows = np.linalg.svd(others[:, T], full_matrices=False)
    found[T] = orthonormal(np.vstack([rows[singular > _ORTHOGONAL], b[T]]))[-1]
    return np.where(np.abs(found) > _ORTHOGONAL, found, 0.0)


def _on_unused_variables(
    covariance: Covariance, problem: Problem, others: Floats, monitor: Monitor
) -> Floats:
    try:
        apart = disjoint(problem, others)
    except InputError:
        raise InputError(
            f"no vector with {problem} was found that is orthogonal to the first "
            f"{len(others)} component(s); allow more variables, or use another deflation"
        ) from None
    return Component.search(covariance, apart, None, QUICK, monitor).loadings
