"""Figures of a fitting size, and names that stay text."""

import os
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from cvxspca.base.atomic import atomic_path
from cvxspca.base.errors import InputError

_LONGEST_NAME = 32
_SIZE_ME = "cvxspca: to be sized"


def axes(ax: Axes | None, width: float = 5.4, height: float = 3.6) -> Axes:
    """Return the caller's axes as they are, or new ones in a figure of this many inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained").subplots()
    elif ax.figure.get_label() != _SIZE_ME:
        return ax
    ax.figure.figure.set_size_inches(width, height)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(ax: Axes | None, count: int, columns: int, width: float, height: float) -> list[Axes]:
    """Divide the place of the axes into panels, each of this size if the figure is ours."""
    rows = -(-count // columns)
    first = axes(ax, columns * width, rows * height)
    if count == 1:
        return [first]
    if (place := first.get_subplotspec()) is None:
        raise InputError("several components need axes from subplots, whose place can be divided")
    grid = place.subgridspec(rows, columns)
    first.set_subplotspec(grid[0])
    others = [first.figure.add_subplot(grid[j]) for j in range(1, count)]
    for panel, side in product(others, first.spines):
        panel.spines[side].set_visible(first.spines[side].get_visible())
    return [first, *others]


def label(name: str) -> str:
    """Return a name on one short line, with nothing that Matplotlib would read as a formula."""
    line = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    if len(line) > _LONGEST_NAME:  # long names tend to differ at their ends
        line = f"{line[: _LONGEST_NAME - 13]}…{line[-12:]}"
    return line.replace("$", r"\$")


def name_ticks(axis: Axis, names: Sequence[str], **style: Any) -> None:
    """Label the positions 0, 1, ... with names."""
    axis.set_ticks(range(len(names)), [label(name) for name in names], **style)


def save(
    plot: Callable[..., Axes], subject: Any, file: str | os.PathLike[str], **more: Any
) -> None:
    """Draw a plot without pyplot or a screen, and write it whole or not at all.

    Parameters
    ----------
    plot : callable
        One of the functions of this module.
    subject : object
        Its first argument.
    file : path
        Its suffix chooses the format, such as png, pdf or svg.
    **more
        Its other arguments.

    Examples
    --------
    >>> import cvxspca as cs, os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     solution = cs.solve(cs.datasets.pitprops(), k=5)
    ...     cs.plot.save(cs.plot.loadings, solution, os.path.join(folder, "loadings.svg"))
    ...     os.listdir(folder)
    ['loadings.svg']
    """
    figure = Figure(layout="constrained")
    figure.set_label(_SIZE_ME)
    kind, known = os.path.splitext(file)[1][1:].lower(), figure.canvas.get_supported_filetypes()
    if kind not in known:
        raise InputError(f"the name of a plot must end in one of {', '.join(known)}, not {kind!r}")
    plot(subject, ax=figure.subplots(), **more)
    # Journals ask for TrueType fonts, and Matplotlib embeds Type 3 ones by default.
    with atomic_path(file) as scratch, rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(scratch, dpi=200)
