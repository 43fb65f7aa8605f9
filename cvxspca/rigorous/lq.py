"""The `lq` proof. The names and the numbered steps are those of docs/certificates/lq.md."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq

from .arithmetic import above, exact, largest_eigenvalue, product, squared_l1_norm
from .reading import Advance, Arrays, Reader, Statement, require

LEAF, MAGNITUDE, COUNT, SIGN = range(4)
LISTED = 128


class Limits(NamedTuple):
    """A region: low ≤ y ≤ high, the signs that are not 0, and counts (τ, m, s)."""

    low: Any
    high: Any
    signs: Any
    counts: list[tuple[float, int, int]]


def bound(S: Any, problem: Statement, arrays: Arrays, advance: Advance) -> Any:
    """Return the largest bound of a leaf, in a tree that covers the feasible set."""
    p, leaves, bounds = problem.p, Leaves(S, problem, arrays), []
    kinds, subjects = Reader(arrays, "kinds", 4), Reader(arrays, "subjects", p)
    thresholds, signs = Reader(arrays, "thresholds"), np.full(p, int(bool(problem.nonnegative)))
    regions = [Limits(np.zeros(p), np.full(p, leaves.r), signs, [])]
    while regions:
        advance("regions", kinds.taken, kinds.size)
        region, kind, j, tau = regions.pop(), kinds.take(), subjects.take(), thresholds.take()
        if kind == LEAF:
            bounds.append(leaves.bound(region))
            continue
        require(kind == SIGN or 0 < tau < leaves.r, "a threshold is out of range")
        first, second = (Limits._make(part.copy() for part in region) for _ in range(2))
        if kind == SIGN:
            first.signs[j], second.signs[j] = -1, 1
        elif kind == COUNT:
            for half, new in ((first, (tau, j, -1)), (second, (tau, j + 1, 1))):
                half.counts[:] = [*(old for old in half.counts if old[1:] != new[1:]), new]
        else:
            require(region.low[j] <= tau <= region.high[j], "a threshold is outside its interval")
            first.high[j] = second.low[j] = tau
            if not region.signs.any():
                second.signs[j] = 1
        regions += [second, first]
    return max(bounds)


def radius(problem: Statement) -> float:
    """Bound ‖b‖₁ by Hölder's inequality, or by k equal entries and one smaller that overspend."""
    k_eff, q, up = squared_l1_norm(problem), arb(problem.q), arb(1 + 1e-14)
    r, k = arb(k_eff).sqrt(), int(k_eff.floor())
    low, high = 0.0, (k + 1) ** -0.5
    for _ in range(56 if 0 < problem.q < 1 and k < problem.p else 0):
        c = arb((low + high) / 2)
        if (k + 1) * c * c < 1 and k * ((1 - c * c) / k) ** (q / 2) + c**q > problem.rho * up:
            high, r = float(c), r.min((k * (1 - c * c)).sqrt() + c)
        else:
            low = float(c)
    return above(r * up)


