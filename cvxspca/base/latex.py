"""A table as LaTeX."""

import re
from collections.abc import Iterable, Mapping

from cvxspca.base.printing import rounded_up

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[*"}  # after \\ these are arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_NUMBER = re.compile(r"(-?[\d.]+(e[-+]\d+)?%?)?")


def tabular(columns: Mapping[str, Iterable[object]]) -> str:
    """Return a table for the package booktabs, with numbers to the right. Text stays text."""
    cells = [[_text(name, x) for x in column] for name, column in columns.items()]
    sides = "".join("r" if all(map(_NUMBER.fullmatch, column)) else "l" for column in cells)
    head, *body = (
        " & ".join(" ".join(text.split()).translate(_ESCAPES) for text in row) + r" \\"
        for row in [tuple(columns), *zip(*cells, strict=True)]
    )
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _text(heading: str, cell: object) -> str:
    if isinstance(cell, float):
        return f"{rounded_up(cell) if heading == 'upper_bound' else cell:.7g}"
    return "" if cell is None else str(cell)
