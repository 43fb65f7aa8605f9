import os

# Small matrices gain nothing from threads, and parallel test workers would fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import HealthCheck, settings

import cvxspca as cs
from cvxspca.base import jit

jit.compile_eagerly()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def pitprops():
    return cs.datasets.pitprops()


@pytest.fixture
def eager_workers(monkeypatch):
    """Make the search share its nodes at once, in short rounds. Yields the rounds' sizes."""
    from cvxspca.exact.cardinality import scheduler, workers

    rounds, advance = [], workers.Workers.advance

    def counted(self, question, nodes, monitor):
        rounds.append(len(nodes))
        return advance(self, question, nodes, monitor)

    monkeypatch.setattr(scheduler, "_WORK_ALONE", 0)
    monkeypatch.setattr(workers, "_ROUND_SECONDS", 0.02)
    monkeypatch.setattr(workers.Workers, "are_ready", True)
    monkeypatch.setattr(workers.Workers, "advance", counted)
    return rounds


@pytest.fixture
def every_test(monkeypatch):
    """Make small problems walk the sizes, reach the costly tests, and start from a poor point."""
    from cvxspca.exact.cardinality import (
        incumbent,
        scheduler,
        screen,
        search,
        size_proof,
        workspace,
    )

    monkeypatch.setattr(search, "_FEW_VARIABLES", 0)
    monkeypatch.setattr(scheduler, "_CHEAP_NODES", 0)
    monkeypatch.setattr(screen, "_WORTH_ROUNDS", 0)
    monkeypatch.setattr(workspace, "_PAUSE", 0)
    monkeypatch.setattr(workspace, "_LOWEST_BAR", -1.0)
    monkeypatch.setattr(size_proof, "_SMALL_TREE", 0)
    monkeypatch.setattr(incumbent.LocalSearch, "climb", lambda self, point, *_, **__: point)
