"""How people write numbers and missing values. The patterns suit both `re` and Arrow."""

import re

_GAPS = ("", ".", "?", "NA", "N/A", "NaN", "-nan", "null", "None", "<NA>", "#N/A", "#NV")
MISSING = frozenset(form for gap in _GAPS for form in (gap, gap.lower(), gap.upper()))

SPACES = " \u00a0\u202f\u2009"
CURRENCIES = "$€£¥"
GROUPING = SPACES + "'’"


def _pattern(decimal: str, thousands: str) -> str:
    sign = f"(?:[-+−]?(?:[{CURRENCIES}] ?)?|[{CURRENCIES}] ?[-−])"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{GROUPING}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    tail = f"(?:[eE][-+]?[0-9]+|[{SPACES}]?[%{CURRENCIES}])?"
    return f"^(?:{sign}{digits}{tail}|[-+]?(?i:inf|infinity))$"


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_EITHER = re.compile("|".join(NUMBER.values()))
_DECORATION = re.compile(r"^[<>≤≥~( ]+|([*†)\- ]+|(?<=\d) [^\d\s]{1,3}|D[-+]\d+)$")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _EITHER.match(cell) is not None


def resembles_number(cell: str) -> bool:
    """Whether a cell that could not be read was meant as a number, like <0.01, (3) or 12 kg."""
    return is_number(_DECORATION.sub("", cell))
