"""Components that are exactly orthogonal to the others, or share no variable with them.

Subtracting μP from S changes nothing on orthogonal vectors, so the ordinary sparse problem on that
matrix bounds this one for every μ. The bound's excess falls as 1/μ, and its rounding error grows
as μ.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.component import Component
from cvxspca.covariance import Covariance
from cvxspca.exact import Request
from cvxspca.exact.request import QUICK
from cvxspca.heuristics.sets import nearest
from cvxspca.heuristics.span import orthonormal
from cvxspca.problem import Problem

_ORTHOGONAL = 1e-14
_MOST_ATTEMPTS = 6
_MOST_SUPPORTS = 20_000  # that are tried one by one


def disjoint(problem: Problem, others: Floats) -> Problem:
    """Return the problem without the variables that other components use."""
    taken = {*problem.exclude, *np.flatnonzero(others.any(axis=0)).tolist()}
    if len(taken) == problem.p:
        raise InputError(
            f"no variable is left for component {len(others) + 1}; "
            "ask for fewer components, or sparser ones"
        )
    return replace(problem, exclude=tuple(taken))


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
        points = [_any_orthogonal(covariance, problem, others, monitor)]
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


def _any_orthogonal(
    covariance: Covariance, problem: Problem, others: Floats, monitor: Monitor
) -> Floats:
    """Return a vector on the variables that the others leave, or on some that are dependent."""
    with suppress(InputError):
        apart = disjoint(problem, others)
        return Component.search(covariance, apart, None, QUICK, monitor).loadings
    supports = _supports(problem, len(others) + 1)
    for T in islice(supports, _MOST_SUPPORTS):
        b = np.zeros(problem.p)
        b[T] = np.linalg.svd(others[:, T])[2][-1]
        if np.abs(others @ b).max() <= 1e3 * _ORTHOGONAL and problem.is_feasible(b):
            return b
    is_settled = not problem.q and next(supports, None) is None
    raise InputError(
        f"no vector with {problem} {'exists' if is_settled else 'was found'} that is orthogonal to "
        f"the first {len(others)} component(s); with refine=True, they make room for it"
    )


def _supports(problem: Problem, enough: int) -> Iterator[list[int]]:
    """Yield the supports that a smallest dependent set of variables can lie in."""
    free = np.setdiff1d(problem.allowed, problem.include).tolist()
    most = min(enough, len(free), problem.p if problem.q else problem.k - len(problem.include))
    for size in range(1, most + 1) if problem.q else [most]:
        yield from ([*problem.include, *rest] for rest in combinations(free, size))
