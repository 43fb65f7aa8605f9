"""The result of a relaxation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxspca.base.arrays import Floats, Ints, frozen
from cvxspca.base.clock import Status
from cvxspca.base.errors import InputError
from cvxspca.covariance import MAX_DENSE
from cvxspca.solution import Solution

NO_RELAXATION = "no relaxation: a feasible vector does better than its value"
_RANK_CUT = 1e-3  # of the largest eigenvalue: above what a solver leaves at the default gap


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RelaxedSolution(Solution):
    """A `Solution` rounded from a relaxation, with the lifted matrix behind it.

    `gap` and `status` compare the rounded `value` with the bound, so "optimal" means that the
    relaxation was tight. For a penalised form, both figures include the penalty.

    Attributes
    ----------
    relaxation, solver : str
        What was solved, and by which solver.
    rounded_value : float
        The objective after plain rounding of `eigenvector`. A local search then leads to `value`.
    lifted_value : float
        The relaxation's objective at X.
    converged : bool
        Whether the relaxation was solved: X is feasible to the solver's tolerance, and
        `lifted_value` is within the requested gap of `upper_bound`.
    cuts_off : bool
        Whether a program of your own proved to be no relaxation: its value is below that of a
        feasible vector. Then `upper_bound` is the exact search's, and `status` is never "optimal".
    eigenvector : ndarray of shape (p,)
        The leading eigenvector of X, before it was made feasible and polished.
    components : ndarray of shape (n_components, p)
        Orthonormal rows, the first of which is `loadings`. `value` is the objective at their span.
    active, block : ndarray
        X is `block` on the variables at the positions `active`, and zero elsewhere.

    Examples
    --------
    >>> import cvxspca as cs
    >>> relaxed = cs.relax(cs.datasets.pitprops(), "basic", k=5)
    >>> relaxed.rank, relaxed.lifted.shape, round(relaxed.lifted_value, 3)
    (1, (13, 13), 3.458)
    """

    relaxation: str
    solver: str
    rounded_value: float
    lifted_value: float
    converged: bool
    cuts_off: bool = False
    eigenvector: Floats
    components: Floats
    active: Ints
    block: Floats

    @property
    def status(self) -> Status:
        """Optimal if the relaxation was tight; otherwise the reason that `gap` is open."""
        return Status.BOUNDED if self.cuts_off else super().status

    @property
    def _point(self) -> Floats:
        return self.components

    @cached_property
    def lifted(self) -> Floats:
        """The p x p matrix X, formed on first use."""
        p = len(self.names)
        if p > MAX_DENSE:
            raise InputError(
                f"X has {p:,} rows, past the limit of {MAX_DENSE:,}: use block, active"
            )
        X = np.zeros((p, p))
        X[np.ix_(self.active, self.active)] = self.block
        return frozen(X)

    @cached_property
    def rank(self) -> int:
        """The number of eigenvalues of X above a thousandth of the largest, in magnitude."""
        magnitudes = np.abs(np.linalg.eigvalsh(self.block))
        return int(np.count_nonzero(magnitudes > _RANK_CUT * magnitudes.max()))

    def facts(self) -> list[tuple[str, str]]:
        """Return the labelled lines that head the printed table."""
        caveat = "" if self.converged else " (not confirmed by the bound)"
        return [
            ("relaxation", f"{self.relaxation}, solved by {self.solver}"),
            *super().facts(),
            ("rounded value", f"{self.rounded_value:.7g} before polishing"),
            ("lifted value", f"{self.lifted_value:.7g}{caveat}"),
            ("rank", str(self.rank)),
        ]
