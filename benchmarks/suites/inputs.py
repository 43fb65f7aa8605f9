"""Kinds of input, and scoring new data."""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

import cvxspca as cs
from benchmarks.harness import Context, Floats, Table, factor_data, timed

_P = 100


def run(context: Context) -> list[Table]:
    """Time each against turning the same input into an array and calling `numpy.cov`."""
    sizes = (5000,) if context.quick else (30_000, 300_000)
    cells = (2000,) if context.quick else (5000, 50_000)
    return [_in_memory(sizes), _counts(cells), _command(sizes)]


def _frame(X: Floats) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"v{j}" for j in range(X.shape[1])])


def _holders(X: Floats) -> Iterator[tuple[str, Any, Callable[[Any], Floats]]]:
    """Yield each kind of input, with its own library's way to an array."""
    yield "NumPy", X, np.asarray
    yield "pandas", _frame(X), pd.DataFrame.to_numpy
    yield "polars", pl.from_pandas(_frame(X)), pl.DataFrame.to_numpy
    yield "Arrow", pa.table(_frame(X)), np.asarray
    yield "AnnData", anndata.AnnData(X), lambda cells: cells.X
    yield "Dask array", dask.array.from_array(X, (25_000, -1)), np.asarray
    parts = dask.dataframe.from_pandas(_frame(X), chunksize=25_000)
    yield "Dask frame", parts, lambda parts: parts.compute().to_numpy()


def _row(name: str, X: Any, read: Callable[[Any], Floats], **options: Any) -> dict[str, Any]:
    weights = options.get("weights")
    plain, _ = timed(lambda: np.cov(read(X), rowvar=False, fweights=weights), 3)
    ours, covariance = timed(partial(cs.Covariance.from_data, X, **options), 3)
    model = cs.SparsePCA(3, k=5, missing=options.get("missing", "error")).fit(covariance)
    scoring, scores = timed(partial(model.transform, X), 3)
    return {
        "input": name,
        "rows": len(scores),
        "numpy.cov": plain,
        "from_data": ours,
        "transform": scoring,
        "from_data / cov": ours / plain,
        "transform / cov": scoring / plain,
    }


def _in_memory(sizes: tuple[int, ...]) -> Table:
    rows, rng = [], np.random.default_rng(0)
    for n in sizes:
        X = factor_data(n, _P)
        with dask.config.set(scheduler="synchronous"):
            rows += [_row(*holder) for holder in _holders(X)]
        rows.append(_row("weights", X, np.asarray, weights=rng.integers(4, size=n)))
        rows.append(_row("center=False", X, np.asarray, center=False))
        X[rng.random(X.shape) < 0.01] = np.nan
        rows.append(_row("pairwise, 1% missing", X, np.asarray, missing="pairwise"))
    method = (
        f"{_P} variables. The reference turns the input into an array with its own library, and "
        "calls `numpy.cov`. `transform` scores three components of five variables. With missing "
        "values the reference computes only NaN."
    )
    return Table("Data in memory", method, rows, {})


def _counts(sizes: tuple[int, ...]) -> Table:
    rows, rng = [], np.random.default_rng(0)
    for n in sizes:
        rates = np.exp(rng.normal(-3, 1, 2000))
        parts = (rng.poisson(rates * rng.gamma(4, 0.25, (1000, 1))) for _ in range(n // 1000))
        X = sparse.vstack([sparse.csr_matrix(part, dtype=np.float32) for part in parts])
        cells = anndata.AnnData(X)
        row = _row(f"AnnData, {X.nnz / n / 2000:.0%} not zero", cells, lambda c: c.X.toarray())
        tracemalloc.start()
        cs.Covariance.from_data(cells)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(row | {"peak MB": peak / 1e6, "dense MB": 8 * n * 2000 / 1e6})
    method = (
        "Poisson counts of 2,000 genes, held sparse. The reference makes them dense. The peak is "
        "what `from_data` allocates, beside the size of one dense copy."
    )
    return Table("Sparse counts", method, rows, {})


def _command(sizes: tuple[int, ...]) -> Table:
    rows = []
    for n in sizes:
        with TemporaryDirectory() as folder:
            frame = _frame(factor_data(n, _P).round(4))
            data, model, scores = (str(Path(folder, f)) for f in ("X.csv", "m.npz", "scores.csv"))
            pyarrow.csv.write_csv(pa.table(frame), data)
            cs.SparsePCA(3, k=5).fit(frame).save(model)
            script = f"import numpy, pandas; numpy.cov(pandas.read_csv({data!r}), rowvar=False)"
            plain, ours = (
                timed(
                    partial(
                        subprocess.run, [sys.executable, *line], check=True, capture_output=True
                    ),
                    3,
                    4,
                )[0]
                for line in (
                    ["-c", script],
                    ["-m", "cvxspca", "transform", model, data, "--output", scores],
                )
            )
        rows.append(
            {"rows": n, "read_csv and cov": plain, "transform": ours, "ratio": ours / plain}
        )
    method = f"A CSV file of {_P} variables. Each time is that of a whole process."
    return Table("cvxspca transform", method, rows, {})
