"""Working sets and the native solver against the textbook program."""

import multiprocessing
import statistics
import time
import tracemalloc
from functools import partial

import numpy as np

import cvxspca as cs
from benchmarks.harness import Context, Table, noise_matrix, timed

GAP = 1e-4
METHOD = (
    "`cs.relax` is timed from the array to the rounded answer, at a gap of 1e-4 that `cs.verify` "
    "confirms. The textbook is `cs.formulate` on the same matrix, scaled to a largest entry of 1, "
    "built and solved whole by SCS at CVXPY's defaults. It proves nothing; its error is its "
    "relative distance from the proven bound. It is stopped after {cap} s; where the cap was hit "
    "the ratio uses the cap, and so is a lower bound."
)


def _solve_whole(S, arguments):
    start = time.perf_counter()
    value = cs.formulate(S, **arguments).problem.solve(solver="SCS")
    return time.perf_counter() - start, value


def _textbook(S, arguments, cap):
    """Return the seconds and the value, or the cap and None."""
    # SCS's own time limit leaves out CVXPY's compilation and its own set-up.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_solve_whole, (np.eye(4), arguments))
        try:
            return pool.apply_async(_solve_whole, (S, arguments)).get(cap)
        except multiprocessing.TimeoutError:
            return cap, None


def _verified_gap(S, relaxed):
    gap = 1 - relaxed.lifted_value / cs.verify(S, relaxed.certificate)
    if not abs(gap) <= GAP:
        raise AssertionError(f"the verified gap is {gap:.2g}")
    return gap


def _row(name, S, arguments, cap, solvers=("native",)):
    S = S / np.abs(S).max()
    row = {"matrix": name, "p": len(S)}
    whole, value = _textbook(S, arguments, cap)
    for solver in solvers:
        cs.relax(S[:20, :20], **arguments, solver=solver)
        seconds, relaxed = timed(partial(cs.relax, S, **arguments, gap=GAP, solver=solver))
        row |= {solver: seconds, f"{solver} gap": _verified_gap(S, relaxed)}
        row[f"{solver} ratio"] = whole / seconds
    error = "cap hit" if value is None else abs(value / relaxed.upper_bound - 1)
    return row | {"rank": relaxed.rank, "textbook": float(whole), "textbook error": error}


def _structured(matrices, cap):
    arguments = {"relaxation": "basic", "k": 10}
    rows = [_row(name, S, arguments, cap, ("native", "SCS")) for name, S in matrices.items()]
    headlines = {
        f"relax, basic, {label}, against the textbook program": statistics.geometric_mean(
            row[f"{solver} ratio"] for row in rows
        )
        for solver, label in (("native", "by default"), ("SCS", "SCS on working sets"))
    }
    method = METHOD.format(cap=cap) + " The default solver is `native`. Means are geometric."
    return Table("`basic` with k = 10", method, rows, headlines)


def _noise(p, cap):
    row = _row("noise", noise_matrix(p, p), {"relaxation": "basic", "k": 10}, cap)
    return Table(
        "`basic` with k = 10 on pure noise",
        f"The sample covariance of {p} observations, on which X has high rank. The cap is {cap} s.",
        [row],
        {"relax, basic, on noise, against the textbook program": row["native ratio"]},
    )


def _fantope(name, S, cap):
    row = _row(name, S, {"relaxation": "fantope", "penalty": 0.3, "n_components": 3}, cap)
    return Table(
        "`fantope` with 3 components",
        f"The penalty is 0.3 times the largest entry. The cap is {cap} s.",
        [row],
        {"relax, fantope, against the textbook program": row["native ratio"]},
    )


