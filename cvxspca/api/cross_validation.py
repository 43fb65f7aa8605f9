"""Choose the number of variables by cross-validation."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.base.printing import aligned
from cvxspca.components.fitting import local_sets
from cvxspca.components.plan import SetPlan, VariablesEach
from cvxspca.components.resampling import Resampler
from cvxspca.components.scoring import HeldOut
from cvxspca.covariance import Missing, Observations
from cvxspca.problem import Sides

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_LARGEST_K = 20
_Fold: TypeAlias = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The share of held-out variance that components with each k explain.

    Attributes
    ----------
    ks : tuple of int
        Rising.
    scores : ndarray of shape (folds, len(ks))
    complete : bool
        False if the time limit left folds out of `scores`.
    could_grow : bool
        Whether a larger k than the last of `ks` was possible.

    Examples
    --------
    >>> import cvxspca as cs, numpy as np
    >>> result = cs.CrossValidation((1, 2, 3), np.array([[0.2, 0.5, 0.52], [0.2, 0.6, 0.6]]))
    >>> result.best_k, result.k
    (3, 2)
    """

    ks: tuple[int, ...]
    scores: Floats
    complete: bool = True
    could_grow: bool = False

    @property
    def mean(self) -> Floats:
        """The mean score of each k."""
        return np.asarray(self.scores.mean(axis=0))

    @property
    def standard_error(self) -> Floats:
        """The standard error of each mean; 0 if there is one fold."""
        folds = len(self.scores)
        return np.asarray(self.scores.std(axis=0) / math.sqrt(max(folds - 1, 1)))

    @property
    def best_k(self) -> int:
        """The k with the highest mean."""
        return self.ks[self.mean.argmax()]

    @property
    def threshold(self) -> float:
        """The highest mean, less its standard error."""
        return float((self.mean - self.standard_error)[self.mean.argmax()])

    @property
    def k(self) -> int:
        """The smallest k whose mean is within one standard error of the highest."""
        return self.ks[np.argmax(self.mean >= self.threshold - 1e-12)]

    @property
    def is_rising(self) -> bool:
        """Whether the highest mean is in the last tenth of the range, which could be wider."""
        first, last = self.ks[0], self.ks[-1]
        return self.could_grow and first < last and 10 * (last - self.best_k) <= last - first

    def notes(self) -> list[str]:
        """Return a sentence for each reason to doubt the chosen k."""
        lines = [] if self.complete else [f"The time limit left {len(self.scores)} fold(s)."]
        if self.is_rising:
            lines.append(
                f"The score is still rising at k = {self.ks[-1]}, the largest that was tried, "
                "so the chosen k depends on where the range ends: try larger ones."
            )
        return lines

    def to_frame(self) -> "pd.DataFrame":
        """Return one row a k."""
        import pandas as pd

        return pd.DataFrame(
            {"k": self.ks, "mean": self.mean, "standard_error": self.standard_error}
        )

    def __repr__(self) -> str:
        rows = [
            {"k": k, "explained": mean, "standard error": error, "": "<- chosen" * (k == self.k)}
            for k, mean, error in zip(self.ks, self.mean, self.standard_error, strict=True)
        ]
        formats = {"k": "d", "explained": ".2%", "standard error": ".2%", "": ""}
        return "\n".join([aligned(rows, formats), *self.notes()])


