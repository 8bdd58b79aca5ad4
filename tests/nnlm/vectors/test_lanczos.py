import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

from nnlm.vectors.lanczos import centred, truncated_svd


def solve(matrix, dim, *, tolerance=1e-8, dtype=np.float64, centre=False):
    def gram(dense):
        return (matrix @ (matrix.T @ dense)).astype(dtype)

    return truncated_svd(
        centred(gram) if centre else gram, matrix.shape[0], dim, tolerance=tolerance, dtype=dtype
    )


def random_matrix(rows, columns, seed=0):
    return scipy.sparse.random_array((rows, columns), density=0.05, rng=seed, format="csr")


@pytest.mark.parametrize("centre", [False, True])
@pytest.mark.parametrize(("rows", "columns", "dim"), [(40, 60, 7), (500, 300, 1), (700, 900, 40)])
def test_values_and_subspace_equal_lapacks(rows, columns, dim, centre):
    matrix = random_matrix(rows, columns)
    dense = matrix.toarray() - centre * matrix.mean(axis=0)
    expected_left, expected, _ = scipy.linalg.svd(dense, full_matrices=False)
    values, left = solve(matrix, dim, centre=centre)
    np.testing.assert_allclose(values, expected[:dim], rtol=1e-9)
    assert scipy.linalg.subspace_angles(left, expected_left[:, :dim]).max() < 1e-5


def test_single_precision_meets_its_tolerance():
    matrix = random_matrix(800, 800)
    values, left = solve(matrix, 20, tolerance=1e-3, dtype=np.float32)
    residuals = np.linalg.norm(matrix @ (matrix.T @ left) - left * values**2, axis=0)
    assert np.all(residuals < 1.1e-3 * values**2)
    np.testing.assert_allclose(left.T @ left, np.eye(20), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [30, 900])
def test_columns_beyond_the_rank_are_zero(rows, dtype):
    matrix = np.random.default_rng(1).random((rows, 3))
    values, left = solve(matrix, 70, dtype=dtype)
    np.testing.assert_allclose(values[:3], scipy.linalg.svdvals(matrix), rtol=1e-4)
    assert left.shape == (rows, 70)
    assert not values[3:].any() and not left[:, 3:].any()


@pytest.mark.parametrize("scale", [0, 2])
def test_a_flat_spectrum_ends(scale):
    values, left = solve(scale * scipy.sparse.eye_array(600), 50)
    np.testing.assert_allclose(values, scale)
    np.testing.assert_allclose(left.T @ left, np.eye(50) * (scale > 0), atol=1e-9)


def test_signs_do_not_depend_on_the_order_of_the_words():
    matrix, order = random_matrix(400, 400), np.random.default_rng(2).permutation(400)
    np.testing.assert_allclose(solve(matrix[order], 10)[1], solve(matrix, 10)[1][order], atol=1e-5)
