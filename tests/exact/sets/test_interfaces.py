"""What is proven about the whole set shows wherever a fit does."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

import cvxspca as cs
from cvxspca.cli import main

WINE = load_wine(as_frame=True).data
OPTIONS = {"k": 4, "standardize": True, "deflation": "disjoint"}


def test_the_estimator_keeps_the_gap_and_the_status(tmp_path):
    model = cs.SparsePCA(2, **OPTIONS).fit(WINE)
    assert (model.status_, model.gap_ <= 1e-4) == ("optimal", True)
    assert cs.verify(model.covariance_, model.result_.certificate) == pytest.approx(
        model.total_bound_
    )
    assert "The whole set: optimal" in repr(model.result_)
    model.save(tmp_path / "model")
    loaded = cs.SparsePCA.load(tmp_path / "model")
    assert (loaded.gap_, loaded.status_) == (model.gap_, "optimal")
    assert cs.plot.loadings(loaded).figure.get_suptitle().startswith("The best disjoint set")
    plt.close("all")
    assert cs.SparsePCA(2, k=4).fit(WINE).status_ is None


def test_the_estimator_warns_of_a_set_that_is_not_proven():
    with pytest.warns(ConvergenceWarning) as warnings:
        model = cs.SparsePCA(2, time_limit=0, **OPTIONS).fit(WINE)
    assert str(warnings[0].message).startswith("The set is not proven the best (time_limit")
    assert cs.plot.loadings(model).figure.get_suptitle().startswith("Within")
    plt.close("all")


def test_a_warm_start_keeps_order_and_proof():
    model = cs.SparsePCA(3, warm_start=True, **OPTIONS).fit(WINE)
    first = model.components_
    assert (model.fit(WINE[5:]).components_ * first).sum(axis=1).min() > 0.7
    assert cs.verify(model.covariance_, model.result_.certificate) == pytest.approx(
        model.total_bound_
    )


def test_lists_for_each_component_reach_the_resampling_too():
    X = WINE.assign(empty=np.nan)
    sides = {"include": [["ash"], ["hue"]], "exclude": [["empty", "proline"], ["empty"]]}
    model = cs.SparsePCA(2, k=3, standardize=True, **sides).fit(X)
    assert model.loadings().loc["ash", "PC1"] != 0 != model.loadings().loc["hue", "PC2"]
    assert cs.bootstrap(model, X, 3).loc["hue", "any"] == 1
    assert cs.cross_validate(X, [2, 3], 2, cv=2, standardize=True, **sides).k in (2, 3)


def test_the_command_line_reports_the_set_and_checks_its_proof(tmp_path, capsys):
    WINE.to_csv(data := tmp_path / "wine.csv", index=False)
    shared, proof = [str(data), "--standardize", "--json"], str(tmp_path / "proof.npz")
    main(["solve", *shared, "-k", "4,4", "--deflation", "orthogonal", "--certificate", proof])
    solved = json.loads(capsys.readouterr().out)
    assert (solved["status"], solved["gap"] <= 1e-4) == ("optimal", True)
    main(["verify", str(data), proof, *shared[1:]])
    whole = json.loads(capsys.readouterr().out)["certificates"][-1]
    assert (whole["kind"], whole["upper_bound"]) == ("set", pytest.approx(solved["total_bound"]))
