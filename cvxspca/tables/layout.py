"""Find the header and the first row of data among the top rows of a table."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cvxspca.base.arrays import Bools
from cvxspca.base.errors import InputError
from cvxspca.base.printing import listed
from cvxspca.tables.grid import quoted
from cvxspca.tables.options import Options
from cvxspca.tables.spelling import MISSING, is_number

HEAD_ROWS = 200
_HEAD_COLUMNS = 200


@dataclass(frozen=True)
class Layout:
    """Where the data starts, what its columns are called, and which of them hold text."""

    first_row: int
    header: list[str] | None
    text_columns: list[int]
    first_column: int  # the first that is not empty
    label_columns: set[int]  # those that may turn out to be the row labels
    notes: list[str]


class _Head:
    """The top rows that are not empty, with each cell classed as a number, a word or neither."""

    def __init__(self, rows: list[list[str]], options: Options) -> None:
        stripped = (list(map(str.strip, row)) for row in rows)
        filled = {at: row for at, row in enumerate(stripped, options.top) if any(row)}
        if not filled:
            raise InputError(
                f"it is empty from row {options.top}" if options.header else "it is empty"
            )
        self.at, self.rows = list(filled), list(filled.values())
        shape = len(self.rows), min(max(map(len, self.rows)), _HEAD_COLUMNS)
        self.number, self.word = np.zeros((2, *shape), bool)
        for i, row in enumerate(self.rows):
            for j, cell in enumerate(row[:_HEAD_COLUMNS]):
                if cell not in MISSING and cell not in options.na:
                    (self.number if is_number(cell) else self.word)[i, j] = True
        if not self.number.any():
            raise InputError(
                f"it has no numbers down to row {self.at[-1]}, "
                f"which begins with {quoted(self.rows[-1][0])}"
            )
        body = self.number.any(axis=1)
        self.numeric: Bools = self.number.sum(axis=0) > self.word[body].sum(axis=0)

    def share(self, cells: Bools) -> Bools:
        """Mark the rows in which most of the numeric columns hold such a cell."""
        return np.asarray(2 * cells[:, self.numeric].sum(axis=1) > self.numeric.sum())

    def names(self, i: int) -> list[str]:
        """Return row i as a header, in line with the rows below it."""
        names = list(self.rows[i])
        if names[0] == "#":  # as numpy.savetxt writes it
            del names[0]
        elif names[0].startswith("# "):
            names[0] = names[0][2:]
        body = [k for k in range(i + 1, len(self.rows)) if self.number[k].any()]
        if not body or not names:
            return names
        # R writes no name above its row labels.
        rows = [self.rows[k] for k in body]
        longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows)
        row_numbers = {row[0] for row in rows if row[0].isdigit()}
        labelled = not self.numeric[0] or len(row_numbers) == len(rows)
        triangle = self.word[body[0], 0] and rows[0][0] == names[0]
        return ["", *names] if (longer and labelled) or triangle else names

    def names_every_column(self, i: int) -> bool:
        """Whether row i gives each numeric column a name of its own, and is no wider than that."""
        names = self.names(i)
        needed = [names[j] if j < len(names) else "" for j in np.flatnonzero(self.numeric)[1:]]
        fits = len(names) <= max(map(len, self.rows[i + 1 :]), default=0)
        return fits and all(needed) and len(set(needed)) == len(needed)


def find_layout(rows: list[list[str]], options: Options) -> Layout:
    """Work out the layout from the rows that begin at `options.top`."""
    head = _Head(rows, options)
    if options.header:
        if head.at[0] != options.header:
            raise InputError(f"row {options.header} is empty, so it cannot be the header")
        header: int | None = 0
    else:
        header = None if options.header is False else _find_header(head)
    start = _first_data(head, header)
    if header is None and options.header is None and _is_numeric_header(head, start):
        header, start = start, _first_data(head, start)
    notes = []
    if skipped := [*range(1, options.top), *(head.at[i] for i in range(start) if i != header)]:
        notes.append(f"skipped above the data: row {listed(skipped)}")
    if header is None:
        notes.append(f"no header: row {head.at[start]} is the first row of numbers")
    elif head.share(head.number)[header]:
        notes.append(f"the numbers in row {head.at[header]} are the names of the columns")
    words, numbers = head.word[start:].sum(axis=0), head.number[start:].sum(axis=0)
    names = None if header is None else head.names(header)
    texts, first = np.flatnonzero(words > numbers).tolist(), int(np.argmax(words + numbers > 0))
    asked = (j for j, name in enumerate(names or []) if name == options.labels)
    return Layout(head.at[start], names, texts, first, {first, *texts[:1], *asked}, notes)


def _find_header(head: _Head) -> int | None:
    """Choose among the rows of words that lie above the first full row of numbers."""
    full = head.share(head.number)
    end = full.argmax() if full.any() else head.number.sum(axis=1).argmax()
    # Of two columns, one may be row labels with no name.
    half = 2 * head.word[:, head.numeric].sum(axis=1) == head.numeric.sum()
    half &= ~head.number.any(axis=1) & (np.array([*map(len, head.rows)]) >= head.numeric.sum())
    wordy: list[int] = np.flatnonzero((head.share(head.word) | half)[:end]).tolist()
    if end and not wordy and _names_one_variable(head, int(end) - 1):
        return int(end) - 1
    complete = [i for i in wordy if head.names_every_column(i)]
    if len(complete) > 1:  # a title or a comment is set off from the table
        complete = [i for i in complete[:-1] if not _is_set_off(head, i)] + complete[-1:]
    if len(complete) > 1:
        first, second = (head.at[i] for i in complete[-2:])
        raise InputError(
            f"rows {first} and {second} could each be the header; "
            f"give `header={first}` or `header={second}`"
        )
    return (complete or wordy)[-1] if wordy else None


def _names_one_variable(head: _Head, i: int) -> bool:
    """Whether row i is one name above row labels and a single column, as R writes them."""
    name, *rest = head.rows[i]
    if rest or " " in name or _is_set_off(head, i) or len(head.names(i)) != 2:
        return False
    first = [row[0] for row in head.rows[i + 1 :]]
    if not head.numeric[0] or first == [str(n + 1) for n in range(len(first))]:
        return True
    raise InputError(
        f"row {head.at[i]} ({name}) could be a title, or the name of one variable beside row "
        f"numbers; give `header={head.at[i]}` or `header=False`"
    )


def _is_set_off(head: _Head, i: int) -> bool:
    return head.at[i + 1] > head.at[i] + 1 or head.rows[i][0].startswith(("#", "`"))


def _first_data(head: _Head, header: int | None) -> int:
    """Return the first row of numbers below the header, passing over titles and units."""
    data = np.asarray(head.number.any(axis=1))
    if header is None:
        filled = (head.number | head.word).sum(axis=1)
        as_wide = filled == np.median(filled)
        data &= head.share(head.number) | as_wide | ~head.word[:, head.numeric].any(axis=1)
    else:
        data[: header + 1] = False
    if not data.any():
        raise InputError(f"no row of numbers follows row {head.at[header or 0]}")
    return int(data.argmax())


def _is_numeric_header(head: _Head, i: int) -> bool:
    """Whether the first row of numbers names the columns, as years or 0, 1, 2, ... do."""
    if not head.number[i + 1 :].any():
        return False
    row, at = head.rows[i], head.at[i]
    corner = int(np.argmax((head.number | head.word)[i + 1 :].any(axis=0)))
    cells = [row[j] for j in np.flatnonzero(head.number[i])]
    whole = all(cell.isdecimal() for cell in cells)
    steps = _steps(cells)
    counts = whole and set(steps) == {1}
    below = [later[corner] for later in head.rows[i + 1 :] if len(later) > corner]
    labelled = not head.numeric[corner] or set(_steps(below)) == {1}
    if labelled and (row[corner] == "" or (counts and len(head.names(i)) > len(row))):
        return True
    numbers = (head.rows[k][j] for k, j in np.argwhere(head.number) if k > i)
    unlike = whole and np.mean([cell.lstrip("-").isdecimal() for cell in numbers]) < 0.5
    from_zero = counts and cells[0] == "0"  # as pandas names its columns
    square = len(cells) == len(below) > 2  # journals number the columns of a correlation matrix
    if from_zero and (unlike or len(cells) > 4):
        return True
    if counts and head.word[i, corner] and (unlike or square):
        return True
    ordered = len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)
    even = ordered and len(steps) > 2 and np.ptp(steps) <= 0.05 * abs(steps[0])
    lone_zero = row == ["0"] and unlike  # as pandas names a Series
    if even or (ordered and unlike) or from_zero or lone_zero or head.word[i, head.numeric].any():
        raise InputError(
            f"row {at} ({listed(row)}) could be names or data; give `header={at}` or `header=False`"
        )
    return False


def _steps(cells: list[str]) -> list[float]:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []
    return [later - earlier for earlier, later in pairwise(numbers)]
