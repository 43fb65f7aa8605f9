"""Estimates of leading eigenpairs. No bound rests on them."""

from collections.abc import Callable

import numpy as np

from cvxspca.base.arrays import Floats

SPARE = 4  # eigenpairs followed beyond those that are needed
_LANCZOS_FROM = 100


def eigenvalue_seconds(p: int, rank: int) -> float:
    """Return about the time that the eigenvalues take, from a factor with `rank` columns."""
    return 1e-10 * p * rank**2


def top_eigenvector(product: Callable[[Floats], Floats], p: int, scale: float) -> Floats:
    """Return the leading eigenvector of a matrix with entries up to `scale`, from its products."""
    if p < _LANCZOS_FROM:
        return np.asarray(np.linalg.eigh(product(np.eye(p)))[1][:, -1], float)
    from scipy.sparse.linalg import LinearOperator, eigsh

    # The shift keeps Lanczos going where the matrix is zero.
    operator = LinearOperator((p, p), lambda v: product(v) / (scale or 1.0) + v, dtype=float)
    start = np.random.default_rng(0).standard_normal(p)
    return np.asarray(eigsh(operator, k=1, which="LA", v0=start, tol=1e-12)[1][:, 0], float)


def _is_small(M: Floats, count: int, depth: int) -> bool:
    return len(M) < 30 + 2 * count * depth


def leading_values(M: Floats, guess: Floats, count: int, depth: int) -> Floats:
    """Return the eigenvalues of `leading`, which cost less alone."""
    if _is_small(M, count, depth):
        return np.asarray(np.linalg.eigvalsh(M)[::-1], float)
    return leading(M, guess, count, depth)[0]


def leading(
    M: Floats, guess: Floats, count: int, depth: int, coarse: bool = False
) -> tuple[Floats, Floats]:
    """Return at least `count` eigenpairs, largest first, or all of them where that is as cheap.

    A large matrix gets the Ritz pairs of the block Krylov space of `guess`, with `depth` blocks.
    With `coarse`, single precision may be used.
    """
    size = len(M)
    if _is_small(M, count, depth):
        if coarse and size > 60:
            from scipy.linalg import eigh

            values, vectors = eigh(M.astype(np.float32), driver="evd", check_finite=False)
        else:
            values, vectors = np.linalg.eigh(M)
        return values[::-1].astype(float), vectors[:, ::-1].astype(float)
    block = guess[:, :count]
    if missing := count - block.shape[1]:
        block = np.hstack([block, np.random.default_rng(count).standard_normal((size, missing))])
    basis, image = np.empty((2, count * depth, size))
    for start in range(0, count * depth, count):
        done, rows = basis[:start], slice(start, start + count)
        block = np.linalg.qr(block - done.T @ (done @ block))[0]
        if start and np.abs(overlap := done @ block).max() > 1e-12:
            block = np.linalg.qr(block - done.T @ overlap)[0]
            if np.abs(done @ block).max() > 1e-12:  # the space is invariant already
                basis, image = done, image[:start]
                break
        basis[rows] = block.T
        image[rows] = basis[rows] @ M
        block = image[rows].T
    values, mixes = np.linalg.eigh(basis @ image.T)
    return values[: -count - 1 : -1], basis.T @ mixes[:, : -count - 1 : -1]
