"""Run one task for each fold or resample of a table, through joblib."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from cvxspca.arrays import Ints
from cvxspca.components.observations import Missing, complete_rows, take_rows
from cvxspca.covariance import Covariance
from cvxspca.errors import InputError
from cvxspca.monitor import Monitor

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Rows:
    """A table, and how some of its rows become a covariance."""

    X: Any
    names: tuple[str, ...]
    standardize: bool
    missing: Missing

    def usable(self) -> Ints:
        """Return the positions of the rows that are not dropped."""
        if self.missing == "drop":
            return np.flatnonzero(complete_rows(self.X))
        return np.arange(self.X.shape[0])

    def covariance(self, rows: Ints) -> Covariance:
        """Return the covariance of the rows at these positions."""
        chosen = take_rows(self.X, rows)
        return Covariance.from_data(
            chosen, self.standardize, missing=self.missing, names=self.names
        )

    def map(
        self,
        task: Callable[["Rows", _Part, Monitor], _Result],
        parts: Sequence[_Part],
        time_limit: float | None,
        n_jobs: int | None,
    ) -> tuple[list[_Result], int]:
        """Return the result for each part, and how many of them the time limit cut short."""
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
        # Each task gets its share, as workers on other machines have no clock in common.
        seconds = Monitor(time_limit).remaining / math.ceil(len(parts) / effective_n_jobs(n_jobs))
        try:
            done = Parallel(n_jobs)(delayed(_timed)((task, self, part, seconds)) for part in parts)
        except InputError as error:
            self.covariance(np.arange(self.X.shape[0]))  # a fault of the whole table comes first
            raise InputError(f"in one fold or resample of the rows, {error}") from None
        return [result for result, _ in done], sum(is_cut for _, is_cut in done)


def _timed(job: tuple[Callable[..., _Result], Rows, Any, float]) -> tuple[_Result, bool]:
    # One tuple, as Dask scatters large arguments, and what is scattered is lost with its worker.
    task, rows, part, seconds = job
    monitor = Monitor(seconds)
    return task(rows, part, monitor), bool(monitor.stop)
