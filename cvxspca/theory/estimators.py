"""The classical estimators that the exact one is compared with."""

import math

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.base.spectrum import top_eigenvector
from cvxspca.covariance import MatrixLike, as_covariance
from cvxspca.solution import oriented


def pca(S: MatrixLike) -> Floats:
    """Return the leading eigenvector, with its largest entry positive.

    Parameters
    ----------
    S : array, DataFrame or Covariance

    Returns
    -------
    ndarray of shape (p,)

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.pca([[2, 1], [1, 2]]).round(4)
    array([0.7071, 0.7071])
    """
    covariance = as_covariance(S)
    return oriented(top_eigenvector(covariance.product, covariance.p, covariance.scale))


def diagonal_thresholding(S: MatrixLike, k: int | None = None, n: int | None = None) -> Floats:
    """Return Johnstone and Lu's estimate: PCA on the variables of largest variance.

    Parameters
    ----------
    S : array, DataFrame or Covariance
    k : int, optional
        Keep this many variables.
    n : int, optional
        Or, for S made from n observations, keep those whose variance passes
        median · (1 + 2 √(log p / n)), about the largest that Gaussian noise gives, and at least
        one.

    Returns
    -------
    ndarray of shape (p,)

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.diagonal_thresholding([[2, 0, 1], [0, 1, 0], [1, 0, 2]], k=2).round(4)
    array([0.7071, 0.    , 0.7071])
    """
    covariance = as_covariance(S)
    variances = covariance.diagonal
    if (k is None) == (n is None):
        raise InputError("give either k, the number of variables, or n, the sample size")
    if k is None:
        margin = 2 * math.sqrt(math.log(covariance.p) / whole_number("n", n))
        k = max(1, int((variances > np.median(variances) * (1 + margin)).sum()))
    kept = np.argsort(-variances, kind="stable")[: whole_number("k", k)]
    estimate = np.zeros(covariance.p)
    estimate[kept] = pca(covariance.restrict(kept))
    return estimate
