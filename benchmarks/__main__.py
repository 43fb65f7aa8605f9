"""Run the benchmarks on one thread, and write their tables and figure for the docs."""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

from benchmarks import report
from benchmarks.harness import Context

HERE = Path(__file__).parent
SUITES = [module.name for module in pkgutil.iter_modules([str(HERE / "suites")])]


def main() -> None:
    """Run the suites named on the command line, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES, metavar="SUITE")
    parser.add_argument("--data", type=Path, help="folder of .npz files, each with a matrix S")
    parser.add_argument("--release", type=Path, help="a checkout of the last release")
    parser.add_argument("--quick", action="store_true", help="small inputs, to try the suites")
    parser.add_argument("--output", type=Path, default=HERE.parent / "docs" / "benchmarks")
    options = parser.parse_args()
    context = Context(options.data, options.quick, options.release)
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        suite = import_module(f"benchmarks.suites.{name}")
        page = report.page(name, suite.__doc__, suite.run(context), context)
        (options.output / f"{name}.md").write_text(page, encoding="utf-8")
        print(page, flush=True)
    report.figure(options.output)


if __name__ == "__main__":
    main()
