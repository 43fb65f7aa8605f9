"""Turn blocks of text cells into numbers, with Arrow's compiled string functions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxspca.arrays import Bools, Floats, Ints
from cvxspca.errors import InputError
from cvxspca.tables.options import Options, require_size
from cvxspca.tables.spelling import CURRENCIES, GROUPING, MISSING, NUMBER

_SWAP_MARKS = bytes.maketrans(b".,", b",.")


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table, padded to one width and stored column after column."""

    cells: Any  # Arrow strings
    lengths: Ints  # the cells of each row before padding
    typed: Floats | None = None  # numbers that were stored as numbers, and NaN elsewhere

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], typed: Floats | None = None) -> Self:
        """Pad and store rows."""
        lengths = np.array([len(row) for row in rows], np.int64)
        require_size(len(rows) * lengths.max())
        cells = list(chain.from_iterable(zip_longest(*rows, fillvalue="")))
        return cls(pa.array(cells, pa.string()), lengths, typed)

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.lengths)

    def column(self, j: int) -> Any:
        """Return one column's cells."""
        return self.cells.slice(j * self.height, self.height)


class NumberReader:
    """Read the blocks of one table, all with the same decimal mark."""

    def __init__(self, options: Options, separator: str | None, wordy: Iterable[int]) -> None:
        self._decimal = options.decimal
        self._separator = separator
        self._missing = pa.array(sorted({*MISSING, *options.na}), pa.string())
        self._wordy = set(wordy)  # these columns are kept off the fast path, which they would end

    def read(self, block: Block) -> tuple[Floats, Bools]:
        """Return the numbers, and where the cells are words, each with one row a column."""
        shape = len(block.cells) // block.height, block.height
        values, words = np.empty(shape), np.zeros(shape, bool)
        wordy = np.isin(np.arange(shape[0]), list(self._wordy))
        if not wordy.all():
            cells = _columns(block, ~wordy)
            self._decimal = self._decimal or self._decimal_mark(cells)
            try:
                values[~wordy] = self._plain(cells).reshape(-1, block.height)
            except pa.ArrowInvalid:
                wordy[:] = True
        if wordy.any():
            parts = self._spelled(_columns(block, wordy))
            values[wordy], words[wordy] = (part.reshape(-1, block.height) for part in parts)
            self._wordy.update(np.flatnonzero(words.any(axis=1)).tolist())
        if block.typed is not None:
            values = np.where(np.isnan(block.typed), values, block.typed)
        return values, words

    def _plain(self, cells: Any) -> Floats:
        """Read cells that are all bare numbers or missing."""
        missing = pc.is_in(cells, self._missing)
        if missing.true_count:
            cells = pc.if_else(missing, None, cells)
        return _floats(self._with_point(cells))

    def _spelled(self, cells: Any) -> tuple[Floats, Bools]:
        """Read any cells, such as −1,234.5 or 12%, and mark those that are words."""
        cells = pc.utf8_trim_whitespace(cells)
        filled = pc.invert(pc.is_in(cells, self._missing))
        numbers = pc.and_(filled, pc.match_substring_regex(cells, NUMBER[self._decimal or "."]))
        bare = self._with_point(pc.if_else(numbers, cells, None))
        bare = pc.replace_substring_regex(bare, f"[,+{GROUPING}{CURRENCIES}]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, "−", "-"), "%", "e-2")
        return _floats(bare), pc.and_not(filled, numbers).to_numpy(zero_copy_only=False)

    def _with_point(self, cells: Any) -> Any:
        if self._decimal != ",":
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


def _columns(block: Block, chosen: Bools) -> Any:
    return block.cells if chosen.all() else block.cells.filter(np.repeat(chosen, block.height))


def _floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
