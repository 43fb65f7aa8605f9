"""The best set so far, and the trials that look for a better one."""

import math

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.certificates.sets.problem import SetProblem
from cvxspca.exact.sets import orthogonal
from cvxspca.exact.sets.disjoint import separate
from cvxspca.exact.sets.node import SetNode
from cvxspca.exact.sets.shortlist import Shortlist, sparse_rows

_TRADES = 8  # that a disjoint set tries in one trial, for each component
_STALE = 25  # trials without progress, for each component, before a fresh start
_TOLERATED = 1e-3  # the usual loss with which a set still becomes the one to change


class BestSet:
    """A feasible set that only improves, in rows on the shortlist and in its unit."""

    def __init__(self, shortlist: Shortlist, problem: SetProblem, W: Floats) -> None:
        self.problem, self.shortlist = problem, shortlist
        self.V = self._current = W[:, shortlist.order]
        self.value = self._current_value = self._worth(self.V)
        self.work = self.trials = self.last_gain = self._last_progress = 0
        self._random = np.random.default_rng(0)
        self._k = max(one.k for one in problem.problems)

    def _worth(self, V: Floats) -> float:
        used = np.flatnonzero(V.any(axis=0))
        is_whole = V.any(axis=1).all()
        V = V[:, used]
        return float((V @ self.shortlist.S[used][:, used] * V).sum()) if is_whole else -math.inf

    def begin(self, alone: Floats, monitor: Monitor) -> None:
        """Make the first trials, with no R to guide them. `alone` holds each component's best."""
        m, nothing = len(alone), np.zeros((0, 1))
        self._try(
            self.problem,
            alone[:, self.shortlist.order],
            np.arange(m) - (np.arange(m) == 0),
            nothing,
        )
        for fresh in (m, 1, 1):
            if not monitor.stop:
                self.shake(nothing, fresh)

    def shake(self, R: Floats, fresh: int | None = None) -> None:
        """Start some components of a good set afresh, and let all of them settle."""
        m, random = len(self.V), self._random
        if self.trials > self._last_progress + _STALE * m:  # leave this basin for any other
            fresh, self._current_value = m, -math.inf
        seeds = (len(self.shortlist) * random.random(m) ** 3).astype(np.int64)
        seeds[random.permutation(m)[random.integers(3) if fresh is None else fresh :]] = -1
        self._try(self.problem, self.shortlist.padded(self._current), seeds, R)

    def follow(self, node: SetNode, is_blind: bool = False) -> None:
        """Start from supports on which the bound of a node rests, and keep to its rules.

        Fixed supports can have several local optima, so a blind trial starts anywhere on them.
        """
        estimate, m = node.estimate, len(self.V)
        atoms, V = estimate.atoms, np.zeros((m, len(self.shortlist)))
        keys = (estimate.weights + 1e-9) * self._random.random(len(atoms.groups))
        for g, members in enumerate(node.problem.groups.values()):
            order = np.argsort(-keys * (atoms.groups == g))[: (atoms.groups == g).sum()]
            for t, i in zip(members, np.resize(order, len(members)), strict=True):
                x, noise = atoms.vectors[i], self._random.standard_normal(atoms.vectors.shape[1])
                np.add.at(
                    V[t], atoms.supports[i], noise * (x != 0) if is_blind else x + 0.1 * x * noise
                )
        self._try(node.problem, V, np.full(m, -1), None if is_blind else estimate.R)

    def _try(self, problem: SetProblem, V: Floats, seeds: Ints, R: Floats | None) -> None:
        """Let the supports move, at first under the prices R, or hardly at all without any."""
        S, random, m = self.shortlist.S, self._random, len(V)
        rules, sizes = self.shortlist.rules(problem.problems)
        signed = problem.problems[0].nonnegative
        T, X = sparse_rows(V, self._k)
        first, last = np.exp(random.uniform(np.log([1, 12]), np.log([12, 150])))
        sweeps = int(random.integers(6, 15))
        if R is None:
            R, sweeps = V[:0], 0
        prices = self.shortlist.padded(R if random.random() < 0.8 else R[:0])
        orthogonal.anneal(S, rules, sizes, signed, T, X, seeds, first, last, sweeps, prices)
        if problem.disjoint:
            V = separate(S, rules, sizes, signed, T, X, random.random((_TRADES * m, 3)))
        else:
            V = orthogonal.polish(S, sizes, T, X, self._current_value - 5e-3 * abs(self.value))
        self.trials += 1
        self.work += 10**5 + 4 * (sweeps + 2 * _TRADES * problem.disjoint) * m * (self._k + m) * (
            len(S) + 25 * self._k
        )
        value = self._worth(V)
        if value > self._current_value + _TOLERATED * abs(self.value):
            self._last_progress = self.trials
        if value > self._current_value - _TOLERATED * abs(self.value) * random.exponential():
            self._current, self._current_value = V, value
        if value > self.value + 1e-12 * abs(self.value):
            self.last_gain = (
                self.trials if value - self.value > 1e-5 * abs(value) else self.last_gain
            )
            self.V, self.value = V, value

    @property
    def loadings(self) -> Floats:
        """The set in rows of p entries."""
        W = self.shortlist.widened(np.where(np.abs(self.V) > 1e-13, self.V, 0.0))
        return np.asarray(W / np.linalg.norm(W, axis=1, keepdims=True))
