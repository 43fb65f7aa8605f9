"""The depth-first search below one node, in compiled code.

A node has some chosen variables, and n others of which m are still to be chosen. A support that
beats τ exists below it exactly when an m x m principal submatrix of G, the Schur complement of
τI − S on the chosen variables, is not positive definite.
"""

from typing import Final

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.jit import kernel
from cvxspca.certificates.cardinality import steps as step
from cvxspca.exact.cardinality import dominance, schur
from cvxspca.exact.cardinality.schur import Singles
from cvxspca.exact.cardinality.workspace import (
    CHOSEN,
    NODES,
    REALS,
    STEPS,
    WORK,
    Steps,
    Workspace,
    node_work,
)

NONE: Final = -1
HARD: Final = -2
TIE: Final = -3
NEW: Final = -4
SEEN: Final = -5
HEAVIEST: Final = -6
CROWDED: Final = 3  # a node is crowded with at most this many variables for each place
LARGEST_CHOLESKY: Final = 300  # a larger one is left to LAPACK
_NEAR: Final = 1.5  # below this ratio, ties or rough weights may be all that keeps a node open


@kernel
def load(space: Workspace, S: Floats, tau: float) -> int:
    """Build the first node from the labelled variables of S, the chosen ones last and reversed.

    Return how many of the chosen variables had a positive pivot, up to the first that did not.
    """
    G, labels, column = space.G[0], space.labels, space.doubles[0]
    n = len(labels)
    for a in range(n):
        space.ids[0, a] = a
        for layer in range(len(G)):
            space.hints[0, layer, dominance.WEIGHT, a] = dominance.HEAVIEST
            for b in range(n):
                G[layer, a, b] = -S[labels[a], labels[b]]
            G[layer, a, a] = tau - S[labels[a], labels[a]]
    for level in range(space.tally[CHOSEN]):
        n -= 1
        if not G[0, n, n] > 0:
            return level
        for layer in range(len(G) - 1, -1, -1):
            column[n] = schur.pivot_column(G[layer, n], n, n, layer > 0, column)
            schur.eliminate(G[layer], n, column, G[layer])
        space.pivots[level] = n
        for a in range(n + 1):
            space.columns[level, a] = column[a]
    space.size[0] = n
    return int(space.tally[CHOSEN])


@kernel
def explore(
    space: Workspace,
    depth: int,
    place: int,
    m: int,
    slack: float,
    margin: float,
    budget: int,
    is_hard: bool,
    crowding: int,
) -> tuple[int, int, int]:
    """Search on from the node at `depth`, until the tree is closed or the caller is needed.

    `place` says how that node stands: NEW, SEEN, or to be branched on the variable in that place,
    or on the HEAVIEST. Return the depth of the deepest open node (−1 if none), how it stands, and
    a finding: the id that completes a better support there, TIE or HARD if the node deserves a
    costly test, or NONE if the budget or the room ran out.
    """
    G, N, ids, hints, size, tally = (
        space.G,
        space.N,
        space.ids,
        space.hints,
        space.size,
        space.tally,
    )
    steps, gone, labels, layers = space.steps, space.gone, space.labels, space.G.shape[1]
    while depth >= 0:
        n, left = size[depth], m - depth
        if place >= 0 or place == HEAVIEST:
            _branch(space, depth, place)
            depth, place = depth + 1, NEW
            continue
        full = tally[STEPS] + 4 * len(labels) + 8 > len(steps)
        full |= tally[REALS] + len(labels) > len(space.reals)
        if full or tally[WORK] >= budget or depth == len(G) - 1:
            break
        tally[NODES] += 1
        tally[WORK] += node_work(n)
        if place == NEW:
            levels = tally[CHOSEN] + depth
            better, count = _better_support(space, G[depth, 0], ids[depth], n, levels, margin)
            if better != NONE:
                return depth, place, better
            if count:
                _write(steps, tally, np.int64(step.MIXED), count, labels, ids[depth], gone, n)
                n = schur.remove(G[depth], N[depth], ids[depth], hints[depth], n, gone, space.moves)
            for layer in range(layers if left > 1 else 0):
                schur.couple(G[depth, layer], n, layers > 1, space.doubles[0], N[depth, layer])
        count, fewest = n, left if slack > 0 else 2
        while slack > 0 and left > 1 and n >= fewest and 8 * count >= n:
            count = dominance.peel(
                G[depth, 0], N[depth, 0], n, left, slack, hints[depth, -1], space.singles, gone
            )
            if count:
                _write(steps, tally, np.int64(step.PEEL), count, labels, ids[depth], gone, n)
                n = schur.remove(G[depth], N[depth], ids[depth], hints[depth], n, gone, space.moves)
        size[depth], leaf, ratio = n, step.FEW if left == 1 or n < fewest else NONE, np.inf
        for layer in range(layers):
            if leaf == NONE and schur.has_positive_diagonal(G[depth, layer], n):
                weighing = hints[depth, layer]
                ratio = dominance.dominance(N[depth, layer], n, left, weighing, space.singles)
                if ratio == 0:
                    leaf = step.DOMINANT
                    _write_weights(space, ids[depth], weighing[dominance.WEIGHT], n, layer)
        # With many more variables than places the whole is seldom definite, and the test is cubic.
        is_small = leaf == NONE and n <= min(CROWDED * left + 10, LARGEST_CHOLESKY)
        if is_small and schur.is_positive_definite(G[depth, 0], n, G[depth + 1, 0]):
            leaf = step.CHOLESKY
        if leaf == step.FEW or leaf == step.CHOLESKY:
            steps[tally[STEPS]] = leaf
            tally[STEPS] += 1
        if leaf != NONE:
            depth, place = depth - 1, SEEN
            continue
        place, space.hardness[0] = HEAVIEST, min(left, n) * np.log(max(ratio, 1.0))
        space.habits.patience[0] -= ratio < _NEAR
        if is_hard and (40 < n <= crowding * left or space.hardness[0] > space.habits.bars[left]):
            return depth, SEEN, HARD
        if space.habits.patience[0] < 0:
            return depth, SEEN, TIE
    return depth, place, NONE


