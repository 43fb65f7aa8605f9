"""Limited-memory BFGS for compiled callers, which evaluate the function themselves.

The caller writes the gradient at `point`, calls `advance` with the value, and evaluates again.
"""

from typing import Final, NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.jit import kernel
from cvxspca.exact.sets.supports import dot

_MEMORY = 12

# Entries of Descent.state.
_VALUE: Final = 0  # at the last point that was accepted
_SLOPE: Final = 1  # from there to the point on trial; 0 if there is none
_PAIRS: Final = 2
_SCALE: Final = 3


class Descent(NamedTuple):
    """The point to evaluate, and what is remembered of the way there."""

    point: Floats
    gradient: Floats
    accepted: Floats  # the point, and its gradient
    moves: Floats
    changes: Floats
    curvatures: Floats
    state: Floats


@kernel
def begin(size: int, scale: float) -> Descent:
    """Start at zero, with `scale` for the inverse of the curvature."""
    state = np.zeros(4)
    state[_SCALE] = scale
    moves, changes = np.zeros((_MEMORY, size)), np.zeros((_MEMORY, size))
    vectors = np.zeros(size), np.zeros(size), np.zeros((2, size))
    return Descent(*vectors, moves, changes, np.zeros((2, _MEMORY)), state)


@kernel
def resume(descent: Descent) -> None:
    """Take the next value as it comes, since the function has changed."""
    descent.state[_SLOPE] = 0.0


@kernel
def advance(descent: Descent, value: float) -> float:
    """Move to the next point. Return the fall that it promises, or −1 if it is a step back."""
    x, gradient, accepted, moves, changes, curvatures, state = descent
    size, slope = len(x), state[_SLOPE]
    if slope < 0 and not value <= state[_VALUE] + 1e-4 * slope:
        share = -slope / (2 * (value - state[_VALUE] - slope))
        share = min(share, 0.5) if share > 0.1 else 0.1
        for i in range(size):
            x[i] = accepted[0, i] + share * (x[i] - accepted[0, i])
        state[_SLOPE] *= share if slope < -1e-13 else 0.0
        return -1.0
    bend = squares = 0.0
    for i in range(size if slope < 0 else 0):
        bend += (x[i] - accepted[0, i]) * (gradient[i] - accepted[1, i])
        squares += (gradient[i] - accepted[1, i]) ** 2
    if bend > 1e-4 * squares * state[_SCALE]:
        h = int(state[_PAIRS]) % _MEMORY
        for i in range(size):
            moves[h, i], changes[h, i] = x[i] - accepted[0, i], gradient[i] - accepted[1, i]
        curvatures[0, h], state[_SCALE] = bend, bend / squares
        state[_PAIRS] += 1
    elif slope < 0:  # the function is concave here, so stride out
        state[_PAIRS], state[_SCALE] = 0, 3 * state[_SCALE]
    for i in range(size):
        accepted[0, i], accepted[1, i], x[i] = x[i], gradient[i], gradient[i]
    way, pairs = x, int(state[_PAIRS])
    oldest = max(0, pairs - _MEMORY)
    for age in range(pairs - 1, oldest - 1, -1):
        h = age % _MEMORY
        curvatures[1, h] = weight = dot(way, moves[h]) / curvatures[0, h]
        for i in range(size):
            way[i] -= weight * changes[h, i]
    for i in range(size):
        way[i] *= state[_SCALE]
    for age in range(oldest, pairs):
        h = age % _MEMORY
        weight = curvatures[1, h] - dot(way, changes[h]) / curvatures[0, h]
        for i in range(size):
            way[i] += weight * moves[h, i]
    fall, length = dot(way, gradient), min(1.0, 0.3 / np.sqrt(dot(way, way) + 1e-300))
    for i in range(size):
        x[i] = accepted[0, i] - length * way[i]
    state[_VALUE], state[_SLOPE] = value, -length * fall
    return fall
