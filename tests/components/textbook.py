"""The deflations as Mackey (2008) states them, and their optima over every support."""

from itertools import combinations

import numpy as np
from scipy import linalg

from tests.reference import brute_force


def projector(W):
    return np.linalg.pinv(W) @ W


def deflated(S, W, method):
    for w in W:
        if method == "hotelling":
            S = S - (w @ S @ w) * np.outer(w, w)
        elif method == "projection":
            rest = np.eye(len(S)) - np.outer(w, w)
            S = rest @ S @ rest
        elif w @ S @ w > 1e-10 * np.abs(S).max():
            S = S - np.outer(S @ w, S @ w) / (w @ S @ w)
    return S


def optimum(S, certificate):
    """Solve the problem that a certificate states."""
    S, problem, deflation = np.asarray(S), certificate.problem, certificate.deflation
    if deflation is None or deflation.method in ("hotelling", "projection", "schur"):
        M = deflated(S, deflation.earlier, deflation.method) if deflation else S
        return brute_force(M, problem.k, problem.include, problem.exclude, problem.nonnegative)
    P = projector(deflation.earlier)
    rest = np.eye(len(S)) - P
    A, B, best = rest @ S @ rest, rest + deflation.ridge * P, -np.inf
    for size in range(1, problem.k + 1) if problem.nonnegative else [problem.k]:
        for T in combinations(problem.allowed, size):
            if len({*T, *problem.include}) > problem.k:
                continue
            block = np.ix_(T, T)
            if deflation.method == "orthogonal":
                free = linalg.null_space(deflation.earlier[:, T], rcond=1e-15)
                best = np.linalg.eigvalsh(free.T @ S[block] @ free).max(initial=best)
                continue
            values, vectors = linalg.eigh(A[block], B[block])
            if not problem.nonnegative or abs(np.sign(vectors[:, -1]).sum()) == size:
                best = max(best, values[-1])
    return best