def _paths(name, S):
    penalties, rows = np.abs(S).max() * np.linspace(0.2, 0.6, 20), []
    for d in (1, 3):
        relax = partial(cs.relax, S, "fantope", n_components=d)
        warm, path = timed(partial(cs.penalty_path, S, penalties, n_components=d))
        cold, _ = timed(lambda relax=relax: [relax(penalty=penalty) for penalty in penalties])
        gap = max(_verified_gap(S, step) for step in path)
        rows.append({"matrix": name, "components": d, "path": warm, "singly": cold, "gap": gap})
    method = (
        "`cs.penalty_path` beside `cs.relax` on each of 20 penalties from 0.2 to 0.6 of max|S|."
    )
    return Table("A path over the penalty", method, rows, {})


def _wide(sizes):
    rows = []
    for p in sizes:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((100, p))
        X[:, rng.choice(p, 10, replace=False)] += np.sqrt(2) * rng.standard_normal((100, 1))
        tracemalloc.start()
        covariance = cs.Covariance.from_data(X)
        solving, relaxed = timed(partial(cs.relax, covariance, "basic", k=10), repeats=1)
        checking, gap = timed(partial(_verified_gap, covariance, relaxed), repeats=1)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append({"p": p, "relax": solving, "verify": checking, "gap": gap, "peak MB": peak})
    method = (
        "`basic` with k = 10 on 100 observations with a planted component of 10 variables. "
        "Memory is the peak of what `from_data`, `relax` and `verify` allocate."
    )
    return Table("Wide data", method, rows, {})


def _relax_seconds(S, arguments):
    """Return the time and the rank. Release 0.1.0 runs this too."""
    cs.relax(S, **arguments)
    seconds, relaxed = timed(partial(cs.relax, S, **arguments), budget=0.3)
    _verified_gap(S, relaxed)
    return seconds, relaxed.rank


def _against_release(context, title, method, cases):
    rows = []
    for name, S, arguments in cases:
        seconds, rank = _relax_seconds(S, arguments)
        before, _ = context.released(_relax_seconds, S, arguments)
        row = {
            "matrix": name,
            "p": len(S),
            "k or penalty": arguments.get("k", arguments.get("penalty")),
        }
        rows.append(
            row | {"rank": rank, "now": seconds, "0.1.0": before, "ratio": before / seconds}
        )
    mean = statistics.geometric_mean(row["ratio"] for row in rows)
    headline = f"relax, {title.replace('`', '')}, against release 0.1.0"
    method = (
        f"{method} Each matrix is scaled to a largest entry of 1. The mean is geometric.".strip()
    )
    return Table(f"{title}, against release 0.1.0", method, rows, {headline: mean})


def _release_tables(context):
    matrices = [
        (name, S / np.abs(S).max()) for name, S in context.matrices().items() if 60 <= len(S) <= 500
    ]
    samples = noise_matrix(150, 70 if context.quick else 150)
    noise = ("noise", samples / np.abs(samples).max())
    fantope = {"relaxation": "fantope", "penalty": 0.3, "n_components": 3}
    budgets = [(*matrix, {"k": k}) for matrix in [*matrices, noise] for k in (3, 6, 12)]
    groups = {
        "`fantope` with 3 components": ("", [(*matrix, fantope) for matrix in matrices]),
        "`basic` past rank one": (
            "These are the cases among k = 3, 6 and 12 in which X has rank 2 or more.",
            [(name, S, stated) for name, S, stated in budgets if cs.relax(S, **stated).rank > 1],
        ),
        "`basic` with SCS": ("", [(*matrix, {"k": 10, "solver": "SCS"}) for matrix in matrices]),
    }
    return [_against_release(context, title, *group) for title, group in groups.items() if group[1]]


def run(context: Context) -> list[Table]:
    """Measure every table."""
    smallest, largest, cap = (50, 120, 2) if context.quick else (200, np.inf, 10)
    matrices = {name: S for name, S in context.matrices().items() if smallest <= len(S) <= largest}
    name = "stocks" if "stocks" in matrices else next(iter(matrices))
    return [
        _structured(matrices, cap),
        _noise(60 if context.quick else 300, cap),
        _fantope(name, matrices[name], cap),
        *(_release_tables(context) if context.release else ()),
        _paths(name, matrices[name]),
        _wide((2000,) if context.quick else (5000, 50_000)),
    ]
