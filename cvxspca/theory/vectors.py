"""Unit vectors in an ℓq ball, to play the part of the true leading eigenvector."""

import math

import numpy as np
from scipy.optimize import bisect

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import real_number
from cvxspca.theory import inputs
from cvxspca.theory.regime import Regime

_ROUNDING = 1e-12  # relative: so much may a vector overstep its ball


def lq_size(b: inputs.VectorLike, q: float) -> float:
    """Return Σ|b_j|^q, which for q = 0 counts the non-zero entries.

    Parameters
    ----------
    b : array of shape (p,) or Solution
    q : float
        From 0 to 1.

    Returns
    -------
    float
        b lies in the ℓq ball of every radius from this one up.

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.lq_size([0.6, 0, -0.8], q=0), theory.lq_size([0.6, 0, -0.8], q=1)
    (2.0, 1.4)
    """
    entries = inputs.vector("b", b)
    return float((np.abs(entries[entries != 0]) ** real_number("q", q, 0, 1)).sum())


def require_in_ball(theta: Floats, q: float, R: float) -> None:
    """Refuse a true vector that the theorems do not cover."""
    if (size := lq_size(theta, q)) > R * (1 + _ROUNDING):
        raise InputError(f"the true vector has size {size:.6g}, outside the ball of radius {R:g}")


def flat_vector(regime: Regime) -> Floats:
    """Return the unit vector with as many equal entries as the ball allows.

    Parameters
    ----------
    regime : Regime
        Only p, q and R matter.

    Returns
    -------
    ndarray of shape (p,)

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.flat_vector(theory.Regime(n=50, p=6, q=1, R=2))
    array([0.5, 0.5, 0.5, 0.5, 0. , 0. ])
    """
    count = min(regime.R, regime.p) ** (2 / (2 - regime.q)) * (1 + _ROUNDING / 2)
    return _padded(np.ones(min(math.floor(count), regime.p)), regime.p)


def decaying_vector(regime: Regime) -> Floats:
    """Return the unit vector with entries proportional to j^(−a) that fills the ball.

    For q = 0 it has R entries, and a = 1.

    Parameters
    ----------
    regime : Regime
        Only p, q and R matter.

    Returns
    -------
    ndarray of shape (p,)

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.decaying_vector(theory.Regime(n=50, p=4, q=1, R=1.5)).round(2)
    array([0.93, 0.31, 0.16, 0.1 ])
    """
    inputs.require_room("the vector", regime.p)
    ranks = np.arange(1.0, regime.p + 1)
    if regime.q == 0:
        return _padded(1 / ranks[: int(regime.R)], regime.p)

    def excess(power: float) -> float:
        return lq_size(_padded(ranks**-power, regime.p), regime.q) - regime.R

    power, steepest = 0.0, 2048.0  # there every entry but the first underflows
    if excess(power) > 0:
        power = bisect(excess, power, steepest, xtol=1e-15)
        while excess(power) > 0:
            power = power * (1 + _ROUNDING) + 1e-15
    return _padded(ranks**-power, regime.p)


def least_favourable_vector(regime: Regime) -> Floats:
    """Return one large entry, and as many at the noise floor as the budget R − 1 pays for.

    This is the shape of the vectors behind the lower bound. No estimator can tell the small
    entries from noise, and about R̄ τ^(−q) of them hold R̄ τ^(2−q) of the squared length: the
    minimax rate. The vector changes with n through τ, which is lowered where the small entries
    would otherwise hold more than half.

    Parameters
    ----------
    regime : Regime

    Returns
    -------
    ndarray of shape (p,)

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.least_favourable_vector(theory.Regime(n=400, p=6, q=0, R=3)).round(3)
    array([0.995, 0.071, 0.071, 0.   , 0.   , 0.   ])
    """
    q, p = regime.q, regime.p
    budget = min(regime.R_bar, (p - 1) ** (1 - q / 2))
    tau = min(regime.noise_floor, (2 * budget) ** (-1 / (2 - q))) if budget else 0.0
    if tau == 0:
        return _padded(np.ones(1), p)
    whole, part = divmod(min(budget / tau**q, p - 1), 1)
    inputs.require_room("the vector", p)
    small = np.full(int(whole), tau)
    if part:  # one smaller entry spends the rest, so that the vector moves smoothly with n
        small = np.append(small, tau * part ** (1 / q))
    return _padded(np.append(math.sqrt(1 - small @ small), small), p)


def _padded(head: Floats, p: int) -> Floats:
    inputs.require_room("the vector", p)
    return np.pad(head / np.linalg.norm(head), (0, p - len(head)))


VECTORS = {
    "least_favourable": least_favourable_vector,
    "flat": flat_vector,
    "decaying": decaying_vector,
}
