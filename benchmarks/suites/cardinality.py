"""The exact search for q = 0."""

import csv
from functools import partial
from statistics import geometric_mean

import numpy as np

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed


def run(context: Context) -> list[Table]:
    """Time easy and hard instances against the prototype, and go on to where it cannot."""
    cs.solve(noise_matrix(100, 50), 12)  # load the kernels
    return [_easy(context), _hard(context), _frontier(context)]


def _measure(context: Context, S: np.ndarray, k: int) -> tuple[dict, cs.Solution]:
    seconds, solution = timed(partial(cs.solve, S, k), repeats=15, budget=0.2)
    checking, _ = timed(partial(cs.verify, S, solution.certificate), repeats=3, budget=0.2)
    if solution.status != "optimal":
        raise RuntimeError(f"not proven:\n{solution}")
    row = {"p": len(S), "k": k, "nodes": solution.nodes, "solve": seconds, "verify": checking}
    if baseline := context.baseline("exact_cardinality"):
        list(baseline.path(noise_matrix(20, 10), 4))
        theirs, steps = timed(lambda: list(baseline.path(S, k)), repeats=15, budget=0.2)
        np.testing.assert_allclose(solution.value, steps[-1][1], rtol=2e-6)
        row |= {"prototype": theirs, "ratio": theirs / seconds}
    return row, solution


def _headline(label: str, rows: list[dict]) -> dict[str, float]:
    return {label: geometric_mean(row["ratio"] for row in rows)} if "ratio" in rows[0] else {}


def _easy(context: Context) -> Table:
    matrices = context.matrices()
    cases = [(name, k, None) for name in matrices for k in (2, 5, 10, 20)]
    if context.data and (listed := context.data / "cardinality-optima.csv").exists():
        with listed.open() as file:
            cases = [(r["matrix"], int(r["k"]), float(r["optimum"])) for r in csv.DictReader(file)]
    measured = []
    for name, k, optimum in cases[:: 12 if context.quick else 1]:
        row, solution = _measure(context, matrices[name], k)
        np.testing.assert_allclose(solution.value, optimum or solution.value, rtol=2e-6)
        measured.append({"matrix": name} | row)
    rows = []
    for name in dict.fromkeys(row["matrix"] for row in measured):
        own = [row for row in measured if row["matrix"] == name]
        summary = {"matrix": name, "p": own[0]["p"], "k": " ".join(str(row["k"]) for row in own)}
        summary |= {f"{part}, all k": sum(row[part] for row in own) for part in ("solve", "verify")}
        if "ratio" in own[0]:
            worst = min(own, key=lambda row: row["ratio"])
            summary["prototype, all k"] = sum(row["prototype"] for row in own)
            summary["lowest ratio"] = f"{worst['ratio']:.2g} at k = {worst['k']}"
        rows.append(summary)
    method = (
        f"`solve(S, k)` with its input checks and certificate, on {len(measured)} "
        "instances. Each is proven to 1e-6, verified, and compared with its listed optimum if "
        "there is one. The prototype is a Numba branch and bound with no checks or certificate; "
        "for k = 1 it only takes the largest variance. The ratio is a geometric mean."
    )
    return Table(
        "Ordinary instances",
        method,
        rows,
        _headline("q = 0, ordinary, against the prototype", measured),
    )


def _hard(context: Context) -> Table:
    matrices = context.matrices()
    named = [("spiked200", 17), ("arrhythmia", 36)]
    cases = [(name, matrices[name], k) for name, k in named if name in matrices]
    sizes = [(50, 12)] if context.quick else [(50, 20), (70, 14), (100, 11), (150, 10), (200, 9)]
    cases = cases * (not context.quick) + [
        ("noise", noise_matrix(2 * p, p, 7), k) for p, k in sizes
    ]
    rows = [{"matrix": name} | _measure(context, S, k)[0] for name, S, k in cases]
    method = "As above. `noise` is the covariance of 2p standard normal observations."
    return Table(
        "Hard instances", method, rows, _headline("q = 0, hard, against the prototype", rows)
    )


def _frontier(context: Context) -> Table:
    matrices, limit = context.matrices(), 1 if context.quick else 60
    named = [("spiked200", 22), ("spiked200", 40), ("arrhythmia", 50), ("arrhythmia", 100)]
    named += [("stocks", 448), ("stocks", 200)]
    cases = [(name, matrices[name], k) for name, k in named if name in matrices]
    sizes = [(100, 30), (200, 11), (200, 195), (300, 30)]
    cases += [("noise", noise_matrix(2 * p, p, 7), k) for p, k in sizes]
    rows = []
    for name, S, k in cases[:: 4 if context.quick else 1]:
        solution = cs.solve(S, k, time_limit=limit)
        checking, _ = timed(partial(cs.verify, S, solution.certificate), repeats=1)
        size = sum(array.nbytes for array in solution.certificate.arrays.values()) / 1e6
        rows.append(
            {"matrix": name, "p": len(S), "k": k, "status": solution.status, "gap": solution.gap}
            | {"solve": solution.seconds, "verify": checking, "proof, MB": size}
        )
    return Table("The frontier", f"One run each, with a time limit of {limit} s.", rows, {})
