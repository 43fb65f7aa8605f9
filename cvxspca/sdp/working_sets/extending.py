"""Choose the multipliers of the variables outside a working set, so that λmax(M) stays low.

`lifted.extension` names the parts. Nothing here affects validity: a poor choice only makes a
variable join the working set.
"""

from dataclasses import dataclass

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.base.spectrum import SPARE, leading, leading_values
from cvxspca.certificates.lifted.core import excess
from cvxspca.certificates.proof import Arrays
from cvxspca.covariance import Covariance
from cvxspca.lifted.extension import Extension, joined

_MOST_NEAR = 1200
_FAR_QUANTILE, _FAR_SHARE = 0.97, 0.9  # this share of what a variance at this quantile can spare
_FIRST_SHARE = 0.7
_FORESIGHT = 1.5  # a far row costs more as its neighbours become near, so it joins them early
_STEPS, _CHECK_EVERY = 1000, 5
_PATIENCE = 60  # steps in which λmax(M) may fail to fall by a fifth of its excess
_STEP = 0.6  # below 1, since a box and a row may move the same entry
_TIE, _FIRST_WEIGHT = 1e-3, 3.0  # in multiples of the largest entry of S
_MOST_PAIRS = 40
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Extended:
    """A proof, an estimate of how far it raises λmax(M), and each variable's share of the blame."""

    kind: str
    arrays: Arrays
    rise: float
    blame: Floats


def extend(
    covariance: Covariance, active: Ints, terms: Extension, headroom: float, monitor: Monitor
) -> Extended:
    """Extend the multipliers on `active`, and try to raise the bound by less than `headroom`.

    A variable whose row of M can be zero at a common level is far. The others are near, and get
    gradient steps.
    """
    near = _Near(covariance, active, terms)
    spare = near.ceiling - covariance.diagonal
    common = np.quantile(np.delete(spare, active), 1 - _FAR_QUANTILE, keepdims=True)
    far_level = float(_affordable(terms, common, _FAR_SHARE, covariance.scale)[0])
    rise = 0.0
    while rise <= headroom:
        far = np.delete(np.arange(covariance.p), near.core)
        limits = terms.box(np.array([far_level]), np.append(near.levels, far_level))[0][0]
        left = excess(covariance, near.core, far, limits[:-1], limits[-1])
        over, soon = (
            terms.cost(np.full(len(far), far_level), factor * left) - spare[far]
            for factor in (1, _FORESIGHT)
        )
        if not terms.sells_rows:
            over = soon = np.maximum(over, left)
        count = min(int((soon > 0).sum()), _MOST_NEAR + len(active) - len(near.core))
        if not (over > 0).any() or count == 0 or monitor.stop:
            rise = max(rise, over.max(initial=0))
            break
        near.add(far[largest(soon, count)])
        rise = near.descend(headroom, monitor)
    blame = np.zeros(covariance.p)
    blame[near.core] = near.blame
    kind, arrays = terms.proof(near.core, near.S, near.shrunk, near.rows, near.levels, far_level)
    return Extended(kind, arrays, rise, blame)


def _affordable(terms: Extension, spare: Floats, share: float, scale: float) -> Floats:
    """Return the highest levels that use this share of what can be spared above the least cost."""
    grid = scale * np.append(0, np.geomspace(1e-4, 4, 100))
    costs = terms.cost(grid, np.zeros(len(grid)))
    cheapest = len(grid) - 1 - costs[::-1].argmin()
    budget = costs[cheapest] + share * np.maximum(spare - costs[cheapest], 0)
    low, high = np.full(len(spare), grid[cheapest]), np.full(len(spare), grid[-1])
    for _ in range(25):
        middle = (low + high) / 2
        fits = terms.cost(middle, np.zeros(len(spare))) <= budget
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    return low


