"""Check one certificate: its deflation, its proof, its point and its claims."""

from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat

from . import cardinality, lq, threshold
from .arithmetic import above, exact, largest_eigenvalue, product, squared_l1_norm
from .reading import Advance, Arrays, NotConfirmedError, Reader, Statement, require

KINDS: dict[str, Any] = {
    "cardinality": cardinality.bound,
    "lq": lq.bound,
    "threshold": threshold.bound,
    "eigenvalue": lambda S, *_: largest_eigenvalue(exact(S)),
}


class Rounded(NamedTuple):
    """A symmetric matrix of doubles, and how far the true entries of each row can be from it."""

    S: Any
    errors: Any


def updated(S: Any, A: Any, B: Any, advance: Advance) -> Rounded:
    """Return the symmetric part of S + A'B, for doubles S and a few rows of rationals A and B."""
    doubles, errors = np.empty(S.shape), np.zeros(len(S))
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


def check(S: Any, stated: dict[str, Any], arrays: Arrays, advance: Advance) -> tuple[Any, float]:
    """Return the value of the loadings rounded down, or None without any, and the upper bound."""
    require("penalty" not in stated["problem"], "the exact checker does not cover a penalty")
    require(S.shape == (stated["problem"]["p"],) * 2, "it is for a matrix of another size")
    require(np.isfinite(S).all(), "the matrix is not finite")
    problem, method = Statement(**stated["problem"]), (stated["deflation"] or {}).get("method")
    proof = {name[6:]: array for name, array in arrays.items() if name.startswith("proof.")}
    try:
        with np.errstate(all="ignore"), ctx.workprec(128):
            earlier = Reader(arrays if method else {"earlier": []}, "earlier")
            W = exact(earlier.take(earlier.size // problem.p, problem.p))
            A, B = _deflation(S, W, **stated["deflation"]) if method else (W, W)
            is_plain = not method and (S == S.T).all()
            matrix = Rounded(S, np.zeros(len(S))) if is_plain else updated(S, A, B, advance)
            upper = above(bound(matrix, problem, stated["kind"], proof, advance))
            scale = np.abs(S if method else S[np.ix_(problem.allowed, problem.allowed)]).max()
            excuse = 1e-9 * abs(upper) + 1e-11 * problem.p * scale
            require(upper <= stated["bound"] + excuse, f"it proves only {upper:.10g}")
            if stated.get("value") is None:
                return None, upper
            b = Reader(arrays, "loadings").take(problem.p)
            _require_feasible(b, problem)
            T, x = np.flatnonzero(b), exact(b)
            form = x[T] @ exact(S[np.ix_(T, T)]) @ x[T]
            if method == "orthogonal":
                require((np.abs(W @ x) <= exact(1e-9)).all(), "its loadings are not orthogonal")
            elif method:
                form += (A @ x) @ (B @ x)
            value = -above(-form / (x @ x))
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise NotConfirmedError(f"its numbers are out of range ({error})") from None
    excuse = 1e-9 * abs(value) + 1e-11 * problem.p * np.abs(S if method else S[np.ix_(T, T)]).max()
    require(abs(value - stated["value"]) <= excuse, f"its loadings have the value {value:.10g}")
    return value, upper


def _deflation(
    S: Any, W: Any, method: str, multiplier: float, ridge: float, revision: int = 1
) -> tuple[Any, Any]:
    """Return A and B such that the proof is about the symmetric part of S + A'B."""
    is_covered = method in ("schur", "orthogonal")
    require(is_covered, f"the exact checker does not cover the deflation {method!r}")
    used = np.flatnonzero((W != 0).any(axis=0))
    WS = product(W[:, used], (exact(S[used]) + exact(S[:, used].T)) / 2)
    if method == "orthogonal":  # (I − P)S(I − P) − μP, with P = W'L
        inverse = fmpq_mat((W @ W.T).tolist()).inv()
        L = product(np.array(inverse.tolist(), object), W)
        return L, product(WS @ W.T, L) - 2 * WS - exact(multiplier) * W
    A, B = W[:0], W[:0]
    least = exact(1e-12 * np.abs(S).max() if revision == 1 else 0)
    for w, row in zip(W, WS, strict=True):
        row = row + (A @ w) @ B
        require(row @ w > 0 or revision == 1, "its other components have dependent scores")
        if row @ w > least:
            A, B = np.vstack([A, row]), np.vstack([B, -row / (row @ w)])
    return A, B


def _require_feasible(b: Any, problem: Statement) -> None:
    """Test b / ‖b‖. For q > 0 it may pass the budget by 2e-12 of it, as rounding can make it."""
    support = np.flatnonzero(b).tolist()
    is_signed = not problem.nonnegative or (b >= 0).all()
    require(support and is_signed and not {*support} & {*problem.exclude}, _INFEASIBLE)
    if problem.q == 0:
        require(len({*support, *problem.include}) <= problem.k, _INFEASIBLE)
        return
    squares = exact(b[support]) ** 2
    spent = sum(arb(share) ** (arb(problem.q) / 2) for share in squares / squares.sum())
    require(spent <= arb(exact(problem.rho) * (1 + fmpq(2, 10**12))), _INFEASIBLE)


_INFEASIBLE = "its loadings are not feasible"
