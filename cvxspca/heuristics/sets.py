"""Local search for a set of components, under any deflation and any q.

It works on a pool of promising variables, which grows when a component pulls on one outside it.
Rows of W have all p entries, and rows of V only those of the pool.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.certificates.deflation import Deflation, adjusted_variances
from cvxspca.certificates.residual import gram, times
from cvxspca.covariance import Covariance
from cvxspca.heuristics import round_and_polish, starts, swaps
from cvxspca.heuristics.span import independent, novelty, orthonormal
from cvxspca.problem import Problem

# Two components that are nearly the same can span as much as two distinct ones, or slightly more.
# The slight ridge leaves Mackey's problem as it is, to the default gap. Once a component comes
# within 25° of the span of the others, the firm one takes over and keeps them apart. Far from the
# answer, a strong one converges sooner.
_SLIGHT_RIDGE, _FIRM_RIDGE, _STRONG_RIDGE = 1e-6, 1e-2, 0.2
LEAST_NOVELTY = 0.18

_KINDS = {"schur": swaps.UNPREDICTED, "generalized": swaps.ADDED, "disjoint": swaps.APART}
_LARGEST_K = 150  # the kernels factorise k x k matrices in plain loops
_LEAST_POOL, _LARGEST_POOL = 256, 3000
_SEEDS = 6
_ROUGH = 1e-4
_PATIENCE = 6  # restarts in a row that may fail, for each component
_FLAT_EFFORT = 4  # more of them where cutting up one factor in many ways gives near ties
_TRIAL_WORK, _SLICE, _MOST_SLICES = 3 * 10**7, 10**8, 50  # in about multiplications
_MOST_SWEEPS = 200


class SetSearch:
    """The search on one matrix, for one set or for several that differ in k alone."""

    def __init__(
        self,
        covariance: Covariance,
        problems: Sequence[Problem],
        method: str,
        gap: float,
        monitor: Monitor,
    ) -> None:
        widest = max(problems, key=lambda problem: problem.rho)
        shared = set.intersection(*(set(problem.exclude) for problem in problems))
        widest = replace(widest, include=(), exclude=tuple(shared))
        self.covariance, self.method, self._widest = covariance, method, widest
        self.ridge = self._least_ridge = _FIRM_RIDGE if widest.q else _SLIGHT_RIDGE
        self._tolerance = min(max(gap, 1e-9), 1e-4) / 50
        self.is_compiled = not widest.q and not widest.nonnegative and widest.k <= _LARGEST_K
        self._width = min(int(widest.k_eff * (3 if widest.q else 1)), len(widest.allowed))
        self._allowed = covariance.restrict(widest.allowed) if widest.exclude else covariance
        self._promise = np.full(covariance.p, -1.0)
        self._promise[widest.allowed] = starts.promise(self._allowed, self._width, monitor)
        size = min(max(6 * len(problems) * self._width, _LEAST_POOL), _LARGEST_POOL)
        # Rounding must not decide the order, or a change of units would change the answer.
        order = np.argsort(-self._promise.astype(np.float32), kind="stable")
        self._pool = order[: min(max(size, 2 * self._width), len(widest.allowed))]
        self._axes: list[Floats] = []
        own = [order[~np.isin(order, one.exclude)][: 2 * self._width] for one in set(problems)]
        included = [np.array(one.include, np.int64) for one in problems]
        self._admit(np.concatenate(own + included))

    def _admit(self, variables: Ints) -> None:
        self._pool = np.append(self._pool, np.setdiff1d(variables, self._pool))
        self._pooled = self.covariance.restrict(self._pool)
        if self.is_compiled or len(self._pool) <= _LARGEST_POOL:
            self._S = self._pooled.dense() / (self._pooled.scale or 1.0)
            self._pooled = Covariance(self._S)

    def _masks(self, problems: Sequence[Problem]) -> Bools:
        """Mark in the pool what each problem includes, and what it excludes."""
        masks = np.zeros((2, len(problems), self.covariance.p), bool)
        for j, problem in enumerate(problems):
            masks[0, j, list(problem.include)] = masks[1, j, list(problem.exclude)] = True
        return masks.take(self._pool, axis=2)

    def _narrowed(self, W: Floats) -> Floats:
        if np.count_nonzero(W[:, self._pool]) < np.count_nonzero(W):
            self._admit(np.flatnonzero(W.any(axis=0)))
        return np.ascontiguousarray(W[:, self._pool])

    def _widened(self, V: Floats) -> Floats:
        W = np.zeros((len(V), self.covariance.p))
        W[:, self._pool[: V.shape[1]]] = V
        return W

    def _admit_largest(self, directions: Floats) -> None:
        """Let in the variables on which any of these rows is largest."""
        if len(self._pool) < min(self._allowed.p, _LARGEST_POOL):
            sizes = np.abs(directions) * (self._promise >= 0)
            wanted = np.concatenate([largest(row, 2 * self._width) for row in sizes])
            if len(new := np.setdiff1d(wanted[self._promise[wanted] >= 0], self._pool)):
                self._admit(new)

    def worth(self, W: Floats, method: str | None = None) -> tuple[int, float]:
        """Rank a set: by how many of its rows count, and then by the logarithm of its objective."""
        return _worth(self.covariance, W, method or self.method)

    def next(self, problem: Problem, others: Floats, monitor: Monitor, tries: int = 1) -> Floats:
        """Return a good component given others, which is zero if they leave it no variable."""
        V = self._narrowed(np.vstack([others, np.zeros(problem.p)]))
        best, most = V, -np.inf
        for trial in range(tries if self.is_compiled else 1):
            promise = self._shuffled(trial) if trial else None
            found = self._settle([problem], V.copy(), self.method, monitor, promise=promise)[0]
            value = self._value(found[:-1], found[-1]) if tries > 1 else 0.0
            if value - self._tolerance * abs(value) > most:
                best, most = found, value
            if monitor.stop:
                break
        return np.asarray(self.settled([problem], self._widened(best), monitor)[-1])

    def _value(self, others: Floats, v: Floats) -> float:
        deflation = self._deflation(self.method, others, 0.0)
        return deflation.value(self._pooled, v) if deflation else self._pooled.variance(v)

    def settled(self, problems: Sequence[Problem], W: Floats, monitor: Monitor) -> Floats:
        """Improve the last rows, one a problem, against all others until none gains."""
        self._stiffened(W)
        for _ in range(3):
            V = self._settle(problems, self._narrowed(W), self.method, monitor)[0]
            found, size = self._widened(V), len(self._pool)
            if self._stiffened(found):
                return self.settled(problems, W, monitor)
            W = found
            if size < self._allowed.p and not monitor.stop:
                self._admit_largest(self._pulls(W)[-len(problems) :])
            if len(self._pool) == size:
                break
        return W

    def best_settled(
        self, problems: Sequence[Problem], sets: Sequence[Floats], monitor: Monitor
    ) -> Floats:
        """Settle each set with the least ridge that it allows. Keep the best, and its ridge."""
        settled, ridges = [], {}
        for W in sets:
            self.ridge = self._least_ridge
            settled.append(self.settled(problems, W, monitor))
            ridges[id(settled[-1])] = self.ridge
        best = self.best_of(settled, self.method, 1e-7)
        self.ridge = ridges[id(best)]
        return best

    def _stiffened(self, W: Floats) -> bool:
        """Change to the firm ridge if the components need it, and say so."""
        if self.method != "generalized" or self.ridge == _FIRM_RIDGE:
            return False
        if novelty(W[W.any(axis=1)]) < LEAST_NOVELTY:
            self.ridge = _FIRM_RIDGE
        return self.ridge == _FIRM_RIDGE

    def _pulls(self, W: Floats) -> Floats:
        """Return, up to a factor, the gradient of each row's objective over all the variables."""
        WS = times(W, self.covariance)
        if self.method == "schur":
            return np.asarray(np.linalg.pinv(WS @ W.T, hermitian=True) @ WS)
        return WS

    def good_set(
        self, problems: Sequence[Problem], monitor: Monitor, method: str | None = None
    ) -> Floats:
        """Return the best set that several starts, and restarts of pairs of rows, lead to."""
        method = method or self.method
        sets = []
        for start in self.starts(problems, method, monitor):
            V = self._settle(problems, self._narrowed(start), method, monitor, _ROUGH)[0]
            sets.append(self._widened(V))
            if monitor.stop:
                break
        W = self.best_of(sets, method, 10 * _ROUGH)
        return self._explore(problems, W, method, monitor) if self.is_compiled else W

    def best_of(self, sets: Sequence[Floats], method: str, tie: float = 1e-9) -> Floats:
        """Return the first set that is as good as any."""
        worths = [self.worth(W, method) for W in sets]
        rank, most = max(worths)
        return next(W for W, has in zip(sets, worths, strict=True) if has >= (rank, most - tie))

    def starts(
        self, problems: Sequence[Problem], method: str, monitor: Monitor
    ) -> Iterator[Floats]:
        """Yield the set found one row at a time, and then rotations of the principal axes."""
        V = np.zeros((len(problems), len(self._pool)))
        for j, problem in enumerate(problems):
            V[: j + 1] = self._settle([problem], V[: j + 1], method, monitor, _ROUGH)[0]
        yield (first := self._widened(V))
        if not self._axes:
            allowed = self._widest.allowed
            values, axes = starts.principal_axes(self._allowed, first[:, allowed], monitor)
            for weights in (np.ones(len(values)), np.sqrt(np.abs(values))):
                rotated = np.zeros_like(first)
                rotated[:, allowed] = starts.varimax(weights[:, None] * axes)
                self._axes.append(rotated)
            self._admit_largest(np.vstack(self._axes))
        for rotated in self._axes:
            # The widest axis goes to the largest budget.
            spread = np.abs(rotated).sum(axis=1) / (np.linalg.norm(rotated, axis=1) + 1e-300)
            places = np.argsort(np.argsort([one.rho for one in problems], kind="stable"))
            yield self.rounded(problems, rotated[np.argsort(spread)[places]], method, monitor)

    def rounded(
        self, problems: Sequence[Problem], W: Floats, method: str, monitor: Monitor
    ) -> Floats:
        """Return feasible rows near those of W. A row of zeros stays one."""
        W = np.where(self._promise >= 0, W, 0.0)
        if method == "disjoint":
            W *= np.abs(W).argmax(axis=0) == np.arange(len(W))[:, None]
        for row, problem in zip(W, problems, strict=True):
            row[list(problem.exclude)] = 0
            if problem.nonnegative:
                row[:] = np.maximum(row if row.sum() >= 0 else -row, 0)
            if not problem.q:
                sizes = np.abs(row)
                sizes[list(problem.include)] = np.inf
                row[np.argsort(-sizes, kind="stable")[problem.k :]] = 0
            row /= np.linalg.norm(row) or 1.0
            if row.any() and not problem.is_feasible(row):
                row[:] = nearest(problem, row, monitor)
        return W

    def _shuffled(self, trial: int) -> Floats:
        """Return the promise of the pool's variables, in another order for each trial."""
        return np.asarray(self._promise[self._pool] * self._dice[trial % 64, : len(self._pool)])

    @cached_property
    def _dice(self) -> Floats:
        width = min(self.covariance.p, 4 * _LARGEST_POOL)
        return np.random.default_rng(0).random((64, width)) ** 2

    def _explore(
        self, problems: Sequence[Problem], W: Floats, method: str, monitor: Monitor
    ) -> Floats:
        """Start some rows afresh or deal them out again, over and over, and keep the best set."""
        best, m, work, last_gain = self._narrowed(W), len(W), 0, 0
        rank, most = _worth(self._pooled, best, method)
        # Rotations of the same axes nearly tie in the determinant.
        effort, tie = (1, 10 * _ROUGH) if method == "schur" else (_FLAT_EFFORT, _ROUGH)
        for trial in count():
            if (
                trial - last_gain >= effort * _PATIENCE * m
                or work > effort * _TRIAL_WORK
                or monitor.stop
            ):
                break
            lap, first = divmod(trial, m)
            V, rows = best.copy(), [first, (first + 1 + lap // 2 % (m - 1)) % m]
            if lap % 4 == 3:
                rows = list({*rows, (rows[1] + 1) % m})
            V[rows] = self._dealt(V[rows], [problems[j] for j in rows], trial) if lap % 2 else 0.0
            V, spent = self._settle(problems, V, method, monitor, _ROUGH, self._shuffled(trial))
            work += spent
            if (found := _worth(self._pooled, V, method)) > (rank, most + tie):
                best, (rank, most), last_gain = V, found, trial
        return self._widened(best)

    def _dealt(self, rows: Floats, problems: list[Problem], trial: int) -> Floats:
        """Deal the variables of some rows out again, which no swap within one row can do."""
        ks, (fixed, excluded) = [one.k for one in problems], self._masks(problems)
        entries = rows[np.abs(rows).argmax(axis=0), np.arange(rows.shape[1])] * ~fixed.any(axis=0)
        used, dealt = np.flatnonzero(entries), np.zeros_like(rows)
        used = used[self._dice[trial % 64, used].argsort()]
        hands = np.split(used, len(used) * np.cumsum(ks[:-1]) // sum(ks))
        for j, hand in enumerate(hands):
            kept = hand[~excluded[j, hand]][: ks[j] - fixed[j].sum()]
            dealt[j, kept] = entries[kept] / np.linalg.norm(entries[kept])
        return dealt

    def _settle(
        self,
        problems: Sequence[Problem],
        V: Floats,
        method: str,
        monitor: Monitor,
        rough: float | None = None,
        promise: Floats | None = None,
    ) -> tuple[Floats, int]:
        """Fill and improve the last rows of V, roughly or to the gap. Return them and the work."""
        tolerance = rough or self._tolerance
        if not self.is_compiled:
            return self._sweep(problems, V, method, 10 * tolerance, monitor), 0
        S, rows, ks = self._S, V, np.array([problem.k for problem in problems])
        if method not in _KINDS and len(V) > 1:  # such a deflation goes a row at a time
            S, rows = np.array(self._deflated(method, V[:-1], 0.0).dense()), V[-1:]
        kind, tries = _KINDS.get(method, swaps.APART), _SEEDS if promise is None else 1
        ridge = (_STRONG_RIDGE if rough else self.ridge) if kind == swaps.ADDED else 1.0
        promise, total = self._promise[self._pool] if promise is None else promise, 0
        fixed, excluded = self._masks(problems)
        for _ in range(1 if rough else _MOST_SLICES):
            budget = 0 if monitor.stop else _SLICE
            is_settled, work = swaps.settle(
                S, rows, ks, fixed, excluded, promise, tries, kind, ridge, tolerance, budget
            )
            total += work
            if is_settled or monitor.stop:
                break
        return V, total

    def _deflation(self, method: str, others: Floats, value: float) -> Deflation | None:
        others = others[others.any(axis=1)]
        if method == "generalized":
            tau = max(value, 0.0)
            return Deflation.of(self._pooled, method, independent(others), tau, self.ridge)
        return None if method == "disjoint" else Deflation.of(self._pooled, method, others)

    def _deflated(self, method: str, others: Floats, value: float) -> Covariance:
        deflation = self._deflation(method, others, value)
        return deflation.apply(self._pooled) if deflation else self._pooled

    def _sweep(
        self,
        problems: Sequence[Problem],
        V: Floats,
        method: str,
        tolerance: float,
        monitor: Monitor,
    ) -> Floats:
        """Do what the kernel does, for any problem, with the local search for one component."""
        (fixed, excluded), steady = self._masks(problems), 0
        for turn in range(_MOST_SWEEPS * len(problems)):
            j = turn % len(problems) - len(problems)
            others, v = np.delete(V, j, axis=0), V[j]
            taken = np.flatnonzero(excluded[j] | (others.any(axis=0) & (method == "disjoint")))
            include = tuple(np.flatnonzero(fixed[j]).tolist())
            if len(taken) == len(v) or (monitor.stop and V.any(axis=1).all()):
                break
            problem = replace(problems[j], p=len(v), include=include, exclude=tuple(taken))
            stated = self._deflation(method, others, 0.0)

            def value(b: Floats, stated: Deflation | None = stated) -> float:
                return stated.value(self._pooled, b) if stated else self._pooled.variance(b)

            before = value(v) if v.any() else -np.inf
            M = self._deflated(method, others, before)
            seeds = [v] if v.any() else _seeds(M, self._promise[self._pool], self._pooled, taken)
            found = max((round_and_polish(M, problem, b, monitor) for b in seeds), key=value)
            after = value(found)
            if after > before:
                V[j] = found
            steady = 0 if after - tolerance * abs(after) > before else steady + 1
            if steady >= len(problems):
                break
        return V


def _seeds(M: Covariance, promise: Floats, S: Covariance, taken: Ints) -> Floats:
    """Return the rows of M for the most promising variables that have variance left."""
    appeal = promise * M.diagonal / (np.abs(S.diagonal) + 1e-100)
    appeal[taken] = -np.inf
    chosen = np.argsort(-appeal, kind="stable")[: _SEEDS // 2]
    return np.asarray(M.rows(chosen) + 1e-100 * (chosen[:, None] == np.arange(M.p)))


def nearest(problem: Problem, b: Floats, monitor: Monitor) -> Floats:
    """Return a feasible vector close to the unit vector b."""
    support = np.union1d(np.flatnonzero(b), problem.include).astype(np.int64)
    if len(support) > _LEAST_POOL:
        kept = largest(np.abs(b), max(_LEAST_POOL, 3 * int(problem.k_eff)))[:_LARGEST_POOL]
        support = np.union1d(kept[b[kept] != 0], problem.include).astype(np.int64)
    include = tuple(np.searchsorted(support, problem.include))
    small, found = replace(problem, p=len(support), include=include, exclude=()), np.zeros(len(b))
    nearness = Covariance(np.outer(b[support], b[support]))
    found[support] = round_and_polish(nearness, small, b[support], monitor)
    return found


def _worth(covariance: Covariance, W: Floats, method: str) -> tuple[int, float]:
    if method == "schur":
        left = adjusted_variances(covariance, W)
        return int(np.count_nonzero(left)), float(np.log(left[left > 0]).sum())
    basis = orthonormal(W)
    total = float(np.trace(gram(basis, covariance)))
    is_distinct = method != "generalized" or novelty(W) > _ROUGH
    rank = int(basis.any(axis=1).sum()) - (not is_distinct)
    return rank, float(np.arcsinh(total * 1e9 / (covariance.scale or 1.0)))  # also below zero
