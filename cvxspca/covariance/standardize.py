"""Standardize a covariance matrix whose observations are not at hand."""

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.covariance import Covariance


def standardized(covariance: Covariance) -> tuple[Covariance, Floats]:
    """Return the correlations, and what each variable was divided by: 1 for a constant."""
    variances = covariance.diagonal
    if variances.min() < 0:
        name = covariance.names[variances.argmin()]
        raise InputError(f"{name!r} has a negative variance, so it cannot be standardized")
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    S = covariance.dense() / np.outer(spread, spread)
    np.fill_diagonal(S, variances > 0)
    return Covariance(S, covariance.names), spread
