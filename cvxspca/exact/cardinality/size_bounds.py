"""The bound for each size of support, each resting on the one below, and their certificate."""

import numpy as np

from cvxspca.certificates.cardinality.steps import TABLE_DEPTH
from cvxspca.certificates.proof import Proof
from cvxspca.exact.cardinality.screen import Screen
from cvxspca.exact.cardinality.size_proof import Record, joined


class Ladder:
    """Finished stages, in rising size. A size without one takes the screen's bound."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.first = max(1, len(screen.anchor))
        self._records: dict[int, Record] = {}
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

    def proof(self, size: int) -> Proof:
        """Return the proof of the bound for the largest size so far."""
        records = self._records.values()
        arrays = {
            "stages": np.array([(r.size, len(r.candidates)) for r in records], np.int64).reshape(
                -1, 2
            ),
            "candidates": np.concatenate([np.empty(0, np.int64), *(r.candidates for r in records)]),
        } | joined([record.tapes for record in records])
        return Proof("cardinality", arrays, self.bound(size))
