"""Check one certificate: its deflation, its proof, its point and its claims."""

from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_mat

from . import cardinality, lq, threshold
from .arithmetic import (
    above,
    exact,
    largest_eigenvalue,
    largest_sums,
    product,
    refusing_overflow,
    squared_l1_norm,
)
from .reading import Advance, Arrays, Reader, Statement, require, with_prefix


def _trivial(S: Any, problem: Statement, arrays: Arrays, _: Advance) -> Any:
    """Bound b'Sb by the largest entry, by (Σ d_j |b_j|)² for deviations d, or by λmax."""
    M, d, k_eff = exact(S), exact(np.sqrt(np.abs(S.diagonal()))), squared_l1_norm(problem)
    excess = (np.abs(M) - np.outer(d, d)).max(initial=0)
    by_deviations = largest_sums(d * d, problem.p if problem.q else problem.k) + k_eff * excess
    spectral = [largest_eigenvalue(M)] if "spectral" in arrays else []
    return min(k_eff * np.abs(M).max(), by_deviations, *spectral)


KINDS: dict[str, Any] = {
    "cardinality": cardinality.bound,
    "lq": lq.bound,
    "threshold": threshold.bound,
    "lags": cardinality.by_lags,
    "eigenvalue": lambda S, *_: largest_eigenvalue(exact(S)),
    "trivial": _trivial,
}


class Rounded(NamedTuple):
    """A symmetric matrix of doubles, and how far the true entries of each row can be from it."""

    S: Any
    errors: Any


def updated(S: Any, A: Any, B: Any, advance: Advance) -> Rounded:
    """Return the symmetric part of S + A'B, for doubles S and a few rows of rationals A and B."""
    doubles, errors = np.empty(S.shape), np.zeros(len(S))
    if not len(A) and (S == S.T).all():
        return Rounded(S, errors)
    left, right = np.vstack([A, B]).T / 2, np.vstack([B, A])
    for i in range(len(S)):
        advance("rows of the deflated matrix", i, len(S))
        row = (exact(S[i, i:]) + exact(S[i:, i])) / 2 + left[i] @ right[:, i:]
        doubles[i, i:] = doubles[i:, i] = row.astype(float)
        errors[i] = above(np.abs(row - exact(doubles[i, i:])).max())
    return Rounded(doubles, errors)


def bound(matrix: Rounded, problem: Statement, kind: str, arrays: Arrays, advance: Advance) -> Any:
    """Return, as a rational, the bound that an ordinary proof gives for the true matrix."""
    require(kind in KINDS, f"the exact checker does not cover the kind of proof {kind!r}")
    allowed, reduced = problem.allowed, problem.reduced()
    proven = KINDS[kind](matrix.S[np.ix_(allowed, allowed)], reduced, arrays, advance)
    return proven + squared_l1_norm(reduced) * exact(matrix.errors[allowed].max())


