"""The flags that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from cvxspca.cli import flags

TABLE = "a .csv, .tsv, .txt, .xlsx, .parquet or .tex file"
NAMES: dict[str, Any] = {"type": flags.names, "action": "extend", "metavar": "NAMES"}


def add_budget(add: Any, kind: Any, meaning: str) -> None:
    """Add -q and --rho."""
    add("-q", type=flags.number, help="the exponent, from 0 to 1, to use with --rho")
    add("--rho", type=kind, help=meaning)


def add_sides(add: Any, nonnegative: bool = True) -> None:
    """Add the side constraints."""
    add("--include", **NAMES, help="variables that must be in, as a,b")
    add("--exclude", **NAMES, help="variables that must be out")
    if nonnegative:
        add("--nonnegative", action="store_true", help="allow no negative loading")


def add_limits(add: Any, scope: str) -> None:
    """Add the flags that say when to stop."""
    add(
        "--gap",
        type=flags.number,
        help="the relative gap to reach (default: 1e-6 for the exact search with -k, else 1e-4)",
    )
    add(
        "--time-limit",
        type=flags.number,
        default=60,
        metavar="SECONDS",
        help=f"{scope}; inf for none (default: 60)",
    )
    add(
        "--progress",
        action=BooleanOptionalAction,
        help="show progress on standard error, as is done on a terminal",
    )


def add_effort(command: ArgumentParser, exact: bool) -> None:
    """Add the limits and the choice of solver."""
    add = command.add_argument_group("effort").add_argument
    add_limits(add, "then give the best so far")
    add("--solver", metavar="NAME", help="see cvxspca solvers")
    add(
        "--solver-option",
        type=flags.setting,
        action="append",
        metavar="NAME=VALUE",
        help="passed on to that solver; may be repeated",
    )
    if exact:
        add(
            "-j",
            "--jobs",
            type=int,
            metavar="N",
            help="workers for a hard search; -1 for all cores",
        )


def add_outputs(command: ArgumentParser, **meanings: str) -> None:
    """Add one flag for each file that a command can write."""
    add = command.add_argument_group("files to write").add_argument
    for name, meaning in meanings.items():
        spellings = ["-o"] * (name == "output") + [f"--{name.replace('_', '-')}"]
        add(*spellings, type=Path, metavar="FILE", help=meaning)
    command.set_defaults(outputs=tuple(meanings))
