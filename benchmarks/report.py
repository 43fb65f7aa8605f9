"""Turn measurements into pages of the manual."""

import os
import platform
import re
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import Context, Table

_HEADLINE = re.compile(r"^- (.+): \*\*([\d.,e+-]+)×\*\*$", re.MULTILINE)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", r"\|")


def _markdown(table: Table) -> str:
    columns = list(dict.fromkeys(column for row in table.rows for column in row))
    body = [[_cell(row.get(column)) for column in columns] for row in table.rows]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *body])
    ratios = "\n".join(f"- {label}: **{_cell(float(x))}×**" for label, x in table.headlines.items())
    return "\n\n".join(filter(None, [f"## {table.title}", table.method, ratios, body and grid]))


def page(name: str, title: str, tables: list[Table], context: Context) -> str:
    """Return one suite's page."""
    flags = "".join(f" --{flag} DIR" for flag in ("data", "release") if getattr(context, flag))
    origin = (
        f"Written by `python -m benchmarks --only {name}{flags}{' --quick' * context.quick}` on "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores and Python "
        f"{platform.python_version()}. Times are in seconds, on one thread unless stated."
    )
    heading = f"# {title.splitlines()[0].rstrip('.')}"
    return "\n\n".join([heading, origin, *map(_markdown, tables)]) + "\n"


def figure(folder: Path) -> None:
    """Draw the headline ratios of every page in the folder."""
    text = "\n".join(file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.md")))
    ratios = {label: float(ratio.replace(",", "")) for label, ratio in _HEADLINE.findall(text)}
    chart = Figure(figsize=(10, 1 + 0.28 * len(ratios)), layout="constrained")
    axes = chart.subplots()
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1)
    axes.bar_label(bars, [f"{_cell(ratio)}×" for ratio in ratios.values()], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="time of the peer / time of cvxspca")
    axes.use_sticky_edges = False
    axes.margins(x=0.15, y=0.01)
    axes.invert_yaxis()
    chart.savefig(folder / "speedups.png", dpi=100)
