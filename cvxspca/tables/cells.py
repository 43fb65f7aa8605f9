"""Cells of text, and the numbers that they spell."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import InputError, Remedy
from cvxspca.tables.grid import Options, doubt, require_size
from cvxspca.tables.spelling import MISSING, NUMBER, ORNAMENTS, PLAIN


class Cells:
    """Rows of any lengths. `values` has their numbers, and `words` marks other text.

    A block is an Arrow array of cells, one row after another, and the length of each row.
    """

    def __init__(self, blocks: Iterable[tuple[Any, Ints]], options: Options) -> None:
        self.options, self.mark = options, options.decimal  # None until a cell shows it
        self.values: Floats = np.empty((0, 0))
        self.words: Bools = np.empty((0, 0), bool)
        self._characters_tell = False
        texts, places, sizes, count = list[Any](), [], [], 0
        for cells, lengths in blocks:
            self.mark = self.mark or _decimal_mark(cells, options.separator)
            numbers, words = np.empty(len(cells)), np.zeros(len(cells), bool)
            plain, floats = self._plain(cells)
            numbers[plain] = floats
            numbers[~plain], words[~plain] = self._spelled(_selected(cells, ~plain))
            self.values = _extended(self.values, numbers, lengths, np.nan)
            self.words = _extended(self.words, words, lengths, False)
            # A plain number is kept as text too only where it may be a name or a label.
            kept = ~plain if count else np.ones(len(cells), bool)
            kept[(np.cumsum(lengths) - lengths)[lengths > 0]] = True
            texts.append(_selected(cells, kept).cast(pa.large_string()))
            places.append(count + np.flatnonzero(kept))
            sizes.append(lengths)
            count += len(cells)
        if not count:
            raise InputError(f"it is empty at row {options.header or 1}")
        self._texts, self._places = pa.concat_arrays(texts), np.concatenate([*places, [count]])
        self.lengths: Ints = np.concatenate(sizes)
        self._starts = np.cumsum(self.lengths) - self.lengths

    def text(self, rows: Any, columns: Any) -> list[str | None]:
        """Return part of a row or of a column, with None where no text was kept."""
        wanted = self._starts[rows] + columns
        at = np.searchsorted(self._places[:-1], wanted)
        kept = (self._places[at] == wanted) & (columns < self.lengths[rows])
        indices = pa.Array.from_buffers(pa.int64(), len(at), [_bits(kept), pa.py_buffer(at)])
        return list(self._texts.take(indices).to_pylist())

    def _plain(self, cells: Any) -> tuple[Bools, Floats]:
        """Mark and read the plain numbers, by their characters if that has sufficed so far."""
        rest = pc.ascii_ltrim(cells, f"0123456789e+-{self.mark or ''}")
        filled, other = (as_bools(pc.binary_length(x).cast(pa.bool_())) for x in (cells, rest))
        if self._characters_tell:  # the pattern takes four times as long
            with suppress(pa.ArrowInvalid):
                return filled & ~other, self._cast(_selected(cells, filled & ~other))
        plain = as_bools(_matching(cells, PLAIN[self.mark or "."]))
        self._characters_tell = np.array_equal(plain, filled & ~other)
        return plain, self._cast(_selected(cells, plain))

    def _cast(self, numbers: Any) -> Floats:
        return as_floats(pc.replace_substring(numbers, ",", ".") if self.mark == "," else numbers)

    def _spelled(self, cells: Any) -> tuple[Floats, Bools]:
        """Read numbers with thousands marks, currencies and the like, and mark the words."""
        cells = pc.utf8_trim_whitespace(cells)
        is_number = _matching(cells, NUMBER[self.mark or "."])
        is_gap = _matching(cells, "|".join(map(re.escape, {*MISSING, *self.options.na})))
        bare = pc.if_else(is_number, cells, pa.nulls(len(cells), pa.string()))
        thousands = "." if self.mark == "," else ","
        bare = pc.replace_substring_regex(bare, f"[{thousands}{ORNAMENTS}]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, "−", "-"), "%", "e-2")
        return self._cast(bare), ~as_bools(pc.or_(is_number, is_gap))


# Arrow's own ways to and from NumPy import pandas, which takes longer than most files do.
def as_floats(column: Any) -> Floats:
    """Return an Arrow array of numbers, with NaN for null."""
    column = column.cast(pa.float64(), safe=False)
    floats = np.frombuffer(column.buffers()[1], float, len(column), 8 * column.offset)
    return np.where(as_bools(column.is_null()), np.nan, floats) if column.null_count else floats


def as_bools(marks: Any) -> Bools:
    """Return the result of an Arrow test."""
    bits = np.unpackbits(np.frombuffer(marks.buffers()[1], np.uint8), bitorder="little")
    return bits[marks.offset :][: len(marks)].view(bool)


def _bits(marks: Bools) -> Any:
    return pa.py_buffer(np.packbits(marks, bitorder="little"))


def _selected(cells: Any, marks: Bools) -> Any:
    return cells.filter(pa.Array.from_buffers(pa.bool_(), len(marks), [None, _bits(marks)]))


def _matching(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _extended(table: Any, cells: Any, lengths: Ints, blank: float) -> Any:
    """Add rows in place, so that a long table is held only once."""
    top, width = len(table), max(table.shape[1], lengths.max(initial=0))
    require_size((top + len(lengths)) * width)
    if width > table.shape[1]:
        table = np.pad(table, [(0, 0), (0, width - table.shape[1])], constant_values=blank).copy()
    table.resize((top + len(lengths), width), refcheck=False)
    table[top:] = blank
    table[top:][np.arange(width) < lengths[:, None]] = cells
    return table


def _decimal_mark(cells: Any, separator: str | None) -> str | None:
    """Return the mark that the cells show, or None if they hold no number that has one."""
    marked = pc.utf8_trim_whitespace(cells.filter(pc.match_substring_regex(cells, "[.,]")))
    point, comma = _matching(marked, NUMBER["."]), _matching(marked, NUMBER[","])
    if pc.xor(point, comma).true_count:
        return "," if comma.true_count > point.true_count else "."
    if not (either := marked.filter(point).to_pylist()):
        return None
    # 1.234 is taken at face value, unless the table has the looks of grouped thousands.
    hundreds = separator not in (",", None) and _matching(cells, "-?[0-9]{3}").true_count
    if cell := next((cell for cell in either if separator == ";" or hundreds or "," in cell), None):
        cause = f"{cell!r} may have a decimal mark or a thousands mark, and no other cell tells"
        raise doubt(cause, Remedy("decimal", ","), Remedy("decimal", "."))
    return "."
