"""Mackey's generalized deflation: each component adds the most variance to the span of others.

The gain of a component is a quotient b'Ab / b'Bb. It is at most τ exactly if b'(A − τB)b ≤ 0 for
every feasible b, which is an ordinary sparse problem (Dinkelbach). Local search gets τ right
first, so that one exact search is enough as a rule.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.components.exchange import Exchange
from cvxspca.components.plan import QUICK, Step, noise
from cvxspca.components.span import independent, novelty, orthonormal, spare_direction
from cvxspca.covariance import Covariance
from cvxspca.deflation import Deflation
from cvxspca.exact import Request
from cvxspca.local import round_and_polish
from cvxspca.monitor import Monitor, Status
from cvxspca.problem import Problem

# Two components that are nearly the same can span as much as two distinct ones, or slightly more.
# The slight ridge leaves Mackey's problem as it is, to the default gap. Once a component comes
# within 25° of the span of the others, the firm one takes over and keeps them apart.
SLIGHT_RIDGE, FIRM_RIDGE = 1e-6, 1e-2
_LEAST_NOVELTY = 0.18

_MOST_SWEEPS = 200
_MOST_CHANGES = 50
_RESCUE_SECONDS = 0.4


class Generalized:
    """The search for one set of components, or for several sets that differ in k alone."""

    def __init__(
        self,
        covariance: Covariance,
        problems: Sequence[Problem],
        request: Request,
        monitor: Monitor,
    ) -> None:
        self.covariance, self.request = covariance, request
        suits = Exchange.suits(problems)
        self.exchange = Exchange(covariance, problems, monitor) if suits else None
        self.ridge = FIRM_RIDGE if problems[0].q else SLIGHT_RIDGE
        self._gap = max(request.gap, 1e-9)
        self._tolerance = min(self._gap, 1e-4) / 4

    def _gain(self, others: Floats, b: Floats) -> float:
        Q = orthonormal(others)
        rest = b - (Q @ b) @ Q
        return self.covariance.variance(rest) / float(self.ridge + (1 - self.ridge) * rest @ rest)

    def _better(self, value: float, than: float) -> bool:
        return value > max(than * (1 + self._tolerance), noise(self.covariance))

    def _deflation(self, others: Floats, tau: float) -> Deflation | None:
        kept = independent(others)
        return Deflation("generalized", kept, max(tau, 0.0), self.ridge) if len(kept) else None

    def _stiffened(self, W: Floats) -> bool:
        """Change to the firm ridge if the components need it, and say so."""
        if self.ridge == FIRM_RIDGE or novelty(W) >= _LEAST_NOVELTY:
            return False
        self.ridge = FIRM_RIDGE
        return True

    def guess(self, problem: Problem, others: Floats, monitor: Monitor) -> Floats:
        """Find a good component without proving it."""
        if self.exchange:
            b = self.exchange.guess(problem.k, others, FIRM_RIDGE)
        else:
            deflation = self._deflation(others, 0.0)
            b = Step.search(self.covariance, problem, deflation, QUICK, monitor).loadings
        if not len(others) or self._gain(others, b) > noise(self.covariance):
            return b
        return spare_direction(self.covariance, problem, others)

    def improve(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Floats:
        """Raise the gain of one component by local search."""
        if self.exchange:
            found = self.exchange.improve(problem.k, others, b, self.ridge, self._tolerance / 4)
        else:
            found = self._polished(problem, others, b, monitor)
        if self._stiffened(np.vstack([others, found])):
            return self.improve(problem, others, b, monitor)
        return found

    def _polished(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Floats:
        while not monitor.stop:
            value = self._gain(others, b)
            deflation = Deflation("generalized", independent(others), max(value, 0.0), self.ridge)
            found = round_and_polish(deflation.apply(self.covariance), problem, b, monitor)
            if not self._better(self._gain(others, found), value):
                break
            b = found
        return b

    def explore(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> Floats:
        """Look for a better set, near W and away from it."""
        if not self.exchange:
            return self.settle(problems, W, monitor)
        return self.exchange.explore([one.k for one in problems], W, FIRM_RIDGE, monitor)

    def settle(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> Floats:
        """Improve each component against the others, until local search improves none."""
        self._stiffened(W)
        if self.exchange:
            ks = [problem.k for problem in problems]
            settled = self.exchange.settle(ks, W, self.ridge, self._tolerance / 4, monitor)
            return self.settle(problems, W, monitor) if self._stiffened(settled) else settled
        for _ in range(_MOST_SWEEPS):
            before, W = W, W.copy()
            for j, problem in enumerate(problems):
                W[j] = self.improve(problem, np.delete(W, j, axis=0), W[j], monitor)
            if np.array_equal(W, before):
                break
        return W

    def prove(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Step:
        """Return the best component with its proof. It is b itself unless one is better."""
        attempts = monitor.within(0.75 * monitor.remaining)  # the rest is for a rescue
        while True:
            value, ridge = self._gain(others, b), self.ridge
            step = self._attempt(problem, others, value + self._gap / 2 * abs(value), attempts)
            if self._better(self._gain(others, step.loadings), value):
                b = self.improve(problem, others, step.loadings, monitor)
                if not attempts.stop or self.ridge != ridge:
                    continue
            return self._rescued(step, others, monitor).at(b)

    def _attempt(self, problem: Problem, others: Floats, tau: float, monitor: Monitor) -> Step:
        """Prove that no gain is above tau, or find one that is."""
        # Any of the others that is feasible comes within ridge × tau of refuting the claim.
        room = abs(tau) * min(self.ridge, self._gap * _LEAST_NOVELTY / 4)
        request = replace(self.request, gap=0.0, absolute_gap=room / 2)
        return Step.search(self.covariance, problem, self._deflation(others, tau), request, monitor)

    def _rescued(self, step: Step, others: Floats, monitor: Monitor) -> Step:
        """Prove a weaker claim if this one failed, as the ridge magnifies what it failed by."""
        best, clock = step, Monitor(max(monitor.remaining, _RESCUE_SECONDS / (len(others) + 1)))
        if monitor.stop is Status.INTERRUPTED:
            clock = clock.within(_RESCUE_SECONDS / (len(others) + 1))
        for _ in range(3):
            tau = step.deflation.multiplier if step.deflation else 0.0
            excess = step.outcome.proof.bound - tau
            if excess <= 0 or tau <= noise(self.covariance) or clock.stop:
                break
            share = clock.within(clock.remaining / 2)
            step = self._attempt(step.problem, others, tau + 2 * excess, share)
            if step.bound < best.bound:
                best = replace(step, outcome=replace(step.outcome, stop=best.outcome.stop))
        return best

    def refine(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> list[Step]:
        """Prove each row of W the best given the others, changing those that are not."""
        W, changes = self.settle(problems, W, monitor), 0
        steps: dict[int, Step] = {}
        while waiting := [j for j in range(len(W)) if j not in steps]:
            j = waiting[-1]  # the weakest component is the likeliest to change
            monitor.report(f"proving component {len(steps) + 1} of {len(W)}")
            b, others = W[j], np.delete(W, j, axis=0)
            step = self.prove(
                problems[j], others, b, monitor.within(monitor.remaining / len(waiting))
            )
            # A change voids the other proofs, so it needs time to make them again.
            if step.loadings is b or (steps and monitor.stop) or changes == _MOST_CHANGES:
                steps[j] = step.at(b)
                continue
            W = self.settle(problems, np.insert(others, j, step.loadings, axis=0), monitor)
            steps, changes = {}, changes + 1
            if np.abs(np.delete(W, j, axis=0) - others).max() <= 1e-12:
                W, steps = np.insert(others, j, step.loadings, axis=0), {j: step}
        return [steps[j] for j in range(len(W))]
