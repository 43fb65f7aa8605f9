"""Solve the relaxation of one region on a working set."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.lq.leaf import Multipliers
from cvxspca.certificates.lq.region import Count, Region
from cvxspca.exact.lq.cones import ConeProgram, Goal
from cvxspca.exact.lq.linear import Unknowns
from cvxspca.exact.request import Request
from cvxspca.lifted import simplex

_FLOOR, _TOLERANCE = 50, 0.02  # in multiples of the gap that is allowed
_AROUND = np.exp([0, *np.outer([-1, 1], 0.004 * 2.0 ** np.arange(8)).ravel()])

_Found: TypeAlias = tuple[simplex.Lifting, Multipliers] | None


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise ⟨S, X⟩ over a region, near a guess at y and w.

    The program may instead take X = 0 for the value `floor`. So it is never infeasible, and ends
    soon where the region is poor.
    """

    S: Floats
    region: Region
    y: Floats
    w: float
    cutoff: float
    allowed: float  # the gap between the best value and the cutoff

    @property
    def floor(self) -> float:
        """The value below which the region's own is of no interest."""
        return self.cutoff - _FLOOR * self.allowed

    @property
    def tolerance(self) -> float:
        """The accuracy to ask for, if the entries of S are of order one."""
        return min(_TOLERANCE * self.allowed / max(1, abs(self.cutoff)), 1e-4)

    @property
    def norms(self) -> Floats:
        """Where tangents touch w^(1−q/2)."""
        return np.unique(np.minimum(self.w * _AROUND, 1))


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The relaxation's value, its solution, and its multipliers with the counts that they price."""

    value: float
    point: simplex.Lifting
    multipliers: Multipliers
    counts: tuple[Count, ...]


def solve_region(task: Task, request: Request, monitor: Monitor) -> Relaxed | None:
    """Use the request's solver through CVXPY, or else call one directly. None means no result."""
    unit = max(float(np.abs(task.S).max()), abs(task.cutoff) / 4, task.allowed) or 1.0
    task = replace(task, S=task.S / unit, cutoff=task.cutoff / unit, allowed=task.allowed / unit)
    if request.solver:
        found = _through_cvxpy(task, request.solver, request.solver_options or {}, monitor)
    else:
        found = _directly(task, monitor)
    if not found or not all(np.isfinite(array).all() for part in found for array in part):
        return None
    point, multipliers = found
    value = unit * float(np.vdot(task.S, point.X) + task.floor * (1 - point.norm[0]))
    multipliers = Multipliers._make(unit * part for part in multipliers)
    return Relaxed(value, point, multipliers, task.region.counts)


def _through_cvxpy(task: Task, solver: str, options: Mapping[str, Any], monitor: Monitor) -> _Found:
    import cvxpy as cp

    from cvxspca.backends.run import run
    from cvxspca.lifted.tightened import RegionProgram

    program = RegionProgram(task.region, task.y, task.norms)
    v = program.v
    objective = cp.Maximize(cp.vdot(task.S, v.X) - task.floor * v.norm[0])
    problem = cp.Problem(objective, [*program.constraints, v.norm <= 1])
    if solver == "SCS":  # its last digits can take very long, and are seldom needed
        options = {"max_iters": 20_000, **options}
    steps = list(run(problem, solver, [task.tolerance], options, monitor))
    if not steps or steps[0].solution is None:
        return None
    return simplex.Lifting(*[variable.value for variable in v]), program.multipliers()


def _directly(task: Task, monitor: Monitor) -> _Found:
    unknowns = Unknowns()
    v = simplex.Lifting.create(task.region, unknowns.variable)
    written = simplex.constraints(v, task.region, task.y, task.norms, operator.mul)
    program = ConeProgram(written, v.X, v.norm, unknowns.count)
    gain = np.zeros(unknowns.count)
    np.add.at(gain, v.X.columns.ravel(), task.S.ravel())
    gain[v.norm.columns] = -task.floor
    goal = Goal(task.cutoff - task.floor, task.tolerance)
    if (found := program.maximise(gain, goal, monitor)) is None:
        return None
    point = simplex.Lifting(*[variable.at(found.unknowns) for variable in v])
    return point, simplex.multipliers(task.region, found.duals, found.slack)
