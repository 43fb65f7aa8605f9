"""Plain PCA: the answer where a budget does not bind, and a bound where a search falls short."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cvxspca.base.clock import Monitor
from cvxspca.base.errors import CertificateError
from cvxspca.base.spectrum import eigenvalue_seconds
from cvxspca.certificates import eigenvalue
from cvxspca.certificates.proof import Proof
from cvxspca.covariance import Covariance
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.heuristics.cardinality import LocalSearch
from cvxspca.problem import Problem

SearchPath = Callable[[Covariance, Sequence[Problem], Request, Monitor], list[Outcome]]
_DENSE = 0.3  # the ℓ1 norm of a typical eigenvector is that of 0.64 p equal entries
_MOMENT = 0.1  # work this brief may follow a stop


def around(
    search: SearchPath,
    covariance: Covariance,
    problems: Sequence[Problem],
    request: Request,
    monitor: Monitor,
) -> list[Outcome]:
    """Answer with the leading eigenvector where it is feasible, and search for the rest."""
    p = covariance.p
    seconds = eigenvalue_seconds(p, covariance.storage.width)
    is_roomy = max(problem.k_eff for problem in problems) >= _DENSE * p
    is_large = seconds > _MOMENT or not covariance.is_dense  # a search may not see that it is free
    comes_first = is_roomy and is_large and seconds < _MOMENT + monitor.remaining / 2
    plain = _leading(covariance, monitor) if comes_first else None
    rest = [problem for problem in problems if not (plain and _solves(plain, problem))]
    found = dict(zip(rest, search(covariance, rest, request, monitor), strict=True)) if rest else {}
    stopped = [outcome for outcome in found.values() if outcome.stop]
    if not plain and seconds <= _MOMENT and stopped and _may_help(covariance, stopped):
        plain = _leading(covariance, monitor)
    if not plain:
        return [found[problem] for problem in problems]
    return [_better(plain, problem, found.get(problem)) for problem in problems]


def _leading(covariance: Covariance, monitor: Monitor) -> Outcome | None:
    p = covariance.p
    free = Problem(p, 0, p)
    try:
        proof = Proof(eigenvalue.KIND, {}, eigenvalue.check(covariance, free, {}))
    except CertificateError:  # the data has too many rows
        return None
    return Outcome(LocalSearch(covariance, free, monitor).on(np.arange(p)).loadings(p), proof)


def _solves(plain: Outcome, problem: Problem) -> bool:
    # With a little to spare, the budget holds in any order of summation.
    spent = float((np.abs(plain.loadings) ** problem.q).sum()) * (1 + 1e-10)
    return not (problem.q and spent > problem.rho) and problem.is_feasible(plain.loadings)


def _may_help(covariance: Covariance, outcomes: Sequence[Outcome]) -> bool:
    """Tell whether a few power steps stay below the highest bound."""
    loosest = max(outcomes, key=lambda outcome: outcome.proof.bound)
    x = loosest.loadings
    for _ in range(3):
        x = covariance.product(x) / (covariance.scale or 1.0)
    return covariance.variance(x) < loosest.proof.bound * float(x @ x)


def _better(plain: Outcome, problem: Problem, found: Outcome | None) -> Outcome:
    if found is None or (found.stop and _solves(plain, problem)):
        return plain
    return replace(found, proof=min(found.proof, plain.proof, key=lambda proof: proof.bound))
