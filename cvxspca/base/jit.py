"""The ways in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiled(function: _Function, liberties: set[str]) -> _Function:
    compiled = numba.njit(nogil=True, fastmath=liberties, error_model="numpy")(function)
    # With no writable folder at all, Numba refuses to cache, and each process compiles afresh.
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        with suppress(RuntimeError):
            compiled.enable_caching()
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """Compile with Numba, cached on disk, and keep the signature for type checkers.

    Sums may be reordered and fused, which vectorises them and which the rounding margins cover.
    Nothing is approximated, and infinities and NaN keep their meaning.
    """
    return _compiled(function, {"reassoc", "contract", "nsz"})


def strict_kernel(function: _Function) -> _Function:
    """Compile like `kernel`, but round every operation exactly as NumPy does."""
    return _compiled(function, set())
