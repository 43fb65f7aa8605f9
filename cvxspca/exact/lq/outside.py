"""Extend the multipliers of a working set to a proof for all the variables.

Nothing here affects validity. A poor choice only makes a variable join the working set.
"""

from dataclasses import replace

import numpy as np

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers
from cvxspca.certificates.lq.neighbours import gains
from cvxspca.certificates.lq.region import Region
from cvxspca.jit import kernel

_GRID = np.geomspace(1e-3, 0.99, 40)
_LEVEL_SHARES = (0.98, 0.95, 0.9, 0.8, 0.6)
_ROOM_FOR_SLACK = 0.7
_LIMIT_SHARE = 0.6
_DEAREST_PULL = 0.3


class _Allowance:
    """The highest level at which a variable outside adds nothing, given its other square term."""

    def __init__(self, region: Region, prices: Multipliers, least: float, most: float) -> None:
        thresholds, _, sides = np.reshape(region.counts, (-1, 3)).T
        r = region.radius
        y = np.concatenate([r * _GRID, thresholds, thresholds * (1 - 1e-9)])
        bonus = np.maximum(prices.count_prices, 0) * sides @ np.less_equal.outer(thresholds, y)
        # The variable adds y · (level (r − y) + square · y − paid).
        paid = prices.sum_price + prices.norm_price * y
        paid += (prices.budget_price * y**region.q - bonus) / y
        self._squares = np.linspace(least, most, 48)
        self._levels = ((paid - np.outer(self._squares, y)) / (r - y)).min(axis=1)

    def __call__(self, squares: Floats) -> Floats:
        return np.interp(squares, self._squares, self._levels)


def complete(
    bounder: Bounder, region: Region, working: Ints, prices: Multipliers, room: float
) -> Leaf:
    """Choose the level for pairs of outside variables, and pulls for the rows that need them.

    The bound may rise by `room`, which buys curvature for the outside variables to lean on.
    """
    covariance, neighbours, n = bounder.covariance, bounder.neighbours, len(working)
    slack = prices.slack + _ROOM_FOR_SLACK * room * np.eye(n)
    prices = replace(prices, slack=slack, norm_price=prices.norm_price + room)
    if n == covariance.p:
        return Leaf(working, prices, 0.0, np.arange(0), np.zeros((0, n)))
    weights = region.weights_outside(working)
    outside = np.flatnonzero(weights)
    own, size = covariance.diagonal[outside], abs(prices.norm_price)
    allowance = _Allowance(region, prices, own.min(), max(own.max(), prices.norm_price) + size)
    highest = max(float(allowance(own).min()), 0.0)

    fewest = np.inf
    for share in _LEVEL_SHARES:
        excess = neighbours.excess(np.maximum(share * highest, neighbours.floor), weights)
        allowed = allowance(own + excess[outside])
        short = (share * highest - allowed).clip(0, highest)
        if (shortfall := short.sum() + 1e-3 * highest * np.count_nonzero(short)) < fewest:
            fewest, level, limits = shortfall, share * highest, allowed
        if fewest == 0:
            break
    limits = level + _LIMIT_SHARE * np.maximum(limits - level, 0)
    entries = covariance.rows(working).T[outside]
    near = (2 * gains(entries, bounder.problem) - prices.levels).max(axis=1) > limits
    pulls = _pulls(
        np.ascontiguousarray(slack),
        np.ascontiguousarray(entries[near]),
        prices.levels.copy(),
        limits[near],
        _DEAREST_PULL * (highest + 1e-3 * size),
        bounder.problem.nonnegative,
    )
    return Leaf(working, prices, level, outside[near], pulls)


@kernel
def _pulls(
    P: Floats, entries: Floats, levels: Floats, limits: Floats, dearest: float, nonnegative: bool
) -> Floats:
    """For each row s, minimise v'Pv subject to 2|s − Pv| − levels ≤ limit.

    That is the dual of a lasso, solved by coordinate descent. A limit that costs more than
    `dearest` is raised.
    """
    pulls = np.zeros(entries.shape)
    for j in range(len(entries)):
        v, left, limit, rise = pulls[j], entries[j].copy(), limits[j], dearest / 16
        for _ in range(12):
            moved, cost = 0.0, 0.0
            for _ in range(25):
                moved = _sweep(P, v, left, levels, limit, nonnegative)
                if moved < 1e-3 * dearest:
                    break
            for k in range(len(v)):
                cost += v[k] * (entries[j, k] - left[k])
            if cost <= dearest and moved < 1e-2 * dearest:
                break
            limit, rise = limit + rise, 1.6 * rise
    return pulls


@kernel
def _sweep(
    P: Floats, v: Floats, left: Floats, levels: Floats, limit: float, nonnegative: bool
) -> float:
    """Update each entry of v, and with it left = s − Pv. Return the largest change in left."""
    moved = 0.0
    for k in range(len(v)):
        if not P[k, k] > 0:
            continue
        free, room = left[k] + P[k, k] * v[k], max(limit + levels[k], 0.0) / 2
        over = max(free - room, 0.0) - (0.0 if nonnegative else max(-free - room, 0.0))
        change = over / P[k, k] - v[k]
        if change != 0:
            v[k] += change
            moved = max(moved, abs(change) * P[k, k])
            for i in range(len(v)):
                left[i] -= change * P[k, i]
    return moved
