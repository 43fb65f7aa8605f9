"""When the threads of BLAS are worth having."""

from contextlib import AbstractContextManager, nullcontext

from cvxspca.threads import one_thread

_THREADED_ABOVE = 1000  # variables


def threads_for(size: int) -> AbstractContextManager[None]:
    """Return a context for work on matrices of this side: one thread, unless they are large."""
    return nullcontext() if size > _THREADED_ABOVE else one_thread()
