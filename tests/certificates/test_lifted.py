"""No multipliers, however bad, give a bound below the optimum."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cvxspca as cs
from cvxspca.certificates.lifted.rows import _peak
from tests.certificates import forgery
from tests.lifted.cases import ALL, CONSTRAINED, best_with_l0_penalty, keywords
from tests.reference import brute_force, random_matrix

WHOLE = [name for name in ALL if name not in ("basic", "l1", "fantope")]


def proven(S, certificate, **changes):
    """The bound that an edited certificate gives, with its claim out of the way."""
    return forgery.proven(S, forgery.unclaimed(certificate, S, **changes))


def edited(array, rng):
    size = 10.0 ** rng.choice([-200, -9, -3, -1, 0, 15, 200])
    return [
        array + size * rng.standard_normal(array.shape),
        array + size * rng.choice([-1, 1]),
        array * rng.choice([-1, 0, 0.9, 1.1, size]),
        np.where(rng.random(array.shape) < 0.2, rng.choice([0, -size, np.nan]), array),
    ][rng.integers(4)]


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    ("solver", "options"),
    [("SCS", {"max_iters": 10}), ("SCS", {"max_iters": 2}), ("CLARABEL", {"max_iter": 2})],
)
def test_a_solver_stopped_early_leaves_a_valid_bound(name, solver, options):
    S = random_matrix(1, 7)
    relaxed = cs.relax(S, name, solver=solver, solver_options=options, **keywords(name, 3, 0.2))
    bound = cs.verify(S, relaxed.certificate)
    optimum = brute_force(S, 3) if name in CONSTRAINED else cs.relax(S, name, penalty=0.2).value
    assert max(optimum, relaxed.value) <= bound <= np.linalg.eigvalsh(S)[-1] + 1e-9
    assert relaxed.lifted_value <= relaxed.upper_bound


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize("seed", [1, 5])
def test_no_edit_lowers_the_bound_past_the_optimum(name, seed):
    S, rng = random_matrix(seed, 6), np.random.default_rng(seed)
    certificate = cs.relax(S, name, **keywords(name, 2, 0.3)).certificate
    optimum = best_with_l0_penalty(S, 0.3) if name == "l0" else brute_force(S, 2)
    bounds = []
    for _ in range(120):
        arrays = {
            key: edited(array, rng) if rng.random() < 0.4 and array.dtype.kind == "f" else array
            for key, array in certificate.arrays.items()
            if rng.random() < 0.97
        }
        bounds.append(proven(S, certificate, arrays=arrays))
    assert optimum <= min(bounds) < np.inf


@pytest.mark.parametrize("name", WHOLE)
def test_a_proof_does_not_carry_over_to_a_harder_problem(name):
    S = random_matrix(1, 6)
    certificate = cs.relax(S, name, **keywords(name, 2, 0.3)).certificate
    optima = {
        cs.Problem(6, 0, 4): brute_force(S, 4),
        cs.Problem(6, 0.5, 2): cs.relax(S, q=0.5, rho=2).value,
        cs.Problem(6, 1, 2): cs.relax(S, q=1, rho=2).value,
        cs.PenalisedProblem(6, "l0", 0.01): best_with_l0_penalty(S, 0.01),
        cs.PenalisedProblem(6, "l1", 0.01, 3): np.linalg.eigvalsh(S)[-3:].sum() - 0.18,
    }
    for problem, optimum in optima.items():
        assert optimum <= proven(S, certificate, problem=problem)


@pytest.mark.parametrize("name", WHOLE)
def test_a_saved_proof_is_checked_again(name, tmp_path):
    S = 1e6 * random_matrix(1, 5)
    relaxed = cs.relax(S, name, **keywords(name, 2, 3e5))
    relaxed.certificate.save(tmp_path / "proof.npz")
    loaded = cs.Certificate.load(tmp_path / "proof.npz")
    assert cs.verify(S, loaded) == pytest.approx(relaxed.upper_bound, rel=1e-12)
    with pytest.raises(cs.CertificateError, match="proves only"):
        cs.verify(S, replace(loaded, bound=0.99 * loaded.bound))


@given(st.sampled_from([0, 1e-3, 0.3, 0.5, 0.999, 1]), st.sampled_from([0, 1e-6, 0.2, 1, 5]))
def test_the_peak_of_a_row_matches_a_fine_grid(q, price):
    rng = np.random.default_rng(0)
    slope, curve = rng.exponential(2, 40), 3 * rng.standard_normal(40)
    t = np.linspace(0, 1, 20001)[1:, None]
    on_grid = np.maximum((slope * t + curve * t**2 - price * t**q).max(axis=0), 0)
    peak = np.maximum(_peak(slope, curve, price, q), 0)
    assert (peak >= on_grid - 1e-13).all()
    np.testing.assert_allclose(peak, on_grid, atol=1e-6)
