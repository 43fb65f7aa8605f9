"""Stationary series, in which every run of k variables ties and a tree would visit them all."""

from collections.abc import Sequence

import numpy as np

from cvxspca.base.clock import Monitor
from cvxspca.certificates import lags
from cvxspca.certificates.proof import Proof
from cvxspca.covariance import Covariance
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.heuristics.cardinality import LocalSearch
from cvxspca.problem import Problem

_FEW_VARIABLES = 30
_LARGEST_K = 1500  # beyond this, the eigenvalues would keep Ctrl-C waiting


def solved(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> dict[int, Outcome]:
    """Return the outcome of each k for which the first k variables are proven the best."""
    if covariance.p <= _FEW_VARIABLES or not covariance.is_dense:
        return {}
    S = covariance.dense()
    if np.abs(S[0] - S[-1, ::-1]).max() > request.gap * covariance.scale:
        return {}
    outcomes = {}
    for problem in problems:
        if problem.k > _LARGEST_K:
            break
        point = LocalSearch(covariance, problem, monitor).largest(
            np.arange(len(S), 0.0, -1), problem.k
        )
        proof = Proof(lags.KIND, {}, lags.check(covariance, problem, {}))
        if proof.bound > request.cutoff(point.value):
            break
        outcomes[problem.k] = Outcome(point.loadings(len(S)), proof)
        if monitor.stop:
            break
    return outcomes
