"""Find a good disjoint set from a rough one, in compiled code.

The components are the rows of U, and each variable has at most one owner.
"""

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.exact.sets.supports import BARRED, HELD, Lowered, climb, lowered, mend, select


@kernel
def _settle(M: Lowered, rules: Ints, size: int, U: Floats, t: int, keep: int) -> float:
    """Improve row t on the variables that the others leave, one of which may be `keep`."""
    n, room = len(rules), 0
    own, sizes = rules.copy(), np.empty(n)
    for s in range(len(U)):
        for j in range(n if s != t else 0):
            own[j] = BARRED if U[s, j] != 0 else own[j]
    for j in range(n):
        own[j] = HELD if j == keep else own[j]
        room, sizes[j] = room + (own[j] != BARRED), abs(U[t, j])
    T, x = np.empty(min(room, size), np.int64), np.empty(min(room, size))
    select(sizes, T if room else np.empty(1, np.int64))
    for a in range(len(T)):
        x[a] = U[t, T[a]]
    for j in range(n):
        U[t, j] = 0.0
    if not room:
        return -np.inf
    mend(M, own, T, x, T, x)
    value = climb(M, own, T, x, 1e-13, 2 * size)
    for a in range(len(T)):
        U[t, T[a]] = x[a] if abs(x[a]) > 1e-10 else 0.0
    return value


@kernel
def _used(row: Floats, die: float) -> int:
    """Return the variable that a number in [0, 1) picks from those of a row."""
    count = 0
    for j in range(len(row)):
        count += row[j] != 0
    left = int(die * count)
    for j in range(len(row)):
        left -= row[j] != 0
        if left < 0:
            return j
    return 0


@kernel
def separate(
    S: Floats, rules: Ints, sizes: Ints, nonnegative: bool, T: Ints, X: Floats, dice: Floats
) -> Floats:
    """Return disjoint rows, of which one is zero if no variable was left for it.

    A shared variable goes to its largest loading. Then each row of `dice` picks a trade: one
    component takes a variable from another, which makes up for it as well as it can.
    """
    m, n = rules.shape
    none = n  # no variable has this number
    U, values, M = np.zeros((m, n)), np.empty(m), lowered(S, np.zeros((0, n)), nonnegative)
    for t in range(m):
        for a in range(sizes[t]):
            j, is_largest = T[t, a], True
            for s in range(t):
                is_largest &= abs(U[s, j]) < abs(X[t, a])
            for s in range(t + 1 if is_largest else 0):
                U[s, j] = X[t, a] if s == t else 0.0
    for turn in range(2 * m):
        values[turn % m] = _settle(M, rules[turn % m], sizes[turn % m], U, turn % m, none)
    before = np.empty((2, n))
    for trade in range(len(dice) if m > 1 else 0):
        t = trade % m
        s = (t + 1 + int(dice[trade, 0] * (m - 1))) % m
        taken, given, held = _used(U[s], dice[trade, 1]), _used(U[t], dice[trade, 2]), 0
        for j in range(n):
            before[0, j], before[1, j], held = U[t, j], U[s, j], held + (rules[t, j] == HELD)
        if rules[t, taken] == BARRED or held == sizes[t] or U[s, taken] == 0:
            continue
        U[s, taken] = 0.0
        if dice[trade, 2] * 1000 % 1 < 0.5 and rules[s, given] != BARRED:
            U[t, given], U[s, given] = 0.0, 1e-3
        _settle(M, rules[t], sizes[t], U, t, taken)
        second = _settle(M, rules[s], sizes[s], U, s, none)
        first = _settle(M, rules[t], sizes[t], U, t, none)
        if first + second > values[t] + values[s] + 1e-12:
            values[t], values[s] = first, second
            continue
        for j in range(n):
            U[t, j], U[s, j] = before[0, j], before[1, j]
    return U
