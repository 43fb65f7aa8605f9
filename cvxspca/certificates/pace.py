"""The time limit and the progress line of a check, however deep in a proof it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cvxspca.base.clock import Monitor, Status
from cvxspca.base.errors import Remedy
from cvxspca.certificates.errors import UnfinishedCheckError

_MONITOR: ContextVar[Monitor | None] = ContextVar("monitor of the check", default=None)


@contextmanager
def paced(time_limit: float | None, progress: bool | None) -> Iterator[None]:
    """Make `advance` keep this limit. Ctrl-C raises as usual: half a check is worth nothing."""
    with Monitor(time_limit, progress) as monitor:
        token = _MONITOR.set(monitor)
        try:
            yield
        finally:
            _MONITOR.reset(token)
        if monitor.stop is Status.INTERRUPTED:
            raise KeyboardInterrupt


def advance(what: str, done: int, total: int) -> None:
    """Stop a check that is past its limit, or show its progress. A solver's calls have neither."""
    if (monitor := _MONITOR.get()) is None:
        return
    if (stop := monitor.stop) is Status.INTERRUPTED:
        raise KeyboardInterrupt
    if stop:
        raise UnfinishedCheckError(
            f"the check stopped without a verdict at its limit of {monitor.elapsed:.2g} s; "
            "give it longer with ",
            Remedy("time_limit", max(600, 10 * round(monitor.elapsed))),
        )
    monitor.report(f"checked {done:,} of {total:,} {what}")
