"""The bound for each size of support, each resting on the one below, and their certificate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxspca.certificates.cardinality.steps import TABLE_DEPTH
from cvxspca.certificates.proof import Proof
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.size_proof import TAPES, Record


class SizeBounds:
    """Finished stages, in rising size. A size without one takes the screen's bound."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.first = max(1, len(screen.anchor))
        self._records: dict[int, Record] = {}
        self._arrays: dict[str, NDArray[Any]] = {
            "stages": np.empty((0, 2), np.int64),
            "candidates": np.empty(0, np.int64),
        } | {name: np.empty(0, kind) for name, kind in TAPES.items()}
        self._bounds = {self.first: screen.bound(self.first, np.nan)}

    def bound(self, size: int) -> float:
        """Return the best bound known for supports of this size."""
        known = size
        while known not in self._bounds and known <= TABLE_DEPTH:
            known -= 1
        for step in range(known + (known in self._bounds), size + 1):
            self._bounds[step] = self.screen.bound(step, self._bounds.get(step - 1, np.nan))
        return self._bounds[size]

    def add(self, record: Record) -> None:
        """Keep a stage if it improves the bound. No larger size may have been asked for yet."""
        if record.bound < self.bound(record.size):
            self._bounds[record.size], self._records[record.size] = record.bound, record

    @property
    def nbytes(self) -> int:
        """The size of the proofs so far."""
        pending = (array for record in self._records.values() for array in record.tapes.values())
        return sum(array.nbytes for array in (*self._arrays.values(), *pending))

    def proof(self, size: int) -> Proof:
        """Return the proof of the bound for the largest size so far."""
        if records := list(self._records.values()):
            self._records.clear()
            stages = [np.array([(record.size, len(record.candidates))]) for record in records]
            self._append("stages", stages)
            self._append("candidates", [record.candidates for record in records])
            for name in TAPES:
                self._append(name, [record.tapes[name] for record in records])
        return Proof("cardinality", dict(self._arrays), self.bound(size))

    def _append(self, name: str, parts: list[NDArray[Any]]) -> None:
        """Lengthen an array in place if it has room, so that the proofs of a path share memory."""
        array = self._arrays[name]
        if not len(array):
            self._arrays[name] = np.concatenate(parts)
            return
        end, store = len(array) + sum(map(len, parts)), array if array.base is None else array.base
        if end > len(store):
            store = np.empty((2 * end, *array.shape[1:]), array.dtype)
            store[: len(array)] = array
        np.concatenate(parts, out=store[len(array) : end])
        self._arrays[name] = store[:end]
