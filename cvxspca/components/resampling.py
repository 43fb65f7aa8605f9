"""What cross-validation and the bootstrap send to their workers."""

import math
from dataclasses import dataclass
from typing import Any

from joblib import effective_n_jobs

from cvxspca.arrays import Ints
from cvxspca.components.observations import Missing, take_rows
from cvxspca.covariance import Covariance
from cvxspca.monitor import Monitor


@dataclass(frozen=True, eq=False)
class Rows:
    """A table, and how some of its rows become a covariance."""

    X: Any
    names: tuple[str, ...]
    standardize: bool
    missing: Missing

    def covariance(self, rows: Ints) -> Covariance:
        """Return the covariance of the rows at these positions."""
        chosen = take_rows(self.X, rows)
        return Covariance.from_data(
            chosen, self.standardize, missing=self.missing, names=self.names
        )


def seconds_each(time_limit: float | None, tasks: int, n_jobs: int | None) -> float:
    """Share out a time limit. Workers on other machines have no clock in common."""
    return Monitor(time_limit).remaining / math.ceil(tasks / effective_n_jobs(n_jobs))
