"""Standardize a covariance matrix whose observations are not at hand."""

from cvxspca.base.arrays import Floats
from cvxspca.covariance import Covariance


def standardized(covariance: Covariance) -> tuple[Covariance, Floats]:
    """Return the correlations, and what each variable was divided by: 1 for a constant."""
    correlations = covariance.standardized()
    return correlations, correlations.origin.divisor / covariance.origin.divisor
