"""The one entry point for reading tables."""

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Literal

from cvxspca.base.errors import InputError
from cvxspca.tables.grid import Grid
from cvxspca.tables.interpret import interpret
from cvxspca.tables.options import Kind, Options
from cvxspca.tables.table import Table

# Each reader's library is imported only for its own format. Any other ending is read as text.
_READERS = {
    ".xlsx": ("sheets", "read_workbook"),
    ".xlsm": ("sheets", "read_workbook"),
    ".parquet": ("parquet", "read_parquet"),
    ".pq": ("parquet", "read_parquet"),
    ".npy": ("arrays", "read_npy"),
    ".npz": ("arrays", "read_npz"),
}


def read_table(
    path: str | os.PathLike[str],
    *,
    kind: Kind | None = None,
    header: int | Literal[False] | None = None,
    last_row: int | None = None,
    labels: str | Literal[False] | None = None,
    columns: Iterable[str] = (),
    ignore: Iterable[str] = (),
    transpose: bool = False,
    na: Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    memory_map: bool = False,
) -> Table:
    r"""Read observations or a covariance matrix from a file, as people save them.

    Every option is found from the file unless it is given. Rows are counted from 1, as in a
    spreadsheet. The result lists each row and column that was not analysed.

    Parameters
    ----------
    path : str or path
        A CSV, TSV or whitespace table, or an xlsx, Parquet, npy or npz file.
    kind : {"covariance", "data"}, optional
        By default a square symmetric table, or one triangle of it, is a covariance matrix.
    header : int or False, optional
        The row of column names, or False if there is none.
    last_row : int, optional
        The last row of data.
    labels : str or False, optional
        The column of row labels, or False if there is none.
    columns, ignore : iterable of str
        The only columns to analyse, or columns to leave out.
    transpose : bool
        The variables are in rows, as genes often are.
    na : iterable of str
        Further spellings of a missing value, such as "-999".
    separator, decimal, encoding : str, optional
        For text. A separator of " " stands for any run of spaces and tabs.
    sheet : str, optional
        The sheet of a workbook, or the array of an npz file.
    memory_map : bool
        Read an npy file in place, which is faster. Leave it unchanged while the table is in use.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If the file is bad, ambiguous or too large. The message names the place, the cause and
        the option that settles it.

    Examples
    --------
    >>> import cvxspca as cs, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trees.csv")
    ...     _ = file.write_text("tree;girth;height\noak;8,3;70\nash;8,6;65\nelm;10,5;72\n")
    ...     table = cs.read_table(file)
    >>> table.kind, table.names, table.notes
    ('data', ('girth', 'height'), ("row labels from 'tree'",))
    >>> table.covariance().dense().round(2)
    array([[ 1.42,  2.7 ],
           [ 2.7 , 13.  ]])
    """
    options = Options(
        kind, header, last_row, labels, _strings(columns), _strings(ignore), transpose,
        _strings(na), separator, decimal, encoding, sheet, memory_map,
    )  # fmt: skip
    file, source = Path(path), os.fspath(path)
    module, function = _READERS.get(file.suffix.lower(), ("text", "read_text"))
    try:
        if not file.is_file():
            raise InputError(
                "it is not a regular file" if file.exists() else "there is no such file"
            )
        _require_applicable(options, module)
        grid: Grid = getattr(import_module(f"cvxspca.tables.{module}"), function)(file, options)
        return interpret(source, grid, options)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def _strings(items: Iterable[str]) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else tuple(map(str, items))


def _require_applicable(options: Options, module: str) -> None:
    """Refuse an option that the format would pass over in silence."""
    readers = {
        "header": ("text", "sheets"),
        "last_row": ("text", "sheets"),
        "sheet": ("sheets", "arrays"),
    }
    for name, modules in readers.items():
        if getattr(options, name) and module not in modules:
            raise InputError(f"`{name}={getattr(options, name)!r}` has no meaning for this format")
