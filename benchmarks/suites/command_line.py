"""The command line: start-up, large files, and each command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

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
_BARE = """
import numba, numpy, pandas

@numba.njit(cache=True)
def first(x):
    return x[0]

first(numpy.ones(3))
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


def _start_up(folder: Path, quick: bool) -> Table:
    (folder / "bare.py").write_text(_BARE)
    line, repeats = "solve pitprops -k 5", 1 if quick else 5
    cache = {} if quick else {"NUMBA_CACHE_DIR": str(folder / "cache")}
    first, _ = _costs(folder, _command(line), ["bare.py"], **cache)
    warm, bare = _costs(folder, _command(line), ["bare.py"], repeats=repeats, **cache)
    rows = [{"run": "with the cache built"} | _against(warm, bare)]
    if not quick:
        rows.append({"run": "first ever", "cvxspca": first.seconds, "MB": first.megabytes})
    return Table(
        "Start-up",
        f"`cvxspca {line}` against a process that imports NumPy, pandas and Numba and calls one "
        "cached kernel. The first run ever compiles into an empty `NUMBA_CACHE_DIR`.",
        rows,
        {"command start-up, against bare imports": bare.seconds / warm.seconds},
    )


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
        "is that of the table above and is most of its time on an npy file.",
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
        start_up = _start_up(folder, context.quick)
        commands = _commands(folder, context.quick)
        files = _large_files(folder, 10**4 if context.quick else 10**6)
        return [start_up, files, _in_memory(folder), commands]
