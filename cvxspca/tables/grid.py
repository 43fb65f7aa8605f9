"""What every file format is read into, before its columns are given their roles."""

from dataclasses import dataclass, field
from typing import Any

from cvxspca.base.arrays import Floats, Ints


@dataclass
class Words:
    """The cells of one column that hold something other than a number."""

    count: int
    first: str
    row: int


@dataclass
class Grid:
    """The body of a table. Columns go by position, and rows keep their numbers in the file."""

    values: Floats  # NaN wherever there is no number
    rows: Ints
    header: list[str] | None = None  # with "" for a column that has no name
    words: dict[int, Words] = field(default_factory=dict)
    texts: dict[int, Any] = field(default_factory=dict)  # Arrow strings, of possible row labels
    notes: list[str] = field(default_factory=list)
    lengths: Ints | None = None  # cells in each row, where they can differ
    index: int = 0  # leading columns that the file itself marks as row labels


def quoted(cell: str) -> str:
    """Show a cell on one short line."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
