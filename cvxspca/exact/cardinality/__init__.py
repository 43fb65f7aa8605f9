"""The exact search for q = 0."""

from collections.abc import Sequence

from cvxspca.covariance import Covariance
from cvxspca.exact.cardinality.search import Search
from cvxspca.exact.request import Request
from cvxspca.monitor import Monitor
from cvxspca.outcome import Outcome
from cvxspca.problem import Problem


def search_path(
    covariance: Covariance, problems: Sequence[Problem], request: Request, monitor: Monitor
) -> list[Outcome]:
    """Solve for each k, the smallest first."""
    if problems[0].nonnegative and problems[0].include:
        # Here the bound for one size is of no use to the next.
        return [Search(covariance, one, request, monitor).solve(one) for one in problems]
    by_size = {problem.k: problem for problem in sorted(problems, key=lambda problem: problem.k)}
    search = Search(covariance, by_size[max(by_size)], request, monitor)
    outcomes = {size: search.solve(problem) for size, problem in by_size.items()}
    return [outcomes[problem.k] for problem in problems]
