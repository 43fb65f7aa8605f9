from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxspca as cs
from cvxspca.certificates import threshold
from tests.reference import random_matrix
from tests.sdp.checks import basic, penalised, solve, textbook


def whole_bound(S, problem, level, core, correction):
    """The formula with the whole matrix U."""
    U = S.clip(-level, level)
    rows = core[: len(correction)]
    U[rows] = (U[rows] + correction).clip(-level, level)
    others = np.setdiff1d(np.arange(len(S)), rows)
    U[np.ix_(others, rows)] = U[np.ix_(rows, others)].T
    np.fill_diagonal(U, level)
    eigenvalues = np.linalg.eigvalsh(S - (U + U.T) / 2)
    d = getattr(problem, "n_components", 1)
    return eigenvalues[-d:].sum() + getattr(problem, "k_eff", 0) * level


@settings(max_examples=200)
@given(st.integers(0, 10_000), st.integers(1, 70), st.integers(0, 3))
def test_any_arrays_prove_no_less_than_the_whole_formula(seed, p, d):
    rng, S = np.random.default_rng(seed), random_matrix(seed, p)
    scale = np.abs(S).max()
    level = scale * rng.choice([0, 0.01, 0.2, 0.5, 2])
    problem = penalised(p, level, min(d, p)) if d else basic(p, 3)
    core = rng.permutation(p)[: rng.choice([0, rng.integers(p + 1), p - 1, p])]
    correction = scale * rng.standard_normal((rng.integers(len(core) + 1), p))
    correction *= rng.random(p) < 0.5
    expected = whole_bound(S, problem, level, core, correction)
    top = whole_bound(S, penalised(p, level), level, core, correction)
    for ceiling in (-1e6 * scale, 0, top - 1e-6 * scale, top, top + scale):
        arrays = {"level": level, "core": core, "correction": correction, "ceiling": ceiling}
        bound = threshold.check(cs.Covariance(S), problem, arrays)
        assert bound >= expected
        if len(core) == p and ceiling <= top:
            assert bound == pytest.approx(expected, abs=1e-8 * scale)


def test_tiles_and_blocks_do_not_change_the_bound(monkeypatch):
    S, problem = random_matrix(0, 41, "spiked"), basic(41, 5)
    arrays = {"level": 0.3, "core": np.arange(9), "correction": np.ones((2, 41)), "ceiling": 20.0}
    expected = threshold.check(cs.Covariance(S), problem, arrays)
    monkeypatch.setattr(threshold, "_TILE", 7)
    monkeypatch.setattr(threshold, "_BLOCK_ENTRIES", 50)
    assert threshold.check(cs.Covariance(S), problem, arrays) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("problem", [basic(13, 5), penalised(13, 0.2), penalised(13, 0.2, 2)])
def test_proof_from_another_solver(pitprops, problem):
    S = pitprops.to_numpy()
    value, _, U = textbook(S, problem)
    U = (U + U.T) / 2
    level = float(np.abs(U).max()) if isinstance(problem, cs.Problem) else problem.penalty
    dual = threshold.Dual(level, np.arange(13), U - S.clip(-level, level), 1 - level)
    bound = threshold.check(cs.Covariance(S), problem, dual.proof(np.inf).arrays)
    assert bound == pytest.approx(value, rel=1e-6)


def test_margin_covers_cancellation_at_a_huge_level():
    arrays = {"level": 1e17, "core": np.arange(0), "correction": np.zeros((0, 1)), "ceiling": 0.0}
    assert threshold.check(cs.Covariance([[3.0]]), basic(1, 1), arrays) >= 3


@pytest.fixture
def certificate(pitprops):
    covariance, problem = cs.Covariance(pitprops), penalised(13, 0.2)
    return cs.Certificate.of(covariance, problem, solve(covariance, problem)[1].proof)


def test_survives_its_file(pitprops, certificate, tmp_path):
    certificate.save(tmp_path / "proof.npz")
    assert cs.verify(pitprops, cs.Certificate.load(tmp_path / "proof.npz")) == certificate.bound


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"level": -0.1}, "negative"),
        ({"level": 0.21}, "above the penalty"),
        ({"level": 0.1}, "proves only"),
        ({"level": np.nan}, "not finite"),
        ({"level": [0.2]}, "wrong shape"),
        ({"ceiling": np.inf}, "not finite"),
        ({"core": [0, 1, 1]}, "repeats"),
        ({"core": [13]}, "out of range"),
        ({"core": [-1]}, "out of range"),
        ({"core": [0.5]}, "wrong shape or type"),
        ({"core": [0]}, "wrong shape"),
        ({"correction": np.zeros((1, 12))}, "wrong shape"),
        ({"correction": np.full((1, 13), np.nan)}, "not finite"),
        ({"correction": np.full((3, 13), 1e150)}, "proves only"),
    ],
)
def test_rejects_damaged_arrays(pitprops, certificate, change, complaint):
    with pytest.raises(cs.CertificateError, match=complaint):
        cs.verify(pitprops, replace(certificate, arrays={**certificate.arrays, **change}))


@pytest.mark.parametrize(
    ("problem", "complaint"),
    [
        (cs.PenalisedProblem(13, "l0", 0.2), "l0"),
        (penalised(13, 0.1), "above the penalty"),
        (penalised(13, 0.2, 2), "proves only"),
        (basic(13, 5), "proves only"),
    ],
)
def test_rejects_another_problem(pitprops, certificate, problem, complaint):
    with pytest.raises(cs.CertificateError, match=complaint):
        cs.verify(pitprops, replace(certificate, problem=problem))


def test_refuses_a_core_past_the_limit(pitprops, certificate, monkeypatch):
    monkeypatch.setattr(threshold, "MAX_CORE", 3)
    with pytest.raises(cs.CertificateError, match="past the limit of 3"):
        cs.verify(pitprops, certificate)
