"""Find a good orthogonal set from a rough one, in compiled code.

The products of the components are driven to zero by the method of multipliers: first while the
supports still move, a component at a time, and then on fixed supports, all at once.
"""

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.exact.sets import descent as lbfgs
from cvxspca.exact.sets.supports import climb, dot, lowered, mend, sow

_FIRM = 3.0  # the last penalty on a squared product, as a multiple of the larger variance
_ORTHOGONAL = 1e-13


@kernel
def _spread(T: Ints, X: Floats, sizes: Ints, U: Floats) -> None:
    """Write the components as rows of U, at unit length."""
    for t in range(len(sizes)):
        norm = 1 / np.sqrt(dot(X[t, : sizes[t]], X[t]))
        for j in range(U.shape[1]):
            U[t, j] = 0.0
        for a in range(sizes[t]):
            U[t, T[t, a]] = norm * X[t, a]


@kernel
def _product(T: Ints, sizes: Ints, U: Floats, t: int, s: int) -> float:
    total = 0.0
    for a in range(sizes[t]):
        total += U[t, T[t, a]] * U[s, T[t, a]]
    return total


@kernel
def _variance(S: Floats, T: Ints, u: Floats, pull: Floats) -> float:
    """Return u'Su, and write Su on the support T."""
    total = 0.0
    for a in range(len(T)):
        entry = 0.0
        for b in range(len(T)):
            entry += S[T[a], T[b]] * u[T[b]]
        pull[a] = entry
        total += entry * u[T[a]]
    return total


@kernel
def anneal(
    S: Floats,
    rules: Ints,
    sizes: Ints,
    nonnegative: bool,
    T: Ints,
    X: Floats,
    seeds: Ints,
    penalty: float,
    firm: float,
    sweeps: int,
    prices: Floats,
) -> None:
    """Let the supports move while the penalty rises. A component with a seed starts from that."""
    m, n = rules.shape
    U, R = np.empty((m, n)), np.zeros((m + len(prices), n))
    multipliers, variances, pull = np.zeros((m, m)), np.empty(m), np.empty(n)
    M = lowered(S, R, nonnegative)
    for t in range(m):
        mend(M, rules[t], T[t], X[t], T[t, : sizes[t]], X[t, : sizes[t]])
    _spread(T, X, sizes, U)
    for t in range(m):
        variances[t] = abs(_variance(S, T[t, : sizes[t]], U[t], pull)) + 1e-3
        for j in range(n if seeds[t] >= 0 else 0):
            U[t, j] = 0.0
    growth = (firm / penalty) ** (1 / max(sweeps - 3, 1))
    for sweep in range(sweeps):
        fade = np.sqrt(max(0.0, 1 - sweep / (sweeps - 3)))
        for c in range(len(prices)):
            for j in range(n):
                R[m + c, j] = fade * prices[c, j]
        for t in range(m):
            # Completing the square makes the multipliers' term, too, a part of R'R.
            for s in range(m):
                root = np.sqrt(penalty * max(variances[s], variances[t]))
                for j in range(n):
                    R[s, j] = root * U[s, j] + multipliers[s, t] / root * U[t, j] if s != t else 0.0
            M, own, x = lowered(S, R, nonnegative), T[t, : sizes[t]], X[t, : sizes[t]]
            if sweep == 0 and seeds[t] >= 0:
                sow(M, rules[t], seeds[t], own, x)
            value = climb(M, rules[t], own, x, 1e-6, 2 * sizes[t])
            variances[t] = max(variances[t], value)
            along = 0.0
            for a in range(sizes[t]):
                along += x[a] * U[t, own[a]]
            for j in range(n):
                U[t, j] = 0.0
            for a in range(sizes[t]):
                U[t, own[a]] = x[a] = -x[a] if along < 0 else x[a]
        for t in range(m):
            for s in range(t if sweep else 0):
                step = penalty * max(variances[s], variances[t]) * _product(T, sizes, U, t, s)
                multipliers[s, t] = multipliers[t, s] = multipliers[s, t] + 0.7 * step
        penalty = min(penalty * growth, firm)


@kernel
def polish(S: Floats, sizes: Ints, T: Ints, X: Floats, rival: float) -> Floats:
    """Return the best orthonormal rows near X on its supports, or zeros if they lose to a rival."""
    m, k = T.shape
    U, pull = np.empty((m, len(S))), np.empty(k)
    multipliers, products, variances = np.zeros((m, m)), np.zeros((m, m)), np.empty(m)
    descent = lbfgs.begin(m * k, 0.05)
    point, gradient = descent.point.reshape(m, k), descent.gradient.reshape(m, k)
    _spread(T, X, sizes, U)
    for t in range(m):
        variances[t] = abs(_variance(S, T[t, : sizes[t]], U[t], pull)) + 1e-3
        for a in range(sizes[t]):
            point[t, a] = U[t, T[t, a]]
    penalty, error = _FIRM, 1.0
    for _ in range(25):
        lbfgs.resume(descent)
        for _ in range(100):
            _spread(T, point, sizes, U)
            value = 0.0
            for t in range(m):
                value += _variance(S, T[t, : sizes[t]], U[t], pull)
                for s in range(m):
                    products[t, s] = _product(T, sizes, U, t, s) if s != t else 0.0
                    force = penalty * max(variances[s], variances[t]) * products[t, s]
                    value -= (multipliers[t, s] + force / 2) * products[t, s]
                    for a in range(sizes[t]):
                        pull[a] -= (multipliers[t, s] + force) * U[s, T[t, a]]
                squares = dot(point[t], point[t])
                along = dot(pull[: sizes[t]], point[t]) / squares
                for a in range(sizes[t]):
                    gradient[t, a] = 2 * (along * point[t, a] - pull[a]) / np.sqrt(squares)
            if 0 <= lbfgs.advance(descent, -value) < max(1e-4 * error**2, 1e-13):
                break
        before, error = error, 0.0
        for t in range(m):
            for s in range(m):
                multipliers[t, s] += penalty * max(variances[s], variances[t]) * products[t, s]
                error = max(error, abs(products[t, s]))
        if error < 1e-7 or (before < 0.1 and value < rival):
            break
        penalty *= 3.0 if error > 0.3 * before else 1.0
    is_found = value >= rival and _make_orthogonal(T, sizes, U)
    return U if is_found else np.zeros(U.shape)


@kernel
def _make_orthogonal(T: Ints, sizes: Ints, U: Floats) -> bool:
    """Take out what is left of the products, a pair at a time, by the least change on T."""
    m, changes = len(sizes), np.empty((2, T.shape[1]))
    for _ in range(500):
        error = 0.0
        for t in range(m):
            for s in range(t):
                product, squares = _product(T, sizes, U, t, s), 1e-300
                error = max(error, abs(product))
                for side, (moved, other) in enumerate(((t, s), (s, t))):
                    for a in range(sizes[moved]):
                        changes[side, a] = U[other, T[moved, a]]
                        squares += changes[side, a] ** 2
                for side, moved in enumerate((t, s)):
                    for a in range(sizes[moved]):
                        U[moved, T[moved, a]] -= product / squares * changes[side, a]
            norm = np.sqrt(dot(U[t], U[t]))
            error = max(error, abs(norm - 1))
            for a in range(sizes[t]):
                U[t, T[t, a]] /= norm
        if error < _ORTHOGONAL:
            return True
    return False
