"""Which stages to run."""

import numpy as np

from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.ladder import Ladder
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.stage import Stage
from cvxspca.exact.cardinality.subtree import advance
from cvxspca.exact.cardinality.workspace import Arena
from cvxspca.exact.request import Request
from cvxspca.local.cardinality import LocalSearch, better
from cvxspca.monitor import Monitor
from cvxspca.outcome import Outcome
from cvxspca.problem import Problem

WALK = True


class Search:
    """The state that carries over from one size to the next."""

    def __init__(
        self, covariance: Covariance, problem: Problem, request: Request, monitor: Monitor
    ):
        self.covariance, self.request, self.monitor = covariance, request, monitor
        self.screen = Screen(covariance, problem, monitor)
        self.ladder = Ladder(self.screen)
        self.local = LocalSearch(covariance, problem, monitor)
        self.arena = Arena()
        self.size = max(1, len(problem.include))
        self.best = self.local.largest(covariance.diagonal, self.size)
        self.nodes = 0

    def solve(self, problem: Problem) -> Outcome:
        """Solve for a k larger than the last."""
        k = problem.k
        walk = WALK and 2 * k < problem.p and not (problem.nonnegative and problem.include)
        for size in [*range(self.size + 1, k if walk else 0), k]:
            if size > self.ladder.first:
                self._prove(problem, size)
        self.size = k
        return Outcome(
            self.best.loadings(problem.p), self.ladder.proof(k), self.monitor.stop, self.nodes
        )

    def _tau(self, size: int) -> float:
        value = self.best.value
        margin = self.screen.margin(size, value)
        return max(self.request.cutoff(value) - margin, value + margin)

    def _prove(self, problem: Problem, size: int) -> None:
        below = self.ladder.bound(size - 1)
        self.best = self.local.climb(self.best, size)
        seed = int(self.screen.reach(size).argmax())
        if seed not in self.best.support:
            self.best = better(self.best, self.local.around(seed, size))
        if self.ladder.bound(size) <= self._tau(size) or self.monitor.stop:
            return
        stage = Stage(self.screen, problem, size, below, self._tau(size))
        while stage.todo:
            if self.monitor.stop:
                return
            result = advance(stage.question, stage.todo[0], 3 * 10**7, self.arena)
            stage.absorb([result])
            self.nodes += result.nodes
            if result.better is not None:
                found = self.local.on(stage.candidates[result.better])
                self.best = better(self.best, self.local.climb(found, size))
                tau = max(self._tau(size), stage.question.tau + 8 * stage.question.margin)
                if problem.nonnegative:
                    stage = Stage(self.screen, problem, size, below, tau)
                stage.raise_to(tau)
        self.ladder.add(stage.record())
