"""Prove that a component adds the most variance to the span of others.

The gain b'Ab / b'Bb is at most τ exactly if b'(A − τB)b ≤ 0 for every feasible b, which is an
ordinary sparse problem (Dinkelbach). Local search gets τ right first, so that one exact search is
enough as a rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.generalized import LEAST_NOVELTY, Generalized
from cvxspca.components.plan import Step
from cvxspca.components.span import independent
from cvxspca.exact import Request
from cvxspca.problem import Problem

_MOST_CHANGES = 50
_FIRST_SHARE = 0.7  # of the time, before the search settles for a bound on the numerator
_FEW_VARIABLES = 150


@dataclass(frozen=True)
class Prover:
    """Exact searches, with the local search that feeds them."""

    local: Generalized
    request: Request

    def prove(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Step:
        """Return the best component with its proof. It is b itself unless one is better."""
        local, others, stop = self.local, independent(others), None
        while not stop and not monitor.stop and not self._is_plateau(problem, others, b):
            if (value := local.gain(others, b)) <= 0:
                break
            tau = value * (1 + local.gap / 2)
            step = self._quotient(problem, others, b, tau, monitor)
            if step.bound <= tau:
                return step.at(b)
            stop = step.outcome.stop
            if not local.beats(others, step.loadings, value):
                break
            b = local.improve(problem, others, step.loadings, monitor)
        # The ridge magnifies whatever a proof falls short by, unless it is 1.
        numerator = Deflation("generalized", others, 0.0, 1.0)
        request = replace(self.request, start=b)
        step = Step.search(local.covariance, problem, numerator, request, monitor)
        if local.beats(others, step.loadings, local.gain(others, b)):
            b = local.improve(problem, others, step.loadings, monitor)
            if not (stop or step.outcome.stop or self._is_plateau(problem, others, b)):
                return self.prove(problem, others, b, monitor)
        return step.at(b, stop)

    def _quotient(
        self, problem: Problem, others: Floats, b: Floats, tau: float, monitor: Monitor
    ) -> Step:
        """Prove that no gain is above tau, or find one that is."""
        local = self.local
        # Any of the others that is feasible comes within ridge × tau of refuting the claim.
        room = tau * min(local.ridge, local.gap * LEAST_NOVELTY / 4)
        request = replace(self.request, gap=0.0, absolute_gap=room / 2, start=b)
        deflation = Deflation("generalized", others, tau, local.ridge)
        share = monitor.within(_FIRST_SHARE * monitor.remaining)
        return Step.search(local.covariance, problem, deflation, request, share)

    def _is_plateau(self, problem: Problem, others: Floats, b: Floats) -> bool:
        """Say whether to bound the numerator alone from the start.

        Every support that holds a sparser component ties with the optimum of A − τB, so that the
        search can screen out no variable. The numerator is the whole gain of a b that shares none.
        """
        return bool(
            problem.q == 0
            and problem.p > _FEW_VARIABLES
            and np.count_nonzero(others, axis=1).min() < problem.k < problem.p
            and not (self.local.covariance.is_dense and others[:, b != 0].any())
        )

    def refine(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> list[Step]:
        """Prove each row of W the best given the others, changing those that are not."""
        steps: dict[int, Step] = {}
        changes, may_retry = 0, True
        while waiting := [j for j in range(len(W)) if j not in steps]:
            j = min(reversed(waiting), key=lambda j: problems[j].rho)  # the cheapest first
            monitor.report(f"proving component {len(steps) + 1} of {len(W)}")
            b, others = W[j], np.delete(W, j, axis=0)
            step = self.prove(
                problems[j], others, b, monitor.within(monitor.remaining / len(waiting))
            )
            # A change voids the other proofs, so it needs time to make them again.
            if step.loadings is b or (steps and monitor.stop) or changes == _MOST_CHANGES:
                steps[j] = step.at(b)
            else:
                changed = np.insert(others, j, step.loadings, axis=0)
                W, steps, changes = self.local.settle(problems, changed, monitor), {}, changes + 1
                if np.abs(W - changed).max() <= 1e-9:
                    W, steps = changed, {j: step}
            # Those that ran out of time try again if the others have left more than half of it.
            if may_retry and len(steps) == len(W) and monitor.remaining > monitor.elapsed:
                steps = {j: step for j, step in steps.items() if not step.outcome.stop}
                may_retry = False
        return [steps[j] for j in range(len(W))]
