"""The matrix S, checked once: held whole, or as the data behind it."""

from cvxspca.covariance.base import Covariance, MatrixLike, as_covariance
from cvxspca.covariance.observations import Missing, Observations, as_numbers
from cvxspca.covariance.recipe import Sample
from cvxspca.covariance.storage import MAX_DENSE

__all__ = [
    "MAX_DENSE",
    "Covariance",
    "MatrixLike",
    "Missing",
    "Observations",
    "Sample",
    "as_covariance",
    "as_numbers",
]
