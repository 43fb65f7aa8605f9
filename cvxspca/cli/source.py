"""The input of a command, and the account of it that heads each report."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cvxspca.base.errors import InputError
from cvxspca.base.printing import counted, listed
from cvxspca.cli.flags import spelled
from cvxspca.covariance import Covariance
from cvxspca.datasets import pitprops_covariance
from cvxspca.tables import Table, read_table

_READING = (
    *("kind", "header", "last_row", "labels", "columns", "ignore"),
    *("transpose", "na", "separator", "decimal", "encoding", "sheet"),
    *("skip_rows", "keep_rows", "repeated"),
)


@dataclass(frozen=True)
class Source:
    """The table as it was read, and the matrix that was made of it."""

    table: Table
    covariance: Covariance
    standardized: bool
    missing: str

    @classmethod
    def read(cls, options: Namespace, exclude: Any = None, **reading: Any) -> Self:
        """Read the input that the flags describe, with further keywords for `read_table`."""
        given = {name: getattr(options, name) for name in _READING}
        given = {name: value for name, value in given.items() if value is not None}
        if options.input == "pitprops" and not Path(options.input).is_file():
            table = _pitprops(given)
        else:
            table = read_table(options.input, memory_map=True, **(given | reading))
        exclude = exclude or getattr(options, "exclude", None)
        covariance = table.covariance(options.standardize, options.missing, exclude=exclude)
        return cls(table, covariance, options.standardize, options.missing)

    def require_data(self, flag: str) -> None:
        """Refuse a flag that needs the observations themselves."""
        if self.table.kind != "data":
            raise InputError(
                f"{flag} needs observations, but {self.table.source} is a covariance matrix"
            )

    @property
    def rows_used(self) -> int | None:
        """The number of observations behind the matrix."""
        return self.covariance.sample.n if self.covariance.sample else None

    def notes(self) -> list[str]:
        """Say what was left out or changed on the way to the matrix."""
        notes = [spelled(note) for note in self.table.notes]
        if self.rows_used and self.missing != "error":
            gaps = self.table.rows[np.unique(self.table.gaps()[0])].tolist()
            if gaps and self.missing == "drop":
                used = counted(self.rows_used, "row")
                notes.append(f"{used} used; dropped for missing values: row {listed(gaps)}")
            elif gaps:
                notes.append(f"pairwise covariance, for missing values in row {listed(gaps)}")
        constant = [self.table.names[j] for j in np.flatnonzero(self.covariance.diagonal == 0)]
        if constant:
            notes.append(f"no variance: {listed(constant)}")
        return [*notes, "standardized"] if self.standardized else notes

    def text(self) -> str:
        """Return the head of the report."""
        return "\n  ".join([self.table.summary(), *self.notes()])

    def record(self) -> dict[str, Any]:
        """Return the same for JSON."""
        return {
            "source": self.table.source,
            "kind": self.table.kind,
            "rows": self.rows_used,
            "variables": self.table.names,
            "standardized": self.standardized,
            "notes": self.notes(),
        }


def _pitprops(reading: dict[str, Any]) -> Table:
    if any(value not in (False, "covariance") for value in reading.values()):
        raise InputError("pitprops is built in, so the flags for reading a file do not apply")
    matrix = pitprops_covariance()
    rows = np.arange(1, matrix.p + 1)
    return Table("pitprops", "covariance", matrix.dense(), matrix.names, None, rows)
