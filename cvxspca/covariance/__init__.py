"""The matrix S, checked once: held whole, or as the data behind it."""

from cvxspca.covariance.base import MAX_DENSE, Covariance, MatrixLike, as_covariance

__all__ = ["MAX_DENSE", "Covariance", "MatrixLike", "as_covariance"]
