"""The command line: start-up, large files, and each command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import Context, Table, factor_data

# A child starts with its parent's peak memory on record, so a small process launches it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)])
"""
_SMALL_FIT = """
import cvxspca as cs, sklearn.datasets
cs.SparsePCA(3, k=4, standardize=True).fit(sklearn.datasets.load_wine().data)
"""
_EVERY_SOLVER = """
import cvxspca as cs, numpy as np
noise = np.random.default_rng(0).standard_normal((500, 250))
cs.solve(np.cov(noise.T), 3)
S = np.cov(noise[:100, :50].T)
cs.solve(S, 12), cs.solve_components(S, 2, k=4), cs.relax(S, k=5)
cs.relax(S, "fantope", penalty=0.1, n_components=2)
cs.solve(cs.datasets.pitprops(), q=0.5, rho=2.5)
"""
_READERS = {
    "csv": "import pandas; X = pandas.read_csv('X.csv').to_numpy()",
    "parquet": "import pandas; X = pandas.read_parquet('X.parquet').to_numpy()",
    "npy": "X = numpy.load('X.npy')",
}
_IN_MEMORY = """
import sys, time, tracemalloc
import numpy as np
import cvxspca as cs
from benchmarks.harness import timed

X = np.load(sys.argv[1])
for call in {calls}:
    call(X[:1000])
    seconds, _ = timed(lambda: call(X), 3, 3.0)
    tracemalloc.start()
    call(X)
    print([seconds, (X.nbytes + tracemalloc.get_traced_memory()[1]) / 2**20])
    tracemalloc.stop()
"""


@dataclass(frozen=True)
class _Cost:
    seconds: float
    megabytes: float


def _costs(
    folder: Path, *processes: list[str], repeats: int = 1, **environment: str
) -> list[_Cost]:
    """Return the median wall time and peak memory of Python processes, which take turns."""

    def measured(arguments: list[str]) -> list[float]:
        command = [sys.executable, "-c", _LAUNCHER, *arguments]
        return json.loads(
            subprocess.check_output(command, cwd=folder, env=os.environ | environment)
        )

    rounds = [list(map(measured, processes)) for _ in range(repeats)]
    return [_Cost(*medians) for medians in np.median(rounds, axis=0).tolist()]


def _command(line: str) -> list[str]:
    return ["-m", "cvxspca", *line.split()]


def _against(ours: _Cost, peer: _Cost) -> dict[str, float]:
    return {
        "cvxspca": ours.seconds,
        "peer": peer.seconds,
        "time / peer's": ours.seconds / peer.seconds,
        "MB": ours.megabytes,
        "peer MB": peer.megabytes,
        "memory / peer's": ours.megabytes / peer.megabytes,
    }


def _start_up(folder: Path, context: Context) -> Table:
    def empty_cache() -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": mkdtemp(dir=folder)}

    repeats, built = 1 if context.quick else 3, empty_cache()
    jobs = {
        f"`cvxspca {line}`": _command(line)
        for line in ("solve pitprops -k 5", "solve pitprops -k 4 --components 3")
    } | {"`SparsePCA(3, k=4)` on wine": ["-c", _SMALL_FIT]}
    rows = [
        {
            "job": name,
            "empty cache": _costs(folder, job, repeats=repeats, **empty_cache())[0].seconds,
        }
        for name, job in jobs.items()
    ]
    if context.quick:
        return Table("The first run", "Whole processes.", rows, {})
    [everything] = _costs(folder, ["-c", _EVERY_SOLVER], **built)
    for row, job in zip(rows, jobs.values(), strict=True):
        row["full cache"] = _costs(folder, job, repeats=repeats, **built)[0].seconds
    rows.append({"job": "a job for every solver", "empty cache": everything.seconds})
    rows[-1]["full cache"] = _costs(folder, ["-c", _EVERY_SOLVER], **built)[0].seconds
    headlines = {}
    if context.release:
        old = {"PYTHONPATH": str(context.release.resolve())}
        for row, job in ((rows[0], next(iter(jobs.values()))), (rows[-1], ["-c", _EVERY_SOLVER])):
            row["0.1.0, empty cache"] = _costs(folder, job, **old, **empty_cache())[0].seconds
        headlines = {
            f"{name}, against 0.1.0": row["0.1.0, empty cache"] / row["empty cache"]
            for name, row in (("the first command", rows[0]), ("compiling everything", rows[-1]))
        }
    method = (
        "Whole processes, with an empty `NUMBA_CACHE_DIR` and with one that holds every solver. "
        "The last job is large enough to compile the searches for q = 0 and q > 0, the local "
        "search for several components, and the native solver."
    )
    return Table("The first run", method, rows, headlines)


