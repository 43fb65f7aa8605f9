"""How a relaxation is to be solved."""

import math
from dataclasses import dataclass
from typing import Self

from cvxspca.backends import FASTEST, SolverChoice
from cvxspca.base.parameters import real_number
from cvxspca.covariance import Covariance

FINEST_TOLERANCE = 1e-10  # past this a solver only spends time
_NOISE = 1e-7  # of the largest entry of S: what any conic solver may be out by
_NEAR_ZERO = 1e-3  # of the largest entry of S: below this a relative gap means little


@dataclass(frozen=True)
class Settings:
    """The relative gap to reach, and the solver."""

    gap: float
    solver: SolverChoice = FASTEST

    @classmethod
    def stated(cls, gap: float | None, solver: SolverChoice = FASTEST) -> Self:
        """Check the gap, or fill in its default."""
        return cls(1e-4 if gap is None else real_number("gap", gap, 0, 1), solver)

    def allowance(self, bound: float, covariance: Covariance) -> float:
        """Return how far a relaxation's value may be from this bound."""
        return self.gap * max(abs(bound), _NEAR_ZERO * (covariance.scale or 1))

    def is_below(self, value: float, feasible: float, covariance: Covariance) -> bool:
        """Say whether a program's value is less than a feasible one, beyond a solver's error."""
        return feasible - value > self.allowance(feasible, covariance) + _NOISE * covariance.scale

    def meets(self, value: float, bound: float, covariance: Covariance) -> bool:
        """Say whether a relaxation's value and a bound agree to within the gap."""
        return abs(bound - value) <= self.allowance(bound, covariance) < math.inf
