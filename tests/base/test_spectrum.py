import numpy as np
import pytest

from cvxspca.base.spectrum import leading


@pytest.mark.parametrize("depth", [2, 3, 8])
@pytest.mark.parametrize("scale", [0, 1e-100, 1, 1e100])
def test_ritz_vectors_are_orthonormal_whatever_the_rank(depth, scale):
    factor = np.random.default_rng(0).standard_normal((120, 2))
    M = scale * factor @ factor.T
    values, vectors = leading(M, np.eye(120)[:, :3], 5, depth)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-10)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(M)[:-6:-1], atol=1e-9 * scale)


def test_a_guess_that_is_an_eigenvector_does_not_end_the_search():
    M = np.eye(200)
    M[50:60, 50:60] += 0.3
    M[90:95, 90:95] += 0.3
    assert leading(M, np.eye(200)[:, :3], 6, 6)[0][:2] == pytest.approx([4, 2.5])
