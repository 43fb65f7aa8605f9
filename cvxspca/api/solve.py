"""Solve the sparse problem itself, for one budget or a sequence of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.certificates.format import Certificate
from cvxspca.covariance import Covariance, MatrixLike, as_covariance
from cvxspca.exact import Request, search
from cvxspca.exact.outcome import Outcome
from cvxspca.problem import Problem, Sides, Variables
from cvxspca.solution import Path, Solution


def solve(
    S: MatrixLike,
    k: int | None = None,
    *,
    q: float | None = None,
    rho: float | None = None,
    include: Variables = None,
    exclude: Variables = None,
    nonnegative: bool = False,
    gap: float | None = None,
    time_limit: float | None = 60,
    solver: str | None = None,
    solver_options: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """Maximise b'Sb subject to ‖b‖₂ = 1 and Σ|b_j|^q ≤ rho, and prove the result.

    A time limit or Ctrl-C returns the best point and the best valid bound so far.

    Parameters
    ----------
    S : array, DataFrame or Covariance
        A symmetric matrix. For observations in rows, use `Covariance.from_data`.
    k : int, optional
        The most variables that the component may have: short for q = 0, rho = k.
    q, rho : float, optional
        The exponent, from 0 to 1, and the budget, at least 1.
    include, exclude : names or positions, optional
        Variables that must be in the component, or out of it. Included ones count towards k.
    nonnegative : bool
        Allow no negative loading.
    gap : float, optional
        The relative gap to reach: by default 1e-6 for q = 0, and 1e-4 otherwise.
    time_limit : float or None
        Seconds.
    solver : str, optional
        The solver of any convex program on the way; see `solvers`. The search for q = 0 calls
        none.
    solver_options : mapping, optional
        Passed to that solver unchanged.
    n_jobs : int, optional
        Workers that share a hard search for q = 0, counted as joblib does.
    progress : bool, optional
        Show progress on standard error. By default only a terminal does.

    Returns
    -------
    Solution

    Examples
    --------
    >>> import cvxspca as cs
    >>> S = cs.datasets.pitprops()
    >>> round(cs.solve(S, k=5).value, 6)
    3.406155
    >>> cs.solve(S, k=3, include=["knots"]).selected
    ('moist', 'testsg', 'knots')
    """
    with Monitor(time_limit, progress) as monitor:
        covariance = as_covariance(S, exclude)
        problem = Problem.stated(covariance.names, k, q, rho, Sides(include, exclude, nonnegative))
        request = Request.stated(problem, gap, solver, solver_options, n_jobs)
        return _solutions(covariance, [problem], request, monitor)[0]


def path(
    S: MatrixLike,
    k_max: int | None = None,
    *,
    q: float | None = None,
    rhos: Iterable[float] | None = None,
    include: Variables = None,
    exclude: Variables = None,
    nonnegative: bool = False,
    gap: float | None = None,
    time_limit: float | None = 60,
    solver: str | None = None,
    solver_options: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Path:
    """Solve for k = 1, ..., k_max, or for each of several budgets, each from the last.

    Parameters
    ----------
    S : array, DataFrame or Covariance
    k_max : int, optional
        The path starts at the number of included variables, if any, and ends at p at the latest.
    q : float, optional
    rhos : iterable of float, optional
        The budgets for that q. The solutions come in the same order.
    include, exclude, nonnegative, gap, time_limit, solver, solver_options, n_jobs, progress
        As for `solve`. The time limit is for the whole path.

    Returns
    -------
    Path

    Examples
    --------
    >>> import cvxspca as cs
    >>> [round(step.value, 3) for step in cs.path(cs.datasets.pitprops(), k_max=4)]
    [1.0, 1.954, 2.475, 2.937]
    """
    with Monitor(time_limit, progress) as monitor:
        covariance = as_covariance(S, exclude)
        names, sides = covariance.names, Sides(include, exclude, nonnegative)
        if k_max is not None and rhos is None and q in (None, 0):
            last = Problem.stated(names, whole_number("k_max", k_max), None, None, sides)
            problems = [replace(last, rho=k) for k in range(len(last.include) or 1, last.k + 1)]
        elif k_max is None and q is not None and isinstance(rhos, Iterable) and (rhos := [*rhos]):
            first = Problem.stated(names, None, q, rhos[0], sides)
            problems = [replace(first, rho=rho) for rho in rhos]
        else:
            raise InputError("give either k_max, or q and a list of budgets rhos")
        request = Request.stated(problems[0], gap, solver, solver_options, n_jobs)
        return Path(tuple(_solutions(covariance, problems, request, monitor)))


def _solutions(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Solution]:
    def stated(problem: Problem, outcome: Outcome) -> Solution:
        return Solution(
            loadings=outcome.loadings,
            names=covariance.names,
            value=covariance.variance(outcome.loadings),
            certificate=Certificate.of(covariance, problem, outcome.proof),
            requested_gap=request.gap,
            stop=outcome.stop,
            seconds=monitor.elapsed,
            nodes=outcome.nodes,
            cause=outcome.cause,
        )

    return list(map(stated, problems, search(covariance, problems, request, monitor)))
