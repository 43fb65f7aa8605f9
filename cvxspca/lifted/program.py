"""What a relaxation is made of."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from cvxspca.base.arrays import Floats

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Program:
    """A relaxation of one matrix, written in CVXPY.

    Attributes
    ----------
    problem : cvxpy.Problem
        The plain program.
    X : cvxpy.Variable
        The lifted variable, which stands for bb'. With excluded variables it is an expression that
        is zero in their rows.
    kind : str, optional
        The kind of proof that the multipliers make.
    multipliers : callable
        After a solve, returns the arrays of that proof, each in the units of S.
    lift : callable, optional
        After a solve, returns the p x p matrix that stands for bb', if X is in other coordinates.

    Examples
    --------
    >>> import cvxspca as cs
    >>> program = cs.formulate(cs.datasets.pitprops(), "basic", k=5)
    >>> program.X.shape, len(program.problem.constraints)
    ((13, 13), 3)
    """

    problem: "cp.Problem"
    X: "cp.Variable"
    kind: str | None = None
    multipliers: Callable[[], Mapping[str, ArrayLike]] = dict
    lift: Callable[[], Floats] | None = None

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the program to a file that other solvers read, whole or not at all.

        Parameters
        ----------
        path : str or path
            A name that ends in ``.cbf`` gives the Conic Benchmark Format. One that ends in
            ``.dat-s`` gives the sparse SDPA format, which minimises, so its optimum is minus the
            relaxation's value. That format has no power cones.

        Examples
        --------
        >>> import cvxspca as cs, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "basic.cbf")
        ...     cs.formulate(cs.datasets.pitprops(), "basic", k=5).export(file)
        ...     print(file.read_text().split()[:4])
        ['VER', '3', 'OBJSENSE', 'MAX']
        """
        from cvxspca.backends.export import export

        export(self.problem, path)


@dataclass(frozen=True)
class Relaxation:
    """A named way to turn a matrix and a problem into a convex program.

    Attributes
    ----------
    name : str
    build : callable
        ``build(S, problem)`` returns a `Program` that maximises ⟨S, X⟩. `relax` passes S scaled
        to order one. `problem` has the attributes k, q, rho, k_eff and include. Excluded
        variables have been taken out of both.
    summary : str
        One line for `relaxations`.
    every_q : bool
        Whether it holds for every q from 0 to 1, or for q = 0 alone.
    penalty : {None, "l1", "l0"}
        The norm that a built-in penalised form charges for.

    Examples
    --------
    >>> import cvxspca as cs
    >>> cs.relaxations()["perspective"].every_q
    True
    """

    name: str
    build: Callable[[Floats, Any], Program]
    summary: str = ""
    every_q: bool = False
    penalty: Literal["l1", "l0"] | None = None

    def record(self) -> dict[str, Any]:
        """Return its row in the table of `relaxations`."""
        constraint = "k, or q and rho" if self.every_q else "k"
        takes = "penalty" if self.penalty else constraint
        return {"name": self.name, "takes": takes, "summary": self.summary}
