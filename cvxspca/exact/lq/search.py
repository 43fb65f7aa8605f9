"""The work on one problem: the `basic` bound first, then a tree where that is loose."""

from cvxspca.backends import NATIVE
from cvxspca.base.clock import Monitor
from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.exact.lq.incumbent import Incumbent
from cvxspca.exact.lq.tree import Tree
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.heuristics.lq import with_included
from cvxspca.lifted.registry import find
from cvxspca.problem import Problem
from cvxspca.sdp.on_working_sets import solve_on_working_sets
from cvxspca.sdp.settings import Settings, Solved

_ROUGH_GAP = 1e-2
_SHARE_FOR_BASIC = 0.5  # of the time left


class Search:
    """A search that can be taken up again after a stop."""

    def __init__(self, bounder: Bounder, problem: Problem, request: Request) -> None:
        self.problem, self._bounder, self._request = problem, bounder, request
        self._settings = request.solver, request.solver_options
        self.incumbent = Incumbent(bounder.covariance, problem, request)
        self.finished = False
        self._solved: list[Solved] = []
        self._tree: Tree | None = None

    @property
    def _basic(self) -> Solved:
        return min(self._solved, key=lambda solved: solved.outcome.proof.bound)

    @property
    def _is_open(self) -> bool:
        closed_by_tree = self._tree and self._tree.bound() <= self.incumbent.cutoff
        return not closed_by_tree and self._basic.outcome.proof.bound > self.incumbent.cutoff

    def advance(self, monitor: Monitor) -> None:
        """Work until the gap is closed, nothing is left to try, or the monitor stops."""
        if self._tree is None:
            self._start(monitor)
        if self._is_open and not monitor.stop and self._request.solver != NATIVE:
            parts = self._bounder, self.problem, self.incumbent, self._request
            self._tree = self._tree or Tree(*parts)
            self._tree.grow(self._basic.outcome.proof.bound, monitor)
        if self._is_open and not monitor.stop:
            self._solve_basic(monitor)
        self.finished = not (self._is_open and monitor.stop)

    def _start(self, monitor: Monitor) -> None:
        """Find good points, and solve `basic` only as finely as it can hope to close the gap."""
        part = monitor.within(_SHARE_FOR_BASIC * monitor.remaining)
        self._solve_basic(part, roughly=self.problem.q < 1)
        if self._is_open and not monitor.stop:
            for _ in self._bounder.neighbours.fill():
                if monitor.stop:
                    return
            self.incumbent.explore(self._bounder.neighbours, monitor)
        if self._is_open and self._basic.value < self.incumbent.cutoff and not part.stop:
            self._solve_basic(part)

    def _solve_basic(self, monitor: Monitor, roughly: bool = False) -> None:
        value, cutoff = self.incumbent.value, self.incumbent.cutoff
        needed = 0.8 * (cutoff - value) / (max(abs(cutoff), abs(value)) or 1)
        settings = Settings.stated(_ROUGH_GAP if roughly else min(needed, 0.5), *self._settings)
        start = self._basic.outcome if self._solved else None
        covariance, basic = self._bounder.covariance, find("basic")
        solved = solve_on_working_sets(covariance, basic, self.problem, settings, monitor, start)
        self._solved.append(solved)
        self.incumbent.offer_lifted(solved.outcome.active, solved.outcome.block, monitor)

    def outcome(self, monitor: Monitor) -> Outcome:
        """Return the best point, and the better of the two proofs."""
        proof, tree = self._basic.outcome.proof, self._tree
        if tree and tree.bound() < proof.bound:
            proof = tree.proof()
        best = self.incumbent.loadings
        loadings = with_included(self._bounder.covariance, self.problem, best, monitor)
        stop = None if self.finished else monitor.stop
        return Outcome(loadings, proof, stop, tree.solved if tree else 0)
