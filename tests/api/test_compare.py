"""The comparison table, and relaxations of the user's own."""

import cvxpy as cp
import numpy as np
import pytest

import cvxspca as cs
from cvxspca.lifted import Program, registry
from tests.lifted.cases import ALL
from tests.reference import random_matrix


def plugin(name, cuts):
    def build(S, problem):
        X = cp.Variable(S.shape, symmetric=True)
        constraints = [X >> 0, cp.trace(X) == 1, *cuts(X, problem.k)]
        return Program(cp.Problem(cp.Maximize(cp.trace(S @ X)), constraints), X)

    return cs.Relaxation(name, build)


VALID = plugin("mine", lambda X, k: [k * cp.diag(cp.diag(X)) >> X])


def test_every_relaxation_on_pitprops(pitprops):
    table = cs.compare(pitprops, k=5).set_index("relaxation")
    assert table.index.tolist() == ALL
    assert (table["status"] == "solved").all()
    assert (table["note"] == "").all()
    np.testing.assert_allclose(table["optimum"], 3.406155, rtol=1e-6)
    np.testing.assert_allclose(table["gap"], 1 - table["optimum"] / table["upper_bound"], atol=1e-9)
    for name in ("l1", "fantope", "l0"):
        penalty, bound = table.loc[name, ["penalty", "upper_bound"]]
        at_penalty = cs.relax(pitprops, name, penalty=penalty).upper_bound + 5 * penalty
        assert at_penalty == pytest.approx(bound, rel=2e-4)
    assert table.loc["l0", "upper_bound"] < min(2.601058 + 1, 1.510825 + 2, 1.130936 + 2.5)


def test_plain_rounding_is_apart_from_polishing(pitprops):
    [row] = cs.compare(pitprops, k=4, relaxations=["boolean"]).itertuples()
    assert (row.rounded_value, row.value) == pytest.approx((2.883, 2.937), abs=5e-4)


def test_side_constraints_reach_every_row(pitprops):
    sides = {"include": ["knots"], "exclude": ["moist", "length"]}
    table = cs.compare(pitprops, k=4, **sides).set_index("relaxation")
    best = cs.solve(pitprops, k=4, **sides).value
    assert (table["status"] == "solved").all()
    assert (table["upper_bound"] >= best).all()
    assert (table["value"] <= best + 1e-12).all()
    np.testing.assert_allclose(table["optimum"], best)
    free = cs.compare(pitprops, k=4, exclude=sides["exclude"]).set_index("relaxation")
    lowered = table.index[table["upper_bound"] < 0.99 * free["upper_bound"]]
    assert {"strengthened", "soc", "perspective", "permutation"} <= set(lowered)


def test_latex_keeps_text_as_text_and_rounds_bounds_up(pitprops):
    table = cs.compare(pitprops, k=5, relaxations=["basic", "basic"])
    table["relaxation"], table["upper_bound"] = [r"[a_b] & 5% \input{x}", "b"], [3.0000001, np.nan]
    head, first, second = (line for line in cs.to_latex(table).splitlines() if "&" in line)
    assert head.startswith("k & relaxation & upper bound & rounded value & value & gap")
    assert first.startswith(r"5 & {[}a\_b] \& 5\% \textbackslash{}input\{x\} & 3.000001 & 3.406155")
    assert second.startswith("5 & b &  & ")


def test_several_budgets_and_solvers(pitprops):
    table = cs.compare(
        pitprops, [2, 3], relaxations=["basic", "perspective"], solvers=["native", "scs"]
    )
    assert table["k"].tolist() == [2] * 4 + [3] * 4
    assert table["solver"].tolist() == ["native", "SCS"] * 4
    assert table["status"].tolist() == ["solved", "solved", "failed", "solved"] * 2
    assert "native solver takes only" in table["note"][2]
    assert np.isnan(table["upper_bound"][2])


def test_only_what_holds_for_q_is_compared():
    S = random_matrix(1, 6)
    table = cs.compare(S, q=1, rho=1.5)
    assert {"basic", "perspective", "l1"} <= set(table["relaxation"])
    assert not {"soc", "l0"} & set(table["relaxation"])
    assert (table["status"] == "solved").all()
    with pytest.raises(cs.InputError, match="q = 0 only"):
        cs.compare(S, q=1, rho=1.5, relaxations=["l0"])


