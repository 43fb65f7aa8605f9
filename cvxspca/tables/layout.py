"""Find the header among the top rows of a text file or a sheet, and gather the rows below it."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import InputError, Remedy
from cvxspca.base.printing import counted, listed
from cvxspca.tables.cells import CellReader
from cvxspca.tables.grid import MAX_CELLS, Grid, Options, doubt, require_size
from cvxspca.tables.spelling import is_number, tidy

HEAD = 200  # the rows and the columns that decide the layout
_DASHES = ["-", "–", "—"]
_MARKED = re.compile(r"-?\d*[.,](\d\d?|\d{4,})")  # not a mark of thousands
Block: TypeAlias = tuple[Floats, dict[int, Any], Ints]  # numbers, text columns, lengths of rows


class Layout:
    """The top rows that are not empty, and what they say about the rest."""

    def __init__(self, rows: list[list[str]], options: Options, separator: str | None) -> None:
        self.options, self.reader = options, CellReader(options, separator)
        top = options.header or 1
        stripped = enumerate((list(map(str.strip, row)) for row in rows), top)
        filled = {at: row for at, row in stripped if any(row)}
        if not filled or (options.header and top not in filled):
            raise InputError(f"it is empty{f' at row {top}' if options.header else ''}")
        self.at, self.rows = list(filled), list(filled.values())
        cells = np.array([(row + [""] * HEAD)[:HEAD] for row in self.rows], object)
        cells = cells[:, : max(map(len, self.rows))]
        self.dashes = _has_dashes_for_ones(cells) and not options.na
        cells[np.isin(cells, _DASHES) & self.dashes] = "1"
        present = ~np.isin(cells, self.reader.missing)
        self.number: Bools = present & np.frompyfunc(is_number, 1, 1)(cells).astype(bool)
        self.word, self.data = present & ~self.number, self.number.any(axis=1)
        if not self.data.any():
            raise InputError(f"it has no numbers down to row {self.at[-1]}")
        self.numeric = self.number.sum(axis=0) > self.word[self.data].sum(axis=0)
        header = 0 if options.header else None if options.header is False else self._header()
        start = self._start(header)
        if header is None and options.header is None and self._numbers_are_names(start):
            header, start = start, self._start(start)
        self.first_row, self.names = self.at[start], None if header is None else self._names(header)
        self.notes = []
        if skipped := [*range(1, top), *(self.at[i] for i in range(start) if i != header)]:
            self.notes.append(f"skipped above the data: row {listed(skipped)}")
        if header is None:
            self.notes.append(f"no header: row {self.first_row} is the first row of numbers")
        elif self._mostly(self.number)[header]:
            self.notes.append(f"the numbers in row {self.at[header]} are the names of the columns")
        words, numbers = self.word[start:].sum(axis=0), self.number[start:].sum(axis=0)
        self.texts = np.flatnonzero(words > numbers).tolist()
        self.corner = int(np.argmax(words + numbers > 0))
        marked = [c for c in cells[start:, self.numeric].ravel() if _MARKED.fullmatch(c)]
        if marked and len({"," in cell for cell in marked}) == 1:
            self.reader.decimal = options.decimal or ("," if "," in marked[0] else ".")
        wanted = {options.labels, *options.aside}
        asked = (j for j, name in enumerate(self.names or []) if tidy(name) in wanted)
        self.kept = {self.corner, *self.texts[: None if options.aside else 1], *asked}

    def _mostly(self, cells: Bools) -> Bools:
        """Mark the rows in which most of the numeric columns hold such a cell."""
        return np.asarray(2 * cells[:, self.numeric].sum(axis=1) > self.numeric.sum())

    def _names(self, i: int) -> list[str]:
        """Return row i as a header, in line with the rows below it."""
        first, *rest = self.rows[i]
        names = rest if first == "#" and rest else [first.removeprefix("# "), *rest]  # savetxt
        body = [self.rows[k] for k in np.flatnonzero(self.data) if k > i]
        # R writes no name above its row labels.
        longer = {len(row) for row in body} == {len(names) + 1} and any(row[-1] for row in body)
        numbered = len({row[0] for row in body if row[0].isdigit()}) == len(body)
        triangle = body and body[0][0] == names[0] != "" and not is_number(names[0])
        return ["", *names] if triangle or (longer and (numbered or not self.numeric[0])) else names

    def _header(self) -> int | None:
        """Choose among the rows of words that lie above the first full row of numbers."""
        full = self._mostly(self.number)
        end = int(full.argmax() if full.any() else self.number.sum(axis=1).argmax())
        columns, words = np.flatnonzero(self.numeric), self.word[:, self.numeric].sum(axis=1)
        half = (2 * words == len(columns)) & ~self.data  # one of two columns may have no name
        wordy = [i for i in range(end) if self._mostly(self.word)[i]]
        wordy += [i for i in range(end) if half[i] and len(self.rows[i]) >= len(columns)]
        close = [
            self.at[i + 1] == self.at[i] + 1 and self.rows[i][0][:1] != "#" for i in range(end)
        ]
        if not wordy and end and close[-1] and not self.data[end - 1]:  # a title, or a short header
            row, names = self.rows[end - 1], self._names(end - 1)
            counting = [later[0] for later in self.rows[end : end + 3]] == ["1", "2", "3"]
            lone = len(row) < len(names) == 2 and " " not in row[0]
            if lone and (counting or not self.numeric[0]):
                return end - 1
            if lone or (all(row) and 1 < len(row) < len(self.rows[end]) and self.word[end, 0]):
                raise self._unsure(end - 1, "could be a title, or a header that lacks a name")

        def is_complete(i: int) -> bool:
            names = self._names(i)
            own = {names[j] for j in columns[1:] if j < len(names)} - {""}
            return len(own) >= len(columns) - 1 and len(names) <= max(map(len, self.rows[i + 1 :]))

        *above, last = sorted(filter(is_complete, wordy)) or [max(wordy, default=-1)]
        if not (rivals := [i for i in above if close[i]]):
            return last if wordy else None
        if (self.word[rivals[-1]] > self.word[last]).any() and not rivals[1:]:  # names, then units
            return rivals[-1]
        pair = self.at[rivals[-1]], self.at[last]
        cause = f"rows {pair[0]} and {pair[1]} could each be the header"
        raise doubt(cause, *(Remedy("header", at) for at in pair))

    def _start(self, header: int | None) -> int:
        """Return the first row of numbers below the header, passing over titles and units."""
        data, filled = self.data.copy(), (self.number | self.word).sum(axis=1)
        if header is None:
            wordless = ~self.word[:, self.numeric].any(axis=1)
            data &= self._mostly(self.number) | (filled == np.median(filled)) | wordless
        else:  # pandas ends a header of several rows with the lone name of the row labels
            last = next((i for i in range(header + 1, len(data)) if self.rows[i][0]), header)
            lone = filled[last] == 1 and not data[last] and not self.rows[header][0]
            lone = lone and data[last + 1 :].any() and all(r[0] for r in self.rows[last:])
            data[: (last if lone else header) + 1] = False
        if not data.any():
            raise InputError(f"no row of numbers follows row {self.at[header or 0]}")
        return int(data.argmax())

    def _numbers_are_names(self, i: int) -> bool:
        """Whether the first row of numbers names the columns, as years or 0, 1, 2, ... do."""
        if not self.data[i + 1 :].any():
            return False
        values = np.full(self.number.shape, np.nan)
        for k, j in np.argwhere(self.number):
            values[k, j] = _roughly(self.rows[k][j])
        row, top, rest = self.rows[i], values[i, self.number[i]], values[i + 1 :]
        corner, steps = int((self.number | self.word)[i + 1 :].any(axis=0).argmax()), np.diff(top)
        whole = all(row[j].isdecimal() for j in np.flatnonzero(self.number[i]))
        below = [self.rows[k][j] for k, j in np.argwhere(self.number) if k > i]
        unlike = whole and np.mean([cell.lstrip("-").isdecimal() for cell in below]) < 0.5
        counts = whole and set(steps) == {1}
        labelled = not self.numeric[corner] or set(np.diff(rest[:, corner])) == {1}
        if labelled and (row[corner] == "" or (counts and len(self._names(i)) > len(row))):
            return True
        if counts and top[0] == 0 and (unlike or len(top) > 4):  # as pandas names its columns
            return True
        if (
            counts
            and self.word[i, corner]
            and (unlike or 2 < len(top) <= len(rest) <= len(top) + 3)
        ):
            return True
        ordered = len(steps) > 1 and (min(steps) > 0 or max(steps) < 0)
        even = ordered and len(steps) > 2 and np.ptp(steps) <= 0.05 * abs(steps[0])
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        far = (abs(values[i] - (low + high) / 2) > 2 * (high - low)).sum() > max(1, len(top) / 2)
        misfit = (unlike and (ordered or row == ["0"])) or (whole and far and len(rest) > 5)
        if even or misfit or (counts and top[0] == 0) or self.word[i, self.numeric].any():
            raise self._unsure(i, "could be names or data")
        return False

    def _unsure(self, i: int, cause: str) -> InputError:
        place = f"row {self.at[i]} ({listed(self.rows[i])})"
        return doubt(f"{place} {cause}", Remedy("header", self.at[i]), header=False)

    def gather(self, blocks: Iterable[Block], height: int) -> Grid:
        """Read about `height` rows from `first_row` on, leaving out those with no data."""
        values, row, used = np.empty((0, len(self.names or ()))), self.first_row, 0
        texts: dict[int, list[Any]] = {j: [] for j in self.kept}
        rows, lengths, remarks, empty = [], [], [], []
        for part, cells, length in blocks:
            if self.dashes:
                cells = {
                    j: pc.replace_substring_regex(c, "^ *[-–—] *$", "1") for j, c in cells.items()
                }
            wordy, at = self.reader.read(cells, part, self.texts), np.arange(row, row + len(part))
            row += len(part)
            wanted = (at <= (self.options.last_row or row)) & ~np.isin(at, self.options.skip_rows)
            # Words among the numbers are data, if bad. A word in the first column is a footnote.
            numeric = sorted(set(range(part.shape[1])) - {*self.texts})
            numeric = [j for j in numeric if j in cells and (j != self.corner or not numeric[1:])]
            keep = wanted & (~np.isnan(part).all(axis=1) | wordy[:, numeric].any(axis=1))
            remark = wordy[wanted & ~keep].any(axis=1)
            remarks += at[wanted & ~keep][remark].tolist()
            empty += at[wanted & ~keep][~remark].tolist()
            self.reader.count(cells, wordy & keep[:, None], at)
            for j, chunks in texts.items():
                column = cells[j] if j in cells else pa.nulls(len(part), pa.string())
                chunks.append(column if keep.all() else column.filter(keep))
            rows.append(at[keep])
            lengths.append(length[keep])
            values = _appended(values, used, part if keep.all() else part[keep], height)
            used += len(rows[-1])
            if row > (self.options.last_row or row):
                break
        if not used:
            raise InputError("it has no rows of numbers")
        grid = Grid(values[:used], np.concatenate(rows), self.names, self.notes, self.reader.words)
        grid.texts = {j: pa.chunked_array(chunks) for j, chunks in texts.items()}
        grid.lengths = np.concatenate(lengths)
        for note, which in (
            ("for having no numbers", remarks),
            ("on request", self.options.skip_rows),
        ):
            grid.notes += [f"skipped {note}: row {listed(which)}"] * bool(which)
        if inside := sum(at < grid.rows[-1] for at in empty):
            grid.notes.append(f"skipped {counted(inside, 'empty row')}")
        return grid


def _has_dashes_for_ones(cells: Any) -> bool:
    """Whether it is a correlation matrix with dashes on its diagonal, as journals print it."""
    i, j = np.nonzero(np.isin(cells, _DASHES))
    if len(i) < max(3, len(cells) - 8) or not (np.diff([i, j]) == 1).all():
        return False
    return not any(abs(_roughly(cell)) > 1 for cell in cells[np.ix_(i, j)].ravel())


def _roughly(number: str) -> float:
    """Read a number before the decimal mark is known."""
    match = re.search(r"-?\d*[.,]?\d+([eE][-+]?\d+)?", number)
    return float(match[0].replace(",", ".")) if match else np.nan


def _appended(values: Floats, used: int, part: Floats, height: int) -> Floats:
    """Write rows below the used ones. Spare rows take no memory until they are written."""
    end, width = used + len(part), max(values.shape[1], part.shape[1])
    if end > len(values) or width > values.shape[1]:
        require_size(end * width)
        room = max(end, min(max(2 * end, height + height // 4), MAX_CELLS // max(width, 1)))
        old, values = values[:used], np.empty((room, width))
        values[:used, : old.shape[1]], values[:used, old.shape[1] :] = old, np.nan
    values[used:end, : part.shape[1]], values[used:end, part.shape[1] :] = part, np.nan
    return values
