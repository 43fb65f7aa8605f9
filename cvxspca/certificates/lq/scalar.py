"""Maxima of functions of one variable."""

import numpy as np

from cvxspca.base.arrays import Floats

_NEXT_TO_ZERO = 1e-30


def power(y: Floats, q: float) -> Floats:
    """Return y^q, with 0^0 = 0."""
    return y**q if q else np.sign(y)


def peak(alpha: Floats, beta: Floats, mu: float, q: float, low: Floats, high: Floats) -> Floats:
    """Bound ψ(y) = αy + βy² − μy^q over each interval, for μ ≥ 0.

    ψ is convex up to its one inflection, so there it is largest at an end. Beyond, it lies below
    every tangent, and Newton's method finds the level one.
    """

    def psi(y: Floats) -> Floats:
        return y * (alpha + beta * y) - mu * power(y, q)

    def slope(y: Floats) -> Floats:
        return alpha + 2 * beta * y - mu * q * y ** (q - 1)

    bend = mu * q * (1 - q)
    with np.errstate(all="ignore"):
        inflection = np.where(beta < 0, (bend / (-2 * beta)) ** (1 / (2 - q)), np.inf)
        start = np.minimum(np.maximum(inflection, np.maximum(low, _NEXT_TO_ZERO)), high)
        y = np.fmin(np.fmax(alpha / (-2 * beta), start), high)
        for _ in range(7):
            step = slope(y) / np.abs(2 * beta + bend * y ** (q - 2))
            y = np.fmin(np.fmax(y + step, start), high)
    rise = slope(y)
    tangent = psi(y) + np.maximum(rise * (start - y), rise * (high - y))
    return np.asarray(np.maximum(np.maximum(psi(low), psi(start)), tangent))


def peak_over_norms(budget_term: float, constant: float, q: float) -> float:
    """Return the supremum over N ≥ 1 of (budget_term N^(q/2) + constant) / N."""
    pull = budget_term * (1 - q / 2)
    if not pull + constant < 0:
        return budget_term + constant
    return float(budget_term * q / 2 * (pull / -constant) ** (2 / q - 1)) if q else 0.0
