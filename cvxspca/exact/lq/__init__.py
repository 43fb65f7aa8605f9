"""The search for q > 0."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from cvxspca.base.clock import Monitor
from cvxspca.base.threads import one_thread
from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.covariance import Covariance
from cvxspca.exact.lq.search import BudgetSearch
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.problem import Problem
from cvxspca.sdp.trivial import trivial_proof


@one_thread()
def search_path(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Outcome]:
    """Solve in order of rho, each from the last. Time that one leaves over goes to the others."""
    problems[0].require_only("the search for q > 0", "include", "nonnegative")
    bounder = Bounder(covariance, problems[0].nonnegative)
    searches = [BudgetSearch(bounder, problem, request) for problem in problems]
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
    outcomes = [search.outcome(monitor) for search in searches]
    if all(search.is_closed for search in searches):
        return outcomes
    # A proof for the largest budget holds for all of them.
    trivial = trivial_proof(covariance, rising[-1].problem, monitor)
    return [replace(x, proof=min(x.proof, trivial, key=lambda p: p.bound)) for x in outcomes]
