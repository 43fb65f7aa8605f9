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
from cvxspca.exact.cardinality.search import Search
from cvxspca.exact.cardinality.size_proof import Stage
from cvxspca.exact.cardinality.subtree import advance, slice_work
from cvxspca.exact.cardinality.workspace import Arena, Habits, node_work
from cvxspca.exact.request import Request
from cvxspca.problem import Problem

_SMALLER_SIZES = Request(gap=1e-4, n_jobs=1)
_FEW_VARIABLES = 150  # up to here, smaller sizes cost more than their bounds save
_CHEAP_NODES = 300


class Verdict(NamedTuple):
    """A proof, or else a component that is too good, or neither if work or time ran out."""

    leaf: SetLeaf | None
    refutation: Floats | None
    work: int


class Prover(threading.local):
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
    ) -> Verdict:
        """Show that each group's optimum on S − R'R is at most its top plus the slack."""
        M, proofs, work = lowered_by(self.covariance, R), {}, 0
        for one, top in tops.items():
            allowed = one.allowed
            part = M.restrict(allowed) if one.exclude else M
            decision = _Decision(part, one.reduced(), _SMALLER_SIZES, monitor)
            decision.runner.arena = self.arena
            found = decision.decide(top + slack, slack, budget - work, monitor)
            work += decision.work + 3 * 10**5 + 8 * one.p**2
            if found is None:
                return Verdict(None, None, work)
            if not isinstance(found, Proof):
                b = np.zeros(one.p)
                b[allowed] = found
                return Verdict(None, b, work)
            proofs[one] = found
        return Verdict(SetLeaf.of(problem, R, proofs), None, work)


class _Decision(Search):
    """The exact search at a fixed threshold, which ends at the first support that beats it."""

    work = 0

    def decide(
        self, level: float, slack: float, budget: float, monitor: Monitor
    ) -> Proof | Floats | None:
        problem, ladder = self.incumbent.problem, self.ladder
        k, p = problem.k, problem.p
        if p > _FEW_VARIABLES and 2 * k <= p and len(problem.anchor) == len(problem.include):
            self._prove_smaller_sizes(slack, monitor)
        if ladder.bound(k) <= level:
            return ladder.proof(k)
        if k == ladder.first:
            return self.incumbent.point.loadings(p)
        tau, below = level - self.screen.margin(k, level), ladder.bound(k - 1)
        if p > self.room and (self.screen.ceilings(k, below) > tau).sum() > self.room:
            return None
        stage = Stage(self.screen, problem, k, below, tau)
        n = len(stage.candidates)
        cheap = min(_CHEAP_NODES * node_work(n), slice_work(n)) if 2 * k <= p else 0
        while stage.todo:
            if monitor.stop or self.work > budget or self.runner.is_full(stage):
                return None
            question = stage.question(is_hard=stage.work >= cheap)
            share = min(slice_work(n) if question.is_hard else cheap, budget - self.work + 1)
            progress = advance(question, stage.open_nodes()[0], share, self.runner.arena, monitor)
            stage.absorb([progress])
            self.work += progress.work
            if progress.better is not None:
                return self.incumbent.local.on(stage.candidates[progress.better]).loadings(p)
        ladder.add(stage.record())
        return ladder.proof(k)

    def _prove_smaller_sizes(self, slack: float, monitor: Monitor) -> None:
        """Each size lets the next screen out variables. A larger one gets more of the slack."""
        problem, incumbent = self.incumbent.problem, self.incumbent
        while incumbent.size + 1 < problem.k and not monitor.stop:
            incumbent.grow(incumbent.size + 1)
            share = (incumbent.size / problem.k) ** 2
            self.runner.request = replace(_SMALLER_SIZES, absolute_gap=share * slack)
            if stage := self._stage(problem, self.room, monitor):
                is_closed = self.runner.run(
                    stage, monitor, 100 * node_work(min(problem.p, self.room))
                )
                self.work += stage.work + 2 * 10**5
                if not is_closed:
                    return