@kernel
def _write(
    steps: Steps,
    tally: Ints,
    kind: np.int64,
    count: int | np.int64,
    labels: Ints,
    ids: Ints,
    gone: Bools,
    n: int,
) -> None:
    """Append a step, its count unless that is 0, and the variables that are marked as gone."""
    end = tally[STEPS]
    steps[end], steps[end + 1] = kind, count
    end += 2 if count else 1
    for a in range(n):
        if gone[a]:
            steps[end] = labels[ids[a]]
            end += 1
    tally[STEPS] = end


@kernel
def _write_weights(space: Workspace, ids: Ints, weights: Singles, n: int, layer: int) -> None:
    """Append a test of dominance. It lists the variables in order, which removal has shuffled."""
    steps, tally, by_id, is_fine = space.steps, space.tally, space.doubles[1], False
    for j in range(len(space.labels)):
        by_id[j] = 0.0
    for a in range(n):
        by_id[ids[a]] = weights[a]
        is_fine |= weights[a] != np.floor(weights[a])
    steps[tally[STEPS]] = step.DOMINANT_FINE if is_fine else step.DOMINANT
    steps[tally[STEPS] + 1] = layer
    tally[STEPS] += 2
    for j in range(len(space.labels)):
        if by_id[j] > 0 and is_fine:
            space.reals[tally[REALS]] = by_id[j]
            tally[REALS] += 1
        elif by_id[j] > 0:
            steps[tally[STEPS]] = int(by_id[j])
            tally[STEPS] += 1


@kernel
def _branch(space: Workspace, depth: int, j: int) -> None:
    """Turn the node into its child without the variable in place j, and push the child with it."""
    G, ids, hints, column, gone = space.G, space.ids, space.hints, space.doubles, space.gone
    level, n, last = space.tally[CHOSEN] + depth, space.size[depth] - 1, G.shape[1] - 1
    if j == HEAVIEST:  # the one that did most to spoil diagonal dominance
        layer, j = last if schur.has_positive_diagonal(G[depth, last], n + 1) else 0, 0
        weight = hints[depth, layer, dominance.WEIGHT]
        for a in range(n + 1):
            j = a if weight[a] > weight[j] else j
    space.pivots[level] = ids[depth, j]
    for layer in range(last, -1, -1):
        root = schur.pivot_column(G[depth, layer, j], j, n, layer > 0, column[layer])
        space.columns[level, ids[depth, j]] = root
    for a in range(n + 1):
        gone[a] = a == j
    kind, count = np.int64(step.BRANCH), np.int64(0)  # a bare constant would compile another copy
    _write(space.steps, space.tally, kind, count, space.labels, ids[depth], gone, n + 1)
    schur.remove(G[depth], space.N[depth], ids[depth], hints[depth], n + 1, gone, space.moves)
    for layer in range(last + 1):
        schur.eliminate(G[depth, layer], n, column[layer], G[depth + 1, layer])
    space.size[depth] = space.size[depth + 1] = n
    for a in range(n):
        ids[depth + 1, a] = ids[depth, a]
        space.columns[level, ids[depth, a]] = column[0, a]
    for test in range(hints.shape[1]):
        for row in range(hints.shape[2]):
            for a in range(n):
                hints[depth + 1, test, row, a] = hints[depth, test, row, a]


@kernel
def _better_support(
    space: Workspace, G: Floats, ids: Ints, n: int, levels: int, margin: float
) -> tuple[int, int]:
    """Return the id with the lowest pivot that is not positive, unless its signs rule it out.

    Mark those that signs rule out, and count them: their y with y'Gy = pivot clearly beats τ, and
    has a negative entry.
    """
    y, columns, pivots = space.doubles[0], space.columns, space.pivots
    better, lowest, mixed = NONE, 0.0, 0
    for a in range(n):
        norm, least = 1.0, 0.0
        for level in range(levels - 1 if space.G.shape[1] > 1 and G[a, a] <= 0 else -1, -1, -1):
            total = columns[level, ids[a]]
            for later in range(level + 1, levels):
                total += columns[level, pivots[later]] * y[later]
            y[level] = -total / columns[level, pivots[level]]
            norm, least = norm + y[level] ** 2, min(least, y[level])
        space.gone[a] = least < -1e-9 and G[a, a] < -3 * norm * margin
        mixed += space.gone[a]
        if G[a, a] <= lowest and not space.gone[a]:
            better, lowest = ids[a], G[a, a]
    return better, mixed
