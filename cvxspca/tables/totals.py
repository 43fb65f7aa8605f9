"""Keep a row of totals or means from being analysed as an observation."""

import re

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|totale|totaal|sum|summe|somme|suma|gesamt(ergebnis|summe)?|insgesamt"
    r"|mean|average|avg|mittelwert|moyenne|median|std\.? ?dev\.?):?",
    re.IGNORECASE,
)
LAST_ROWS = 5


def ends_in_totals(values: Floats, last_labels: list[str], last_rows: list[int]) -> bool:
    """Whether the last row is labelled as a summary and is one. A doubtful row is an error."""
    called = [i for i, label in enumerate(last_labels) if _SUMMARY.fullmatch(label)]
    summary = _summarises(values, 1e-2 if called else 1e-9)
    if summary and called == [len(last_rows) - 1]:
        return True
    if called or (summary and len(values) > 3 and np.count_nonzero(values[-1]) > 1):
        row = last_rows[called[0] if called else -1]
        sign = f"is labelled {last_labels[called[0]]!r}" if called else "sums up the rows above it"
        raise InputError(
            f"row {row} {sign}; give `last_row={row - 1}` to end the table above it, "
            f"or `last_row={last_rows[-1]}` to keep it"
        )
    return False


def _summarises(values: Floats, tolerance: float) -> bool:
    shown = np.flatnonzero(~np.isnan(values[-1]))[:10]
    above, last = values[:-1, shown], values[-1, shown]
    total = np.nansum(above, axis=0)
    mean = total / np.maximum(1, np.count_nonzero(~np.isnan(above), axis=0))
    # Unless a label says so, a row at the mean is as likely the centre of a designed experiment.
    summaries = (total, mean) if tolerance > 1e-9 else (total,)
    return any(np.allclose(last, summary, rtol=tolerance, atol=0) for summary in summaries)
