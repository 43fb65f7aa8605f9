"""Solve the relaxation of one region on a working set."""

import operator
from dataclasses import dataclass, replace

import numpy as np

from cvxspca.backends import SolverChoice
from cvxspca.backends.cones import ConeProgram, Goal
from cvxspca.backends.linear import Unknowns
from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.lq.leaf import Multipliers
from cvxspca.certificates.lq.region import Count, Region
from cvxspca.lifted import simplex

_FLOOR, _TOLERANCE = 50, 0.02  # in multiples of the gap that is allowed
_AROUND = np.exp([0, *np.outer([-1, 1], 0.004 * 2.0 ** np.arange(8)).ravel()])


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


def solve_region(task: Task, solver: SolverChoice, monitor: Monitor) -> Relaxed | None:
    """Return the solver's last iterate, unless it has none."""
    unit = max(float(np.abs(task.S).max()), abs(task.cutoff) / 4, task.allowed) or 1.0
    task = replace(task, S=task.S / unit, cutoff=task.cutoff / unit, allowed=task.allowed / unit)
    unknowns = Unknowns()
    v = simplex.Lifting.create(task.region, unknowns.variable)
    zero, nonnegative, cones, _ = simplex.constraints(
        v, task.region, task.y, task.norms, operator.mul
    )
    program = ConeProgram(zero, nonnegative, cones, v.X, v.norm, unknowns.count)
    gain = np.zeros(unknowns.count)
    np.add.at(gain, v.X.columns.ravel(), task.S.ravel())
    gain[v.norm.columns] = -task.floor
    found = program.maximise(gain, Goal(task.cutoff - task.floor, task.tolerance), solver, monitor)
    if found is None:
        return None
    point = simplex.Lifting(*[variable.at(found.unknowns) for variable in v])
    multipliers = simplex.multipliers(task.region, found.duals, found.slack)
    if not all(np.isfinite(array).all() for array in (*point, *multipliers)):
        return None
    value = unit * float(np.vdot(task.S, point.X) + task.floor * (1 - point.norm[0]))
    multipliers = Multipliers._make(unit * part for part in multipliers)
    return Relaxed(value, point, multipliers, task.region.counts)
