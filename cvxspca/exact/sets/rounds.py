"""The plan of the search for a set: the root first, then ever larger trees, each proven in turn.

Estimates are cheap and proofs are not. A proof costs less the more slack it has above its
estimate, so each round proves only the level that its share of the work allows.
"""

import math

from cvxspca.base.clock import Monitor
from cvxspca.certificates.point import relative_gap
from cvxspca.exact.sets.tree import SetTree

_BRIEF = 5 * 10**7  # work for a proof that counts as easy: some 30 ms
_FIRST_ROUND, _GROWTH = 6 * 10**8, 3
_LEAST_SLACK, _HARD_SLACK = 0.07, 0.25  # as shares of the estimated gap
_FALL = 0.08  # the share of that gap which a tree gains, each time that its size grows e-fold
_MOST_BYTES = 2**30


class Rounds:
    """The state of the plan, which can go on under a later limit."""

    def __init__(self, tree: SetTree, workers: int) -> None:
        self.tree, self.best, self._workers = tree, tree.best, workers
        self.bound = tree.root.own_bound / tree.unit
        self._proving = 0  # the work of all proofs so far
        self._root_proofs: list[tuple[float, int]] = []  # the slack and the work of each
        self._slack: float | None = None  # as a share of the estimated gap, once the root is done
        self._leaf_work = self._leaf_seconds = 0.0

    @property
    def is_closed(self) -> bool:
        """Whether the bound is as near as was asked."""
        return self.bound <= self.tree.cutoff

    def run(self, monitor: Monitor) -> str | None:
        """Work until the gap closes or the monitor stops. Otherwise return what prevents both."""
        self.tree.monitor = monitor
        if self._slack is None:
            self._look_for_sets(monitor, 4 * len(self.best.V))
            self._prove_root(monitor)
        while not self.is_closed and not monitor.stop:
            if self.tree.nbytes > _MOST_BYTES:
                return "the tree and its proofs reached their limit of memory"
            before = self.bound, self.tree.nodes
            self._prove(self._explore(monitor), monitor)
            is_spent = self.tree.frontier <= self._floor
            if is_spent and before == (self.bound, self.tree.nodes) and not monitor.stop:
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
            share = 0.5 if best.trials < 3 * best.last_gain + 30 * len(best.V) else 0.1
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
        tree, root = self.tree, self.tree.root
        slack, budget, start = 0.0, float(_BRIEF), monitor.elapsed
        while not self.is_closed and not monitor.stop:
            estimate = root.estimate.bound
            gap, known = estimate - self.best.value, self.bound - estimate
            is_hard = bool(self._root_proofs) and self._root_proofs[-1][1] > _BRIEF
            if known <= 1.1 * max((_HARD_SLACK if is_hard else _LEAST_SLACK) * gap, tree.least):
                break
            tried = max(slack, _LEAST_SLACK * gap, tree.least, tree.cutoff - estimate)
            start = monitor.elapsed
            leaf, refutation, work = tree.prove([root], estimate + tried, tried, budget)[0]
            self._proving += work
            if leaf:
                self.bound, self._leaf_seconds = root.own_bound / tree.unit, monitor.elapsed - start
                self._root_proofs.append((tried, work))
                slack, budget = tried * (0.5 if work < _BRIEF else 0.75), max(budget, 6 * work)
            elif refutation is None or root.is_hard:
                slack = math.sqrt(tried * known) if slack else min(known / 2, 0.03 * abs(estimate))
                slack, budget, root.is_hard = max(slack, 1.05 * tried), 2 * budget, False
            self._report(monitor)
            self._look_for_sets(monitor)
        if not monitor.stop:
            gap = max(root.estimate.bound - self.best.value, tree.least)
            slack, work = min(
                self._root_proofs or [(0.0, _BRIEF // 10)],
                key=lambda proof: proof[0] + _FALL * gap * math.log(proof[1]),
            )
            self._slack = min(max(slack / gap, _LEAST_SLACK), 2 * _HARD_SLACK)
            groups = len(self.best.V) / len(root.problem.groups)
            last = self._root_proofs[-1][1] if self._root_proofs else work
            self._leaf_work = work * groups
            self._leaf_seconds *= groups * work / last

    @property
    def _floor(self) -> float:
        """The estimate below which a node need not branch."""
        return max(self.tree.cutoff - self.tree.least, self.tree.stuck)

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
            depth = max(depth, self._floor)
            slack = max((self._slack or 0.0) * (depth - self.best.value), tree.least)
            level = (
                tree.cutoff if depth + tree.least <= tree.cutoff * (1 + 1e-15) else depth + slack
            )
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