class _Near:
    """The multipliers of the near variables, which follow the working set in `core`."""

    def __init__(self, covariance: Covariance, active: Ints, terms: Extension) -> None:
        self.covariance, self.terms, self.n = covariance, terms, len(active)
        self.core, self.levels, self.S = active, terms.levels, covariance.submatrix(active)
        self.shrunk = self.rows = np.zeros((0, self.n))
        self.blame = np.zeros(self.n)
        values, vectors = np.linalg.eigh(terms.residual)
        self.ceiling, self.V = max(float(values[-1]), terms.floor), vectors[:, ::-1]
        # The solution spans the top eigenvectors, to which every further row must be orthogonal.
        rank = max(1, int((values > self.ceiling - _TIE * covariance.scale).sum()))
        self.weights = np.full(rank, _FIRST_WEIGHT * covariance.scale)

    def add(self, variables: Ints) -> None:
        """Start these with their boxes used in full, and no rows."""
        covariance, n, old, count = self.covariance, self.n, len(self.core), len(variables)
        spare = self.ceiling - covariance.diagonal[variables]
        first = _affordable(self.terms, spare, _FIRST_SHARE, covariance.scale)
        self.core, self.levels = np.append(self.core, variables), np.append(self.levels, first)
        self.S = covariance.submatrix(self.core)
        box = self.terms.box(self.levels[n:], self.levels)[0]
        shrunk = self.S[n:].clip(-box, box)
        shrunk[: old - n, :old] = self.shrunk
        np.fill_diagonal(shrunk[:, n:], 0)
        self.shrunk, self.rows = shrunk, np.pad(self.rows, (0, count))
        self.V = np.pad(self.V, ((0, count), (0, 0)))
        self.blame = np.pad(self.blame, (0, count))

    def _residual(self, shrunk: Floats, rows: Floats, levels: Floats) -> Floats:
        n, lower, norms = self.n, self.S[self.n :] - shrunk, np.zeros(len(rows))
        if self.terms.sells_rows:
            norms = _norms(rows)
            lower -= rows / 2
            lower[:, n:] -= rows[:, n:].T / 2
        M = joined(self.terms.residual, lower, len(self.S), lower[:, :n].T)
        M[n:, n:][np.diag_indices(len(rows))] += self.terms.cost(levels, norms)
        return M

    def descend(self, headroom: float, monitor: Monitor) -> float:
        """Seek M ⪯ ceiling by primal-dual steps, and return how far λmax(M) stays above it.

        The multiplier of that inequality, X = V Diag(weights) V', says how M should move.
        """
        n, scale = self.n, self.covariance.scale
        spare = self.ceiling + headroom - self.S.diagonal()[n:]
        highest = _affordable(self.terms, spare, 1.0, scale)
        state = best_state = self.shrunk, self.rows, self.levels[n:]
        M = previous = self._residual(*state)
        V, weights, best, milestone, reached = self.V, self.weights, np.inf, np.inf, 0
        for turn in range(_STEPS):
            if turn % _CHECK_EVERY == 0:
                values = leading_values(M, V, len(weights) + SPARE, 8)
                if (rise := float(values[0] - self.ceiling)) < best:
                    best, best_state = rise, state
                if best < 0.8 * milestone:
                    milestone, reached = best, turn
                if best <= 0.9 * headroom or turn - reached >= _PATIENCE or monitor.stop:
                    break
            active = V[:, : len(weights)]
            ahead = _STEP * (2 * M - previous) + (active * weights) @ active.T
            count = min(len(weights) + SPARE, _MOST_PAIRS)
            values, V = leading(ahead, V, count, 3 if turn else 8)
            weights = values - _STEP * (self.ceiling + 0.2 * headroom)
            weights = weights[: max(1, int((weights > 0).sum()))].clip(0)
            active = V[:, : len(weights)]
            state = self._step(*state, (active[n:] * weights) @ active.T, highest)
            previous, M = M, self._residual(*state)
        self.V, self.weights, self.blame = V, weights, V[:, : len(weights)] ** 2 @ weights
        self.shrunk, self.rows = best_state[:2]
        self.levels = np.append(self.levels[:n], best_state[2])
        return float(best)

    def _step(
        self, shrunk: Floats, rows: Floats, levels: Floats, G: Floats, highest: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Move the rows of M by −G, as far as the boxes and the costs let them."""
        terms, n, tick = self.terms, self.n, 1e-6 * self.covariance.scale
        weights = G[:, n:].diagonal().copy()
        np.fill_diagonal(G[:, n:], 0)
        norms = _norms(rows) if terms.sells_rows else np.zeros(len(rows))

        # One Newton step on each level, between its cost and the entries that press on its box.
        wanted = shrunk + G
        box, slope = terms.box(levels, np.append(terms.levels, levels))
        pressure = np.maximum(np.abs(wanted) - box, 0)
        costs = [terms.cost(levels - i * tick, norms) for i in range(3)]
        price = (costs[0] - costs[1]) / tick
        bend = np.maximum(costs[0] - 2 * costs[1] + costs[2], 0) / tick**2
        stiffness = price**2 + weights * bend + 4 * ((pressure > 0) * slope**2).sum(axis=1)
        push = 2 * (pressure * slope).sum(axis=1) - weights * price
        levels = (levels + push / (stiffness + 1e-3)).clip(0, highest)
        box = terms.box(levels, np.append(terms.levels, levels))[0]
        shrunk = wanted.clip(-box, box)

        if terms.sells_rows:
            # The same for the norm of each row, whose direction is free.
            rows = rows + G
            pulled = _norms(rows) + _TINY
            costs = [terms.cost(levels, norms + i * tick) for i in range(3)]
            price = (costs[1] - costs[0]) / tick
            bend = np.maximum(costs[0] - 2 * costs[1] + costs[2], 0) / tick**2
            step = (pulled - norms - weights * price) / (1 + price**2 + weights * bend)
            rows *= (np.maximum(norms + step, 0) / pulled)[:, None]
        return shrunk, rows, levels


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))
