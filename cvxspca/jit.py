"""The ways in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiled(function: _Function, liberties: set[str]) -> _Function:
    compiler = numba.njit(cache=True, nogil=True, fastmath=liberties, error_model="numpy")
    return cast(_Function, compiler(function))


def kernel(function: _Function) -> _Function:
    """Compile with Numba, cached on disk, and keep the signature for type checkers.

    Sums may be reordered and fused, which vectorises them and which the rounding margins cover.
    Nothing is approximated, and infinities and NaN keep their meaning.
    """
    return _compiled(function, {"reassoc", "contract", "nsz"})


def strict_kernel(function: _Function) -> _Function:
    """Compile like `kernel`, but round every operation exactly as NumPy does."""
    return _compiled(function, set())
