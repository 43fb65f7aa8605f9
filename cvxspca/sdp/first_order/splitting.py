"""Douglas–Rachford splitting for: maximise ⟨S, X⟩ with X ⪰ 0, tr X = 1 and E ∘ X in a convex set.

It alternates between projecting a pair (X, Z) on the cone and the set, and on Z = E ∘ X with
tr X = 1, which goes entry by entry. What the first projection removes, times the step, is the dual.
"""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.base.spectrum import SPARE, leading, leading_values, top_eigenvector
from cvxspca.sdp.admm.anderson import Anderson
from cvxspca.sdp.admm.tangent import Tangent, tangent_will_do
from cvxspca.sdp.first_order.rounds import Round

_RELAXATION = 1.7
_ROUND = 10  # iterations
_COARSE_GAP = 5e-5  # above this, single precision is enough


class Restriction(Protocol):
    """The set that holds E ∘ X."""

    pattern: Floats  # E
    is_cone: bool  # then it is one that scaling the variables preserves

    def first_step(self, S: Floats, v: Floats) -> float:
        """Guess the ratio of the dual's size to X's, given the leading eigenvector."""

    def excess(self, Z: Floats, coarse: bool) -> tuple[Floats, float]:
        """Return Z less its projection on the set, and the set's support function there."""

    def repaired(self, X: Floats) -> Floats:
        """Return a matrix near X ⪰ 0 that is feasible once it is divided by its trace."""

    def arrays(self, dual: Floats) -> dict[str, Any]:
        """Return the proof for a multiplier of Z = E ∘ X."""


class PositivePart:
    """Projects a sequence of matrices on the PSD cone, by Krylov spaces of `depth` if they pay."""

    def __init__(self, p: int, depth: int) -> None:
        self.vectors, self.rank, self._depth = np.zeros((p, 0)), 1, depth
        self._calls = -1
        self._tangent: Tangent | None = None

    def __call__(self, M: Floats, coarse: bool, unit_trace: bool = False) -> Floats:
        """Return the projection, which is an estimate if `coarse`."""
        self._calls += 1
        # Tuning comes between rounds, and changes the matrix at a stroke.
        if self._tangent and tangent_will_do(self._calls, len(M)) and self._calls % _ROUND:
            return self._tangent(M)
        return self.by_eigenvalues(M, coarse, unit_trace)

    def by_eigenvalues(self, M: Floats, coarse: bool, unit_trace: bool = False) -> Floats:
        """Return the projection, and keep the eigenpairs."""
        count, depth = self.rank + self.rank // 4 + SPARE, self._depth if coarse else len(M)
        values, self.vectors = leading(M, self.vectors, count, depth, coarse)
        self._values = values
        if unit_trace:
            values = values + self.shift_to_unit_trace(np.ones(len(M)))
        is_whole = coarse and not unit_trace and len(values) == len(M)
        self._tangent = Tangent(values, self.vectors) if is_whole else None
        self.rank = int(np.count_nonzero(values > 0))
        factor = self.vectors[:, : self.rank] * np.sqrt(values[: self.rank])
        return factor @ factor.T

    def shift_to_unit_trace(self, weights: Floats) -> float:
        """Estimate the multiple of Diag(weights) to add for a weighted trace of 1."""
        costs = weights @ self.vectors**2
        order = np.argsort(-self._values / costs)
        shifts = (1 - (costs * self._values)[order].cumsum()) / (costs**2)[order].cumsum()
        return float(shifts.min())


def _round(S: Floats, restriction: Restriction, X: Floats, dual: Floats, estimate: float) -> Round:
    X = restriction.repaired(X)
    X = X / X.trace()
    return Round(X, float(np.vdot(S, X)), restriction.arrays(dual), estimate)


