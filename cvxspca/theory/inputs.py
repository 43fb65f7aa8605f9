"""Checks on the vectors and numbers that the theory's functions take."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import real_number
from cvxspca.covariance import as_numbers
from cvxspca.solution import Solution

VectorLike: TypeAlias = Solution | ArrayLike
Seed: TypeAlias = int | np.random.Generator

MAX_ENTRIES = 2**28  # 2 GiB of floats


def vector(name: str, value: VectorLike, p: int | None = None) -> Floats:
    """Return a finite vector, of length p if that is given."""
    entries = value.loadings if isinstance(value, Solution) else value
    try:
        b: Floats = as_numbers([entries])[0]
    except InputError:
        raise InputError(f"{name} must be a vector of real numbers") from None
    if not np.isfinite(b).all():
        raise InputError(f"{name} must be finite")
    if p not in (None, len(b)):
        raise InputError(f"{name} must have {p} entries, not {len(b)}")
    return b


def direction(name: str, value: VectorLike, p: int | None = None) -> Floats:
    """Return a vector scaled to unit length."""
    b = vector(name, value, p)
    if not b.any():
        raise InputError(f"{name} is zero, so it has no direction")
    b = b / np.abs(b).max()  # so that its squares neither overflow nor vanish
    return np.asarray(b / np.linalg.norm(b))


def positive(name: str, value: object, high: float = np.inf) -> float:
    """Return a number in (0, high]."""
    number = real_number(name, value, 0, high)
    if number == 0:
        raise InputError(f"{name} must be above 0")
    return number


def eigenvalues(lambda1: object, lambda2: object) -> tuple[float, float]:
    """Return the two leading eigenvalues of model (3)."""
    first, second = real_number("lambda1", lambda1, 0), real_number("lambda2", lambda2, 0)
    if first <= second:
        raise InputError(f"model (3) needs lambda1 > lambda2, but they are {first:g}, {second:g}")
    return first, second


def require_room(what: str, entries: int) -> None:
    """Refuse an array before its memory is taken."""
    if entries > MAX_ENTRIES:
        raise InputError(f"{what} has {entries:,} entries, past the limit of {MAX_ENTRIES:,}")
