"""``cvxspca solvers`` and ``cvxspca relaxations``."""

from argparse import Namespace

from cvxspca.api.catalogue import relaxations, solvers
from cvxspca.cli.report import Report


def run(options: Namespace) -> Report:
    """List what the command is named after."""
    catalogue = solvers() if options.command == "solvers" else relaxations()
    return Report(None, str(catalogue), {options.command: catalogue.records()})
