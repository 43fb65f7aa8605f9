"""Take a grid for a covariance matrix or for observations."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.printing import counted, listed
from cvxspca.tables.columns import Roles, assign_roles, require_even_rows, tidy
from cvxspca.tables.grid import Grid
from cvxspca.tables.matrix import (
    from_triangle,
    is_incomplete_matrix,
    lacks_diagonal,
    looks_symmetric,
)
from cvxspca.tables.options import Options
from cvxspca.tables.table import Table
from cvxspca.tables.totals import LAST_ROWS, ends_in_totals


def interpret(source: str, grid: Grid, options: Options) -> Table:
    """Return the table that the grid holds."""
    for code in options.na:
        with suppress(ValueError):  # a code such as -999 may have been stored as a number
            grid.values[grid.values == float(code)] = np.nan
    require_even_rows(grid)
    roles = assign_roles(grid, options)
    labels = None if roles.labels is None else _labels(grid, roles.labels)
    names = [roles.names[j] for j in roles.variables]
    table = Table(
        source, "data", _take(grid.values, roles.variables), tuple(names), labels, grid.rows
    )
    matrix = None if options.kind == "data" else _as_matrix(table, grid, roles, options)
    if matrix is None:
        require_even_rows(grid, roles)
        if options.kind == "covariance":
            raise InputError(
                f"a covariance matrix is square, but it has {counted(len(grid.rows), 'row')} "
                f"and {counted(len(names), 'column')} of numbers ({listed(names)})"
            )
        if options.kind is None and is_incomplete_matrix(table.values):
            raise InputError(
                f"it begins like a covariance matrix, but has {len(grid.rows)} rows and "
                f"{len(names)} columns of numbers; if they are observations, give `kind='data'`"
            )
        table = _as_data(table, grid, options)
    return replace(matrix or table, notes=tuple(grid.notes))


def _labels(grid: Grid, j: int) -> list[str]:
    """Return a column as it was written, or else its numbers as text."""
    cells = grid.texts[j].to_pylist() if j in grid.texts else [""] * len(grid.rows)
    numbers = grid.values[:, j].tolist()
    return [
        tidy(cell) or ("" if number != number else f"{number:.15g}")
        for cell, number in zip(cells, numbers, strict=True)
    ]


def _take(values: Floats, columns: list[int]) -> Floats:
    """Return columns, without a copy if they are neighbours."""
    together = columns[-1] - columns[0] == len(columns) - 1
    return values[:, columns[0] : columns[-1] + 1] if together else values[:, columns]


def _as_matrix(table: Table, grid: Grid, roles: Roles, options: Options) -> Table | None:
    """Return the covariance matrix, if the labels, the shape or the caller say it is one."""
    n = len(table.rows)
    order = _rows_by_name(table, grid) if grid.header else None
    if order is not None:
        if unused := np.delete(table.rows, order).tolist():
            grid.notes.append(f"left out for naming no variable: row {listed(unused)}")
        square = _completed(table.values[order], grid, roles)
        return Table(table.source, "covariance", square, table.names, None, table.rows[order])
    # A variable that the caller leaves out of a matrix takes its row with it.
    columns = roles.numeric if len(roles.numeric) == n else roles.variables
    if len(columns) != n or not {*roles.variables} <= {*columns}:
        return None
    given = _take(grid.values, columns)
    square = _completed(given, grid, roles)
    if options.kind is None and not looks_symmetric(square):
        return None
    if options.kind is None and square is not given and (roles.empty or lacks_diagonal(square)):
        raise InputError(
            "it is one triangle of a matrix, and seems to lack the diagonal; add that, "
            "or give `kind='covariance'` if it is there"
        )
    keep = np.flatnonzero(np.isin(columns, roles.variables)).tolist()
    if len(keep) < n:
        square = square[np.ix_(keep, keep)]
    names = table.names
    if table.labels and not grid.header and len(set(table.labels)) == n:
        names = tuple(table.labels[i] for i in keep)
    return Table(table.source, "covariance", square, names, None, table.rows[keep])


def _completed(square: Floats, grid: Grid, roles: Roles) -> Floats:
    """Mirror a square table if it is one triangle. Otherwise its rows must all be full."""
    if (mirrored := from_triangle(square)) is None:
        require_even_rows(grid, roles)
        return square
    grid.notes.append("one triangle, mirrored")
    return mirrored


def _rows_by_name(table: Table, grid: Grid) -> list[int] | None:
    """Return each variable's row, if the row labels repeat the names of the columns."""
    if not table.labels or all(name.isdigit() for name in table.names):  # pandas counts both ways
        return None
    if len(table.labels) > 2 * len(grid.header or ()):
        return None
    position = {label.casefold(): i for i, label in enumerate(table.labels)}
    position |= {label: i for i, label in enumerate(table.labels)}
    found = [position.get(name, position.get(name.casefold())) for name in table.names]
    order = [i for i in found if i is not None]
    if len(order) == len(found):
        return order
    in_place = len(found) == len(table.labels) and all(i in (j, None) for j, i in enumerate(found))
    if len(order) >= len(table.labels) / 2 and not in_place:
        lacking = [name for name, i in zip(table.names, found, strict=True) if i is None]
        raise InputError(
            f"its rows are labelled like a covariance matrix, but there is none for "
            f"{listed(lacking)}; a triangle needs its diagonal, `ignore=NAME` leaves a column "
            "out, and `kind='data'` takes the rows for observations"
        )
    return None


def _as_data(table: Table, grid: Grid, options: Options) -> Table:
    labels = table.labels
    if options.last_row is None and grid.lengths is not None:
        last_labels, last_rows = list((labels or [])[-LAST_ROWS:]), table.rows[-LAST_ROWS:].tolist()
        if ends_in_totals(table.values, last_labels, last_rows):
            grid.notes.append(
                f"row {last_rows[-1]} ({last_labels[-1]}) sums up the others, and was left out"
            )
            labels = labels and labels[:-1]
            table = replace(table, values=table.values[:-1], labels=labels, rows=table.rows[:-1])
    if not options.transpose:
        return table
    grid.notes.append("transposed: each row of the file is a variable")
    names = tuple(labels or (f"x{i}" for i in range(len(table.rows))))
    values, rows = table.values.T, np.arange(1, len(table.names) + 1)
    return Table(table.source, "data", values, names, table.names, rows, transposed=True)
