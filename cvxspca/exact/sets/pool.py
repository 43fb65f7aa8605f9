"""A pool of supports, whose eigenvalues stand in for the sparse optima of S − R'R.

Components with the same rules form a group, and each support belongs to one group.
"""

from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.exact.sets.supports import ascend, copy_component, gather

_NEGLIGIBLE = 12  # in units of the smoothing: an eigenvalue this far below the top has no weight
_CLOSE = 0.03  # a second eigenvalue this near the first is followed too


class Groups(NamedTuple):
    """For each group: how many components, of what size, and their rule for each variable."""

    copies: Ints
    sizes: Ints
    rules: Ints
    nonnegative: bool
    union: Ints  # the rule for each variable of all the components together
    places: int  # how many free variables that union can have


class Pool(NamedTuple):
    """The first axis of each array is the group, and the second the support."""

    counts: Ints
    tops: Floats  # the largest value of each group
    supports: Ints
    vectors: Floats  # group, support, eigenvector, loading
    values: Floats  # group, support, eigenvector
    weights: Floats
    blocks: Floats  # S on the support
    keys: Ints
    is_crowded: Bools  # whether more than the first eigenvalue matters


def empty_pool(groups: Groups, room: int) -> Pool:
    """Make room for so many supports in each group."""
    count, k = len(groups.sizes), int(groups.sizes.max())
    shape = (count, room, min(k, int(groups.copies.sum()) + 1))
    return Pool(
        counts=np.zeros(count, np.int64),
        tops=np.full(count, -np.inf),
        supports=np.zeros((count, room, k), np.int64),
        vectors=np.zeros((*shape, k)),
        values=np.empty(shape),
        weights=np.zeros(shape),
        blocks=np.empty((count, room, k, k)),
        keys=np.empty((count, room), np.int64),
        is_crowded=np.zeros((count, room), np.bool_),
    )


@kernel
def admit(pool: Pool, S: Floats, g: int, T: Ints, x: Floats, value: float) -> None:
    """Add a support, in place of the worst if the group is full, or of its own lower value."""
    key, count, place = 0, pool.counts[g], 0
    for a in range(len(T)):
        key += (T[a] + 1) ** 3 * 2654435761 % 1000000007 if x[a] != 0 else 0
    for i in range(count):
        if pool.keys[g, i] == key:
            place, count = i, pool.keys.shape[1]
            break
        place = i if pool.values[g, i, 0] < pool.values[g, place, 0] else place
    if count < pool.keys.shape[1]:
        place, pool.counts[g] = count, count + 1
    elif value <= pool.values[g, place, 0] + (1e-4 if pool.keys[g, place] == key else 0.0):
        return
    copy_component(T, x, pool.supports[g, place], pool.vectors[g, place, 0])
    gather(S, T, pool.blocks[g, place])
    pool.keys[g, place], pool.values[g, place, 0], pool.is_crowded[g, place] = key, value, False
    pool.tops[g] = max(pool.tops[g], value)


@kernel
def _form(block: Floats, R: Floats, T: Ints, M: Floats) -> None:
    for a in range(len(T)):
        for b in range(a + 1):
            entry = block[a, b]
            for c in range(len(R)):
                entry -= R[c, T[a]] * R[c, T[b]]
            M[a, b] = M[b, a] = entry


@kernel
def _is_below(M: Floats, x: Floats, level: float) -> bool:
    """Tell by Cholesky's factorisation whether all eigenvalues but that of x are below a level."""
    for a in range(len(M)):
        for b in range(a + 1):
            entry = (level if a == b else 0.0) - M[a, b] + 10 * x[a] * x[b]
            for c in range(b):
                entry -= M[a, c] * M[b, c]
            if a == b and not entry > 0:
                return False
            M[a, b] = 1 / np.sqrt(entry) if a == b else entry * M[b, b]
    return True


