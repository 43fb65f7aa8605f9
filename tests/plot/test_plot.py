from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cvxspca as cs
from tests.components.test_several import factors

NAMES = [r"cost in $ and $\nonesuch^", "<b>&", "line\nbreak", "a long name " * 20, "_e", "f"]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(factors(50, 6, [3, 2]), columns=NAMES)


@pytest.fixture(scope="module")
def model(table):
    return cs.SparsePCA(2, k=4).fit(table)


def test_bars_are_the_loadings(model, ax):
    assert cs.plot.loadings(model, ax) is ax
    for bars, b in zip(ax.containers, model.components_, strict=True):
        assert sorted(bars.datavalues) == sorted(b[b != 0])


def test_bars_are_beside_their_names(pitprops, ax):
    solution = cs.solve(pitprops, k=5)
    cs.plot.loadings(solution, ax)
    names = [name.get_text() for name in ax.get_yticklabels()]
    drawn = {names[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
    assert drawn == solution.to_series()[list(solution.selected)].to_dict()


def test_many_variables_are_cut_with_a_note(ax):
    cs.plot.loadings(cs.solve(np.cov(factors(20, 80, [9]).T), k=80), ax)
    assert (len(ax.patches), ax.get_title()) == (50, "the 50 largest of 80 variables")


def test_names_stay_text(model, table, tmp_path):
    relaxed = cs.relax(model.covariance_, "basic", k=5)
    plots = [(cs.plot.loadings, model, {}), (cs.plot.biplot, model, {"X": table})]
    for plot, subject, more in [*plots, (cs.plot.lifted, relaxed, {})]:
        with mpl.rc_context({"svg.fonttype": "none"}):
            cs.plot.save(plot, subject, tmp_path / "plot.svg", **more)
        texts = set(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
        assert {NAMES[0], NAMES[1], "line break"} <= texts


def test_biplot_shows_the_scores(model, table, ax):
    cs.plot.biplot(model, table, ax, components=(1, 0))
    np.testing.assert_allclose(ax.collections[0].get_offsets(), model.transform(table)[:, ::-1])
    assert ax.get_xlabel().startswith("PC2")


def test_path_shows_value_and_bound(pitprops, ax):
    path = cs.path(pitprops, k_max=6, time_limit=0)
    found, bound = cs.plot.path(path, ax).lines
    assert list(found.get_ydata()) == [each.value for each in path]
    assert list(bound.get_ydata()) == [each.upper_bound for each in path]


def test_cross_validation_marks_the_choice(table, ax):
    model = cs.SparsePCACV().fit(table)
    cs.plot.cross_validation(model, ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.cross_validation_.mean)
    assert ax.lines[-1].get_xdata()[0] == model.k_


def test_comparison_shows_gaps_and_failures(ax):
    rows = [(5, "basic", 0.015, "SCS", "solved"), (5, "basic", np.nan, "MOSEK", "failed")]
    table = pd.DataFrame(rows, columns=["k", "relaxation", "gap", "solver", "status"])
    cs.plot.comparison(table, ax)
    assert [text.get_text() for text in ax.texts] == ["1.50%", "failed"]
    assert [name.get_text() for name in ax.get_yticklabels()] == ["basic (SCS)", "basic (MOSEK)"]


def test_heat_map_is_the_lifted_matrix(pitprops, ax):
    relaxed = cs.relax(pitprops, "basic", k=5)
    cs.plot.lifted(relaxed, ax)
    shown = [relaxed.names.index(name.get_text()) for name in ax.get_yticklabels()]
    np.testing.assert_array_equal(ax.images[0].get_array(), relaxed.lifted[np.ix_(shown, shown)])
    assert np.trace(ax.images[0].get_array()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", ["loadings", "path", "cross_validation", "comparison", "lifted"])
def test_wrong_subject(name):
    with pytest.raises(cs.InputError, match="expected"):
        getattr(cs.plot, name)(cs.SparsePCA())


def test_unknown_format_writes_nothing(model, tmp_path):
    with pytest.raises(cs.InputError, match="png"):
        cs.plot.save(cs.plot.loadings, model, tmp_path / "plot.docx")
    assert not list(tmp_path.iterdir())
