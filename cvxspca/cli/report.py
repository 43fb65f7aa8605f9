"""What a command prints: text for people, or one strict JSON object."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Status
from cvxspca.base.printing import listed
from cvxspca.certificates.format import Certificate
from cvxspca.cli.source import Source
from cvxspca.solution import Solution


@dataclass(frozen=True)
class Report:
    """A command's result in both forms."""

    source: Source | None
    body: str
    record: dict[str, Any]
    written: Sequence[str] = ()
    interrupted: bool = False

    def text(self) -> str:
        """Return the input's account, the result and the files written."""
        head = self.source.text() if self.source else ""
        foot = f"wrote {listed(self.written)}" if self.written else ""
        return "\n\n".join(filter(None, [head, self.body, foot]))

    def json(self) -> str:
        """Return one object, with null for any figure that is not finite."""
        record = self.record
        if self.source:
            record = {"input": self.source.record(), **record, "written": self.written}
        return json.dumps(_finite(record), indent=2, allow_nan=False)


def _finite(item: Any) -> Any:
    if isinstance(item, Mapping):
        return {key: _finite(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_finite(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item


def was_interrupted(solutions: Iterable[Solution]) -> bool:
    """Whether Ctrl-C cut any of the work short."""
    return any(solution.stop is Status.INTERRUPTED for solution in solutions)


def problem_record(certificate: Certificate, names: tuple[str, ...]) -> dict[str, Any]:
    """Return the problem that a certificate states, with variables by name."""
    record = asdict(certificate.problem)
    for side in record.keys() & {"include", "exclude"}:
        record[side] = [names[j] for j in record[side]]
    if deflation := certificate.deflation:
        earlier = [named_loadings(b, names) for b in deflation.earlier]
        record |= {"deflation": deflation.method, "other_components": earlier}
        if deflation.method == "generalized":
            record["ridge"] = deflation.ridge
    return {"description": certificate.describe(names), **record}


def named_loadings(b: Floats, names: tuple[str, ...]) -> dict[str, float]:
    """Return the non-zero loadings by name."""
    return {names[j]: float(b[j]) for j in b.nonzero()[0]}


def solution_record(solution: Solution) -> dict[str, Any]:
    """Return one entry of the list "components"."""
    return {
        "value": solution.value,
        "upper_bound": solution.upper_bound,
        "gap": solution.gap,
        "status": solution.status,
        "reason": solution.reason,
        "loadings": named_loadings(solution.loadings, solution.names),
        "problem": problem_record(solution.certificate, solution.names),
        "seconds": solution.seconds,
    }


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Turn rows into the columns that `write_table` takes."""
    return {name: [row[name] for row in rows] for name in rows[0]}
