"""What is asked of several components."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.covariance import as_numbers
from cvxspca.problem import NO_SIDES, Problem, Sides

METHODS = ("schur", "generalized", "orthogonal", "disjoint", "projection", "hotelling")
_REFINED = METHODS[:4]

Counts: TypeAlias = int | Sequence[int] | None
Budgets: TypeAlias = float | Sequence[float] | None


@dataclass(frozen=True)
class SetPlan:
    """One problem a component, and how the components are kept apart."""

    problems: tuple[Problem, ...]
    method: str
    refine: bool

    @classmethod
    def stated(
        cls,
        names: tuple[str, ...],
        n_components: int,
        k: Counts,
        q: float | None = None,
        rho: Budgets = None,
        deflation: str | None = None,
        refine: bool = True,
        sides: Sides = NO_SIDES,
    ) -> Self:
        """Check the keywords of `solve_components`."""
        m = whole_number("n_components", n_components)
        if m > len(names):
            raise InputError(f"n_components is {m}, but there are only {len(names)} variables")
        ks, rhos = _one_each("k", k, m), _one_each("rho", rho, m)
        first = Problem.stated(names, ks[0], q, rhos[0], sides)
        problems = tuple(
            Problem.stated(names, count, q, budget, first.sides)
            for count, budget in zip(ks, rhos, strict=True)
        )
        if m > len(first.allowed):
            raise InputError(f"n_components is {m}, but exclude leaves {len(first.allowed)}")
        deflation = METHODS[0] if deflation is None else deflation
        if deflation not in METHODS:
            raise InputError(f"deflation must be one of {', '.join(METHODS)}, not {deflation!r}")
        if deflation == "orthogonal" and first.nonnegative:
            deflation = "disjoint"  # the only way for such vectors to be orthogonal
        if deflation == "disjoint" and first.include and m > 1:
            raise InputError("components with disjoint supports cannot all include a variable")
        if refine not in (True, False):
            raise InputError(f"refine must be True or False, not {refine!r}")
        return cls(problems, deflation, bool(refine) and deflation in _REFINED and m > 1)

    def checked_start(self, start: ArrayLike | None) -> Floats | None:
        """Return starting loadings as a new array, in which no entry is above 1 in size."""
        if start is None:
            return None
        W, shape = as_numbers(start), (len(self.problems), self.problems[0].p)
        if W.shape != shape or not np.isfinite(W).all():
            raise InputError(f"start must be {shape[0]} x {shape[1]} finite numbers")
        largest = np.abs(W).max(axis=1, keepdims=True)
        return np.asarray(W / np.where(largest > 0, largest, 1))


def _one_each(name: str, budgets: Any, m: int) -> list[Any]:
    if isinstance(budgets, str) or not np.iterable(budgets):
        return [budgets] * m
    if len(listed := list(budgets)) != m:
        raise InputError(f"{name} has {len(listed)} entries, but n_components is {m}")
    return listed
