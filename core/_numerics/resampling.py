"""Resampling of square images, bit-identical to Pillow."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .._runtime.compiled import kernel
from ..errors import UserInputError

Pixels = NDArray[np.uint8]
Int32Array = NDArray[np.int32]

_PRECISION_BITS = 22  # fixed-point weights, so every machine rounds identically


def resample_image(pixels: Pixels, side: int) -> Pixels:
    """Resize `pixels` from (n, n, channels) to (side, side, channels).

    Downsampling uses a Hamming filter and upsampling a bilinear one. Neither causes ringing, so a
    uniform background stays uniform and does not turn into speckle.
    """
    side = checks.validate_integer("side", side, 1)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or not 0 < len(pixels) == pixels.shape[1]:
        raise UserInputError(
            f"pixels must be uint8 of shape (n, n, channels), not {pixels.dtype} of {pixels.shape}"
        )
    if side == len(pixels):
        return pixels.copy()
    first_rows, weights = _compute_filter(len(pixels), side)
    planes, sums = pixels.transpose(2, 0, 1), np.empty(max(len(pixels), side), np.int32)
    for _ in range(2):  # horizontal pass, then vertical pass
        transposed = planes.transpose(0, 2, 1).copy()
        planes = np.empty((len(transposed), side, transposed.shape[2]), np.uint8)
        _filter_rows(transposed, first_rows, weights, sums, planes)
    return planes.transpose(1, 2, 0)


def warm_up() -> None:
    resample_image(np.zeros((2, 2, 1), np.uint8), 1)


@lru_cache(maxsize=256)
def _compute_filter(old_size: int, new_size: int) -> tuple[Int32Array, Int32Array]:
    """Return, for each output row, the index of its first input row and its filter weights."""
    support = max(old_size / new_size, 1.0)
    centres = (np.arange(new_size) + 0.5) * (old_size / new_size)
    first_rows = (centres - support + 0.5).astype(np.int32).clip(0)
    tap_counts = (centres + support + 0.5).astype(np.int32).clip(max=old_size) - first_rows
    taps = np.arange(tap_counts.max())
    x = np.abs((first_rows[:, None] + taps - centres[:, None] + 0.5) * (1 / support))
    # Pillow stores the window's two constants in single precision.
    hamming = np.sinc(x) * (np.float32(0.54) + np.float32(0.46) * np.cos(np.pi * x))
    weights = np.where(
        (x < 1) & (taps < tap_counts[:, None]), hamming if new_size < old_size else 1 - x, 0
    )
    weights /= weights.cumsum(axis=1)[:, -1:]
    return first_rows, (weights * 2**_PRECISION_BITS + 0.5).astype(np.int32)


@kernel
def _filter_rows(
    planes: Pixels, first_rows: Int32Array, weights: Int32Array, sums: Int32Array, output: Pixels
) -> None:
    _, row_count, width = planes.shape
    for plane in range(len(planes)):
        for row in range(len(first_rows)):
            for x in range(width):
                sums[x] = 1 << (_PRECISION_BITS - 1)
            for tap in range(min(weights.shape[1], row_count - first_rows[row])):
                weight, source_row = weights[row, tap], planes[plane, first_rows[row] + tap]
                for x in range(width):
                    sums[x] += weight * source_row[x]
            for x in range(width):
                output[plane, row, x] = sums[x] >> _PRECISION_BITS
