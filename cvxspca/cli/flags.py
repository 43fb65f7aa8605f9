"""Read the values of flags, and respell the library's keywords as flags."""

import csv
import json
import re
import shlex
import unicodedata
from argparse import ArgumentTypeError
from ast import literal_eval
from typing import Any

_KEYWORD = re.compile(r"""`(\w+)=(NAME|False|\d+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`""")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def number(text: str) -> int | float:
    """Read a number. The library checks its range."""
    try:
        return int(text) if text.strip().removeprefix("-").isdecimal() else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def numbers(text: str) -> list[int | float]:
    """Read numbers with commas between them."""
    return [number(part) for part in text.split(",")]


def counts_or_cv(text: str) -> list[int | float] | str:
    """Read the -k of `solve`."""
    return "cv" if text.lower() == "cv" else numbers(text)


def names(text: str) -> list[str]:
    """Read names with commas between them. One that has a comma goes in double quotes."""
    rows = csv.reader(unicodedata.normalize("NFC", text).splitlines(), skipinitialspace=True)
    if not (found := [name.strip() for row in rows for name in row]):
        raise ArgumentTypeError("expected a name")
    return found


def separator(text: str) -> str:
    """Read a separator, which may go by a name that is easier to type."""
    return _SEPARATORS.get(text.lower(), text)


def setting(text: str) -> tuple[str, Any]:
    """Read NAME=VALUE, in which the value is a number, true, false or else text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value


def respell(message: str) -> str:
    """Turn each `keyword=value` in a message into the flag that means the same."""
    return _KEYWORD.sub(lambda match: _flag(match[1].replace("_", "-"), match[2]), message)


def _flag(name: str, literal: str) -> str:
    if literal == "False":
        return f"--no-{name}"
    value = literal if literal == "NAME" else str(literal_eval(literal))
    if name == "kind":
        return f"--{value}"
    if name == "ignore" and "," in value:
        value = f'"{value}"'
    shown = f"'{value}'" if name == "decimal" else shlex.quote(value)
    return f"--{name}{'=' if value.startswith('-') else ' '}{shown}"
