"""The test for crowded nodes, where most variables will be chosen: split off one eigenvector.

If G + vv' − Diag(d) is positive semidefinite and the m largest v_i²/d_i sum to at most 1, then
Cauchy–Schwarz gives (v'x)² ≤ Σ d_i x_i², and so x'Gx ≥ 0, for every x with at most m non-zeros.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from cvxspca.arrays import Floats

LARGEST = 2000  # beyond this, the eigenvalues would keep Ctrl-C waiting
_ROOM = 1e-11  # for the error of the eigenvalues


class Attempt(NamedTuple):
    """The proof, v and then d, if the test passed; otherwise what it suggests."""

    proof: Floats | None
    lightest: int  # the place of the variable that the test counted on leaving out
    is_close: bool  # whether the leading eigenvector stands so far out that branching will help


def attempt(G: Floats, m: int) -> Attempt:
    """Bound the scaled couplings by λ₂I + (λ₁ − λ₂)uu', with u their leading eigenvector."""
    n, root = len(G), np.sqrt(G.diagonal())
    N = np.eye(n) - G / np.outer(root, root)
    values, vectors = eigh(N, subset_by_index=(n - 2, n - 1), check_finite=False)
    if len(values) < 2:  # LAPACK's subset driver may lose an eigenvalue of a tight cluster
        return Attempt(None, 0, False)
    first, second, u = values[1] + _ROOM, max(values[0], -0.5) + _ROOM, vectors[:, 1]
    spike = max(first - second, 0.0) + _ROOM
    mass = np.sort(u**2)[-m:].sum()
    excess = second + spike * mass - 1 + _ROOM
    proof = np.concatenate([np.sqrt(spike) * u * root, (1 - second) * G.diagonal()])
    is_close = excess < 0.5 * (first - 1)
    return Attempt(proof if excess < 0 else None, int(np.abs(u).argmin()), is_close)
