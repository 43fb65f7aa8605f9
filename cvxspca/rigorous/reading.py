"""The file, the problem that it states, and its untrusted arrays."""

import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

Arrays = Mapping[str, Any]
_SET_KEYS = {"problems", "disjoint", "bound", "value"}
Advance = Callable[[str, int, int], None]  # is told what is counted, how many are done, of how many


class NotConfirmedError(ValueError):
    """The certificate is faulty, or of a kind that this checker does not cover."""


def require(condition: object, complaint: str) -> None:
    """Refuse the certificate unless the condition holds."""
    if not condition:
        raise NotConfirmedError(complaint)


@dataclass(frozen=True)
class Statement:
    """Maximise b'Sb over unit b with Σ|b_j|^q ≤ rho and the side constraints."""

    p: int
    q: float
    rho: float
    include: list[int]
    exclude: list[int]
    nonnegative: bool

    def __post_init__(self) -> None:
        named = [*self.include, *self.exclude]
        are_distinct = len({*named} & {*range(self.p)}) == len(named)
        is_budget = 0 <= self.q <= 1 <= self.rho < math.inf and self.k >= 1
        fits = is_budget and are_distinct and (self.q or len(self.include) <= self.k)
        require(fits, "its problem is malformed")

    @property
    def allowed(self) -> list[int]:
        """The variables that are not excluded."""
        return sorted({*range(self.p)} - {*self.exclude})

    @property
    def k(self) -> int:
        """For q = 0, the most variables in a support."""
        return min(math.floor(self.rho), self.p - len(self.exclude))

    def reduced(self) -> Self:
        """Return the same problem over the allowed variables alone."""
        include = sorted(map(self.allowed.index, self.include))
        return type(self)(len(self.allowed), self.q, self.rho, include, [], self.nonnegative)


class Reader:
    """Hands out the entries of one array in order: whole numbers below a limit, or else doubles."""

    def __init__(self, arrays: Arrays, name: str, below: int | None = None) -> None:
        require(name in arrays, f"it has no array {name!r}")
        self.entries, self.below, self.taken = np.ravel(arrays[name]), below, 0
        self.name, self.size = name, self.entries.size

    def take(self, *shape: int) -> Any:
        """Return the next entries in this shape, or the next one as a Python number."""
        part = self.entries[self.taken : self.taken + math.prod(shape)]
        self.taken += math.prod(shape)
        require(self.taken <= self.size, f"its array {self.name!r} ends early")
        is_typed = part.dtype.kind in ("fiu" if self.below is None else "iu") or not part.size
        require(is_typed, f"its array {self.name!r} has the wrong type")
        part = part.astype(float if self.below is None else int)
        fits = np.isfinite(part) if self.below is None else (part >= 0) & (part < self.below)
        require(fits.all(), f"its array {self.name!r} has an entry out of range")
        return part.reshape(shape) if shape else part.item()


def read_file(path: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield each certificate's entry of the header with its arrays, and last any for the set."""
    with zipfile.ZipFile(path) as archive:
        methods = {member.compress_type for member in archive.infolist()}
    require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "its compression is unknown")
    members = dict(np.load(path, allow_pickle=False))
    header = json.loads(members["header"].item())
    is_known = header["format"] == "cvxspca-certificate" and header["version"] in (1, 2)
    require(is_known and {*(header.get("set") or _SET_KEYS)} == _SET_KEYS, "its format is unknown")
    if header["version"] == 1:
        yield header, members
        return
    for index, statement in enumerate(header["certificates"]):
        yield statement, unpacked(members, index)
    if header.get("set"):
        yield header["set"], unpacked(members, len(header["certificates"]))


def with_prefix(arrays: Arrays, prefix: str) -> Arrays:
    """Return the arrays whose names start so, under the rest of their names."""
    return {name[len(prefix) :]: arrays[name] for name in arrays if name.startswith(prefix)}


def unpacked(pools: Arrays, index: int) -> Arrays:
    """Return the arrays of one entry, from flat pools and their tables of places."""
    arrays = {}
    for name in pools:
        if f"places.{name}" in pools:
            start, axes, *lengths = pools[f"places.{name}"][index].tolist()
            if axes >= 0:
                shape = lengths[:axes]
                arrays[name] = pools[name][start : start + math.prod(shape)].reshape(shape)
    return arrays
