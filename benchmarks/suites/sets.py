"""The best orthogonal set of components."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from itertools import combinations, product
from statistics import geometric_mean, mean
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import cvxspca as cs
from benchmarks.harness import Context, Floats, Table, factor_data, timed
from benchmarks.suites.global_solvers import PEERS

_GAP = 1e-4
_AT_ONCE = 2  # instances of the grid, each on one thread


def _state(S: Floats, m: int, k: int, variable: Callable, require: Callable) -> Any:
    """Write the problem in a solver's own variables, and return its objective."""
    p = len(S)
    U = [[variable(-1, 1, "C") for _ in range(p)] for _ in range(m)]
    for u in U:
        used = [variable(0, 1, "B") for _ in range(p)]
        for loading, is_used in zip(u, used, strict=True):
            require(loading <= is_used)
            require(-loading <= is_used)
        require(sum(used) <= k)
        require(sum(loading * loading for loading in u) == 1)
    for u, v in combinations(U, 2):
        require(sum(a * b for a, b in zip(u, v, strict=True)) == 0)
    return sum(float(S[i, j]) * u[i] * u[j] for u in U for i in range(p) for j in range(p))


def _fit(S: Floats, m: int, k: int, limit: float) -> Any:
    return cs.solve_components(S, m, k, deflation="orthogonal", gap=_GAP, time_limit=limit)


def _one_at_a_time(S: Floats, m: int, k: int) -> tuple[float, float]:
    found = cs.solve_components(S, m, k, deflation="orthogonal")
    return float(found.explained_variance.sum()), float(found.total_bound)


def _against_peers(context: Context) -> Table:
    S, limit, rows = cs.datasets.pitprops().to_numpy(), 0.5 if context.quick else 10, []
    peers = {name: peer for name, (module, peer) in PEERS.items() if find_spec(module)}
    for m, k in ((2, 5), (3, 4)):
        _fit(S, m, k, 60)
        seconds, found = timed(partial(_fit, S, m, k, 60))
        row = {"components": m, "k": k, "value": f"{found.value:.5f}", "cvxspca": seconds}
        row |= {"gap": found.gap, "check": timed(partial(cs.verify, S, found.certificate))[0]}
        for name, peer in peers.items():
            theirs, (value, bound) = timed(partial(peer, partial(_state, S, m, k), _GAP, limit), 1)
            row |= {name: theirs, f"{name}'s gap": (bound - value) / abs(bound)}
        if released := context.released(_one_at_a_time, S, m, k):
            row |= {"0.1.0's value": f"{released[0]:.5f}", "its gap": 1 - released[0] / released[1]}
        rows.append(row)
    method = (
        f"Pitprops, to a gap of {_GAP:g}. The peers get the plain mixed-integer model with "
        f"orthogonality constraints, and are stopped after {limit} s: where their gap is still "
        "open, the true ratio is larger. Gurobi is its size-limited edition. Our time includes "
        "making the certificate, and `check` is the time that `verify` takes."
    )
    ratios = {
        f"the best set, against {name}": geometric_mean(row[name] / row["cvxspca"] for row in rows)
        for name in peers
    }
    return Table("Against general global solvers", method, rows, ratios)


@cache
def _warm_up() -> None:
    """Load the compiled code into this process."""
    _fit(np.corrcoef(factor_data(200, 210), rowvar=False), 3, 10, 3)


def _instance(S: Floats, m: int, k: int, limit: float) -> tuple[float, float]:
    _warm_up()
    seconds, found = timed(partial(_fit, S, m, k, limit), 1)
    return seconds, found.gap


def _grid(context: Context) -> Table:
    matrices = {name: S for name, S in context.matrices().items() if not name.startswith("spiked")}
    sizes = list(product((2, 3), (5,)) if context.quick else product((2, 3, 5), (5, 10, 20)))
    limit, cases = 1 if context.quick else 10, list(product(matrices, sizes))
    _warm_up()  # so that the workers need not compile
    jobs = (delayed(_instance)(matrices[name], m, k, limit) for name, (m, k) in cases)
    results = Parallel(_AT_ONCE, batch_size=1, max_nbytes=None)(jobs)
    rows = {name: {"matrix": name, "p": len(S)} for name, S in matrices.items()}
    for (name, (m, k)), (seconds, gap) in zip(cases, results, strict=True):
        rows[name][f"{m} x {k}"] = f"{seconds:.2f} s" if gap <= _GAP else f"**{gap:.2%}**"
    gaps = np.array([gap for _, gap in results])
    method = (
        f"Each column is a number of components x the variables in each. A cell gives the time to "
        f"prove a gap of {_GAP:g}, or in bold the gap that is proven after {limit} s. "
        f"{_AT_ONCE} instances run at once, each on one thread.\n\n"
        f"{np.count_nonzero(gaps <= _GAP)} of {len(gaps)} close. The mean gap is "
        f"{mean(gaps):.2%}, and the largest is {gaps.max():.2%}."
    )
    return Table("Time to close, or the gap that is left", method, list(rows.values()), {})


def run(context: Context) -> list[Table]:
    """Time the search against SCIP and Gurobi, and on a grid of sizes."""
    return [_against_peers(context), _grid(context)]
