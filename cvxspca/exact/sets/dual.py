"""Find the R that makes cost(R) + Σ_t λ_t(S − R'R) least, in compiled code.

Each λ_t is replaced by a soft maximum over a pool of supports, which local search keeps adding
to. The result is only an estimate: an exact search has to confirm it.
"""

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.exact.sets import descent as lbfgs
from cvxspca.exact.sets.pool import Groups, Pool, admit, find_crowded, soft_maximum
from cvxspca.exact.sets.supports import (
    BARRED,
    FREE,
    HELD,
    Lowered,
    climb,
    copy_component,
    lowered,
    mend,
    select,
    sow,
    throw,
)

_STEPS = 12  # between two searches for supports
_CLIMBS, _SEEDS = 8, 4  # in one such search, for each group: from the pool, and from one variable
_WORTH_KEEPING = 6  # a new support may be this many times the smoothing below the top


@kernel
def stock(
    pool: Pool, groups: Groups, M: Lowered, supports: Ints, vectors: Floats, heirs: Ints
) -> None:
    """Fill the pool from vectors that need not keep the rules. Each has a group, or −1 for all."""
    for g in range(len(groups.sizes)):
        T, x = np.empty(groups.sizes[g], np.int64), np.empty(groups.sizes[g])
        for i in range(len(heirs)):
            if heirs[i] == g or heirs[i] < 0:
                mend(M, groups.rules[g], supports[i], vectors[i], T, x)
                admit(pool, M.S, g, T, x, climb(M, groups.rules[g], T, x, 1e-5, int(heirs[i] < 0)))


@kernel
def _add_supports(
    pool: Pool, groups: Groups, M: Lowered, smoothing: float, dice: Floats, seeds: int
) -> None:
    """Climb from the best supports and from single variables."""
    for g in range(len(groups.sizes)):
        k, top, rules, count = groups.sizes[g], pool.tops[g], groups.rules[g], pool.counts[g]
        T, x = np.empty(k, np.int64), np.empty(k)
        appeal, best = np.empty(count), np.empty(min(count, _CLIMBS + seeds // 2), np.int64)
        for i in range(count):
            appeal[i] = pool.values[g, i, 0] + 4 * smoothing * throw(dice)
        select(appeal, best)
        for turn in range(len(best) + seeds):
            if turn < len(best):
                i = best[turn]
                copy_component(pool.supports[g, i, :k], pool.vectors[g, i, 0], T, x)
            else:  # the variables are in order of promise
                seed = int(len(rules) * throw(dice) ** 3)
                if rules[seed] == BARRED:
                    continue
                sow(M, rules, seed, T, x)
            value = climb(M, rules, T, x, 0.02 * smoothing, 2 * k)
            if value > top - _WORTH_KEEPING * smoothing:
                admit(pool, M.S, g, T, x, value)


@kernel
def _cost(groups: Groups, R: Floats, width: float, gradient: Floats) -> tuple[float, float, float]:
    """Sum the largest squared columns of R that a set can use, and write the gradient.

    Columns within `width` of the cut count in part. Return that smooth sum, and estimates of the
    true one from below and above.
    """
    r, n = R.shape
    squares, free, low, high = np.zeros(n), np.empty(n), -1.0, 0.0
    for c in range(r):
        for j in range(n):
            squares[j] += R[c, j] ** 2
    for j in range(n):
        free[j] = squares[j] / width if groups.union[j] == FREE else -1e300
        high = max(high, free[j])
    while high - low > 1e-5:
        cut, count = (low + high) / 2, 0.0
        for j in range(n):
            count += min(max(free[j] - cut, 0.0), 1.0)
        low, high = (cut, high) if count > groups.places else (low, cut)
    cut, below = max(low + 0.5, 0.0), 0.0
    smooth, above = groups.places * low * width, groups.places * cut * width
    for j in range(n):
        share = min(max(free[j] - low, 0.0), 1.0)
        held = squares[j] if groups.union[j] == HELD else 0.0
        smooth += held + share * (free[j] - low - share / 2) * width
        above += held + max(free[j] - cut, 0.0) * width
        below += held + share * squares[j]
        free[j] = 2.0 if groups.union[j] == HELD else 2 * share
    for c in range(r):
        for j in range(n):
            gradient[c, j] = free[j] * R[c, j]
    return smooth, below, above


@kernel
def minimise(
    pool: Pool,
    groups: Groups,
    S: Floats,
    R: Floats,
    smoothing: float,
    cutoff: float,
    precision: float,
    least: float,
    dice: Floats,
    budget: int,
) -> tuple[float, float, int]:
    """Improve R until the bound is below the cutoff, or known to a share of its excess over it.

    No bound is wanted more closely than `least`. Return the estimate of the bound, the smoothing
    that was reached, and the work done, which ends soon after the budget.
    """
    r, n = R.shape
    m = 0
    for copies in groups.copies:
        m += copies
    descent = lbfgs.begin(r * n, 2 * smoothing + 0.01)
    point, gradient = descent.point.reshape(r, n), descent.gradient.reshape(r, n)
    for c in range(r):
        for j in range(n):  # a row of zeros would stay one
            R[c, j] += 0.01 * np.sqrt(smoothing) * (throw(dice) - 0.5)
    work, width = 0, m / (groups.places + m)
    while True:
        for c in range(r):
            for j in range(n):
                point[c, j] = R[c, j]
        lbfgs.resume(descent)
        first = value = high = low = squares = 0.0
        for step in range(3 * _STEPS):
            for c in range(r):
                for j in range(n):
                    R[c, j] = point[c, j]
            soft, least_squares, squares = _cost(groups, R, 4 * width * smoothing, gradient)
            value, low, spent = soft_maximum(pool, groups, R, smoothing, gradient)
            value, low, high = value + soft, low + least_squares, squares
            work += spent + 15 * r * n
            for g in range(len(groups.sizes)):
                high += groups.copies[g] * pool.tops[g]
            first = first if step else value
            fall = lbfgs.advance(descent, value)
            is_low = high < cutoff - m * smoothing
            if fall >= 0 and (step >= _STEPS or is_low or work > budget):
                break
        is_calm = first - value < 0.15 * m * smoothing
        tolerance = max(precision * (high - cutoff), least)
        is_done = high < cutoff or (is_calm and high - low < tolerance)
        if find_crowded(pool, groups, R, smoothing) and is_done:
            soft_maximum(pool, groups, R, smoothing, gradient)
        M = lowered(S, R, groups.nonnegative)
        seeds = _SEEDS * (4 if is_done else 1)
        _add_supports(pool, groups, M, smoothing, dice, seeds)
        rise = squares - high
        for g in range(len(groups.sizes)):
            rise += groups.copies[g] * pool.tops[g]
            work += (_CLIMBS + 4 * seeds) * (groups.sizes[g] + 10) * (n + 100)
        high += rise
        if work > budget or (is_done and (high < cutoff or high - low < tolerance)):
            return high, smoothing, work
        if is_calm and rise < m * smoothing:
            if m * smoothing < 0.05 * least:
                return high, smoothing, work
            smoothing *= 0.4
