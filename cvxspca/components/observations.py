"""The calls that the folds, the bootstrap and `Components` still make on observations."""

from typing import Any

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.components import scoring
from cvxspca.covariance import Covariance, Missing, Observations, Sample

__all__ = ["Missing"]


def as_table(X: Any) -> Observations:
    """Return observations whose rows can be chosen."""
    return Observations.of(X).in_memory()


def take_rows(X: Any, rows: Ints) -> Observations:
    """Return some rows."""
    return as_table(X).take(rows)


def complete_rows(X: Any) -> Bools:
    """Say which rows have no missing value."""
    return np.isin(np.arange(X.shape[0]), as_table(X).usable("drop"))


def with_columns(X: Any, names: tuple[str, ...]) -> Observations:
    """Return X as a table, after checking that it has the columns of the fit."""
    none, data = np.zeros(0), as_table(X)
    scorer = scoring.Scorer(names, Sample(0, none, none), none, none, np.arange(0))
    scorer.columns_of(data, np.arange(0))
    return data


def scores(sample: Sample, W: Floats, X: Any) -> Floats:
    """Return the scores."""
    used = np.flatnonzero(W.any(axis=0))
    return scoring.Scorer(X.names(), sample, sample.divisor, W, used).scores(X)


class HeldOut(scoring.HeldOut):
    """New observations, centred and scaled as those of a fit were."""

    def __init__(
        self, covariance: Covariance, sample: Sample, X: Any, rows: Ints, missing: Missing
    ) -> None:
        super().__init__(take_rows(X, rows), covariance.names, sample, covariance.diagonal, missing)


def sample_of(covariance: Covariance) -> Sample:
    """Return the mean and the divisor of each variable."""
    return covariance.origin
