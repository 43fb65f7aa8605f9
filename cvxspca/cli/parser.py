"""The commands and their flags. Nothing here loads NumPy, so help is instant."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any, NoReturn

from cvxspca import __version__
from cvxspca.cli import flags
from cvxspca.errors import InputError

_TABLE = "a .csv, .tsv, .txt, .xlsx or .parquet file"
_NAMES: dict[str, Any] = {"type": flags.names, "action": "extend", "metavar": "NAMES"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def build_parser() -> ArgumentParser:
    """Return the parser. Its result's `module` names the module that runs the command."""
    parser = _Parser(
        prog="cvxspca",
        description="Sparse PCA with a proof.",
        epilog="Try: cvxspca solve pitprops -k 5",
    )
    parser.add_argument("--version", action="version", version=f"cvxspca {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, module, add_flags, summary in (
        ("solve", "solve", _solve, "find the best sparse components, and prove them"),
        ("path", "path", _path, "solve for each k, rho or penalty in turn"),
        ("relax", "relax", _relax, "solve one convex relaxation and round it"),
        ("compare", "compare", _compare, "set relaxations and solvers side by side"),
        ("verify", "verify", _verify, "check saved certificates against the input"),
        ("solvers", "catalogue", None, "list the solvers, and why any is not usable"),
        ("relaxations", "catalogue", None, "list the relaxations"),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        command.set_defaults(module=module)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        if add_flags:
            command.add_argument(
                "input", metavar="INPUT", help=f"pitprops, {_TABLE}, or a .npy or .npz file"
            )
            add_flags(command)
            _reading(command)
    return parser


def _solve(command: ArgumentParser) -> None:
    add = command.add_argument_group("problem").add_argument
    add(
        "-k",
        type=flags.counts_or_cv,
        help="the most variables in a component: 5, one each as 5,4,2, or cv to cross-validate",
    )
    _budget(add, flags.numbers, "the budget for sum |b_j|^q: one, or one a component as 2.5,2")
    _sides(add)
    add = command.add_argument_group("several components").add_argument
    add("--components", type=flags.number, metavar="M", help="how many (default: 1)")
    add(
        "--deflation",
        metavar="NAME",
        help="generalized (the default for -k), projection (the default for -q), hotelling, "
        "schur, orthogonal or disjoint",
    )
    add("--no-refine", dest="refine", action="store_false", help="keep each as it was first found")
    add = command.add_argument_group("with -k cv").add_argument
    add("--k-max", type=flags.number, metavar="K", help="the largest k to try (default: 20)")
    add("--folds", type=flags.number, metavar="N", help="how many folds (default: 5)")
    _effort(command, exact=True)
    _outputs(
        command,
        output=f"the loadings: {_TABLE}",
        scores="the score of each row, as a table",
        certificate="the proof; several are numbered, as proof-1.npz",
        plot="the loadings: a .png, .svg or .pdf file",
        biplot="the scores and loadings of the first two components",
        cv_plot="the cross-validation curve",
    )


def _path(command: ArgumentParser) -> None:
    add = command.add_argument_group("problem").add_argument
    add("--k-max", type=flags.number, metavar="K", help="solve for k = 1, ..., K")
    _budget(add, flags.numbers, "the budgets for sum |b_j|^q, as 1.5,2,2.5")
    add("--penalty", type=flags.numbers, help="or the penalties of the l1 relaxation, as 0.1,0.2")
    _sides(add)
    _effort(command, exact=True)
    _outputs(
        command,
        output=f"the printed table: {_TABLE}",
        loadings="the loadings, one column a step",
        certificate="the proofs, numbered by step as proof-1.npz",
        plot="the variance and its bound: a .png, .svg or .pdf file",
    )


def _relax(command: ArgumentParser) -> None:
    add = command.add_argument_group("problem").add_argument
    add(
        "-r",
        "--relaxation",
        default="basic",
        metavar="NAME",
        help="see cvxspca relaxations (default: basic)",
    )
    add("-k", type=flags.number, help="the most variables in the component")
    _budget(add, flags.number, "the budget for sum |b_j|^q")
    add("--penalty", type=flags.number, help="for l1, fantope and l0, in the units of the matrix")
    add("--components", type=flags.number, default=1, metavar="M", help="for fantope (default: 1)")
    _effort(command, exact=False)
    _outputs(
        command,
        output=f"the rounded loadings: {_TABLE}",
        certificate="the proof of the bound",
        plot="the lifted matrix X: a .png, .svg or .pdf file",
    )


def _compare(command: ArgumentParser) -> None:
    add = command.add_argument_group("problem").add_argument
    add("-k", type=flags.numbers, help="the most variables in the component: 5, or several as 3,5")
    _budget(add, flags.numbers, "one or more budgets for sum |b_j|^q")
    add("-r", "--relaxations", "--relaxation", **_NAMES, help="default: all that hold for q")
    add = command.add_argument_group("effort").add_argument
    add("--solvers", "--solver", **_NAMES, help="default: the fastest for each relaxation")
    _limits(add, "for each row")
    _outputs(
        command,
        output=f"the whole table: {_TABLE}",
        plot="gap against time: a .png, .svg or .pdf file",
    )


def _verify(command: ArgumentParser) -> None:
    command.add_argument(
        "certificates",
        nargs="+",
        type=Path,
        metavar="CERTIFICATE",
        help="as written by --certificate; read the input with the same flags as then",
    )


def _budget(add: Any, kind: Any, meaning: str) -> None:
    add("-q", type=flags.number, help="the exponent, from 0 to 1, to use with --rho")
    add("--rho", type=kind, help=meaning)


def _sides(add: Any) -> None:
    add("--include", **_NAMES, help="variables that must be in, as a,b")
    add("--exclude", **_NAMES, help="variables that must be out")
    add("--nonnegative", action="store_true", help="allow no negative loading")


def _limits(add: Any, scope: str) -> None:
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


def _effort(command: ArgumentParser, exact: bool) -> None:
    add = command.add_argument_group("effort").add_argument
    _limits(add, "then give the best so far")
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


def _outputs(command: ArgumentParser, **meanings: str) -> None:
    add = command.add_argument_group("files to write").add_argument
    for name, meaning in meanings.items():
        spellings = ["-o"] * (name == "output") + [f"--{name.replace('_', '-')}"]
        add(*spellings, type=Path, metavar="FILE", help=meaning)
    command.set_defaults(outputs=tuple(meanings))


def _reading(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "reading the input", "Whatever is not given is found from the file, and reported."
    )
    add = group.add_argument
    add("--standardize", "--standardise", action="store_true", help="use correlations")
    add(
        "--missing",
        choices=("error", "drop", "pairwise"),
        default="error",
        help="refuse missing values, drop their rows, or use every pair that is present",
    )
    either = group.add_mutually_exclusive_group().add_argument
    for kind, meaning in (("covariance", "a symmetric matrix"), ("data", "observations in rows")):
        either(f"--{kind}", dest="kind", action="store_const", const=kind, help=f"it is {meaning}")
    for name, reader, metavar, meaning in (
        ("header", flags.number, "ROW", "row of column names"),
        ("labels", str, "NAME", "column of row labels"),
    ):
        either = group.add_mutually_exclusive_group().add_argument
        either(f"--{name}", type=reader, metavar=metavar, help=f"the {meaning}")
        either(
            f"--no-{name}",
            dest=name,
            action="store_const",
            const=False,
            help=f"it has no {meaning}",
        )
    add("--last-row", type=flags.number, metavar="ROW", help="the last row of data")
    add("--columns", **_NAMES, help="read only these columns")
    add("--ignore", **_NAMES, help="leave these columns out")
    add("--transpose", action="store_true", help="the variables are in rows")
    add("--na", action="append", metavar="TEXT", help="a code for missing values; may be repeated")
    add("--separator", type=flags.separator, metavar="CHARACTER", help="or tab, or space")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", "--array", metavar="NAME", help="of a workbook, or the array of an npz file")
