"""What users of other packages have run into."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA

import cvxspca as cs
from cvxspca.base.clock import Monitor
from tests.components.mtcars import mtcars
from tests.components.test_several import factors
from tests.components.textbook import projector
from tests.reference import brute_force


@pytest.fixture
def cars():
    return mtcars()


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_overlap_is_counted_once(cars):
    model = cs.SparsePCA(4, k=7, standardize=True, deflation="hotelling").fit(cars)
    shares = [np.trace(cars.corr() @ projector(model.components_[:j])) / 11 for j in range(1, 5)]
    np.testing.assert_allclose(model.explained_variance_ratio_.cumsum(), shares)
    assert shares[-1] < 1 < model.result_.raw_variance.sum() / 11
    assert model.score(cars) == pytest.approx(shares[-1])


def test_ties_never_give_more_than_k(cars):
    copies = np.tile(cars[["mpg", "wt"]], 6)
    model = cs.SparsePCA(2, k=5, standardize=True).fit(copies)
    assert np.count_nonzero(model.components_, axis=1).tolist() == [5, 5]


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_change_no_loading(unit, standardize, cars):
    model = cs.SparsePCA(3, k=4, standardize=standardize)
    expected = model.fit(cars).components_
    np.testing.assert_allclose(model.fit(cars * unit).components_, expected, atol=1e-7)


def test_scores_do_not_depend_on_the_batch(cars):
    model = cs.SparsePCA(3, k=4, standardize=True).fit(cars)
    np.testing.assert_allclose(model.transform(cars[5:6]), model.transform(cars)[5:6])


def test_each_column_is_centred_on_its_own_mean(cars):
    model = cs.SparsePCA(2, k=3).fit(cars)
    moved = cars + 1000 * np.arange(11)
    np.testing.assert_allclose(cs.SparsePCA(2, k=3).fit_transform(moved), model.transform(cars))
    np.testing.assert_allclose(model.transform(cars), (cars - cars.mean()) @ model.components_.T)


def test_same_input_gives_same_output(cars):
    first, second = (cs.SparsePCA(3, k=6, standardize=True).fit(cars) for _ in range(2))
    np.testing.assert_array_equal(first.components_, second.components_)
    assert (first.components_.max(axis=1) >= -first.components_.min(axis=1)).all()


def test_reconstruction_is_least_squares(cars):
    model = cs.SparsePCA(3, k=6, standardize=True).fit(cars)
    W, standard = model.components_, (cars - cars.mean()) / cars.std()
    assert np.abs(W @ W.T - np.eye(3)).max() > 0.05
    fitted = np.linalg.lstsq(W.T, standard.T)[0].T @ W
    expected = fitted * cars.std().to_numpy() + cars.mean().to_numpy()
    np.testing.assert_allclose(model.inverse_transform(model.transform(cars)), expected)


def test_correlations_have_their_own_name(cars):
    model = cs.SparsePCA(2, k=3).fit(cars)
    expected = np.corrcoef(model.transform(cars).T, cars.T)[:2, 2:]
    np.testing.assert_allclose(model.correlations_, expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_names_are_kept(library, cars):
    table = library.DataFrame(cars.to_dict("list"))
    model = cs.SparsePCA(2, k=2, standardize=True).set_output(transform=library.__name__)
    scores = model.fit_transform(table)
    assert isinstance(scores, library.DataFrame)
    assert list(scores.columns) == list(model.loadings()) == ["PC1", "PC2"]
    assert list(model.loadings().index) == list(model.feature_names_in_) == list(cars)
    assert set(model.summary().loc["PC1", "variables"]) <= set(cars)
    with pytest.raises(ValueError, match="order"):
        model.transform(table[list(cars)[::-1]])
    with pytest.raises(cs.InputError, match="column 0 is 'carb'"):
        model.result_.scores(table[list(cars)[::-1]])


@pytest.mark.parametrize("seed", range(5))
def test_cross_validation_does_not_pick_the_largest_k(seed):
    assert cs.SparsePCACV().fit(factors(10_000, 5, [3], seed)).k_ == 3


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("k", [3, 12])
@pytest.mark.parametrize("deflation", [None, "projection", "orthogonal"])
def test_constant_column_is_left_out_and_named(deflation, k, standardize, cars):
    cars.insert(2, "year", 1974.1)
    model = cs.SparsePCA(3, k=k, standardize=standardize, deflation=deflation).fit(cars)
    assert not model.loadings().loc["year"].any()
    assert np.isfinite(model.transform(cars)).all()
    assert "Constant: year" in str(model.result_)


def test_column_that_is_constant_in_one_fold():
    X = factors(100, 6, [3])
    X[:, 5] = np.arange(100) == 0
    model = cs.SparsePCACV(standardize=True).fit(X)
    assert np.isfinite(model.cross_validation_.scores).all()
    assert model.k_ == 3


def test_missing_values_are_named_and_have_a_way_on(cars):
    cars.loc[:2, "hp"] = np.nan
    with pytest.raises(cs.InputError, match=r"'hp' \(3\).*drop.*pairwise"):
        cs.SparsePCA().fit(cars)
    for missing, S in (("drop", cars.dropna().cov()), ("pairwise", cars.cov())):
        model = cs.SparsePCA(k=2, missing=missing).fit(cars)
        assert model.explained_variance_[0] == pytest.approx(brute_force(S, 2))
    model = cs.SparsePCA(2, k=1, missing="drop").fit(cars)
    assert np.isnan(model.transform(cars)).sum(axis=0).tolist() == [0, 3]
    with pytest.raises(cs.InputError, match=r"'hp' \(3\)"):
        cs.SparsePCA(2, k=1).fit(cars.dropna()).transform(cars)


def test_text_column_is_named(cars):
    with pytest.raises(cs.InputError, match="column 'model'"):
        cs.SparsePCA().fit(cars.assign(model="Valiant"))


@pytest.mark.parametrize(
    "add",
    [
        lambda X, n: X.assign(code=n.astype(str)),
        lambda X, n: X.assign(code=pd.Series(n.astype(str), X.index, object)),
        lambda X, n: X.assign(code=pd.Categorical(n)),
        lambda X, n: pl.from_pandas(X).with_columns(code=pl.Series(n).cast(pl.String)),
        lambda X, n: pl.from_pandas(X).with_columns(code=pl.Series(n).cast(pl.Date)),
    ],
)
def test_codes_and_dates_are_not_taken_for_numbers(cars, add):
    X = add(cars, np.arange(len(cars)))
    for call in (cs.SparsePCA().fit, cs.SparsePCACV().fit, cs.cross_validate):
        with pytest.raises(cs.InputError, match="column 'code' has type"):
            call(X)


def test_numbers_of_any_type_are_taken(cars):
    X = cars.assign(am=cars["am"] > 0)
    expected = cs.SparsePCA().fit(cars).components_
    for frame in (X.astype(object), X.convert_dtypes(), pl.from_pandas(X)):
        np.testing.assert_allclose(cs.SparsePCA().fit(frame).components_, expected)


def test_ctrl_c_in_the_first_fit_ends_a_bootstrap(cars, monkeypatch):
    enter = Monitor.__enter__

    def interrupted(monitor):
        enter(monitor).interrupt()
        return monitor

    monkeypatch.setattr("cvxspca.base.clock.Monitor.__enter__", interrupted)
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="interrupted"):
        cs.bootstrap(cs.SparsePCA(2, 4, standardize=True, time_limit=60), cars, 2)


def test_rounded_indefinite_correlations(cars):
    S = cars[:8].corr().round(1)
    assert np.linalg.eigvalsh(S)[0] < -0.01
    model = cs.SparsePCA(3, k=4, covariance="precomputed", refine=False).fit(S)
    assert model.solutions_[0].value == pytest.approx(brute_force(S, 4))
    assert all(cs.verify(S, each.certificate) >= each.value for each in model.solutions_)


def test_wide_data_forms_no_square_matrix():
    X = factors(30, 10_500, [5, 5])
    model = cs.SparsePCA(2, k=5)
    assert peak_bytes(lambda: model.fit(X).total_bound_) < 8 * 10_500**2 / 5
    assert np.flatnonzero(model.components_.any(axis=0)).tolist() == [*range(10)]


@pytest.mark.parametrize("model", [cs.SparsePCA(2), cs.SparsePCACV(ks=[3])])
def test_tall_data_is_not_copied(model):
    X = factors(100_000, 50, [5]).astype(np.float32)
    model.fit(X[:100])
    assert peak_bytes(lambda: model.fit_transform(X)) < 0.75 * X.nbytes


def test_side_constraints_by_name(cars):
    sides = {"include": ["qsec"], "exclude": ["cyl"], "nonnegative": True}
    model = cs.SparsePCA(k=3, standardize=True, **sides).fit(cars)
    best = brute_force(cars.corr(), 3, include=[6], exclude=[1], nonnegative=True)
    assert model.explained_variance_[0] == pytest.approx(best)
    assert cs.verify(model.covariance_, model.solutions_[0].certificate) >= best


def test_no_sparsity_is_pca_in_very_different_units():
    X = load_breast_cancer().data
    ours, theirs = cs.SparsePCA(10, k=30).fit(X), PCA(10, svd_solver="full").fit(X)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-7)


@pytest.mark.parametrize("deflation", [None, "hotelling", "projection", "schur", "orthogonal"])
@pytest.mark.parametrize("shape", [(32, 11), (50, 200)])
def test_no_sparsity_is_pca(shape, deflation, cars):
    X = cars.to_numpy() if shape == cars.shape else factors(*shape, [20, 9])
    ours, theirs = cs.SparsePCA(5, k=shape[1], deflation=deflation).fit(X), PCA(5).fit(X)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-7)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)
