"""One component, with the problem that its proof is about."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor, Status
from cvxspca.certificates.deflation import Deflation
from cvxspca.covariance import Covariance
from cvxspca.exact import Request, search
from cvxspca.exact.outcome import Outcome
from cvxspca.problem import Problem

_SPENT = 1e-8  # a variable with less of its variance left than this has been taken out


@dataclass(frozen=True, eq=False)
class Component:
    """A feasible vector, its value and a bound, all for the problem that the deflation states."""

    problem: Problem
    deflation: Deflation | None
    outcome: Outcome
    value: float
    bound: float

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
        M, varies = (
            deflation.apply(covariance) if deflation else covariance,
            covariance.diagonal > 0,
        )
        if deflation and (M.diagonal <= _SPENT * covariance.diagonal)[varies].all():
            # Nothing is gained by finding the best of the rounding errors.
            enough = 1e-13 * covariance.scale
            request = replace(request, absolute_gap=max(request.absolute_gap, enough))
        outcome = search(M, [problem], request, monitor)[0]
        b, bound = outcome.loadings, outcome.proof.bound
        # An eigenvector can have rounding error on a constant variable.
        b = np.where((covariance.diagonal == 0) & (np.abs(b) < 1e-10), 0.0, b)
        bound = deflation.bound(bound) if deflation else bound
        value = objective(covariance, deflation, b)
        return cls(problem, deflation, replace(outcome, loadings=b), value, bound)

    @property
    def loadings(self) -> Floats:
        """The vector."""
        return self.outcome.loadings

    def at(self, covariance: Covariance, b: Floats, stop: Status | None = None) -> Self:
        """Return the same proof with another point, and with a stop that other work met."""
        outcome = replace(self.outcome, loadings=b, stop=self.outcome.stop or stop)
        is_same = np.array_equal(b, self.loadings)
        value = self.value if is_same else objective(covariance, self.deflation, b)
        return replace(self, outcome=outcome, value=value)

    def beats(self, covariance: Covariance, value: float, gap: float) -> bool:
        """Say whether this is above a value by enough to matter to a gap."""
        return self.value > value + gap / 4 * abs(value) + noise(covariance, self.loadings)


def objective(covariance: Covariance, deflation: Deflation | None, b: Floats) -> float:
    """Return the value of b in the problem that a deflation states."""
    return deflation.value(covariance, b) if deflation else covariance.variance(b)


def noise(covariance: Covariance, b: Floats) -> float:
    """Return the variance below which what a deflation leaves of b is rounding error."""
    return 1e-13 * float(np.abs(b) @ np.sqrt(np.abs(covariance.diagonal))) ** 2