@kernel
def find_crowded(pool: Pool, groups: Groups, R: Floats, smoothing: float) -> bool:
    """Mark the supports whose second eigenvalue is near the top. Tell whether one was missed."""
    missed = False
    for g in range(0 if groups.nonnegative else len(groups.sizes)):
        k, top = groups.sizes[g], pool.tops[g]
        M, level = np.empty((k, k)), top - _CLOSE * abs(top) - 6 * smoothing
        for i in range(pool.counts[g]):
            was = pool.is_crowded[g, i]
            if pool.values[g, i, 0] < level or (was and k > 1):
                pool.is_crowded[g, i] = was and pool.values[g, i, 1] > level
                continue
            _form(pool.blocks[g, i], R, pool.supports[g, i, :k], M)
            pool.is_crowded[g, i] = k > 1 and not _is_below(M, pool.vectors[g, i, 0], level)
            missed |= pool.is_crowded[g, i]
    return missed


@kernel
def soft_maximum(
    pool: Pool, groups: Groups, R: Floats, smoothing: float, gradient: Floats
) -> tuple[float, float, int]:
    """Sum the components' soft maxima, and add the gradient of that in R.

    Also return the sum of the weighted means of the eigenvalues, and the work done.
    """
    values, vectors, weights, supports = pool.values, pool.vectors, pool.weights, pool.supports
    total = mean = 0.0
    r, work = len(R), 0
    for g in range(len(groups.sizes)):
        k, count, copies = groups.sizes[g], pool.counts[g], groups.copies[g]
        M, scratch, top = np.empty((k, k)), np.empty((r + 3, k)), -np.inf
        floor, followed = pool.tops[g] - 2 * _NEGLIGIBLE * smoothing, min(k, values.shape[2])
        for i in range(count):
            T, block = supports[g, i, :k], pool.blocks[g, i]
            if pool.is_crowded[g, i]:
                _form(block, R, T, M)
                spectrum, basis = np.linalg.eigh(M)
                for e in range(followed):
                    values[g, i, e] = spectrum[k - 1 - e]
                    for a in range(k):
                        vectors[g, i, e, a] = basis[a, k - 1 - e]
                work += 100 * (k + 2) ** 2
            else:
                x, accuracy = vectors[g, i, 0, :k], 0.01 * smoothing
                values[g, i, 0] = ascend(
                    block, R, T, x, groups.nonnegative, accuracy, floor, scratch
                )
                work += 4 * (k + 2) * (k + 2 * r)
            top = max(top, values[g, i, 0])
        mass = 0.0
        for i in range(count):
            for e in range(followed):
                depth = (top - values[g, i, e]) / smoothing
                counts = (e == 0 or pool.is_crowded[g, i]) and depth < _NEGLIGIBLE
                weights[g, i, e] = np.exp(-depth) if counts else 0.0
                mass += weights[g, i, e]
        for i in range(count):
            for e in range(followed):
                if weights[g, i, e] == 0:
                    break
                weights[g, i, e] /= mass
                mean += copies * weights[g, i, e] * values[g, i, e]
                for c in range(r):
                    along = 0.0
                    for a in range(k):
                        along += vectors[g, i, e, a] * R[c, supports[g, i, a]]
                    along *= 2 * copies * weights[g, i, e]
                    for a in range(k):
                        gradient[c, supports[g, i, a]] -= along * vectors[g, i, e, a]
        pool.tops[g] = top
        total += copies * (top + smoothing * np.log(mass))
    return total, mean, work


@kernel
def usage(pool: Pool, groups: Groups, share: Floats, mass: Floats) -> None:
    """Add up, by group and variable, the weight of its supports, and its mean squared loading."""
    for g in range(len(groups.sizes)):
        for i in range(pool.counts[g]):
            for e in range(pool.weights.shape[2]):
                for a in range(groups.sizes[g] if pool.weights[g, i, e] else 0):
                    j, loading = pool.supports[g, i, a], pool.vectors[g, i, e, a]
                    share[g, j] += pool.weights[g, i, e] if loading != 0 else 0.0
                    mass[g, j] += pool.weights[g, i, e] * loading**2
