"""What is asked of several components, and what is found for one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor, Status
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.certificates.deflation import Deflation
from cvxspca.covariance import Covariance
from cvxspca.exact import Request, search
from cvxspca.exact.outcome import Outcome
from cvxspca.problem import NO_SIDES, Problem, Sides

METHODS = ("generalized", "hotelling", "projection", "schur", "orthogonal", "disjoint")

# A search that may stop at any distance from its bound ends with its local search.
QUICK = Request(gap=1.0, absolute_gap=1e120)

NOISE = 1e-13

Counts: TypeAlias = int | Sequence[int] | None
Budgets: TypeAlias = float | Sequence[float] | None


@dataclass(frozen=True)
class Plan:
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
        if deflation is None:
            # With q > 0 a slight change to a component is feasible in nearly any direction, so
            # the variance added to a span says nothing about sparsity.
            deflation = "projection" if first.q else "generalized"
        if deflation not in METHODS:
            raise InputError(f"deflation must be one of {', '.join(METHODS)}, not {deflation!r}")
        if deflation == "orthogonal" and first.nonnegative:
            deflation = "disjoint"  # the only way for such vectors to be orthogonal
        if deflation == "disjoint" and first.include and m > 1:
            raise InputError("components with disjoint supports cannot all include a variable")
        if refine not in (True, False):
            raise InputError(f"refine must be True or False, not {refine!r}")
        return cls(problems, deflation, bool(refine) and deflation == "generalized" and m > 1)


def _one_each(name: str, budgets: Any, m: int) -> list[Any]:
    if isinstance(budgets, str) or not np.iterable(budgets):
        return [budgets] * m
    if len(listed := list(budgets)) != m:
        raise InputError(f"{name} has {len(listed)} entries, but n_components is {m}")
    return listed


@dataclass(frozen=True, eq=False)
class Step:
    """One component, with the problem that its proof is about."""

    problem: Problem
    deflation: Deflation | None
    outcome: Outcome

    @classmethod
    def search(
        cls,
        covariance: Covariance,
        problem: Problem,
        deflation: Deflation | None,
        request: Request,
        monitor: Monitor,
    ) -> Self:
        """Run the exact search on the deflated matrix."""
        is_constant = covariance.diagonal == 0
        if deflation:
            request = replace(request, absolute_gap=max(request.absolute_gap, noise(covariance)))
            covariance = deflation.apply(covariance)
        step = cls(problem, deflation, search(covariance, [problem], request, monitor)[0])
        # An eigenvector can have rounding error on a constant variable.
        return step.at(np.where(is_constant & (np.abs(step.loadings) < 1e-10), 0.0, step.loadings))

    @property
    def loadings(self) -> Floats:
        """The component."""
        return self.outcome.loadings

    @property
    def bound(self) -> float:
        """The bound for the stated problem."""
        proven = self.outcome.proof.bound
        return self.deflation.bound(proven) if self.deflation else proven

    def value(self, covariance: Covariance) -> float:
        """Return the objective of the stated problem."""
        b = self.loadings
        return self.deflation.value(covariance, b) if self.deflation else covariance.variance(b)

    def at(self, b: Floats, stop: Status | None = None) -> Self:
        """Return the same proof with another point, and with a stop that other work met."""
        outcome = replace(self.outcome, loadings=b, stop=self.outcome.stop or stop)
        return replace(self, outcome=outcome)


def noise(covariance: Covariance) -> float:
    """Return the variance below which what a deflation leaves is rounding error."""
    return NOISE * covariance.scale
