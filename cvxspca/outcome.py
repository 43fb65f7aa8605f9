"""What solvers hand back, before it is stated for the user."""

from dataclasses import dataclass

from cvxspca.arrays import Floats, Ints
from cvxspca.certificates.proof import Proof
from cvxspca.monitor import Status


@dataclass(frozen=True, eq=False)
class Outcome:
    """A feasible vector, a proof of a bound, and what cut the work short, if anything did."""

    loadings: Floats
    proof: Proof
    stop: Status | None = None
    nodes: int = 0


@dataclass(frozen=True, eq=False)
class LiftedOutcome:
    """A lifted matrix that is `block` on the variables in `active` and zero elsewhere."""

    active: Ints
    block: Floats
    proof: Proof
    stop: Status | None = None
