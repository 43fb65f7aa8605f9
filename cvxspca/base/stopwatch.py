"""The time that limits count, which leaves out compiling and running kernels uncompiled."""

import threading
from time import perf_counter


class Stopwatch:
    """A clock that any thread can pause."""

    def __init__(self) -> None:
        self._lock, self._pauses = threading.Lock(), 0
        self._lost = self._paused_at = 0.0

    def read(self) -> float:
        """Return the time, from an arbitrary origin."""
        with self._lock:
            return (self._paused_at if self._pauses else perf_counter()) - self._lost

    def pause(self) -> None:
        """Stop every monitor's clock, until as many calls of `resume`."""
        with self._lock:
            if not self._pauses:
                self._paused_at = perf_counter()
            self._pauses += 1

    def resume(self) -> None:
        """Undo one `pause`."""
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                self._lost += perf_counter() - self._paused_at


stopwatch = Stopwatch()
