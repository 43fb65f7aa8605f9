"""Every holder of observations gives the covariance that NumPy gives."""

import subprocess
import sys
import tracemalloc

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import cvxspca as cs

from_data = cs.Covariance.from_data


def counts(n=60, p=6, density=0.6):
    rng = np.random.default_rng(0)
    return rng.poisson(3.0, (n, p)) * (rng.random((n, p)) < density) * 1.0


def frame(X):
    return pd.DataFrame(X, columns=[f"g{j}" for j in range(X.shape[1])]).rename(index=str)


def cells(X, form=np.asarray):
    return anndata.AnnData(form(X), var=pd.DataFrame(index=frame(X).columns))


def unknown_chunks(X):
    padded = da.from_array(np.vstack([np.full((25, X.shape[1]), -1.0), X]), chunks=(20, 400))
    return padded[padded[:, 0] != -1]


NAMED = {
    "pandas": frame,
    "nullable": lambda X: frame(X).astype("Float64"),
    "polars": lambda X: pl.from_pandas(frame(X)),
    "lazy polars": lambda X: pl.from_pandas(frame(X)).lazy(),
    "arrow": lambda X: pa.Table.from_pandas(frame(X), preserve_index=False),
    "dask frame": lambda X: dd.from_pandas(frame(X).reset_index(drop=True), npartitions=3),
    "anndata": cells,
    "sparse anndata": lambda X: cells(X, sparse.csc_matrix),
}
FORMS = NAMED | {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "masked dask": lambda X: da.ma.masked_equal(da.from_array(np.nan_to_num(X, nan=-9), 25), -9),
    "unknown chunks": unknown_chunks,
    "sparse blocks": lambda X: da.from_array(X, (25, -1)).map_blocks(sparse.csr_matrix),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_holder_fits_and_scores_alike(form):
    X = counts()
    X[[3, 40], [1, 2]] = np.nan
    model = cs.SparsePCA(2, k=3, standardize=True, missing="drop")
    expected = model.fit_transform(X)
    np.testing.assert_allclose(model.fit_transform(FORMS[form](X)), expected)
    np.testing.assert_allclose(model.covariance_.dense(), frame(X).dropna().corr(), atol=1e-14)
    assert model.covariance_.names[1] == ("g1" if form in NAMED else "x1")
    pairwise = from_data(FORMS[form](X), standardize=True, missing="pairwise")
    np.testing.assert_allclose(pairwise.dense(), frame(X).corr(), atol=1e-14)
    with pytest.raises(cs.InputError, match=r"missing values.*1' \(1\), '.2' \(1\)"):
        from_data(FORMS[form](X))


def test_pairwise_sums_run_over_chunks_with_and_without_gaps():
    X = counts() + 1e6
    X[:25, 0] = X[50:, 3] = np.nan
    found = from_data(np.split(X, 6), missing="pairwise")
    np.testing.assert_allclose(found.dense(), frame(X - 1e6).cov(), atol=1e-12)


def test_record_batches_are_chunks():
    table = NAMED["arrow"](counts())
    covariance = from_data(iter(table.to_batches(25)))
    np.testing.assert_allclose(covariance.dense(), np.cov(counts().T))
    assert covariance.names == tuple(table.column_names)
    model = cs.SparsePCA().fit(table.to_reader(25))
    np.testing.assert_allclose(model.transform(table.to_reader(25)), model.transform(table))


def test_a_dask_array_may_not_know_its_columns():
    X = da.from_array(counts(), (25, 2))
    np.testing.assert_allclose(from_data(X[:, X.min(axis=0) >= 0]).dense(), np.cov(counts().T))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_names_and_complex_numbers_are_refused():
    twice = frame(counts()).rename(columns={"g1": "g0"})
    for X, cause in [
        (twice, "'g0' is used more than once"),
        (anndata.AnnData(twice), "'g0' .*var_names_make_unique"),
        (frame(counts()).assign(g1=1j), "real numbers"),
    ]:
        with pytest.raises(cs.InputError, match=cause):
            cs.SparsePCA().fit(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_anndata_may_be_a_view_or_on_disk(form, tmp_path):
    X = counts()
    np.testing.assert_allclose(from_data(cells(X, form)[5:, :4]).dense(), np.cov(X[5:, :4].T))
    cells(X, form).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_allclose(from_data(backed).dense(), np.cov(X.T))
    backed.file.close()
    with pytest.raises(cs.InputError, match="no X"):
        from_data(anndata.AnnData(obs=frame(X)))


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("shape", [(60, 6, 0.6), (5000, 40, 0.02), (30, 1100, 0.6)])
@pytest.mark.parametrize("form", ["array", "sparse", "unknown chunks", "sparse blocks", "chunks"])
def test_whole_weights_equal_repeated_rows(form, shape, center):
    X, weights = counts(*shape), np.random.default_rng(1).integers(4, size=shape[0])
    if "chunks" in form or "blocks" in form:
        X, weights = X[:60], weights[:60]
    table = iter(np.array_split(X, 4)) if form == "chunks" else FORMS[form](X)
    rows = np.repeat(X, weights, axis=0)
    mean = rows.mean(axis=0) * center
    covariance = from_data(table, weights=weights, center=center)
    expected = (rows - mean).T @ (rows - mean) / (len(rows) - 1)
    np.testing.assert_allclose(covariance.dense(), expected, atol=1e-12)
    np.testing.assert_allclose(covariance.sample.mean, mean, atol=1e-14)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["drop", "pairwise"]), st.booleans(), st.booleans())