class _Iteration:
    """The iteration on X_ij / (s_i s_j). For a cone, the scales s even out the diagonal of X."""

    def __init__(self, S: Floats, restriction: Restriction, v: Floats) -> None:
        p, E = len(S), restriction.pattern
        self.S, self.restriction, self.coarse, self.count = S, restriction, True, 0
        # Scales spread the spectrum so widely that Krylov spaces would converge too slowly.
        self._positive = PositivePart(p, depth=p if restriction.is_cone else 3)
        self._damping = 1 / (1 + E * E)
        state = np.array([np.outer(v, v), E * np.outer(v, v)])
        self._restart(state, restriction.first_step(S, v) + 1e-3, np.ones(p), 0.0)

    def _restart(self, state: Floats, step: float, scales: Floats, bonus: float) -> None:
        self._state, self._step, self._scales = state, step, scales
        self._pull = (self.S * np.outer(scales, scales) + bonus * np.eye(len(scales))) / step
        self._anderson = Anderson(state.ravel())

    def advance(self) -> None:
        """Take one iteration."""
        restriction, state, squares = self.restriction, self._state, self._scales**2
        X = self._positive(state[0], self.coarse, unit_trace=not restriction.is_cone)
        if self.count % 5 == 4 and abs(X.diagonal() @ squares - 1) > 0.5:
            # The price of the trace is far out, and would come back by only 1 / p an iteration.
            state[0] += np.diag(self._positive.shift_to_unit_trace(squares) * squares)
            X = self._positive.by_eigenvalues(state[0], self.coarse)
            self._anderson = Anderson(state.ravel())
        over, self._support = restriction.excess(state[1], self.coarse)
        Z = state[1] - over
        self._primal, self._dual = np.array([X, Z]), np.array([state[0] - X, over])
        Y = (X - self._dual[0] + self._pull + restriction.pattern * (Z - over)) * self._damping
        Y = (Y + Y.T) / 2
        normal = squares * self._damping.diagonal()
        Y.ravel()[:: len(Y) + 1] -= normal * (Y.diagonal() @ squares - 1) / (normal @ squares)
        state[0] += _RELAXATION * (Y - X)
        state[1] += _RELAXATION * (restriction.pattern * Y - Z)
        self.count += 1
        if self.count % 5 == 0 and self.count > 2 * _ROUND:
            self._anderson.extrapolate(state.ravel())

    def measure(self) -> Round:
        """Undo the scales, and note how much of the gap is due to X and how much to the dual."""
        radii, positive = np.outer(self._scales, self._scales), self._positive
        X = self._primal[0] * radii + 1e-15 * np.eye(len(radii))
        X /= X.trace()
        dual = self._step * self._dual[1] / radii
        M = self.S - self.restriction.pattern * (dual + dual.T) / 2
        guess = positive.vectors * self._scales[:, None]
        top = leading_values(M, guess, positive.rank + SPARE, depth=10)[0]
        found = _round(self.S, self.restriction, X, dual, top + self._step * self._support)
        from_dual = max(top - np.vdot(M, X), 1e-15)
        self._imbalance = max(found.estimate - found.value - from_dual, 1e-15) / from_dual
        self._diagonal = X.diagonal().copy()
        return found

    def tune(self, spare: float) -> None:
        """Balance the two shares of the gap, and rescale. `spare` is the value that may be lost."""
        is_cone, x, scales, bonus = self.restriction.is_cone, self._diagonal, self._scales, 0.0
        change = np.clip(np.sqrt(0.3 * self._imbalance), 0.5, 2 if is_cone else 4)
        if is_cone:
            scales = (x / (x @ x) + 2e-5) ** 0.24
            # A bonus for faint variables costs next to nothing, and leaves slack in their duals.
            bonus = spare / (x @ scales**-2)
        ratios = np.outer(self._scales / scales, self._scales / scales)
        state = self._primal * ratios + self._dual / (ratios * change)
        self._restart(state, self._step * change, scales, bonus)


def split(S: Floats, restriction: Restriction, monitor: Monitor) -> Iterator[Round]:
    """Yield plain PCA, which may be the answer, and then the rounds of the iteration."""
    v = top_eigenvector(S.__matmul__, len(S), 1.0)
    yield (found := _round(S, restriction, np.outer(v, v), np.zeros_like(S), float(v @ S @ v)))
    iteration, value, bound = _Iteration(S, restriction, v), found.value, found.estimate
    while True:
        # Tuning comes at ever longer intervals, so that the iteration converges.
        before = bound - value
        for _ in range(1 + int(0.4 * iteration.count / _ROUND)):
            for _ in range(_ROUND):
                iteration.advance()
                if monitor.stop:
                    return
            yield (found := iteration.measure())
            value, bound = max(value, found.value), min(bound, found.estimate)
        stalled = iteration.count > 30 * _ROUND and bound - value == before
        iteration.coarse &= bound - value > _COARSE_GAP * abs(bound) and not stalled
        iteration.tune(spare=0.2 * min(bound - value, 1e-3 * abs(bound)))
