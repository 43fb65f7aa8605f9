"""Plots of loadings and scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.components.result import Components
from cvxspca.plot.canvas import MOST_NAMES, axes, label, name_ticks
from cvxspca.solution import Solution

_MOST_ARROWS = 20
_MOST_POINTS = 20_000


def _components(model: Any) -> Components:
    result = getattr(model, "result_", model)
    if not isinstance(result, Components):
        raise InputError(f"expected Components or a fitted estimator, not {type(model).__name__}")
    return result


def _titles(result: Components) -> list[str]:
    shares = result.explained_variance_ratio
    return [f"{name} ({share:.1%})" for name, share in zip(result.labels, shares, strict=True)]


def _largest(W: Floats, count: int) -> tuple[Ints, str]:
    """Return the variables with the largest loadings, and a note if that leaves some out."""
    size = np.abs(W).max(axis=0)
    used = np.count_nonzero(size)
    note = f"the {count} largest of {used:,} variables" if used > count else ""
    return np.argsort(-size, kind="stable")[: min(count, used)], note


def loadings(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the non-zero loadings as bars, in one colour a component.

    Parameters
    ----------
    model : Solution, Components or fitted estimator
        Of more than 50 variables in use, those with the largest loadings are drawn.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cvxspca as cs
    >>> ax = cs.plot.loadings(cs.solve(cs.datasets.pitprops(), k=2))
    >>> sorted(name.get_text() for name in ax.get_yticklabels())
    ['length', 'topdiam']
    """
    if isinstance(model, Solution):
        W = np.atleast_2d(getattr(model, "components", model.loadings))
        names, titles = model.names, [f"PC{j + 1}" for j in range(len(W))]
    else:
        result = _components(model)
        W, names, titles = result.loadings, result.names, _titles(result)
    shown, note = _largest(W, MOST_NAMES)
    shown = shown[np.argsort(np.abs(W[:, shown]).argmax(axis=0), kind="stable")]
    W = W[:, shown]
    ax = axes(ax, 7.5, max(2.4, 1.2 + 0.22 * len(shown)))
    # The components that use a variable share its row.
    heights = 0.8 / np.count_nonzero(W, axis=0)
    centres = np.arange(len(shown)) - 0.4 + heights * ((W != 0).cumsum(axis=0) - 0.5)
    for j, (b, title) in enumerate(zip(W, titles, strict=True)):
        if (on := b != 0).any():
            ax.barh(centres[j, on], b[on], heights[on], color=f"C{j}", label=title)
    name_ticks(ax.yaxis, [names[j] for j in shown])
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="loading", title=note, ylim=(len(shown) - 0.4, -0.6))
    if len(W) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def biplot(model: Any, X: Any, ax: Axes | None = None, *, components: Any = (0, 1)) -> Axes:
    """Draw the scores of observations on two components, and the loadings as arrows.

    Parameters
    ----------
    model : Components or fitted estimator
    X : array, DataFrame or SciPy sparse matrix
        Observations in rows. Of more than 20,000, a random sample is drawn.
    ax : Axes, optional
    components : pair of int
        The positions of the two components.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import cvxspca as cs, numpy as np
    >>> X = np.random.default_rng(0).standard_normal((40, 6))
    >>> len(cs.plot.biplot(cs.SparsePCA(2, k=3).fit(X), X).collections[0].get_offsets())
    40
    """
    result, pair = _components(model), list(components)
    if len(pair) != 2 or not set(pair) <= set(range(len(result))):
        raise InputError(f"a biplot needs two of the {len(result)} component(s), not {components}")
    Z, W = result.scores(X)[:, pair], result.loadings[pair]
    if len(Z) > _MOST_POINTS:
        Z = Z[np.random.default_rng(0).choice(len(Z), _MOST_POINTS, replace=False)]
    shown, note = _largest(W, _MOST_ARROWS)
    reach = np.nan_to_num(np.abs(Z)).max() or 1.0
    tips = W[:, shown].T * (0.8 * reach / np.abs(W).max())
    ax, many = axes(ax, 9, 6), len(Z) > 1000
    ax.scatter(Z[:, 0], Z[:, 1], 4 if many else 14, alpha=0.25 if many else 0.6, linewidths=0)
    for tip in tips:
        style = {"arrowstyle": "-|>", "color": "C3", "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(tip), (0, 0), arrowprops=style)
    _name_in_margin(ax, tips, [result.names[j] for j in shown])
    titles, limits = _titles(result), (-1.05 * reach, 1.05 * reach)
    ax.set(xlabel=titles[pair[0]], ylabel=titles[pair[1]], title=note, xlim=limits, ylim=limits)
    return ax


def _name_in_margin(ax: Axes, tips: Floats, names: list[str]) -> None:
    """Join each tip to its name beside the axes: sparse arrows lie on top of each other."""
    order = np.lexsort((tips[:, 0], tips[:, 1]))
    # Lines that fan out from one axis do not cross if the farthest tip gets the farthest name.
    for height, j in zip(np.linspace(0, 1, len(names) + 2)[1:-1], order, strict=True):
        ax.annotate(
            label(names[j]),
            tuple(tips[j]),
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            color="C3",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (0, 0.5)},
        )
