"""What each row of a region's program is about, which gives it a weight and a lasting key."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.lq.region import Region
from cvxspca.lifted.simplex import limited, units

# The weights were fitted to the number of steps on noise and on stock returns.
_EQUALITY, _MATRIX, _SIGN, _BUDGET = 55.0, 0.55, 0.4, 1.1
_RANGE, _COUNT, _MOMENTS, _FRACTION = 0.1, 0.16, 0.28, 0.9
_NO_VARIABLE = -1


class _Rows(NamedTuple):
    """Each row has a key, and a weight that is still to be scaled for up to two variables."""

    keys: Any
    weights: Any
    first: Any = _NO_VARIABLE
    second: Any = _NO_VARIABLE


@dataclass(frozen=True, eq=False)
class RowLayout:
    """The rows of a region's `ConeProgram`, whose named parts have the given sizes."""

    region: Region
    variables: Ints
    sizes: dict[str, int]

    @cached_property
    def _rows(self) -> _Rows:
        region, n = self.region, len(self.variables)
        owner, _, high, _ = region.pieces
        thresholds, numbers, sides = region.count_table
        pieces = self.variables[owner] << 28 | 3 * (high / region.radius * 2**24).astype(np.int64)
        widths = units(region.pieces) ** 0.45

        def pairs(i: Ints, j: Ints, weight: float) -> _Rows:
            return _Rows(self.variables[i] << 28 | self.variables[j], weight, i, j)

        def cones(weight: float) -> _Rows:
            return _Rows(pieces[:, None] + np.arange(3), weight * widths[:, None], owner[:, None])

        i, j = np.triu_indices(n, 1)
        known = region.signs[i] * region.signs[j] != 0
        named = {name: _Rows(np.arange(size), _EQUALITY) for name, size in self.sizes.items()} | {
            "l1 maximum": _Rows(0, _MATRIX),
            "magnitude": pairs(i[known], j[known], _SIGN),
            "above X": pairs(i[~known], j[~known], _SIGN),
            "above -X": pairs(i[~known], j[~known], _SIGN),
            "raised": pairs(*limited(region.low > 0), _MATRIX),
            "capped": pairs(*limited(region.high < region.radius), _MATRIX),
            "range": _Rows(pieces, _RANGE * widths),
            "spent": _Rows(0, _BUDGET),
            "budget": _Rows(np.arange(self.sizes["budget"]), _BUDGET),
            "counts": _Rows(
                (2 * numbers + (sides > 0)).astype(np.int64), _COUNT * thresholds**0.25
            ),
        }
        parts = [*named.values(), _Rows(0, _EQUALITY), cones(_MOMENTS), *[cones(_FRACTION)] * 2]
        parts.append(pairs(*np.tril_indices(n), _MATRIX))
        columns = [
            np.broadcast_arrays(place << 56 | part.keys, *part[1:])
            for place, part in enumerate(parts)
        ]
        return _Rows._make(np.concatenate(field, axis=None) for field in zip(*columns, strict=True))

    def weights(self, diagonal: Floats) -> Floats:
        """Weigh the rows of the variables that are small in X more, since they should move less."""
        rows, diagonal = self._rows, np.maximum(diagonal, 0)
        scales = np.append((diagonal / (diagonal.max() or 1) + 0.01) ** -0.25, 1)
        return np.asarray(rows.weights * scales[rows.first] * scales[rows.second])

    def shared(self, other: "RowLayout") -> tuple[Ints, Ints]:
        """Return where the rows that both have are, here and there."""
        _, here, there = np.intersect1d(self._rows.keys, other._rows.keys, return_indices=True)
        return here, there
