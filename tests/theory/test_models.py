import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space, subspace_angles

from cvxspca import InputError, theory
from cvxspca.theory import Model, Regime

SHAPES = [theory.flat_vector, theory.decaying_vector, theory.least_favourable_vector]


def general_model(seed, p=6):
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(p)
    basis = null_space(theta[None])
    levels = np.append(1, rng.random(p - 2) * (rng.random(p - 2) < 0.7))
    return Model(theta, 1.5 + 3 * rng.random(), 1.2, bulk=basis * levels @ basis.T)


@pytest.mark.parametrize("model", [Model([3, 0, -4, 1], 5, 2), general_model(0)])
def test_the_covariance_has_the_stated_eigenvalues_and_vector(model):
    values, vectors = np.linalg.eigh(model.covariance())
    assert values[-2:] == pytest.approx([model.lambda2, model.lambda1])
    assert abs(vectors[:, -1] @ model.theta) == pytest.approx(1)
    b = np.arange(model.p) - 1.0
    assert model.variance(b) == pytest.approx(b @ model.covariance() @ b)


@pytest.mark.parametrize("distribution", ["gaussian", "rademacher", "uniform"])
@pytest.mark.parametrize("model", [Model.spiked([1, 1, 0, 0], 3), general_model(1)])
def test_samples_have_the_models_covariance(model, distribution):
    X = model.sample(100_000, seed=1, distribution=distribution)
    assert np.abs(X.T @ X / len(X) - model.covariance()).max() < 0.05


def test_a_wide_model_forms_no_square_matrix():
    model = Model.spiked(np.eye(1, 200_000)[0], 1)
    assert model.sample(3).shape == (3, 200_000)
    with pytest.raises(InputError, match="past the limit"):
        model.covariance()
    with pytest.raises(InputError, match="past the limit"):
        model.sample(10**9)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([0, 0],), "no direction"),
        (([1, np.nan],), "finite"),
        (([[1, 0]],), "vector"),
        (([1, 0], 1, 1), "lambda1 > lambda2"),
        (([1, 0], 2, 1, np.eye(2)), "theta = 0"),
        (([1, 0], 2, 1, np.diag([0, 2])), "largest eigenvalue 1"),
        (([1, 0, 0], 2, 1, np.diag([0, 1, -1])), "semidefinite"),
    ],
)
def test_a_model_names_the_condition_that_it_breaks(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        Model(*arguments)


@pytest.mark.parametrize("shape", SHAPES)
@given(
    n=st.integers(1, 10**6),
    p=st.integers(2, 300),
    q=st.sampled_from([0, 1e-3, 0.3, 0.5, 1]),
    R=st.floats(1, 40),
    lambda2=st.sampled_from([0, 1]),
)
def test_true_vectors_are_unit_and_in_the_ball(shape, n, p, q, R, lambda2):
    theta = shape(Regime(n, p, q, R, 2, lambda2))
    assert theta.shape == (p,)
    assert theta @ theta == pytest.approx(1)
    assert sum(abs(entry) ** q for entry in theta if entry) <= R * (1 + 1e-12)


@pytest.mark.parametrize("q", [0.3, 0.5, 1])
def test_the_decaying_vector_fills_the_ball(q):
    assert theory.lq_size(theory.decaying_vector(Regime(9, 50, q, 3)), q) == pytest.approx(3)


@pytest.mark.parametrize("q", [0, 0.5, 1])
def test_the_least_favourable_vector_hides_the_lower_rate_in_its_small_entries(q):
    regime = Regime(n=5000, p=5000, q=q, R=4)
    small = theory.least_favourable_vector(regime)[1:]
    assert np.linalg.norm(small) == pytest.approx(theory.lower_rate(regime), rel=0.02)


@given(seed=st.integers(0, 1000), scale=st.sampled_from([-1e-200, 1, 1e200]))
def test_losses_match_their_definitions_and_lemma_a12(seed, scale):
    x, y = (v / np.linalg.norm(v) for v in np.random.default_rng(seed).standard_normal((2, 5)))
    loss, distance = theory.loss(scale * x, y), theory.sign_distance(scale * x, y)
    assert loss == pytest.approx(np.linalg.norm(np.outer(x, x) - np.outer(y, y)))
    assert theory.sin_angle(scale * x, y) == pytest.approx(np.sin(np.arccos(x @ y)))
    assert distance == pytest.approx(np.sqrt(2 - 2 * abs(x @ y)))
    assert distance <= loss <= np.sqrt(2) * distance


def test_a_tiny_angle_keeps_its_digits():
    assert theory.sin_angle([1, 1e-12], [1, 0]) == pytest.approx(1e-12, rel=1e-9, abs=0)


@given(seed=st.integers(0, 1000), d=st.integers(1, 4))
def test_subspace_distance_matches_scipys_angles(seed, d):
    A, B = np.random.default_rng(seed).standard_normal((2, 7, d))
    expected = np.sqrt(2) * np.linalg.norm(np.sin(subspace_angles(A, B)))
    assert theory.subspace_distance(A, B) == pytest.approx(expected)


def test_losses_refuse_what_has_no_answer():
    with pytest.raises(InputError, match="2 entries"):
        theory.loss([1, 0, 0], [1, 0])
    with pytest.raises(InputError, match="independent"):
        theory.subspace_distance([[1, 2], [1, 2], [0, 0]], np.eye(3, 2))
    with pytest.raises(InputError, match="shape"):
        theory.subspace_distance(np.eye(3, 1), np.eye(3, 2))


def test_a_tie_or_a_zero_recovers_no_support():
    assert theory.recovers_support([2, -2, 1], [1, 1, 0])
    assert not theory.recovers_support([2, 1, 1], [1, 1, 0])
    assert not theory.recovers_support([2, 0], [1, 1])
