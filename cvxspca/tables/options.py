"""What the caller has settled about a file, and the limits on its size.

Messages name an option as `name=value` in backticks, which the command line respells as a flag.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number

Kind: TypeAlias = Literal["covariance", "data"]

MAX_CELLS = 500_000_000  # 4 GB as floats
MAX_SHEET_CELLS = 50_000_000
MAX_SHEET_BYTES = 2**31


@dataclass(frozen=True)
class Options:
    """The keywords of `read_table`. None leaves the matter to the file."""

    kind: Kind | None
    header: int | Literal[False] | None
    last_row: int | None
    labels: str | Literal[False] | None
    columns: tuple[str, ...]
    ignore: tuple[str, ...]
    transpose: bool
    na: tuple[str, ...]
    separator: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    memory_map: bool

    def __post_init__(self) -> None:
        if self.kind not in (None, "covariance", "data"):
            raise InputError(f"kind must be 'covariance' or 'data', not {self.kind!r}")
        if self.header is not None and self.header is not False:
            object.__setattr__(self, "header", whole_number("header, a row number,", self.header))
        if self.last_row is not None:
            object.__setattr__(self, "last_row", whole_number("last_row", self.last_row))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        mark = self.separator
        if mark is not None and not (len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'):
            raise InputError(f"separator must be one ASCII character, not {mark!r}")

    @property
    def top(self) -> int:
        """The first row that is looked at, counted from 1."""
        return self.header or 1


def require_size(cells: float, limit: int = MAX_CELLS) -> None:
    """Refuse a table before it is loaded."""
    if cells > limit:
        raise InputError(f"it has about {cells:,.0f} cells, past the limit of {limit:,}")
