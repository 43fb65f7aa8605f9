"""The exact search for q = 0."""

import csv
from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy.linalg import toeplitz

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed, warm_up


def run(context: Context) -> list[Table]:
    """Time easy and hard instances against the last release, and go on to the frontier."""
    warm_up()
    context.released(warm_up)
    return [_ordinary(context), _hard(context), _frontier(context)]


def _solved(S: np.ndarray, k: int, limit: float = 60, nonnegative: bool = False) -> tuple:
    if S.shape[0] != S.shape[1]:
        S = cs.Covariance.from_data(S, standardize=True)
    solve = partial(cs.solve, S, k, time_limit=limit, nonnegative=nonnegative)
    return S, *timed(solve, repeats=15, budget=0.1)


def _figures(*instance: object) -> tuple[float, float, float]:
    _, seconds, solution = _solved(*instance)
    return seconds, solution.value, solution.gap


def _proven(context: Context, S: np.ndarray, k: int) -> tuple[dict, float]:
    _, seconds, solution = _solved(S, k)
    checking, _ = timed(partial(cs.verify, S, solution.certificate), repeats=3, budget=0.1)
    if solution.status != "optimal":
        raise RuntimeError(f"not proven:\n{solution}")
    row = {"p": len(S), "k": k, "nodes": solution.nodes, "solve": seconds, "verify": checking}
    if old := context.released(_figures, S, k):
        np.testing.assert_allclose(solution.value, old[1], rtol=2e-6)
        row |= {"0.1.0": old[0], "ratio": old[0] / seconds}
    return row, solution.value


def _headline(label: str, rows: list[dict]) -> dict[str, float]:
    if "ratio" not in rows[0]:
        return {}
    return {f"q = 0, {label}, against 0.1.0": geometric_mean(row["ratio"] for row in rows)}


def _ordinary(context: Context) -> Table:
    matrices = context.matrices()
    cases = [(name, k, None) for name in matrices for k in (2, 5, 10, 20)]
    if context.data and (listed := context.data / "cardinality-optima.csv").exists():
        with listed.open() as file:
            cases = [(r["matrix"], int(r["k"]), float(r["optimum"])) for r in csv.DictReader(file)]
    measured = []
    for name, k, optimum in cases[:: 12 if context.quick else 1]:
        row, value = _proven(context, matrices[name], k)
        np.testing.assert_allclose(value, optimum or value, rtol=2e-6)
        measured.append({"matrix": name} | row)
    rows = []
    for name in dict.fromkeys(row["matrix"] for row in measured):
        own = [row for row in measured if row["matrix"] == name]
        summary = {"matrix": name, "p": own[0]["p"], "k": " ".join(str(row["k"]) for row in own)}
        parts = [part for part in ("solve", "verify", "0.1.0") if part in own[0]]
        rows.append(summary | {f"{part}, all k": sum(row[part] for row in own) for part in parts})
    method = (
        f"`solve(S, k)` with its input checks and certificate, on {len(measured)} instances. Each "
        "is proven to 1e-6, verified, and compared with its listed optimum if there is one. The "
        "ratio is a geometric mean."
    )
    return Table("Ordinary instances", method, rows, _headline("ordinary", measured))


def _hard(context: Context) -> Table:
    matrices = context.matrices()
    named = [("spiked200", 17), ("arrhythmia", 36)]
    cases = [(name, matrices[name], k) for name, k in named if name in matrices]
    sizes = [(50, 12)] if context.quick else [(50, 20), (70, 14), (100, 11), (150, 10), (200, 9)]
    cases += [("noise", noise_matrix(2 * p, p, 7), k) for p, k in sizes]
    rows = [{"matrix": name} | _proven(context, S, k)[0] for name, S, k in cases]
    method = "As above. `noise` is the covariance of 2p standard normal observations."
    return Table("Hard instances", method, rows, _headline("hard", rows))


def _frontier_cases(context: Context) -> list[tuple[str, np.ndarray, int, bool]]:
    rng, matrices = np.random.default_rng(1), context.matrices()
    copies = rng.standard_normal((200, 1)) + 0.1 * rng.standard_normal((200, 300))
    cases = [
        ("series", toeplitz(0.9 ** np.arange(500)), 30, False),
        ("near copies", np.corrcoef(copies, rowvar=False), 20, False),
    ]
    if (genes := context.genes()) is not None:
        cases += [("NCI60", genes, k, False) for k in (20, 30, 40, 50)]
    named = [("spiked200", 40, False), ("arrhythmia", 100, False)]
    named += [("stocks", 100, True), ("stocks", 200, False)]
    return cases + [(name, matrices[name], *rest) for name, *rest in named if name in matrices]


def _frontier(context: Context) -> Table:
    limit, old_limit = (1, 1) if context.quick else (60, 8)
    rows = []
    for name, given, k, nonnegative in _frontier_cases(context)[: 2 if context.quick else None]:
        S, seconds, solution = _solved(given, k, limit, nonnegative)
        row = {"matrix": name + ", non-negative" * nonnegative, "p": given.shape[1], "k": k}
        row |= {"status": solution.status, "gap": solution.gap, "solve": seconds}
        if seconds < 8:
            row["verify"] = timed(partial(cs.verify, S, solution.certificate), repeats=1)[0]
        row["proof, MB"] = sum(a.nbytes for a in solution.certificate.arrays.values()) / 1e6
        if old := context.released(_figures, given, k, old_limit, nonnegative):
            row |= {"0.1.0": old[0], "its gap": old[2]}
        rows.append(row)
    method = (
        f"The time limit is {limit} s, and {old_limit} s for release 0.1.0. `series` has the "
        "correlations 0.9^|i − j|. In `near copies`, each variable is one factor plus noise of a "
        "tenth its size. NCI60 is standardised and kept as wide data. Only the proofs of solves "
        "under 8 s are verified here."
    )
    return Table("The frontier", method, rows, {})
