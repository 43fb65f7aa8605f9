"""The search for q > 0: the `basic` bound first, then branch and bound where that is loose."""

from collections.abc import Sequence
from itertools import pairwise

from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.certificates.proof import Proof
from cvxspca.conic import NATIVE
from cvxspca.covariance import Covariance
from cvxspca.exact.lq.incumbent import Incumbent
from cvxspca.exact.lq.tree import Tree
from cvxspca.exact.request import Request
from cvxspca.lifted.registry import find
from cvxspca.lifted.settings import Settings, Solved
from cvxspca.lifted.working_set import solve_on_working_sets
from cvxspca.local.lq import with_included
from cvxspca.monitor import Monitor
from cvxspca.outcome import Outcome
from cvxspca.problem import Problem

_ROUGH_GAP = 1e-2
_SHARE_FOR_BASIC = 0.5  # of the time left


def search_path(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Outcome]:
    """Solve in order of rho, each from the last. Time that one leaves over goes to the others."""
    Settings.stated(request.gap, request.solver, request.solver_options)
    bounder = Bounder(covariance, problems[0].nonnegative)
    searches = [_Search(bounder, problem, request) for problem in problems]
    rising = sorted(searches, key=lambda search: search.problem.rho)
    waiting = rising
    while waiting:
        for place, search in enumerate(waiting):
            share = monitor.within(monitor.remaining / (len(waiting) - place))
            if place:
                search.incumbent.inherit(waiting[place - 1].incumbent, share)
            search.advance(share)
        waiting = [] if monitor.stop else [search for search in waiting if not search.finished]
    for smaller, larger in pairwise(rising):
        larger.incumbent.keep(smaller.incumbent.loadings)
    return [search.outcome(monitor) for search in searches]


class _Search:
    """The work on one problem, which can be taken up again after a stop."""

    def __init__(self, bounder: Bounder, problem: Problem, request: Request) -> None:
        self.bounder, self.problem, self.request = bounder, problem, request
        self.incumbent = Incumbent(bounder.covariance, problem, request)
        self.finished = False
        self._basic: Solved
        self._tree: Tree | None = None

    def advance(self, monitor: Monitor) -> None:
        if self._tree is None:
            if self._settled_by_basic(monitor) or monitor.stop:
                return
            self._tree = Tree(self.bounder, self.problem, self.incumbent, self.request)
        if self.request.solver != NATIVE:
            self._tree.grow(self._basic.outcome.proof.bound, monitor)
        if not monitor.stop and self._proof().bound > self.incumbent.cutoff:
            self._solve_basic(self._fine_gap(), monitor)
        self.finished = not monitor.stop or self._proof().bound <= self.incumbent.cutoff

    def _settled_by_basic(self, monitor: Monitor) -> bool:
        """Solve `basic` only as finely as it has a chance to close the gap."""
        part = monitor.within(_SHARE_FOR_BASIC * monitor.remaining)
        self._solve_basic(self._fine_gap() if self.problem.q == 1 else _ROUGH_GAP, part)
        if self._proof().bound > self.incumbent.cutoff:
            for _ in self.bounder.neighbours.fill():
                if monitor.stop:
                    return False
            self.incumbent.explore(self.bounder.neighbours, monitor)
        if self._proof().bound > self.incumbent.cutoff > self._basic.value:
            self._solve_basic(self._fine_gap(), part)
        self.finished = self._proof().bound <= self.incumbent.cutoff
        return self.finished

    def _fine_gap(self) -> float:
        value, cutoff = self.incumbent.value, self.incumbent.cutoff
        return min(_ROUGH_GAP, 0.8 * (cutoff - value) / (max(abs(cutoff), abs(value)) or 1))

    def _solve_basic(self, gap: float, monitor: Monitor) -> None:
        settings = Settings(gap, self.request.solver, self.request.solver_options or {})
        earlier = self._basic.outcome if hasattr(self, "_basic") else None
        solved = solve_on_working_sets(
            self.bounder.covariance, find("basic"), self.problem, settings, monitor, earlier
        )
        if earlier is None or solved.outcome.proof.bound <= earlier.proof.bound:
            self._basic = solved
        self.incumbent.offer_lifted(solved.outcome.active, solved.outcome.block, monitor)

    def _proof(self) -> Proof:
        basic = self._basic.outcome.proof
        return self._tree.proof() if self._tree and self._tree.bound() < basic.bound else basic

    def outcome(self, monitor: Monitor) -> Outcome:
        covariance, best = self.bounder.covariance, self.incumbent.loadings
        loadings = with_included(covariance, self.problem, best, monitor)
        nodes = self._tree.solved if self._tree else 0
        return Outcome(loadings, self._proof(), None if self.finished else monitor.stop, nodes)
