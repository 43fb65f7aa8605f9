"""The native solver: ADMM between the Fantope and the ℓ1 term, on one working set.

Its state is Z = Y + U / step, from which soft thresholding recovers both the sparse iterate Y and
the dual matrix U. Where X has more than a few eigenvalues its diagonal is very uneven, and the
iteration runs on X_ij / (s_i s_j) instead, with scales s that even it out.
"""

from dataclasses import replace

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.base.jit import kernel
from cvxspca.base.spectrum import SPARE, leading, leading_values
from cvxspca.sdp.admm.anderson import Anderson
from cvxspca.sdp.admm.projections import fantope_factor, fantope_weights, find_shift
from cvxspca.sdp.working_sets.l1_program import L1Point, L1Program

_RELAXATION = 1.8
_CHECK_EVERY = 10
_ACCELERATE_AFTER = 20
_ACCELERATE_UP_TO = 2000  # variables: the history takes as much memory as eight matrices
_PATIENCE = 1000  # iterations in which the gap may fail to shrink


@kernel
def _reflect(Z: Floats, radii: Floats, shift: float, pull: Floats, W: Floats) -> None:
    """Set W = Y − U + pull, where U is Z clipped to ±shift radii and Y = Z − U."""
    for i in range(len(Z)):
        W[i] = Z[i] - 2 * min(max(Z[i], -shift * radii[i]), shift * radii[i]) + pull[i]


@kernel
def _advance(Z: Floats, radii: Floats, shift: float, X: Floats) -> None:
    """Move Z along X − Y."""
    for i in range(len(Z)):
        U = min(max(Z[i], -shift * radii[i]), shift * radii[i])
        Z[i] += _RELAXATION * (X[i] - Z[i] + U)


