"""Compiled local search for the variance that one row of W adds to the span of the other rows.

The gain of b is b'Ab / b'Bb, with A = (I − P)S(I − P) and B = I − (1 − ridge)P. Neither is formed:
P = Q'Q for orthonormal rows Q, and A = S − Q'Z − Z'Q. The largest entry of S is about 1.
"""

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.components.pencil import form, maximise
from cvxspca.components.span import DEPENDENT

_POWER_STEPS = 4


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
        row[i] = x[a] if abs(x[a]) > 1e-12 else 0.0


@kernel
def _deflate(S: Floats, W: Floats, j: int) -> tuple[Floats, Floats]:
    """Return Q and Z for all rows of W but the j-th."""
    Q, Z, m = np.zeros((len(W), len(S))), np.zeros((len(W), len(S))), 0
    for row in range(len(W)):
        if row == j:
            continue
        rest = W[row].copy()
        for c in range(2 * m):  # twice over, against rounding
            _add(rest, -_dot(Q[c % m], rest), Q[c % m])
        norm = np.sqrt(_dot(rest, rest))
        if norm > DEPENDENT:
            _add(Q[m], 1 / norm, rest)
            m += 1
    for c in range(m):
        for i in range(len(S)):
            if Q[c, i] != 0:
                _add(Z[c], Q[c, i], S[i])
        for d in range(m):
            _add(Z[c], -_dot(Z[c], Q[d]) / 2, Q[d])
    return Q[:m], Z[:m]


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
    grow: bool,
) -> tuple[int, int]:
    """Return a place in T and a variable for it, such that the gain passes tau; or −1 for none.

    That happens where G = tau B − A stops being positive definite. On T it is LL', which leaves
    only the Schur complement of the new variable to look at. To grow, the place is len(T).
    """
    n, p, weight = len(T), len(S), tau * (1 - ridge)
    complement, half = np.empty(p), np.zeros((n, p))  # half = L⁻¹ G[T]
    for i in range(p):
        complement[i] = tau - S[i, i]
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
def climb(
    S: Floats, W: Floats, j: int, k: int, fixed: Bools, ridge: float, tolerance: float, noise: float
) -> tuple[bool, int]:
    """Improve row j by swapping variables one for one, until none helps or a while has passed.

    Returns whether it gained by the tolerance, and a measure of the work done.
    """
    Q, Z = _deflate(S, W, j)
    T, x, n = np.zeros(k, np.int64), np.zeros(k), 0
    for i in range(len(S)):
        if W[j, i] != 0 or fixed[i]:
            T[n], x[n], n = i, W[j, i], n + 1
    A, B = _forms(S, Q, Z, ridge, T[:n])
    start, L, work = form(A, x[:n]) / form(B, x[:n]), np.empty((k, k)), 0
    while True:
        tau = maximise(A, B, x[:n], L, tolerance, noise)
        work += (n + len(W)) ** 2 * (len(S) + 4 * n) + 5000
        place, entering = _best_move(S, Q, Z, ridge, T[:n], L, tau, fixed, n < k)
        if place < 0 or work > min(10**8, 10**3 * k**2 * len(S) + 10**6):
            break
        T[place], x[place], n = entering, 1e-3, max(n, place + 1)
        A, B = _forms(S, Q, Z, ridge, T[:n])
    value = form(A, x[:n]) / form(B, x[:n])
    if not (value > start and form(A, x[:n]) > noise):
        return False, work
    _store(W[j], T[:n], x)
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
def sow(S: Floats, W: Floats, j: int, k: int, fixed: Bools, seeds: Ints, tries: int) -> int:
    """Start row j afresh, by truncated power steps from the first few seeds not yet in use."""
    Q, Z = _deflate(S, W, j)
    p, T, x, best = len(S), np.zeros(k, np.int64), np.zeros(k), -np.inf
    visited, score, left = np.zeros(p), np.zeros(p), tries
    for c in range(len(Q)):
        _add(visited, 1.0, Q[c])
    for turn in range(2 * len(seeds)):
        seed = seeds[turn % len(seeds)]
        if left == 0 or (visited[seed] != 0 and turn < len(seeds)):
            continue
        T[0], x[0], n, left = seed, 1.0, 1, left - 1
        for _ in range(_POWER_STEPS):
            pull = np.zeros(p)
            for a in range(n):
                _add(pull, x[a], S[T[a]])
                pull[T[a]] += 1e-9 * x[a]  # keeps a vector that A sends to zero
            for c in range(len(Q)):
                along = across = 0.0
                for a in range(n):
                    along, across = along + x[a] * Q[c, T[a]], across + x[a] * Z[c, T[a]]
                _add(pull, -along, Z[c])
                _add(pull, -across, Q[c])
            for i in range(p):
                score[i] = np.inf if fixed[i] else abs(pull[i])
            _largest(score, T)
            for a in range(k):
                x[a], n = pull[T[a]] + 1e-30, k
            norm = np.sqrt(_dot(x, x))
            for a in range(k):
                x[a], visited[T[a]] = x[a] / norm, 1.0
        visited[seed] = 1.0
        value = form(_forms(S, Q, Z, 1.0, T)[0], x)
        if value > best + 1e-12:
            best = value
            _store(W[j], T, x)
    return tries * _POWER_STEPS * (k + 10) * p


@kernel
def explained(S: Floats, W: Floats) -> float:
    """Return the variance in the span of the rows."""
    Q, Z = _deflate(S, W, len(W))
    total = 0.0
    for c in range(len(Q)):
        total += 2 * _dot(Q[c], Z[c])
    return total
