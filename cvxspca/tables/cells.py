"""Turn blocks of text cells into numbers, with Arrow's compiled string functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.tables.options import Options, require_size
from cvxspca.tables.spelling import CURRENCIES, GROUPING, MISSING, NUMBER

_SWAP_MARKS = bytes.maketrans(b".,", b",.")


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table, padded to one width and stored column after column."""

    cells: Any  # Arrow strings
    columns: Ints  # those that `cells` holds, rising
    lengths: Ints  # the cells of each row before padding
    typed: Floats | None = None  # for all columns: what is a number already, and NaN elsewhere

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], typed: Floats | None = None) -> Self:
        """Pad and store rows."""
        lengths = np.array([len(row) for row in rows], np.int64)
        require_size(len(rows) * lengths.max())
        cells = list(chain.from_iterable(zip_longest(*rows, fillvalue="")))
        return cls(pa.array(cells, pa.string()), np.arange(lengths.max()), lengths, typed)

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.lengths)

    def column(self, j: int) -> Any:
        """Return one column's cells, which are empty past the block's width."""
        if j not in self.columns:
            return pa.repeat("", self.height)
        return self.cells.slice(self.columns.searchsorted(j) * self.height, self.height)

    def select(self, chosen: Bools) -> Any:
        """Return the cells of some of `columns`."""
        return self.cells if chosen.all() else self.cells.filter(np.repeat(chosen, self.height))


class NumberReader:
    """Read the blocks of one table, all with the same decimal mark."""

    def __init__(self, options: Options, separator: str | None, text_columns: list[int]) -> None:
        self.decimal = options.decimal  # None until a cell shows it
        self.missing = sorted({*MISSING, *options.na})
        self.irregular = set(text_columns)  # columns known to hold more than bare numbers
        self._text_columns = text_columns
        self._separator = separator

    def read(self, block: Block) -> tuple[Floats, Bools]:
        """Return the numbers, and where the cells are words, each with one row a column."""
        numbers, wordy = self._read_cells(block)
        if block.typed is None:
            return numbers, wordy
        values, words = block.typed, np.zeros(block.typed.shape, bool)
        values[block.columns] = np.where(np.isnan(numbers), values[block.columns], numbers)
        words[block.columns] = wordy
        return values, words

    def _read_cells(self, block: Block) -> tuple[Floats, Bools]:
        shape = len(block.columns), block.height
        values, words = np.empty(shape), np.zeros(shape, bool)
        numeric = ~np.isin(block.columns, self._text_columns)
        if self.decimal is None and numeric.any():
            self.decimal = self._decimal_mark(block.select(numeric))
        hard = np.isin(block.columns, list(self.irregular))
        if not hard.all():
            try:
                values[~hard] = self._plain(block.select(~hard)).reshape(-1, block.height)
            except pa.ArrowInvalid:
                hard[:] = True
        if hard.any():
            parts = (part.reshape(-1, block.height) for part in self._spelled(block.select(hard)))
            values[hard], words[hard], altered = parts
            odd = words[hard].any(axis=1) | altered.any(axis=1)
            self.irregular.update(block.columns[hard][odd].tolist())
        return values, words

    def _plain(self, cells: Any) -> Floats:
        """Read cells that are all bare numbers or missing."""
        missing = pc.is_in(cells, pa.array(self.missing))
        if missing.true_count:
            cells = pc.if_else(missing, None, cells)
        return _floats(self._with_point(cells))

    def _spelled(self, cells: Any) -> tuple[Floats, Bools, Bools]:
        """Read any cells, such as −1,234.5 or 12%. Mark the words, and the numbers not bare."""
        trimmed = pc.utf8_trim_whitespace(cells)
        filled = pc.invert(pc.is_in(trimmed, pa.array(self.missing)))
        numbers = pc.and_(filled, pc.match_substring_regex(trimmed, NUMBER[self.decimal or "."]))
        spelled = self._with_point(pc.if_else(numbers, trimmed, None))
        bare = pc.replace_substring_regex(spelled, f"[,+{GROUPING}{CURRENCIES}]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, "−", "-"), "%", "e-2")
        marks = pc.and_not(filled, numbers), pc.not_equal(bare, spelled).fill_null(False)
        words, altered = (mark.to_numpy(zero_copy_only=False) for mark in marks)
        return _floats(bare), words, altered

    def _with_point(self, cells: Any) -> Any:
        if self.decimal != ",":
            return cells
        validity, offsets, text = cells.buffers()
        buffers = [validity, offsets, pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))]
        return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)

    def _decimal_mark(self, cells: Any) -> str | None:
        """Return the mark that the cells show, or None if they hold no number that has one."""
        text = cells.buffers()[2].to_pybytes()
        if b"." not in text and b"," not in text:
            return None
        cells = pc.utf8_trim_whitespace(cells)
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        point, comma = (pc.match_substring_regex(marked, NUMBER[mark]) for mark in ".,")
        if pc.xor(point, comma).true_count:
            return "," if comma.true_count > point.true_count else "."
        doubtful = marked.filter(point)
        if len(doubtful) == 0:
            return None
        # 1.234 is taken at face value, unless the table has the looks of grouped thousands.
        hundreds = pc.match_substring_regex(cells, "^-?[0-9]{3}$").true_count
        commas = doubtful.filter(pc.match_substring(doubtful, ","))
        if len(commas) or self._separator == ";" or (hundreds and self._separator != ","):
            example = (commas if len(commas) else doubtful)[0].as_py()
            raise InputError(
                f"{example!r} may have a decimal mark or a thousands mark, and no other cell "
                "tells; give `decimal=','` or `decimal='.'`"
            )
        return "."


def _floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
