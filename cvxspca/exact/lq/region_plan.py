"""What the work on a region starts from."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.certificates.lq.region import Kind, Region, Split
from cvxspca.exact.lq.branching import Atoms, choose_split
from cvxspca.exact.lq.relaxation import Relaxed
from cvxspca.problem import Problem

PATIENCE = 4
_SPARE = 2


def _around(bounder: Bounder, b: Floats) -> Ints:
    """Return the support of b, and a few variables that pull most on it."""
    pull = bounder.neighbours.gains(bounder.covariance.product(b))
    return np.sort(np.lexsort((-pull, b == 0))[: np.count_nonzero(b) + _SPARE])


@dataclass(frozen=True, eq=False)
class RegionPlan:
    """A region, its working set, and guesses at w and at each magnitude when it is large."""

    region: Region
    working: Ints
    y: Floats
    w: float
    above: float = math.inf  # the parent's estimate
    ancestor: Relaxed | None = None  # on the same working set, and with no trouble outside it
    patience: int = PATIENCE  # splits left while the solver's error hides the gap

    @classmethod
    def first(cls, bounder: Bounder, problem: Problem, b: Floats) -> Self:
        """Plan the root around a feasible point."""
        region = Region.whole(problem)
        stretch = region.radius / np.abs(b).sum()
        y = stretch * np.where(b != 0, np.abs(b), np.median(np.abs(b[b != 0])))
        return cls(region, _around(bounder, b), y, 1 / stretch**2)

    def on(self, working: Ints) -> Self:
        """Return the plan with another working set."""
        return replace(self, working=working, ancestor=None)

    def divided(
        self, bounder: Bounder, solved_on: Ints, relaxed: Relaxed
    ) -> tuple[Split, Self, Self] | None:
        """Return a split and the plans of its halves, unless the solution gives no reason."""
        region, point = self.region, relaxed.point
        if not min(point.norm[0], point.w[0] * region.radius**2) > 0.01:
            return None
        atoms, y = Atoms.of(region.on(solved_on), point), self.y.copy()
        if (split := choose_split(region, solved_on, point, atoms)) is None:
            return None
        y[solved_on] = np.where(point.t > 1e-4 * point.w, atoms.upper_places(), y[solved_on])
        following = replace(self, y=y, w=float(point.w[0] / point.norm[0]), above=relaxed.value)
        lower, upper = (replace(following, region=half) for half in region.halves(split))
        if split.kind == Kind.MAGNITUDE:
            # Once a variable is known to be large, the clusters that rival it can be let go.
            b, row = np.zeros(len(y)), point.X[np.searchsorted(solved_on, split.subject)]
            b[solved_on] = row * (np.abs(row) > 1e-3 * np.abs(row).max())
            fewer = np.union1d(_around(bounder, b), np.flatnonzero(upper.region.low))
            upper = upper.on(fewer) if len(fewer) < 0.75 * len(solved_on) else upper
        return split, lower, upper
