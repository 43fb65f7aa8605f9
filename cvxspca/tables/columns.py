"""Give each column its role: a variable, the row labels, or set aside with a note."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from cvxspca.base.errors import InputError, Message, Remedy
from cvxspca.base.printing import counted, listed
from cvxspca.tables.grid import Grid, Options, doubt
from cvxspca.tables.spelling import resembles_number, tidy

# What pandas and R call a column of row labels that had no name.
_UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__|\.\.\.1)?")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|rownames|nr\.?|no\.|#)|.*[a-z](ID|Id)")


def assign_roles(grid: Grid, options: Options) -> None:
    """Give the grid its names, labels and variables, and a note on each other column."""
    given = ["" if _UNNAMED.fullmatch(name) else name for name in map(tidy, grid.header or [])]
    given += [""] * (grid.values.shape[1] - len(given))
    # A margin has neither names nor cells.
    kinds = {j: "" if grid.pure else _kind(grid, j, given) for j in range(len(given))}
    grid.kinds = kinds = {j: kind for j, kind in kinds.items() if given[j] or kind != "empty"}
    names = [name or f"column {j + 1}" for j, name in enumerate(given)]
    for count, j in enumerate(j for j in kinds if not grid.header and kinds[j] != "text"):
        names[j] = f"x{count}"
    if grid.header and (extra := [j for j in kinds if j >= len(grid.header)]):
        filled = grid.rows[~np.isnan(grid.values[:, extra]).all(axis=1)][:1].tolist()
        raise uneven(grid, min(filled + [grid.words[j].row for j in extra if j in grid.words]))
    grid.names = names = numbered(names) if options.repeated == "number" else names
    chosen, aside = find(options.columns, names), set()
    if not options.transpose:
        chosen = chosen or find(options.variables, names)
        aside = find([name for name in options.aside if name not in grid.aside], names)
    for j in aside:
        grid.aside[names[j]] = np.array(_text(grid, j) if j in grid.words else grid.values[:, j])
    unwanted = find(options.ignore, names) | ((kinds.keys() if chosen else aside) - chosen)
    if (label := _label_column(grid, options, given, chosen, unwanted)) is not None:
        grid.labels = _text(grid, label)
        name = repr(names[label]) if given[label] else f"column {label + 1}"
        grid.notes.append(f"row labels from {name}")
        kinds[label] = "labels"
    omitted = dict[str, list[str]]()
    for j, kind in kinds.items():
        if j == label or (j < grid.index and j not in chosen):
            continue
        if j in unwanted or (kind and j not in chosen):
            unused = "not needed" if options.variables else "left out on request"
            reason = unused if j in unwanted else f"set aside as {kind}"
            omitted.setdefault(reason, []).append(names[j])
        elif j in grid.words:
            raise _not_a_number(grid, j)
        else:
            grid.variables.append(j)
    grid.notes += [f"{reason}: {listed(which)}" for reason, which in omitted.items()]
    if not grid.variables:
        raise InputError(f"no column of numbers is left ({'; '.join(grid.notes)})")
    if (j := grid.variables[0]) == min(kinds) and not (chosen or grid.pure) and _counts(grid, j):
        start = f"{names[j]!r} rises by 1 in each row and was analysed; "
        grid.notes.append(Message(start, Remedy("labels", names[j]), " makes it the row labels"))


def find(wanted: Sequence[str], names: Sequence[str]) -> set[int]:
    """Return the positions of these names, which must all be there."""
    tidied = set(map(tidy, wanted))
    if absent := sorted(tidied.difference(names)):
        raise InputError(
            f"it has no column {listed(list(map(repr, absent)))}, only {listed(names)}"
        )
    return {j for j, name in enumerate(names) if name in tidied}


def numbered(names: Sequence[str]) -> list[str]:
    """Return a, a.1, a.2 for a, a, a."""
    seen, result = Counter[str](), []
    for name in names:
        result.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return result


def uneven(grid: Grid, row: int) -> InputError:
    """Return the error for a row with too few or too many cells."""
    lengths = dict(zip(grid.rows.tolist(), grid.lengths.tolist(), strict=True))
    usual = next((at for at in lengths if lengths[at] != lengths[row]), row)
    model = (
        f"the header has {len(grid.header)}" if grid.header else f"row {usual} has {lengths[usual]}"
    )
    return InputError(f"row {row} has {counted(lengths[row], 'cell')}, but {model}")


def _not_a_number(grid: Grid, j: int) -> InputError:
    row, (word, *_), count = astuple(grid.words[j])
    cause = f"row {row}, column {grid.names[j]!r}: {word[:40]!r} is not a number"
    cause += f" (one of {count:,} such cells)" if count > 1 else ""
    if grid.lengths is not None and grid.lengths[grid.rows == row] > np.median(grid.lengths):
        return uneven(grid, row)
    last = (
        [Remedy("last_row", row - 1)] if grid.lengths is not None and row == grid.rows[-1] else []
    )
    return doubt(cause, *last, na=word[:40], ignore=grid.names[j])


def _text(grid: Grid, j: int) -> list[str]:
    """Return a column as it was written, or else its numbers as text."""
    cells = grid.texts[j].to_pylist() if j in grid.texts else [""] * len(grid.rows)
    pairs = zip(cells, grid.values[:, j].tolist(), strict=True)
    return [tidy(cell or "") or ("" if x != x else f"{x:.15g}") for cell, x in pairs]


def _counts(grid: Grid, j: int) -> bool:
    """Whether a column rises by 1, for longer than it would by chance."""
    column = grid.values[:, j]
    return bool(len(column) >= 10 and column[1] - column[0] == 1 and (np.diff(column) == 1).all())


def _kind(grid: Grid, j: int, given: list[str]) -> str:
    """Return what a column holds if that is not measurements, and else ""."""
    column = grid.values[:, j]
    if words := grid.words.get(j):
        numbers = column[~np.isnan(column)]
        flawed = list(map(resembles_number, words.kinds))
        # Measurements have many numbers and a few codes such as "n.d."; categories do not.
        varied = len(words.kinds) >= len(np.unique(numbers)) and 4 * words.count >= len(numbers)
        many = words.count > len(numbers) * (10 if j else 1)
        if (varied or many) and not (flawed[0] and np.mean(flawed) > 0.5):
            return "text"
    elif np.isnan(column[0]) and np.isnan(column).all():
        return "empty"
    nameless = grid.header and not given[j]
    level = nameless and not words and not any(given[:j]) and any(given)  # of a pandas index
    if level or _IDENTIFIER.fullmatch(given[j]) or (nameless and _counts(grid, j)):
        return "" if (column % 1 > 0).any() else "identifiers"
    return ""


def _label_column(
    grid: Grid, options: Options, given: list[str], chosen: set[int], unwanted: set[int]
) -> int | None:
    if options.labels is not None or grid.pure:
        return min(find([options.labels], grid.names)) if options.labels else None
    j, kinds, n = min(grid.kinds, default=0), grid.kinds, len(grid.rows)
    if j not in chosen and sum(kind != "empty" for kind in kinds.values()) > 1:
        counter = _counts(grid, j) and grid.values[0, j] in (0, 1)
        marked = kinds[j] or grid.index or (grid.header and not given[j])
        if kinds[j] != "empty" and (marked or counter):
            return j
        if grid.header and j not in unwanted and _could_be_names(grid, j, options.transpose):
            cause = f"column {given[j]!r} holds distinct whole numbers, and could be names or data"
            raise doubt(cause, Remedy("labels", given[j]), labels=False)
    texts = (j for j in sorted(grid.texts.keys() - chosen) if kinds.get(j) == "text")
    return next((j for j in texts if len(grid.texts[j].unique()) == n), None)


def _could_be_names(grid: Grid, j: int, transpose: bool) -> bool:
    """Whether a first column holds distinct whole numbers that do not fit the rest."""
    column, rest = grid.values[:1000, j], grid.values[:1000, j + 1 :]
    if (column % 1).any() or len(np.unique(column)) < max(3, len(column)):
        return False
    if transpose and "text" not in grid.kinds.values():  # the variables would have no names
        return True
    # Case numbers have one length, dwarf the measurements, and are not round as amounts are.
    alike = len(column) >= 10 and np.ptp(np.log10(column.clip(1)) // 1) == 0
    large = column.min() > 100 * np.nanmax(abs(rest), initial=100)
    return bool(alike and large and (column % 10 > 0).mean() > 0.5)
