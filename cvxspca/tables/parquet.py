"""Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cvxspca.base.errors import InputError
from cvxspca.tables.cells import Block, NumberReader
from cvxspca.tables.grid import Grid, Words
from cvxspca.tables.options import Options, require_size

_BATCH_CELLS = 2**24


def read_parquet(path: Path, options: Options) -> Grid:
    """Read a file a few columns at a time, so that the table is held only once."""
    try:
        with pq.ParquetFile(path) as file:
            return _read(file, options)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is damaged or is not a Parquet file ({error})") from None


def _read(file: Any, options: Options) -> Grid:
    schema, n = file.schema_arrow, file.metadata.num_rows
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    require_size(max(n * len(schema), sum(group.total_byte_size for group in groups) / 10))
    if n == 0 or len(set(schema.names)) < len(schema):
        raise InputError("it has no rows" if n == 0 else "two of its columns have the same name")
    # pandas stores its index as further columns.
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in schema.names if name in stored]
    names = index + [name for name in schema.names if name not in index]
    grid = Grid(np.empty((n, len(names)), order="F"), np.arange(1, n + 1), names, index=len(index))
    step = max(1, _BATCH_CELLS // n)
    for start in range(0, len(names), step):
        table = file.read(names[start : start + step])
        for j, name in enumerate(names[start : start + step], start):
            column = table[name]
            if _is_numeric(column.type):
                grid.values[:, j] = column.cast(pa.float64(), safe=False).to_numpy()
            else:
                _read_text(grid, j, column, NumberReader(options, None, []))
    return grid


def _is_numeric(kind: Any) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


def _read_text(grid: Grid, j: int, column: Any, reader: NumberReader) -> None:
    """Read a column of any other type as its text would be read in a CSV file."""
    try:
        cells = column.cast(pa.string()).fill_null("").combine_chunks()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        cells = pa.repeat(str(column.type), len(column))
    (values,), (words,) = reader.read(Block(cells, np.arange(1), np.ones(len(cells), np.int64)))
    grid.values[:, j], grid.texts[j] = values, cells
    if words.any():
        first = int(words.argmax())
        grid.words[j] = Words(int(words.sum()), cells[first].as_py(), first + 1)
