"""What an exact search hands back, before it is stated for the user."""

from dataclasses import dataclass

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Status
from cvxspca.certificates.proof import Proof


@dataclass(frozen=True, eq=False)
class Outcome:
    """A feasible vector, a proof of a bound, and what cut the work short, if anything did."""

    loadings: Floats
    proof: Proof
    stop: Status | None = None
    nodes: int = 0
    cause: str | None = None  # why the gap stays open, if it is not for a stop
