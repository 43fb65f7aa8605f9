"""Observations in rows, read a chunk at a time so that a tall table is never copied whole."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.components.span import orthonormal
from cvxspca.covariance import Covariance, checks
from cvxspca.covariance.estimate import Sample

Missing: TypeAlias = Literal["error", "drop", "pairwise"]

_CHUNK_ENTRIES = 2**17


def as_table(X: Any) -> Any:
    """Return something with a shape that rows can be taken from, copied only if it must be."""
    if checks.is_sparse(X):
        return X.tocsr()
    if len(getattr(X, "shape", ())) != 2 or 0 in X.shape:
        return checks.as_numbers(X)
    checks.require_measurements(X)
    return X


def _chunks(X: Any, rows: Ints | None = None, columns: Ints | None = None) -> Iterator[Floats]:
    height = max(1024, _CHUNK_ENTRIES // (X.shape[1] if columns is None else len(columns)))
    for start in range(0, X.shape[0] if rows is None else len(rows), height):
        part = slice(start, start + height)
        chunk = getattr(X, "iloc", X)[part if rows is None else rows[part]]
        if columns is not None:
            chunk = getattr(chunk, "iloc", chunk)[:, columns]
        yield checks.as_numbers(chunk.toarray() if checks.is_sparse(chunk) else chunk)


def take_rows(X: Any, rows: Ints) -> Any:
    """Return some rows of a table, in a form for `Covariance.from_data`."""
    return X[rows] if checks.is_sparse(X) else _chunks(X, rows)


def complete_rows(X: Any) -> Bools:
    """Say which rows have no missing value."""
    if checks.is_sparse(X):
        return np.asarray(~np.isnan(X @ np.ones(X.shape[1])))
    return np.concatenate([~np.isnan(chunk).any(axis=1) for chunk in _chunks(X)])


def require_finite(X: Any, names: tuple[str, ...], allow_nan: bool) -> None:
    """Refuse a table with infinite values, or missing ones, and name their columns."""

    def refused(numbers: Floats) -> Bools:
        return np.isinf(numbers) if allow_nan else ~np.isfinite(numbers)

    if checks.is_sparse(X):
        counts = np.bincount(X.indices[refused(X.data)], minlength=len(names))
    else:
        faulty = (at.sum(axis=0) for at in map(refused, _chunks(X)) if at.any())
        counts = sum(faulty, np.zeros(len(names), np.int64))
    if counts.any():
        listed = ", ".join(f"{names[j]!r} ({counts[j]})" for j in np.flatnonzero(counts)[:8])
        what = "infinite" if allow_nan else "missing (NaN) or infinite"
        raise InputError(f"the data has {what} values in {listed}")


def with_columns(X: Any, names: tuple[str, ...]) -> Any:
    """Return X as a table, after checking that it has the columns of the fit."""
    X = as_table(X)
    if X.shape[1] != len(names):
        raise InputError(f"the fit had {len(names)} variables, but the data has {X.shape[1]}")
    labels = checks.column_labels(X)
    if labels is not None and names != checks.variable_names(None, len(names)):
        for j, (label, name) in enumerate(zip(map(str, labels), names, strict=True)):
            if label != name:
                raise InputError(f"column {j} is {label!r}, but was {name!r} in the fit")
    return X


def scores(sample: Sample, W: Floats, X: Any) -> Floats:
    """Return ((X − mean) / divisor) @ W', reading only the columns that W uses."""
    used = np.flatnonzero(W.any(axis=0))
    weights, Z, start = (W / sample.divisor)[:, used], np.empty((X.shape[0], len(W))), 0
    for chunk in _chunks(X, columns=used):
        centred, part = chunk - sample.mean[used], Z[start : start + len(chunk)]
        if np.isfinite(centred).all():
            part[:] = centred @ weights.T
        else:  # 0 × NaN would spoil the scores that do not use the variable
            part.T[:] = [centred[:, w != 0] @ w[w != 0] for w in weights]
        start += len(chunk)
    return Z


class HeldOut:
    """New observations, centred and scaled as those of a fit were."""

    def __init__(
        self, covariance: Covariance, sample: Sample, X: Any, rows: Ints, missing: Missing
    ) -> None:
        chosen = take_rows(X, rows)
        if missing == "pairwise" and not checks.is_sparse(X):
            # A few rows may not hold every pair, so a missing value counts as the mean.
            chosen = (np.where(np.isnan(chunk), sample.mean, chunk) for chunk in chosen)
        self._own = Covariance.from_data(chosen, ddof=0, missing=missing, names=covariance.names)
        self._offset = sample_of(self._own).mean - sample.mean
        # A column that was constant in the fit has no scale to be measured in.
        self._weight = (covariance.diagonal != 0) / sample.divisor
        self._total = float((self._own.diagonal + self._offset**2) @ self._weight**2)

    def share(self, W: Floats) -> float:
        """Return the share of their sum of squares that lies in the span of the rows of W."""
        directions = orthonormal(W) * self._weight
        inside = sum(self._own.variance(u) + float(u @ self._offset) ** 2 for u in directions)
        return inside / (self._total or 1.0)


def sample_of(covariance: Covariance) -> Sample:
    """Return the mean and the divisor of each variable: 0 and 1 for a matrix that was given."""
    return covariance.sample or Sample(0, np.zeros(covariance.p), np.ones(covariance.p))
