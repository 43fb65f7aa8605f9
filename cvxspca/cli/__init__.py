"""The ``cvxspca`` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from cvxspca.base.errors import CvxspcaError
from cvxspca.cli.flags import spelled
from cvxspca.cli.parser import build_parser

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141  # the last two as a shell reports the signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    Examples
    --------
    >>> from cvxspca.cli import main
    >>> main(["solve", "pitprops", "-k", "2"])  # doctest: +ELLIPSIS
    pitprops: a covariance matrix of 13 variables (topdiam, ...
    0
    """
    if arguments is None:  # the process is ours, and importing Numba makes no garbage to look for
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        # Solvers print from C. Only what goes through sys.stdout reaches standard output.
        sys.stdout = open(os.dup(1), "w", encoding=sys.stdout.encoding)  # noqa: SIM115
        os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = build_parser().parse_args(arguments)
        # A command's libraries load only once the arguments have been accepted.
        command = import_module(f"cvxspca.cli.commands.{options.module}")
        with redirect_stdout(sys.stderr):  # solvers print banners and logs
            report = command.run(options)
        print(report.json() if options.json else report.text(), flush=True)
        return INTERRUPTED if report.interrupted else 0
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return _fail("interrupted before there was a result", INTERRUPTED)
    except CvxspcaError as error:
        return _fail(spelled(error.message))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("there is not enough memory for this input")


def _fail(message: str, status: int = BAD_INPUT) -> int:
    print("cvxspca:", *message.splitlines(), file=sys.stderr)
    return status
