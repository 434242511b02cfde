"""Tests of the browser's matrix multiplication kernel against NumPy."""

import tracemalloc

import numpy as np
import pytest

from gibbslab.core._numerics import matmul
from gibbslab.core.errors import UserInputError


@pytest.fixture(autouse=True)
def disable_blas(monkeypatch):
    monkeypatch.setattr(matmul, "_NO_BLAS", True)


def make_integer_matrix(*shape, dtype=np.float64):
    """Return small random integers, whose sums of products are exact in any order."""
    return np.random.default_rng(shape).integers(-8, 9, shape).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 0, 2), (4, 256, 16), (15, 515, 37), (6, 2, 7)])
def test_kernel_is_exact_for_partial_tiles_and_any_strides(dtype, shape):
    a, b = (
        make_integer_matrix(*shape[:2], dtype=dtype),
        make_integer_matrix(*shape[1:], dtype=dtype),
    )
    for left, right in (a, b), (a[:1], b), (b.T, a.T), (a[::-1, ::2], b[::2, ::-1]):
        result = matmul.multiply_with_kernel(left, right)
        assert result.dtype == dtype
        assert np.array_equal(result, left @ right)


def test_infinity_affects_only_its_column():
    a, b = np.ones((5, 9)), np.ones((9, 19))
    b[:, 7] = np.inf
    assert np.array_equal(matmul.multiply_with_kernel(a, b), a @ b)


def test_multiply_matrices_matches_matmul_operator():
    a, b = make_integer_matrix(40, 50), make_integer_matrix(50, 60, dtype=np.float32)
    pairs = (a, b), (a[0], b), (a, b[:, 0]), (np.stack([a, a]), b), (a.astype(int), b.astype(int))
    for left, right in pairs:
        np.testing.assert_array_equal(
            matmul.multiply_matrices(left, right), left @ right, strict=True
        )
    with pytest.raises(UserInputError, match="50 columns"):
        matmul.multiply_matrices(a, b.T)


def test_transposed_operand_is_not_copied():
    a, b = make_integer_matrix(4, 1000), make_integer_matrix(1000, 1000).T
    matmul.multiply_matrices(a, b)
    tracemalloc.start()
    matmul.multiply_matrices(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < b.nbytes / 20
