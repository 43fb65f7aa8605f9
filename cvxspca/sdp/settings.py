"""How a relaxation is to be solved, and what comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cvxspca.backends import NATIVE, usable_solver
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import real_number
from cvxspca.covariance import Covariance
from cvxspca.sdp.outcome import LiftedOutcome

FINEST_TOLERANCE = 1e-10  # past this a solver only spends time
_NEAR_ZERO = 1e-3  # of the largest entry of S: below this a relative gap means little


@dataclass(frozen=True)
class Settings:
    """The relative gap to reach, and the solver with its options. None is the fastest solver."""

    gap: float
    solver: str | None
    options: Mapping[str, Any]

    @classmethod
    def stated(cls, gap: float | None, solver: object, options: Mapping[str, Any] | None) -> Self:
        """Check the keywords of `relax`."""
        name = None if solver is None else usable_solver(solver)
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"solver_options must be a dict, not {type(options).__name__}")
        if options and name in (None, NATIVE):
            raise InputError("solver_options are for a CVXPY solver: name one, such as SCS")
        return cls(1e-4 if gap is None else real_number("gap", gap, 0, 1), name, options or {})

    def meets(self, value: float, bound: float, covariance: Covariance) -> bool:
        """Say whether a relaxation's value and a bound agree to within the gap."""
        size = max(abs(bound), _NEAR_ZERO * (covariance.scale or 1))
        return abs(bound - value) <= self.gap * size


@dataclass(frozen=True)
class Solved:
    """A lifted matrix with its proof, the relaxation's objective there, and who found it."""

    outcome: LiftedOutcome
    value: float
    solver: str
    unproven: bool = False  # a plug-in's optimal value, which its own multipliers do not prove
    rough: bool = False  # X may be far from feasible, so `value` confirms nothing
