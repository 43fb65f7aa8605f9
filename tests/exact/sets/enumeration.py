"""The best set by trying all supports, with SciPy's optimiser where they overlap."""

from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize


def _supports(p, k, include, exclude):
    free = [j for j in range(p) if j not in include and j not in exclude]
    sizes = range(not include, k - len(include) + 1)
    return [(*include, *rest) for size in sizes for rest in combinations(free, size)]


def _top(S, T, nonnegative):
    """The best value on T. A non-negative optimum is an eigenvector on a part of T."""
    if not nonnegative:
        return np.linalg.eigvalsh(S[np.ix_(T, T)])[-1]
    best = -np.inf
    for part in (part for size in range(1, len(T) + 1) for part in combinations(T, size)):
        values, vectors = np.linalg.eigh(S[np.ix_(part, part)])
        best = max(
            best, values[np.abs(np.sign(vectors).sum(axis=0)) == len(part)].max(initial=best)
        )
    return best


def _orthogonal_on(S, supports, rng):
    mask = np.array([np.isin(range(len(S)), T) for T in supports])
    meet = np.nonzero(np.triu(mask @ mask.T))

    def rows(x):
        U = np.zeros(mask.shape)
        U[mask] = x
        return U

    def loss(x):
        return -np.sum(rows(x) @ S * rows(x)), -2 * (rows(x) @ S)[mask]

    def errors(x):
        return (rows(x) @ rows(x).T - np.eye(len(mask)))[meet]

    def slopes(x):
        t, j = np.nonzero(mask)
        return [
            (t == a) * rows(x)[b, j] + (t == b) * rows(x)[a, j] for a, b in zip(*meet, strict=True)
        ]

    equal = {"type": "eq", "fun": errors, "jac": slopes}
    found = (
        minimize(loss, x, jac=True, method="SLSQP", constraints=equal, options={"ftol": 1e-11})
        for x in rng.standard_normal((3, mask.sum()))
    )
    return max((-one.fun for one in found if np.abs(errors(one.x)).max() < 1e-8), default=-np.inf)


def best_total(S, ks, disjoint, include=None, exclude=None, nonnegative=False):
    """Return the most variance of any set, or −inf if there is none."""
    p, rng, none = len(S), np.random.default_rng(0), [()] * len(ks)
    sides = list(zip(ks, include or none, exclude or none, strict=True))
    tops = [{T: _top(S, T, nonnegative) for T in _supports(p, *side)} for side in sides]
    full = [max(map(len, top)) for top in tops]
    sets = [(sum(map(dict.get, tops, each)), each) for each in product(*tops)]
    best, seen = -np.inf, set()
    for ceiling, supports in sorted(sets, reverse=True):
        if ceiling <= best:
            break
        if len(set().union(*supports)) == sum(map(len, supports)):
            best = ceiling
        elif not disjoint and [*map(len, supports)] == full:
            key = tuple(sorted(zip(map(str, sides), supports, strict=True)))
            best = best if key in seen else max(best, _orthogonal_on(S, supports, rng))
            seen.add(key)
    return best
