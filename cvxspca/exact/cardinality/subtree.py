"""One slice of the search: it takes an open node, and returns some proof and the nodes left open.

A slice needs nothing but its arguments, so it can run on any worker.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates import cardinality_steps as step
from cvxspca.exact.cardinality import tree
from cvxspca.exact.cardinality.workspace import NODES, REALS, STEPS, WORK, Arena, Workspace


class Node(NamedTuple):
    """The supports that hold all of `chosen` and at most m of `free`."""

    chosen: Ints
    free: Ints
    m: int


class Question(NamedTuple):
    """Does a support of S beat tau, given that smaller ones fall short of it by slack?"""

    S: Floats
    tau: float
    slack: float
    margin: float
    nonnegative: bool


class Piece(NamedTuple):
    """A run of proof steps, and the threshold at which they hold."""

    tau: float
    steps: NDArray[np.uint16]
    reals: Floats


@dataclass(frozen=True)
class Progress:
    """What a slice achieved. The proof goes on with the nodes in `open`, in that order."""

    piece: Piece
    open: list[Node]
    better: Ints | None = None
    nodes: int = 1
    work: int = 0


def advance(question: Question, node: Node, budget: int, arena: Arena) -> Progress:
    """Search below a node for about `budget` units of work, each one matrix entry of one node."""
    S, tau, slack, margin, nonnegative = question
    chosen, free, m = node
    labels = np.concatenate([free, chosen[::-1]])
    space = arena.workspace(labels, len(chosen), m, 1 + nonnegative)
    # Padding and the second layer may hold NaN, which only uncompiled kernels would warn of.
    with np.errstate(all="ignore"):
        if tree.load(space, S, tau) < len(chosen):
            return _indefinite_start(question, node)
        if m == 0:
            return Progress(_leaf(tau, step.FEW), [])
        depth, last = tree.explore(space, m, slack, margin, budget)
    tally = space.tally.tolist()
    piece = Piece(tau, space.steps[: tally[STEPS]].copy(), space.reals[: tally[REALS]].copy())
    left = [_node_at(space, node, d) for d in range(depth, -1, -1)]
    better = None if last == tree.NONE else np.append(left[0].chosen, labels[last])
    return Progress(piece, left, better, tally[NODES], tally[WORK])


def _node_at(space: Workspace, first: Node, depth: int) -> Node:
    chosen = space.labels[space.pivots[: len(first.chosen) + depth]]
    free = space.labels[np.sort(space.ids[depth, : space.size[depth]])]
    return Node(chosen, free, first.m - depth)


def _leaf(tau: float, *steps: int) -> Piece:
    return Piece(tau, np.array(steps, np.uint16), np.empty(0))


def _indefinite_start(question: Question, node: Node) -> Progress:
    """Handle chosen variables that beat τ among themselves, as included ones may."""
    values, vectors = np.linalg.eigh(question.S[np.ix_(node.chosen, node.chosen)])
    mixed = min(vectors[:, -1].max(), -vectors[:, -1].min()) > 1e-9
    if question.nonnegative and mixed and values[-1] > question.tau + 3 * question.margin:
        return Progress(_leaf(question.tau, step.MIXED_CHOSEN), [])
    return Progress(_leaf(question.tau), [node], node.chosen)
