"""The matrices of a node: G, a Schur complement of τI − S, and its couplings N.

A node's n variables fill the leading corner of larger arrays, so nothing is allocated. The first
axis is the layer. Eliminating a variable frees its sign, so non-negative loadings get a second
layer, a lower bound in which only the negative entries of the pivot's row are eliminated.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.jit import kernel, strict_kernel

Singles: TypeAlias = NDArray[np.float32]

LANES = 16  # rows are padded to whole vectors, which spares every loop its scalar tail


@kernel
def padded(n: int) -> int:
    """Round up to whole vectors."""
    return (n + LANES - 1) // LANES * LANES


@strict_kernel
def eliminate(G: Floats, n: int, column: Floats, child: Floats) -> None:
    """Write G − column column', bit for bit what the checker will get."""
    width = padded(n)
    for a in range(n):
        factor = column[a]
        for b in range(width):
            child[a, b] = G[a, b] - factor * column[b]


@kernel
def couple(G: Floats, n: int, signed: bool, scale: Floats, N: Singles) -> None:
    """Write N_ab = |G_ab| / √(G_aa G_bb) off the diagonal. If `signed`, only G_ab < 0 counts."""
    width = padded(n)
    keep = 0.0 if signed else 1.0
    for a in range(n):
        scale[a] = 1 / np.sqrt(G[a, a])
    for a in range(n):
        factor = scale[a]
        for b in range(width):
            entry = G[a, b] * factor * scale[b]
            N[a, b] = -entry if entry < 0 else keep * entry
        N[a, a] = 0


@kernel
def remove(
    G: Floats, N: Singles, ids: Ints, hints: Singles, n: int, gone: Bools, moves: Ints
) -> int:
    """Fill the places of the variables that are gone from the end, and return how many remain."""
    count = place = 0
    while place < n:
        if gone[n - 1]:
            n -= 1
            continue
        if gone[place]:
            n -= 1
            moves[count, 0], moves[count, 1] = place, n
            count += 1
        place += 1
    for move in range(count):
        to, source = moves[move, 0], moves[move, 1]
        ids[to] = ids[source]
        for test in range(len(hints)):
            for kind in range(hints.shape[1]):
                hints[test, kind, to] = hints[test, kind, source]
        for layer in range(len(G)):
            for b in range(moves[0, 1] + 1):
                G[layer, to, b] = G[layer, source, b]
                N[layer, to, b] = N[layer, source, b]
    for layer in range(len(G)):
        for a in range(n):
            for move in range(count):
                to, source = moves[move, 0], moves[move, 1]
                G[layer, a, to] = G[layer, a, source]
                N[layer, a, to] = N[layer, a, source]
    return n


@kernel
def has_positive_diagonal(G: Floats, n: int) -> bool:
    """Tell whether every variable can be a pivot."""
    positive = 0
    for a in range(n):
        positive += G[a, a] > 0
    return positive == n


@kernel
def is_positive_definite(G: Floats, n: int, L: Floats) -> bool:
    """Try Cholesky's factorisation, a row at a time so that a failure comes early."""
    for a in range(n):
        for b in range(a + 1):
            entry = G[a, b]
            for c in range(b):
                entry -= L[a, c] * L[b, c]
            if b < a:
                L[a, b] = entry / L[b, b]
            elif entry > 0:
                L[a, a] = np.sqrt(entry)
            else:
                return False
    return True


@strict_kernel
def pivot_column(row: Floats, j: int, n: int, clipped: bool, column: Floats) -> float:
    """Scale row j, in the order that removing j leaves, to a column of the Cholesky factor."""
    root = float(np.sqrt(row[j]))
    for a in range(n):
        column[a] = row[a] / root
    column[j] = row[n] / root
    for a in range(n if clipped else 0):
        column[a] = 0.0 if column[a] > 0 else column[a]
    return root
