"""Prove a bound for one node with the exact search, or find the component that refutes it."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.proof import Proof
from cvxspca.certificates.sets.problem import SetProblem, lowered_by
from cvxspca.certificates.sets.proof import SetLeaf
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.decision import Decision
from cvxspca.exact.cardinality.workspace import Arena, Habits, node_work
from cvxspca.exact.request import Request
from cvxspca.problem import Problem

_SMALLER_SIZES = Request(gap=1e-4, n_jobs=1)
_FEW_VARIABLES = 150  # up to here, smaller sizes cost more than their bounds save


class LeafVerdict(NamedTuple):
    """A proof, or else a component that is too good, or neither if work or time ran out."""

    leaf: SetLeaf | None
    refutation: Floats | None
    work: int


class LeafProver(threading.local):
    """Each thread keeps the memory of its searches, which is costly to get afresh."""

    def __init__(self, covariance: Covariance, problem: SetProblem) -> None:
        self.covariance = covariance
        self.arena = Arena(Habits.fresh(max(one.k for one in problem.problems)))

    def prove(
        self,
        problem: SetProblem,
        R: Floats,
        tops: dict[Problem, float],
        slack: float,
        budget: float,
        monitor: Monitor,
    ) -> LeafVerdict:
        """Show that each group's optimum on S − R'R is at most its top plus the slack."""
        M, proofs, work = lowered_by(self.covariance, R), {}, 0
        for one, top in tops.items():
            allowed = one.allowed
            part = M.restrict(allowed) if one.exclude else M
            decision = _SlackDecision(part, one.reduced(), _SMALLER_SIZES, monitor)
            decision.scheduler.arena, decision.slack = self.arena, slack
            found = decision.decide(top + slack, budget - work, monitor)
            work += decision.work + decision.smaller_work + 3 * 10**5 + 8 * one.p**2
            if found is None:
                return LeafVerdict(None, None, work)
            if not isinstance(found, Proof):
                b = np.zeros(one.p)
                b[allowed] = found
                return LeafVerdict(None, b, work)
            proofs[one] = found
        return LeafVerdict(SetLeaf.of(problem, R, proofs), None, work)


class _SlackDecision(Decision):
    """A decision in which the smaller sizes are given slack too."""

    slack, smaller_work = 0.0, 0

    def walk_towards(self, problem: Problem, monitor: Monitor) -> None:
        """Each size lets the next screen out variables. A larger one gets more of the slack."""
        best, scheduler, p = self.best, self.scheduler, problem.p
        if p <= _FEW_VARIABLES or 2 * problem.k > p or len(problem.anchor) < len(problem.include):
            return
        while best.size + 1 < problem.k and not monitor.stop:
            best.grow(best.size + 1)
            share = (best.size / problem.k) ** 2
            scheduler.request = replace(_SMALLER_SIZES, absolute_gap=share * self.slack)
            if stage := self._stage(problem, self.room, monitor):
                is_closed = scheduler.run(stage, monitor, 100 * node_work(min(p, self.room)))
                self.smaller_work += stage.work + 2 * 10**5
                if not is_closed:
                    return
