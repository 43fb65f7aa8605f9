"""The relaxations side by side, and how their time and memory grow."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil

import cvxspca as cs
from benchmarks.harness import Context, Table, factor_data, timed


def run(context: Context) -> list[Table]:
    """Return the tables."""
    return [_pitprops(), _growth((10, 20) if context.quick else (12, 25, 50, 100, 200), 6.0)]


def _pitprops() -> Table:
    S = cs.datasets.pitprops()
    seconds, table = timed(lambda: cs.compare(S, k=5), repeats=3, budget=5)
    table["upper_bound"] = table["upper_bound"].map("{:.5f}".format)
    columns = ["relaxation", "upper_bound", "gap", "rank", "seconds", "solver", "status"]
    method = f"`cs.compare(S, k=5)` took {seconds:.2f} s in all, with its libraries loaded."
    return Table("Every relaxation on pitprops", method, table[columns].to_dict("records"), {})


def _growth(sizes: tuple[int, ...], cap: float) -> Table:
    rows = []
    for name, form in cs.relaxations().items():
        stated = {"penalty": 0.3} if form.penalty else {"k": 5}
        stated |= {"n_components": 3} if name == "fantope" else {}
        cs.relax(np.eye(4) + 1, name, **stated)  # loads what it needs
        for p in sizes:
            S = np.corrcoef(factor_data(400, p), rowvar=False)
            rows.append({"relaxation": name, "p": p} | _measured(S, name, stated, cap))
            if rows[-1]["outcome"] != "solved":
                break
    method = (
        "`relax` with the default solver and gap, on the correlations of 400 observations of five "
        "sparse factors, with k = 5 or a penalty of 0.3, and 3 components for `fantope`. Each "
        f"relaxation stops growing when it reaches the cap of {cap:g} s. Memory is the rise in "
        "resident size, sampled every 20 ms. For a large program, time and memory include a child "
        "process with its own Python and CVXPY."
    )
    return Table("Growth with the number of variables", method, rows, {})


def _measured(S: np.ndarray, name: str, stated: dict, cap: float) -> dict:
    done, before = threading.Event(), _resident()

    def peak() -> int:
        highest = before
        while not done.wait(0.02):
            highest = max(highest, _resident())
        return max(highest, _resident())

    with ThreadPoolExecutor(1) as sampler:
        highest = sampler.submit(peak)
        try:
            relaxed = cs.relax(S, name, time_limit=cap, **stated)
        except cs.SolverError as error:
            return {"outcome": str(error).split(":")[0]}
        finally:
            done.set()
    return {
        "solver": relaxed.solver,
        "seconds": relaxed.seconds,
        "memory (MB)": math.ceil((highest.result() - before) / 1e6),
        "outcome": "solved" if relaxed.converged else str(relaxed.stop or "inaccurate"),
    }


def _resident() -> int:
    """Return the bytes that this process and its children hold."""
    process, total = psutil.Process(), 0
    for member in [process, *process.children()]:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total
