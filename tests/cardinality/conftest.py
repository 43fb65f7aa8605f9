import pytest

from cvxspca.exact.cardinality import incumbent, runner, search, stage, workspace


@pytest.fixture
def every_test(monkeypatch):
    """Make small problems walk the sizes, reach the costly tests, and start from a poor point."""
    monkeypatch.setattr(search, "_FEW_VARIABLES", 0)
    monkeypatch.setattr(runner, "_CHEAP_NODES", 0)
    monkeypatch.setattr(workspace, "_PAUSE", 0)
    monkeypatch.setattr(workspace, "_LOWEST_BAR", -1.0)
    monkeypatch.setattr(stage, "_SMALL_TREE", 0)
    monkeypatch.setattr(incumbent.LocalSearch, "climb", lambda self, point, *_, **__: point)
