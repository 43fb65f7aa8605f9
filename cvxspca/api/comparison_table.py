"""The result of `compare`, set for reading."""

from typing import TYPE_CHECKING, Any

from cvxspca.base.errors import InputError
from cvxspca.base.latex import tabular
from cvxspca.base.printing import rounded_up

if TYPE_CHECKING:
    import pandas as pd

FORMATS = {
    "relaxation": "",
    "upper_bound": "#.7g",
    "rounded_value": "#.7g",
    "value": "#.7g",
    "gap": ".3%",
    "rank": "d",
    "seconds": ".3f",
    "solver": "",
}


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Return the rows, with None for what is missing."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def printable(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Return the rows with bounds that hold as they are printed."""
    rows = records(table)
    return [
        row | {"upper_bound": rounded_up(x)} if (x := row.get("upper_bound")) else row
        for row in rows
    ]


def paper_columns(table: "pd.DataFrame") -> dict[str, list[str]]:
    """Return the columns that a paper shows, as text. The status is there if it says anything."""
    formats = {"k": "d", "rho": "g", **FORMATS, "status": ""}
    if "status" in table and (table["status"] == "solved").all():
        del formats["status"]
    rows = printable(table)
    return {
        name.replace("_", " "): ["" if r[name] is None else format(r[name], form) for r in rows]
        for name, form in formats.items()
        if name in table
    }


def to_latex(table: "pd.DataFrame") -> str:
    r"""Write the result of `compare` as a LaTeX table, with its bounds rounded up.

    Parameters
    ----------
    table : DataFrame
        From `compare`, or some of its rows and columns.

    Returns
    -------
    str
        A ``tabular`` that needs the package booktabs.

    Examples
    --------
    >>> import cvxspca as cs
    >>> table = cs.compare(cs.datasets.pitprops(), k=5, relaxations=["basic"])
    >>> print(cs.to_latex(table[["relaxation", "rounded_value"]]))
    \begin{tabular}{lr}
    \toprule
    relaxation & rounded value \\
    \midrule
    basic & 3.406155 \\
    \bottomrule
    \end{tabular}
    <BLANKLINE>
    """
    if not FORMATS.keys() & set(getattr(table, "columns", ())):
        raise InputError(f"expected the result of compare, not this {type(table).__name__}")
    return tabular(paper_columns(table))
