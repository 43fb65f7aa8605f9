"""The part of a certificate that a solver writes and a checker reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.errors import CertificateError
from cvxspca.covariance import Covariance

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Shape: TypeAlias = tuple[int | None, ...]

# Takes the matrix, the problem (with no excluded variables) and untrusted arrays. It returns a
# bound that holds whatever they contain, rounding included, or raises CertificateError.
Checker: TypeAlias = Callable[[Covariance, Any, Arrays], float]


@dataclass(frozen=True, eq=False)
class Proof:
    """Arrays from which the checker named by `kind` establishes `bound`."""

    kind: str
    arrays: Arrays
    bound: float


def require(condition: object, complaint: str) -> None:
    """Reject the certificate unless the condition holds."""
    if not condition:
        raise CertificateError(f"the certificate is not valid: {complaint}")


def _entry(arrays: Arrays, name: str, shape: Shape, kinds: str) -> NDArray[Any]:
    require(name in arrays, f"it has no array {name!r}")
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits and array.dtype.kind in kinds, f"its array {name!r} has the wrong shape or type")
    return array


def read_floats(arrays: Arrays, name: str, *shape: int | None) -> Floats:
    """Return a finite array of the given shape, in which None stands for any length."""
    array = _entry(arrays, name, shape, "fiu").astype(np.float64, copy=False)
    require(np.isfinite(array).all(), f"its array {name!r} is not finite")
    return array


def read_ints(arrays: Arrays, name: str, *shape: int | None, low: int = 0, below: int) -> Ints:
    """Return an array of the given shape whose entries are whole numbers in [low, below)."""
    array = _entry(arrays, name, shape, "iu")
    inside = array.size == 0 or (array.min() >= low and array.max() < below)
    require(inside, f"its array {name!r} has an entry out of range")
    return array.astype(np.int64, copy=False)
