"""The depth-first search below one node, in compiled code.

A node has some chosen variables, and n others of which m are still to be chosen. A support that
beats τ exists below it exactly when an m x m principal submatrix of G, the Schur complement of
τI − S on the chosen variables, is not positive definite.
"""

from typing import Final

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.jit import kernel
from cvxspca.certificates.cardinality import steps as step
from cvxspca.exact.cardinality import dominance, exact_sums, schur
from cvxspca.exact.cardinality.workspace import (
    CHOSEN,
    NODES,
    REALS,
    STEPS,
    WORK,
    Workspace,
    node_work,
)

NONE: Final = -1
HARD: Final = -2
CROWDED: Final = 3  # a node is crowded with at most this many variables for each place
LARGEST_CHOLESKY: Final = 300  # a larger one is left to LAPACK
_TIE: Final = 1e-4  # a ratio this near to 1 may be one that single precision cannot settle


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
    is_new: bool,
    m: int,
    slack: float,
    margin: float,
    budget: int,
    is_hard: bool,
    crowding: int,
) -> tuple[int, bool, int]:
    """Search on from the node at `depth`, until the tree is closed or the caller is needed.

    Return the depth of the deepest open node (−1 if none), whether that node is new, and a
    finding: the id that completes a better support there, HARD if the node deserves a costly
    test, or NONE if the budget or the room ran out.
    """
    G, N, size, tally = space.G, space.N, space.size, space.tally
    layers, n_ids = G.shape[1], len(space.labels)
    while depth >= 0:
        full = tally[STEPS] + 4 * n_ids + 8 > len(space.steps)
        full |= tally[REALS] + n_ids > len(space.reals)
        if full or tally[WORK] >= budget or depth == len(G) - 1:
            break
        tally[NODES] += 1
        tally[WORK] += node_work(size[depth])
        if is_new:
            better = _better_support(space, depth, margin)
            if better != NONE:
                return depth, is_new, better
            for layer in range(layers if m - depth > 1 else 0):
                scale = space.doubles[0]
                schur.couple(G[depth, layer], size[depth], layers > 1, scale, N[depth, layer])
        is_new = not _closes(space, depth, m - depth, slack)
        is_crowded = 40 < size[depth] <= crowding * (m - depth)
        if is_new and is_hard and (is_crowded or space.hardness[0] > space.habits.bars[m - depth]):
            return depth, False, HARD
        if is_new:
            branch(space, depth, heaviest(space, depth))
        depth += 1 if is_new else -1
    return depth, is_new, NONE


@kernel
def heaviest(space: Workspace, depth: int) -> int:
    """Return the place of the variable that did most to spoil diagonal dominance."""
    n, last = space.size[depth], space.G.shape[1] - 1
    layer = last if schur.has_positive_diagonal(space.G[depth, last], n) else 0
    weight, place = space.hints[depth, layer, dominance.WEIGHT], 0
    for a in range(n):
        place = a if weight[a] > weight[place] else place
    return place


@kernel
def _write(space: Workspace, value: int | np.int64) -> None:
    """Append a step. A bare constant would compile a copy of this for its value."""
    space.steps[space.tally[STEPS]] = value
    space.tally[STEPS] += 1


@kernel
def _remove(space: Workspace, depth: int) -> None:
    """Name the variables that are marked as gone in the proof, and take them out of the node."""
    G, N, ids, hints = space.G[depth], space.N[depth], space.ids[depth], space.hints[depth]
    for a in range(space.size[depth]):
        if space.gone[a]:
            _write(space, space.labels[ids[a]])
    space.size[depth] = schur.remove(G, N, ids, hints, space.size[depth], space.gone, space.moves)


@kernel
def branch(space: Workspace, depth: int, j: int) -> None:
    """Turn the node into its child without j, and push the child with j."""
    G, ids, hints, column = space.G, space.ids, space.hints, space.doubles
    level, n = space.tally[CHOSEN] + depth, space.size[depth] - 1
    space.pivots[level] = ids[depth, j]
    for layer in range(G.shape[1] - 1, -1, -1):
        root = schur.pivot_column(G[depth, layer, j], j, n, layer > 0, column[layer])
        space.columns[level, ids[depth, j]] = root
    for a in range(n + 1):
        space.gone[a] = a == j
    _write(space, np.int64(step.BRANCH))
    _remove(space, depth)
    for layer in range(G.shape[1]):
        schur.eliminate(G[depth, layer], n, column[layer], G[depth + 1, layer])
    space.size[depth + 1] = n
    for a in range(n):
        ids[depth + 1, a] = ids[depth, a]
        space.columns[level, ids[depth, a]] = column[0, a]
    for test in range(hints.shape[1]):
        for kind in range(hints.shape[2]):
            for a in range(n):
                hints[depth + 1, test, kind, a] = hints[depth, test, kind, a]


