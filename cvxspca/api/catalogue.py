"""What relaxations exist, and which solvers are usable here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from cvxspca.backends.choice import NATIVE, cones, known_solvers, obstacle
from cvxspca.base.printing import aligned
from cvxspca.lifted.program import Relaxation
from cvxspca.lifted.registry import NATIVELY_SOLVED, RELAXATIONS

if TYPE_CHECKING:
    import pandas as pd


class _Entry(Protocol):
    def record(self) -> dict[str, Any]: ...


_E = TypeVar("_E", bound=_Entry)


@dataclass(frozen=True, repr=False)
class Catalogue(Mapping[str, _E]):
    """Entries by name, which print as a table."""

    _entries: Mapping[str, _E]

    def __getitem__(self, name: str) -> _E:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def records(self) -> list[dict[str, Any]]:
        """Return the rows of the table as plain dicts."""
        return [entry.record() for entry in self.values()]

    def to_frame(self) -> "pd.DataFrame":
        """Return the table."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def __repr__(self) -> str:
        rows = [{name: _cell(x) for name, x in row.items()} for row in self.records()]
        return aligned(rows, dict.fromkeys(rows[0], ""))


def _cell(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class SolverInfo:
    """A solver, what it takes, and the reason that it is not usable, if it is not."""

    name: str
    usable: bool
    takes: str
    reason: str

    def record(self) -> dict[str, Any]:
        """Return its row in the table of `solvers`."""
        return dict(vars(self))


def solvers() -> Catalogue[SolverInfo]:
    """List the solvers, whether each is usable here, and why not.

    Returns
    -------
    mapping of str to SolverInfo
        It prints as a table, and has ``to_frame()``.

    Examples
    --------
    >>> import cvxspca as cs
    >>> cs.solvers()["SCS"]
    SolverInfo(name='SCS', usable=True, takes='SOC, PSD, power', reason='')
    """

    def info(name: str) -> SolverInfo:
        reason = obstacle(name)
        takes = NATIVELY_SOLVED if name == NATIVE else cones(name)
        return SolverInfo(name, reason is None, ", ".join(takes), reason or "")

    return Catalogue({name: info(name) for name in known_solvers()})


def relaxations() -> Catalogue[Relaxation]:
    """List the relaxations, built in and registered.

    Returns
    -------
    mapping of str to Relaxation
        It prints as a table, and has ``to_frame()``.

    Examples
    --------
    >>> import cvxspca as cs
    >>> list(cs.relaxations())[:4]
    ['basic', 'boolean', 'strengthened', 'soc']
    """
    return Catalogue(dict(RELAXATIONS))
