"""Where the search for a set of components looks first: promising variables, and rotated axes."""

import numpy as np
from numpy.typing import NDArray

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.covariance import Covariance

_POWER_STEPS = 6
_MOST_ROTATIONS = 12
_LEAST_FOLDED = 32  # columns for each one that is wanted


def promise(covariance: Covariance, k: int, monitor: Monitor) -> Floats:
    """Return each variance plus about the norm of the k − 1 largest covariances in its row."""
    reach = np.zeros(covariance.p)
    for start, rows in covariance.row_blocks() if k > 1 else ():
        squares: NDArray[np.float32] = np.empty(rows.shape, np.float32)
        np.multiply(rows, 1 / (covariance.scale or 1.0), out=squares, casting="same_kind")
        squares *= squares
        np.fill_diagonal(squares[:, start:], 0)
        while (half := squares.shape[1] // 2) >= _LEAST_FOLDED * k:  # few large ones will meet
            squares = np.maximum(squares[:, :-half], squares[:, half:])
        squares.partition(1 - k)
        reach[start : start + len(rows)] = np.sort(squares[:, 1 - k :]).sum(axis=1, dtype=float)
        if monitor.stop:
            break
    return np.asarray(np.abs(covariance.diagonal) / (covariance.scale or 1.0) + np.sqrt(reach))


def principal_axes(covariance: Covariance, W: Floats, monitor: Monitor) -> tuple[Floats, Floats]:
    """Estimate as many leading eigenvalues, and eigenvectors in rows, as W has rows, from W."""
    basis = np.linalg.qr(W.T)[0]
    image = covariance.product(basis)
    for _ in range(_POWER_STEPS):
        if monitor.stop:
            break
        basis = np.linalg.qr(image)[0]
        image = covariance.product(basis)
    values, mixes = np.linalg.eigh(basis.T @ image)
    return values[::-1], (basis @ mixes).T[::-1]


def varimax(axes: Floats) -> Floats:
    """Rotate rows within their span, so that each has a few large entries and many small ones."""
    rotated, total = axes / (np.abs(axes).max() or 1.0), 0.0
    for _ in range(_MOST_ROTATIONS):
        squares = rotated * rotated
        gradient = rotated * (squares - squares.sum(axis=1, keepdims=True) / axes.shape[1])
        left, singular, right = np.linalg.svd(gradient @ rotated.T)
        rotated, before, total = left @ right @ rotated, total, singular.sum()
        if total <= before * (1 + 1e-4):
            break
    return rotated