def check(
    S: Any, stated: dict[str, Any], arrays: Arrays, advance: Advance, guess: Any = None
) -> tuple[float | None, float]:
    """Return the value of the loadings rounded down, or None without any, and the upper bound.

    With a `guess` at the deflated matrix, the proof is followed on that, and the bound pays for
    the difference.
    """
    require("penalty" not in stated["problem"], "the exact checker does not cover a penalty")
    is_matrix = S.shape == (stated["problem"]["p"],) * 2 and np.isfinite(S).all()
    require(is_matrix, "the matrix has another size, or is not finite")
    problem, method = Statement(**stated["problem"]), (stated["deflation"] or {}).get("method")
    proof = with_prefix(arrays, "proof.")
    allowed, none = np.ix_(problem.allowed, problem.allowed), exact(S[:0])

    def excuse(found: float, involved: Any) -> Any:
        size = np.abs(involved).max() + (1e-9 * np.abs(S).max() if method else 0)
        return 1e-9 * abs(found) + 1e-11 * problem.p * size

    with refusing_overflow():
        W = A = B = none
        if method:
            W = exact(Reader(arrays, "earlier").take(len(arrays["earlier"]), problem.p))
            A, B = _deflation(S, W, stated["deflation"], stated.get("value") is not None)
        # A trivial proof is about S itself: these deflations can only lower the objective.
        matrix = updated(S, *((none, none) if stated["kind"] == "trivial" else (A, B)), advance)
        difference = fmpq(0)
        if guess is not None:
            guess = np.minimum(guess, guess.T)
            difference = largest_eigenvalue(exact(matrix.S[allowed]) - exact(guess[allowed]))
            matrix = Rounded(guess, matrix.errors)
        upper = above(bound(matrix, problem, stated["kind"], proof, advance) + difference)
        is_proven = upper <= stated["bound"] + excuse(upper, S if method else S[allowed])
        require(is_proven, f"it proves only {upper:.10g}")
        if stated.get("value") is None:
            return None, upper
        b = Reader(arrays, "loadings").take(problem.p)
        require(is_feasible(b, problem), "its loadings are not feasible")
        x, T = exact(b), np.flatnonzero(b)
        form = x[T] @ exact(S[np.ix_(T, T)]) @ x[T]
        if method == "orthogonal":
            is_orthogonal = (W @ x) @ (A @ x) <= len(W) * exact(1e-18) * (x @ x)  # x'Px
            require(is_orthogonal, "its loadings are not orthogonal to the other components")
        else:
            form += ((A @ x) * (B @ x)).sum()
        value = -above(-form / (x @ x))
        noise = 1e-14 * _cancelled(S, W.astype(float), b) if method == "schur" else 0
        is_claimed = abs(value - stated["value"]) <= excuse(value, S[np.ix_(T, T)]) + noise
        require(is_claimed, f"its loadings have the value {value:.10g}")
        return value, upper


def _deflation(S: Any, W: Any, stated: dict[str, Any], has_point: bool) -> tuple[Any, Any]:
    """Return A and B such that the proof is about the symmetric part of S + A'B."""
    method, multiplier = stated["method"], stated["multiplier"]
    is_covered = method in ("schur", "orthogonal")
    require(is_covered, f"the exact checker does not cover the deflation {method!r}")
    used = np.flatnonzero((W != 0).any(axis=0))
    WS = product(W[:, used], (exact(S[used]) + exact(S[:, used].T)) / 2)
    if method == "orthogonal":  # (I − P)S(I − P) − μP, with P = W'L
        inverse = fmpq_mat((W @ W.T).tolist()).inv()
        L = product(np.array(inverse.tolist(), object), W)
        return L, product(WS @ W.T, L) - 2 * WS - exact(multiplier) * W
    A, B = W[:0], W[:0]
    may_skip = stated.get("revision", 1) == 1 and not has_point  # it would raise the point's value
    least = exact(1e-12 * np.abs(S).max() if may_skip else 0)
    for w, row in zip(W, WS, strict=True):
        row = row + (A @ w) @ B
        require(row @ w > 0 or may_skip, "its other components have dependent scores")
        if row @ w > least:
            A, B = np.vstack([A, row]), np.vstack([B, -row / (row @ w)])
    return A, B


def _cancelled(S: Any, W: Any, b: Any) -> Any:
    """Guess the size of the terms that cancel in a Schur value. Only the claim is held to it."""
    terms = np.abs(b) + np.abs(np.linalg.solve(W @ S @ W.T, W @ S @ b)) @ np.abs(W)
    return terms @ np.abs(S) @ terms / (b @ b)


def is_feasible(b: Any, problem: Statement) -> bool:
    """Test b / ‖b‖. For q > 0 it may pass the budget by 2e-12 of it, as rounding can make it."""
    support = np.flatnonzero(b).tolist()
    if not support or b[[*problem.exclude]].any() or (problem.nonnegative and (b < 0).any()):
        return False
    if problem.q == 0:
        return len({*support, *problem.include}) <= problem.k
    squares = exact(b[support]) ** 2
    spent = sum(arb(share) ** (arb(problem.q) / 2) for share in squares / squares.sum())
    return bool(spent <= arb(exact(problem.rho) * (1 + fmpq(2, 10**12))))
