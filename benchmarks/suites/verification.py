"""The time to check a certificate, in floating point and in exact arithmetic."""

from functools import partial

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed

LARGEST, SEARCH_CAP = 500, 3

PROBLEMS = {
    "k = 5": lambda S: cs.solve(S, 5),
    "k = 10": lambda S: cs.solve(S, 10),
    "non-negative": lambda S: cs.solve(S, 10, nonnegative=True, include=[1], exclude=[0]),
    "q = 0.5": lambda S: cs.solve(S, q=0.5, rho=10**0.75, time_limit=SEARCH_CAP),
    "q = 1": lambda S: cs.solve(S, q=1, rho=10**0.5, time_limit=SEARCH_CAP),
    "basic": lambda S: cs.relax(S, "basic", k=10, time_limit=SEARCH_CAP),
    "deflated": lambda S: cs.solve_components(S, 3, 10, time_limit=SEARCH_CAP)[-1],
}


def _seconds(S, certificate):
    """Return the time of each checker, having made sure that they agree."""
    fast, bound = timed(partial(cs.verify, S, certificate), repeats=3, budget=0.1)
    slow, exact_bound = timed(partial(cs.verify, S, certificate, exact=True), repeats=1)
    if not certificate.value - 1e-12 * abs(bound) <= exact_bound <= bound + 1e-12 * abs(bound):
        raise AssertionError(f"{certificate} gives {bound}, but {exact_bound} in exact arithmetic")
    return fast, slow


def _by_matrix(matrices):
    rows = []
    for name, S in matrices.items():
        seconds = {label: _seconds(S, solve(S).certificate) for label, solve in PROBLEMS.items()}
        slowest = max(seconds, key=lambda label: seconds[label][1])
        row = {"matrix": name, "p": len(S)}
        row |= {"fast, k = 10": seconds["k = 10"][0], "exact, k = 10": seconds["k = 10"][1]}
        row |= {"slowest proof": slowest}
        rows.append(row | {"fast": seconds[slowest][0], "exact": seconds[slowest][1]})
    method = (
        f"Seconds to check a proof. Each matrix has {len(PROBLEMS)} of them: k = 5 and 10; k = 10 "
        "with non-negative loadings, one variable included and one excluded; q = 0.5 and 1 with "
        "the budget of ten equal loadings; `basic` with k = 10; and the third of three components "
        f"with k = 10. The last four searches stop after {SEARCH_CAP} s. Both checkers accept "
        "them all, and no exact bound is above the fast one by more than a share of 1e-12. "
        "The last columns are for the proof that takes the exact checker longest."
    )
    return Table("Every kind of proof", method, rows, {})


def _large_trees(context):
    rows = []
    for p, k in [(40, 8)] if context.quick else [(50, 10), (100, 10), (200, 8)]:
        S = noise_matrix(2 * p, p)
        solving, solution = timed(partial(cs.solve, S, k, time_limit=SEARCH_CAP), repeats=1)
        fast, slow = _seconds(S, solution.certificate)
        row = {"p": p, "k": k, "status": str(solution.status), "nodes": solution.nodes}
        rows.append(row | {"solve": solving, "fast": fast, "exact": slow})
    method = "Pure noise needs far larger trees than real data. Each matrix is the covariance of "
    return Table("Large trees", method + "2p observations, and times are in seconds.", rows, {})


def run(context: Context) -> list[Table]:
    """Measure on one thread, with both checkers already imported."""
    matrices = {name: S for name, S in context.matrices().items() if len(S) <= LARGEST}
    _seconds(matrices["pitprops"], cs.solve(matrices["pitprops"], 5).certificate)
    few = {name: S for name, S in matrices.items() if len(S) <= 60 or not context.quick}
    return [_by_matrix(few), _large_trees(context)]
