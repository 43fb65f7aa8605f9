"""Solve on a few variables, try to prove it for all, and add those that stand in the way."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor, Status
from cvxspca.covariance import Covariance

_IDLE_ROUNDS = 4


class _Candidate(Protocol):
    """A solution on the sorted variables `active`, and the relaxation's objective there."""

    @property
    def active(self) -> Ints: ...
    @property
    def value(self) -> float: ...


class _Judgement(Protocol):
    """Its bound on the working set and overall, and who should join the working set first."""

    @property
    def inside(self) -> float: ...
    @property
    def overall(self) -> float: ...
    @property
    def priority(self) -> Floats: ...


C = TypeVar("C", bound=_Candidate)
J = TypeVar("J", bound=_Judgement)


class WorkingSets(ABC, Generic[C, J]):
    """The loop. A subclass says how to solve on a working set, and how to complete the dual."""

    covariance: Covariance
    monitor: Monitor
    limit: int  # the most variables in a working set
    stop: Status | None = None

    @property
    @abstractmethod
    def allowance(self) -> float:
        """How far the bound may exceed the best value."""

    @property
    @abstractmethod
    def solved(self) -> bool:
        """Whether a checked bound for the whole matrix is within that."""

    @abstractmethod
    def solve_on(
        self, active: Ints, tolerance: float, point: C, verdict: J
    ) -> tuple[C | None, bool]:
        """Return a solution on `active`, if any, and whether a finer one could be asked for."""

    @abstractmethod
    def examine(self, point: C) -> J:
        """Complete the point's dual, and check it if it promises to close the gap."""

    def growth(self, size: int) -> int:
        """Return the most variables that join a working set at a time."""
        return max(20, size)

    def _grown(self, active: Ints, verdict: J) -> Ints:
        """Add the variables of most priority, or take all if that is hardly more."""
        p, priority, size = self.covariance.p, verdict.priority.copy(), len(active)
        priority[active] = 0
        count = min(int((priority > 0).sum()), self.growth(size), self.limit - size)
        if self.limit == p and size + count > 0.8 * p:
            return np.arange(p)
        return np.union1d(active, largest(priority, count))

    def refine(self, point: C, verdict: J) -> C:
        """Solve on ever larger working sets, ever more exactly, and return the last point."""
        idle, may_improve, is_first = 0, True, True
        while not self.monitor.stop:
            # The gap that the working set's own solution is to blame for, and the rest.
            inside, outside = verdict.inside - point.value, verdict.overall - verdict.inside
            active = point.active
            if outside > 0.3 * max(inside, self.allowance):
                active = self._grown(active, verdict)
            tolerance = max(0.5 * self.allowance, 0.2 * (inside + outside))
            if len(active) == self.covariance.p:
                tolerance = 0.95 * self.allowance
            if is_first or len(active) > len(point.active):
                idle, is_first = 0, False
            elif may_improve and idle < _IDLE_ROUNDS and inside > 0.1 * self.allowance:
                tolerance = min(tolerance, 0.5 * inside)
            else:
                break
            found, may_improve = self.solve_on(active, tolerance, point, verdict)
            point = found or point
            if self.stop or not found:
                break
            verdict = self.examine(point)
            if self.solved:
                break
            idle += verdict.inside - point.value > 0.9 * inside
        return point
