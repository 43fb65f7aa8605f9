"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from cvxspca.base.errors import InputError
from cvxspca.base.printing import listed
from cvxspca.tables.body import gather
from cvxspca.tables.cells import Block, NumberReader
from cvxspca.tables.grid import Grid
from cvxspca.tables.layout import HEAD_ROWS, find_layout
from cvxspca.tables.options import MAX_SHEET_BYTES, MAX_SHEET_CELLS, Options, require_size
from cvxspca.tables.spelling import is_number

_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_BLOCK_CELLS = 2**18

Rows = Sequence[Sequence[object]]


def read_workbook(path: Path, options: Options) -> Grid:
    """Read the named sheet, or else the only one that holds a table."""
    try:
        _require_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            name, rows = _choose_sheet(workbook, options.sheet)
            several = len(workbook.sheet_names) > 1
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it is damaged, protected or not an Excel workbook ({error})") from None
    layout = find_layout(_as_text(rows[options.top - 1 :][:HEAD_ROWS]), options)
    reader = NumberReader(options, None, layout.text_columns)
    grid = gather(_blocks(rows[layout.first_row - 1 :]), reader, layout, options, len(rows))
    if several:
        grid.notes.insert(0, f"sheet {name!r}")
    return grid


def _require_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_SHEET_BYTES >> 30} GiB")
        # A sheet is loaded as a full rectangle, which one stray cell can make vast.
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = _LAST_CELL.search(part.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
                require_size(width * int(corner[2]), MAX_SHEET_CELLS)


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[str, Rows]:
    names = workbook.sheet_names
    if wanted is not None and wanted not in names:
        raise InputError(f"it has no sheet {wanted!r}, only {listed(list(map(repr, names)))}")
    tables: dict[str, Rows] = {}
    for name in names if wanted is None else [wanted]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
        numeric = (row for row in rows if sum(map(is_number, map(_text, row))) > 1)
        if len(list(islice(numeric, 2))) == 2 or wanted or len(names) == 1:
            tables[name] = rows
        if len(tables) > 1:
            raise InputError(
                f"the sheets {' and '.join(map(repr, tables))} both hold a table; give `sheet=NAME`"
            )
    if not tables:
        raise InputError("no sheet holds a table of numbers; give `sheet=NAME`")
    return tables.popitem()


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if type(cell) is float else str(cell)


def _as_text(rows: Rows) -> list[list[str]]:
    return [list(map(_text, row)) for row in rows]


def _blocks(rows: Rows) -> Iterator[Block]:
    """Yield blocks in which stored numbers bypass the decimal mark that text cells have."""
    height = max(1, _BLOCK_CELLS // len(rows[0]))
    for start in range(0, len(rows), height):
        part = rows[start : start + height]
        typed = [[cell if type(cell) in (float, int) else np.nan for cell in row] for row in part]
        texts = [["" if type(cell) in (float, int) else str(cell) for cell in row] for row in part]
        yield Block.of(texts, np.array(typed, np.float64).T)
