"""How a relaxation is to be solved, and what comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cvxspca.conic import usable_solver
from cvxspca.errors import InputError
from cvxspca.outcome import LiftedOutcome
from cvxspca.parameters import real_number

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
        if options and name in (None, "native"):
            raise InputError("solver_options are for a CVXPY solver: name one, such as SCS")
        return cls(1e-4 if gap is None else real_number("gap", gap, 0, 1), name, options or {})

    def slack(self, bound: float, scale: float) -> float:
        """Return how far the relaxation's value may be from its bound when it counts as solved."""
        return self.gap * max(abs(bound), _NEAR_ZERO * (scale or 1))


@dataclass(frozen=True)
class Solved:
    """A lifted matrix with its proof, the relaxation's objective there, and who found it."""

    outcome: LiftedOutcome
    value: float
    solver: str