def cross_validate(
    X: Any,
    ks: Iterable[int] | None = None,
    n_components: int = 1,
    *,
    cv: Any = 5,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    standardize: bool = False,
    missing: Missing = "error",
    names: Iterable[object] | None = None,
    weights: ArrayLike | None = None,
    center: bool = True,
    deflation: str | None = None,
    refine: bool = True,
    include: VariablesEach = None,
    exclude: VariablesEach = None,
    nonnegative: bool = False,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> CrossValidation:
    """Score each k by the share of held-out variance in the span of its components.

    One component comes from an exact path over k, which settles for local search where a proof is
    hard. Several come from local search.

    Parameters
    ----------
    X : array, DataFrame or SciPy sparse matrix
        Observations in rows.
    ks : iterable of int, optional
        By default 1 to 20. One that is above the number of variables counts as that number.
    n_components : int
        All have the same k.
    cv : int, scikit-learn splitter, or iterable of (train, test) row positions
        A number of folds splits the rows at random, the same way every time.
    y, groups : array, optional
        Passed to a splitter.
    standardize, missing, names, weights, center
        As for `Covariance.from_data`, within each fold.
    deflation, refine, include, exclude, nonnegative
        As for `solve_components`.
    time_limit : float, optional
        Seconds, after which only the folds that have finished count. If none has, the result is
        the first fold, for the sizes that it reached.
    n_jobs : int, optional
        Folds to run at once, through joblib.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import cvxspca as cs, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 8)) + rng.standard_normal((500, 1)) * [2, 2, 2, 0, 0, 0, 0, 0]
    >>> cs.cross_validate(X).k
    3
    """
    monitor, data = Monitor(time_limit), Observations.of(X, weights).in_memory()
    named = data.names(names)

    def plan(k: int) -> SetPlan:
        sides = Sides(include, exclude, nonnegative)  # type: ignore[arg-type]
        return SetPlan.stated(named, n_components, k, None, None, deflation, refine, sides)

    unlimited = plan(len(named))
    widest, method = max(unlimited.problems, key=lambda one: one.k), unlimited.method
    # An iterator can be read only once.
    include, exclude = zip(*(one.sides[:2] for one in unlimited.problems), strict=True)
    most = widest.k // n_components if method == "disjoint" else widest.k
    if ks is None:
        least = max(1, *(len(one.include) for one in unlimited.problems))
        ks = range(least, min(least + _DEFAULT_LARGEST_K, most + 1))
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise InputError(f"ks must list at least one number of variables, not {ks!r}")
    ks = sorted({min(whole_number("each of ks", k), widest.k) for k in ks})
    data = data.without_undefined(unlimited.excluded, missing)
    if hasattr(cv, "get_n_splits"):
        cv = cv.split(X if hasattr(X, "shape") else data.table, y, groups)
    elif groups is not None:
        raise InputError("groups needs a splitter as cv, such as scikit-learn's GroupKFold()")
    resampler = Resampler(data, named, standardize, missing, center)
    task = partial(_fold_scores, [plan(k) for k in ks])
    scores, complete = resampler.map(task, _folds(data, missing, cv), monitor, n_jobs)
    ks = ks[: len(scores[0])]
    return CrossValidation(tuple(ks), np.array(scores), complete, ks[-1] < most)


def _folds(data: Observations, missing: Missing, cv: int | Iterable[_Fold]) -> list[_Fold]:
    usable = data.usable(missing)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        every = np.arange(data.shape[0])
        folds = [(every[train], np.intersect1d(every[test], usable)) for train, test in cv]
        if not (folds := [(train, test) for train, test in folds if len(test)]):
            raise InputError("cv holds no fold with a row to test on")
        return folds
    count = whole_number("cv", cv, 2)
    if count > len(usable):
        raise InputError(f"cv asks for {count} folds, but the data has {len(usable)} sample(s)")
    # Shuffled, because tables are often sorted.
    fold = np.random.default_rng(0).permutation(len(usable)) % count
    return [(usable[fold != j], usable[fold == j]) for j in range(count)]


def _fold_scores(
    plans: Sequence[SetPlan], resampler: Resampler, fold: _Fold, monitor: Monitor
) -> list[float]:
    train, test = fold
    S = resampler.covariance(train)
    held_out = HeldOut(resampler.data.take(test), S.names, S.origin, S.diagonal, resampler.missing)
    return [held_out.share(W) for W in local_sets(S, plans, monitor)]
