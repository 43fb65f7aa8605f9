"""The plan of the search for a set: the root first, then ever larger trees, each proven in turn.

Estimates are cheap and proofs are not. A proof costs less the more slack it has above its
estimate, so each round proves only the level that its share of the work allows.
"""

import math
from typing import NamedTuple

from cvxspca.base.clock import Monitor
from cvxspca.certificates.point import relative_gap
from cvxspca.exact.sets.tree import MOST_REFUTATIONS, SetTree

_BRIEF = 5 * 10**7  # work for a proof that counts as easy: some 30 ms
_FIRST_ROUND, _GROWTH = 6 * 10**8, 3
_LEAST_SLACK = 0.02  # as a share of the estimated gap
_LEAST_FALL = 0.03  # the share of that gap which a tree gains, each time that it grows e-fold
_MOST_BYTES = 2**30


class _RootProof(NamedTuple):
    slack: float
    work: int
    seconds: float

    def loss(self, fall: float) -> float:
        """Weigh its slack against what the same work would gain in a larger tree."""
        return self.slack + fall * math.log(self.work)


def _next_slack(proofs: list[_RootProof]) -> float:
    """Aim at three times the last proof's work, which grows as some power of 1 / slack."""
    before, last = proofs[max(len(proofs) - 2, 0)], proofs[-1]
    if last.slack >= before.slack:
        return last.slack / 2
    power = math.log(last.work / max(before.work, _BRIEF)) / math.log(before.slack / last.slack)
    return last.slack * min(float(_GROWTH ** (-1 / max(power, 1.4))), 0.65)


