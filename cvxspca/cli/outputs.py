"""The files that a command writes: checked before the work, and written all or not at all."""

import os
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from cvxspca.base.arrays import Floats
from cvxspca.base.atomic import atomic_path
from cvxspca.base.errors import InputError
from cvxspca.cli.write import SUFFIXES, Columns, write_table
from cvxspca.solution import Solution
from cvxspca.tables import Table

_PLOTS = (".png", ".svg", ".pdf")
_ARCHIVES = {"certificate": "fingerprint.npy", "model": "needed.npy"}  # a member of each


def _holds_other_work(path: Path, member: str) -> bool:
    """Whether a file is neither absent, empty, nor an archive with this member."""
    if not (path.exists() and path.stat().st_size):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return member not in archive.namelist()
    except zipfile.BadZipFile:
        return True


class Outputs:
    """Collect what each output flag that was given will write."""

    def __init__(self, options: Namespace) -> None:
        self._input = Path(options.input)
        self._owners: dict[str, str] = {}
        self._writers: dict[Path, Callable[[Path], object]] = {}
        self._paths: dict[str, Path] = {
            name: path for name in options.outputs if (path := getattr(options, name))
        }
        for name, path in self._paths.items():
            self._claim(name, path)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def _claim(self, name: str, path: Path) -> None:
        flag = f"--{name.replace('_', '-')}"
        real = Path(os.path.realpath(path))
        key = str(real).casefold()  # as Windows and macOS compare names
        suffixes = _PLOTS if "plot" in name else SUFFIXES
        fault = None
        if real.exists() and self._input.exists() and real.samefile(self._input):
            fault = "that is the input"
        elif key in self._owners:
            fault = f"{self._owners[key]} writes that file too"
        elif os.path.lexists(real) and not real.is_file():
            fault = "that is not a regular file"
        elif real.exists() and not os.access(real, os.W_OK):
            fault = "that file is read-only"
        elif name not in _ARCHIVES and path.suffix.lower() not in suffixes:
            fault = f"the name must end in one of {', '.join(suffixes)}"
        elif name in _ARCHIVES and path.suffix.lower() in (*SUFFIXES, *_PLOTS):
            fault = "that is the name of a table or a plot; end it in .npz"
        elif name in _ARCHIVES and _holds_other_work(real, _ARCHIVES[name]):
            fault = f"that file exists and is not a {name}"
        else:
            try:
                TemporaryFile(dir=real.parent).close()
            except OSError as error:
                fault = f"nothing can be written in that folder ({error.strerror})"
        if fault:
            raise InputError(f"{flag} {path}: {fault}")
        self._owners[key] = flag

    def file(self, name: str, write: Callable[[Path], object]) -> None:
        """Have a file written, if its flag was given."""
        if name in self:
            self._writers[self._paths[name]] = write

    def table(self, name: str, columns: Callable[[], Columns]) -> None:
        """Have a table written, if its flag was given."""
        self.file(name, lambda path: write_table(path, columns()))

    def plot(self, name: str, kind: str, thing: object, **keywords: Any) -> None:
        """Have the function `kind` of `cvxspca.plot` drawn, if its flag was given."""
        if name in self:
            from cvxspca import plot

            draw = getattr(plot, kind)
            self.file(name, partial(plot.save, draw, thing, **keywords))

    def certificates(self, solutions: Sequence[Solution]) -> None:
        """Have the certificate of a path, a set or one solution saved, if the flag was given."""
        if "certificate" in self:
            result: Any = solutions if len(solutions) > 1 else solutions[0]
            self._writers[self._paths["certificate"]] = result.certificate.save

    def write(self) -> list[str]:
        """Write every file beside its place, move them in together, and return their names."""
        with ExitStack() as moves:
            for path, write in self._writers.items():
                try:
                    write(moves.enter_context(atomic_path(path)))
                except OSError as error:
                    raise InputError(f"{path}: {error.strerror or error}") from None
        return [str(path) for path in self._writers]


def loadings_table(names: Sequence[str], labels: Iterable[str], rows: Iterable[Floats]) -> Columns:
    """Return one row a variable and one column a vector of loadings."""
    return {"variable": names} | dict(zip(labels, rows, strict=True))


def scores_table(table: Table, labels: Iterable[str], scores: Floats) -> Columns:
    """Return one row an observation, under its label or its row in the file."""
    return {"row": table.labels or table.rows} | dict(zip(labels, scores.T, strict=True))
