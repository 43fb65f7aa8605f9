"""CSV, TSV and whitespace tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from cvxspca.base.errors import InputError
from cvxspca.tables.body import gather
from cvxspca.tables.cells import Block, NumberReader
from cvxspca.tables.grid import Grid
from cvxspca.tables.layout import HEAD_ROWS, Layout, find_layout
from cvxspca.tables.options import Options, require_size
from cvxspca.tables.spelling import MISSING, is_number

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
    if separator == " ":
        _require_whole_labels(head, layout, options)
    height = min(size * len(head) // sum(map(len, lines)), options.last_row or size)
    require_size(height * sum(map(len, head)) / len(head))
    file.seek(0)
    above = _reader(islice(file, options.top - 1, None), separator, strict=False)
    for _ in range(layout.first_row - options.top):
        next(above)
    reader = NumberReader(options, separator, layout.text_columns)
    return gather(_blocks(file, separator, layout, reader), reader, layout, options, height)


def _find_separator(lines: list[str]) -> str:
    """Choose the first separator that leaves about as many digits in numbers as any other."""
    _require_unambiguous_commas([line.strip() for line in lines if line.strip()])
    lines = [line[:1000] for line in lines[-30:]]

    def digits(separator: str) -> int:
        cells = (
            cell.strip() for row in _parse(lines, separator, 1, False) if row[1:] for cell in row
        )
        return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))

    scores = {separator: digits(separator) for separator in _SEPARATORS}
    best = max(scores.values())
    return next(separator for separator in _SEPARATORS if scores[separator] >= 0.6 * best)


def _require_unambiguous_commas(lines: list[str]) -> None:
    """Refuse lines such as 1,5 below a name that has no comma: they may be a single column."""
    above = list(takewhile(lambda line: not is_number(line), lines))
    below = [line for line in lines[len(above) :] if line not in MISSING]
    commas = [line for line in below if "," in line]
    if above and "," not in above[-1] and commas and all(map(is_number, below)):
        raise InputError(
            f"{commas[0]!r} may be one number or two; give `separator=';'` or `separator=','`"
        )


def _require_whole_labels(head: list[list[str]], layout: Layout, options: Options) -> None:
    """Refuse a whitespace table whose row labels seem to have been split at a space."""
    start = layout.first_row - options.top
    rows = enumerate(head[start:], layout.first_row)
    data = {
        at: row
        for at, row in rows
        if len(row) > 2 and is_number(row[-1]) and at <= (options.last_row or at)
    }
    ragged = len(set(map(len, data.values()))) > 1
    # A header that is short of the split labels has been passed over as a title.
    skipped = head[start - 1] if start and not layout.header and options.header is None else []
    for at, row in data.items():
        words = [not is_number(cell) and cell not in MISSING for cell in row[:2]]
        extra = row[1 : -len(skipped)] if skipped and not ragged else []
        split = extra and all(cell.isdigit() or not is_number(cell) for cell in extra)
        if words[0] and (split or (ragged and words[1])):
            raise InputError(
                f"row {at} begins with {' '.join(row[:2])!r}, which seems to be one label; put "
                "labels that hold a space in quotation marks, or save with tabs or commas"
                + (f"; if row {layout.first_row - 1} is a title, give `header=False`" * bool(split))
            )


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


def _blocks(file: TextIO, separator: str, layout: Layout, reader: NumberReader) -> Iterator[Block]:
    """Yield blocks, each read by Arrow if it has the form of those before, and else by `csv`."""
    row, width = layout.first_row, 0
    while text := file.read(_BLOCK_CHARACTERS):
        text += file.readline()
        quotes = text.count('"') if '"' in text else 0
        for line in islice(file, HEAD_ROWS * (quotes % 2)):  # a quoted cell may span lines
            text, quotes = text + line, quotes + line.count('"')
            if quotes % 2 == 0:
                break
        block = None
        if 0 < width <= _ARROW_COLUMNS and quotes % 2 == 0:
            block = _regular_block(text, separator, width, layout, reader)
        block = block or Block.of(_parse(io.StringIO(text), separator, row, strict=True))
        row, width = row + block.height, int(block.lengths.max())
        yield block


def _regular_block(
    text: str, separator: str, width: int, layout: Layout, reader: NumberReader
) -> Block | None:
    """Parse full rows straight to numbers, which is several times faster. None if any is odd."""
    quoted, data, missing = '"' in text, text.encode(), reader.missing
    if separator == " ":
        missing = [gap for gap in missing if gap]  # two spaces have no empty cell between them
        if (first := data.partition(b"\n")[0]).split(b" ") != first.split():  # aligned columns
            data = b"".join(b" ".join(line.split()) + b"\n" for line in data.splitlines())
    elif quoted and f'{separator} "' in text:
        return None
    as_text = sorted(j for j in reader.irregular | layout.label_columns if j < width)
    number = pa.float64() if reader.decimal else pa.int64()
    types = {str(j): number for j in range(width)} | {str(j): pa.string() for j in as_text}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=list(types), use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=missing, decimal_point=reader.decimal or "."
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and len(table) != text.count("\n", 0, -1) + 1:  # a quotation mark may be stray
        return None
    typed = np.empty((width, len(table)))
    for j, column in enumerate(table.columns):
        typed[j] = np.nan if column.type == pa.string() else column.to_numpy()
    chunks = [chunk for j in as_text for chunk in table[j].chunks]
    cells = pa.chunked_array(chunks, pa.string()).combine_chunks()
    return Block(cells, np.array(as_text, np.int64), np.full(len(table), width), typed)
