"""Turn what callers pass into arrays of numbers with names, or say what is wrong."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError

_HINT = "for observations in rows, use Covariance.from_data"
_TILE = 128  # two tiles stay in the cache while one is read across
# Sums of squares of the entries must neither overflow nor vanish.
_SMALLEST, _LARGEST = 1e-100, 1e100
NEGLIGIBLE = 1e-140


@lru_cache(maxsize=8)
def _default_names(p: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(p))


def variable_names(labels: Iterable[object] | None, p: int) -> tuple[str, ...]:
    """Return p distinct names; x0, x1, ... where there are no labels."""
    if labels is None:
        return _default_names(p)
    names = tuple(map(str, labels))
    if len(names) != p:
        raise InputError(f"there are {len(names)} names for {p} variables")
    if len(set(names)) < p:
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"the variable name {repeated!r} is used more than once")
    return names


def column_labels(table: Any) -> list[object] | None:
    """Return the column labels of a pandas or polars frame."""
    columns = getattr(table, "columns", None)
    return None if columns is None else list(columns)


def is_sparse(table: Any) -> bool:
    """Recognise SciPy's sparse matrices without importing SciPy."""
    return hasattr(table, "tocsc")


def as_numbers(table: Any) -> Floats:
    """Return a two-dimensional array of floats, in which a missing value is NaN."""
    require_measurements(table)
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(float), np.nan)
    try:
        array = np.asarray(table)
        if array.dtype == object and hasattr(table, "iloc"):
            array = table.to_numpy(dtype=object, na_value=np.nan)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"the input does not hold real numbers: {error}") from None
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"expected a table with rows and columns, not shape {array.shape}")
    return array


def require_measurements(X: Any) -> None:
    """Refuse a frame's text, dates and categories, even those that would convert to numbers."""
    if not (hasattr(X, "columns") and hasattr(X, "dtypes")):
        return
    others = {kind for kind in set(X.dtypes) if not _is_numeric(kind)}
    for j, (name, kind) in enumerate(zip(X.columns, X.dtypes, strict=True) if others else ()):
        # A pandas column of Python objects may hold plain numbers.
        if kind in others and (
            str(kind) != "object" or any(isinstance(cell, str) for cell in X.iloc[:, j])
        ):
            raise InputError(
                f"column {name!r} has type {kind}; leave it out, or convert it to numbers"
            )


def _is_numeric(kind: Any) -> bool:
    if hasattr(kind, "is_numeric"):  # polars
        return bool(kind.is_numeric()) or str(kind) == "Boolean"
    return kind.kind in "biuf" or str(kind).startswith("decimal")


def require_square(shape: tuple[int, ...]) -> None:
    """Refuse a table that cannot be a covariance matrix."""
    if shape[0] != shape[1]:
        raise InputError(f"the matrix is {shape[0]} x {shape[1]}, not square; {_HINT}")


def require_matching_labels(table: Any) -> None:
    """Refuse a frame whose rows are its columns in another order."""
    if hasattr(table, "iloc") and not table.index.equals(table.columns):
        rows, columns = list(table.index), list(table.columns)
        if rows != columns and set(rows) == set(columns):
            raise InputError("the rows are not in the order of the columns; use S.loc[S.columns]")


def require_no_underflow(deviations: Floats) -> None:
    """Refuse columns that vary, at most by these amounts, too little to survive squaring."""
    if ((deviations > 0) & (deviations < NEGLIGIBLE)).any():
        raise InputError("the data is too small to square in floating point; change its units")


def require_usable_scale(scale: float) -> None:
    """Refuse magnitudes at which the rounding margins would no longer hold."""
    if scale != 0 and not _SMALLEST <= scale <= _LARGEST:
        raise InputError(
            f"the largest entry of the covariance is {scale:.3g}; "
            f"change its units to bring it between {_SMALLEST:g} and {_LARGEST:g}"
        )


def symmetric_part(S: Floats, names: tuple[str, ...]) -> tuple[Floats, float]:
    """Return S, symmetric and in row order, with its largest magnitude.

    Asymmetry up to single-precision rounding is averaged away, which leaves b'Sb as it was.
    """
    scale = float(max(S.max(), -S.min()))
    if not np.isfinite(scale):
        i, j = np.argwhere(~np.isfinite(S))[0]
        raise InputError(
            f"the matrix must be finite, but has {S[i, j]} in row {names[i]!r}, column {names[j]!r}"
        )
    require_usable_scale(scale)
    if _is_symmetric(S):
        return np.ascontiguousarray(S.T if S.flags.f_contiguous else S), scale
    spread = np.sqrt(np.abs(S.diagonal()))
    allowed = 1e-6 * (np.outer(spread, spread) + np.abs(S)) + 1e-13 * scale
    excess = np.abs(S - S.T) - allowed
    i, j = np.unravel_index(excess.argmax(), S.shape)
    if excess[i, j] > 0:
        raise InputError(
            f"the matrix is not symmetric: entry ({names[i]}, {names[j]}) is {S[i, j]:.8g} but "
            f"({names[j]}, {names[i]}) is {S[j, i]:.8g}; {_HINT}"
        )
    return np.ascontiguousarray((S + S.T) / 2), scale


def _is_symmetric(S: Floats) -> bool:
    return all(
        (S[i : i + _TILE, j : j + _TILE] == S[j : j + _TILE, i : i + _TILE].T).all()
        for i in range(0, len(S), _TILE)
        for j in range(i, len(S), _TILE)
    )
