"""Plots of the variables in each component: their loadings, and how often they are chosen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.components.model import component_labels
from cvxspca.plot.canvas import label, name_ticks, panels
from cvxspca.plot.subject import fitted, titles, verdict
from cvxspca.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

_MOST_BARS = 150
_MOST_RIVALS = 10
_CHOSEN, _OTHER = "C0", "0.7"


def loadings(model: Any, ax: Axes | None = None) -> Axes:
    """Draw every non-zero loading as a named bar, in one panel a component.

    If a component has more than 150 variables, the loadings are drawn against the variables'
    positions instead. For an orthogonal or disjoint set, the title says what is proven about it.

    Parameters
    ----------
    model : Solution, Components or fitted estimator
    ax : Axes, optional
        It becomes the first panel, and shares its place with the others.

    Returns
    -------
    Axes
        The first panel.

    Examples
    --------
    >>> import cvxspca as cs
    >>> ax = cs.plot.loadings(cs.solve(cs.datasets.pitprops(), k=2))
    >>> sorted(name.get_text() for name in ax.get_yticklabels())
    ['length', 'topdiam']
    """
    if isinstance(model, Solution):
        W = np.atleast_2d(getattr(model, "components", model.loadings))
        names, heads, title = model.names, list(component_labels(len(W))), None
    else:
        model = fitted(model)
        W, names, heads, title = model.loadings, model.names, titles(model), verdict(model)
    are_many = np.count_nonzero(W, axis=1).max() > _MOST_BARS
    first = _stems(ax, W, heads) if are_many else _named_loadings(ax, W, names, heads)
    if title and ax is None:  # the title of a caller's own figure is theirs
        first.figure.suptitle(title, fontsize="medium")
    return first


def _named_loadings(ax: Axes | None, W: Floats, names: Sequence[str], heads: list[str]) -> Axes:
    shown = [b.nonzero()[0][np.argsort(-b[b != 0], kind="stable")] for b in W]
    drawn = _bars(ax, W, shown, names, heads, [_CHOSEN] * len(W))
    for panel in drawn:
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set(xlabel="loading", xlim=(1.05 * min(W.min(), 0), 1.05 * W.max(initial=0)))
    return drawn[0]


def stability(shares: "pd.DataFrame", ax: Axes | None = None, *, model: Any = None) -> Axes:
    """Draw how often the bootstrap chooses each variable, in one panel a component.

    Parameters
    ----------
    shares : DataFrame
        From `bootstrap`.
    ax : Axes, optional
        It becomes the first panel, and shares its place with the others.
    model : Components or fitted estimator, optional
        Its own variables are coloured, and drawn with their ten most frequent rivals. Without it,
        the k variables that are chosen most often stand for its own.

    Returns
    -------
    Axes
        The first panel.

    Examples
    --------
    >>> import cvxspca as cs, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 4)) + rng.standard_normal((200, 1)) * [2, 2, 0, 0]
    >>> ax = cs.plot.stability(cs.bootstrap(cs.SparsePCA(k=2), X, 20))
    >>> [name.get_text() for name in ax.get_yticklabels()]
    ['x0', 'x1']
    """
    heads = [name for name in getattr(shares, "columns", ()) if name != "any"]
    if not heads or not set(heads) <= set(component_labels(999)):
        raise InputError(f"expected the table from bootstrap, not {type(shares).__name__}")
    often, names = shares[heads].to_numpy(float).T, [str(name) for name in shares.index]
    order = np.argsort(-often, axis=1, kind="stable")
    if model is None:
        own = order.argsort(axis=1) < often.sum(axis=1, keepdims=True).round()
    else:
        table = fitted(model).to_frame()
        if not (set(names) <= set(table.index) and set(heads) <= set(table.columns)):
            raise InputError("the table is not from a bootstrap of this model")
        own = table.loc[names, heads].to_numpy().T != 0
    shown = []
    for row, is_own, share in zip(order, own, often, strict=True):
        rivals = row[~is_own[row] & (share[row] > 0)][:_MOST_RIVALS]
        shown.append(row[is_own[row] | np.isin(row, rivals)])
    colors = [
        np.where(own[j, row] | (model is None), _CHOSEN, _OTHER) for j, row in enumerate(shown)
    ]
    drawn = _bars(ax, often, shown, names, heads, colors)
    for panel in drawn:
        panel.set(xlabel="resamples", xlim=(0, 1), xticks=(0, 0.5, 1))
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    if model is not None:
        keys = [Patch(color=_CHOSEN, label="in the fit"), Patch(color=_OTHER, label="left out")]
        drawn[-1].legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return drawn[0]


def _bars(
    ax: Axes | None,
    values: Floats,
    shown: list[Ints],
    names: Sequence[str],
    heads: list[str],
    colors: list[Any],
) -> list[Axes]:
    """Draw some entries of each row in a panel of their own, with bars of one thickness."""
    most = max(map(len, shown))
    are_named = most <= _MOST_BARS + _MOST_RIVALS
    points = 9 if most <= 25 else 7
    longest = max(len(label(names[j])) for row in shown for j in row) * are_named
    width = 0.6 * points * longest / 72 + (1.2 if len(shown) > 2 else 2.2)
    columns = -(-len(shown) // -(-len(shown) // max(2, int(10 / width))))  # rows of equal length
    height = 0.9 + 1.35 * points / 72 * most if are_named else 4
    drawn = panels(ax, len(shown), columns, width, max(height, 1.5))
    for panel, row, variables, head, color in zip(drawn, values, shown, heads, colors, strict=True):
        panel.barh(range(len(variables)), row[variables], 0.75, color=color)
        if are_named:
            name_ticks(panel.yaxis, [names[j] for j in variables], fontsize=points)
        panel.tick_params(axis="y", length=0)
        panel.tick_params(axis="x", labelsize="small")
        panel.set_title(head, fontsize="medium")
        panel.set_ylim(most - 0.4, -0.6)
    return drawn


def _stems(ax: Axes | None, W: Floats, heads: list[str]) -> Axes:
    drawn = panels(ax, len(W), 1, 7, 1.5 + 1 / len(W))
    for panel, b, head in zip(drawn, W, heads, strict=True):
        panel.vlines(b.nonzero()[0], 0, b[b != 0], color=_CHOSEN, linewidth=0.6)
        panel.axhline(0, color="black", linewidth=0.8)
        panel.set(ylabel="loading", xlim=(-1, len(b)))
        panel.set_title(f"{head}: {np.count_nonzero(b):,} variables", fontsize="medium")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    drawn[-1].set_xlabel("position of the variable")
    return drawn[0]
