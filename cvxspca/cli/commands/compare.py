"""``cvxspca compare``."""

from argparse import Namespace

from cvxspca.api.compare import compare
from cvxspca.base.clock import Status
from cvxspca.base.printing import aligned, rounded_up
from cvxspca.cli import keywords
from cvxspca.cli.outputs import Outputs
from cvxspca.cli.report import Report, as_columns
from cvxspca.cli.source import Source

_FORMATS = {
    "relaxation": "",
    "upper_bound": "#.7g",
    "value": "#.7g",
    "gap": ".3%",
    "rank": "d",
    "seconds": ".3f",
    "solver": "",
    "note": "",
}


def run(options: Namespace) -> Report:
    """Print one row a budget, relaxation and solver."""
    keywords.require_budget(options)
    outputs = Outputs(options)
    source = Source.read(options)
    table = compare(
        source.covariance,
        options.k,
        q=options.q,
        rho=options.rho,
        relaxations=options.relaxations,
        solvers=options.solvers,
        **keywords.limits(options),
    )
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    outputs.table("output", lambda: as_columns(rows))
    outputs.plot("plot", "comparison", table)
    budget = table.columns[0]
    shown = {name: form for name, form in _FORMATS.items() if name != "note" or table.note.any()}
    printed = [
        row | {"upper_bound": row["upper_bound"] and rounded_up(row["upper_bound"])} for row in rows
    ]
    blocks = (
        f"{budget} = {size:g}: the best component found has value {optimum:.7g}\n"
        + aligned([row for row in printed if row[budget] == size], shown)
        for size, optimum in {row[budget]: row["optimum"] for row in rows}.items()
    )
    interrupted = any(row["status"] == Status.INTERRUPTED for row in rows)
    return Report(source, "\n\n".join(blocks), {"rows": rows}, outputs.write(), interrupted)
