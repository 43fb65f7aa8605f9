"""The relaxations side by side, and how their time and memory grow."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import psutil

import cvxspca as cs
from benchmarks.harness import Context, T, Table, factor_data, timed

CAP = 6.0  # seconds for one solve


def run(context: Context) -> list[Table]:
    """Return the tables."""
    if context.quick:
        return [_pitprops(), _growth(["basic", "perspective"], (12, 25))]
    return [_pitprops(), _growth(list(cs.relaxations()), (12, 25, 50, 100, 200, 400))]


def _pitprops() -> Table:
    S = cs.datasets.pitprops()
    cs.compare(S, k=2, relaxations=["soc"])  # loads the libraries
    seconds, table = timed(lambda: cs.compare(S, k=5), repeats=3, budget=5)
    table["upper_bound"] = table["upper_bound"].map("{:.5f}".format)
    columns = ["relaxation", "upper_bound", "gap", "rank", "seconds", "solver", "status"]
    method = f"`cs.compare(S, k=5)` took {seconds:.2f} s in all, with its libraries loaded."
    return Table("Every relaxation on pitprops", method, table[columns].to_dict("records"), {})


def _growth(names: list[str], sizes: tuple[int, ...]) -> Table:
    # A new process for each, since memory that an earlier one freed would be used again unseen.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = [row for name in names for row in pool.submit(_series, name, sizes).result()]
    method = (
        "`relax` with the default solver and gap, on the correlations of 400 observations of five "
        "sparse factors, with k = 5 or a penalty of 0.3, and 3 components for `fantope`. Each "
        f"relaxation stops growing when it reaches the cap of {CAP:g} s. Memory is the rise in "
        "resident size, sampled every 20 ms. For a large program, time and memory include a child "
        "process with its own Python and CVXPY."
    )
    return Table("Growth with the number of variables", method, rows, {})


def _series(name: str, sizes: tuple[int, ...]) -> list[dict]:
    stated = {"penalty": 0.3} if cs.relaxations()[name].penalty else {"k": 5}
    stated |= {"n_components": 3} if name == "fantope" else {}
    cs.relax(cs.datasets.pitprops(), name, **stated)  # loads what it needs
    rows, idle = [], _resident()
    for p in sizes:
        S = np.corrcoef(factor_data(400, p), rowvar=False)
        row = {"relaxation": name, "p": p}
        try:
            relaxed, peak = _with_peak(partial(cs.relax, S, name, time_limit=CAP, **stated))
        except cs.SolverError as error:
            return [*rows, row | {"outcome": str(error).split(":")[0]}]
        outcome = "solved" if relaxed.converged else str(relaxed.stop or "inaccurate")
        figures = {"seconds": relaxed.seconds, "memory (MB)": math.ceil((peak - idle) / 1e6)}
        rows.append(row | {"solver": relaxed.solver, **figures, "outcome": outcome})
        if not relaxed.converged:
            break
    return rows


def _with_peak(call: Callable[[], T]) -> tuple[T, int]:
    done = threading.Event()

    def sample() -> int:
        highest = 0
        while not done.wait(0.02):
            highest = max(highest, _resident())
        return max(highest, _resident())

    with ThreadPoolExecutor(1) as sampler:
        peak = sampler.submit(sample)
        try:
            result = call()
        finally:
            done.set()
    return result, peak.result()


def _resident() -> int:
    """Return the bytes that this process and its children hold."""
    process, total = psutil.Process(), 0
    for member in [process, *process.children()]:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total
