"""Write a CVXPY problem in the file formats that other solvers read.

Both start from the form that CVXPY gives SCS: minimise c'x subject to b − Ax in a product of cones.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.atomic import atomic_path
from cvxspca.base.errors import InputError


class _Block(NamedTuple):
    """The entries (i ≥ j) of a matrix that must be semidefinite, as weights times rows."""

    side: int
    i: Ints
    j: Ints
    rows: Ints
    weights: Floats


class _Conic:
    """Maximise gain · (1, x), where `rows` @ (1, x) lies in the cones."""

    def __init__(self, problem: cp.Problem) -> None:
        data, _, inverse = problem.get_problem_data("SCS", solver_opts={"use_quad_obj": False})
        self.dims = dims = data["dims"]
        if dims.exp:
            raise InputError("a program with exponential cones cannot be exported")
        self.gain = -np.append(inverse[-1]["offset"], data["c"])
        self.rows = sparse.hstack([data["b"][:, None], -data["A"]], format="csr")
        self.first_soc = dims.zero + dims.nonneg
        self.first_psd = self.first_soc + sum(dims.soc)
        self.first_power = self.rows.shape[0] - 3 * len(dims.p3d)

    def semidefinite(self) -> Iterator[_Block]:
        """SCS lists a lower triangle by columns, with √2 off the diagonal."""
        start = self.first_psd
        for side in self.dims.psd:
            j, i = np.triu_indices(side)
            yield _Block(side, i, j, start + np.arange(len(i)), np.where(i == j, 1, np.sqrt(0.5)))
            start += len(i)

    def entries(self, blocks: Iterable[_Block]) -> Iterator[tuple[int, int, int, int, float]]:
        """Yield block, position in (1, x), i, j and coefficient."""
        for number, block in enumerate(blocks):
            for at, column, x in _nonzero(sparse.diags(block.weights) @ self.rows[block.rows]):
                yield number, column, block.i[at], block.j[at], x


def _nonzero(matrix: Any) -> Iterator[tuple[int, int, float]]:
    matrix = sparse.coo_array(matrix)
    matrix.eliminate_zeros()
    return zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)


def _cbf(conic: _Conic) -> Iterator[Any]:
    """Yield the lines of the Conic Benchmark Format."""
    dims, n = conic.dims, len(conic.gain) - 1

    def section(name: str, lines: list[Any], *counts: int) -> list[Iterable[object]]:
        return [(), [name], [*counts, len(lines)], *lines] if lines else []

    cones = [("L=", dims.zero), ("L+", dims.nonneg), *(("Q", size) for size in dims.soc)]
    cones = [cone for cone in cones if cone[1]] + [(f"@{k}:POW", 3) for k in range(len(dims.p3d))]
    scalars = [*range(conic.first_psd), *range(conic.first_power, conic.rows.shape[0])]
    linear, matrices = [*_nonzero(conic.rows[scalars])], [*conic.entries(conic.semidefinite())]

    yield from [["VER"], [3]]
    if dims.p3d:
        yield from [(), ["POWCONES"], [len(dims.p3d), 2 * len(dims.p3d)]]
        yield from ([x] for a in dims.p3d for x in (2, a, 1 - a))
    yield from [(), ["OBJSENSE"], ["MAX"], *section("VAR", [("F", n)], n)]
    yield from section("PSDCON", [[side] for side in dims.psd])
    yield from section("CON", cones, len(scalars))
    yield from section("OBJACOORD", [(j, x) for _, j, x in _nonzero(conic.gain[None, 1:])])
    yield from [(), ["OBJBCOORD"], [conic.gain[0]]] if conic.gain[0] else []
    yield from section("ACOORD", [(i, j - 1, x) for i, j, x in linear if j])
    yield from section("BCOORD", [(i, x) for i, j, x in linear if not j])
    yield from section("HCOORD", [(k, v - 1, i, j, x) for k, v, i, j, x in matrices if v])
    yield from section("DCOORD", [(k, i, j, x) for k, v, i, j, x in matrices if not v])


def _sdpa(conic: _Conic) -> Iterator[Any]:
    """Yield the lines of the sparse SDPA format: minimise c'x subject to Σ x_v F_v − F_0 ⪰ 0."""
    dims, blocks, start = conic.dims, [*conic.semidefinite()], conic.first_soc
    if dims.p3d:
        raise InputError("the SDPA format has no power cone; export this program to a .cbf file")
    for size in dims.soc:  # ‖w‖ ≤ t if the matrix with t on its diagonal and w at its edge is ⪰ 0
        at = np.arange(size)
        i, j, rows = np.append(at, at[1:]), np.append(at, 0 * at[1:]), np.append(0 * at, at[1:])
        blocks.append(_Block(size, i, j, start + rows, np.ones(len(i))))
        start += size
    rows = np.append(np.arange(dims.zero), np.arange(conic.first_soc))  # an equality counts twice
    at = np.arange(len(rows))
    blocks += [_Block(-len(rows), at, at, rows, np.where(at < dims.zero, -1.0, 1.0))][: len(rows)]
    entries, costs = [*conic.entries(blocks)], (0.0 - conic.gain[1:]).tolist()
    sides = [block.side for block in blocks]
    if conic.gain[0]:  # the objective has no constant, so one more variable is held above it
        entries += [(len(sides), 0, 0, 0, conic.gain[0]), (len(sides), len(costs) + 1, 0, 0, 1.0)]
        costs, sides = [*costs, 1.0], [*sides, 1]

    yield from [["* The relaxation's value is minus the optimum."], [len(costs)], [len(sides)]]
    yield from [sides, costs]
    yield from sorted((v, k + 1, j + 1, i + 1, x if v else -x) for k, v, i, j, x in entries)


_FORMATS = {".cbf": _cbf, ".dat-s": _sdpa}


def export(problem: cp.Problem, path: str | os.PathLike[str]) -> None:
    """Write a problem that maximises, in the format that the name ends with."""
    lines = _FORMATS.get(Path(path).suffix.lower())
    if lines is None:
        raise InputError(f"the name {os.fspath(path)!r} must end in {' or '.join(_FORMATS)}")
    with atomic_path(path) as scratch, scratch.open("w", encoding="ascii") as file:
        file.writelines(" ".join(map(str, line)) + "\n" for line in lines(_Conic(problem)))
