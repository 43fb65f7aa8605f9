"""Prove that a component adds the most variance to the span of others (Mackey).

The gain b'Ab / b'Bb is at most τ exactly if b'(A − τB)b ≤ 0 for every feasible b, which is an
ordinary sparse problem (Dinkelbach). Local search gets τ right first, so that one exact search is
enough as a rule.
"""

from dataclasses import replace

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.component import Component, noise, objective
from cvxspca.exact import Request
from cvxspca.heuristics.sets import LEAST_NOVELTY, SetSearch
from cvxspca.heuristics.span import independent
from cvxspca.problem import Problem


def most_added(
    local: SetSearch,
    problem: Problem,
    others: Floats,
    b: Floats,
    request: Request,
    monitor: Monitor,
) -> Component:
    """Return the best component with its proof. It is b itself unless one is better."""
    covariance, others, gap = local.covariance, independent(others), max(request.gap, 1e-9)
    reached = -np.inf
    while True:
        stated = Deflation.of(covariance, "generalized", others, 0.0, local.ridge)
        value = objective(covariance, stated, b)
        tau = max(value, 0.0) * (1 + gap / 2)
        # Any of the others that is feasible comes within ridge × tau of refuting the claim.
        room = tau * min(local.ridge, gap * LEAST_NOVELTY / 4) / 2
        if value <= noise(covariance, b):
            room = 1e-13 * covariance.scale
        exact = replace(request, gap=0.0, absolute_gap=max(room, request.absolute_gap), start=b)
        deflation = stated and replace(stated, multiplier=tau)
        found = Component.search(covariance, problem, deflation, exact, monitor)
        if not found.beats(covariance, max(value, reached), gap):
            return found.at(covariance, b)
        if monitor.stop:
            return found
        reached = found.value
        b = local.settled([problem], np.vstack([others, found.loadings]), monitor)[-1]