@kernel
def _better_support(space: Workspace, depth: int, margin: float) -> int:
    """Return the id with the lowest pivot that is not positive, unless its signs rule it out."""
    G, ids = space.G[depth, 0], space.ids[depth]
    better, lowest, mixed = NONE, 0.0, 0
    for a in range(space.size[depth]):
        signed = space.G.shape[1] > 1 and G[a, a] <= 0
        space.gone[a] = signed and _needs_both_signs(space, depth, ids[a], G[a, a] / margin)
        mixed += space.gone[a]
        if G[a, a] <= lowest and not space.gone[a]:
            better, lowest = ids[a], G[a, a]
    if mixed and better == NONE:
        _write(space, np.int64(step.MIXED))
        _write(space, mixed)
        _remove(space, depth)
    return better


@kernel
def _needs_both_signs(space: Workspace, depth: int, j: int, pivot_in_margins: float) -> bool:
    """Tell whether the vector y with y'Gy = pivot clearly beats τ and has a negative entry."""
    y, columns, pivots = space.doubles[0], space.columns, space.pivots
    levels = space.tally[CHOSEN] + depth
    norm, lowest = 1.0, 0.0
    for level in range(levels - 1, -1, -1):
        total = columns[level, j]
        for later in range(level + 1, levels):
            total += columns[level, pivots[later]] * y[later]
        y[level] = -total / columns[level, pivots[level]]
        norm, lowest = norm + y[level] ** 2, min(lowest, y[level])
    return lowest < -1e-9 and pivot_in_margins < -3 * norm


@kernel
def _closes(space: Workspace, depth: int, m: int, slack: float) -> bool:
    """Shrink a node, and close it if one of the cheap tests allows."""
    G, N, hints = space.G[depth], space.N[depth], space.hints[depth]
    n, count = space.size[depth], space.size[depth]
    fewest = m if slack > 0 else 2
    while slack > 0 and m > 1 and n >= fewest and 8 * count >= n:
        count = dominance.peel(G[0], N[0], n, m, slack, hints[-1], space.singles, space.gone)
        if count:
            _write(space, np.int64(step.PEEL))
            _write(space, count)
            _remove(space, depth)
            n -= count
    if m == 1 or n < fewest:
        _write(space, np.int64(step.FEW))
        return True
    for layer in range(len(G)):
        if schur.has_positive_diagonal(G[layer], n) and _is_dominant(space, depth, layer, m):
            return True
    # With many more than m variables the whole is seldom definite, and the test is cubic.
    is_small = n <= min(CROWDED * m + 10, LARGEST_CHOLESKY)
    if is_small and schur.is_positive_definite(G[0], n, space.G[depth + 1, 0]):
        _write(space, np.int64(step.CHOLESKY))
        return True
    return False


@kernel
def _is_dominant(space: Workspace, depth: int, layer: int, m: int) -> bool:
    """Try to close a node by weighted diagonal dominance, and write the weights if that works."""
    G, N, n = space.G[depth, layer], space.N[depth, layer], space.size[depth]
    hints = space.hints[depth, layer]
    fine, by_id = space.doubles[0], space.doubles[1]
    ratio = dominance.dominance(N, n, m, hints, space.singles)
    space.hardness[0] = min(m, n) * np.log(max(ratio, 1.0))
    if ratio != 0 and not abs(ratio - 1) < _TIE:
        return False
    is_fine = ratio > 0
    for a in range(n):
        fine[a] = hints[dominance.WEIGHT, a]
        is_fine |= fine[a] != np.floor(fine[a])
    if ratio > 0 and not _is_dominant_exactly(space, G, n, m):
        return False
    _write(space, step.DOMINANT_FINE if is_fine else step.DOMINANT)
    _write(space, layer)
    # The proof lists weights in the order of the variables, which removal has shuffled.
    for j in range(len(space.labels)):
        by_id[j] = 0.0
    for a in range(n):
        by_id[space.ids[depth, a]] = fine[a]
    tally = space.tally
    for j in range(len(space.labels)):
        if by_id[j] > 0 and is_fine:
            space.reals[tally[REALS]] = by_id[j]
            tally[REALS] += 1
        elif by_id[j] > 0:
            space.steps[tally[STEPS]] = int(by_id[j])
            tally[STEPS] += 1
    return True


@kernel
def _is_dominant_exactly(space: Workspace, G: Floats, n: int, m: int) -> bool:
    """Try the exact test, which ties need, as often as it has lately been worth its cost."""
    patience = space.habits.patience
    if patience[0] > 0:
        patience[0] -= 1
        return False
    closed = exact_sums.fine_dominance(G, n, m, 1 - space.G.shape[1], space.doubles)
    patience[1] = patience[1] // 4 if closed else min(3 * patience[1] + 1, 300)
    patience[0] = patience[1]
    return closed
