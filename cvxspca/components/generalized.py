"""Mackey's generalized deflation: each component adds the most variance to the span of others.

The gain of a component is a quotient b'Ab / b'Bb. It is at most τ exactly if b'(A − τB)b ≤ 0 for
every feasible b, which is an ordinary sparse problem (Dinkelbach). Local search gets τ right
first, so that one exact search is enough as a rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.components.exchange import Gain
from cvxspca.components.plan import QUICK, Step, noise
from cvxspca.components.span import independent, spare_direction
from cvxspca.covariance import Covariance
from cvxspca.deflation import Deflation
from cvxspca.exact import Request
from cvxspca.local import round_and_polish
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem

# Two components that are nearly the same can span as much as two distinct ones, or slightly more.
# The slight ridge leaves Mackey's problem as it is, to the default gap. Once a component comes
# within about 25° of the span of the others, the firm one takes over and keeps them apart.
SLIGHT_RIDGE, FIRM_RIDGE = 1e-6, 1e-2
_LEAST_NOVELTY = 0.18

_MOST_SWEEPS = 2000
_MOST_ROUNDS = 50
_RESCUE_SECONDS = 0.3


@dataclass
class Generalized:
    """The search for one set of components."""

    covariance: Covariance
    request: Request
    ridge: float

    @property
    def _tolerance(self) -> float:
        return min(max(self.request.gap, 1e-9), 1e-4) / 4

    def _gain(self, others: Floats) -> Gain:
        return Gain.given(self.covariance, others, self.ridge)

    def _better(self, gain: Gain, new: Floats, old: Floats) -> bool:
        return gain(new) > max(gain(old) * (1 + self._tolerance), noise(self.covariance))

    def _deflation(self, others: Floats, tau: float) -> Deflation:
        return Deflation("generalized", independent(others), max(tau, 0.0), self.ridge)

    def guess(self, problem: Problem, others: Floats, monitor: Monitor) -> Floats:
        """Find a good component without proving it."""
        start = Step.search(self.covariance, problem, self._deflation(others, 0), QUICK, monitor)
        b = self.improve(problem, others, start.loadings, monitor)
        if self._gain(others)(b) > noise(self.covariance):
            return b
        return spare_direction(self.covariance, problem, others)

    def improve(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Floats:
        """Return a component with a higher gain, or else b itself."""
        gain = self._gain(others)
        if problem.q or problem.nonnegative:
            found = self._polished(gain, problem, others, b, monitor)
        else:
            found = gain.climb(problem, b, self._tolerance, monitor)
        if not self._better(gain, found, b):
            return b
        if self.ridge < FIRM_RIDGE and gain.novelty(found) < _LEAST_NOVELTY:
            self.ridge = FIRM_RIDGE
            return self.improve(problem, others, b, monitor)
        return found

    def _polished(
        self, gain: Gain, problem: Problem, others: Floats, b: Floats, monitor: Monitor
    ) -> Floats:
        while not monitor.stop:
            deflated = self._deflation(others, gain(b)).apply(self.covariance)
            found = round_and_polish(deflated, problem, b, monitor)
            if not self._better(gain, found, b):
                break
            b = found
        return b

    def prove(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Step:
        """Return the best component with its proof. It is b itself unless one is better."""
        while True:
            gain = self._gain(others)
            tau = gain(b) + max(self.request.gap / 2, 2 * self._tolerance) * abs(gain(b))
            step = self._attempt(problem, others, tau, monitor)
            if not self._better(gain, step.loadings, b):
                return self._rescued(step, others, monitor).at(b)
            b = self.improve(problem, others, step.loadings, monitor)
            if monitor.stop and self.ridge == gain.ridge:
                return self._rescued(step, others, monitor).at(b)

    def _attempt(self, problem: Problem, others: Floats, tau: float, monitor: Monitor) -> Step:
        """Prove that no gain is above tau, or find one that is."""
        # Any of the others that is feasible comes within ridge × tau of refuting the claim.
        room = abs(tau) * min(self.ridge, max(self.request.gap, 1e-9) * _LEAST_NOVELTY / 4)
        request = replace(self.request, gap=0.0, absolute_gap=room / 2)
        return Step.search(self.covariance, problem, self._deflation(others, tau), request, monitor)

    def _rescued(self, step: Step, others: Floats, monitor: Monitor) -> Step:
        """Prove a weaker claim if this one failed, as the ridge magnifies what it failed by."""
        best, spare = step, Monitor(_RESCUE_SECONDS / (len(others) + 1) if monitor.stop else None)
        for _ in range(3):
            assert step.deflation
            tau = step.deflation.multiplier
            excess = step.outcome.proof.bound - tau
            if excess <= 0 or tau <= noise(self.covariance) or spare.stop:
                break
            step = self._attempt(step.problem, others, tau + 3 * excess, spare)
            if step.bound < best.bound:
                best = replace(step, outcome=replace(step.outcome, stop=best.outcome.stop))
        return best

    def settle(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> None:
        """Improve each row of W against the others, until local search improves none."""
        unchanged = 0
        for turn in range(_MOST_SWEEPS * len(W)):
            j = turn % len(W)
            b, ridge = W[j], self.ridge
            found = self.improve(problems[j], np.delete(W, j, axis=0), b, monitor)
            unchanged = unchanged + 1 if found is b and ridge == self.ridge else 1
            W[j] = found
            if unchanged == len(W) or monitor.stop:
                break

    def refine(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> list[Step]:
        """Prove each row of W the best given the others, changing those that are not."""
        steps: dict[int, Step] = {}
        rounds = 0
        while waiting := [j for j in range(len(W)) if j not in steps]:
            j = waiting[-1]  # the weakest component is the likeliest to change
            b, share = W[j], monitor.within(monitor.remaining / len(waiting))
            step = self.prove(problems[j], np.delete(W, j, axis=0), b, share)
            # A change voids the other proofs, so it needs time to make them again.
            if step.loadings is b or (steps and monitor.stop) or rounds == _MOST_ROUNDS:
                steps[j] = step.at(b.copy())
            else:
                W[j], steps, rounds = step.loadings, {}, rounds + 1
                self.settle(problems, W, monitor)
                if np.array_equal(step.deflation.earlier, np.delete(W, j, axis=0)):  # type: ignore[union-attr]
                    steps[j] = step.at(W[j].copy())
        return [steps[j] for j in range(len(W))]
