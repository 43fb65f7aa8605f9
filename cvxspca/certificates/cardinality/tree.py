"""Replay the search tree of one stage of a proof for q = 0.

A node stands for the supports that hold all of `chosen` and at most m of `free`. None of them
beats τ if every m x m principal submatrix of G, the Schur complement of τI − S on the chosen
variables, is positive semidefinite.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.cardinality import steps as step
from cvxspca.certificates.pace import advance
from cvxspca.certificates.proof import Arrays, Stream, require

_KEPT = 512  # a larger matrix is rebuilt when its turn comes, which bounds the memory


class Tape:
    """The arrays of a proof, each read once, in order."""

    def __init__(self, arrays: Arrays) -> None:
        self.steps, self.reals = Stream(arrays, "steps", below=2**16), Stream(arrays, "reals")
        self.shares = Stream(arrays, "shares")


@dataclass(slots=True)
class _Node:
    chosen: tuple[int, ...]
    free: Ints
    m: int
    # G is the rows and columns `places` of `matrix`, one layer after another, if τ is still `tau`.
    places: Ints
    matrix: Floats
    tau: float = np.nan


def _eliminate(G: Floats, pivot: int, rest: Ints) -> Floats:
    """Return the Schur complement. A pivot that is not positive leaves no positive diagonal."""
    pivots = G[:, pivot, pivot, None]
    if not pivots[-1, 0] > 0:
        pivots = np.where(pivots > 0, pivots, np.nan)
    column = G[:, pivot].take(rest, axis=1) / np.sqrt(pivots)
    column[1:] = np.minimum(column[1:], 0)  # layer 1 keeps the pivot's own loading non-negative
    complement = G.take(rest, axis=1).take(rest, axis=2)
    complement -= column[:, :, None] * column[:, None, :]
    return complement


def top_sums(rows: Floats, r: int) -> Floats:
    """Sum the r largest entries of each row, which it reorders."""
    if r < rows.shape[1]:
        rows.partition(-r)
    return np.asarray(rows[:, -r:].sum(axis=1))


class Replay:
    """Follows the tape through the trees of one stage."""

    def __init__(
        self,
        S: Floats,
        tape: Tape,
        tau: float,
        below: float,
        margin: Callable[[float], float],
        nonnegative: bool,
    ) -> None:
        self.S, self.tape, self.below, self.margin = S, tape, below, margin
        self.nonnegative = nonnegative
        self.tau = self.highest = tau
        self.weakest_witness = np.inf

    def bound(self) -> float:
        """Return what the trees so far establish."""
        bound = self.highest + self.margin(self.highest)
        require(self.weakest_witness > bound, "it rules out a support by signs without cause")
        return float(bound)

    def tree(self, chosen: tuple[int, ...], free: Ints, m: int) -> None:
        """Read steps until every support below this node is accounted for."""
        stack = [_Node(chosen, free, m, free, np.empty(0))]
        while stack:
            advance("steps", self.tape.steps.taken, self.tape.steps.size)
            node, kind = stack[-1], self.tape.steps.take()
            if kind == step.THRESHOLD:
                self.tau = self.tape.reals.take()
                self.highest = max(self.highest, self.tau)
            elif kind == step.MIXED_CHOSEN:
                self._mixed_chosen(stack.pop())
            elif kind == step.MIXED:
                self._mixed(node, self.tape.steps.take(self.tape.steps.take()))
            elif kind == step.BRANCH:
                stack.append(self._branch(node, self.tape.steps.take(1)))
            elif kind == step.PEEL:
                self._peel(node, self.tape.steps.take(self.tape.steps.take()))
            else:
                require(self._closes(stack.pop(), kind), "a leaf of its tree fails its test")

    def _refresh(self, node: _Node) -> None:
        """Build the node's matrix from S, unless it is at hand."""
        if node.tau == self.tau:
            return
        order = np.concatenate([node.chosen, node.free]).astype(np.int64)
        block = self.S.take(order, axis=0).take(order, axis=1)
        G = -np.stack([block] * (1 + self.nonnegative))
        G[:, range(len(order)), range(len(order))] = self.tau - block.diagonal()
        for _ in node.chosen:
            require(G[0, 0, 0] > 0, "its chosen variables beat the threshold")
            G = _eliminate(G, 0, np.arange(1, G.shape[1]))
        node.matrix, node.places, node.tau = G, np.arange(len(node.free)), self.tau

    def _without(self, node: _Node, variables: Ints) -> Ints:
        """Take variables out of the node, and return their places in its matrix."""
        at = node.free.searchsorted(variables)
        present = 0 < len(at) <= len(node.free) and at.max() < len(node.free)
        require(
            present and (node.free[at] == variables).all(),
            "a step names a variable that is not free",
        )
        keep = np.ones(len(node.free), bool)
        keep[at] = False
        places, node.free, node.places = node.places[at], node.free[keep], node.places[keep]
        return places

    def _branch(self, node: _Node, variable: Ints) -> _Node:
        self._refresh(node)
        pivot = self._without(node, variable)[0]
        require(node.m > 0 and node.matrix[0, pivot, pivot] > 0, "it branches where it may not")
        G = _eliminate(node.matrix, pivot, node.places)
        if node.matrix.shape[1] > _KEPT:
            node.matrix, node.tau = np.empty(0), np.nan
        chosen = (*node.chosen, int(variable[0]))
        return _Node(chosen, node.free, node.m - 1, np.arange(len(node.free)), G, self.tau)

    def _slack(self) -> float:
        return self.tau - self.below - self.margin(self.tau)

    def _peel(self, node: _Node, variables: Ints) -> None:
        self._refresh(node)
        G, everyone = node.matrix[0], node.places
        gone = self._without(node, variables)
        squares = G[gone] ** 2
        squares[np.arange(len(gone)), gone] = 0
        if self.nonnegative:
            squares *= G[gone] < 0
        require(node.m > 1 and self._slack() > 0, "it peels where it may not")
        added = top_sums(squares.take(everyone, axis=1), node.m - 1)
        require((added < G[gone, gone] * self._slack()).all(), "it peels a variable that matters")

    def _mixed(self, node: _Node, variables: Ints) -> None:
        """Rule out each j by the vector that is 1 there and best on the chosen variables."""
        self._without(node, variables)
        chosen = np.array(node.chosen, dtype=np.int64)
        inner, pull = self.S[chosen[:, None], chosen], self.S[chosen[:, None], variables]
        Y = np.linalg.solve(self.tau * np.eye(len(chosen)) - inner, pull)
        values = (Y * (inner @ Y + 2 * pull)).sum(axis=0) + self.S[variables, variables]
        self._witness(values / (1 + (Y * Y).sum(axis=0)), (Y < 0).any(axis=0).all())

    def _mixed_chosen(self, node: _Node) -> None:
        """Rule out the chosen variables by their leading eigenvector."""
        require(node.chosen, "it rules out a support by signs without cause")
        inner = self.S[np.ix_(node.chosen, node.chosen)]
        y = np.linalg.eigh(inner)[1][:, -1]
        self._witness(np.array([y @ inner @ y / (y @ y)]), y.min() < 0 < y.max())

    def _witness(self, values: Floats, have_both_signs: object) -> None:
        """Note vectors of both signs, whose values must beat the final bound."""
        is_sound = self.nonnegative and have_both_signs and np.isfinite(values).all()
        require(is_sound, "it rules out a support by signs without cause")
        self.weakest_witness = min(self.weakest_witness, values.min() - self.margin(values.min()))

    def _closes(self, node: _Node, kind: int) -> bool:
        self._refresh(node)
        n, m, places = len(node.free), node.m, node.places
        if kind == step.FEW and (m == 0 or (n < m and self._slack() > 0)):
            return True
        is_dominance = kind in (step.DOMINANT, step.DOMINANT_FINE)
        layer = self.tape.steps.take() if is_dominance else 0
        require(layer < len(node.matrix), "a step names a layer that is not there")
        diagonal = node.matrix[layer].diagonal()[places]
        if not (diagonal > 0).all():
            return False
        if kind == step.FEW:
            return min(m, n) <= 1
        G = node.matrix[layer]
        G = G.take(places, axis=0).take(places, axis=1) if n < len(G) else G
        if kind == step.CHOLESKY:
            return self._is_definite(G.copy())
        if kind == step.SPLIT:
            return self._splits(G, m)
        if kind == step.RANK_ONE:
            return self._is_rank_one_short(G, m)
        require(is_dominance and min(m, n) > 1, "it has an unknown step")
        weights = self.tape.steps.take(n) if kind == step.DOMINANT else self.tape.reals.take(n)
        v = weights / np.sqrt(diagonal)
        require(weights.min() > 1e-30 and weights.max() < 1e30, "a weight is out of range")
        couplings = np.maximum(-G, 0) if self.nonnegative else np.abs(G)
        couplings *= v
        couplings.flat[:: n + 1] = 0
        return bool((top_sums(couplings, m - 1) <= diagonal * v).all())

    def _splits(self, G: Floats, m: int) -> bool:
        """Test G + U − (m − 1) Diag(a²) ≻ 0, where U_ij is a share of a_i a_j."""
        n = len(G)
        a = self.tape.reals.take(n)
        c = self.tape.reals.take(n) if self.nonnegative else a  # the box of negative shares
        H = np.zeros((n, n))
        H[np.tri(n, k=-1, dtype=bool)] = self.tape.shares.take(n * (n - 1) // 2)
        inside = (a >= 0).all() and (c >= 0).all() and (np.abs(H) <= step.WHOLE_SHARE).all()
        require(inside and m > 0, "a split leaves its box")
        H *= np.where(H < 0, np.outer(c, c), np.outer(a, a)) / step.WHOLE_SHARE
        H.flat[:: n + 1] = -(m - 1) * a * a
        return self._is_definite(G + H)

    def _is_rank_one_short(self, G: Floats, m: int) -> bool:
        """Test G + vv' − Diag(d) ≻ 0, where the m largest v_i²/d_i sum to at most 1."""
        v, d = self.tape.reals.take(2, len(G))
        require(m > 0 and ((d > 0) & (d <= 2 * G.diagonal())).all(), "a diagonal is out of range")
        is_short = top_sums((v / d * v)[None], m)[0] <= 1
        return bool(is_short) and self._is_definite(G + np.outer(v, v) - np.diag(d))

    def _is_definite(self, H: Floats) -> bool:
        """Factor the lower triangle, lifted so that another library's rounding cannot fail it."""
        H.flat[:: len(H) + 1] += self.margin(self.tau) / 4
        return bool(np.isfinite(np.linalg.cholesky(H)).all())
