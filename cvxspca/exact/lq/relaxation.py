"""Solve the relaxation of one region on a working set."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxspca.backends import SolverChoice
from cvxspca.backends.cones import ConeProgram, ConeSolution
from cvxspca.backends.linear import Unknowns
from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers
from cvxspca.certificates.lq.region import Region
from cvxspca.covariance import Covariance
from cvxspca.exact.lq.rows import RowLayout
from cvxspca.exact.lq.splitting import RowValues, Splitting
from cvxspca.lifted import simplex

ALWAYS_CLARABEL, LARGEST_FOR_CLARABEL = 20, 45  # sizes of the working set
_STEPS, _MOST_TURNS = 25, 80  # splitting looks at its bound after each turn of so many steps
_TURNS_TO_WEIGH = (2, 6, 16)
_FLOOR, _TOLERANCE = 50, 0.02  # in multiples of the gap that is allowed
_AROUND = np.exp([0, *np.outer([-1, 1], 0.004 * 2.0 ** np.arange(8)).ravel()])


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise ⟨S, X⟩ over a region, near a guess at y and w.

    The program may instead take X = 0 for the value `floor`. So it is never infeasible, and ends
    soon where the region is poor.
    """

    covariance: Covariance
    variables: Ints
    region: Region
    y: Floats
    w: float
    cutoff: float
    allowed: float  # the gap between the best value and the cutoff
    diagonal: Floats  # a guess at that of X
    starts: tuple[RowValues, ...]  # of which the later take precedence
    is_core: bool  # nearly all the variables are expected to be in use
    may_guess: bool  # a value above the cutoff need not come with a bound that is close to it

    @cached_property
    def S(self) -> Floats:
        """The matrix on the working set."""
        return self.covariance.submatrix(self.variables)

    @property
    def floor(self) -> float:
        """The value below which the region's own is of no interest."""
        return self.cutoff - _FLOOR * self.allowed

    @property
    def norms(self) -> Floats:
        """Where tangents touch w^(1−q/2)."""
        return np.unique(np.minimum(self.w * _AROUND, 1))


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The relaxation's value, its solution and its multipliers, and the same row by row."""

    value: float
    point: simplex.Lifting
    multipliers: Multipliers
    rows: RowValues


def solve_region(task: Task, solver: SolverChoice, monitor: Monitor) -> Relaxed | None:
    """Return the last iterate of the method that suits the task, unless it has none."""
    program, n = _RegionProgram(task), len(task.S)
    can_be_exact = n <= LARGEST_FOR_CLARABEL
    if n > ALWAYS_CLARABEL and not solver.name and not (task.is_core and can_be_exact):
        # Where Clarabel could do the job, splitting gets about as long as that would take.
        turns = n**3 // 3000 if can_be_exact else _MOST_TURNS
        found, settled = program.by_splitting(turns, monitor)
        if settled or monitor.stop or not can_be_exact:
            return found
    return program.by_solver(solver, monitor)


class _RegionProgram:
    """The cone program of a task, in units that make its numbers of order one."""

    def __init__(self, task: Task) -> None:
        self._task, region, unknowns = task, task.region, Unknowns()
        self._unit = max(float(np.abs(task.S).max()), abs(task.cutoff) / 4, task.allowed) or 1.0
        self._tolerance = min(_TOLERANCE * task.allowed / max(self._unit, abs(task.cutoff)), 1e-4)
        self._v = v = simplex.Lifting.create(region, unknowns.variable)
        zero, nonnegative, cones, _ = simplex.constraints(
            v, region, task.y, task.norms, operator.mul
        )
        # A mass is far above its second moment. The same cone with even sides is solved sooner.
        (first, mass, second), even = cones[0], np.minimum(0.3 / simplex.units(region.pieces), 1)
        cones[0] = first, even * mass, 1 / even * second
        self._cones = ConeProgram(zero, nonnegative, cones, v.X, v.norm, unknowns.count)
        self._layout = RowLayout(region, task.variables, self._cones.sizes)
        self._gain = np.zeros(unknowns.count)
        np.add.at(self._gain, v.X.columns.ravel(), task.S.ravel() / self._unit)
        self._gain[v.norm.columns] = -task.floor / self._unit

    def _read(self, found: ConeSolution, objective: float) -> Relaxed | None:
        task, prices = self._task, self._unit * found.prices
        if not (np.isfinite(found.unknowns).all() and np.isfinite(prices).all()):
            return None
        point = simplex.Lifting(*[variable.at(found.unknowns) for variable in self._v])
        multipliers = simplex.multipliers(task.region, *self._cones.duals(prices))
        rows = RowValues(self._layout, found.values, prices)
        return Relaxed(task.floor + self._unit * objective, point, multipliers, rows)

    def by_solver(self, solver: SolverChoice, monitor: Monitor) -> Relaxed | None:
        found = self._cones.maximise(self._gain, self._tolerance, solver, monitor)
        return found and self._read(found, float(self._gain @ found.unknowns))

    def by_splitting(self, turns: int, monitor: Monitor) -> tuple[Relaxed | None, bool]:
        """Iterate until it is plain on which side of the cutoff the value is. Say whether it is."""
        task, found, last = self._task, None, math.inf
        starts = [start._replace(prices=start.prices / self._unit) for start in task.starts]
        splitting = Splitting(self._cones, self._gain, self._tolerance, self._layout, starts)
        splitting.weigh(task.diagonal)
        bounder = Bounder(task.covariance.restrict(task.variables), nonnegative=False)
        for turn in range(1, turns + 1):
            solution, estimate, violation = splitting.advance(_STEPS)
            if (found := self._read(solution, estimate)) is None:
                break
            bound, prices = _proven(bounder, task.region, found)
            error, distance = abs(bound - found.value), task.cutoff - found.value
            moved, last = abs(found.value - last), found.value
            if bound <= task.cutoff:
                # Variables outside need most of the room that there is under the cutoff.
                is_whole = len(task.S) == task.covariance.p
                settled = is_whole or bound <= task.floor or error <= 0.3 * distance
                found = replace(found, value=bound, multipliers=prices)
            else:
                # The estimate comes to rest long before the bound does.
                doubt = max(4 * moved, 0.1 * error if task.may_guess else error)
                settled = violation < 0.05 and doubt <= -0.5 * distance
                found = replace(found, multipliers=prices)
            if settled or monitor.stop:
                return found, settled
            if turn in _TURNS_TO_WEIGH:
                splitting.weigh(found.point.X.diagonal())
        return found, False


def _proven(bounder: Bounder, region: Region, found: Relaxed) -> tuple[float, Multipliers]:
    """Return the bound on the working set, with a higher price on the norm if that lowers it."""
    every, prices = np.arange(len(region.low)), found.multipliers
    bound = bounder.evaluate(region, Leaf.bare(every, prices))[0]
    # An error in a variable's own term counts once for every variable, but only once in this price.
    raised = prices._replace(norm_price=prices.norm_price + 0.2 * abs(bound - found.value))
    other = bounder.evaluate(region, Leaf.bare(every, raised))[0]
    return (other, raised) if other < bound else (bound, prices)
