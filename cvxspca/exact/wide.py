"""Plain PCA on wide data, where a budget that does not bind would defeat a search."""

from collections.abc import Callable, Sequence

import numpy as np

from cvxspca.base.clock import Monitor
from cvxspca.base.errors import CertificateError
from cvxspca.certificates import eigenvalue
from cvxspca.certificates.proof import Proof
from cvxspca.covariance import Covariance
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.heuristics.cardinality import LocalSearch
from cvxspca.problem import Problem

SearchPath = Callable[[Covariance, Sequence[Problem], Request, Monitor], list[Outcome]]
_DENSE = 0.3  # the ℓ1 norm of a typical eigenvector is that of 0.64 p equal entries


def search_path(
    inner: SearchPath,
    covariance: Covariance,
    problems: Sequence[Problem],
    request: Request,
    monitor: Monitor,
) -> list[Outcome]:
    """Answer with the leading eigenvector where it is feasible, and search for the rest."""
    is_roomy = max(problem.k_eff for problem in problems) >= _DENSE * covariance.p
    plain = _leading(covariance, monitor) if is_roomy else None
    if plain is None:
        return inner(covariance, problems, request, monitor)
    # With a little to spare, the budget holds in any order of summation.
    spent = float((np.abs(plain.loadings) ** problems[0].q).sum()) * (1 + 1e-10)
    rest = [
        one
        for one in problems
        if not one.is_feasible(plain.loadings) or (one.q and spent > one.rho)
    ]
    found = dict(zip(rest, inner(covariance, rest, request, monitor), strict=True)) if rest else {}
    return [found.get(problem, plain) for problem in problems]


def _leading(covariance: Covariance, monitor: Monitor) -> Outcome | None:
    p = covariance.p
    free = Problem(p, 0, p)
    try:
        proof = Proof(eigenvalue.KIND, {}, eigenvalue.check(covariance, free, {}))
    except CertificateError:  # the data has too many rows
        return None
    return Outcome(LocalSearch(covariance, free, monitor).on(np.arange(p)).loadings(p), proof)