class Admm:
    """The iteration on the variables `active`, from a point on some of them and a dual on all."""

    def __init__(
        self, program: L1Program, active: Ints, S: Floats, start: L1Point, U: Floats, step: float
    ) -> None:
        self.program, self.active, self.S, self.level = program, active, S, start.level
        at, rank = np.searchsorted(active, start.active), start.vectors.shape[1]
        X, self.vectors, self.weights = np.zeros_like(S), np.zeros((len(S), rank)), np.ones(rank)
        X[np.ix_(at, at)], self.vectors[at] = start.X, start.vectors
        self.trace_price = 0.0  # the multiplier of tr X = d
        self.best_X = replace(start, active=active, X=X)
        self.bold = True  # until progress slows, take shortcuts that no proof of convergence covers
        self.coarse_gap = 3e-5 * np.abs(S).max()  # above this, single precision is enough
        self.iterations, self.next_tuning, self.gap = 0, 0, np.inf
        self._restart(X, U, step, np.ones(len(S)))

    def _restart(self, Y: Floats, U: Floats, step: float, scales: Floats) -> None:
        self.step, self.scales, self.radii = step, scales, np.outer(scales, scales)
        self.Z = Y / self.radii + U * self.radii / step
        self.pull = self.S * self.radii / step
        slow = self.iterations >= _ACCELERATE_AFTER and len(Y) <= _ACCELERATE_UP_TO
        self.anderson = Anderson(self.Z.ravel()) if slow else None
        self._update_level()

    def _update_level(self) -> None:
        """Find the threshold at which Y meets the budget."""
        if budget := self.program.budget:
            Z, radii, guess = self.Z.ravel(), self.radii.ravel(), self.level / self.step
            self.level = self.step * find_shift(Z, radii, budget, np.inf, 0.0, np.inf, guess)

    def _iterate(self, depth: int) -> None:
        state = self.Z.ravel(), self.radii.ravel(), self.level / self.step
        W, squares = np.empty_like(self.Z), self.scales**2
        _reflect(*state, self.pull.ravel(), W.ravel())
        W.ravel()[:: len(W) + 1] -= self.trace_price / self.step * squares
        count, coarse = len(self.weights) + SPARE, self.bold and self.gap > self.coarse_gap
        values, self.vectors = leading(W, self.vectors, count, depth, coarse)
        # With equal scales this is the projection on the Fantope. Otherwise it becomes that as
        # Newton steps, damped for the turning of the eigenvectors, find the price of the trace.
        costs = squares @ self.vectors**2 if self.program.d == 1 else np.ones(len(values))
        weights, shift = fantope_weights(values, self.program.d, costs)
        self.weights = weights[: np.flatnonzero(weights)[-1] + 1]
        V = self.vectors[:, : len(self.weights)]
        damping = ((squares @ V**2) ** 2).sum() / (squares**2 @ V**2).sum()
        self.trace_price += damping * shift * self.step
        _advance(*state, np.matmul(V * self.weights, V.T.copy(), out=W).ravel())
        self.iterations += 1
        if self.anderson and self.iterations % 2 == 0:
            self.anderson.extrapolate(self.Z.ravel())
        self._update_level()

    def _split(self) -> tuple[Floats, Floats]:
        """Return Y and U without the scales."""
        reach = self.level / self.step * self.radii
        clipped = self.Z.clip(-reach, reach)
        return (self.Z - clipped) * self.radii, clipped * self.step / self.radii

    def _measure(self, depth: int) -> tuple[L1Point, float, float]:
        """Return a feasible point, and the shares of its gap that are due to X and to U."""
        program, rank, (Y, U) = self.program, len(self.weights), self._split()
        V = self.vectors[:, :rank] * self.scales[:, None]
        factor = fantope_factor(V, self.weights, program.d, keep=Y.diagonal() > 0)
        point = program.point(self.active, self.S, factor, U, self.level)
        M = self.S - point.U
        bound = program.bound(leading_values(M, self.vectors, rank + SPARE, depth), self.level)
        lagrangian = float(np.vdot(M @ V, V * self.weights)) + program.budget * self.level
        return point, lagrangian - point.value, bound - lagrangian

    def _tune(self, point: L1Point, primal: float, dual: float) -> None:
        """Balance the two shares of the gap, at ever longer intervals so that ADMM converges."""
        self.next_tuning = int(1.4 * self.iterations)
        floor = 1e-3 * (primal + dual)
        change = min(max(0.5, (max(primal, floor) / max(dual, floor)) ** 0.5), 4.0)
        scales = np.ones(len(self.S))
        # With several components, scales would not preserve X ⪯ I.
        if self.bold and self.program.d == 1 and len(self.weights) >= 4:
            diagonal = point.X.diagonal()
            scales = (diagonal / (diagonal @ diagonal) + 1e-3) ** 0.3
        self._restart(*self._split(), self.step * change, scales)

    def run(self, tolerance: float, monitor: Monitor) -> tuple[L1Point, bool]:
        """Return the best X with the best U, and whether their gap is within the tolerance."""
        # To be asked for what seems done already means that Krylov spaces missed an eigenvector.
        exact = len(self.S) if self.gap <= tolerance else 0
        best_U, bound = None, np.inf
        milestone, reached = np.inf, self.iterations
        while True:
            for turn in range(_CHECK_EVERY):
                self._iterate(depth=2 if turn and self.bold else exact or 8)
                if monitor.stop:
                    break
            point, primal, dual = self._measure(depth=exact or 4)
            self.best_X = best_X = max(point, self.best_X, key=lambda found: found.value)
            if best_U is None or point.value + primal + dual < bound:
                best_U, bound = point, point.value + primal + dual
            self.gap = bound - best_X.value
            if self.gap < 0.9 * milestone:
                milestone, reached = self.gap, self.iterations
            waited = self.iterations - reached
            if self.gap <= tolerance or monitor.stop or waited > max(_PATIENCE, reached):
                return replace(best_U, X=best_X.X, value=best_X.value), self.gap <= tolerance
            monitor.report(f"{len(self.S)} variables, rank {len(self.weights)}, gap {self.gap:.2g}")
            self.bold &= waited <= max(40, reached / 3)
            if self.iterations >= self.next_tuning and primal + dual > 0:
                self._tune(point, primal, dual)