def test_weights_repeat_incomplete_rows_too(seed, missing, standardize, center):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_normal((50, 4)) + 3, rng.integers(4, size=50)
    X[rng.random(X.shape) < 0.1] = np.nan
    options = {"standardize": standardize, "missing": missing, "center": center}
    repeated = from_data(np.repeat(X, weights, axis=0), **options)
    np.testing.assert_allclose(from_data(X, weights=weights, **options).dense(), repeated.dense())


def test_equal_small_weights_change_nothing():
    X = counts()
    np.testing.assert_allclose(from_data(X, weights=np.full(60, 1 / 60)).dense(), np.cov(X.T))


@pytest.mark.parametrize("form", ["array", "unknown chunks", "dask frame"])
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.r_[1, -2, np.ones(58)], "not negative, but weight 2 of 60 is -2"),
        (np.r_[np.nan, np.ones(59)], "finite"),
        (np.zeros(60), "all zero"),
        (np.ones(59), "59 weights for 60 rows"),
        (np.ones((60, 2)), "one number a row"),
        (["heavy"] * 60, "must be numbers"),
    ],
)
def test_bad_weights_name_their_cause(form, weights, cause):
    with pytest.raises(cs.InputError, match=cause):
        from_data(FORMS[form](counts()), weights=weights)


@pytest.mark.parametrize("missing", ["error", "pairwise"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("form", "p"), [("pandas", 6), ("sparse", 6), ("array", 1100), ("sparse", 1100)]
)
def test_rounding_noise_is_constant(form, p, dtype, missing):
    X = (counts(60, p) + np.random.default_rng(0).random((60, p))).astype(dtype)
    X[:, 2] = (X[:, :6] / X[:, :6].sum(axis=1, keepdims=True)).sum(axis=1)
    X[:, 3] += 1e11 if dtype is np.float64 else 1e4
    assert np.ptp(X[:, 2]) > 0
    covariance = from_data(FORMS[form](X), standardize=True, missing=missing)
    assert np.flatnonzero(covariance.diagonal == 0).tolist() == [2]
    assert not covariance.rows(np.array([2])).any()
    assert covariance.sample.divisor[2] == 1
    assert covariance.with_rounding_noise().diagonal[2] == pytest.approx(1)


@pytest.mark.parametrize("density", [0.01, 0.2])
def test_sparse_counts_are_never_dense_whole(density):
    X = sparse.random_array((60_000, 100), density=density, format="csr", random_state=0)
    model = cs.SparsePCA(2, k=2).fit(X[:500])
    tracemalloc.start()
    model.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 100 / 3


def test_arrays_load_no_library_for_frames():
    code = (
        "import sys, cvxspca as cs; cs.Covariance.from_data([[1], [3]]); cs.Covariance([[1]]);"
        "assert not {'narwhals', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
