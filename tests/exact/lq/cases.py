"""Seeded problems for q > 0, and feasible points found without the package."""

import numpy as np
from scipy.optimize import minimize

from tests.reference import random_matrix

EXPONENTS = (0.01, 0.1, 0.3, 0.5, 0.75, 0.9, 0.999, 1.0)


def random_case(seed, smallest=2, largest=6):
    """Return a matrix and the keywords of a problem."""
    rng = np.random.default_rng([seed, 1])
    p, q = int(rng.integers(smallest, largest + 1)), float(rng.choice(EXPONENTS))
    k = 1 + (min(p, 6) - 1) * rng.random() ** 1.5
    k = round(k) if rng.random() < 0.2 else k
    keywords = {"q": q, "rho": k ** (1 - q / 2), "nonnegative": bool(rng.random() < 0.25)}
    return random_matrix(seed, p), keywords


def made_feasible(points, q, rho):
    """Sharpen each row, by raising its entries to a power, until it fits the budget."""
    size = np.abs(points) / np.abs(points).max(axis=1, keepdims=True)

    def sharpened(exponent):
        t = size ** np.exp(exponent)[:, None]
        return t / np.linalg.norm(t, axis=1, keepdims=True)

    low, high = np.zeros(len(points)), np.full(len(points), 30.0)
    for _ in range(26):
        middle = (low + high) / 2
        fits = (sharpened(middle) ** q).sum(axis=1) <= rho
        low, high = np.where(fits, low, middle), np.where(fits, middle, high)
    t = sharpened(high)
    return (np.sign(points) * t)[(t**q).sum(axis=1) <= rho]


def sampled_points(S, q, rho, nonnegative, count=300):
    """Return feasible points as rows, the best of them first. SLSQP improves the best two."""
    rng, p = np.random.default_rng(0), len(S)
    points = rng.standard_normal((count, p)) * (rng.random((count, p)) < rng.random((count, 1)))
    points = np.vstack([points[points.any(axis=1)], np.eye(p)])
    points = _ranked(S, made_feasible(np.abs(points) if nonnegative else points, q, rho))
    climbed = np.array([_climbed(S, q, rho, b) for b in points[:2]])
    return _ranked(S, np.vstack([made_feasible(climbed, q, rho), points]))


def values(S, points):
    return np.einsum("ij,jk,ik->i", points, S, points)


def _ranked(S, points):
    return points[np.argsort(-values(S, points))]


def _climbed(S, q, rho, b):
    """Work in z = |b|^q, in which the budget is linear."""
    signs, scale = np.where(b < 0, -1, 1), np.abs(S).max() or 1

    def vector(z):
        return signs * np.abs(z) ** (1 / q)

    z = minimize(
        lambda z: -vector(z) @ S @ vector(z) / scale,
        np.abs(b) ** q,
        method="SLSQP",
        bounds=[(0, 1)] * len(b),
        constraints=[
            {"type": "ineq", "fun": lambda z: rho - z.sum()},
            {"type": "eq", "fun": lambda z: vector(z) @ vector(z) - 1},
        ],
        options={"maxiter": 25, "ftol": 1e-10},
    ).x
    return vector(z) if vector(z).any() else b
