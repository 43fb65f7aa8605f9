"""Distances between directions and between subspaces. None depends on sign or length."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cvxspca.base.arrays import EPS, Floats
from cvxspca.base.errors import InputError
from cvxspca.covariance import as_numbers
from cvxspca.theory import inputs


def _pair(estimate: inputs.VectorLike, truth: inputs.VectorLike) -> tuple[Floats, Floats]:
    theta = inputs.direction("truth", truth)
    return inputs.direction("estimate", estimate, len(theta)), theta


def sin_angle(estimate: inputs.VectorLike, truth: inputs.VectorLike) -> float:
    """Return the sine of the angle between two directions.

    Parameters
    ----------
    estimate, truth : array of shape (p,) or Solution

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.sin_angle([3, 4], [1, 0]), 6)
    0.8
    """
    b, theta = _pair(estimate, truth)
    # Unlike √(1 − cos²), the residual keeps its digits at small angles.
    return min(1.0, float(np.linalg.norm(b - (b @ theta) * theta)))


def loss(estimate: inputs.VectorLike, truth: inputs.VectorLike) -> float:
    """Return Vu and Lei's loss ‖θ̂θ̂' − θθ'‖_F, which is √2 times the sine of the angle.

    Parameters
    ----------
    estimate, truth : array of shape (p,) or Solution

    Returns
    -------
    float
        From 0 to √2.

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.loss([0, 1], [1, 0]), 6), theory.loss([-1, 0], [1, 0])
    (1.414214, 0.0)
    """
    return math.sqrt(2) * sin_angle(estimate, truth)


def sign_distance(estimate: inputs.VectorLike, truth: inputs.VectorLike) -> float:
    """Return d = min ‖±θ̂ − θ‖₂. By Lemma A.1.2, d ≤ `loss` ≤ √2 d.

    Parameters
    ----------
    estimate, truth : array of shape (p,) or Solution

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.sign_distance([-3, -4], [1, 0]), 4)
    0.8944
    """
    b, theta = _pair(estimate, truth)
    return float(min(np.linalg.norm(b - theta), np.linalg.norm(b + theta)))


def subspace_distance(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Return ‖Π̂ − Π‖_F = √2 ‖sin Θ‖_F, for the projections onto two column spaces.

    Parameters
    ----------
    estimate, truth : array of shape (p, d)
        Independent columns. They need not be orthogonal.

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.subspace_distance([[1, 1], [0, 2], [0, 0]], [[1, 0], [0, 0], [0, 1]]), 6)
    1.414214
    """
    U, V = _basis("estimate", estimate), _basis("truth", truth)
    if U.shape != V.shape:
        raise InputError(f"estimate has shape {U.shape}, but truth has shape {V.shape}")
    return math.sqrt(2) * float(np.linalg.norm(U - V @ (V.T @ U)))


def _basis(name: str, columns: ArrayLike) -> Floats:
    A = np.column_stack([inputs.direction(f"a column of {name}", a) for a in as_numbers(columns).T])
    U, singular, _ = np.linalg.svd(A, full_matrices=False)
    if len(singular) < A.shape[1] or singular[-1] <= len(A) * EPS * singular[0]:
        raise InputError(f"the columns of {name}, of shape {A.shape}, must be independent")
    return U


def recovers_support(estimate: inputs.VectorLike, truth: inputs.VectorLike) -> bool:
    """Say whether the largest entries of the estimate are exactly the truth's non-zero ones.

    Parameters
    ----------
    estimate, truth : array of shape (p,) or Solution

    Returns
    -------
    bool

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.recovers_support([0.9, 0.1, -0.4], [1, 0, 1])
    True
    """
    b, theta = np.abs(_pair(estimate, truth))
    return bool(b[theta > 0].min() > b[theta == 0].max(initial=0))
