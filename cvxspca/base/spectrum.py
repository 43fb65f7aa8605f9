"""Estimates of leading eigenpairs. No bound rests on them."""

import numpy as np
from scipy.linalg import eigh

from cvxspca.base.arrays import Floats

SPARE = 4  # eigenpairs followed beyond those that are needed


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
