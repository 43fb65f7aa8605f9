"""Run one task for each fold or resample of a table, through joblib."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed

from cvxspca.base.arrays import Ints
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import require_n_jobs
from cvxspca.components.observations import Missing, complete_rows, take_rows
from cvxspca.covariance import Covariance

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
    ) -> tuple[list[_Result], bool]:
        """Return the results of the parts that finish in time, and whether all did.

        If none does, the one result is what the first part had when time ran out.
        """
        require_n_jobs(n_jobs)
        # The time of day is the only clock that workers on other machines share.
        deadline = time.time() + Monitor(time_limit).remaining
        jobs = (_Job(task, self, part, deadline, j == 0) for j, part in enumerate(parts))
        try:
            done = Parallel(n_jobs)(map(delayed(_run), jobs))
        except InputError as error:
            self.covariance(np.arange(self.X.shape[0]))  # a fault of the whole table comes first
            raise InputError(f"in one fold or resample of the rows, {error}") from None
        finished = [result for result, is_finished in done if is_finished]
        return finished or [done[0][0]], len(finished) == len(parts)


class _Job(NamedTuple):
    """A tuple, as Dask scatters other large arguments, and those are lost with their worker."""

    task: Callable[[Rows, Any, Monitor], Any]
    rows: Rows
    part: Any
    deadline: float
    is_first: bool


def _run(job: _Job) -> tuple[Any, bool]:
    monitor = Monitor(max(0.0, job.deadline - time.time()))
    if monitor.stop and not job.is_first:
        return None, False
    return job.task(job.rows, job.part, monitor), not monitor.stop
