"""The tree as arrays: how it is written, read and replayed."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxspca.certificates.lq.leaf import Bounder, Leaf, Multipliers
from cvxspca.certificates.lq.region import Kind, Region, Split
from cvxspca.certificates.proof import Arrays, read_floats, read_ints, require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

KIND, ROOT_KIND = "lq", "tightened"
_DEEPEST = _MOST_NEAR = 2000  # limits on the memory that a small file can ask for


def pack(nodes: Iterable[Split | Leaf]) -> Arrays:
    """Write the nodes of a tree, given with each split before its lower and its upper half."""
    splits, sizes, variables, numbers = [], [], [], []
    for node in nodes:
        splits.append(node if isinstance(node, Split) else Split(Kind.LEAF))
        if isinstance(node, Leaf):
            sizes.append((len(node.working), len(node.near)))
            variables += [node.working, node.near]
            rest = node.outside_level, node.pulls, node.ceilings
            numbers += [np.asarray(part).ravel() for part in (*node.multipliers, *rest)]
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
    return Bounder(covariance, problem.nonnegative)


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
            require(len(uncovered) <= _DEEPEST, f"its tree is more than {_DEEPEST:,} deep")
            continue
        n, m = sizes.take(2).tolist()
        require(m <= _MOST_NEAR, f"a leaf has more than {_MOST_NEAR:,} near variables")
        working, near = variables.take(n), variables.take(m)
        require(n > 0 and len({*working, *near}) == n + m, "a leaf has no variable, or repeats one")
        multipliers = Multipliers._make(numbers.take(*s) for s in _shapes(n, len(region.counts)))
        leaf = Leaf(working, near, multipliers, numbers.take(), numbers.take(m, n), numbers.take(m))
        bound = max(bound, _finite_bound(bounder, region, leaf))
    require(not uncovered, "its leaves do not cover the feasible set")
    return bound


def check_root(covariance: Covariance, problem: Any, arrays: Arrays) -> float:
    """Return the bound of a single leaf whose working set holds every variable."""
    bounder, p = _bounder(covariance, problem), covariance.p
    named = zip(Multipliers._fields, _shapes(p, 0), strict=True)
    multipliers = Multipliers._make(read_floats(arrays, name, *s)[()] for name, s in named)
    leaf = Leaf.bare(np.arange(p), multipliers)
    return _finite_bound(bounder, Region.whole(problem), leaf)
