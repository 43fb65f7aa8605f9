"""Give each column its role: a variable, the row labels, or set aside with a note."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from cvxspca.base.errors import InputError
from cvxspca.base.printing import counted, listed
from cvxspca.tables.grid import Grid, quoted
from cvxspca.tables.options import Options
from cvxspca.tables.spelling import resembles_number

# What pandas and R call a column of row labels that had no name.
_UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__|\.\.\.1)?")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|rownames|nr\.?|no\.|#)|.*[a-z](ID|Id)")
_COUNTER_ROWS = 10  # fewer rows than this may count 1, 2, 3, ... by chance


@dataclass(frozen=True)
class Roles:
    """Columns by position. `numeric` also has the clean columns that the caller left out."""

    names: list[str]
    variables: list[int]
    numeric: list[int]
    labels: int | None
    empty: bool  # whether a column has a name and nothing else


def tidy(cell: str) -> str:
    """Spell a name in one way, on one line and without control characters."""
    if cell.isascii() and cell.isprintable():
        return cell.strip()
    return " ".join(re.sub(r"[\0-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", cell)).split())


def assign_roles(grid: Grid, options: Options) -> Roles:
    """Decide on every column, and add to the grid's notes whatever was not analysed."""
    given = [tidy(name) for name in grid.header or []]
    given = ["" if _UNNAMED.fullmatch(name) else name for name in given]
    given += [""] * (grid.values.shape[1] - len(given))
    empty = np.isnan(grid.values[0])  # most columns are cleared by their first row
    for j in np.flatnonzero(empty).tolist():
        empty[j] = j not in grid.words and np.isnan(grid.values[:, j]).all()
    present = [j for j in range(len(given)) if given[j] or not empty[j]] or [0]
    names = [name or f"column {j + 1}" for j, name in enumerate(given)]
    if not grid.header:
        for count, j in enumerate(j for j in present if not _is_text(grid, j)):
            names[j] = f"x{count}"
    chosen, ignored = _find(options.columns, names), _find(options.ignore, names)
    free = [j for j in present if j not in chosen and not empty[j]]
    labels = _label_column(grid, options, given, names, free, present[0])
    levels = _index_levels(grid, given, present) if labels == present[0] else []
    aside: dict[str, list[str]] = {}
    variables, numeric = [], []
    for j in present:
        unwanted = j in ignored or (chosen and j not in chosen)
        if j == labels or (j < grid.index and j not in chosen):
            continue
        if not empty[j] and j not in grid.words:
            numeric.append(j)
        if unwanted:
            aside.setdefault("left out on request", []).append(names[j])
        elif j in levels and j not in chosen:
            aside.setdefault("set aside as identifiers", []).append(names[j])
        elif reason := _reason_to_omit(grid, j, names[j], bool(empty[j]), j in chosen):
            aside.setdefault(f"set aside as {reason}", []).append(names[j])
        else:
            variables.append(j)
    if labels is not None:
        name = repr(given[labels]) if given[labels] else f"column {labels + 1}"
        grid.notes.append(f"row labels from {name}")
    grid.notes += [f"{reason}: {listed(columns)}" for reason, columns in aside.items()]
    _require_variables(grid, [names[j] for j in variables], variables)
    if variables[0] == present[0] and not chosen and _counts(grid, present[0]):
        grid.notes.append(
            f"{names[present[0]]!r} rises by 1 in each row and was analysed; "
            f"`labels={names[present[0]]!r}` makes it the row labels"
        )
    return Roles(names, variables, numeric, labels, bool(empty[present].any()))


def _find(wanted: tuple[str, ...], names: list[str]) -> set[int]:
    position = {name: j for j, name in enumerate(names)}
    for name in wanted:
        if tidy(name) not in position:
            raise InputError(f"it has no column {name!r}, only {listed(names)}")
    return {position[tidy(name)] for name in wanted}


