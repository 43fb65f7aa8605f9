"""The best component among those that are exactly orthogonal to the earlier ones.

Subtracting μP from S changes nothing on such vectors, so the ordinary sparse problem on that matrix
bounds this one for every μ. The bound's excess falls as 1/μ, while its rounding error grows as μ.
"""

from dataclasses import replace

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.components.plan import QUICK, Step, noise
from cvxspca.covariance import Covariance
from cvxspca.deflation import Deflation
from cvxspca.errors import InputError
from cvxspca.exact import Request
from cvxspca.local import round_and_polish
from cvxspca.monitor import Monitor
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
    outcome = replace(best.outcome, stop=steps[-1].outcome.stop)
    return replace(best, outcome=outcome).at(max(points, key=covariance.variance))


def _made_orthogonal(
    covariance: Covariance, problem: Problem, earlier: Floats, b: Floats, monitor: Monitor
) -> list[Floats]:
    """Return an orthogonal, feasible vector near b, if one is found."""
    if np.abs(earlier @ b).max() <= _ORTHOGONAL:
        return [b]
    T = np.flatnonzero(b)
    _, singular, rows = np.linalg.svd(earlier[:, T])
    free = rows[np.count_nonzero(singular > _ORTHOGONAL) :]
    if not len(free):
        return []
    found = np.zeros(problem.p)
    found[T] = np.linalg.eigh(free @ covariance.submatrix(T) @ free.T)[1][:, -1] @ free
    if problem.is_feasible(found):
        return [found]
    # For q > 0 the projection may overspend the budget, so start from within a smaller one.
    nothing = covariance.update(b[:, None], np.array([[1e3 * covariance.scale]]))
    for cut in 10.0 ** np.arange(-7, 0, 0.5):
        tighter = replace(problem, rho=max(1.0, problem.rho * (1 - cut)))
        nearest = free @ round_and_polish(nothing, tighter, b, monitor)[T]
        found[T] = nearest @ free / (np.linalg.norm(nearest) or 1.0)
        if problem.is_feasible(found):
            return [found]
    return []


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
