"""Keep BLAS on one thread while the matrices are small.

Its threads gain nothing there, and on a busy machine their waiting slows a search a hundredfold.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_THREADED_ABOVE = 1000  # variables

# The limit holds for the whole process, so the first caller sets it and the last one lifts it.
_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


@lru_cache(maxsize=1)
def _blas(_modules_loaded: int) -> ThreadpoolController:
    """Find the libraries, which is slow. Only an import can bring another."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS inside the block."""
    global _callers
    with _lock:
        if _callers == 0:
            _limit.enter_context(_blas(len(sys.modules)).limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if _callers == 0:
                _limit.close()


def threads_for(size: int) -> AbstractContextManager[None]:
    """Return a context for work on matrices of this side: one thread, unless they are large."""
    return nullcontext() if size > _THREADED_ABOVE else one_thread()
