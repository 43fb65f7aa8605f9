"""The largest value of x'Ax / x'Bx for small A and positive definite B, in compiled code."""

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.jit import kernel


@kernel
def form(A: Floats, x: Floats) -> float:
    """Return x'Ax."""
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += x[i] * A[i, j] * x[j]
    return total


@kernel
def _factorise(A: Floats, B: Floats, tau: float, L: Floats) -> bool:
    """Put the Cholesky factor of tau B − A in L. There is one if every quotient is below tau."""
    for i in range(len(A)):
        for j in range(i + 1):
            entry = tau * B[i, j] - A[i, j]
            for c in range(j):
                entry -= L[i, c] * L[j, c]
            if i == j and not entry > 0:
                return False
            L[i, j] = np.sqrt(entry) if i == j else entry / L[j, j]
    return True


@kernel
def _inverse_step(B: Floats, L: Floats, x: Floats, y: Floats) -> None:
    """Replace x by (LL')⁻¹ B x, at unit length."""
    n, squares = len(x), 0.0
    for i in range(n):
        entry = 0.0
        for j in range(n):
            entry += B[i, j] * x[j]
        for j in range(i):
            entry -= L[i, j] * y[j]
        y[i] = entry / L[i, i]
    for i in range(n - 1, -1, -1):
        x[i] = y[i] / L[i, i]
        squares += x[i] ** 2
        for j in range(i):
            y[j] -= L[i, j] * x[i]
    for i in range(n):
        x[i] /= np.sqrt(squares)


@kernel
def maximise(A: Floats, B: Floats, x: Floats, L: Floats, tolerance: float, noise: float) -> float:
    """Move x to the maximum by inverse iteration, and return a tau that is just above it.

    L is left with the Cholesky factor of tau B − A.
    """
    scratch = np.empty(len(x))
    low = form(A, x) / form(B, x)
    step = 0.02 * abs(low) + noise
    turns = 0
    while True:
        tau, turns = low + step, turns + 1
        if not _factorise(A, B, tau, L):
            for i in range(len(x)):  # x may be orthogonal to the maximum
                x[i] += 1e-9 * (i + 1)
            low, step = tau, 8 * step
            continue
        value = change = 0.0
        for _ in range(3):
            _inverse_step(B, L, x, scratch)
            change = form(A, x) / form(B, x) - value
            value += change
        least = tolerance * abs(value) + noise
        if step <= 2 * least or turns > 50:
            return tau
        low, step = max(low, value), max(least, min(step / 16, 8 * change))
