from dataclasses import replace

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
def test_sequential_deflations_match_their_definitions(method):
    S, (*W, b) = random_matrix(0, 7), unit_rows(4, 7)
    deflation, expected = Deflation(method, W), deflated(S, W, method)
    found = deflation.apply(cs.Covariance(S)).dense()
    np.testing.assert_allclose(found, expected, atol=1e-10)
    assert np.linalg.eigvalsh(found - expected).min() >= 0
    assert deflation.value(cs.Covariance(S), b) == pytest.approx(b @ expected @ b)


@pytest.mark.parametrize(("method", "weight"), [("orthogonal", -3.0), ("generalized", 2.25)])
def test_multiplier_weighs_the_projector(method, weight):
    S, W = random_matrix(1, 7), unit_rows(3, 7)
    P = projector(W)
    rest = np.eye(7) - P
    found = Deflation(method, W, 3.0, 0.25).apply(cs.Covariance(S)).dense()
    np.testing.assert_allclose(found, rest @ S @ rest + weight * P, atol=1e-10)


@pytest.mark.parametrize("method", ["hotelling", "projection", "schur", "generalized"])
def test_wide_data_stays_factored(method):
    X = np.random.default_rng(0).standard_normal((6, 1100))
    deflation = Deflation(method, unit_rows(2, 1100), 2.0, 0.5)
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
        assert forged.bound(least) >= optimum(pitprops, replace(certificate, deflation=forged))


def test_proof_does_not_pass_for_other_components(pitprops):
    certificate = cs.solve_components(pitprops, 2, 4, refine=False)[1].certificate
    forged = replace(certificate.deflation, earlier=np.eye(13)[-1:])
    with pytest.raises(cs.CertificateError):
        cs.verify(pitprops, replace(certificate, deflation=forged))
