"""The sample covariance of tall, wide, sparse, chunked or incomplete data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats, Ints, frozen
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.covariance import checks
from cvxspca.covariance.moments import Moments, centre
from cvxspca.covariance.storage import Dense, Factored

MAX_DENSE = 20_000  # 3.2 GB
_CHUNK_ROWS = 4096
_MISSING = ("error", "drop", "pairwise")


@dataclass(frozen=True, eq=False)
class Sample:
    """How data was turned into a covariance: S is that of (X − mean) / divisor over n rows."""

    n: int
    mean: Floats
    divisor: Floats


@dataclass(frozen=True)
class _Recipe:
    names: tuple[str, ...]
    standardize: bool
    ddof: int
    missing: str

    def check_gaps(self, missing: Ints, infinite: Ints) -> None:
        if infinite.any():
            raise InputError(f"the data has infinite values in {self._listed(infinite)}")
        if missing.any() and self.missing == "error":
            raise InputError(
                f"the data has missing values (NaN) in {self._listed(missing)}; set missing to "
                "'drop' to leave those rows out, or to 'pairwise' to use every pair present"
            )

    def _listed(self, counts: Ints) -> str:
        columns = np.flatnonzero(counts)
        shown = ", ".join(f"{self.names[j]!r} ({counts[j]})" for j in columns[:8])
        return shown + (f" and {len(columns) - 8} more columns" if len(columns) > 8 else "")

    def degrees(self, n: int) -> int:
        if n <= self.ddof:
            raise InputError(
                f"a covariance needs more than {self.ddof} complete rows, but has {n} sample(s)"
            )
        return n - self.ddof

    def divisor(self, variances: Floats) -> Floats:
        if not np.isfinite(variances).all():
            raise InputError("the data is too large to square in floating point; change its units")
        return np.sqrt(np.where(self.standardize & (variances > 0), variances, 1.0))

    def whole(self, S: Floats, n: int, mean: Floats) -> tuple[Dense, Sample]:
        divisor = self.divisor(S.diagonal())
        if self.standardize:
            S = S / np.outer(divisor, divisor)
            np.fill_diagonal(S, S.diagonal() > 0)
        return Dense.of(np.ascontiguousarray((S + S.T) / 2)), _sample(n, mean, divisor)


def _sample(n: int, mean: Floats, divisor: Floats) -> Sample:
    return Sample(n, frozen(mean), frozen(divisor))


def _is_wide(n: float, p: int) -> bool:
    return p > MAX_DENSE // 2 or p > max(1000, 4 * n)


def estimate(
    X: Any, standardize: bool, ddof: int, missing: str, names: Iterable[object] | None
) -> tuple[Dense | Factored, tuple[str, ...], Sample]:
    """Return the storage, names and sample of `Covariance.from_data`."""
    if missing not in _MISSING:
        raise InputError(f"missing must be one of {', '.join(_MISSING)}, not {missing!r}")
    whole_table = checks.is_sparse(X) or hasattr(X, "to_delayed")
    labels, p, chunks = (None, X.shape[-1], iter(())) if whole_table else _chunks(X)
    recipe = _Recipe(
        checks.variable_names(labels if names is None else names, p),
        bool(standardize),
        whole_number("ddof", ddof, 0),
        missing,
    )
    if whole_table and (len(X.shape) != 2 or X.dtype.kind not in "biuf" or 0 in X.shape):
        raise InputError(f"expected a table of real numbers, not {X.dtype} of shape {X.shape}")
    if checks.is_sparse(X):
        storage, sample = _from_sparse(X, recipe)
    elif whole_table:
        storage, sample = _from_dask(X, recipe)
    else:
        storage, sample = _from_chunks(chunks, recipe)
    checks.require_usable_scale(storage.scale)
    return storage, recipe.names, sample


def _chunks(X: Any) -> tuple[list[object] | None, int, Iterator[Floats]]:
    """Return the labels, the width, and the rows in chunks small enough for the cache."""
    listed = isinstance(X, list | tuple) and X and len(getattr(X[0], "shape", ())) == 2
    tables = iter(X if listed or isinstance(X, Iterator) else [X])
    first: Any = next((table for table in tables if getattr(table, "shape", ())[:1] != (0,)), [])
    if not hasattr(first, "shape") or len(first.shape) != 2 or 0 in first.shape:
        first = checks.as_numbers(first)
    labels, p = checks.column_labels(first), first.shape[1]

    def pieces() -> Iterator[Floats]:
        for table in chain([first], tables):
            if np.shape(table)[1:] != (p,) or checks.column_labels(table) != labels:
                raise InputError("every chunk must have the same columns as the first")
            for start in range(0, len(table), _CHUNK_ROWS):
                yield checks.as_numbers(getattr(table, "iloc", table)[start : start + _CHUNK_ROWS])

    return labels, p, pieces()


def _from_chunks(chunks: Iterator[Floats], recipe: _Recipe) -> tuple[Dense | Factored, Sample]:
    # Chunks that are held must be copies, as a reader may fill the same buffer again.
    if recipe.missing == "pairwise":
        rows = np.vstack([chunk.copy() for chunk in chunks])
        if not np.isfinite(rows).all():
            return _pairwise(rows, recipe)
        chunks = iter([rows])
    held, n = [], 0
    for chunk in chunks:
        held.append(chunk.copy())
        n += len(chunk)
        if not _is_wide(n, len(recipe.names)):
            moments = reduce(Moments.merge, map(Moments.of, chain(held, chunks)))
            return _from_moments(moments, recipe)
    return _from_wide(np.vstack(held), recipe)


def _from_moments(moments: Moments, recipe: _Recipe) -> tuple[Dense, Sample]:
    recipe.check_gaps(moments.missing, moments.infinite)
    return recipe.whole(moments.scatter / recipe.degrees(moments.n), moments.n, moments.mean)


def _from_dask(X: Any, recipe: _Recipe) -> tuple[Dense | Factored, Sample]:
    if recipe.missing == "pairwise" or _is_wide(*X.shape):
        return _from_chunks(iter([checks.as_numbers(X.compute())]), recipe)
    from dask.delayed import delayed

    parts = [delayed(Moments.of)(rows) for rows in X.rechunk({1: -1}).to_delayed().ravel()]
    while len(parts) > 1:
        parts = [*parts[2:], delayed(Moments.merge)(*parts[:2])]
    return _from_moments(parts[0].compute(), recipe)


def _from_wide(rows: Floats, recipe: _Recipe) -> tuple[Factored, Sample]:
    missing = np.isnan(rows)
    recipe.check_gaps(missing.sum(axis=0), np.isinf(rows).sum(axis=0))
    rows = rows[~missing.any(axis=1)]
    degrees = recipe.degrees(len(rows))
    centred, mean = centre(rows)
    divisor = recipe.divisor(np.einsum("ij,ij->j", centred, centred) / degrees)
    centred /= divisor * np.sqrt(degrees)
    factored = Factored(np.ascontiguousarray(centred.T), np.zeros((len(mean), 0)), np.zeros((0, 0)))
    return factored, _sample(len(rows), mean, divisor)


def _from_sparse(X: Any, recipe: _Recipe) -> tuple[Dense | Factored, Sample]:
    from scipy import sparse

    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    p = X.shape[1]
    absent = np.isnan(X.data)
    recipe.check_gaps(
        *(np.bincount(X.indices[at], minlength=p) for at in (absent, np.isinf(X.data)))
    )
    if absent.any() and recipe.missing == "pairwise":
        raise InputError("a pairwise covariance needs a dense table; use missing='drop'")
    if absent.any():
        X = X[np.isfinite(X.sum(axis=1))]
    n = X.shape[0]
    degrees = recipe.degrees(n)
    # X'X − n mm' cancels badly only in columns that are mostly full. Shifting those by their
    # first value at most doubles their storage.
    full = np.bincount(X.indices, minlength=p) > n / 2
    origin = X[[0]].toarray()[0] * full
    X = X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(origin[None])
    checks.require_no_underflow(abs(X).max(axis=0).toarray())
    offset = X.sum(axis=0) / n
    if not _is_wide(n, p):
        S = ((X.T @ X).toarray() - n * np.outer(offset, offset)) / degrees
        return recipe.whole(S, n, origin + offset)
    divisor = recipe.divisor((X.multiply(X).sum(axis=0) - n * offset**2) / degrees)
    weight = 1 / (divisor * np.sqrt(degrees))
    factor = sparse.csr_array(sparse.diags_array(weight) @ X.T)
    factored = Factored(factor, (weight * offset)[:, None], np.array([[-float(n)]]))
    return factored, _sample(n, origin + offset, divisor)


def _pairwise(rows: Floats, recipe: _Recipe) -> tuple[Dense, Sample]:
    if rows.shape[1] > MAX_DENSE // 2:
        raise InputError(f"a pairwise covariance is limited to {MAX_DENSE // 2:,} variables")
    present = ~np.isnan(rows)
    recipe.check_gaps((~present).sum(axis=0), np.isinf(rows).sum(axis=0))
    seen = present.astype(np.float64)
    pairs = seen.T @ seen
    i, j = np.unravel_index(pairs.argmin(), pairs.shape)
    if pairs[i, j] <= recipe.ddof:
        raise InputError(
            f"columns {recipe.names[i]!r} and {recipe.names[j]!r} are both present in only "
            f"{pairs[i, j]:.0f} rows, too few for a covariance"
        )
    origin = rows[present.argmax(axis=0), np.arange(rows.shape[1])]
    shifted = np.where(present, rows - origin, 0.0)
    checks.require_no_underflow(np.abs(shifted).max(axis=0))
    sums = shifted.T @ seen
    scatter = shifted.T @ shifted - sums * sums.T / pairs
    S = scatter / (pairs - recipe.ddof)
    if recipe.standardize:
        # A correlation takes both spreads from the pair's own rows, which keeps it within ±1.
        squares = (shifted**2).T @ seen
        own = squares - sums**2 / pairs
        spread = np.sqrt(np.where(own > 1e-12 * squares, own, np.inf))
        deviation = np.sqrt(S.diagonal())
        S = scatter / (spread * spread.T) * np.outer(deviation, deviation)
    return recipe.whole(S, len(rows), origin + sums.diagonal() / pairs.diagonal())
