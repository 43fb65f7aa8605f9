"""Plots of what the relaxations give."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cvxspca.base.errors import InputError
from cvxspca.plot.canvas import axes, name_ticks

if TYPE_CHECKING:
    import pandas as pd

    from cvxspca.sdp.result import RelaxedSolution

_MOST_NAMES = 50
_VISIBLE = 1e-4  # of the largest entry; a row of X with nothing larger would look blank


def comparison(table: "pd.DataFrame", ax: Axes | None = None) -> Axes:
    """Draw how far the bound of each relaxation lies above the optimum.

    Parameters
    ----------
    table : DataFrame
        From `compare`. Each budget gets a colour, and a row without a bound shows its status.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cvxspca as cs
    >>> table = cs.compare(cs.datasets.pitprops(), k=5, relaxations=["basic"])
    >>> [name.get_text() for name in cs.plot.comparison(table).get_yticklabels()]
    ['basic']
    """
    if not {"relaxation", "gap", "solver"} <= set(getattr(table, "columns", ())) or table.empty:
        raise InputError("expected a table from compare, with a row in it")
    budget = "rho" if "rho" in table else "k"
    rows = table["relaxation"].astype(str)
    if table.duplicated([budget, "relaxation"]).any():
        rows = rows + " (" + table["solver"].astype(str) + ")"
    places, names = rows.factorize()
    groups = table.assign(place=places).groupby(budget)
    height = 0.8 / groups.ngroups
    ax = axes(ax, 7, max(2.2, 1.2 + len(names) * (0.15 + 0.17 * groups.ngroups)))
    for j, (value, group) in enumerate(groups):
        centres = group["place"] - 0.4 + height * (j + 0.5)
        bars = ax.barh(centres, group["gap"].fillna(0), height, label=f"{budget} = {value:g}")
        texts = [
            row.status if np.isnan(row.gap) else f"{row.gap:.2%}" for row in group.itertuples()
        ]
        ax.bar_label(bars, texts, padding=3, fontsize="small")
    name_ticks(ax.yaxis, list(names))
    widest = max(table["gap"].fillna(0).max(), 1e-3)
    ax.set(xlabel="gap between the bound and the optimum", xlim=(0, 1.18 * widest))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def lifted(relaxed: "RelaxedSolution", ax: Axes | None = None) -> Axes:
    """Draw the lifted matrix X as a heat map, without the variables on which it vanishes.

    Parameters
    ----------
    relaxed : RelaxedSolution
        Of more than 50 variables in use, those with the largest entries are drawn.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cvxspca as cs
    >>> ax = cs.plot.lifted(cs.relax(cs.datasets.pitprops(), "basic", k=2))
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['topdiam', 'length']
    """
    if not hasattr(relaxed, "block"):
        raise InputError(f"expected the result of relax, not {type(relaxed).__name__}")
    size = np.abs(relaxed.block).max(axis=0)
    visible = np.count_nonzero(size >= _VISIBLE * size.max())
    shown = np.sort(np.argsort(-size, kind="stable")[: min(visible, _MOST_NAMES)])
    names = [relaxed.names[j] for j in relaxed.active[shown]]
    side = 5 + 0.12 * len(names)
    ax = axes(ax, side + 1, side)
    X = relaxed.block[np.ix_(shown, shown)]
    image = ax.imshow(X, cmap="RdBu_r", vmin=-size.max(), vmax=size.max())
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    name_ticks(ax.xaxis, names, rotation=90, fontsize="small")
    name_ticks(ax.yaxis, names, fontsize="small")
    cut = f"; the {len(names)} largest are drawn" if visible > len(names) else ""
    ax.set_title(f"X: rank {relaxed.rank}, on {visible:,} of {len(relaxed.names):,} variables{cut}")
    return ax
