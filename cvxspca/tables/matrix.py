"""Recognise a covariance matrix: whole, as one triangle, or among a few other rows and columns."""

import re
from itertools import product

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError, Remedy
from cvxspca.base.printing import counted, listed
from cvxspca.tables.grid import Grid, doubt, take
from cvxspca.tables.table import Table

_SAMPLED = 300  # variables that are enough to tell whether a table was meant to be symmetric


def as_matrix(source: str, grid: Grid, forced: bool) -> Table | None:
    """Return the matrix that the labels or the symmetry show, or None for observations."""
    n, p = len(grid.rows), len(grid.variables)
    found = None
    if isinstance(grid.values, np.ndarray) and n <= 2 * len(grid.names) + 8 and p <= 2 * n + 8:
        found = _by_name(grid) or _by_symmetry(grid, forced)
    if found is None and forced:
        shape = f"{counted(n, 'row')} and {counted(p, 'column')} of numbers"
        raise InputError(f"a covariance matrix is square, but it has {shape}")
    if found is None:
        return None
    rows, columns = found
    given = take(take(grid.values, columns).T, rows).T
    if (square := _mirrored(given)) is not given:
        grid.notes.append("one triangle, mirrored")
    others = [f"row {row}" for row in np.delete(grid.rows, rows)]
    if others := others + [grid.names[j] for j in sorted({*grid.variables} - {*columns})]:
        grid.notes.append(f"not part of the matrix: {listed(others)}")
    # A variable that the caller leaves out takes its row with it.
    keep = np.flatnonzero(np.isin(columns, grid.variables))
    square, rows = take(take(square, keep).T, keep).T, [rows[k] for k in keep]
    names = [grid.names[columns[k]] for k in keep]
    labels = [re.sub(r"^\d+[.)] +", "", grid.labels[i]) for i in rows] if grid.labels else []
    numbered = all(re.fullmatch(r"\(?\d\d?[.)]?", name) for name in names)  # as in a journal
    if len(set(labels)) == len(names) and (
        not grid.header or (numbered and not labels[0].isdigit())
    ):
        names = labels
    return Table(source, "covariance", square, (*names,), None, grid.rows[rows], (*grid.notes,))


def _by_name(grid: Grid) -> tuple[list[int], list[int]] | None:
    """Return the rows and columns of the matrix, if the row labels repeat the column names."""
    names, n = [grid.names[j] for j in grid.variables], len(grid.rows)
    if not (grid.header and grid.labels) or all(map(str.isdigit, names)):  # pandas counts both ways
        return None
    position = {label.casefold(): i for i, label in enumerate(grid.labels)}
    position |= {label: i for i, label in enumerate(grid.labels)}
    rows = [position.get(name, position.get(name.casefold(), -1)) for name in names]
    if not (lacking := [name for name, i in zip(names, rows, strict=True) if i < 0]):
        return rows, grid.variables
    in_place = len(rows) == n and all(i in (j, -1) for j, i in enumerate(rows))
    if len(rows) - len(lacking) > 0.6 * n and not in_place and not _blocks(grid, False):
        cause = f"its rows are labelled like a matrix, but there is none for {listed(lacking)}"
        raise doubt(f"{cause}, or it lacks its diagonal", Remedy("ignore", lacking[0]), kind="data")
    return None


def _by_symmetry(grid: Grid, forced: bool) -> tuple[list[int], list[int]] | None:
    if found := _blocks(grid, forced):
        return found
    values = take(grid.values, grid.variables)
    (n, p), side = values.shape, min(*values.shape, _SAMPLED)
    for corner in (values[:side, :side], values[-min(n, p) :, -min(n, p) :][:side, :side]):
        if side > 3 and _symmetry(corner) > 0.6 and len(np.unique(corner)) > min(side, 99):
            cause = f"it begins like a covariance matrix, but has {n} rows and {p} columns"
            raise doubt(cause, Remedy("kind", "covariance"), kind="data")
    return None


def _blocks(grid: Grid, forced: bool) -> tuple[list[int], list[int]] | None:
    """Return the rows and columns of the largest symmetric block that lies in a corner."""
    n, columns = len(grid.rows), grid.variables
    if len(columns) != n:
        columns = sorted(
            {*columns, *(j for j, kind in grid.kinds.items() if not kind)} - {*grid.words}
        )
    values = take(grid.values, columns)
    for size in range(min(values.shape), 0, -1)[:3]:
        for i, j in sorted({*product((0, n - size), (0, len(columns) - size))}):
            rows, across = slice(i, i + size), slice(j, j + size)
            square = _mirrored(given := values[rows, across])
            if given.shape == values.shape:
                is_matrix = forced or _symmetry(square) > 0.6
            elif is_matrix := _is_beyond_chance(square):
                # Further lines that could be covariances too mean that some of it is lost.
                beside, below = (
                    np.delete(values[rows], across, 1),
                    np.delete(values[:, across], rows, 0),
                )
                rest = np.hstack([beside, below.T])
                is_matrix = forced or (abs(rest) > square.max()).any() or not np.ptp(rest, 0).all()
            if not is_matrix:
                continue
            is_triangle = square is not given and not forced
            if is_triangle and ("empty" in grid.kinds.values() or _lacks_diagonal(square)):
                cause = "it is one triangle of a matrix, and seems to lack the diagonal"
                raise doubt(cause, kind="covariance")
            return list(range(n)[rows]), columns[across]
    return None


def _mirrored(square: Floats) -> Floats:
    """Mirror a table that has one triangle left blank or zero. Return any other as it is."""
    p = len(square)
    if p < 2 or all(np.nan_to_num([square[0, -1], square[-1, 0], square[-1, -1]])):
        return square
    lower, blank = np.tri(p, dtype=bool), np.isnan(square)
    if (blank == ~lower[::-1]).all():  # an upper triangle whose rows start at the left margin
        upper = np.zeros((p, p))
        upper[lower.T] = square[~blank]
        return upper + np.triu(upper, 1).T
    for side in (square, square.T):
        kept, rest = side[lower], side[~lower]
        zeros = p > 2 and not rest.any() and np.tril(side, -1).any() and side.diagonal().all()
        if (np.isnan(rest).all() or zeros) and not np.isnan(kept).any():
            return np.where(lower, side, side.T)
    return square


def _lacks_diagonal(square: Floats) -> bool:
    """Whether the diagonal is too small to hold the variances that go with the other entries."""
    spread = np.sqrt(square.diagonal().clip(0))
    return bool((np.abs(square) / 1.1 > np.outer(spread, spread)).any())


def _symmetry(square: Floats) -> float:
    """Return the share of entries that match their mirror images."""
    step = -(-len(square) // _SAMPLED)
    part = square[::step, ::step]
    size = np.triu(abs(part) + abs(part.T), 1)
    telling = size > 1e-13 * abs(part).max(
        initial=0, where=np.isfinite(part)
    )  # leaves out NaN as well
    if not telling.any():
        return float(np.array_equal(np.nan_to_num(square), np.nan_to_num(square.T)))
    return float((abs(part - part.T) <= 0.005 * size)[telling].mean())


def _is_beyond_chance(block: Floats) -> bool:
    """Whether part of a table is a matrix, and could not be observations that happen to agree."""
    block = block[:_SAMPLED, :_SAMPLED]
    least = 3 if (block % 1).any() else 5  # small whole numbers often agree
    varied = len(block) >= least and len(np.unique(block)) > min(len(block), 99)
    return bool(varied and np.allclose(block, block.T, 1e-4, 0) and not _lacks_diagonal(block))