class Rounds:
    """The state of the plan, which can go on under a later limit."""

    def __init__(self, tree: SetTree, workers: int) -> None:
        self.tree, self.best, self._workers = tree, tree.best, workers
        self.bound = tree.root.own_bound / tree.unit
        self._proving = 0  # the work of all proofs so far
        self._root_proofs: list[_RootProof] = []
        self._slack: float | None = None  # as a share of the estimated gap, once the root is done
        self._leaf_work = self._leaf_seconds = 0.0

    @property
    def is_closed(self) -> bool:
        """Whether the bound is as near as was asked."""
        return self.bound <= self.tree.cutoff

    @property
    def _state(self) -> tuple[float, int, float]:
        return self.bound, self.tree.nodes, self.tree.stuck

    def run(self, monitor: Monitor) -> str | None:
        """Work until the gap closes or the monitor stops. Otherwise return what prevents both."""
        self.tree.monitor = monitor
        if self._slack is None:
            self._look_for_sets(monitor.within(monitor.remaining / 6), 4 * len(self.best.V))
            self._prove_root(monitor)
        if not self._root_proofs and not self.is_closed:
            self.tree.try_spectrum()
            self.bound = min(self.bound, self.tree.root.own_bound / self.tree.unit)
        while not self.is_closed and not monitor.stop:
            if self.tree.nbytes > _MOST_BYTES:
                return "the tree and its proofs reached their limit of memory"
            before = self._state
            self._prove(self._explore(monitor), monitor)
            if self._state == before and self.tree.frontier <= self._floor and not monitor.stop:
                return "the bound is not tight for some sets, even with their variables fixed"
        return None

    def survey(self, budget: float, monitor: Monitor) -> None:
        """Look for the best set as the first round does, but prove nothing."""
        self._look_for_sets(monitor, 4 * len(self.best.V))
        while self.tree.frontier > self._floor and self.tree.work < budget and not monitor.stop:
            self._grow(self._floor, monitor)

    def _look_for_sets(self, monitor: Monitor, trials: int = 0) -> None:
        """Give the local search its share of the work, which falls once it stops gaining."""
        best, root = self.best, self.tree.root
        trials += best.trials
        while not monitor.stop and root.estimate.bound > self.tree.cutoff - self.tree.least:
            per_cent = min(100 * relative_gap(best.value, root.estimate.bound), 5)
            patience = 3 * best.last_gain + (30 + 12 * per_cent**2) * len(best.V)
            share = 0.5 if best.trials < patience else 0.1
            if best.trials >= trials and best.work > share * (self.tree.work + self._proving):
                return
            best.shake(root.estimate.R) if best.trials % 4 else best.follow(root)

    def _report(self, monitor: Monitor) -> None:
        value, bound = self.best.value * self.tree.unit, self.bound * self.tree.unit
        monitor.report(
            f"the set: best {value:.7g}, bound {bound:.7g}, "
            f"gap {relative_gap(value, bound):.2%}, {self.tree.nodes:,} nodes"
        )

    def _prove_root(self, monitor: Monitor) -> None:
        """Lower the root's slack for as long as that gains more than branching would."""
        tree, root, proofs = self.tree, self.tree.root, self._root_proofs
        slack, budget = 0.0, float(_BRIEF + 30 * root.problem.p**2)
        while not self.is_closed and not monitor.stop:
            estimate = root.estimate.bound
            gap, known = estimate - self.best.value, self.bound - estimate
            least = max(_LEAST_SLACK * gap, tree.least, tree.cutoff - estimate)
            if known <= 1.1 * least:
                break
            if proofs and 3 * proofs[-1].seconds > monitor.remaining:
                least = max(least, 0.8 * known)  # a smaller step may still end in time
            tried, start = max(slack, least), monitor.elapsed
            leaf, refutation, work = tree.prove([root], estimate + tried, tried, budget)[0]
            self._proving += work
            if leaf:
                self.bound = root.own_bound / tree.unit
                proofs.append(_RootProof(tried, work, monitor.elapsed - start))
                slack, budget = _next_slack(proofs), max(budget, 6 * work)
            elif root.is_hard:
                if proofs and (root.refutations >= MOST_REFUTATIONS or tried > 0.9 * known):
                    break
                tree.try_spectrum()
                self.bound = root.own_bound / tree.unit
                known = max(self.bound - estimate, 0.0)
                slack = math.sqrt(tried * known) if slack else min(known / 2, 0.03 * abs(estimate))
                slack, budget, root.is_hard = max(slack, 1.05 * tried), 2 * budget, False
            self._report(monitor)
            self._look_for_sets(monitor)
            if proofs and refutation is None and work > 2 * _BRIEF:
                fall = self._fall(monitor)
                # A proof that was given up would have taken, say, twice as long.
                last = proofs[-1] if leaf else _RootProof(tried, 2 * work, 0.0)
                if last.loss(fall) > min(proof.loss(fall) for proof in proofs) + 0.3 * fall:
                    break
        if not monitor.stop:
            gap = max(root.estimate.bound - self.best.value, tree.least)
            easy = _RootProof(0.0, _BRIEF // 10, 0.0)
            fall = self._fall(monitor) if len(proofs) > 1 else 0.0
            slack, work, seconds = min(proofs, key=lambda proof: proof.loss(fall), default=easy)
            self._slack = min(max(slack / gap, _LEAST_SLACK), 0.5)
            growth = (1 + len(self.best.V) / len(root.problem.groups)) / 2  # a leaf has more groups
            self._leaf_work, self._leaf_seconds = growth * work, growth * seconds

    def _fall(self, monitor: Monitor) -> float:
        """Grow a small tree, to see what each e-fold of its size takes off the bound."""
        tree = self.tree
        while tree.work < 0.15 * self._proving and tree.frontier > self._floor and not monitor.stop:
            self._grow(self._floor, monitor)
        top = tree.root.estimate.bound
        fall = (top - max(tree.frontier, self._floor)) / math.log(tree.nodes + 2)
        return max(fall, _LEAST_FALL * (top - self.best.value))

    @property
    def _floor(self) -> float:
        """The estimate below which a node need not branch."""
        return self.tree.cutoff - self.tree.least

    def _grow(self, depth: float, monitor: Monitor) -> None:
        tree, best = self.tree, self.best
        for parent in tree.grow(1 if self._workers == 1 else 2 * self._workers, depth):
            if best.work < 0.7 * tree.work or tree.nodes < 20:
                best.follow(parent)
        self._look_for_sets(monitor)
        self._report(monitor)

    def _explore(self, monitor: Monitor) -> float:
        """Grow the tree as far as this round can prove it. Return the highest open estimate."""
        tree, seconds = self.tree, monitor.remaining
        spent = tree.work + self.best.work + self._proving
        allowance, nodes, work = max(_FIRST_ROUND, _GROWTH * spent), tree.nodes, tree.work
        is_last = seconds < (2 + 2 * _GROWTH) * monitor.elapsed
        waiting = len(tree.cut(-math.inf, tree.cutoff))
        while tree.frontier > self._floor and not monitor.stop and tree.nbytes < _MOST_BYTES:
            leaves = waiting + (tree.nodes - nodes) / 2
            is_spent = not is_last and tree.work - work + leaves * self._leaf_work > allowance
            is_late = leaves * self._leaf_seconds > 0.85 * monitor.remaining
            if tree.nodes > nodes and tree.frontier < math.inf and (is_spent or is_late):
                break
            self._grow(self._floor, monitor)
        return max(tree.frontier, self._floor)

    def _prove(self, depth: float, monitor: Monitor) -> None:
        """Prove the tree as far down as that estimate, or less far if time is short."""
        tree, start, work, done = self.tree, monitor.elapsed, 0, 0
        while not monitor.stop and tree.nbytes < 2 * _MOST_BYTES:
            depth = max(depth, self._floor, tree.stuck)
            slack = max((self._slack or 0.0) * (depth - self.best.value), tree.least)
            level = tree.cutoff if depth == self._floor else depth + slack
            if level >= self.bound:
                break
            if tree.frontier > depth:  # a proof has refuted an estimate, or was too hard
                self._grow(depth, monitor)
                continue
            if not (nodes := tree.cut(depth, level)):
                break
            if len(nodes) * self._leaf_seconds > monitor.remaining and done:
                depth += 0.1 * (self.bound - level) + tree.least
                continue
            batch = nodes[: max(len(nodes) // 12, self._workers)]
            verdicts = tree.prove(batch, level, slack, 20 * self._leaf_work + 4 * _BRIEF)
            work += sum(verdict.work for verdict in verdicts)
            done += sum(verdict.leaf is not None for verdict in verdicts)
            if done >= 3:
                self._leaf_work, self._leaf_seconds = work / done, (monitor.elapsed - start) / done
            self._report(monitor)
        self._proving += work
        self.bound = tree.bounds()[tree.root] / tree.unit
