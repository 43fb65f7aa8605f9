"""Numbers, lists and tables as text."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

_LISTED = 15


def rounded_up(bound: float, digits: int = 7) -> float:
    """Return the bound cut to these significant digits, upwards, so that it holds as printed."""
    if not math.isfinite(bound):
        return bound
    return float(Context(digits, ROUND_CEILING).plus(Decimal(repr(float(bound)))))


def aligned(
    rows: Sequence[Mapping[str, Any]], formats: Mapping[str, str], header: bool = True
) -> str:
    """Lay out the columns that `formats` names: text to the left, and numbers to the right.

    A column of text has the format "". None is an empty cell.
    """
    columns = []
    for name, form in formats.items():
        cells = [name] * header + ["" if r[name] is None else format(r[name], form) for r in rows]
        justify, width = str.rjust if form else str.ljust, max(map(len, cells))
        columns.append([justify(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def listed(items: Sequence[object]) -> str:
    """Join the first few items, and count the rest."""
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
