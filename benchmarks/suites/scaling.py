"""Wide data and several workers."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed


def run(context: Context) -> list[Table]:
    """Time a planted component in wide data, and a hard search on one and two workers."""
    return [_wide(context), _workers(context)]


def _wide_row(p: int) -> dict:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, p))
    X[:, rng.choice(p, 10, replace=False)] += rng.standard_normal((100, 1))
    cs.solve(noise_matrix(100, 50), 12)
    blocks, _ = timed(lambda: [(X[:, j : j + 500].T @ X).shape for j in range(0, p, 500)], 1)
    solving, solution = timed(lambda: cs.solve(cs.Covariance.from_data(X), 10), 1)
    checking, _ = timed(lambda: cs.verify(cs.Covariance.from_data(X), solution.certificate), 1)
    fitting, _ = timed(lambda: cs.SparsePCA(1, k=10).fit(X), 1)
    times = {"X'X in blocks": blocks, "solve": solving, "verify": checking, "SparsePCA": fitting}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ratio = {
        "solve / X'X": solving / blocks,
        "peak MB": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }
    return {"p": p, "status": str(solution.status)} | times | ratio


def _wide(context: Context) -> Table:
    fresh = multiprocessing.get_context("forkserver")  # its children inherit no peak of memory
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        rows = list(pool.map(_wide_row, (2000,) if context.quick else (5000, 50_000)))
    method = (
        "100 observations of unit noise, in which 10 variables share a factor of variance 1, and "
        "k = 10. Each row runs in a new process, whose peak memory over all four steps is shown."
    )
    return Table("Wide data", method, rows, {})


def _workers(context: Context) -> Table:
    p, k = (100, 18) if context.quick else (200, 12)
    search = partial(cs.solve, noise_matrix(2 * p, p, 7), k, time_limit=None)
    cs.solve(noise_matrix(100, 50), 12)
    rows = []
    for n_jobs in (1, 2):
        seconds, solution = timed(partial(search, n_jobs=n_jobs), 1)
        value = f"{solution.value:.8g}"
        rows.append(
            {"workers": n_jobs, "value": value, "nodes": solution.nodes, "seconds": seconds}
        )
    cs.verify(search.args[0], solution.certificate)  # the workers' proof
    method = f"Pure noise with p = {p} and k = {k}, including the start of the worker processes."
    ratio = rows[0]["seconds"] / rows[1]["seconds"]
    return Table("Workers", method, rows, {"q = 0, two workers against one": ratio})
