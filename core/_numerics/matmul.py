"""Matrix products. Large ones run in chunks, so that the server can interleave other tasks.

NumPy has no BLAS in the browser, so a kernel replaces it. The reference implementation is `a @ b`.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from .._runtime.compiled import inlined, kernel
from .._runtime.simd import VECTOR_WORDS, broadcast_scalar, load_vector, store_vector
from .._runtime.threads import iter_chunks
from ..errors import UserInputError

_NO_BLAS = sys.platform == "emscripten"
_PANEL_ROWS = 256  # rows of b per panel, so that a panel fits in the L1 cache
_MIN_KERNEL_MULTIPLICATIONS = 20_000  # NumPy does this many within one kernel call's overhead


def multiply_matrices(a: NDArray, b: NDArray) -> NDArray:
    """Return `a @ b`. Float matrices, transposed or not, use a fast kernel in the browser."""
    if _NO_BLAS and a.ndim == 1 and b.ndim == 2:
        return multiply_matrices(a[None], b)[0]
    # A single row or column allows no data reuse, so NumPy is equally fast unless it would access b
    # with a stride.
    if _NO_BLAS and b.ndim == a.ndim == 2 and b.shape[1] > 1 and (len(a) > 1 or b.flags["C"]):
        dtype = np.result_type(a, b)
        if dtype in (np.float32, np.float64) and a.size * b.shape[1] > _MIN_KERNEL_MULTIPLICATIONS:
            return multiply_with_kernel(a.astype(dtype, copy=False), b.astype(dtype, copy=False))
    return a @ b


def compute_gram(rows: NDArray) -> NDArray:
    """Return the Gram matrix `rows @ rows.T`, accumulated over chunks of columns."""
    row_count, column_count = rows.shape
    result = np.zeros((row_count, row_count), rows.dtype)
    for chunk in iter_chunks(column_count, row_count * row_count * rows.itemsize / 8):
        result += multiply_matrices(rows[:, chunk], rows[:, chunk].T)
    return result


def multiply_in_chunks(left: NDArray, right: NDArray) -> NDArray:
    """Return `left @ right`, computed in chunks of the rows of `left`."""
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    for chunk in iter_chunks(len(left), 2 * right.size):
        result[chunk] = multiply_matrices(left[chunk], right)
    return result


def multiply_with_kernel(a: NDArray, b: NDArray) -> NDArray:
    """Return `a @ b` without BLAS, for matrices of the same float dtype with any strides."""
    if a.shape[1] != len(b):
        raise UserInputError(
            f"a has {a.shape[1]} columns, so b must have as many rows, not {len(b)}"
        )
    lane_count = VECTOR_WORDS * 8 // a.itemsize
    result = np.zeros((len(a), b.shape[1]), a.dtype)
    if len(a) == 1 and b.flags["C"]:
        _add_rows(a, b, result[0])
        return result
    _add_product(
        a,
        b,
        np.zeros((_PANEL_ROWS, lane_count), a.dtype),
        np.empty((4, lane_count), a.dtype),
        result,
    )
    return result


def warm_up() -> None:
    """Compile the most general signatures: read-only, non-contiguous operands."""
    for dtype in np.float32, np.float64:
        strided = np.zeros((4, 4), dtype)[::2, ::2]
        strided.flags.writeable = False
        multiply_with_kernel(strided, strided)
        contiguous = np.zeros((2, 2), dtype)
        contiguous.flags.writeable = False
        multiply_with_kernel(strided[:1], contiguous)


@kernel
def _add_rows(a: NDArray, b: NDArray, result: NDArray) -> None:
    """Add a[0, k] · b[k] to `result` for each k. No data is reused, so `b` is not packed."""
    lane_count = VECTOR_WORDS * 8 // b.itemsize
    vector_end = len(result) // lane_count * lane_count
    for k in range(len(b)):
        weight, start = broadcast_scalar(a[0, k]), k * len(result)
        for j in range(0, vector_end, lane_count):
            store_vector(result, j, load_vector(result, j) + weight * load_vector(b, start + j))
        for j in range(vector_end, len(result)):
            result[j] += a[0, k] * b[k, j]


@kernel
def _add_product(a: NDArray, b: NDArray, panel: NDArray, tile: NDArray, result: NDArray) -> None:
    """Add `a @ b` to `result`, packing `b` into panels and taking four rows of `a` at a time."""
    lane_count, last_row = VECTOR_WORDS * 8 // a.itemsize, len(a) - 1
    for row_start in range(0, len(b), _PANEL_ROWS):
        a_block = a[:, row_start : row_start + _PANEL_ROWS]
        for column_start in range(0, b.shape[1], lane_count):
            b_block = b[
                row_start : row_start + _PANEL_ROWS, column_start : column_start + lane_count
            ]
            for k in range(len(b_block)):
                for j in range(b_block.shape[1]):
                    panel[k, j] = b_block[k, j]
            for i in range(0, len(a), 4):
                rows = (
                    a_block[i],
                    a_block[min(i + 1, last_row)],
                    a_block[min(i + 2, last_row)],
                    a_block[min(i + 3, last_row)],
                )
                _fill_tile(rows, panel, tile)
                result_block = result[i : i + 4, column_start : column_start + lane_count]
                for row in range(len(result_block)):
                    for j in range(result_block.shape[1]):
                        result_block[row, j] += tile[row, j]


@inlined
def _fill_tile(rows: tuple[NDArray, ...], panel: NDArray, tile: NDArray) -> None:
    """Write the product of four `rows` and `panel` to `tile`, accumulating in registers."""
    lane_count = VECTOR_WORDS * 8 // panel.itemsize
    p = q = r = s = broadcast_scalar(panel.dtype.type(0))
    for k in range(len(rows[0])):
        panel_row = load_vector(panel, k * lane_count)
        p, q = (
            p + broadcast_scalar(rows[0][k]) * panel_row,
            q + broadcast_scalar(rows[1][k]) * panel_row,
        )
        r, s = (
            r + broadcast_scalar(rows[2][k]) * panel_row,
            s + broadcast_scalar(rows[3][k]) * panel_row,
        )
    for row, sums in enumerate((p, q, r, s)):
        store_vector(tile, row * lane_count, sums)
