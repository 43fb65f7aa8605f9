"""The bound of `boolean`, `strengthened`, `soc` and `perspective`.

Part of S is moved into the multipliers W, B, U, V and D. An eigenvalue bounds the rest, and row i
of what was moved is bounded by a function of t = |b_i|, less the price of the budget it takes.
"""

import math
from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.certificates.lifted.core import Core, excess
from cvxspca.certificates.lifted.terms import margin, top, with_diagonal
from cvxspca.certificates.proof import Arrays, read_floats, require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem


def check(covariance: Covariance, problem: Any, arrays: Arrays, minors_only: bool = False) -> float:
    """Return the bound. With `minors_only` it also holds for X that only has 2 x 2 minors ≥ 0."""
    require(isinstance(problem, Problem), "its argument needs a constraint, not a penalty")
    q, k_eff = problem.q, problem.k_eff
    core, included, far, level = Core.read(covariance, problem, arrays)
    n = len(core)

    def optional(name: str, *shape: int) -> Floats:
        return read_floats(arrays, name, *shape) if name in arrays else np.zeros(shape)

    require(any(name in arrays for name in "WBUV"), "it has none of its matrices")
    W, B, U, V = (optional(name, n, n) for name in "WBUV")
    D, price = optional("D", n), max(0.0, float(optional("price")))
    require(q == 0 or not B.any(), "its array 'B' needs q = 0")
    require(not (minors_only and len(far)), "its kind of proof takes no core")

    M = covariance.submatrix(core) - W - B - U - V - np.diag(D)
    if minors_only:
        M = with_diagonal(np.abs(M + M.T) / 2, M.diagonal())
    largest, common, levels = top(M), float(np.abs(W).max()), np.abs(V).max(axis=1)
    box = with_diagonal(np.abs(B) / 2, np.maximum(B.diagonal(), 0)).sum(axis=1)

    # A far row of M is zero but for `largest`: W and V take what they can, and U and D the rest.
    left = excess(covariance, core, far, common + (levels + level) / 2, common + level)
    slope = np.append(np.linalg.norm(U, axis=1), left)
    slope += math.sqrt(k_eff) * np.append(levels, np.full(len(far), level))
    D = np.append(D, covariance.diagonal[far] - common - level - largest)

    rows = _peak(slope, D, price, q)
    rows[:n] += box
    total = np.maximum(rows, 0).sum() + np.minimum(rows[:n][included], 0).sum()
    budget = min(problem.rho, covariance.p) if q else problem.k
    bound = largest + k_eff * common + price * budget + total
    return float(bound + margin(covariance, W, B, U, V, D, price, box, slope))


def _peak(slope: Floats, curve: Floats, price: float, q: float) -> Floats:
    """Bound f(t) = slope t + curve t² − price t^q over the part of (0, 1] where f is concave.

    Before that part f is convex, and so is largest at an end: at t = 0, or where the part begins.
    """

    def derivative(t: Floats) -> Floats:
        return np.asarray(slope + 2 * curve * t - price * q * t ** (q - 1))

    with np.errstate(over="ignore"):
        ratio = np.divide(price * q * (1 - q), -2 * curve, out=np.ones_like(curve), where=curve < 0)
    low, high = np.clip(ratio ** (1 / (2 - q)), 1e-100, 1), np.ones_like(curve)
    for _ in range(60):
        middle = (low + high) / 2
        rising = derivative(middle) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    tangent = np.maximum(derivative(low), 0) * (high - low)
    return np.asarray(slope * low + curve * low**2 - price * low**q + tangent)
