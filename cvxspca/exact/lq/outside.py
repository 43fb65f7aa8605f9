"""Extend the multipliers of a working set to a proof for all the variables.

Nothing here affects validity. A poor choice only makes a variable join the working set.
"""

from dataclasses import dataclass, replace

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers, inside
from cvxspca.certificates.lq.region import Region
from cvxspca.exact.lq.pulls import best_pulls

_GRID = np.geomspace(1e-3, 1 - 1e-9, 160)  # magnitudes, as shares of the radius
_GRID_ERROR = 6e-4  # the share of a charge that can be missed between its points
# Levels for the pairs outside, and limits for a pull, as shares of the highest level that is free.
_LEVELS = (0.99, 0.97, 0.92, 0.85, 0.75, 0.6, 0.4, 0.2)
_LIMITS = np.array([8, 4, 2.5, 1.8, 1.4, 1.2, 1.1, 1.05, 1.02, 1, *_LEVELS])
_NEAR = (40, 400)  # the most variables that are bounded by an eigenvalue: at first, and if need be


@dataclass(frozen=True, eq=False)
class CompletedLeaf:
    """A leaf, how far the variables outside are from adding nothing, and each one's blame."""

    leaf: Leaf
    overshoot: float
    blame: Floats


def complete(
    bounder: Bounder, region: Region, working: Ints, prices: Multipliers, room: float
) -> CompletedLeaf:
    """Choose the level for the pairs outside, the near variables and their pulls.

    The bound may rise by `room`. That buys curvature: in P, for the pulls to lean on, and in each
    variable's own term, to absorb the solver's error.
    """
    slack, p = prices.slack + 0.7 * room * np.eye(len(working)), bounder.covariance.p
    prices = prices._replace(slack=slack, norm_price=prices.norm_price + room)
    if len(working) == p:
        return CompletedLeaf(Leaf.bare(working, prices), 0.0, np.zeros(p))
    outside, tried = _Outside(bounder, region, working, prices), []
    for most in _NEAR:
        overshoot = np.inf
        for level in _LEVELS:
            tried.append(found := outside.attempt(level, most))
            if found.overshoot <= 0:
                return found
            if not found.overshoot < overshoot:
                break
            overshoot = found.overshoot
        if len(found.leaf.near) < most:
            break
    # The overshoot counts once in the norm's price, but otherwise once for every variable.
    best = min(tried, key=lambda found: found.overshoot)
    prices = best.leaf.multipliers
    prices = prices._replace(norm_price=prices.norm_price + best.overshoot)
    return replace(best, leaf=replace(best.leaf, multipliers=prices))


class _Outside:
    """A variable that may be zero adds y (linear + (diagonal − level) y − paid(y)) to the bound."""

    def __init__(
        self, bounder: Bounder, region: Region, working: Ints, prices: Multipliers
    ) -> None:
        covariance, r = bounder.covariance, region.radius
        self.bounder, self.box = bounder, region.on(working)
        self.entries = covariance.rows(working).T
        rows, P, shift = inside(covariance.submatrix(working), self.box, prices)
        nu = prices.norm_price + shift

        thresholds, _, sides = region.count_table
        self.y = y = np.concatenate([r * _GRID, thresholds, thresholds * (1 - 1e-9)])
        bonus = np.maximum(prices.count_prices, 0) * sides @ np.less_equal.outer(thresholds, y)
        spent = max(prices.budget_price, 0) * y**region.q - bonus
        self.paid = prices.sum_price + nu * y + (spent - _GRID_ERROR * np.abs(spent)) / y
        variance = np.delete(covariance.diagonal, working).max()
        self.highest = max(((self.paid - variance * y) / (r - y)).min(), 1e-6 * covariance.scale)

        # A solver leaves unused what the idle variables of the working set could add to P.
        unused = (
            self.allowed(rows.linear, rows.levels) - covariance.diagonal[working] - P.diagonal()
        )
        self.P = P + np.diag(np.maximum(unused, 0) * (self.box.low == 0))
        self.bare = Leaf.bare(working, prices._replace(slack=self.P, norm_price=nu))

    def allowed(self, linear: Floats, levels: Floats) -> Floats:
        """Return the largest diagonal entry with which a variable adds nothing."""
        return np.asarray(((self.paid - linear[:, None]) / self.y).min(axis=1) + levels)

    def attempt(self, level: float, most: int) -> CompletedLeaf:
        """Complete the leaf with one level, and at most so many near variables."""
        bounder, diagonal = self.bounder, self.bounder.covariance.diagonal
        leaf = replace(self.bare, outside_level=level * self.highest)
        rows, _, excess = bounder.outside(self.box, leaf, self.P)
        need = diagonal + excess - self.allowed(rows.linear, rows.levels)
        involved = (excess > 0) | (rows.levels > leaf.outside_level) | (need > 0)
        involved[leaf.working] = False
        near = np.flatnonzero(involved)[np.argsort(-need[involved])[:most]]

        limits = self.highest * _LIMITS[level <= _LIMITS]
        # A pull costs its own diagonal entry, and about as much again in those of its neighbours.
        worth = self.allowed(self.box.radius * limits, limits) / 2
        entries, levels = np.ascontiguousarray(self.entries[near]), leaf.multipliers.levels
        pulls = best_pulls(self.P, entries, levels, limits, worth, bounder.neighbours.nonnegative)
        leaf = replace(leaf, near=near, pulls=pulls)

        rows, left, excess = bounder.outside(self.box, leaf, self.P)
        ceilings = self.allowed(rows.linear, rows.levels) - excess
        blame = diagonal - ceilings
        blame[leaf.working] = blame[near] = -np.inf
        # A variable that is far over by itself must not hide the others.
        hopeless = 0.1 * self.highest
        clipped = np.maximum(ceilings[near], left.diagonal() - hopeless)
        values, vectors = np.linalg.eigh(left - np.diag(clipped))
        top = values.max(initial=-np.inf) + hopeless * np.count_nonzero(clipped > ceilings[near])
        overshoot = max(top, blame.max())
        blame[near] = vectors**2 @ np.maximum(values, 0)
        return CompletedLeaf(replace(leaf, ceilings=clipped), overshoot, blame)
