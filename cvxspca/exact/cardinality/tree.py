"""The depth-first search below one node, in compiled code.

A node has some chosen variables, and n others of which m are still to be chosen. A support that
beats τ exists below it exactly when an m x m principal submatrix of G, the Schur complement of
τI − S on the chosen variables, is not positive definite.
"""

from typing import Final

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.certificates import cardinality_steps as step
from cvxspca.exact.cardinality import dominance, schur
from cvxspca.exact.cardinality.workspace import CHOSEN, NODES, REALS, STEPS, WORK, Workspace
from cvxspca.jit import kernel

NONE: Final = -1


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
            space.hints[0, dominance.WEIGHT + 2 * layer, a] = dominance.HEAVIEST
            floor = 0.0 if layer else -np.inf
            for b in range(n):
                G[layer, a, b] = -max(S[labels[a], labels[b]], floor)
            G[layer, a, a] = tau - S[labels[a], labels[a]]
    for level in range(space.tally[CHOSEN]):
        n -= 1
        if not G[0, n, n] > 0:
            return level
        for layer in range(len(G) - 1, -1, -1):
            column[n] = schur.pivot_column(G[layer, n], n, n, column)
            schur.eliminate(G[layer], n, column, G[layer])
        space.pivots[level] = n
        for a in range(n + 1):
            space.columns[level, a] = column[a]
    space.size[0] = n
    return int(space.tally[CHOSEN])


@kernel
def explore(space: Workspace, m: int, slack: float, margin: float, budget: int) -> tuple[int, int]:
    """Search until the tree is closed, a better support appears, or the budget or room runs out.

    Return the depth of the deepest open node, and the id that completes a better support there.
    Either may be NONE.
    """
    G, N, size, tally = space.G, space.N, space.size, space.tally
    layers, n_ids = G.shape[1], len(space.labels)
    depth, is_new = 0, True
    while depth >= 0:
        full = tally[STEPS] + 4 * n_ids + 8 > len(space.steps)
        full |= tally[REALS] + n_ids > len(space.reals)
        if full or tally[WORK] >= budget or depth == len(G) - 1:
            return depth, NONE
        tally[NODES] += 1
        tally[WORK] += (size[depth] + 32) ** 2
        if is_new:
            better = _better_support(space, depth, margin)
            if better != NONE:
                return depth, better
            for layer in range(layers if m - depth > 1 else 0):
                scale = space.doubles[0]
                schur.couple(G[depth, layer], size[depth], layers > 1, scale, N[depth, layer])
        place = _examine(space, depth, m - depth, slack)
        is_new = place != NONE
        if is_new:
            _branch(space, depth, place)
        depth += 1 if is_new else -1
    return depth, NONE


@kernel
def _write(space: Workspace, value: int) -> None:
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
def _branch(space: Workspace, depth: int, j: int) -> None:
    """Turn the node into its child without j, and push the child with j."""
    G, ids, hints, column = space.G, space.ids, space.hints, space.doubles
    level, n = space.tally[CHOSEN] + depth, space.size[depth] - 1
    space.pivots[level] = ids[depth, j]
    for layer in range(G.shape[1] - 1, -1, -1):
        root = schur.pivot_column(G[depth, layer, j], j, n, column[layer])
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
    for kind in range(hints.shape[1]):
        for a in range(n):
            hints[depth + 1, kind, a] = hints[depth, kind, a]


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
def _examine(space: Workspace, depth: int, m: int, slack: float) -> int:
    """Shrink a node, then close it or return the place of the variable to branch on."""
    G, N, hints = space.G[depth], space.N[depth], space.hints[depth]
    n, count = space.size[depth], space.size[depth]
    fewest = m if slack > 0 else 2
    while slack > 0 and m > 1 and n >= fewest and 8 * count >= n:
        cut = hints[dominance.PEEL_CUT]
        count = dominance.peel(G[0], N[0], n, m, slack, cut, space.singles, space.gone)
        if count:
            _write(space, np.int64(step.PEEL))
            _write(space, count)
            _remove(space, depth)
            n -= count
    if m == 1 or n < fewest:
        _write(space, np.int64(step.FEW))
        return NONE
    guide = 0
    for layer in range(len(G)):
        if schur.has_positive_diagonal(G[layer], n):
            guide = layer
            if _is_dominant(space, depth, layer, m):
                return NONE
    # With many more than m variables the whole is seldom definite, and the test is cubic.
    if n <= 3 * m + 10 and schur.is_positive_definite(G[0], n, space.G[depth + 1, 0]):
        _write(space, np.int64(step.CHOLESKY))
        return NONE
    weight, heaviest = hints[dominance.WEIGHT + 2 * guide], 0
    for a in range(n):
        heaviest = a if weight[a] > weight[heaviest] else heaviest
    return heaviest


@kernel
def _is_dominant(space: Workspace, depth: int, layer: int, m: int) -> bool:
    """Try to close a node by weighted diagonal dominance, and write the weights if that works."""
    G, N, n = space.G[depth, layer], space.N[depth, layer], space.size[depth]
    weight = space.hints[depth, dominance.WEIGHT + 2 * layer]
    cut = space.hints[depth, dominance.CUT + 2 * layer]
    fine, by_id = space.doubles[0], space.doubles[1]
    ratio = dominance.dominance(N, n, m, weight, cut, space.singles)
    if ratio > 0 and not (
        ratio < 1.2 and dominance.is_near_tie(N, n, m, weight, space.singles, fine)
    ):
        return False
    for a in range(n):
        fine[a] = weight[a]
    if ratio > 0 and not dominance.fine_dominance(G, n, m, space.G.shape[1] > 1, space.doubles):
        return False
    _write(space, step.DOMINANT_FINE if ratio > 0 else step.DOMINANT)
    _write(space, layer)
    # The proof lists weights in the order of the variables, which removal has shuffled.
    for j in range(len(space.labels)):
        by_id[j] = 0.0
    for a in range(n):
        by_id[space.ids[depth, a]] = fine[a]
    tally = space.tally
    for j in range(len(space.labels)):
        if by_id[j] > 0 and ratio > 0:
            space.reals[tally[REALS]] = by_id[j]
            tally[REALS] += 1
        elif by_id[j] > 0:
            space.steps[tally[STEPS]] = int(by_id[j])
            tally[STEPS] += 1
    return True
