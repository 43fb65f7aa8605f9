"""Seeded matrices, and optima found without the package."""

from itertools import combinations

import numpy as np

KINDS = ("noise", "spiked", "correlation", "low_rank", "duplicates", "indefinite", "graded", "ties")


def random_matrix(seed, p, kind=None):
    rng = np.random.default_rng(seed)
    kind = kind or KINDS[seed % len(KINDS)]
    if kind in ("indefinite", "ties"):
        A = rng.standard_normal((p, p)) if kind == "indefinite" else rng.integers(-1, 2, (p, p))
        return (A + A.T) / 2
    X = rng.standard_normal((2 if kind == "low_rank" else 2 * p + 2, p))
    if kind == "spiked":
        X[:, : p // 3 + 1] += 1.5 * rng.standard_normal((len(X), 1))
    if kind == "duplicates":
        X = X[:, rng.integers(0, p // 2 + 1, p) % p]
    if kind == "graded":
        X = X * 10.0 ** rng.uniform(-3, 3, p)
    if kind == "correlation":
        X = X @ rng.standard_normal((p, p))
        X = X / np.sqrt((X**2).mean(axis=0))
    S = X.T @ X / len(X)
    return (S + S.T) / 2


def brute_force(S, k, include=(), exclude=(), nonnegative=False):
    """The optimum for q = 0, from the eigenvalues of every support."""
    S = np.asarray(S)
    allowed = [j for j in range(len(S)) if j not in exclude]
    k = min(k, len(allowed))
    best = -np.inf
    for size in range(1, k + 1) if nonnegative else [k]:
        supports = np.array([T for T in combinations(allowed, size) if len({*T, *include}) <= k])
        values, vectors = np.linalg.eigh(S[supports[:, :, None], supports[:, None, :]])
        top = vectors[:, :, -1]
        one_sign = (top >= -1e-12).all(axis=1) | (top <= 1e-12).all(axis=1)
        best = max(best, values[one_sign | (not nonnegative), -1].max(initial=-np.inf))
    return best
