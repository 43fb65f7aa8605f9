"""The exact search for q > 0: known optima, q = 1 beside its SDP, and larger problems."""

import csv
import statistics
from functools import partial

import numpy as np
from sklearn import datasets

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed

GAP = 1e-4
LIMIT, RELEASE_CAP = 20, 6
LARGER = [("colon", 5.5), ("lymphoma", 5.5), ("stocks", 5.5), ("communities", 20.5)]
LARGER += [("reddit", 5.5), ("stocks", 20.5), ("spiked200", 15.5)]
NOISE = [(0, 3.5), (0, 6), (5, 5.5), (6, 5.5), (5, 10.5), (6, 10.5)]  # seeds and k_eff


def measured(cases, time_limit):
    """Solve and verify each matrix with its keywords. This also runs on the release."""
    cs.solve(noise_matrix(60, 30), q=0.5, rho=4)  # compiles the kernels
    rows = []
    for S, keywords in cases:
        solve = partial(cs.solve, S, **keywords, time_limit=time_limit)
        seconds, solution = timed(solve, repeats=3, budget=0.1)
        checking, bound = timed(partial(cs.verify, S, solution.certificate), repeats=1)
        if solution.status == "optimal" and not bound - solution.value <= GAP * abs(bound):
            raise AssertionError(f"the proof leaves a gap for {keywords}")
        row = {"status": str(solution.status), "value": solution.value, "gap": solution.gap}
        rows.append(row | {"nodes": solution.nodes, "solve": seconds, "verify": checking})
    return rows


def _known_problems(context):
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


def _known(context, matrices):
    loaders = {"wine": datasets.load_wine, "cancer": datasets.load_breast_cancer}
    matrices = matrices | {name: np.corrcoef(load().data.T) for name, load in loaders.items()}
    problems, rows = _known_problems(context), []
    cases = [(matrices[name], {"q": q, "rho": rho}) for name, q, rho, *_ in problems]
    for (name, q, rho, value, bound), row in zip(problems, measured(cases, LIMIT), strict=True):
        # The known figures, and rho, are rounded to six decimals.
        found, gap = row.pop("value"), row.pop("gap")
        agrees = value - 2e-5 <= found / (1 - gap) and found <= bound + 2e-5
        if row.pop("status") != "optimal" or not agrees:
            raise AssertionError(f"{name} with q = {q}, rho = {rho} gave {found}, gap {gap}")
        problem = {"matrix": name, "p": len(matrices[name]), "q": q, "rho": rho}
        rows.append(problem | {"value": f"{found:.6f}"} | row)
    total, headlines = sum(row["solve"] for row in rows), {}
    method = f"Each of the {len(rows)} problems closes to a gap of 1e-4 that `cs.verify` confirms. "
    method += f"A node is one conic program. They take {total:.2f} s in all."
    if released := context.released(measured, cases, LIMIT):
        rows = [row | {"release": old["solve"]} for row, old in zip(rows, released, strict=True)]
        ratio = sum(row["release"] for row in rows) / total
        headlines["solve, q > 0, small problems in total against release 0.1.0"] = ratio
    return Table("Problems with known optima", method, rows, headlines)


def _q_one(matrices):
    names = [(name, k) for name in matrices for k in (10, 20)]
    cases = [(matrices[name], {"q": 1, "rho": k**0.5}) for name, k in names]
    rows = []
    for (name, k), (S, keywords), row in zip(names, cases, measured(cases, LIMIT), strict=True):
        del row["value"]
        basic, _ = timed(partial(cs.relax, S, "basic", **keywords), repeats=3, budget=0.3)
        rows.append({"matrix": name, "p": len(S), "rho²": k} | row | {"basic": basic})
    method = f"`cs.solve` with a limit of {LIMIT} s, beside `cs.relax` on `basic`. With 0 nodes, "
    return Table("q = 1", method + "the bound of `basic` was the proof.", rows, {})


def _larger(context, matrices):
    named = [(name, matrices[name], k) for name, k in LARGER if name in matrices]
    named = named or [(name, S, 5.5) for name, S in matrices.items() if name != "pitprops"]
    named += [(f"noise, seed {seed}", noise_matrix(200, 100, seed), k) for seed, k in NOISE]
    named = named[:1] if context.quick else named
    cases, rows = [(S, {"q": 0.5, "rho": k**0.75}) for _, S, k in named], []
    for (name, S, k), row in zip(named, measured(cases, LIMIT), strict=True):
        del row["value"]
        rows.append({"matrix": name, "p": len(S), "k_eff": k} | row)
    method = f"The limit is {LIMIT} s. Noise is the sample covariance of 200 observations."
    headlines = {}
    if released := context.released(measured, cases, RELEASE_CAP):
        for row, old in zip(rows, released, strict=True):
            row |= {"release": old["solve"], "release gap": old["gap"]}
        method += f" Release 0.1.0 is stopped after {RELEASE_CAP} s, which leaves some gaps open."
        if hard := [row for row in rows if row["release"] > 1 and row["release gap"] <= GAP]:
            label = f"solve, q = 0.5, where release 0.1.0 takes 1 to {RELEASE_CAP} s"
            headlines[label] = statistics.geometric_mean(r["release"] / r["solve"] for r in hard)
    return Table("Larger problems at q = 0.5", method, rows, headlines)


def run(context: Context) -> list[Table]:
    """Measure with compiled kernels, on one thread."""
    matrices = context.matrices()
    few = {name: S for name, S in matrices.items() if len(S) <= 60 or not context.quick}
    return [_known(context, matrices), _q_one(few), _larger(context, matrices)]
