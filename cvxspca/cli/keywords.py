"""The flags that several commands share, as keywords of the library."""

from argparse import Namespace
from typing import Any

from cvxspca.base.errors import InputError
from cvxspca.problem import Sides


def require_budget(options: Namespace) -> None:
    """Refuse, before the input is read, flags that do not say how sparse a component is."""
    if options.k is None:
        if options.q is None or options.rho is None:
            raise InputError("give -k, the number of variables, or both -q and --rho")
    elif options.rho is not None or options.q:
        raise InputError("give either -k, or -q and --rho, not both")


def sides(options: Namespace) -> dict[str, Any]:
    """Return the side constraints for which the command has flags."""
    return {name: getattr(options, name) for name in Sides._fields if name in options}


def limits(options: Namespace) -> dict[str, Any]:
    """Return when to stop, and whether to show progress."""
    return {name: getattr(options, name) for name in ("gap", "time_limit", "progress")}


def effort(options: Namespace) -> dict[str, Any]:
    """Return the limits and the choice of solver."""
    settings = dict(options.solver_option) if options.solver_option else None
    return limits(options) | {"solver": options.solver, "solver_options": settings}
