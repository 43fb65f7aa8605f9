"""Compiled local search for one component on S − R'R, a matrix that is never formed.

A component is a support T with loadings x. The best component of S has a variance near 1.
"""

from typing import Final, NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.jit import kernel

# What a component may do with a variable.
BARRED: Final = -1
FREE: Final = 0
HELD: Final = 1

_ENTRANTS, _TRIALS = 5, 3  # variables that a swap considers, and swaps that it tries


class Lowered(NamedTuple):
    """The matrix S − R'R, for an R with few rows."""

    S: Floats
    R: Floats
    diagonal: Floats
    nonnegative: bool


@kernel
def lowered(S: Floats, R: Floats, nonnegative: bool) -> Lowered:
    """Work out the diagonal."""
    diagonal = np.empty(len(S))
    for j in range(len(S)):
        diagonal[j] = S[j, j]
    for c in range(len(R)):
        for j in range(len(S)):
            diagonal[j] -= R[c, j] ** 2
    return Lowered(S, R, diagonal, nonnegative)


@kernel
def dot(first: Floats, second: Floats) -> float:
    """Return the inner product, over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def throw(dice: Floats) -> float:
    """Return the next of some evenly spread numbers in [0, 1)."""
    dice[0] = (dice[0] + 0.6180339887498949) % 1.0
    return float(dice[0])


@kernel
def copy_component(T: Ints, x: Floats, to_T: Ints, to_x: Floats) -> None:
    """Copy a support and its loadings."""
    for a in range(len(T)):
        to_T[a], to_x[a] = T[a], x[a]


@kernel
def gather(S: Floats, T: Ints, block: Floats) -> None:
    """Copy the principal submatrix on T."""
    for a in range(len(T)):
        for b in range(len(T)):
            block[a, b] = S[T[a], T[b]]


@kernel
def ascend(
    block: Floats,
    R: Floats,
    T: Ints,
    x: Floats,
    nonnegative: bool,
    accuracy: float,
    floor: float,
    scratch: Floats,
) -> float:
    """Move x to the best on T by conjugate gradients, unless it stays below the floor anyway.

    `block` is S on T, and `scratch` has three rows more than R. Return the value.
    """
    k, r = len(T), len(R)
    pull, way, image = r, r + 1, r + 2
    norm = 1 / np.sqrt(dot(x, x))
    for a in range(k):
        for c in range(r):
            scratch[c, a] = R[c, T[a]]
        scratch[way, a], scratch[pull, a], x[a] = norm * x[a], 0.0, 0.0
    value, before, reach = 0.0, 0.0, np.inf
    for step in range(12 + k):
        for a in range(k):
            total = 0.0
            for b in range(k):
                total += block[a, b] * scratch[way, b]
            scratch[image, a] = total
        for c in range(r):
            total = 0.0
            for a in range(k):
                total += scratch[c, a] * scratch[way, a]
            for a in range(k):
                scratch[image, a] -= total * scratch[c, a]
        # Turn x towards the way, which is orthogonal to it, as far as is best.
        length = cross = far = 0.0
        for a in range(k):
            length += scratch[way, a] ** 2
            cross += scratch[image, a] * x[a]
            far += scratch[image, a] * scratch[way, a]
        keep, turn = 0.0, 1.0
        if step:
            half = (value - far / length) / 2
            root = np.sqrt(half * half + cross * cross / length)
            slope = cross / length / (half + root) if half > 0 else (root - half) / cross
            slope = min(slope, reach, 1e50)
            keep = 1 / np.sqrt(1 + slope * slope * length)
            turn = slope * keep
        value = norm = 0.0
        for a in range(k):
            x[a] = keep * x[a] + turn * scratch[way, a]
            scratch[pull, a] = keep * scratch[pull, a] + turn * scratch[image, a]
            value, norm = value + x[a] * scratch[pull, a], norm + x[a] ** 2
        value, norm = value / norm, 1 / np.sqrt(norm)  # or rounding error would feed on itself
        squares = along = 0.0
        for a in range(k):
            x[a], scratch[pull, a] = norm * x[a], norm * scratch[pull, a]
            scratch[image, a] = scratch[pull, a] - value * x[a]
            if nonnegative and x[a] < 1e-12:
                x[a], scratch[image, a] = 0.0, max(scratch[image, a], 0.0)
            squares += scratch[image, a] ** 2
            along += scratch[way, a] * x[a]
        if not squares > 0.02 * accuracy or value + 20 * squares < floor:
            break
        memory, before = squares / before if step and not nonnegative else 0.0, squares
        for a in range(k):
            scratch[way, a] = scratch[image, a] + memory * (scratch[way, a] - along * x[a])
        reach = np.inf
        for a in range(k if nonnegative else 0):
            if scratch[way, a] < 0:
                reach = min(reach, -x[a] / scratch[way, a])
    return value


@kernel
def _pull(M: Lowered, T: Ints, x: Floats, y: Floats) -> None:
    """Write y = (S − R'R)x."""
    S, R = M.S, M.R
    for j in range(len(y)):
        y[j] = 0.0
    for a in range(len(T)):
        i, weight = T[a], x[a]
        for j in range(len(y)):
            y[j] += weight * S[i, j]
    for c in range(len(R)):
        along = 0.0
        for a in range(len(T)):
            along += x[a] * R[c, T[a]]
        for j in range(len(y) if along else 0):
            y[j] -= along * R[c, j]


@kernel
def select(score: Floats, chosen: Ints) -> None:
    """Fill `chosen` with the positions of the largest scores, the largest first."""
    least, last = -np.inf, len(chosen) - 1
    for j in range(len(score)):
        if j <= last or score[j] > least:
            a = min(j, last)
            while a > 0 and score[j] > score[chosen[a - 1]]:
                chosen[a] = chosen[a - 1]
                a -= 1
            chosen[a] = j
            least = score[chosen[min(j, last)]]


@kernel
def mend(M: Lowered, rules: Ints, from_T: Ints, from_x: Floats, T: Ints, x: Floats) -> None:
    """Keep as much of a sparse vector as the rules allow, and fill up where it pulls hardest."""
    y, score = np.empty(len(rules)), np.empty(len(rules))
    _pull(M, from_T, from_x, y)
    for j in range(len(y)):
        score[j], y[j] = y[j] if M.nonnegative else abs(y[j]), 0.3 * y[j]
    for a in range(len(from_T)):
        if from_x[a] != 0:
            score[from_T[a]], y[from_T[a]] = 1e6 + abs(from_x[a]), from_x[a]
    _truncate(rules, M.nonnegative, score, y, T, x)


@kernel
def sow(M: Lowered, rules: Ints, seed: int, T: Ints, x: Floats) -> None:
    """Make a component by truncated power steps from one variable."""
    y, score = np.empty(len(rules)), np.empty(len(rules))
    for a in range(len(T)):
        T[a], x[a] = seed, a == 0
    for _ in range(3):
        _pull(M, T, x, y)
        for a in range(len(T)):
            y[T[a]] += 0.1 * x[a]
        for j in range(len(y)):
            score[j] = y[j] if M.nonnegative else abs(y[j])
        _truncate(rules, M.nonnegative, score, y, T, x)


@kernel
def _truncate(rules: Ints, nonnegative: bool, score: Floats, y: Floats, T: Ints, x: Floats) -> None:
    """Cut y to a unit vector on the variables that the rules allow and the scores prefer."""
    for j in range(len(y)):
        score[j] = score[j] if rules[j] == FREE else rules[j] * 1e300
    select(score, T)
    for a in range(len(T)):
        x[a] = (max(y[T[a]], 0.0) if nonnegative else y[T[a]]) + 1e-13
    norm = 1 / np.sqrt(dot(x, x))
    for a in range(len(T)):
        x[a] *= norm


@kernel
def _rise(value: float, cross: float, other: float) -> float:
    """Return the larger eigenvalue of [[value, cross], [cross, other]]."""
    return float((value + other) / 2 + np.sqrt((value - other) ** 2 / 4 + cross * cross))


@kernel
def climb(M: Lowered, rules: Ints, T: Ints, x: Floats, accuracy: float, swaps: int) -> float:
    """Improve a component by at most so many swaps of one variable, and return its value."""
    S, R, diagonal = M.S, M.R, M.diagonal
    n, k, signed = len(rules), len(T), M.nonnegative
    block, scratch = np.empty((k, k)), np.empty((len(R) + 3, k))
    y, gain, trial = np.empty(n), np.empty(n), np.empty(k)
    entrants = np.empty(min(_ENTRANTS, n), np.int64)
    worth, order = np.empty(len(entrants) * k), np.empty(min(_TRIALS, k * len(entrants)), np.int64)
    gather(S, T, block)
    value = ascend(block, R, T, x, signed, accuracy, -np.inf, scratch)
    for _ in range(swaps):
        _pull(M, T, x, y)
        for j in range(n):
            rise = _rise(value, max(y[j], 0.0) if signed else y[j], diagonal[j])
            gain[j] = -np.inf if rules[j] == BARRED else rise
        for a in range(k):
            gain[T[a]] = -np.inf
        select(gain, entrants)
        # Rate each swap by the best mix of the new variable with what is left of x.
        for a in range(k):
            i, rest = T[a], max(1 - x[a] ** 2, 1e-9)
            left = (value - x[a] * (2 * y[i] - x[a] * diagonal[i])) / rest if k > 1 else -1e9
            for e in range(len(entrants)):
                j = entrants[e]
                cross = y[j] - x[a] * S[i, j]
                for c in range(len(R)):
                    cross += x[a] * R[c, i] * R[c, j]
                cross = (max(cross, 0.0) if signed else cross) / np.sqrt(rest)
                is_allowed = gain[j] > -np.inf and rules[i] != HELD
                rise = _rise(min(left, value), cross, diagonal[j])
                worth[e * k + a] = rise if is_allowed else -np.inf
        select(worth, order)
        before = value
        for pair in order:
            if value > before or worth[pair] < value - 0.05:
                break
            a, j = int(pair % k), entrants[pair // k]
            leaving, T[a] = T[a], j
            for b in range(k):
                trial[b] = x[b]
                block[a, b] = block[b, a] = S[j, T[b]]
            lean = (max(y[j], 0.0) if signed else y[j]) / max(value - diagonal[j], 1e-2)
            trial[a] = lean + 1e-3
            found = ascend(block, R, T, trial, signed, accuracy, value, scratch)
            if found > value + accuracy:
                value = found
                copy_component(T, trial, T, x)
                continue
            T[a] = leaving
            for b in range(k):
                block[a, b] = block[b, a] = S[leaving, T[b]]
        if value == before:
            break
    return value
