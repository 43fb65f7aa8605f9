"""One step of the search: bound a region, then widen its working set or split it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates.lq.leaf import Bounder, Leaf
from cvxspca.certificates.lq.region import Kind, Region, Split
from cvxspca.exact.lq.branching import Atoms, splits
from cvxspca.exact.lq.incumbent import Incumbent
from cvxspca.exact.lq.outside import complete
from cvxspca.exact.lq.relaxation import Task, solve_region
from cvxspca.exact.request import Request
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem

_LARGEST_WORKING_SET = 200
_PATIENCE = 4
_SPARE, _JOINING = 2, 4  # variables beyond the first support, and added at a time
_FLOOR, _TOLERANCE = 50, 0.02  # in multiples of the gap allowed
_PROGRESS, _DISCOUNT = 0.8, 0.4


@dataclass(frozen=True, eq=False)
class Plan:
    """A region, its working set, and guesses at w and at each magnitude when it is large."""

    region: Region
    working: Ints
    y: Floats
    w: float
    patience: int = _PATIENCE  # splits left while the solver's error hides the gap
    idle: tuple[Kind, ...] = ()  # the latest splits, since the last that lowered the estimate
    estimate: float = math.inf  # before those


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
    by_pull = np.lexsort((-np.abs(bounder.covariance.product(b)), b == 0))
    working = np.sort(by_pull[: np.count_nonzero(b) + _SPARE])
    y = stretch * np.where(b != 0, np.abs(b), np.median(np.abs(b[b != 0])))
    return Plan(region, working, y, 1 / stretch**2)


def visit(
    bounder: Bounder, plan: Plan, incumbent: Incumbent, request: Request, monitor: Monitor
) -> Visit:
    """Solve the relaxation on the working set, and work out the bound for all the variables."""
    region, working = plan.region, plan.working
    if len(working) > _LARGEST_WORKING_SET:
        return Visit()
    allowed = incumbent.cutoff - incumbent.value
    floor = incumbent.cutoff - _FLOOR * allowed
    S = bounder.covariance.submatrix(working)
    task = Task(S, region.on(working), plan.y[working], plan.w, floor, _TOLERANCE * allowed)
    if (relaxed := solve_region(task, request, monitor)) is None:
        return Visit()
    point, estimate = relaxed.point, relaxed.value
    if estimate > incumbent.value:
        incumbent.offer_lifted(working, point.X, monitor)
    excess = estimate - incumbent.cutoff
    leaf = complete(bounder, region, working, relaxed.multipliers, room=0.9 * max(-excess, 0))
    bound, added = bounder.evaluate(region, leaf)
    found = Visit(leaf, bound, estimate)
    added[working] = 0
    if not bound > incumbent.cutoff:
        return found

    joining = np.argsort(-added)[: _JOINING + len(working) // 5]
    joining = joining[added[joining] > 1e-3 * allowed]
    plan = replace(plan, working=np.union1d(working, joining))
    if excess <= 0 and len(joining):
        return replace(found, plans=(plan,))
    if not point.norm[0] > 0.01:
        return found
    atoms, y = Atoms.of(task.region, point), plan.y.copy()
    y[working] = np.where(point.t > 1e-4 * point.w, atoms.upper_places(), y[working])
    error = bound - added.sum() - estimate
    patience = _PATIENCE if len(joining) or abs(error) < excess else plan.patience - 1
    if patience < 0 or not (scores := splits(region, working, point, atoms)):
        return replace(found, plans=(plan,) if len(joining) else ())
    if excess < _PROGRESS * (plan.estimate - incumbent.cutoff):
        plan = replace(plan, idle=(), estimate=estimate)
    split = max(scores, key=lambda split: scores[split] * _DISCOUNT ** plan.idle.count(split.kind))
    plan = replace(plan, idle=(*plan.idle, split.kind))
    plan = replace(plan, y=y, w=float(point.w[0] / point.norm[0]), patience=patience)
    plans = tuple(replace(plan, region=half) for half in region.halves(split))
    return replace(found, split=split, plans=plans)
