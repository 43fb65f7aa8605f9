"""The search for q > 0."""

from collections.abc import Sequence
from itertools import pairwise

from cvxspca.base.clock import Monitor
from cvxspca.base.threads import one_thread
from cvxspca.certificates.lq.leaf import Bounder
from cvxspca.covariance import Covariance
from cvxspca.exact.lq.search import Search
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.problem import Problem


@one_thread()
def search_path(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Outcome]:
    """Solve in order of rho, each from the last. Time that one leaves over goes to the others."""
    bounder = Bounder(covariance, problems[0].nonnegative)
    searches = [Search(bounder, problem, request) for problem in problems]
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
