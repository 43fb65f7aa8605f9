"""The default time limit of the estimators.

A proof takes moments, or else far longer than anyone will wait for a fit, while the components are
found long before either. So the default is short, but grows with the time it takes to read S.
"""

from typing import Literal, TypeAlias

from cvxspca.base.parameters import whole_number
from cvxspca.covariance import Covariance

TimeLimit: TypeAlias = float | Literal["auto"] | None

_SECONDS_EACH, _MOST_SECONDS, _LQ_SECONDS = 5.0, 20.0, 60.0
_PRODUCTS_A_SECOND = 2e9  # well below what one core does


def seconds(time_limit: TimeLimit, covariance: Covariance, m: int, q: float | None) -> float | None:
    """Return the limit for m components."""
    if time_limit != "auto":
        return time_limit
    if q:
        return _LQ_SECONDS
    depth = 0 if covariance.is_dense or not covariance.sample else min(covariance.sample.n, 1000)
    m = whole_number("n_components", m)
    reading = (m + 1) * covariance.p**2 * (depth + 30) / _PRODUCTS_A_SECOND
    return min(m * _SECONDS_EACH, _MOST_SECONDS) + reading
