"""Keep BLAS on one thread while the matrices are small.

Its threads gain nothing there, and on a busy machine their waiting slows a search a hundredfold.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_THREADED_ABOVE = 1000  # variables

# The limit holds for the whole process, and threadpoolctl lets only the thread that set it lift it.
_holder = threading.Lock()


@lru_cache(maxsize=1)
def _blas(_modules_loaded: int) -> ThreadpoolController:
    """Find the libraries, which is slow. Only an import can bring another."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS inside the block, unless another block is already doing so."""
    if not _holder.acquire(blocking=False):
        yield
        return
    try:
        with _blas(len(sys.modules)).limit(limits=1):
            yield
    finally:
        _holder.release()


def threads_for(size: int) -> AbstractContextManager[None]:
    """Return a context for work on matrices of this side: one thread, unless they are large."""
    return nullcontext() if size > _THREADED_ABOVE else one_thread()
