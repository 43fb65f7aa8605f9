"""CSV, TSV and whitespace tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from cvxspca.errors import InputError
from cvxspca.tables.body import gather
from cvxspca.tables.cells import Block
from cvxspca.tables.grid import Grid
from cvxspca.tables.layout import HEAD_ROWS, find_layout
from cvxspca.tables.options import Options, require_size
from cvxspca.tables.spelling import is_number

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_ENCODING_BYTES = 2**24
_SEPARATORS = "\t;|, "  # in order of preference
_BLOCK_CHARACTERS = 2**21
_ARROW_COLUMNS = 1000  # Arrow pays for each column, and is the slower reader beyond this


def read_text(path: Path, options: Options) -> Grid:
    """Read a delimited file, a block of lines at a time."""
    with path.open("rb") as raw:
        sample = raw.read(_ENCODING_BYTES)
    guess = chardet.detect(sample, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)
    encoding = options.encoding or guess["encoding"]
    if encoding is None:
        raise InputError(
            "it is not text, and its name does not end in .xlsx, .parquet, .npy or .npz; "
            "if it is text, give `encoding=NAME`"
        )
    try:
        file = path.open(encoding=encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not the name of a text encoding") from None
    try:
        with file:
            return _read(file, path.stat().st_size, options)
    except UnicodeError:
        raise InputError(f"not all of it is {encoding} text; give `encoding=NAME`") from None


def _read(file: TextIO, size: int, options: Options) -> Grid:
    lines = list(islice(file, options.top - 1, options.top + 19))
    lines = (lines + file.readlines(_BLOCK_CHARACTERS))[:HEAD_ROWS]
    separator = options.separator or _find_separator(lines)
    head = _parse(lines, separator, options.top, strict=False)
    layout = find_layout(head, options)
    if options.last_row is None:
        require_size(size * sum(map(len, head)) / sum(map(len, lines)))
    file.seek(0)
    above = _reader(islice(file, options.top - 1, None), separator, strict=False)
    for _ in range(layout.first_row - options.top):
        next(above)
    return gather(_blocks(file, separator, layout.first_row), layout, options, separator)


def _find_separator(lines: list[str]) -> str:
    """Choose the first separator that leaves about as many digits in numbers as any other."""
    lines = [line[:1000] for line in lines[-30:]]

    def digits(separator: str) -> int:
        cells = (
            cell.strip() for row in _parse(lines, separator, 1, False) if row[1:] for cell in row
        )
        return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))

    scores = {separator: digits(separator) for separator in _SEPARATORS}
    best = max(scores.values())
    return next(separator for separator in _SEPARATORS if scores[separator] >= 0.6 * best)


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _parse(lines: Iterable[str], separator: str, row: int, strict: bool) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(lines, separator, strict))
    except csv.Error as error:
        raise InputError(
            f"row {row + len(rows)} has a stray quotation mark or an endless cell ({error})"
        ) from None
    return rows


def _blocks(file: TextIO, separator: str, row: int) -> Iterator[Block]:
    while text := file.read(_BLOCK_CHARACTERS):
        text += file.readline()
        quotes = text.count('"') if '"' in text else 0
        for line in islice(file, HEAD_ROWS * (quotes % 2)):  # a quoted cell may span lines
            text, quotes = text + line, quotes + line.count('"')
            if quotes % 2 == 0:
                break
        block = None if quotes % 2 else _regular_block(text, separator)
        block = block or Block.of(_parse(io.StringIO(text), separator, row, strict=True))
        row += block.height
        yield block


def _regular_block(text: str, separator: str) -> Block | None:
    """Split lines that are all of one length with Arrow, which is several times faster."""
    width = text.count(separator, 0, text.find("\n")) + 1
    padding = ("  ", "\t", "\n ", " \n") if separator == " " else (separator + " ",)
    if width > _ARROW_COLUMNS or (" " in text and any(pad in "\n" + text for pad in padding)):
        return None
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                autogenerate_column_names=True, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types={f"f{j}": pa.string() for j in range(width)}, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if set(table.schema.types) != {pa.string()} or (
        '"' in text and len(table) != text.removesuffix("\n").count("\n") + 1
    ):
        return None
    cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    return Block(cells, np.full(len(table), table.num_columns))
