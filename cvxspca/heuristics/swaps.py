"""Compiled local search for a set of components, in the rows of W, with k variables each.

Given the other rows, every objective is a quotient b'Ab / b'Bb with A = S − Q'Z − Z'Q and
B = I − (1 − ridge)Q'Q, for thin Q and Z. Neither A nor B is formed. The entries of S are at most 1.
"""

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.heuristics.quotient import form, maximise

# What a row is to maximise: the variance of its score that the other scores do not predict; the
# variance that it adds to their span; or its variance on the variables that they leave.
UNPREDICTED, ADDED, APART = range(3)

# Each variance is lowered by this share, so that the rounding error that is left of a variable in
# huge units never looks worth having.
_NOISE = 1e-13
_POWER_STEPS = 4
_SWEEPS_ON_SUPPORTS = 4  # between sweeps that look for swaps, which cost more


@kernel
def _add(target: Floats, weight: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _store(row: Floats, T: Ints, x: Floats) -> None:
    """Make a row x on T, with exact zeros for what is only rounding error."""
    for i in range(len(row)):
        row[i] = 0.0
    for a, i in enumerate(T):
        row[i] = x[a] if abs(x[a]) > 1e-14 else 0.0


@kernel
def _deflate(S: Floats, W: Floats, j: int, kind: int) -> tuple[Floats, Floats, Bools]:
    """Return Q and Z for all rows of W but the j-th, and the variables that those use."""
    p, m = len(S), 0
    Q, Z, used = np.zeros((len(W), p)), np.zeros((len(W), p)), np.zeros(p, np.bool_)
    for row in range(len(W)):
        size = 0.0
        for i in range(p if row != j else 0):
            if W[row, i] != 0:
                used[i] = True
                size += abs(W[row, i]) * np.sqrt(abs(S[i, i]))
                if kind == UNPREDICTED:
                    _add(Z[m], W[row, i], S[i])
        if row == j or kind == APART:
            continue
        if kind == UNPREDICTED:  # Q'Q = SW'(WSW')⁻¹WS, a row at a time
            for c in range(m):
                _add(Z[m], -_dot(Q[c], W[row]), Q[c])
            square, least = _dot(Z[m], W[row]), 1e-11 * size**2
        else:  # Gram–Schmidt, twice over against rounding
            _add(Z[m], 1.0, W[row])
            for c in range(2 * m if kind == ADDED else 0):
                _add(Z[m], -_dot(Q[c % m], Z[m]), Q[c % m])
            square, least = _dot(Z[m], Z[m]), 1e-14
        for i in range(p):
            Q[m, i], Z[m, i] = Z[m, i] / np.sqrt(square) if square > least else 0.0, 0.0
        m += square > least
    for c in range(m):
        if kind != ADDED:
            _add(Z[c], 0.5, Q[c])
            continue
        for i in range(p):
            if Q[c, i] != 0:
                _add(Z[c], Q[c, i], S[i])
        for d in range(m):
            _add(Z[c], -_dot(Z[c], Q[d]) / 2, Q[d])
    return Q[:m], Z[:m], used


@kernel
def _forms(S: Floats, Q: Floats, Z: Floats, ridge: float, T: Ints) -> tuple[Floats, Floats]:
    """Return A and B on the support T."""
    A, B = np.empty((len(T), len(T))), np.empty((len(T), len(T)))
    for a, i in enumerate(T):
        for b, j in enumerate(T):
            A[a, b], B[a, b] = S[i, j], i == j
            for c in range(len(Q)):
                A[a, b] -= Q[c, i] * Z[c, j] + Z[c, i] * Q[c, j]
                B[a, b] -= (1 - ridge) * Q[c, i] * Q[c, j]
        A[a, a] -= _NOISE * abs(S[i, i])
    return A, B


@kernel
def _best_move(
    S: Floats,
    Q: Floats,
    Z: Floats,
    ridge: float,
    T: Ints,
    L: Floats,
    tau: float,
    fixed: Bools,
    barred: Bools,
    grow: bool,
) -> tuple[int, int]:
    """Return a place in T and a variable for it, such that the gain passes tau; or −1 for none.

    That happens where G = tau B − A stops being positive definite. On T it is LL', which leaves
    only the Schur complement of the new variable to look at. To grow, the place is len(T).
    """
    n, p, weight = len(T), len(S), tau * (1 - ridge)
    complement, half = np.empty(p), np.zeros((n, p))  # half = L⁻¹ G[T]
    for i in range(p):
        complement[i] = np.inf if barred[i] else tau - S[i, i] + _NOISE * abs(S[i, i])
        for c in range(len(Q)):
            complement[i] += Q[c, i] * (2 * Z[c, i] - weight * Q[c, i])
    for a, i in enumerate(T):
        _add(half[a], -1 / L[a, a], S[i])
        for c in range(len(Q)):
            _add(half[a], Q[c, i] / L[a, a], Z[c])
            _add(half[a], (Z[c, i] - weight * Q[c, i]) / L[a, a], Q[c])
        for b in range(a):
            _add(half[a], -L[a, b] / L[a, a], half[b])
        for j in range(p):
            complement[j] -= half[a, j] ** 2
        complement[i] = np.inf
    lowest, place, entering = 0.0, -1, -1
    for a in range(n if grow else 0, n + grow):
        if a < n and fixed[T[a]]:
            continue
        column, relief = np.zeros(n), np.zeros(p)  # column = L⁻¹ e_a
        for b in range(a, n):
            column[b] = ((a == b) - _dot(L[b, :b], column)) / L[b, b]
            _add(relief, column[b], half[b])
        inverse = 1 / _dot(column, column) if a < n else 0.0
        for j in range(p):
            after = complement[j] + inverse * relief[j] ** 2
            if after < lowest:
                lowest, place, entering = after, a, j
    return place, entering


@kernel
def _climb(
    S: Floats,
    Q: Floats,
    Z: Floats,
    ridge: float,
    row: Floats,
    k: int,
    fixed: Bools,
    barred: Bools,
    tolerance: float,
    swaps: bool,
) -> tuple[bool, int]:
    """Improve a row on its support, and by swapping variables until none helps or for a while.

    Returns whether it gained by the tolerance, and a measure of the work done.
    """
    T, x, n, noise = np.zeros(k, np.int64), np.zeros(k), 0, 1e-100
    for i in range(len(S)):
        if row[i] != 0 or fixed[i]:
            T[n], x[n], n = i, row[i], n + 1
            noise += _NOISE * abs(S[i, i]) * row[i] ** 2
    A, B = _forms(S, Q, Z, ridge, T[:n])
    start, L, work = form(A, x[:n]) / form(B, x[:n]), np.empty((k, k)), 0
    while True:
        tau = maximise(A, B, x[:n], L, tolerance, noise)
        work += (n + len(Q)) ** 2 * (swaps * len(S) + 4 * n) + 5000
        if not swaps or work > min(10**8, 10**3 * k**2 * len(S) + 10**6):
            break
        place, entering = _best_move(S, Q, Z, ridge, T[:n], L, tau, fixed, barred, n < k)
        if place < 0:
            break
        T[place], x[place], n = entering, 1e-3, max(n, place + 1)
        A, B = _forms(S, Q, Z, ridge, T[:n])
    value = form(A, x[:n]) / form(B, x[:n])
    if not (value > start and value > 0):
        return False, work
    _store(row, T[:n], x)
    return value > start + tolerance * value + noise, work


@kernel
def _largest(score: Floats, T: Ints) -> None:
    """Fill T with the positions of the largest scores."""
    for i in range(len(score)):
        a = min(i, len(T))
        while a > 0 and score[i] > score[T[a - 1]]:
            if a < len(T):
                T[a] = T[a - 1]
            a -= 1
        if a < len(T):
            T[a] = i


@kernel
def _sow(
    S: Floats,
    Q: Floats,
    Z: Floats,
    row: Floats,
    k: int,
    fixed: Bools,
    barred: Bools,
    promise: Floats,
    tries: int,
) -> None:
    """Fill a row by truncated power steps from the most promising seeds that have variance left."""
    p, best, appeal, score = len(S), -np.inf, np.zeros(len(S)), np.zeros(len(S))
    room = 0
    for i in range(p):
        left = S[i, i]
        for c in range(len(Q)):
            left -= 2 * Q[c, i] * Z[c, i]
        share = left / (abs(S[i, i]) + 1e-300)
        appeal[i] = -np.inf if barred[i] else promise[i] * (share - 10 * _NOISE)
        room += not barred[i]
    k = min(k, room)
    T, x = np.zeros(k, np.int64), np.zeros(k)
    for _ in range(tries if k else 0):
        _largest(appeal, T[:1])
        if appeal[T[0]] == -np.inf:
            break
        appeal[T[0]], x[0], n = -np.inf, 1.0, 1
        for _ in range(_POWER_STEPS):
            pull = np.zeros(p)
            for a in range(n):
                _add(pull, x[a], S[T[a]])
                pull[T[a]] += 1e-30 * x[a]  # keeps a vector that A sends to zero
            for c in range(len(Q)):
                along = across = 0.0
                for a in range(n):
                    along, across = along + x[a] * Q[c, T[a]], across + x[a] * Z[c, T[a]]
                _add(pull, -along, Z[c])
                _add(pull, -across, Q[c])
            for i in range(p):
                score[i] = np.inf if fixed[i] else -1.0 if barred[i] else abs(pull[i])
            _largest(score, T)
            for a in range(k):
                x[a], n = pull[T[a]] + 1e-100, k
            norm = np.sqrt(_dot(x, x))
            for a in range(k):
                x[a] /= norm
        for a in range(k):  # the next seed lies elsewhere
            appeal[T[a]] = min(appeal[T[a]], 1e-3 * appeal[T[a]])
        value = form(_forms(S, Q, Z, 1.0, T)[0], x)
        if value - 1e-12 * abs(value) > best:
            best = value
            _store(row, T, x)


@kernel
def settle(
    S: Floats,
    W: Floats,
    ks: Ints,
    fixed: Bools,
    excluded: Bools,
    promise: Floats,
    tries: int,
    kind: int,
    ridge: float,
    tolerance: float,
    budget: int,
) -> tuple[bool, int]:
    """Improve the last len(ks) rows in turn, each against all others, until none gains.

    Rows of zeros are first filled, from `tries` seeds. `fixed` and `excluded` have a row for each
    k, and `ridge` is 1 but for ADDED. Returns whether the rows settled before the budget of work
    was spent, and the work.
    """
    m, p, first = len(ks), len(S), len(W) - len(ks)
    work = steady = turn = pause = 0
    while steady < m and (work < budget or turn < m):
        j, is_new = turn % m, _dot(W[first + turn % m], W[first + turn % m]) == 0
        turn += 1
        if turn <= m and not is_new:
            continue
        Q, Z, used = _deflate(S, W, first + j, kind)
        row, barred = W[first + j], used
        for i in range(p):
            barred[i] = excluded[j, i] or (kind == APART and used[i])
        work += 4 * len(W) * (len(W) + ks[j]) * p
        if is_new:
            _sow(S, Q, Z, row, ks[j], fixed[j], barred, promise, tries)
            work += tries * _POWER_STEPS * (ks[j] + 10) * p
            if _dot(row, row) == 0:  # no variable is left
                return True, work
        gained, spent = _climb(S, Q, Z, ridge, row, ks[j], fixed[j], barred, tolerance, pause == 0)
        work += spent
        if pause:
            pause = pause - 1 if gained else 0
        elif turn > m or m == 1:
            steady = 1 if gained else steady + 1
            pause = _SWEEPS_ON_SUPPORTS * m if gained and j == m - 1 > 0 and kind != APART else 0
    return steady == m, work
