"""What the work on a region starts from."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.certificates.lq.region import Kind, Region, Split
from cvxspca.exact.lq.branching import Atoms, choose_split
from cvxspca.exact.lq.relaxation import ALWAYS_CLARABEL, LARGEST_FOR_CLARABEL, Relaxed
from cvxspca.exact.lq.splitting import RowValues
from cvxspca.problem import Problem

PATIENCE = 4
_SPARE, _SMALL_CORE = 2, 26
_UNUSED = 3e-3  # the share of tr X that a core may leave out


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
    diagonal: Floats  # of the last X
    reserve: Ints  # the variables that a proof is expected to need
    starts: tuple[RowValues, ...] = ()
    is_core: bool = True  # nearly all the working set is expected to be in use
    above: float = math.inf  # the parent's estimate
    ancestor: Relaxed | None = None  # on the same working set, and with no trouble outside it
    patience: int = PATIENCE  # splits left while the solver's error hides the gap

    @classmethod
    def first(cls, bounder: Bounder, problem: Problem, b: Floats) -> Self:
        """Plan the root around a feasible point."""
        region = Region.whole(problem)
        stretch = region.radius / np.abs(b).sum()
        y = stretch * np.where(b != 0, np.abs(b), np.median(np.abs(b[b != 0])))
        working = _around(bounder, b)
        return cls(region, working, y, 1 / stretch**2, b**2, working)

    @property
    def has_reserve(self) -> bool:
        """Whether variables that an ancestor needed are left out of the working set."""
        return not set(self.reserve.tolist()) <= set(self.working.tolist())

    def on(self, working: Ints) -> Self:
        """Return the plan with another working set."""
        return replace(self, working=working, ancestor=None, is_core=False)

    def after(self, relaxed: Relaxed) -> Self:
        """Return the plan with a solution on its working set to start from."""
        diagonal = np.zeros(len(self.y))
        diagonal[self.working] = relaxed.point.X.diagonal()
        wider = [rows for rows in self.starts if len(rows.layout.variables) > len(self.working)]
        return replace(self, diagonal=diagonal, starts=(*wider[:1], relaxed.rows))

    def _narrowed(self, bounder: Bounder, b: Floats) -> Self:
        """Return the plan on the variables in use, if they are few, with the others in reserve."""
        if len(self.working) <= ALWAYS_CLARABEL:
            return self
        rising = np.sort(self.diagonal)
        least = rising[np.argmax(rising.cumsum() > _UNUSED)]
        in_use = (self.diagonal >= least) | (self.region.low > 0)
        core = _around(bounder, np.where(in_use, b + 1e-9, 0))
        few = min(max(_SMALL_CORE, self.region.radius**2 + 7), LARGEST_FOR_CLARABEL)
        if len(core) > few:
            return self
        return replace(self.on(core), reserve=np.union1d(self.reserve, self.working), is_core=True)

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
        b = np.zeros(len(y))
        b[solved_on] = point.X[point.X.diagonal().argmax()]
        following = replace(
            self._narrowed(bounder, b),
            y=y,
            w=float(point.w[0] / point.norm[0]),
            above=relaxed.value,
        )
        lower, upper = (replace(following, region=half) for half in region.halves(split))
        needs_all = LARGEST_FOR_CLARABEL < len(self.working) == len(y)
        if split.kind == Kind.MAGNITUDE and not needs_all:
            # Once a variable is known to be large, the clusters that rival it can be let go.
            row = point.X[np.searchsorted(solved_on, split.subject)]
            b[solved_on] = row * (np.abs(row) > 1e-3 * np.abs(row).max())
            fewer = np.union1d(_around(bounder, b), np.flatnonzero(upper.region.low))
            if len(fewer) < 0.75 * len(solved_on):
                upper = replace(upper.on(fewer), reserve=fewer, is_core=True)
        return split, lower, upper
