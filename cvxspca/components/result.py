"""A set of components, and what it explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from cvxspca.base.arrays import Floats, frozen
from cvxspca.base.errors import InputError
from cvxspca.certificates.deflation import pivots
from cvxspca.components import observations, span
from cvxspca.components.plan import Plan
from cvxspca.components.total_bound import total_bound
from cvxspca.covariance import Covariance, checks
from cvxspca.covariance.estimate import Sample
from cvxspca.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_VARIABLES = 40
_WEAKER = "residual variance"


@dataclass(frozen=True, eq=False, repr=False)
class Components(Sequence[Solution]):
    """A sequence of `Solution`, one a component, with the variance that they explain.

    Each solution's value and bound are about the problem that its certificate describes: the best
    component given certain others. `total_bound` is the one about the whole set.

    Attributes
    ----------
    solutions : tuple of Solution
    covariance : Covariance
        The matrix before any deflation, which `verify` takes.
    plan : Plan
        The problems as they were asked, and the deflation.
    sample : Sample
        The `mean` and `divisor` of each variable, with which `scores` treats observations.

    Examples
    --------
    >>> import cvxspca as cs
    >>> components = cs.solve_components(cs.datasets.pitprops(), 2, k=4)
    >>> components.labels, components.loadings.shape
    (('PC1', 'PC2'), (2, 13))
    >>> bool(components.explained_variance.sum() <= components.total_bound)
    True
    """

    solutions: tuple[Solution, ...]
    covariance: Covariance
    plan: Plan
    sample: Sample

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Solution, ...]: ...
    def __getitem__(self, index: int | slice) -> Solution | tuple[Solution, ...]:
        return self.solutions[index]

    def __len__(self) -> int:
        return len(self.solutions)

    def __iter__(self) -> Iterator[Solution]:
        return iter(self.solutions)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all p variables."""
        return self.covariance.names

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the components: PC1, PC2, ..."""
        return tuple(f"PC{j + 1}" for j in range(len(self)))

    @property
    def method(self) -> str:
        """The deflation."""
        return self.plan.method

    @property
    def constant(self) -> tuple[str, ...]:
        """The names of the variables that have no variance."""
        return tuple(self.names[j] for j in np.flatnonzero(self.covariance.diagonal == 0))

    @property
    def loadings(self) -> Floats:
        """The components as unit rows, of shape (m, p)."""
        return np.array([solution.loadings for solution in self])

    @property
    def correlations(self) -> Floats:
        """The correlation of each score with each variable, of shape (m, p); 0 for a constant."""
        variances = np.outer(self.raw_variance.clip(0), self.covariance.diagonal.clip(0))
        spread = np.sqrt(np.where(variances > 0, variances, np.inf))
        return np.asarray(span.times(self.loadings, self.covariance) / spread)

    @property
    def total_variance(self) -> float:
        """The trace of S."""
        return float(self.covariance.diagonal.sum())

    @cached_property
    def explained_variance(self) -> Floats:
        """What each component adds to the variance of the projection onto the span."""
        return frozen(span.added_variance(self.covariance, self.loadings))

    @property
    def explained_variance_ratio(self) -> Floats:
        """`explained_variance` over `total_variance`. Overlap is counted once."""
        return self.explained_variance / (self.total_variance or 1.0)

    @property
    def adjusted_variance(self) -> Floats:
        """The variance of each score that the scores before it do not predict (Zou's QR figure)."""
        W = self.loadings
        return pivots(span.times(W, self.covariance) @ W.T, self.covariance.scale)

    @property
    def raw_variance(self) -> Floats:
        """The variance of each score, b'Sb. The sum counts overlap more than once."""
        return np.array([self.covariance.variance(solution.loadings) for solution in self])

    @cached_property
    def total_bound(self) -> float:
        """No set of as many components, as sparse as these, explains more variance.

        It is worked out on first use, which takes an eigendecomposition.
        """
        return total_bound(self.covariance, self.plan.problems)

    @property
    def claims(self) -> tuple[str, ...]:
        """What each component's value, bound and status are about.

        One of "variance", "added variance" (to the span of the others), "residual variance"
        (after projecting them out, a weaker claim), or the name of another deflation.
        """

        def claim(solution: Solution) -> str:
            if (used := solution.certificate.deflation) is None:
                return "variance" if solution.problem in self.plan.problems else "disjoint"
            if used.method != "generalized":
                return used.method
            return _WEAKER if used.ridge == 1 else "added variance"

        return tuple(map(claim, self))

    def scores(self, X: Any) -> Floats:
        """Return the scores of observations in rows, centred and scaled as the fitted data was.

        A score is NaN only where one of that component's own variables is missing.
        """
        return observations.scores(
            self.sample, self.loadings, observations.with_columns(X, self.names)
        )

    def reconstruct(self, scores: Any) -> Floats:
        """Return the points of the span that have these scores, in the original units."""
        Z = checks.as_numbers(scores)
        if Z.shape[1] != len(self):
            raise InputError(
                f"there are {len(self)} components, but {Z.shape[1]} columns of scores"
            )
        points = Z @ (np.linalg.pinv(self.loadings, rcond=span.DEPENDENT).T * self.sample.divisor)
        points += self.sample.mean
        return points

    def score(self, X: Any, missing: observations.Missing = "error") -> float:
        """Return the share of the variance of new observations that lies in the span."""
        X = observations.with_columns(X, self.names)
        rows = np.arange(X.shape[0])
        return observations.HeldOut(self.covariance, self.sample, X, rows, missing).share(
            self.loadings
        )

    def to_frame(self) -> "pd.DataFrame":
        """Return the loadings, with one row a variable and one column a component."""
        import pandas as pd

        return pd.DataFrame(self.loadings.T, index=self.names, columns=self.labels)

    def summary(self) -> "pd.DataFrame":
        """Return one row a component: what it explains, what is proven, and its variables."""
        import pandas as pd

        columns = {
            "explained_variance": self.explained_variance,
            "ratio": self.explained_variance_ratio,
            "cumulative": self.explained_variance_ratio.cumsum(),
            "value": [solution.value for solution in self],
            "upper_bound": [solution.upper_bound for solution in self],
            "gap": [solution.gap for solution in self],
            "claim": self.claims,
            "status": [str(solution.status) for solution in self],
            "variables": [solution.selected for solution in self],
        }
        return pd.DataFrame(columns, index=self.labels)

    def notes(self) -> list[str]:
        """Return sentences on what the set explains, and on what its certificates prove."""
        total = self.total_variance or 1.0
        lines = [
            f"Explained: {self.explained_variance_ratio.sum():.2%} of the variance. "
            f"No set as sparse explains more than {self.total_bound / total:.2%}."
        ]
        if len(self) > 1:
            given = "all the others" if self.plan.refine else "those before it"
            lines.append(
                f"Each status is about one component given {given} ({self.method}), "
                "not about the set."
            )
        claims = zip(self.labels, self.claims, strict=True)
        if weaker := [label for label, claim in claims if claim == _WEAKER]:
            lines.append(
                f"For {', '.join(weaker)} it is about the variance left after projecting the "
                "others out, which is less than a component adds if it overlaps them."
            )
        if constant := self.constant:
            more = f" and {len(constant) - 10} more" if len(constant) > 10 else ""
            lines.append(f"Constant: {', '.join(constant[:10])}{more}.")
        return lines

    def _table(self) -> list[list[str]]:
        W, ratio = self.loadings, self.explained_variance_ratio
        used = np.flatnonzero(W.any(axis=0))
        shown = np.sort(used[np.argsort(-np.abs(W[:, used]).max(axis=0))[:_SHOWN_VARIABLES]])
        rows = [[self.names[j], *(f"{x:.4f}" if x else "." for x in W[:, j])] for j in shown]
        if len(shown) < len(used):
            rows.append([f"({len(used) - len(shown)} more)", *[""] * len(self)])
        return [
            ["", *self.labels],
            *rows,
            [""] * (len(self) + 1),
            ["explained", *(f"{share:.2%}" for share in ratio)],
            ["cumulative", *(f"{share:.2%}" for share in ratio.cumsum())],
            ["gap", *(f"{solution.gap:.2g}" for solution in self)],
            ["status", *(solution.status for solution in self)],
        ]

    def __repr__(self) -> str:
        table = self._table()
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = (
            "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for label, *cells in table
        )
        return "\n".join([*lines, "", *self.notes()])

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{escape(label)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for label, *cells in self._table()
        )
        return f"<table>{''.join(rows)}</table><p>{escape(' '.join(self.notes()))}</p>"