class Leaves:
    """Reads the leaves in order, and bounds each on its region."""

    def __init__(self, S: Any, problem: Statement, arrays: Arrays) -> None:
        self.S, self.problem, self.r = S, problem, radius(problem)
        self.sizes, self.numbers = Reader(arrays, "sizes", len(S) + 1), Reader(arrays, "numbers")
        self.variables = Reader(arrays, "variables", len(S))
        self.g: Any = np.positive if problem.nonnegative else np.abs
        self.gains = np.maximum(self.g(S), 0)
        np.fill_diagonal(self.gains, 0)
        self.floor = np.sort(self.gains)[:, -min(LISTED, len(S))]

    def bound(self, region: Limits) -> Any:
        """Return the bound of the next leaf."""
        S, p, r, (n, a) = self.S, self.problem.p, exact(self.r), self.sizes.take(2).tolist()
        W, A = self.variables.take(n), self.variables.take(a)
        require(n > 0 and len({*W, *A}) == n + a, "a leaf has no variable, or repeats one")
        shapes = [(n, n), (n,), (n, n), (), (), (), (len(region.counts),), (), (a, n), (a,)]
        P0, gamma, H, nu, kappa, mu, pi, theta, V, c = (
            exact(self.numbers.take(*s)) for s in shapes
        )
        low, high = exact(region.low[W]), exact(region.high[W])

        def box(Z: Any) -> Any:
            return (Z * np.where(Z > 0, high, low)).sum(axis=1)

        # 1. The working set.
        S_WW, signs = exact(S[np.ix_(W, W)]), np.outer(region.signs[W], region.signs[W])
        L = (gamma[:, None] + H + gamma + H.T) / 2
        shortfall = np.where(signs == 0, np.maximum(-L, 0), 0)
        H, L, wanted = H + shortfall, L + shortfall, S_WW + (P0 + P0.T) / 2
        U = np.where(signs >= 0, np.minimum(wanted, L), wanted)
        U = np.where(signs <= 0, np.maximum(U, -L), U)
        np.fill_diagonal(U, wanted.diagonal())
        np.fill_diagonal(H, 0)
        delta = max(largest_eigenvalue(S_WW - U), fmpq(0))
        P = U - S_WW + np.diag([delta] * n)

        # 2. Rows outside.
        rows, pushes = exact(S[:, W]), product(V, P)
        rows[A] -= pushes
        s = 2 * self.g(rows) - gamma
        needed = s[:, region.high[W] == self.r].max(axis=1, initial=theta)
        levels = np.maximum([above(level) for level in needed], self.floor)
        h = exact(levels)
        e = box(s - h[:, None])
        h[W], e[W] = gamma, box(H)

        # 3. Pairs outside.
        M = exact(S[np.ix_(A, A)]) + product(pushes, V.T)
        R = np.maximum(self.g(M) - np.add.outer(h[A], h[A]) / 2, 0)
        R = np.where(M < 0, -R, R)
        np.fill_diagonal(R, M.diagonal() - c)
        d = exact(S.diagonal())
        d[W], d[A] = d[W] + P.diagonal(), c + largest_eigenvalue(R)
        counted = self.gains > levels[:, None]
        counted[W], counted[:, W], counted[np.ix_(A, A)] = False, False, False
        i, j = counted.nonzero()
        for ends in (i, j):
            np.add.at(d, ends, (exact(self.gains[i, j]) - h[i]) / 2)

        # 4. One variable at a time.
        nu, mu, q = nu + delta, max(mu, fmpq(0)), self.problem.q
        alpha, beta = r * h + e - kappa, d - h - nu
        priced = [(*count, max(price, 0)) for count, price in zip(region.counts, pi, strict=True)]
        peaks: list[list[Any]] = [[] for _ in range(p)]
        for start, end in itertools.pairwise(sorted({0.0, self.r, *(x[0] for x in priced)})):
            paid = sum(side * price for tau, _, side, price in priced if tau <= start)
            lows, highs = np.maximum(region.low, start), np.minimum(region.high, end)
            at = np.flatnonzero(lows <= highs)
            points = guess_peaks(alpha[at], beta[at], float(mu), q, lows[at], highs[at])
            for v, y in zip(at, points, strict=True):
                peaks[v].append(paid + peak(alpha[v], beta[v], mu, q, lows[v], highs[v], y))
        C = kappa * r - sum(side * price * m for _, m, side, price in priced) + sum(map(max, peaks))

        # 5. The bound.
        spent = mu * (exact(min(self.problem.rho, p)) if q else self.problem.k)
        B = spent * (1 - exact(q) / 2)
        if B + C >= 0:
            return nu + spent + C
        share = above(arb(B / -C) ** (2 / arb(q) - 1)) if q and B else 0.0
        return nu + spent * exact(q) / 2 * exact(share)


def guess_peaks(alpha: Any, beta: Any, mu: float, q: float, low: Any, high: Any) -> Any:
    """Guess where each ψ is highest on the concave part of its interval."""
    alpha, beta = alpha.astype(float), beta.astype(float)
    inflection = np.abs(mu * q * (1 - q) / (2 * beta)) ** (1 / (2 - q))
    low = np.fmax(inflection * (1 + 1e-9), np.maximum(low, 1e-30))
    high = np.maximum(low, high)
    for _ in range(64):
        y = (low + high) / 2
        is_rising = alpha + 2 * beta * y > mu * q * y ** (q - 1)
        low, high = np.where(is_rising, y, low), np.where(is_rising, high, y)
    return low


def peak(alpha: Any, beta: Any, mu: Any, q: Any, low: Any, high: Any, y: Any) -> Any:
    """Bound ψ(t) = αt + βt² − μt^q on an interval, given a guess y at its peak.

    ψ is convex and then concave, so it peaks at an end or below any tangent to the concave part.
    """
    alpha, beta, mu, q, low, high, y = map(arb, (alpha, beta, mu, q, low, high, y))

    def psi(t: Any) -> Any:
        return arb(0) if t == 0 else (alpha + beta * t) * t - mu * t**q

    def curvature(t: Any) -> Any:
        return 2 * beta + mu * q * (1 - q) * t ** (q - 2)

    ends = psi(low).max(psi(high))
    if beta >= 0 or curvature(high) >= 0:
        return exact(above(ends))
    require(y > 0 and curvature(y) <= 0, "the peak of a leaf was not found")
    slope = alpha + 2 * beta * y - mu * q * y ** (q - 1)
    return exact(above(ends.max(psi(y) + (slope * (low - y)).max(slope * (high - y)))))