def test_rows_say_why_they_have_no_answer():
    S = random_matrix(1, 400)
    broken = cs.Relaxation("broken", lambda S, problem: 1 / 0)
    table = cs.compare(S, 2, relaxations=["boolean", broken, "basic"], solvers=["CLARABEL"])
    assert table["status"].tolist() == ["failed", "failed", "solved"]
    assert "too large" in table["note"][0]
    assert "ZeroDivisionError" in table["note"][1]
    late = cs.compare(S[:9, :9], 3, relaxations=["soc"], time_limit=0).iloc[0]
    assert late["status"] == "time_limit"
    assert late[["upper_bound", "value", "rank", "gap", "lifted_value"]].isna().all()


@pytest.mark.parametrize(
    "stated", [{"k": []}, {"k": 2, "relaxations": ["x"]}, {"k": 2, "solvers": ["x"]}, {}]
)
def test_bad_input_is_refused_before_any_work(pitprops, stated):
    with pytest.raises(cs.CvxspcaError):
        cs.compare(pitprops, **stated)


@pytest.mark.parametrize("k", [1, 4, 30])
def test_rows_with_no_time_show_nothing_as_their_own(k):
    names = ["strengthened", "perspective", "permutation", "tightened", VALID]
    table = cs.compare(random_matrix(0, 30), k, relaxations=names, time_limit=0)
    assert (table["status"] == "time_limit").all()
    assert table[["upper_bound", "rounded_value", "value", "rank"]].isna().all(axis=None)


def test_a_valid_plugin_has_its_value_proven(pitprops, monkeypatch):
    monkeypatch.setitem(registry.RELAXATIONS, "mine", None)  # so that it is removed afterwards
    cs.register_relaxation(VALID)
    relaxed = cs.relax(pitprops, "mine", k=5)
    assert "mine" in cs.relaxations()
    assert relaxed.converged
    assert relaxed.upper_bound == pytest.approx(3.40984, rel=1e-5)
    assert 3.406154 <= cs.verify(pitprops, relaxed.certificate) <= relaxed.upper_bound


def test_a_weak_plugin_keeps_its_value_and_a_stopped_one_claims_nothing():
    S = random_matrix(0, 6)
    weak = cs.relax(S, plugin("plain", lambda X, k: []), k=1)
    assert weak.upper_bound == pytest.approx(np.linalg.eigvalsh(S)[-1], rel=1e-6)
    stopped = cs.relax(S, VALID, k=3, solver="CLARABEL", solver_options={"max_iter": 1})
    assert not stopped.converged
    assert cs.verify(S, stopped.certificate) == stopped.upper_bound


def test_an_invalid_plugin_gets_no_false_bound(pitprops):
    relaxed = cs.relax(pitprops, plugin("wrong", lambda X, k: [cp.sum(cp.abs(X)) <= 2]), k=5)
    assert relaxed.lifted_value < 2
    assert not relaxed.converged
    assert relaxed.upper_bound >= cs.verify(pitprops, relaxed.certificate) >= 3.406154


def test_a_program_that_cuts_off_the_answer_is_no_relaxation(pitprops):
    wrong = plugin("wrong", lambda X, k: [k * cp.diag(cp.diag(X)) >> X, X[0, 0] == 0])
    relaxed = cs.relax(pitprops, wrong, k=5)
    assert (relaxed.cuts_off, relaxed.status, relaxed.converged) == (True, "bounded", False)
    assert "no relaxation" in str(relaxed)
    table = cs.compare(pitprops, 5, relaxations=[wrong, VALID])
    assert table["status"].tolist() == ["no_relaxation", "solved"]
    assert table["upper_bound"].idxmin() == table["gap"].idxmin() == 1


def test_a_plugin_may_bring_multipliers(pitprops):
    relaxed = cs.relax(pitprops, cs.Relaxation("copy", cs.relaxations()["basic"].build), k=5)
    assert relaxed.certificate.kind == "rows"
    assert relaxed.upper_bound == pytest.approx(3.45810, rel=1e-5)


def test_malformed_plugins_are_refused(pitprops):
    with pytest.raises(cs.InputError, match="must return Program"):
        cs.relax(pitprops, cs.Relaxation("empty", lambda S, problem: None), k=2)
    with pytest.raises(cs.SolverError, match="infeasible"):
        cs.relax(pitprops, plugin("void", lambda X, k: [X[0, 0] >= 2]), k=2)
    with pytest.raises(cs.InputError, match="built-in"):
        cs.register_relaxation(cs.Relaxation("soc", VALID.build))