def _large_files(folder: Path, n: int) -> Table:
    X = factor_data(n, 100).round(5)
    np.save(folder / "X.npy", X)
    table = pa.table({f"v{j}": column for j, column in enumerate(np.ascontiguousarray(X.T))})
    pyarrow.csv.write_csv(table, folder / "X.csv")
    pyarrow.parquet.write_table(table, folder / "X.parquet", use_dictionary=False)
    del X, table
    rows, headlines = [], {}
    for suffix, reader in _READERS.items():
        repeats = 1 if suffix == "csv" or n < 10**6 else 3
        script = f"import numpy; {reader}; numpy.cov(X, rowvar=False)"
        command = _command(f"solve X.{suffix} -k 10")
        ours, peer = _costs(folder, command, ["-c", script], repeats=repeats)
        rows.append({"format": suffix} | _against(ours, peer))
        headlines[f"{suffix} to proof, against reading and cov"] = peer.seconds / ours.seconds
    return Table(
        f"A file of {n:,} rows by 100 columns",
        "`cvxspca solve FILE -k 10` against a process that only reads the file, with pandas or "
        "NumPy, and calls `numpy.cov`. Both include their start-up, which for the command "
        "is most of its time on an npy file.",
        rows,
        headlines,
    )


def _in_memory(folder: Path) -> Table:
    calls = {
        "numpy.cov": "np.cov(X, rowvar=False)",
        "Covariance.from_data": "cs.Covariance.from_data(X)",
        "SparsePCA(3, k=10).fit": "cs.SparsePCA(3, k=10).fit(X)",
    }
    script = _IN_MEMORY.format(calls=", ".join(f"(lambda X: {call})" for call in calls.values()))
    lines = subprocess.check_output([sys.executable, "-c", script, folder / "X.npy"]).splitlines()
    peer, *costs = (_Cost(*json.loads(line)) for line in lines)
    ours = dict(zip(list(calls)[1:], costs, strict=True))
    return Table(
        "The same table in memory",
        "Warm calls against `numpy.cov`. Memory is the table and the peak that a call adds.",
        [{"call": f"`{name}`"} | _against(cost, peer) for name, cost in ours.items()],
        {f"{name}, against cov": peer.seconds / cost.seconds for name, cost in ours.items()},
    )


def _commands(folder: Path, quick: bool) -> Table:
    n, p = (200, 40) if quick else (2000, 500)
    for name, X in (("small", factor_data(100, 15)), ("large", factor_data(n, p))):
        pd.DataFrame(X).add_prefix("v").to_csv(folder / f"{name}.csv", float_format="%.5f")
    lines = [
        "solve {} -k 10 --certificate proof.npz",
        "verify {} proof.npz",
        "solve {} -q 1 --rho 2.5",
        "solve {} -k 5 --components 3 --scores scores.csv --plot plot.png",
        "solve {} -k cv --k-max 10",
        "path {} --k-max 10",
        "relax {} -k 10",
        "compare {} -k 10 -r basic,l1",
    ]
    rows = [{"command": f"`{line.format('FILE')}`"} for line in lines[: 2 if quick else None]]
    for name, heading in (("small", "100 x 15"), ("large", f"{n:,} x {p}")):
        for row, line in zip(rows, lines, strict=False):
            runs = 2 if name == "small" and not quick else 1  # the first may have to compile
            row[heading] = _costs(folder, *[_command(line.format(f"{name}.csv"))] * runs)[
                -1
            ].seconds
    return Table("Each command", "Whole processes, from a CSV file to the report.", rows, {})


def run(context: Context) -> list[Table]:
    """Time whole processes, as a user meets them."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        start_up = _start_up(folder, context)
        commands = _commands(folder, context.quick)
        files = _large_files(folder, 10**4 if context.quick else 10**6)
        return [start_up, files, _in_memory(folder), commands]
