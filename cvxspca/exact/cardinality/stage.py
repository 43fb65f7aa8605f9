"""The proof that no support of one size beats a threshold, built a slice at a time."""

from collections import deque
from itertools import compress, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates import cardinality_steps as step
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.subtree import Node, Piece, Progress, Question
from cvxspca.problem import Problem


class Record(NamedTuple):
    """A finished stage, as the certificate holds it."""

    size: int
    bound: float
    candidates: Ints
    steps: NDArray[np.uint16]
    reals: Floats


class Stage:
    """A search tree in proof order: finished pieces, and among them the nodes still open."""

    def __init__(self, screen: Screen, problem: Problem, size: int, below: float, tau: float):
        self.screen, self.size, self.below, self.nonnegative = (
            screen,
            size,
            below,
            problem.nonnegative,
        )
        self.first_tau = tau
        keep = screen.ceilings(size, below) > tau - 2 * screen.margin(size, tau)
        keep[list(problem.include)] = True
        self.candidates = np.flatnonzero(keep)
        self.S = screen.covariance.submatrix(self.candidates)
        self.raise_to(tau)
        include = np.searchsorted(self.candidates, problem.include).astype(np.int64)
        free, m = np.delete(np.arange(len(self.S)), include), size - len(include)
        # An included variable may end at zero when it cannot go negative.
        choices = product([True, False] if self.nonnegative else [True], repeat=len(include))
        starts = [np.fromiter(compress(include, choice), np.int64) for choice in choices]
        self.done: list[Piece] = []
        self.todo: deque[Node | Piece] = deque(Node(chosen, free, m) for chosen in starts)
        self.nodes = self.work = self.bytes = 0

    def raise_to(self, tau: float) -> None:
        """Go on at a higher threshold. What has been proven stays true."""
        margin = self.screen.margin(self.size, tau)
        self.question = Question(
            self.S, tau, tau - self.below - 2 * margin, margin, self.nonnegative
        )

    def absorb(self, results: list[Progress]) -> None:
        """Put the results in the places of the first open nodes."""
        front: list[Node | Piece] = []
        for result in results:
            while isinstance(item := self.todo.popleft(), Piece):
                front.append(item)
            front += [result.piece, *result.open]
            self.nodes += result.nodes
            self.work += result.work
            self.bytes += result.piece.steps.nbytes + result.piece.reals.nbytes
        self.todo.extendleft(reversed(front))
        while self.todo and isinstance(piece := self.todo[0], Piece):
            self.done.append(piece)
            self.todo.popleft()

    def record(self) -> Record:
        """Join the pieces of a tree that has no open node."""
        tau, steps, reals = self.first_tau, [], [np.array([self.first_tau])]
        for piece in self.done:
            if piece.tau != tau:
                tau = piece.tau
                steps.append(np.array([step.THRESHOLD], np.uint16))
                reals.append(np.array([tau]))
            steps.append(piece.steps)
            reals.append(piece.reals)
        bound = self.question.tau + self.question.margin
        return Record(
            self.size, bound, self.candidates, np.concatenate(steps), np.concatenate(reals)
        )
