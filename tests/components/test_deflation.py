from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import cvxspca as cs
from cvxspca.certificates.deflation import Deflation
from tests.components.textbook import deflated, optimum, projector
from tests.reference import random_matrix


def unit_rows(m, p, seed=0):
    W = np.random.default_rng(seed).standard_normal((m, p))
    return W / np.linalg.norm(W, axis=1, keepdims=True)


@pytest.mark.parametrize("method", ["hotelling", "projection", "schur"])
@pytest.mark.parametrize("revision", [1, 2])
def test_sequential_deflations_match_their_definitions(method, revision):
    S, (*W, b) = random_matrix(0, 7), unit_rows(4, 7)
    deflation, expected = Deflation(method, W, revision=revision), deflated(S, W, method)
    found = deflation.apply(cs.Covariance(S)).dense()
    np.testing.assert_allclose(found, expected, atol=1e-10)
    assert np.linalg.eigvalsh(found - expected).min() >= 0
    assert deflation.value(cs.Covariance(S), b) == pytest.approx(b @ expected @ b)


@pytest.mark.parametrize(("method", "weight"), [("orthogonal", -3.0), ("generalized", 2.25)])
@pytest.mark.parametrize("revision", [1, 2])
def test_multiplier_weighs_the_projector(method, weight, revision):
    S, W = random_matrix(1, 7), unit_rows(3, 7)
    P = projector(W)
    rest = np.eye(7) - P
    found = Deflation(method, W, 3.0, 0.25, revision).apply(cs.Covariance(S)).dense()
    np.testing.assert_allclose(found, rest @ S @ rest + weight * P, atol=1e-10)


@pytest.mark.parametrize("method", ["hotelling", "projection", "schur", "generalized"])
@pytest.mark.parametrize("revision", [1, 2])
def test_wide_data_stays_factored(method, revision):
    X = np.random.default_rng(0).standard_normal((6, 1100))
    deflation = Deflation(method, unit_rows(2, 1100), 2.0, 0.5, revision)
    wide = deflation.apply(cs.Covariance.from_data(X))
    whole = deflation.apply(cs.Covariance(np.cov(X.T)))
    assert not wide.is_dense
    np.testing.assert_allclose(wide.rows(slice(5)), whole.rows(slice(5)), atol=1e-6)


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "other"},
        {"method": ["schur"]},
        {"earlier": np.ones(3)},
        {"earlier": np.zeros((0, 3))},
        {"earlier": [[2.0, 0, 0]]},
        {"earlier": [[np.nan, 0, 0]]},
        {"earlier": [[1e200, 0, 0]]},
        {"earlier": [[1.0, 0, 0], [1.0, 0, 0]]},
        {"earlier": [[0.6, 0.8, 0], [0.6, 0.8, 1e-12]]},
        {"multiplier": -1.0},
        {"multiplier": np.nan},
        {"multiplier": "1"},
        {"ridge": 0.0},
        {"ridge": 1.5},
        {"ridge": None},
        {"revision": 3},
    ],
)
def test_bad_fields_are_refused(fields):
    with pytest.raises(cs.InputError):
        Deflation(**{"method": "generalized", "earlier": np.eye(3)[:1]} | fields)


@pytest.mark.parametrize("method", ["generalized", "orthogonal", "schur"])
def test_certificate_survives_its_file(method, pitprops, tmp_path):
    solution = cs.solve_components(pitprops, 3, 5, deflation=method)[2]
    solution.certificate.save(tmp_path / "proof.npz")
    loaded = cs.Certificate.load(tmp_path / "proof.npz")
    assert loaded.describe() == solution.certificate.describe()
    assert "2 other components" in loaded.describe()
    assert cs.verify(pitprops, loaded) == pytest.approx(solution.upper_bound, rel=1e-9)


@pytest.mark.parametrize("change", [0.0, 0.5, 0.999, 1.2])
@pytest.mark.parametrize("method", ["generalized", "orthogonal"])
def test_no_multiplier_proves_too_much(method, change, pitprops):
    """Whatever the multiplier, the best bound on its matrix covers the stated problem."""
    certificate = cs.solve_components(pitprops, 2, 4, deflation=method)[1].certificate
    stated = certificate.deflation
    for ridge in (stated.ridge, 0.3):
        forged = replace(stated, multiplier=change * stated.multiplier, ridge=ridge)
        least = cs.solve(forged.apply(cs.Covariance(pitprops)), k=4).value
        assert forged.bound(least) >= optimum(pitprops, 4, stated.earlier, method, ridge)


def test_proof_does_not_pass_for_other_components(pitprops):
    certificate = cs.solve_components(pitprops, 2, 4, refine=False)[1].certificate
    forged = replace(certificate.deflation, earlier=np.eye(13)[-1:])
    with pytest.raises(cs.CertificateError):
        cs.verify(pitprops, replace(certificate, deflation=forged))


def exact(array):
    return np.vectorize(Fraction, otypes=[object])(array)


def is_semidefinite(M):
    for j in range(len(M)):
        if M[j, j] <= 0:
            return not M[j].any() and M[j, j] == 0 and is_semidefinite(M[j + 1 :, j + 1 :])
        M = M - np.outer(M[j], M[j]) / M[j, j]
    return True


@pytest.mark.parametrize("seed", range(30))
def test_the_schur_matrix_is_at_least_the_exact_one_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((20, 6)) @ rng.standard_normal((6, 6)) * 10.0 ** rng.integers(-4, 9, 6)
    S = np.cov(X.T) if seed % 5 else random_matrix(seed, 6, "indefinite")
    S = (S + S.T) / 2
    deflation = cs.solve_components(S, 3, 2, refine=False)[2].certificate.deflation
    M = exact(S)
    for w in exact(deflation.earlier):
        M = M - np.outer(M @ w, M @ w) / (w @ M @ w)
    assert is_semidefinite(exact(deflation.apply(cs.Covariance(S)).dense()) - M)


@pytest.mark.parametrize("pivot", np.geomspace(1e-15, 1e-9, 13))
def test_no_pivot_decides_which_problem_is_checked(pivot):
    """Taking out x1 as well as x0 leaves nothing of x2. The rows that are written say which."""
    root = np.array([[1, 0, 0], [1, np.sqrt(pivot), 0], [0, 1, 0], [0, 0, 0.5]])
    covariance, W, b = cs.Covariance(root @ root.T), np.eye(4)[:2], np.eye(4)[2]
    written = Deflation.of(covariance, "schur", W)
    for nudge in (1 - 1e-15, 1 + 1e-15):
        nudged = cs.Covariance(root @ root.T * np.where(np.eye(4), nudge, 1))
        is_left = len(written.earlier) == 1
        assert written.value(nudged, b) == pytest.approx(float(is_left), abs=1e-3)
    if pivot < 5e-14:
        with pytest.raises(cs.CertificateError, match="not independent"):
            Deflation("schur", W, revision=2).apply(covariance)


@pytest.mark.parametrize("seed", range(8))
def test_a_repeated_score_is_left_out_when_the_variances_are_zero(seed):
    """The variances of an indefinite matrix say nothing of the rounding error in a pivot."""
    covariance, W = cs.Covariance(1 - np.eye(5)), np.abs(unit_rows(1, 5, seed))
    nearly = W * (1 + 2e-16 * np.arange(5))
    assert len(Deflation.of(covariance, "schur", np.vstack([W, nearly])).earlier) == 1
    with pytest.raises(cs.CertificateError, match="not independent"):
        Deflation("schur", np.vstack([W, nearly]), revision=2).apply(covariance)
