"""``cvxspca compare``."""

from argparse import Namespace

from cvxspca.api.compare import compare
from cvxspca.api.comparison_table import FORMATS, paper_columns, printable, records
from cvxspca.base.clock import Status
from cvxspca.base.printing import aligned
from cvxspca.cli import keywords
from cvxspca.cli.outputs import Outputs
from cvxspca.cli.report import Report, as_columns
from cvxspca.cli.source import Source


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
        **keywords.sides(options),
        **keywords.limits(options),
    )
    rows, printed = records(table), printable(table)
    for_paper = str(options.output).lower().endswith(".tex")
    outputs.table("output", lambda: paper_columns(table) if for_paper else as_columns(rows))
    outputs.plot("plot", "comparison", table)
    budget = table.columns[0]
    shown = FORMATS | ({"note": ""} if table.note.any() else {})
    blocks = (
        f"{budget} = {size:g}: the best component found has value {optimum:.7g}\n"
        + aligned([row for row in printed if row[budget] == size], shown)
        for size, optimum in {row[budget]: row["optimum"] for row in rows}.items()
    )
    interrupted = any(row["status"] == Status.INTERRUPTED for row in rows)
    return Report(source, "\n\n".join(blocks), {"rows": rows}, outputs.write(), interrupted)
