"""Weights, colours and saved models."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import cvxspca as cs

FIT = "solve wine.csv --standardize -k 3 --components 2"


def scores(name):
    return pd.read_csv(name, index_col="row")


@pytest.mark.parametrize("missing", ["drop", "pairwise"])
def test_a_saved_model_scores_as_the_fitted_one(shell, wine, missing):
    gaps = wine.mask(np.random.default_rng(0).random(wine.shape) < 0.03)
    gaps.to_csv("wine.csv")
    gaps[wine.columns[::-1]].assign(taster="Ann").to_csv("new.csv")
    shell.text(f"{FIT} --missing {missing} --model model.npz --scores fitted.csv")
    assert "missing values in row" in shell.text("transform model.npz new.csv -o new-scores.csv")
    expected = cs.SparsePCA(2, k=3, standardize=True, missing=missing).fit_transform(gaps)
    assert np.isnan(expected).any() == (missing == "drop")
    loaded = cs.SparsePCA.load("model.npz").transform(gaps)
    for found in (scores("fitted.csv"), scores("new-scores.csv"), loaded):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_one_row_of_the_needed_columns_is_enough(shell, wine):
    model = cs.SparsePCA(2, k=3, standardize=True).fit(wine)
    model.save("model.npz")
    used = wine.columns[model.components_.any(axis=0)]
    wine[used][:1].to_csv("new.csv", index=False)
    first, second = model.transform(wine)[0]
    (row,) = shell.json("transform model.npz new.csv")["scores"]
    assert row == pytest.approx({"row": 2, "PC1": first, "PC2": second})
    assert f"{first:.6g}" in shell.text("transform model.npz new.csv")
    wine[used[1:]].to_csv("new.csv")
    assert f"no column {used[0]!r}" in shell.refusal("transform model.npz new.csv -o out.csv")
    wine.assign(**{used[0]: wine[used[0]].shift()}).to_csv("new.csv")
    assert "--missing pairwise" in shell.refusal("transform model.npz new.csv -o out.csv")


def test_a_model_without_names_takes_columns_in_order(shell, wine):
    model = cs.SparsePCA(2, k=3).fit(wine.to_numpy())
    model.save("model.npz")
    shell.text("transform model.npz wine.csv -o out.csv")
    np.testing.assert_allclose(scores("out.csv"), model.transform(wine.to_numpy()))
    assert "had 13 variables" in shell.refusal("transform model.npz wine.csv --ignore ash")


def test_a_model_neither_replaces_nor_is_taken_for_another_file(shell):
    shell.text(f"{FIT} --model model.npz --certificate proof.npz")
    shell.text(f"{FIT} --model model.npz")
    assert "is not a model" in shell.refusal(f"{FIT} --model proof.npz")
    assert "is not a certificate" in shell.refusal(f"{FIT} --certificate model.npz")
    assert "end it in .npz" in shell.refusal(f"{FIT} --model model.csv")
    assert "not a cvxspca model" in shell.refusal("transform proof.npz wine.csv")
    assert "not a cvxspca model" in shell.refusal("transform wine.csv model.npz")


def test_transform_loads_no_solver(shell):
    shell.text(f"{FIT} --model model.npz")
    script = (
        "import sys; from cvxspca.cli import main; "
        "assert main(['transform', 'model.npz', 'wine.csv', '-o', 'out.csv']) == 0; "
        "assert not {'numba', 'sklearn', 'scipy', 'cvxpy', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize("flags", ["", "--no-center"])
def test_whole_weights_equal_repeated_rows(shell, wine, flags):
    counts = np.arange(len(wine)) % 3
    wine.assign(w=counts).to_csv("weighted.csv", index=False)
    wine.loc[wine.index.repeat(counts)].to_csv("repeated.csv", index=False)
    record = shell.json(f"solve weighted.csv -k 3 --weights w {flags} --certificate proof.npz")
    (found,), (expected,) = (
        record["components"],
        shell.json(f"solve repeated.csv -k 3 {flags}")["components"],
    )
    assert found["value"] == pytest.approx(expected["value"])
    assert found["loadings"] == pytest.approx(expected["loadings"])
    assert (found["value"] > 5e5) == bool(flags)
    assert "valid" in shell.text(f"verify weighted.csv proof.npz --weights w {flags}")


def test_the_folds_are_weighted(shell, wine):
    weights = 1 + np.arange(len(wine)) % 5
    wine.assign(w=weights).to_csv("weighted.csv")
    record = shell.json("solve weighted.csv -k cv --k-max 3 --standardize --weights w")
    expected = cs.cross_validate(wine, [1, 2, 3], standardize=True, weights=weights).mean
    assert [step["mean"] for step in record["cross_validation"]["curve"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("1 -2 3", "row 3, column 'w': the weight is -2"),
        ("1 NA 3", "row 3, column 'w': the weight is missing"),
        ("0 0 0", "all zero"),
        ("1 heavy 3", "not all numbers"),
    ],
)
def test_bad_weights_get_one_message(shell, cells, cause):
    rows = (f"{j * j}.5,{7 - j}.25,{w}\n" for j, w in enumerate(cells.split()))
    Path("bad.csv").write_text("a,b,w\n" + "".join(rows))
    assert cause in shell.refusal("solve bad.csv -k 1 --weights w")


def test_the_colour_is_drawn_and_not_analysed(shell, wine):
    wine.assign(vat=np.arange(len(wine)) % 2 * 1000 + 7007).to_csv("vats.csv")
    with mpl.rc_context({"svg.fonttype": "none"}):
        record = shell.json("solve vats.csv -k 2,2 --color vat --biplot b.svg --score-plot s.svg")
    assert "vat" not in record["input"]["variables"]
    for name in record["written"]:
        assert {"vat", "7007", "8007"} <= set(ElementTree.parse(name).getroot().itertext())
    assert "no column 'cask'" in shell.refusal("solve vats.csv -k 2,2 --color cask --biplot c.png")
    assert "goes with" in shell.refusal("solve vats.csv -k 2 --color vat")


def test_an_excluded_column_may_be_undefined(shell, wine):
    wine.assign(ash=wine["ash"].shift(170)).to_csv("gaps.csv")
    assert "'ash'" in shell.refusal("solve gaps.csv -k 3")
    shell.text("solve gaps.csv -k 3,2 --exclude ash --certificate proof.npz --scores out.csv")
    assert scores("out.csv").notna().all(axis=None)
    assert "valid" in shell.text("verify gaps.csv proof.npz")
