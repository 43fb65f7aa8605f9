"""Many small sets of named arrays as a few flat ones, so that one file holds thousands of proofs.

The arrays of one name lie in a flat pool of that name. Row i of ``places.NAME`` says where set i
has its own: the start, the number of axes or −1 if it has none, and the length of each axis.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxspca.certificates.proof import Arrays, require

MOST_AXES = 3
_PLACES = "places."


def pack(sets: Sequence[Arrays]) -> dict[str, NDArray[Any]]:
    """Pool the arrays. One that only extends the one before it, as on a path, adds its new part."""
    packed = {}
    for name in dict.fromkeys(name for arrays in sets for name in arrays):
        if name.startswith(_PLACES):
            raise ValueError("to pack what is packed already, give its names a prefix")
        places = np.full((len(sets), 2 + MOST_AXES), -1)
        start, runs = 0, [np.empty(0, np.int8)]
        for place, arrays in zip(places, sets, strict=True):
            if name not in arrays:
                continue
            array, last = np.asarray(arrays[name]), runs[-1]
            if np.array_equal(array.ravel()[: last.size], last):
                runs.pop()
            else:
                start += last.size
            runs.append(array.ravel())
            place[: 2 + array.ndim] = start, array.ndim, *array.shape
        packed[name], packed[_PLACES + name] = np.concatenate(runs), places
    return packed


class Unpacked(Mapping[str, NDArray[Any]]):
    """Set number `index` of untrusted arrays that `pack` wrote, as views that copy nothing."""

    def __init__(self, packed: Arrays, index: int) -> None:
        self._packed, self._index = packed, index

    def __getitem__(self, name: str) -> NDArray[Any]:
        pool, places = self._packed[name], self._packed[_PLACES + name]
        is_table = places.dtype.kind == "i" and places.shape[1:] == (2 + MOST_AXES,)
        require(is_table and 0 <= self._index < len(places), f"it has no place for {name!r}")
        start, axes, *lengths = places[self._index].tolist()
        if axes < 0:
            raise KeyError(name)
        shape = lengths[:axes]
        end = start + math.prod(shape)
        fits = all(0 <= length < 2**31 for length in shape) and 0 <= start <= end <= pool.size
        require(fits and pool.ndim == 1, f"its array {name!r} is misplaced")
        return pool[start:end].reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._packed if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
