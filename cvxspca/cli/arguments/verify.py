"""The flags of ``verify``."""

from argparse import ArgumentParser
from pathlib import Path


def add_verify(command: ArgumentParser) -> None:
    """Add the flags of ``verify``."""
    command.add_argument(
        "certificates",
        nargs="+",
        type=Path,
        metavar="CERTIFICATE",
        help="as written by --certificate; read the input with the same flags as then",
    )
    command.add_argument(
        "--exact",
        action="store_true",
        help="check in exact arithmetic, which needs python-flint",
    )
    command.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="for each file (default: in proportion to the sizes of the file and the matrix)",
    )
