"""The best X = xx' nearby, by a soft-thresholded power iteration. Often it is the optimum."""

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.base.jit import kernel
from cvxspca.base.threads import one_thread
from cvxspca.covariance import Covariance
from cvxspca.sdp.working_sets.l1_program import L1Point, L1Program

_ROUNDS = 12
_WORK = 10**8  # multiplications in one call of the kernel


@kernel
def _soft_threshold(g: Floats, budget: float, penalty: float, x: Floats) -> float:
    """Set x to the unit vector that maximises 2g'x − penalty ‖x‖₁² within the budget on ‖x‖₁²."""
    low, high = 0.0, 0.0
    for i in range(len(g)):
        high = max(high, abs(g[i]))
    for _ in range(48):
        tau, l1, squares = (low + high) / 2, 0.0, 0.0
        for i in range(len(g)):
            part = abs(g[i]) - tau if abs(g[i]) > tau else 0.0
            l1 += part
            squares += part * part
        if l1 * l1 > budget * squares if budget else penalty * l1 > tau * squares**0.5:
            low = tau
        else:
            high = tau
    squares = 0.0
    for i in range(len(g)):
        x[i] = g[i] - min(max(g[i], -low), low)
        squares += x[i] * x[i]
    for i in range(len(g)):
        x[i] /= squares**0.5 if squares > 0 else 1.0
    return low


@kernel
def _iterate(S: Floats, x: Floats, budget: float, penalty: float, steps: int, g: Floats) -> float:
    """Improve x in place, for S with entries of order one, and return the last threshold."""
    last, shift, tau = -np.inf, 0.01, 0.0
    for step in range(steps):
        for j in range(len(x)):
            g[j] = 0.0
        for i in range(len(x)):
            if x[i] != 0:
                for j in range(len(x)):
                    g[j] += S[i, j] * x[i]
        value, l1 = 0.0, 0.0
        for j in range(len(x)):
            value += g[j] * x[j]
            l1 += abs(x[j])
        # Every step is an ascent once S + shift I is positive semidefinite.
        shift = max(shift, -2 * value)
        value -= penalty * l1 * l1
        if value < last - 1e-12:
            shift = 2 * shift + 0.1
        elif value < last + 1e-14:
            break
        last = value if step else last  # the start need not be feasible
        for j in range(len(x)):
            g[j] += shift * x[j]
        tau = _soft_threshold(g, budget, penalty, x)
    return tau


@one_thread()
def ascend(
    covariance: Covariance,
    program: L1Program,
    support: Ints,
    x: Floats,
    limit: int,
    monitor: Monitor,
) -> L1Point:
    """Climb from the non-zero entries x at `support`, with at most `limit` variables at a time."""
    scale, tau = covariance.scale or 1.0, 0.0
    for attempt in range(_ROUNDS):
        pull = np.abs(x @ covariance.rows(support))
        pull[support] = 0
        if attempt and (pull.max() <= tau or len(support) == limit or monitor.stop):
            break
        pull[support] = np.inf
        pool = np.sort(largest(pull, min(limit, 3 * len(support) + 3 * int(program.budget) + 40)))
        S, spread = covariance.submatrix(pool), np.zeros(len(pool))
        spread[np.searchsorted(pool, support)] = x / np.linalg.norm(x)
        steps = min(2000, max(20, _WORK // S.size))
        terms = program.budget, program.penalty / scale
        tau = scale * _iterate(S / scale, spread, *terms, steps, np.empty(len(pool)))
        if spread.any():
            support, x = pool[spread != 0], spread[spread != 0]
    level = tau / np.abs(x).sum() if program.budget else program.penalty
    U = level * np.outer(np.sign(x), np.sign(x))
    factor = x[:, None] / np.linalg.norm(x)
    return program.point(support, covariance.submatrix(support), factor, U, level)
