"""One step of the search: bound a region, then widen its working set or split it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers
from cvxspca.certificates.lq.region import Region, Split
from cvxspca.exact.lq.branching import Atoms, choose_split
from cvxspca.exact.lq.incumbent import Incumbent
from cvxspca.exact.lq.outside import Completion, complete
from cvxspca.exact.lq.relaxation import Relaxed, Task, solve_region
from cvxspca.exact.request import Request
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem

_LARGEST_WORKING_SET = 200
_PATIENCE = 4
_SPARE, _JOINING = 2, 4  # variables beyond the first support, and the fewest to add at a time
_ROOM, _BLEND = 0.85, 0.7  # shares of the distance down to the cutoff


@dataclass(frozen=True, eq=False)
class Plan:
    """A region, its working set, and guesses at w and at each magnitude when it is large."""

    region: Region
    working: Ints
    y: Floats
    w: float
    ancestor: Relaxed | None = None  # on the same working set, and with no trouble outside it
    patience: int = _PATIENCE  # splits left while the solver's error hides the gap

    def joined_by(self, variables: Ints) -> "Plan":
        """Return the plan with a wider working set."""
        return replace(self, working=np.union1d(self.working, variables), ancestor=None)


@dataclass(frozen=True, eq=False)
class Visit:
    """A proven bound, the relaxation's own value, and a plan for each half or for another try."""

    leaf: Leaf | None = None
    bound: float = math.inf
    estimate: float = math.inf
    split: Split | None = None
    plans: tuple[Plan, ...] = ()


def first_plan(bounder: Bounder, problem: Problem, b: Floats) -> Plan:
    """Start from the support of b and the variables that pull most on it."""
    region = Region.whole(problem)
    stretch = region.radius / np.abs(b).sum()
    pull = bounder.neighbours.gains(bounder.covariance.product(b))
    working = np.sort(np.lexsort((-pull, b == 0))[: np.count_nonzero(b) + _SPARE])
    y = stretch * np.where(b != 0, np.abs(b), np.median(np.abs(b[b != 0])))
    return Plan(region, working, y, 1 / stretch**2)


def visit(
    bounder: Bounder, plan: Plan, incumbent: Incumbent, request: Request, monitor: Monitor
) -> Visit:
    """Solve the relaxation on the working set, and work out the bound for all the variables."""
    region, working = plan.region, plan.working
    if len(working) > _LARGEST_WORKING_SET:
        return Visit()
    S, allowed = bounder.covariance.submatrix(working), incumbent.cutoff - incumbent.value
    task = Task(S, region.on(working), plan.y[working], plan.w, incumbent.cutoff, allowed)
    if (relaxed := solve_region(task, request, monitor)) is None or monitor.stop:
        return Visit()
    if relaxed.value > incumbent.value:
        incumbent.offer_lifted(working, relaxed.point.X, monitor)
    completion = _completed(bounder, plan, relaxed, incumbent.cutoff)
    bound, added = bounder.evaluate(region, completion.leaf)
    found = Visit(completion.leaf, bound, relaxed.value)
    if not bound > incumbent.cutoff:
        return found

    blame = np.maximum(completion.blame, added)
    blame[working] = 0
    joining = np.argsort(-blame)[: _JOINING + len(working) ** 2 // 60]
    joining = joining[blame[joining] > max(0.1 * blame.max(), 0.01 * allowed)]
    excess = relaxed.value - incumbent.cutoff
    if len(joining):
        plan = plan.joined_by(joining)
        found = replace(found, plans=(plan,))
        if excess <= 0:
            return found
    else:
        hidden = abs(bound - relaxed.value) >= excess
        plan = replace(plan, ancestor=relaxed, patience=plan.patience - 1 if hidden else _PATIENCE)
    return _split(found, plan, working, relaxed) if plan.patience >= 0 else found


def _completed(bounder: Bounder, plan: Plan, relaxed: Relaxed, cutoff: float) -> Completion:
    """Extend the multipliers, or else a blend with an ancestor's, which suited those outside."""

    def extended(prices: Multipliers, estimate: float) -> Completion:
        room = _ROOM * max(cutoff - estimate, 0)
        return complete(bounder, plan.region, plan.working, prices, room)

    own, ancestor = extended(relaxed.multipliers, relaxed.value), plan.ancestor
    if own.overshoot <= 0 or not ancestor or not relaxed.value < cutoff < ancestor.value:
        return own
    # A count that has since been tightened keeps its price.
    known = zip(ancestor.counts, ancestor.multipliers.count_prices, strict=True)
    prices = {(count.number, count.side): price for count, price in known}
    counts = np.array([prices.get((count.number, count.side), 0.0) for count in relaxed.counts])
    old, rise = (
        ancestor.multipliers._replace(count_prices=counts),
        _BLEND * (cutoff - relaxed.value),
    )
    share = rise / (ancestor.value - relaxed.value)
    pairs = zip(old, relaxed.multipliers, strict=True)
    blend = Multipliers._make(share * np.asarray(a) + (1 - share) * np.asarray(b) for a, b in pairs)
    return min(own, extended(blend, relaxed.value + rise), key=lambda found: found.overshoot)


def _split(found: Visit, plan: Plan, working: Ints, relaxed: Relaxed) -> Visit:
    point = relaxed.point
    if not min(point.norm[0], point.w[0] * plan.region.radius**2) > 0.01:
        return found
    atoms, y = Atoms.of(plan.region.on(working), point), plan.y.copy()
    if (split := choose_split(plan.region, working, point, atoms)) is None:
        return found
    y[working] = np.where(point.t > 1e-4 * point.w, atoms.upper_places(), y[working])
    plan = replace(plan, y=y, w=float(point.w[0] / point.norm[0]))
    plans = tuple(replace(plan, region=half) for half in plan.region.halves(split))
    return replace(found, split=split, plans=plans)
