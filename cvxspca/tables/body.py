"""Gather the blocks of a text file or a sheet into a grid."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from cvxspca.arrays import Bools, Floats, Ints
from cvxspca.errors import InputError
from cvxspca.tables.cells import Block, NumberReader
from cvxspca.tables.grid import Grid, Words, counted, listed
from cvxspca.tables.layout import Layout
from cvxspca.tables.options import Options, require_size


def gather(
    blocks: Iterable[Block], layout: Layout, options: Options, separator: str | None = None
) -> Grid:
    """Read the blocks from `layout.first_row` on, leaving out rows that hold no data."""
    reader = NumberReader(options, separator, layout.text_columns)
    header, row = layout.header, layout.first_row
    spelled = {layout.first_column, *layout.text_columns[:1]}
    spelled |= {j for j, name in enumerate(header or []) if name == options.labels}
    texts: dict[int, list[Any]] = defaultdict(list)
    words: dict[int, Words] = {}
    parts: list[Floats] = []
    rows, lengths, remarks = [], [], []
    for block in blocks:
        values, wordy = reader.read(block)
        numbers = np.arange(row, row + block.height)
        row += block.height
        wanted = numbers <= (options.last_row or row)
        keep = wanted & _holds_data(values, wordy, layout)
        remarks += numbers[wanted & ~keep & wordy.any(axis=0)].tolist()
        _count_words(words, block, wordy & keep, numbers)
        for j in spelled:
            texts[j].append(block.column(j).filter(keep) if j < len(values) else _blank(keep))
        parts.append(values if keep.all() else values[:, keep])
        rows.append(numbers[keep])
        lengths.append(block.lengths[keep])
        require_size(sum(map(len, rows)) * max(len(values), len(header or ())))
        if not wanted.all():
            break
    if not sum(map(len, rows)):
        raise InputError("it has no rows of numbers")
    grid = Grid(
        values=_stacked(parts, len(header or ())),
        rows=np.concatenate(rows),
        header=header,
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


def _blank(keep: Bools) -> Any:
    return pa.repeat("", int(keep.sum()))


def _stacked(parts: list[Floats], width: int) -> Floats:
    """Join the parts, freeing each as it is copied so that the table is held only once."""
    end = sum(part.shape[1] for part in parts)
    values = np.empty((end, max(width, *map(len, parts))))
    while parts:
        part = parts.pop().T
        values[end - len(part) : end, : part.shape[1]] = part
        values[end - len(part) : end, part.shape[1] :] = np.nan
        end -= len(part)
    return values
