import numpy as np
import pytest
from scipy import sparse

import cvxspca as cs
from tests.components.test_several import VARIANTS, factors
from tests.components.textbook import projector


@pytest.mark.parametrize("n_components", [1, 2])
@pytest.mark.parametrize("standardize", [False, True])
def test_scores_are_those_of_proven_fits(standardize, n_components):
    X = factors(60, 9, [4, 3]) * np.arange(1, 10) + 5
    train, test = np.arange(45), np.arange(45, 60)
    result = cs.cross_validate(X, [2, 4], n_components, cv=[(train, test)], standardize=standardize)
    held_out = (X[test] - X[train].mean(axis=0)) / X[train].std(axis=0, ddof=1) ** standardize
    covariance = cs.Covariance.from_data(X[train], standardize)
    for k, score in zip(result.ks, result.scores[0], strict=True):
        P = projector(cs.solve_components(covariance, n_components, k).loadings)
        assert score == pytest.approx(((held_out @ P) ** 2).sum() / (held_out**2).sum(), rel=1e-3)


def test_one_standard_error_rule():
    scores = np.array([[0.1, 0.50, 0.52, 0.50], [0.1, 0.56, 0.60, 0.60], [0.1, 0.6, 0.62, 0.6]])
    result = cs.CrossValidation((1, 2, 3, 4), scores)
    np.testing.assert_allclose(result.standard_error, scores.std(axis=0, ddof=1) / np.sqrt(3))
    assert (result.best_k, result.k) == (3, 2)
    assert str(result).splitlines()[2].endswith("<- chosen")
    assert result.to_frame()["k"].tolist() == [1, 2, 3, 4]


def test_containers_and_workers_agree():
    import joblib
    import pandas as pd
    import polars as pl

    X = factors(50, 6, [3])
    expected = cs.cross_validate(X).scores
    for table in (X.tolist(), pd.DataFrame(X), pl.DataFrame(X), sparse.coo_array(X)):
        np.testing.assert_allclose(cs.cross_validate(table).scores, expected)
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(cs.cross_validate(X, n_jobs=2).scores, expected)


def test_candidates_fit_the_constraints():
    X = factors(30, 6, [3])
    assert cs.cross_validate(X, [9, 2, 2, 7]).ks == (2, 6)
    assert cs.cross_validate(X, include=iter([4, 5]), exclude=[0]).ks == (2, 3, 4, 5)
    assert cs.cross_validate(X, None, 2, deflation="disjoint").ks == (1, 2, 3)


@pytest.mark.parametrize("missing", ["drop", "pairwise"])
def test_missing_values(missing):
    X = factors(200, 6, [3])
    X[::7, 1] = X[::11, 4] = np.nan
    assert cs.cross_validate(X, missing=missing).k == 3
    if missing == "drop":
        complete = cs.cross_validate(X[~np.isnan(X).any(axis=1)])
        np.testing.assert_allclose(cs.cross_validate(X, missing=missing).scores, complete.scores)
    with pytest.raises(cs.InputError, match=r"'x1' \(29\), 'x4' \(19\)"):
        cs.cross_validate(X)


@pytest.mark.parametrize("missing", ["drop", "pairwise"])
def test_fold_with_no_complete_row(missing):
    X = factors(12, 4, [2])
    X[0, 0] = np.nan
    assert np.isfinite(
        cs.cross_validate(
            X, cv=[(np.arange(1, 12), [0]), (np.arange(9), [9, 10])], missing=missing
        ).scores
    ).all()


def test_time_limit_is_reported():
    result = cs.cross_validate(factors(30, 6, [3]), time_limit=0)
    assert (result.complete, result.scores.shape) == (False, (1, 6))
    assert "time limit" in str(result)


@pytest.mark.parametrize(
    "arguments",
    [{"cv": 1}, {"cv": 31}, {"cv": []}, {"ks": []}, {"ks": 3}, {"ks": [0]}, {"n_jobs": 0}],
)
def test_bad_requests(arguments):
    with pytest.raises(cs.InputError):
        cs.cross_validate(factors(30, 6, [3]), **arguments)


def test_a_score_that_is_still_rising_is_reported():
    X = factors(200, 12, [8])
    assert "still rising at k = 5" in str(cs.cross_validate(X, range(1, 6)))
    assert not cs.cross_validate(X).is_rising
    assert not cs.cross_validate(factors(60, 40, [3])).is_rising
    with pytest.warns(UserWarning, match="still rising"):
        cs.SparsePCACV(ks=range(1, 6)).fit(X)


def test_a_splitter_gets_its_groups():
    import sklearn
    from sklearn.model_selection import GroupKFold
    from sklearn.pipeline import make_pipeline

    X, groups, splitter = factors(60, 6, [3]), np.arange(60) % 4, GroupKFold(4)
    expected = cs.cross_validate(X, cv=splitter.split(X, groups=groups)).scores
    np.testing.assert_array_equal(cs.cross_validate(X, cv=splitter, groups=groups).scores, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(cs.SparsePCACV(cv=splitter)).fit(X, groups=groups)[-1]
    np.testing.assert_array_equal(model.cross_validation_.scores, expected)
    with pytest.raises(cs.InputError, match="needs a splitter"):
        cs.cross_validate(X, groups=groups)


def test_folds_and_resamples_follow_the_joblib_configuration(monkeypatch):
    import threading

    import joblib

    from cvxspca.components.resampling import Resampler

    X, threads, covariance = factors(30, 6, [3]), set(), Resampler.covariance

    def noted(*arguments):
        threads.add(threading.current_thread())
        return covariance(*arguments)

    monkeypatch.setattr(Resampler, "covariance", noted)
    with joblib.parallel_config("threading", n_jobs=2):
        cs.cross_validate(X)
        cs.bootstrap(cs.SparsePCA(k=2), X, 4)
    assert threads
    assert threading.main_thread() not in threads


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_the_bootstrap_agrees_with_real_refits(options):
    X, model = factors(40, 14, [5, 4]), cs.SparsePCA(3, k=3, standardize=True, **options)
    drawn = [rng.integers(40, size=40) for rng in np.random.default_rng(0).spawn(8)]
    used = [model.fit(X[rows]).components_.any(axis=0) for rows in drawn]
    np.testing.assert_array_equal(cs.bootstrap(model.fit(X), X, 8)["any"], np.mean(used, axis=0))
