"""Gather the blocks of a text file or a sheet into a grid."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.base.printing import counted, listed
from cvxspca.tables.cells import Block, NumberReader
from cvxspca.tables.grid import Grid, Words
from cvxspca.tables.layout import Layout
from cvxspca.tables.options import MAX_CELLS, Options, require_size


def gather(
    blocks: Iterable[Block], reader: NumberReader, layout: Layout, options: Options, height: int
) -> Grid:
    """Read about `height` rows from `layout.first_row` on, leaving out those with no data."""
    values, used, row = np.empty((0, len(layout.header or ()))), 0, layout.first_row
    texts: dict[int, list[Any]] = {j: [] for j in layout.label_columns}
    words: dict[int, Words] = {}
    rows, lengths, remarks = [], [], []
    for block in blocks:
        part, wordy = reader.read(block)
        numbers = np.arange(row, row + block.height)
        row += block.height
        wanted = numbers <= (options.last_row or row)
        keep = wanted & _holds_data(part, wordy, layout)
        remarks += numbers[wanted & ~keep & wordy.any(axis=0)].tolist()
        _count_words(words, block, wordy & keep, numbers)
        for j, chunks in texts.items():
            chunks.append(block.column(j).filter(keep))
        rows.append(numbers[keep])
        lengths.append(block.lengths[keep])
        values = _appended(values, used, (part if keep.all() else part[:, keep]).T, height)
        used += len(rows[-1])
        if not wanted.all():
            break
    if not used:
        raise InputError("it has no rows of numbers")
    grid = Grid(
        values=values[:used],
        rows=np.concatenate(rows),
        header=layout.header,
        words=words,
        texts={j: pa.chunked_array(chunks) for j, chunks in texts.items()},
        notes=list(layout.notes),
        lengths=np.concatenate(lengths),
    )
    if remarks:
        grid.notes.append(f"skipped for having no numbers: row {listed(remarks)}")
    inside = np.count_nonzero(np.array(remarks) < grid.rows[-1])
    if empty := int(grid.rows[-1] - grid.rows[0]) + 1 - len(grid.rows) - int(inside):
        grid.notes.append(f"skipped {counted(empty, 'empty row')}")
    return grid


def _holds_data(values: Floats, wordy: Bools, layout: Layout) -> Bools:
    """Tell data, good or bad, from empty rows and from footnotes in the first column."""
    misplaced = np.ones(len(values), bool)
    misplaced[[j for j in layout.text_columns if j < len(values)]] = False
    if misplaced.sum() > 1:
        misplaced[layout.first_column] = False
    return np.asarray(~np.isnan(values).all(axis=0) | wordy[misplaced].any(axis=0))


def _count_words(words: dict[int, Words], block: Block, wordy: Bools, rows: Ints) -> None:
    for j in np.flatnonzero(wordy.any(axis=1)).tolist():
        i = int(wordy[j].argmax())
        first = Words(0, block.column(j)[i].as_py().strip(), int(rows[i]))
        words.setdefault(j, first).count += int(wordy[j].sum())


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
