"""The tree as arrays: how it is written, read and replayed."""

import math
from collections.abc import Iterable
from dataclasses import astuple, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers
from cvxspca.certificates.lq.region import Kind, Region, Split
from cvxspca.certificates.proof import Arrays, read_floats, read_ints, require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

KIND, ROOT_KIND = "lq", "tightened"


def pack(nodes: Iterable[Split | Leaf]) -> Arrays:
    """Write the nodes of a tree, given with each split before its lower and its upper half."""
    splits, sizes, variables, numbers = [], [], [], []
    for node in nodes:
        splits.append(node if isinstance(node, Split) else Split(Kind.LEAF))
        if isinstance(node, Leaf):
            sizes.append((len(node.working), len(node.near)))
            variables += [node.working, node.near]
            numbers += map(np.ravel, (*astuple(node.multipliers), node.outside_level, node.pulls))
    kinds, subjects, thresholds = map(np.array, zip(*splits, strict=True))
    return {
        "kinds": kinds,
        "subjects": subjects,
        "thresholds": thresholds,
        "sizes": np.array(sizes),
        "variables": np.concatenate(variables),
        "numbers": np.concatenate(numbers),
    }


class _Stream:
    """Hands out consecutive parts of a flat array."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.rest = array.ravel()

    def take(self, *shape: int) -> Any:
        count = math.prod(shape)
        require(count <= len(self.rest), "its leaves end early")
        part, self.rest = self.rest[:count], self.rest[count:]
        return part.reshape(shape) if shape else float(part[0])


def _shapes(n: int, counts: int) -> list[tuple[int, ...]]:
    """Return the shapes of the fields of `Multipliers`."""
    return [(n, n), (n,), (n, n), (), (), (), (counts,)]


def _finite_bound(bounder: Bounder, region: Region, leaf: Leaf) -> float:
    bound = bounder.evaluate(region, leaf)[0]
    require(math.isfinite(bound), "a leaf proves no finite bound")
    return bound


def _bounder(covariance: Covariance, problem: Any) -> Bounder:
    require(isinstance(problem, Problem), "its kind of proof does not cover a penalty")
    return Bounder(covariance, problem)


def check(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the largest bound of a leaf, having made sure that the leaves cover every point."""
    bounder, p = _bounder(covariance, problem), covariance.p
    kinds = read_ints(arrays, "kinds", None, below=len(Kind))
    subjects = read_ints(arrays, "subjects", len(kinds), below=p)
    thresholds = read_floats(arrays, "thresholds", len(kinds))
    sizes = _Stream(read_ints(arrays, "sizes", None, 2, below=p + 1))
    variables = _Stream(read_ints(arrays, "variables", None, below=p))
    numbers = _Stream(read_floats(arrays, "numbers", None))
    for _ in bounder.neighbours.fill():
        pass
    uncovered, bound = [Region.whole(problem)], -math.inf
    for kind, subject, threshold in zip(kinds, subjects.tolist(), thresholds.tolist(), strict=True):
        require(uncovered, "its tree goes on after the last leaf")
        region = uncovered.pop()
        if kind != Kind.LEAF:
            uncovered += reversed(region.halves(Split(Kind(kind), subject, threshold)))
            continue
        n, m = sizes.take(2).tolist()
        working, near = variables.take(n), variables.take(m)
        require(n > 0 and len({*working, *near}) == n + m, "a leaf has no variable, or repeats one")
        multipliers = Multipliers(*[numbers.take(*s) for s in _shapes(n, len(region.counts))])
        leaf = Leaf(working, multipliers, numbers.take(), near, numbers.take(m, n))
        bound = max(bound, _finite_bound(bounder, region, leaf))
    require(not uncovered, "its leaves do not cover the feasible set")
    return bound


def check_root(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound of a single leaf whose working set holds every variable."""
    bounder, p = _bounder(covariance, problem), covariance.p
    named = zip(fields(Multipliers), _shapes(p, 0), strict=True)
    multipliers = Multipliers(*[read_floats(arrays, field.name, *s)[()] for field, s in named])
    leaf = Leaf(np.arange(p), multipliers, 0.0, np.arange(0), np.zeros((0, p)))
    return _finite_bound(bounder, Region.whole(problem), leaf)
