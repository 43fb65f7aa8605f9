"""Local search over a whole set of components, for q = 0 and loadings of any sign.

It works on the most promising variables alone. The exact search finds any that it overlooks.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.components import swaps
from cvxspca.components.plan import NOISE
from cvxspca.components.span import novelty
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.problem import Problem

_LARGEST_K = 150  # the kernels factorise k x k matrices in plain loops
_LEAST_POOL, _LARGEST_POOL = 256, 3000
# Far from the answer, a strong ridge converges sooner, and on components that are more distinct.
_RIDGE = 0.2
_SEEDS = 6
_RETRIES = 30
_ROUGH, _FINE = 1e-4, 1e-7
_MOST_SWEEPS = 2000
_PATIENCE = 6  # restarts in a row that may fail, for each component
_TRIAL_WORK = 3 * 10**7  # in about the unit of a multiplication


class Exchange:
    """The pool of variables, and the moves within it. Rows of W have all p entries."""

    @staticmethod
    def suits(problems: Sequence[Problem]) -> bool:
        """Say whether the kernels can take these problems."""
        return all(not one.q and not one.nonnegative and one.k <= _LARGEST_K for one in problems)

    def __init__(self, covariance: Covariance, problems: Sequence[Problem], monitor: Monitor):
        self._covariance = covariance
        widest = max(problems, key=lambda problem: problem.k)
        allowed = covariance.restrict(widest.allowed) if widest.exclude else covariance
        reach = Screen(allowed, widest.reduced(), monitor).reach(widest.k) if widest.k > 1 else 0.0
        promise = (allowed.diagonal + np.sqrt(reach)) / (covariance.scale or 1.0)
        size = np.clip(6 * sum(problem.k for problem in problems), _LEAST_POOL, _LARGEST_POOL)
        # Rounding must not decide the order, or a change of units would change the answer.
        self._pool = widest.allowed[np.argsort(-promise.round(10), kind="stable")[:size]]
        self._include = np.isin(np.arange(covariance.p), widest.include)
        self._admit(np.flatnonzero(self._include))

    def _admit(self, variables: Ints) -> None:
        if len(variables):
            self._pool = np.append(self._pool, np.setdiff1d(variables, self._pool))
        self._S = self._covariance.submatrix(self._pool) / (self._covariance.scale or 1.0)
        self._fixed, self._seeds = self._include[self._pool], np.arange(len(self._pool))

    def _narrowed(self, W: Floats) -> Floats:
        if np.count_nonzero(W[:, self._pool]) < np.count_nonzero(W):
            self._admit(np.flatnonzero(W.any(axis=0)))
        return np.ascontiguousarray(W[:, self._pool])

    def _widened(self, V: Floats) -> Floats:
        W = np.zeros((len(V), self._covariance.p))
        W[:, self._pool] = V
        return W

    def _sow(self, V: Floats, j: int, k: int, skip: int, tries: int) -> int:
        work = swaps.sow(self._S, V, j, k, self._fixed, self._seeds[skip:], tries)
        return work + swaps.climb(self._S, V, j, k, self._fixed, _RIDGE, _ROUGH, NOISE)[1]

    def _settle(
        self, V: Floats, ks: list[int], ridge: float, tolerance: float, monitor: Monitor
    ) -> int:
        steady = total = 0
        for turn in range(_MOST_SWEEPS * len(V)):
            j = turn % len(V)
            gained, work = swaps.climb(self._S, V, j, ks[j], self._fixed, ridge, tolerance, NOISE)
            steady, total = 1 if gained else steady + 1, total + work
            if steady == len(V) or monitor.stop:
                break
        return total

    def guess(self, k: int, others: Floats) -> Floats:
        """Return a good component, given others or none."""
        V = self._narrowed(np.vstack([np.zeros(self._covariance.p), others]))
        self._sow(V, 0, k, 0, _SEEDS)
        return np.asarray(self._widened(V)[0])

    def retry(self, k: int, others: Floats, b: Floats, ridge: float, monitor: Monitor) -> Floats:
        """Return the best of the components that b and many seeds lead to."""
        best = self._narrowed(np.vstack([b, others]))
        swaps.climb(self._S, best, 0, k, self._fixed, ridge, _FINE, NOISE)
        visited, most, work = best[0] != 0, swaps.explained(self._S, best), 0
        for _ in range(_RETRIES):
            if visited.all() or work > _TRIAL_WORK or monitor.stop:
                break
            V, seed = best.copy(), int(visited.argmin())
            work += swaps.sow(self._S, V, 0, k, self._fixed, self._seeds[seed : seed + 1], 1)
            work += swaps.climb(self._S, V, 0, k, self._fixed, ridge, _FINE, NOISE)[1]
            # In a small pool every variable can be a seed; in a large one, the seeds spread out.
            visited |= (V[0] != 0) & (len(visited) > _RETRIES)
            visited[seed] = True
            if (value := swaps.explained(self._S, V)) > most + _FINE * abs(most):
                best, most = V, value
        return np.asarray(self._widened(best)[0])

    def improve(self, k: int, others: Floats, b: Floats, ridge: float, tolerance: float) -> Floats:
        """Return b after swapping its variables one for one."""
        V = self._narrowed(np.vstack([b, others]))
        swaps.climb(self._S, V, 0, k, self._fixed, ridge, tolerance, NOISE)
        return np.asarray(self._widened(V)[0])

    def settle(
        self, ks: list[int], W: Floats, ridge: float, tolerance: float, monitor: Monitor
    ) -> Floats:
        """Improve each component against the others, until none gains by the tolerance."""
        V = self._narrowed(W)
        self._settle(V, ks, ridge, tolerance, monitor)
        return self._widened(V)

    def explore(self, ks: list[int], W: Floats, monitor: Monitor) -> Floats:
        """Start two components afresh, again and again, and keep the set that explains most."""
        best, m = self._narrowed(W), len(W)
        work = self._settle(best, ks, _RIDGE, _ROUGH, monitor)
        most = swaps.explained(self._S, best)
        last_gain = 0
        for trial in count():
            if trial - last_gain >= _PATIENCE * m or work > _TRIAL_WORK or monitor.stop:
                break
            lap, first = divmod(trial, m)
            second = (first + 1 + lap % (m - 1)) % m
            V = best.copy()
            V[first] = V[second] = 0.0
            skip = lap // 2 * ks[first] % len(self._pool)
            work += self._sow(V, first, ks[first], skip, 1 + lap % 2)
            work += self._sow(V, second, ks[second], 0, _SEEDS // 2)
            work += self._settle(V, ks, _RIDGE, 10 * _ROUGH, monitor)
            total = swaps.explained(self._S, V)
            if total > most + 1e-6 * abs(most) + NOISE and novelty(V) > _ROUGH:
                work += self._settle(V, ks, _RIDGE, _ROUGH, monitor)
                best, most, last_gain = V, max(total, swaps.explained(self._S, V)), trial
        return self._widened(best)
