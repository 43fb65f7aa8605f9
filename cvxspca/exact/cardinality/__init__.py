"""The exact search for q = 0."""

from collections.abc import Sequence

from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.certificates.cardinality.steps import MAX_SIGNED_INCLUDE
from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality import stationary
from cvxspca.exact.cardinality.search import CardinalitySearch
from cvxspca.exact.outcome import Outcome
from cvxspca.exact.request import Request
from cvxspca.problem import Problem


def search_path(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Outcome]:
    """Solve for each k, the smallest first."""
    by_size = {problem.k: problem for problem in sorted(problems, key=lambda problem: problem.k)}
    largest = by_size[max(by_size)]
    # With both side constraints, the bound for one size is of no use to the next.
    is_separate = largest.nonnegative and bool(largest.include)
    if is_separate and len(largest.include) > MAX_SIGNED_INCLUDE:
        raise InputError(f"with nonnegative, include takes at most {MAX_SIGNED_INCLUDE} variables")
    outcomes = stationary.solved(covariance, list(by_size.values()), request, monitor)
    left = [problem for size, problem in by_size.items() if size not in outcomes]
    shared = None
    if left and not is_separate:
        shared = CardinalitySearch(covariance, left[-1], request, monitor)
    for problem in left:
        # A size that is too hard leaves half of the time to the larger ones.
        part = monitor if problem is left[-1] else monitor.within(monitor.remaining / 2)
        search = shared or CardinalitySearch(covariance, problem, request, monitor)
        outcomes[problem.k] = search.solve(problem, part)
    return [outcomes[problem.k] for problem in problems]
