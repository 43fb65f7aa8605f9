"""Recognise a covariance matrix, whole or as one triangle."""

import numpy as np

from cvxspca.base.arrays import Floats

_SAMPLED = 300  # variables that are enough to tell whether a table was meant to be symmetric


def from_triangle(square: Floats) -> Floats | None:
    """Mirror a table that has one triangle left blank or zero. Return None for any other."""
    p = len(square)
    if p < 2 or all(np.nan_to_num([square[0, -1], square[-1, 0], square[-1, -1]])):
        return None
    lower = np.tri(p, dtype=bool)
    blank = np.isnan(square)
    if (blank == ~lower[::-1]).all():  # an upper triangle whose rows start at the left margin
        upper = np.zeros((p, p))
        upper[lower.T] = square[~blank]
        return upper + np.triu(upper, 1).T
    for side in (square, square.T):
        kept, rest = side[lower], side[~lower]
        zeros = p > 2 and not rest.any() and np.tril(side, -1).any() and side.diagonal().all()
        if (np.isnan(rest).all() or zeros) and not np.isnan(kept).any():
            return np.where(lower, side, side.T)
    return None


def lacks_diagonal(square: Floats) -> bool:
    """Whether the diagonal is too small to hold the variances that go with the other entries."""
    spread = np.sqrt(square.diagonal().clip(0))
    return bool((np.abs(square) / 1.1 > np.outer(spread, spread)).any())


def looks_symmetric(square: Floats) -> bool:
    """Whether most entries match their mirror images, so that any others are mistakes."""
    step = -(-len(square) // _SAMPLED)
    part = square[::step, ::step]
    i, j = np.triu_indices(len(part), 1)
    upper, lower = part[i, j], part[j, i]
    size = np.abs(upper) + np.abs(lower)
    telling = size > 1e-13 * np.nanmax(np.abs(part), initial=0)  # leaves out NaN as well
    if not telling.any():
        return bool(np.array_equal(np.nan_to_num(square), np.nan_to_num(square.T)))
    agree = np.abs(upper - lower)[telling] <= 0.005 * size[telling]
    return bool(agree.mean() > 0.6)


def is_incomplete_matrix(values: Floats) -> bool:
    """Whether a table that is not square has a symmetric corner that is no coincidence."""
    side = min(values.shape)
    if side < 4 or max(values.shape) > 2 * side:
        return False
    corner = values[:side, :side]
    return looks_symmetric(corner) and len(np.unique(corner[:_SAMPLED, :_SAMPLED])) > side
