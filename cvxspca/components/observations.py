"""Observations in rows, seen through components that were fitted to other observations."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from cvxspca.arrays import Floats, Ints
from cvxspca.components.span import orthonormal
from cvxspca.covariance import Covariance, checks
from cvxspca.errors import InputError

Missing: TypeAlias = Literal["error", "drop", "pairwise"]

_CHUNK_ENTRIES = 2**19


def as_table(X: Any) -> Any:
    """Return something with a shape that rows can be taken from, copied only if it must be."""
    if checks.is_sparse(X):
        return X.tocsr()
    if len(getattr(X, "shape", ())) != 2 or 0 in X.shape:
        return checks.as_numbers(X)
    return X


def take_rows(X: Any, rows: Ints) -> Any:
    """Return some rows of a table for `Covariance.from_data`: dense ones a chunk at a time."""
    if checks.is_sparse(X):
        return X[rows]
    return (_indexer(X)[rows[part]] for part in _parts(len(rows), X.shape[1]))


def _indexer(X: Any) -> Any:
    return getattr(X, "iloc", X)


def _parts(n: int, width: int) -> Iterator[slice]:
    height = max(256, _CHUNK_ENTRIES // width)
    return (slice(start, start + height) for start in range(0, n, height))


def origin(covariance: Covariance) -> tuple[Floats, Floats]:
    """Return the mean and the divisor of each variable: 0 and 1 for a matrix that was given."""
    if sample := covariance.sample:
        return sample.mean, sample.divisor
    return np.zeros(covariance.p), np.ones(covariance.p)


def _require_same_columns(covariance: Covariance, p: int, labels: Any) -> None:
    if p != covariance.p:
        raise InputError(f"the components have {covariance.p} variables, but the data has {p}")
    unnamed = checks.variable_names(None, p)
    names = checks.variable_names(labels, p)
    if unnamed not in (names, covariance.names) and names != covariance.names:
        j = next(j for j in range(p) if names[j] != covariance.names[j])
        raise InputError(f"column {j} is {names[j]!r}, but was {covariance.names[j]!r} in the fit")


def scores(covariance: Covariance, W: Floats, X: Any, allow_nan: bool) -> Floats:
    """Return ((X − mean) / divisor) @ W', reading only the columns that W uses."""
    X = as_table(X)
    _require_same_columns(covariance, X.shape[1], checks.column_labels(X))
    mean, divisor = origin(covariance)
    used = np.flatnonzero(W.any(axis=0))
    weights = (W / divisor)[:, used].T
    Z, refused = np.empty((X.shape[0], len(W))), np.zeros(len(used), np.int64)
    for part in _parts(len(Z), len(used)):
        block = _indexer(_indexer(X)[part])[:, used]
        centred = checks.as_numbers(block.toarray() if checks.is_sparse(block) else block)
        centred = centred - mean[used]
        if np.isfinite(centred).all():
            Z[part] = centred @ weights
            continue
        refused += (np.isinf(centred) if allow_nan else ~np.isfinite(centred)).sum(axis=0)
        # 0 × NaN would spoil the scores that do not use the variable.
        centred[np.isinf(centred)] = np.nan
        Z[part] = np.transpose([centred[:, w != 0] @ w[w != 0] for w in weights.T])
    if refused.any():
        listed = [f"{covariance.names[j]!r} ({n})" for j, n in zip(used, refused, strict=True) if n]
        what = "infinite values" if allow_nan else "missing (NaN) or infinite values"
        raise InputError(f"the data has {what} in {', '.join(listed[:8])}")
    return Z


class HeldOut:
    """New observations, centred and scaled as those behind `covariance` were."""

    def __init__(
        self, covariance: Covariance, X: Any, missing: Missing, names: tuple[str, ...] | None = None
    ) -> None:
        self._own = Covariance.from_data(X, ddof=0, missing=missing, names=names)
        _require_same_columns(covariance, self._own.p, self._own.names)
        mean, divisor = origin(covariance)
        self._offset = origin(self._own)[0] - mean
        # A column that was constant in the fit has no scale to be measured in.
        self._weight = (covariance.diagonal != 0) / divisor
        self._total = float((self._own.diagonal + self._offset**2) @ self._weight**2)

    def share(self, W: Floats) -> float:
        """Return the share of their sum of squares that lies in the span of the rows of W."""
        directions = orthonormal(W) * self._weight
        inside = sum(self._own.variance(u) + float(u @ self._offset) ** 2 for u in directions)
        return inside / (self._total or 1.0)
