"""The bound that multipliers give on one region, whatever their values.

The matrix is bounded by a sum of terms linear_j y_j + square_j y_j². The constraints join that sum
with their prices, and each variable is then maximised by itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxspca.arrays import EPS, Floats, Ints
from cvxspca.certificates.lq.neighbours import Neighbours, gains
from cvxspca.certificates.lq.region import Region
from cvxspca.certificates.lq.scalar import peak, peak_over_norms
from cvxspca.certificates.proof import require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem


@dataclass(frozen=True, eq=False)
class Multipliers:
    """The multipliers of a working set of n variables, all in the units of S."""

    slack: Floats  # n x n: of X ⪰ 0
    levels: Floats  # n: of y_j (r − Σy) = 0
    offsets: Floats  # n x n: of y_i times the limits on y_j
    norm_price: float
    sum_price: float
    budget_price: float
    count_prices: Floats


@dataclass(frozen=True, eq=False)
class Leaf:
    """The proof for one region. Each variable in `near` has a row of `pulls`."""

    working: Ints
    multipliers: Multipliers
    outside_level: float
    near: Ints
    pulls: Floats


class Terms(NamedTuple):
    """Coefficients of y_j and y_j², and the largest number that went into them."""

    linear: Floats
    square: Floats
    size: float


def _over_box(coefficients: Floats, box: Region) -> Floats:
    """Return the maximum of each row's linear function over low ≤ y ≤ high."""
    return np.maximum(coefficients, 0) @ box.high + np.minimum(coefficients, 0) @ box.low


def inside_terms(S: Floats, box: Region, multipliers: Multipliers) -> tuple[Terms, Floats]:
    """Return terms and P ⪰ 0 with x'Sx ≤ Σ terms − x'Px − (levels · y)(r − Σy), all inside."""
    levels, n = multipliers.levels, len(S)
    shares = levels[:, None] + multipliers.offsets
    limit, signs = (shares + shares.T) / 2, np.outer(box.signs, box.signs)
    shortfall = np.where(signs == 0, np.maximum(-limit, 0), 0)
    limit += shortfall
    wanted = S + (multipliers.slack + multipliers.slack.T) / 2
    U = np.where(signs == 0, wanted.clip(-limit, limit), signs * np.minimum(signs * wanted, limit))
    np.fill_diagonal(U, wanted.diagonal())
    P = U - S
    require(np.isfinite(P).all(), "its numbers overflow")
    shift = max(0.0, -np.linalg.eigvalsh(P)[0]) + 8 * n * EPS * np.linalg.norm(P)
    offsets = multipliers.offsets + shortfall
    np.fill_diagonal(offsets, 0)
    linear = box.radius * levels + _over_box(offsets, box)
    size = np.abs(levels).max() + np.abs(offsets).sum(axis=1).max() + np.abs(U).max() + shift
    return Terms(linear, U.diagonal() + shift - levels, size), P + shift * np.eye(n)


class Bounder:
    """Works out bounds for one matrix and one problem."""

    def __init__(self, covariance: Covariance, problem: Problem) -> None:
        self.covariance, self.problem = covariance, problem
        self.neighbours = Neighbours(covariance, problem)

    def outside_terms(self, region: Region, leaf: Leaf, rows: Floats, P: Floats) -> Terms:
        """Charge each variable outside for its row. `rows` are the working set's rows of S."""
        box, entries = region.on(leaf.working), rows.T.copy()
        pushes = leaf.pulls @ P
        entries[leaf.near] -= pushes
        costs = np.zeros(len(entries))
        costs[leaf.near] = np.maximum((pushes * leaf.pulls).sum(axis=1), 0)
        shares = 2 * gains(entries, self.problem) - leaf.multipliers.levels
        levels = shares[:, box.high == region.radius].max(axis=1, initial=leaf.outside_level)
        levels = np.maximum(levels, self.neighbours.floor + costs)
        linear = region.radius * levels + _over_box(shares - levels[:, None], box)
        excess = self.neighbours.excess(levels - costs, region.weights_outside(leaf.working))
        square = self.covariance.diagonal + excess + costs - levels
        reach = np.abs(leaf.pulls).sum(axis=1).max(initial=0)
        size = np.abs(P).max() * reach * (2 + reach) + excess.max()
        return Terms(linear, square, size + len(P) * (levels.max() + np.abs(shares).max()))

    def evaluate(self, region: Region, leaf: Leaf) -> tuple[float, Floats]:
        """Return the bound, and what each variable adds to it."""
        working, prices, covariance = leaf.working, leaf.multipliers, self.covariance
        inside, P = inside_terms(covariance.submatrix(working), region.on(working), prices)
        linear, square, size = self.outside_terms(region, leaf, covariance.rows(working), P)
        linear[working], square[working] = inside.linear, inside.square

        mu, count_prices = max(prices.budget_price, 0.0), np.maximum(prices.count_prices, 0)
        _, numbers, sides = np.reshape(region.counts, (-1, 3)).T
        owner, low, high, counted = region.pieces
        alpha, beta = linear - prices.sum_price, square - prices.norm_price
        peaks = peak(alpha[owner], beta[owner], mu, region.q, low, high)
        peaks += count_prices * sides @ counted
        added = np.maximum.reduceat(peaks, np.searchsorted(owner, np.arange(covariance.p)))

        r = region.radius
        size += inside.size + covariance.scale + abs(prices.norm_price) + abs(prices.sum_price)
        size = r**2 * size + mu * (region.budget + r) + count_prices.sum()
        margin = 32 * (covariance.p + 4) * EPS * size + r**2 * covariance.entry_error
        constant = prices.sum_price * r - count_prices * sides @ numbers + added.sum() + margin
        bound = prices.norm_price + peak_over_norms(mu * region.budget, float(constant), region.q)
        return float(bound + 4 * EPS * size), added