def _label_column(
    grid: Grid, options: Options, given: list[str], names: list[str], free: list[int], first: int
) -> int | None:
    if options.labels is not None:
        return None if options.labels is False else _find((options.labels,), names).pop()
    if first in free and len(free) + len(options.columns) > 1:
        unnamed = grid.header is not None and not given[first]
        numbered = _counts(grid, first) and grid.values[0, first] in (0, 1)
        if unnamed or grid.index or numbered or _is_identifier(grid, first, given[first]):
            return first
    texts = (j for j in free if j in grid.texts and _is_text(grid, j))
    return next((j for j in texts if j == first or _is_distinct(grid, j)), None)


def _index_levels(grid: Grid, given: list[str], present: list[int]) -> list[int]:
    """Return the nameless columns of whole numbers that pandas writes before the named ones."""
    leading = list(takewhile(lambda j: not given[j], present))
    if len(leading) == len(present):
        return []
    return [j for j in leading if j not in grid.words and not (grid.values[:, j] % 1 > 0).any()]


def _is_distinct(grid: Grid, j: int) -> bool:
    return len(grid.texts[j].unique()) == len(grid.rows)


def _counts(grid: Grid, j: int) -> bool:
    column = grid.values[:, j]
    is_likely = len(column) >= _COUNTER_ROWS and column[1] - column[0] == 1
    return bool(is_likely and (np.diff(column) == 1).all())


def _is_identifier(grid: Grid, j: int, name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and not (grid.values[:, j] % 1 > 0).any()


def _is_text(grid: Grid, j: int) -> bool:
    """Tell text from measurements of which many are written as "n.d." or "<0.01"."""
    words = grid.words.get(j)
    if words is None or resembles_number(words.first):
        return False
    numbers = np.count_nonzero(~np.isnan(grid.values[:, j]))
    return bool(words.count > numbers * (1 if j == 0 else 10))


def _reason_to_omit(grid: Grid, j: int, name: str, empty: bool, chosen: bool) -> str | None:
    if empty and chosen:
        raise InputError(f"column {name!r} is empty")
    if not chosen:
        if empty or _is_text(grid, j):
            return "empty" if empty else "text"
        if _is_identifier(grid, j, name) or (name == f"column {j + 1}" and _counts(grid, j)):
            return "identifiers"
    if words := grid.words.get(j):
        others = f" (one of {words.count:,} such cells)" if words.count > 1 else ""
        last = words.row == grid.rows[-1]
        raise InputError(
            f"row {words.row}, column {name!r}: {quoted(words.first)} is not a number{others}; "
            f"mend it, mark it as missing with `na={quoted(words.first)}`, "
            + (f"end the table with `last_row={words.row - 1}`, " if last else "")
            + f"or leave the column out with `ignore={name!r}`"
        )
    return None


def _require_variables(grid: Grid, names: list[str], variables: list[int]) -> None:
    if not names:
        raise InputError(f"no column of numbers is left ({'; '.join(grid.notes)})")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        places = [j + 1 for j, other in zip(variables, names, strict=True) if other == name]
        raise InputError(f"columns {listed(places)} are all called {name!r}; rename them")


def require_even_rows(grid: Grid, roles: Roles | None = None) -> None:
    """Refuse a row with more cells than the header or, given the roles, too few for them."""
    if grid.lengths is None:
        return
    if roles is None:
        width = len(grid.header) if grid.header else grid.values.shape[1]
        beyond = grid.rows[~np.isnan(grid.values[:, width:]).all(axis=1)][:1].tolist()
        beyond += [words.row for j, words in grid.words.items() if j >= width]
        wrong = grid.rows == min(beyond, default=0)
    else:
        named = [j for j, name in enumerate(grid.header or []) if name and j not in grid.words]
        width = max(named + roles.variables) + 1
        wrong = grid.lengths < width
    if wrong.any():
        i = wrong.argmax()
        model = "the header" if grid.header else f"row {grid.rows[grid.lengths.argmax()]}"
        raise InputError(
            f"row {grid.rows[i]} has {counted(grid.lengths[i], 'cell')}, but {model} has "
            f"{len(grid.header) if grid.header else grid.lengths.max()}"
        )
