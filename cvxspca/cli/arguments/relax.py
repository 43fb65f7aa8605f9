"""The flags of ``relax`` and ``compare``."""

from argparse import ArgumentParser

from cvxspca.cli import flags
from cvxspca.cli.arguments.shared import (
    NAMES,
    TABLE,
    add_budget,
    add_effort,
    add_limits,
    add_outputs,
    add_sides,
)


def add_relax(command: ArgumentParser) -> None:
    """Add the flags of ``relax``."""
    add = command.add_argument_group("problem").add_argument
    add(
        "-r",
        "--relaxation",
        default="basic",
        metavar="NAME",
        help="see cvxspca relaxations (default: basic)",
    )
    add("-k", type=flags.number, help="the most variables in the component")
    add_budget(add, flags.number, "the budget for sum |b_j|^q")
    add("--penalty", type=flags.number, help="for l1, fantope and l0, in the units of the matrix")
    add("--components", type=flags.number, default=1, metavar="M", help="for fantope (default: 1)")
    add_sides(add, nonnegative=False)
    add_effort(command, exact=False)
    add_outputs(
        command,
        output=f"the rounded loadings: {TABLE}",
        certificate="the proof of the bound",
        plot="the lifted matrix X: a .png, .svg or .pdf file",
    )


def add_compare(command: ArgumentParser) -> None:
    """Add the flags of ``compare``."""
    add = command.add_argument_group("problem").add_argument
    add("-k", type=flags.numbers, help="the most variables in the component: 5, or several as 3,5")
    add_budget(add, flags.numbers, "one or more budgets for sum |b_j|^q")
    add_sides(add, nonnegative=False)
    add("-r", "--relaxations", "--relaxation", **NAMES, help="default: all that hold for q")
    add = command.add_argument_group("effort").add_argument
    add("--solvers", "--solver", **NAMES, help="default: the fastest for each relaxation")
    add_limits(add, "for each row")
    add_outputs(
        command,
        output=f"the whole table: {TABLE}",
        plot="the gap of each row: a .png, .svg or .pdf file",
    )
