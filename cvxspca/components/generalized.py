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
from cvxspca.monitor import Monitor
from cvxspca.problem import Problem
from cvxspca.solution import relative_gap

# Two components that are nearly the same can span as much as two distinct ones, or slightly more.
# The slight ridge leaves Mackey's problem as it is, to the default gap. Once a component comes
# within 25° of the span of the others, the firm one takes over and keeps them apart.
SLIGHT_RIDGE, FIRM_RIDGE = 1e-6, 1e-2
_LEAST_NOVELTY = 0.18

_MOST_SWEEPS = 200
_MOST_CHANGES = 50
_FIRST_SHARE = 0.7  # of the time, before the search settles for a weaker statement
_FEW_VARIABLES = 150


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

    def _stiffened(self, W: Floats) -> bool:
        """Change to the firm ridge if the components need it, and say so."""
        if self.ridge == FIRM_RIDGE or novelty(W) >= _LEAST_NOVELTY:
            return False
        self.ridge = FIRM_RIDGE
        return True

    def guess(self, problem: Problem, others: Floats, monitor: Monitor) -> Floats:
        """Find a good component without proving it."""
        if self.exchange:
            b = self.exchange.guess(problem.k, others)
        else:
            deflation = Deflation("generalized", independent(others)) if len(others) else None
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

    def good_set(self, problems: Sequence[Problem], monitor: Monitor) -> Floats:
        """Find all the components without proving them."""
        W = np.empty((0, self.covariance.p))
        for problem in problems:
            W = np.vstack([W, self.guess(problem, W, monitor)])
        if self.exchange:
            W = self.exchange.explore([one.k for one in problems], W, monitor)
        return self.settle(problems, W, monitor)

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
        while True:
            value, ridge = self._gain(others, b), self.ridge
            step = self._attempt(problem, others, b, value, monitor)
            if not self._better(self._gain(others, step.loadings), value):
                return step.at(b)
            b = self.improve(problem, others, step.loadings, monitor)
            if monitor.stop and self.ridge == ridge:
                return step.at(b)

    def _attempt(
        self, problem: Problem, others: Floats, b: Floats, value: float, monitor: Monitor
    ) -> Step:
        """Bound the gain, or find a higher one. Failing both, bound its numerator alone."""
        kept, steps = independent(others), []
        if not monitor.stop and not self._is_plateau(problem, kept, b):
            tau = max(value, 0.0) * (1 + self._gap / 2)
            # Any of the others that is feasible comes within ridge × tau of refuting the claim.
            room = tau * min(self.ridge, self._gap * _LEAST_NOVELTY / 4)
            request = replace(self.request, gap=0.0, absolute_gap=room / 2)
            deflation = Deflation("generalized", kept, tau, self.ridge)
            share = monitor.within(_FIRST_SHARE * monitor.remaining)
            step = Step.search(self.covariance, problem, deflation, request, share)
            is_beaten = self._better(self._gain(others, step.loadings), value)
            if relative_gap(value, step.bound) <= self._gap or (is_beaten and not monitor.stop):
                return step
            steps.append(step)
        # The ridge magnifies whatever a proof falls short by, unless it is 1.
        numerator = Deflation("generalized", kept, 0.0, 1.0)
        steps.append(Step.search(self.covariance, problem, numerator, self.request, monitor))
        best = min(steps, key=lambda s: relative_gap(s.at(b).value(self.covariance), s.bound))
        stop = steps[-1].outcome.stop or steps[0].outcome.stop
        return replace(best, outcome=replace(best.outcome, stop=stop))

    def _is_plateau(self, problem: Problem, others: Floats, b: Floats) -> bool:
        """Say whether to bound the numerator alone from the start.

        Every support that holds a sparser component ties with the optimum of A − τB, so that the
        search can screen out no variable. The numerator is the whole gain of a b that shares none.
        """
        return bool(
            problem.q == 0
            and problem.p > _FEW_VARIABLES
            and np.count_nonzero(others, axis=1).min() < problem.k < problem.p
            and not (self.covariance.is_dense and others[:, b != 0].any())
        )

    def refine(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> list[Step]:
        """Prove each row of W the best given the others, changing those that are not."""
        steps: dict[int, Step] = {}
        changes, is_hurried = 0, True
        while waiting := [j for j in range(len(W)) if j not in steps]:
            j = min(reversed(waiting), key=lambda j: problems[j].rho)  # the cheapest first
            monitor.report(f"proving component {len(steps) + 1} of {len(W)}")
            b, others = W[j], np.delete(W, j, axis=0)
            share = monitor.within(monitor.remaining / len(waiting))
            step = self.prove(problems[j], others, b, share)
            # A change voids the other proofs, so it needs time to make them again.
            if step.loadings is b or (steps and monitor.stop) or changes == _MOST_CHANGES:
                steps[j] = step.at(b)
            else:
                changed = np.insert(others, j, step.loadings, axis=0)
                W, steps, changes = self.settle(problems, changed, monitor), {}, changes + 1
                if np.abs(W - changed).max() <= 1e-9:
                    W, steps = changed, {j: step}
            # Components that ran out of time share what the others have left over, if it is more.
            if is_hurried and len(steps) == len(W) and monitor.remaining > monitor.elapsed:
                steps = {j: step for j, step in steps.items() if not step.outcome.stop}
                is_hurried = False
        return [steps[j] for j in range(len(W))]
