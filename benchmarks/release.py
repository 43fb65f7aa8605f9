"""Run a measurement against the last release, in a process of its own.

That process imports the suite, so a suite imports only public names at its top.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor

T = TypeVar("T")


def _prefer(checkout: str) -> None:
    sys.path.insert(0, checkout)


@cache
def _worker(checkout: Path) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_prefer, initargs=(str(checkout.resolve()),))


def call(checkout: Path, function: Callable[..., T], *arguments: Any) -> T:
    """Return what the function gives when `cvxspca` comes from the checkout."""
    return _worker(checkout).submit(function, *arguments).result()
