"""A table that has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.errors import InputError
from cvxspca.base.printing import counted, listed
from cvxspca.covariance import Covariance
from cvxspca.covariance.standardize import standardized
from cvxspca.tables.options import Kind

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The numbers of a file, with an account of how it was read.

    Attributes
    ----------
    source : str
        The file's name.
    kind : {"covariance", "data"}
        A symmetric matrix, or observations in rows.
    values : ndarray of shape (n, p)
        NaN marks a missing value.
    names : tuple of str
        The names of the p variables.
    labels : sequence of str, or None
        The row labels, if the file has any.
    rows : ndarray of shape (n,)
        Where each row is in the file, counted from 1 as a spreadsheet does.
    notes : tuple of str
        Every row and column that was not analysed, and why.
    transposed : bool
        Whether the file has the variables in rows. If so, `rows` counts the observations.

    Examples
    --------
    >>> import cvxspca as cs, numpy as np
    >>> cs.Table("eye", "covariance", np.eye(2), ("a", "b"), None, np.array([1, 2]))
    eye: a covariance matrix of 2 variables (a, b)
    """

    source: str
    kind: Kind
    values: Floats
    names: tuple[str, ...]
    labels: Sequence[str] | None
    rows: Ints
    notes: tuple[str, ...] = ()
    transposed: bool = False

    def covariance(
        self, standardize: bool = False, missing: Literal["error", "drop", "pairwise"] = "error"
    ) -> Covariance:
        """Return the matrix itself, or the sample covariance of the observations.

        Parameters
        ----------
        standardize : bool
            Return correlations.
        missing : {"error", "drop", "pairwise"}
            As for `Covariance.from_data`.

        Examples
        --------
        >>> import cvxspca as cs, numpy as np
        >>> table = cs.Table("S", "covariance", np.diag([4.0, 9]), ("a", "b"), None, np.arange(2))
        >>> table.covariance(standardize=True).diagonal
        array([1., 1.])
        """
        try:
            if self.kind == "data":
                return Covariance.from_data(
                    self.values, standardize, missing=missing, names=self.names
                )
            covariance = Covariance(self.values, self.names)
            return standardized(covariance)[0] if standardize else covariance
        except InputError as error:
            reason = str(error).replace("use Covariance.from_data", "give `kind='data'`")
            raise InputError(f"{self.source}: {self._first_gap(missing) or reason}") from None

    def _first_gap(self, missing: str) -> str | None:
        """Say where in the file the data is infinite, or missing without leave."""
        if self.kind == "covariance":
            return None
        infinite = np.isinf(self.values)
        gaps = infinite if infinite.any() or missing != "error" else np.isnan(self.values)
        if not gaps.any():
            return None
        i, j = divmod(int(gaps.argmax()), len(self.names))
        place = f"row {self.rows[i]}, column {self.names[j]!r}"
        if self.transposed and self.labels:
            place = f"row {self.names[j]!r}, column {self.labels[i]!r}"
        if gaps is infinite:
            return f"{place}: the value is infinite"
        counts = gaps.sum(axis=0)
        columns = listed([f"{self.names[j]!r} ({counts[j]:,})" for j in np.flatnonzero(counts)])
        return (
            f"{place}: the value is missing (NaN); there are gaps in {columns}; give "
            "`missing='drop'` to leave those rows out, or `missing='pairwise'`"
        )

    def to_frame(self) -> "pd.DataFrame":
        """Return the values with their names and labels."""
        import pandas as pd

        index = self.names if self.kind == "covariance" else self.labels
        return pd.DataFrame(self.values, index=index, columns=self.names)

    def summary(self) -> str:
        """Say in one line what the table was taken for."""
        what = "a covariance matrix"
        if self.kind == "data":
            what = f"data, {counted(len(self.values), 'row')}"
        variables = counted(len(self.names), "variable")
        return f"{self.source}: {what} of {variables} ({listed(self.names)})"

    def __repr__(self) -> str:
        return "\n  ".join([self.summary(), *self.notes])
