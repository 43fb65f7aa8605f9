"""Check a certificate against a matrix in exact arithmetic."""

import argparse
import sys
import time
import zipfile
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from .check import check
from .reading import read_file
from .sets import check_set


def main() -> None:
    """Print what each certificate in the file proves, or exit with the reason that one fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", help="an .npy file with the p x p matrix")
    parser.add_argument("certificate", help="an .npz file that cvxspca wrote")
    options, shown = parser.parse_args(), time.monotonic()

    def advance(what: str, done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() > shown + 2:
            shown = time.monotonic()
            print(f"checked {done:,} of {total:,} {what}", file=sys.stderr)

    try:
        S = np.load(options.matrix).astype(np.float64, casting="safe")
        for statement, arrays in read_file(options.certificate):
            value, bound = (check_set if "problems" in statement else check)(
                S, statement, arrays, advance
            )
            if "problems" in statement:
                print(
                    f"valid: the set of {statement['problems']}, disjoint {statement['disjoint']}"
                )
            else:
                print(f"valid: {statement['problem']}, deflation {statement['deflation']}")
            print(f"  value        {value}")
            print(f"  upper bound  {Context(17, ROUND_CEILING).plus(Decimal(bound))}")
    except (ValueError, LookupError, TypeError, AttributeError, OSError, zipfile.BadZipFile) as why:
        sys.exit(f"not confirmed: {why}")


if __name__ == "__main__":
    main()
