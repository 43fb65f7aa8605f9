"""Turn cells into numbers as people spell them, a block of rows at a time."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import Remedy
from cvxspca.tables.grid import Options, Words, doubt
from cvxspca.tables.spelling import MISSING, NUMBER, ORNAMENTS


def as_floats(columns: Iterable[Any]) -> Floats:
    """Stack Arrow columns of numbers side by side. `to_numpy` would import pandas."""
    arrays = list(columns)
    batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
    return np.asarray(batch.to_tensor(null_to_nan=True).to_numpy(), np.float64)


class CellReader:
    """Read the text cells of one table, all with the same decimal mark, and count the words."""

    def __init__(self, options: Options, separator: str | None = None) -> None:
        self.decimal = options.decimal  # None until a cell shows it
        self.missing = sorted({*MISSING, *options.na})
        self.words: dict[int, Words] = {}
        self._separator = separator

    def read(self, columns: dict[int, Any], values: Floats, texts: Iterable[int] = ()) -> Bools:
        """Write their numbers into `values`, and mark their words. `texts` are mostly words."""
        wordy = np.zeros(values.shape, bool)
        for group in (sorted(columns.keys() - texts), sorted(columns.keys() & texts)):
            if group:
                cells = pa.concat_arrays([columns[j] for j in group])
                if self.decimal is None and group[0] not in texts:
                    self.decimal = self._decimal_mark(cells, values)
                numbers, words = (part.reshape(len(group), -1).T for part in self._numbers(cells))
                values[:, group], wordy[:, group] = np.fmax(values[:, group], numbers), words
        return wordy

    def count(self, columns: dict[int, Any], wordy: Bools, rows: Ints) -> None:
        """Add the marked cells to `words`."""
        for j in np.flatnonzero(wordy.any(axis=0)).tolist():
            at = np.flatnonzero(wordy[:, j])
            if j not in self.words:
                sample = (columns[j][i].as_py().strip() for i in at[:: len(at) // 200 + 1])
                self.words[j] = Words(int(rows[at[0]]), list(dict.fromkeys(sample)))
            self.words[j].count += len(at)

    def _numbers(self, cells: Any) -> tuple[Floats, Bools]:
        cells = pc.utf8_trim_whitespace(cells)
        gap = pc.match_substring_regex(cells, f"^({'|'.join(map(re.escape, self.missing))})$")
        number = pc.and_not(pc.match_substring_regex(cells, NUMBER[self.decimal or "."]), gap)
        bare = pc.if_else(number, cells, pa.nulls(len(cells), pa.string()))
        thousands = "." if self.decimal == "," else ","
        bare = pc.replace_substring_regex(bare, f"[{thousands}{ORNAMENTS}]", "")
        for old, new in ((",", "."), ("−", "-"), ("%", "e-2")):
            bare = pc.replace_substring(bare, old, new)
        numbers, known = as_floats(x.cast(pa.float64()) for x in (bare, pc.or_(number, gap))).T
        return numbers, known == 0

    def _decimal_mark(self, cells: Any, values: Floats) -> str | None:
        """Return the mark that the cells show, or None if they hold no number that has one."""
        cells = pc.utf8_trim_whitespace(cells)
        point, comma = (pc.match_substring_regex(cells, NUMBER[mark]) for mark in ".,")
        if pc.xor(point, comma).true_count:
            return "," if comma.true_count > point.true_count else "."
        marked = cells.filter(pc.and_(point, pc.match_substring_regex(cells, "[.,]"))).to_pylist()
        # 1.234 is taken at face value, unless the table has the looks of grouped thousands.
        hundreds = pc.match_substring_regex(cells, "^-?[0-9]{3}$").true_count
        hundreds += bool(self._separator) and ((abs(values) > 99) & (abs(values) < 1000)).any()
        grouped = self._separator == ";" or (hundreds and self._separator != ",")
        if cell := next((cell for cell in marked if grouped or "," in cell), None):
            cause = f"{cell!r} may have a decimal mark or a thousands mark, and no other cell tells"
            raise doubt(cause, Remedy("decimal", ","), Remedy("decimal", "."))
        return "." if marked else None
