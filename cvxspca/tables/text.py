"""CSV, TSV and whitespace tables, plain or compressed."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, TextIO

import clevercsv
import ftfy
import numpy as np
import pyarrow as pa
from pyarrow import csv

from cvxspca.base.arrays import Ints
from cvxspca.base.errors import InputError, Remedy
from cvxspca.tables.cells import as_floats
from cvxspca.tables.grid import Grid, Options, doubt, require_size
from cvxspca.tables.layout import HEAD, Block, Layout
from cvxspca.tables.spelling import MISSING, is_number

_BLOCK_CHARACTERS = 2**21
_BARE = (pa.float64(), pa.int64())


def read(path: Path, options: Options) -> Grid:
    """Read a delimited file, a block of lines at a time."""
    try:
        with pa.input_stream(path) as raw:
            sample = raw.read(2**24)
            while sample[-1:] >= b"\x80" and (more := raw.read(2)):  # end on a whole character
                sample += more
        encoding = options.encoding or ftfy.guess_bytes(sample)[1]
        del sample
        with io.TextIOWrapper(pa.input_stream(path), encoding) as file:
            return _read(file, path.stat().st_size, options)
    except (UnicodeError, LookupError) as error:
        raise doubt(f"it cannot be decoded ({error})", encoding=...) from None


def _read(file: TextIO, size: int, options: Options) -> Grid:
    top = options.header or 1
    first = file.readline(2**26).removeprefix("\ufeff")
    lines = list(islice(chain([first], file), top - 1, top + 19))
    lines += _whole_rows(file.readlines(_BLOCK_CHARACTERS), file, lines)
    head = "".join(lines[:HEAD])
    if len(re.findall(r"[\0-\x08\x0e-\x1f]", head)) > max(2, len(head) / 20):
        raise doubt("it is not text, or not in UTF-8", encoding=...)
    garbled = re.search(r"[\xa1-\xff]{4,}", head)  # no Western word has such a run
    if garbled and not options.encoding and not file.encoding.startswith("utf"):
        raise doubt(f"{garbled[0]!r} seems to be in another alphabet", encoding=...)
    separator = options.separator or _separator([line for line in lines[:HEAD] if line.strip()])
    rows = _cells(head, separator)
    layout = Layout(rows, options, separator)
    height = min(size * len(rows) // len(head), options.last_row or size)
    require_size(height * sum(map(len, rows)) / len(rows))
    del lines[: sum(1 + "".join(row).count("\n") for row in rows[: layout.first_row - top])]
    return layout.gather(_blocks(lines, file, separator, layout), height)


def _separator(lines: list[str]) -> str:
    above = list(takewhile(lambda line: not is_number(line.strip()), lines))
    below = [line.strip() for line in lines[len(above) :] if line.strip() not in MISSING]
    commas = [line for line in below if "," in line]
    if above and "," not in above[-1] and commas and all(map(is_number, below)):
        cause = f"{commas[0]!r} may be one number or two"
        raise doubt(cause, Remedy("separator", ";"), separator=",")
    if len(below) > 1 and not any(re.search(r"[\t;|, ]", line) for line in below):
        return "\t"  # a single column
    end = max((i for i, line in enumerate(lines, 1) if re.search(r"\d", line)), default=None)
    lines = [re.sub(" +", " ", line[:500].strip(" \n")) for line in lines[:end][-30:]]  # no notes
    marks = "\t;| " if sum(map(_has_decimal_commas, lines)) > len(lines) / 2 else "\t;| ,"
    dialect = clevercsv.Detector().detect("\n".join(lines), list(marks), method="consistency")
    if lines and dialect is None:
        raise doubt("its separator is in doubt", separator=...)
    return (dialect and dialect.delimiter) or "\t"


def _has_decimal_commas(line: str) -> bool:
    """Whether a line is like 1,5 2,5, which splits as evenly at its commas as at its spaces."""
    cells = re.split(r"[\t;| ]", line)
    numbers = [cell for cell in cells if is_number(cell) and cell[-1] != ","]
    return len(numbers) > 1 and "".join(numbers).count(",") == line.count(",")


def _whole_rows(lines: list[str], file: TextIO, before: list[str]) -> list[str]:
    """Read on to the end of a quoted cell that spans lines."""
    quotes = sum(line.count('"') for line in before + lines)
    for line in islice(file, HEAD * (quotes % 2)):
        lines.append(line)
        if (quotes := quotes + line.count('"')) % 2 == 0:
            break
    return lines


def _split(text: str, separator: str, width: int, **conversion: Any) -> tuple[Any, Ints]:
    """Return an Arrow table of the rows, padded to one width, and the length of each."""
    if separator == " " and any(gap in f"\n{text}\n" for gap in ("  ", "\t", " \n", "\n ")):
        text = "".join(" ".join(line.split()) + "\n" for line in io.StringIO(text))
    elif separator != " " and '"' in text:
        text = re.sub(f'{re.escape(separator)} +"', lambda _: f'{separator}"', text)

    def parse(text: str, width: int) -> tuple[Any, list[Any]]:
        data, odd = text.encode(), list[Any]()
        names = list(map(str, range(width)))
        return csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: odd.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            csv.ConvertOptions(true_values=[], false_values=[], **conversion),
        ), odd

    table, odd = parse(text, width)
    lengths = np.full(len(table) + len(odd), width)
    if odd:  # Arrow takes only rows of one length, and hands back the others
        width = max([row.actual_columns for row in odd] + [width] * bool(len(table)))
        require_size(width * len(lengths))
        rows = [""] * len(lengths)
        for row in parse(text, width + 1)[1]:
            lengths[row.number - 1] = row.actual_columns
            closed = row.text + '"' * ("\n" in row.text and row.text.count('"') % 2)
            rows[row.number - 1] = closed + separator * (width - row.actual_columns)
        table = parse("\n".join(rows) + "\n", width)[0]
    return table, lengths


def _cells(text: str, separator: str) -> list[list[str]]:
    marks = text.replace("\t", " ") if separator == " " else text
    width = max(line.count(separator) for line in marks.split("\n")) + 1
    spare = 2 * width + 99 * ('"' in text)  # a quoted line break makes a row longer than its lines
    types = dict.fromkeys(map(str, range(spare)), pa.string())
    table, lengths = _split(text or "\n", separator, width, column_types=types, null_values=[])
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [list(row[:length]) for row, length in zip(rows, lengths, strict=False)]


def _blocks(lines: list[str], file: TextIO, separator: str, layout: Layout) -> Iterator[Block]:
    """Yield blocks in which Arrow has read each column of bare numbers, and left the others."""
    row, width, reader = layout.first_row, len(layout.rows[-1]), layout.reader
    strings = {str(j): pa.string() for j in {*layout.texts, *layout.kept}}
    types = {str(j): pa.float64() for j in range(width)} | strings
    while text := "".join(lines):
        gaps = [gap for gap in reader.missing if width < 1000 or gap in text]  # each costs a column
        mark = reader.decimal or "\1"  # until the mark is known, only whole numbers are bare
        split = partial(_split, text, separator, width, null_values=gaps, decimal_point=mark)
        try:
            table, lengths = split(column_types=types)
        except pa.ArrowInvalid:  # finding out which columns are bare is slower than being told
            table, lengths = split(column_types=strings)
        if '"' in text and (len(lengths) != len(lines) or lengths[-1] != width):
            _require_closed_quotes(text, separator, row)
        columns = [column.chunk(0) for column in table.columns]
        bare = [j for j, c in enumerate(columns) if c.type in _BARE]
        values = np.full(table.shape, np.nan)
        if bare:
            values[:, bare] = as_floats(columns[j] for j in bare)
        rest = {*range(len(columns))} - {*bare}
        yield values, {j: columns[j].cast(pa.string()) for j in rest}, lengths
        row, width = row + len(lengths), int(np.median(lengths))
        lines = _whole_rows(file.readlines(max(_BLOCK_CHARACTERS, 500 * width)), file, [])


def _require_closed_quotes(text: str, separator: str, row: int) -> None:
    edge = f"[^{re.escape(separator)}\n]"
    for cell in re.finditer(f'(?<!{edge}) *"(?:[^"]|"")*+(" *(?!{edge}))?', text):
        if "\n" in cell[0] and not cell[1]:
            row += text.count("\n", 0, cell.start())
            raise InputError(f"row {row} has a stray quotation mark")
