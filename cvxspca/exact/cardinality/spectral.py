"""The test for crowded nodes, where most variables will be chosen: split off one eigenvector.

If G + vv' − Diag(d) is positive semidefinite and the m largest v_i²/d_i sum to at most 1, then
Cauchy–Schwarz gives (v'x)² ≤ Σ d_i x_i², and so x'Gx ≥ 0, for every x with at most m non-zeros.
"""

import numpy as np
from scipy.linalg import eigh

from cvxspca.base.arrays import Floats

_LARGEST = 2000  # beyond this, the eigenvalues would keep Ctrl-C waiting
_ROOM = 1e-11  # for the error of the eigenvalues


def attempt(G: Floats, m: int) -> tuple[Floats | None, int | None]:
    """Bound the scaled couplings by λ₂I + (λ₁ − λ₂)uu', with u their leading eigenvector.

    Return v and d end to end if that closes the node. If it nearly does, return instead the
    variable that it counted most on leaving out: choosing that one lowers the bound.
    """
    n, root = len(G), np.sqrt(G.diagonal())
    if n > min(1.5 * m, _LARGEST):
        return None, None
    N = np.eye(n) - G / np.outer(root, root)
    values, vectors = eigh(N, subset_by_index=(n - 2, n - 1), check_finite=False)
    if len(values) < 2:  # LAPACK's subset driver may lose an eigenvalue of a tight cluster
        return None, None
    first, second, u = values[1] + _ROOM, max(values[0], -0.5) + _ROOM, vectors[:, 1]
    spike = max(first - second, 0.0) + _ROOM
    mass = np.sort(u**2)[-m:].sum()
    excess = second + spike * mass - 1 + _ROOM
    if excess < 0:
        return np.concatenate([np.sqrt(spike) * u * root, (1 - second) * G.diagonal()]), None
    is_close = excess < 0.5 * (first - 1) and n <= 1.12 * m
    return None, int(np.abs(u).argmin()) if is_close else None
