"""The exact search for q > 0: known optima, q = 1 beside its SDP, and larger problems."""

import csv
from functools import partial

import numpy as np
from sklearn import datasets

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed

GAP = 1e-4
PROTOTYPE_CAP = 20
LARGER = [("colon", 5.5), ("lymphoma", 5.5), ("stocks", 5.5), ("communities", 20.5)]
LARGER += [("reddit", 5.5), ("stocks", 20.5), ("spiked200", 15.5)]


def _solved(S, **keywords):
    """Return the seconds to solve and to verify, and the solution."""
    seconds, solution = timed(partial(cs.solve, S, **keywords), repeats=3, budget=0.3)
    checking, bound = timed(partial(cs.verify, S, solution.certificate), repeats=1)
    if solution.status == "optimal" and not bound - solution.value <= GAP * abs(bound):
        raise AssertionError(f"the proof leaves a gap for {keywords}")
    return seconds, checking, solution


def _known_rows(context):
    """Return each problem's matrix name, q and rho, and its optimum and bound if they are known."""
    if context.data:
        with open(context.data / "lq-optima.csv", newline="") as file:
            numbers = ("q", "rho", "value", "upper_bound")
            rows = [(r["matrix"], *(float(r[n]) for n in numbers)) for r in csv.DictReader(file)]
    else:
        rows = [
            (name, q, k ** (1 - q / 2), -np.inf, np.inf)
            for name in ("pitprops", "cancer", "wine")
            for k in (3.5, 6, 10.5)
            for q in (0.25, 0.5, 0.75, 1.0)
        ]
    return rows[:4] if context.quick else rows


def _known(context, matrices, prototype):
    loaders = {"wine": datasets.load_wine, "cancer": datasets.load_breast_cancer}
    matrices = matrices | {name: np.corrcoef(load().data.T) for name, load in loaders.items()}
    rows = []
    for name, q, rho, value, bound in _known_rows(context):
        S = matrices[name]
        seconds, checking, solution = _solved(S, q=q, rho=rho)
        # The known figures, and rho, are rounded to six decimals.
        agrees = solution.upper_bound >= value - 2e-5 and solution.value <= bound + 2e-5
        if solution.status != "optimal" or not agrees:
            raise AssertionError(f"{name} with q = {q}, rho = {rho} gave\n{solution}")
        row = {"matrix": name, "p": len(S), "q": q, "rho": rho, "value": f"{solution.value:.6f}"}
        row |= {"nodes": solution.nodes, "solve": seconds, "verify": checking}
        if prototype:
            theirs, result = timed(partial(prototype.solve, S, q, rho), repeats=3, budget=0.3)
            row |= {"prototype nodes": result["sdps"], "prototype": theirs}
        rows.append(row)
    total = sum(row["solve"] for row in rows)
    method = f"Each of the {len(rows)} problems closes to a gap of 1e-4 that `cs.verify` confirms. "
    method += f"A node is one conic program. They take {total:.2f} s in all"
    headlines = {}
    if prototype:
        theirs = sum(row["prototype"] for row in rows)
        method += f", and {theirs:.2f} s with the prototype, which writes no proof"
        headlines["solve, q > 0, total time against the prototype"] = theirs / total
    return Table("Problems with known optima", method + ".", rows, headlines)


def _q_one(matrices):
    rows = []
    for name, S in matrices.items():
        for k in (10, 20):
            keywords = {"q": 1, "rho": k**0.5}
            seconds, checking, solution = _solved(S, **keywords, time_limit=20)
            basic, _ = timed(partial(cs.relax, S, "basic", **keywords), repeats=3, budget=0.3)
            row = {"matrix": name, "p": len(S), "rho²": k, "status": str(solution.status)}
            row |= {"gap": solution.gap, "nodes": solution.nodes, "solve": seconds}
            rows.append(row | {"basic": basic, "verify": checking})
    method = "`cs.solve` with a limit of 20 s, beside `cs.relax` on `basic`. With 0 nodes, the "
    return Table("q = 1", method + "bound of `basic` was the proof.", rows, {})


def _larger(context, matrices, prototype):
    cases = [(name, matrices[name], k) for name, k in LARGER if name in matrices]
    cases = cases or [(name, S, 5.5) for name, S in matrices.items() if name != "pitprops"]
    cases += [("noise", noise_matrix(200, 100), k) for k in (3.5, 6)]
    rows = []
    for name, S, k in cases[:1] if context.quick else cases:
        seconds, checking, solution = _solved(S, q=0.5, rho=k**0.75)
        row = {"matrix": name, "p": len(S), "k_eff": k, "status": str(solution.status)}
        row |= {"gap": solution.gap, "nodes": solution.nodes, "solve": seconds, "verify": checking}
        if prototype:
            call = partial(prototype.solve, S, 0.5, k**0.75, limit=PROTOTYPE_CAP)
            theirs, result = timed(call, repeats=1)
            row |= {"prototype": theirs, "prototype gap": float(result["gap"])}
        rows.append(row)
    method = "The limit is the default, 60 s. Noise is the sample covariance of 200 observations."
    if prototype:
        method += f" The prototype is stopped after {PROTOTYPE_CAP} s."
    return Table("Larger problems at q = 0.5", method, rows, {})


def run(context: Context) -> list[Table]:
    """Measure with compiled kernels, on one thread."""
    matrices, prototype = context.matrices(), context.baseline("exact_lq")
    cs.solve(matrices["pitprops"], q=0.5, rho=2.5)
    if prototype:
        prototype.solve(matrices["pitprops"], 0.5, 2.5)
    few = {name: S for name, S in matrices.items() if len(S) <= 60 or not context.quick}
    return [
        _known(context, matrices, prototype),
        _q_one(few),
        _larger(context, matrices, prototype),
    ]
