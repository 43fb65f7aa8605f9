"""NumPy's npy and npz files. Nothing in them is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from cvxspca.base.errors import InputError
from cvxspca.base.printing import listed
from cvxspca.tables.grid import Grid
from cvxspca.tables.options import Options, require_size

_NAMES = ("names", "columns", "feature_names")


def read_npy(path: Path, options: Options) -> Grid:
    """Read one two-dimensional array."""
    with _explained(), path.open("rb") as file:
        if not options.memory_map:
            return _grid(_load(file))
        _require_loadable(file)
        return _grid(np.asarray(np.load(path, mmap_mode="c")))  # copy on write


def read_npz(path: Path, options: Options) -> Grid:
    """Read the named array, or else the only table, with the column names stored beside it."""
    with _explained(), zipfile.ZipFile(path) as archive:
        members = {
            name.removesuffix(".npy"): name for name in archive.namelist() if name.endswith(".npy")
        }
        headers = {name: _header(archive.open(member)) for name, member in members.items()}
        if {"header", "fingerprint"} <= members.keys():
            raise InputError("it is a certificate, not a table")
        if {"format", "shape", "data"} <= members.keys():
            raise InputError(
                "it holds a SciPy sparse matrix; in Python, pass scipy.sparse.load_npz(path) to "
                "Covariance.from_data"
            )
        tables = [name for name, (shape, _) in headers.items() if len(shape) == 2]
        if options.sheet not in tables and (options.sheet is not None or len(tables) != 1):
            if not tables:
                raise InputError("it holds no two-dimensional array")
            raise InputError(f"its tables are {listed(tables)}; choose one with `sheet=NAME`")
        chosen = options.sheet or tables[0]
        grid = _grid(_load(archive.open(members[chosen])))
        if len(members) > 1:
            grid.notes.append(f"array {chosen!r}")
        for name in (name for name in _NAMES if name in members):
            shape, dtype = headers[name]
            if shape == grid.values.shape[1:] and dtype.kind in "US":
                grid.header = _load(archive.open(members[name])).astype(str).tolist()
                break
            grid.notes.append(f"array {name!r} is not one plain string a column, and was not used")
        return grid


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it is damaged or is not a NumPy file ({error})") from None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype


def _require_loadable(file: IO[bytes]) -> None:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise InputError("it holds Python objects, which are never unpickled; save it as floats")
    require_size(math.prod(shape) * max(1, dtype.itemsize / 8))


def _load(file: IO[bytes]) -> NDArray[Any]:
    _require_loadable(file)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _grid(array: NDArray[Any]) -> Grid:
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}, not a table of real numbers"
        )
    return Grid(array.astype(np.float64, copy=False), np.arange(1, len(array) + 1))
