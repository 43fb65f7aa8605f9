"""The `threshold` proof, for a problem with a budget."""

from typing import Any

import numpy as np

from .arithmetic import above, exact, largest_eigenvalue, product, squared_l1_norm
from .reading import Advance, Arrays, Reader, Statement, require


def bound(S: Any, problem: Statement, arrays: Arrays, advance: Advance) -> Any:
    """Return k λ plus a bound on the eigenvalues of S − U, where every |U_ij| ≤ λ."""
    p, level, ceiling = problem.p, Reader(arrays, "level").take(), Reader(arrays, "ceiling").take()
    listed, corrections = Reader(arrays, "core", p), Reader(arrays, "correction")
    core, correction = listed.take(listed.size), corrections.take(corrections.size // p, p)
    is_core = len({*core}) == len(core) >= len(correction)
    require(level >= 0 and is_core, "its level or its core is malformed")

    # Any symmetric U within the level will do, so rounding cannot spoil it.
    U, rows = S.clip(-level, level), core[: len(correction)]
    corrected = (U[rows] + correction).clip(-level, level)
    U[rows], U[:, rows] = corrected, corrected.T
    U[np.ix_(rows, rows)] = (corrected[:, rows] + corrected[:, rows].T) / 2
    np.fill_diagonal(U, level)
    require((U == U.T).all() and (np.abs(U) <= level).all(), "its dual matrix is too large")

    outside = np.delete(np.arange(p), core)
    M = exact(S[core]) - exact(U[core])
    tops, weights = [], []
    for done, j in enumerate(outside):
        advance("rows of the matrix", done, len(outside))
        left = outside[(S[j, outside] != U[j, outside]) & (outside != j)]
        radius = np.abs(exact(S[j, left]) - exact(U[j, left])).sum()
        g, link = exact(S[j, j]) - exact(level) + radius, np.abs(M[:, j]).max(initial=0)
        s = max(exact(ceiling) - g, link, exact(1e-300)) if link else 0
        tops.append(g + s)
        weights.append(above(1 / s) if link else 0.0)
    if len(core):
        charge = product(M[:, outside] * exact(weights), M[:, outside].T)
        tops.append(largest_eigenvalue(M[:, core] + charge))
    return squared_l1_norm(problem) * exact(level) + max(tops)
