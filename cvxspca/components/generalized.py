"""Mackey's generalized deflation: each component adds the most variance to the span of others.

That gain is b'Ab / b'Bb, with A = (I − P)S(I − P) and B = I − (1 − ridge)P for the projector P onto
the span. This file finds good components, and `dinkelbach` proves them.
"""

from collections.abc import Sequence

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.certificates.deflation import Deflation
from cvxspca.components.exchange import Exchange
from cvxspca.components.plan import QUICK, Step, noise
from cvxspca.components.span import independent, novelty, orthonormal, spare_direction
from cvxspca.covariance import Covariance
from cvxspca.exact import Request, search
from cvxspca.heuristics import round_and_polish
from cvxspca.problem import Problem
from cvxspca.solution import relative_gap

# Two components that are nearly the same can span as much as two distinct ones, or slightly more.
# The slight ridge leaves Mackey's problem as it is, to the default gap. Once a component comes
# within 25° of the span of the others, the firm one takes over and keeps them apart.
_SLIGHT_RIDGE, _FIRM_RIDGE = 1e-6, 1e-2
LEAST_NOVELTY = 0.18

_MOST_SWEEPS = 200
_PATH_GAP = 1e-6


def _is_free(problem: Problem) -> bool:
    """Say whether the answer is an eigenvector, which local search would only blur."""
    return (
        not problem.q and not problem.nonnegative and problem.k + len(problem.exclude) == problem.p
    )


class Generalized:
    """Local search for one set of components, or for several sets that differ in k alone."""

    def __init__(
        self,
        covariance: Covariance,
        problems: Sequence[Problem],
        gap: float,
        monitor: Monitor,
    ) -> None:
        self.covariance, self.gap = covariance, max(gap, 1e-9)
        suits = Exchange.suits(problems)
        self.exchange = Exchange(covariance, problems, monitor) if suits else None
        self.ridge = _FIRM_RIDGE if problems[0].q else _SLIGHT_RIDGE
        self._tolerance = min(self.gap, 1e-4) / 4

    def gain(self, others: Floats, b: Floats) -> float:
        """Return the quotient for a unit vector."""
        Q = orthonormal(others)
        rest = b - (Q @ b) @ Q
        return self.covariance.variance(rest) / float(self.ridge + (1 - self.ridge) * rest @ rest)

    def beats(self, others: Floats, b: Floats, value: float) -> bool:
        """Say whether the gain of b is above a value by enough to matter to the gap."""
        return self.gain(others, b) > max(value * (1 + self._tolerance), noise(self.covariance))

    def _stiffened(self, W: Floats) -> bool:
        """Change to the firm ridge if the components need it, and say so."""
        if self.ridge == _FIRM_RIDGE or novelty(W) >= LEAST_NOVELTY:
            return False
        self.ridge = _FIRM_RIDGE
        return True

    def guess(self, problem: Problem, others: Floats, monitor: Monitor) -> Floats:
        """Find a good component without proving it."""
        if self.exchange and not _is_free(problem):
            b = self.exchange.guess(problem.k, others)
        else:
            deflation = Deflation("generalized", independent(others)) if len(others) else None
            b = Step.search(self.covariance, problem, deflation, QUICK, monitor).loadings
        if not len(others) or self.beats(others, b, 0.0):
            return b
        return spare_direction(self.covariance, problem, others)

    def improve(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Floats:
        """Raise the gain of one component by local search."""
        if _is_free(problem):
            return b
        if self.exchange:
            found = self.exchange.improve(problem.k, others, b, self.ridge, self._tolerance / 4)
        else:
            found = self._polished(problem, others, b, monitor)
        if self._stiffened(np.vstack([others, found])):
            return self.improve(problem, others, b, monitor)
        return found

    def _polished(self, problem: Problem, others: Floats, b: Floats, monitor: Monitor) -> Floats:
        while not monitor.stop:
            value = self.gain(others, b)
            deflation = Deflation("generalized", independent(others), max(value, 0.0), self.ridge)
            found = round_and_polish(deflation.apply(self.covariance), problem, b, monitor)
            if not self.beats(others, found, value):
                break
            b = found
        return b

    def single_path(self, problems: Sequence[Problem], monitor: Monitor) -> list[Floats]:
        """Find the first component for each of a rising sequence of k, from one exact path.

        Where that gives up on a proof, local search from many seeds goes on.
        """
        request = QUICK if problems[0].q else Request(_PATH_GAP, is_brief=True)
        outcomes = search(self.covariance, problems, request, monitor)
        none, path = np.empty((0, self.covariance.p)), []
        for problem, outcome in zip(problems, outcomes, strict=True):
            b = outcome.loadings
            is_proven = relative_gap(self.covariance.variance(b), outcome.proof.bound) <= _PATH_GAP
            if self.exchange and not is_proven:
                b = self.exchange.retry(problem.k, none, b, self.ridge, monitor)
            path.append(b)
        return path

    def retried(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> Floats:
        """Seek each component from many seeds, in place of the exact search that proves it."""
        if not self.exchange:
            return W
        for j in reversed(range(len(W))):
            others = np.delete(W, j, axis=0)
            b = self.exchange.retry(problems[j].k, others, W[j], self.ridge, monitor)
            if self.beats(others, b, self.gain(others, W[j])):
                W = self.settle(problems, np.insert(others, j, b, axis=0), monitor)
        return W

    def good_set(self, problems: Sequence[Problem], monitor: Monitor) -> Floats:
        """Find all the components without proving them."""
        W = np.empty((0, self.covariance.p))
        for problem in problems:
            W = np.vstack([W, self.guess(problem, W, monitor)])
        if all(map(_is_free, problems)):
            return W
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
