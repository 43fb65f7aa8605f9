"""Keep a row that is the sum, mean or spread of the others from being taken for an observation."""

import math
import re

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints

_CALLED = re.compile(
    r"((grand |sub)?totals?|totale|totaal|sum|summe|somme|suma|gesamt(ergebnis|summe)?|insgesamt"
    r"|mean|average|avg|mittelwert|moyenne|median|std\.? ?dev\.?):?",
    re.IGNORECASE,
)
_EDGE, _COLUMNS, _ROWS = 6, 12, 5000
_DOUBTFUL, _CERTAIN = 1e-2, 1e-6  # chances that observations would match so well


@np.errstate(all="ignore")
def find_summaries(values: Floats, labels: list[str]) -> tuple[list[int], bool]:
    """Return the rows that may sum up the others, and whether that is beyond doubt."""
    (n, p), rows = values.shape, np.arange(len(values))
    if n <= _ROWS:
        values = values[:, :: math.ceil(p / _COLUMNS)]
    else:  # in a long table only a total could do harm away from the ends
        values = values[:, :_COLUMNS]
        rows = np.unique([*rows[:_EDGE], np.nan_to_num(abs(values[:, 0])).argmax(), *rows[-_EDGE:]])
    origin = np.nan_to_num(values[n // 2])
    whole = sum(_moments(values[i : i + _ROWS] - origin).sum(1) for i in range(0, n, _ROWS))
    called = [i for i in rows.tolist() if labels and _CALLED.fullmatch(labels[i])]

    def chance(at: Ints, together: bool) -> Floats:
        own = _moments(values[at] - origin)
        rest = np.expand_dims(whole, 1) - (own.sum(1, keepdims=True) if together else own)
        return np.asarray(n * _chance(values[at], rest, origin, np.isin(at, called)))

    # Summaries stand alone anywhere, or together at either end.
    alone = chance(rows, together=False)
    groups = [(rows[[i]], alone[[i]]) for i in np.flatnonzero(alone < _DOUBTFUL)]
    for size in range(2, min(_EDGE, n - 3) + 1):
        groups += [(at, chance(at, together=True)) for at in (rows[-size:], rows[:size])]
    if not any((odds < _DOUBTFUL).any() for _, odds in groups):
        return [i for i in called if min(i, n - 1 - i) < _EDGE or "tot" in labels[i].lower()], False
    at, odds = max(groups, key=lambda group: (group[1] < _DOUBTFUL).sum())
    named = labels and all(re.search(r"[^\W\d]", labels[i]) for i in at)
    # A row at the mean, and amid the others, may be the centre of a designed experiment.
    outer = at[0] == 0 or at[-1] == n - 1 or at[0] in called or at[0] in abs(values).argmax(0)
    sure = named and outer and (odds < _CERTAIN).all() and {*called} <= {*at}
    return sorted({*at.tolist(), *called}), bool(sure)


def _moments(rows: Floats) -> Floats:
    """Return what each cell adds to the count, the sum and the sum of squares."""
    present = np.isfinite(rows)
    rows = np.where(present, rows, 0)
    return np.stack([present, rows, rows**2])


def _chance(rows: Floats, rest: Floats, origin: Floats, called: Bools) -> Floats:
    """Return the chance that an observation matches a summary of the rest as each row does."""
    count, total, squares = rest
    mean, scatter = total / count + origin, squares - total**2 / count
    spread = np.sqrt(scatter / (count - 1))
    rounding = 1e-9 * abs(rows)
    for digits in range(8, -1, -1):
        rounding[rows.round(digits) == rows] = 0.5001 / 10**digits
    shown, best = ~np.isnan(rows) & (count > 1), np.ones(len(rows))
    # Each part of a sum was rounded too, and a row of totals may hold some averages or codes.
    tests = [(mean * count, rounding * np.sqrt(count), 0.6)]
    tests += [(x, rounding, 1) for x in (mean, spread, spread**2, np.sqrt(scatter / count))]
    for summary, slack, share in tests:
        slack = np.maximum(slack, 1e-2 * abs(rows) * called[:, None])
        match = shown & (abs(rows - summary) <= slack)
        agrees = match.sum(1) >= shown.sum(1).clip(1) * share
        odds = np.where(match & (rows != 0), 2 * slack / np.maximum(spread, abs(summary - mean)), 1)
        odds = np.sort(odds.clip(max=1))[:, :4].prod(1)  # more columns would not be independent
        odds = np.where(called, 0, np.where((match.sum(1) > 1) & (count.max(1) > 2), odds, 1))
        best = np.where(agrees, np.minimum(best, odds), best)
    return best
