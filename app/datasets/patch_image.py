"""An image whose patches are the tokens of a vision model."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import AttentionScores, checks
from gibbslab.core.attention.input_arrays import build_labels, convert_tensor
from gibbslab.core.errors import UserInputError

type Pixels = NDArray[np.uint8]
_MAX_SIDE = 448  # pixels
_MAX_EXTRA_TOKENS = 9  # a class token and up to eight registers


@dataclass(frozen=True, eq=False)
class PatchImage:
    pixels: Pixels  # (height, width, 3)
    grid: tuple[int, int]  # rows and columns of patches, in row-major order
    offset: int  # tokens before the first patch

    @classmethod
    def from_tokens(cls, pixels: Pixels, token_count: int, grid: Any = None) -> Self:
        """Without `grid`, take the largest square that fits `token_count`."""
        if grid is None:
            rows = columns = math.isqrt(token_count)
        elif np.shape(grid) == (2,):
            rows, columns = (checks.validate_integer("patch_grid", n, 1) for n in grid)
        else:
            raise UserInputError(f"patch_grid must be (rows, columns), not {grid!r}")
        offset = token_count - rows * columns
        if not 0 <= offset <= (_MAX_EXTRA_TOKENS if grid is None else token_count):
            raise UserInputError(
                f"{token_count:,} keys are not a grid of {rows} × {columns} patches after a few "
                "other tokens. Pass the grid of image as patch_grid=(rows, columns)."
            )
        stride = math.ceil(max(pixels.shape[:2]) / _MAX_SIDE)
        height, width = (max(side // stride, 1) for side in pixels.shape[:2])
        blocks = pixels[: height * stride, : width * stride]
        means = blocks.reshape(height, len(blocks) // height, width, -1, 3).mean(axis=(1, 3))
        return cls(np.rint(means).astype(np.uint8), (rows, columns), offset)

    def label_keys[T: AttentionScores](self, heads: T) -> T:
        """Label each patch by its row and column, counted from 1."""
        extra = ["[CLS]", *(f"extra{index}" for index in range(1, self.offset))][: self.offset]
        labels = [*extra, *(f"r{row + 1}c{column + 1}" for row, column in np.ndindex(self.grid))]
        return replace(heads, text=build_labels("tokens", labels, len(labels), "keys"))


def convert_image(image: Any) -> Pixels:
    """Convert a PIL image, or an array with its channels first or last, to RGB bytes."""
    if hasattr(image, "convert"):
        return np.asarray(image.convert("RGB"))
    array = convert_tensor("image", image)
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[-1] not in (1, 3, 4):
        array = np.moveaxis(array, 0, -1)
    if array.ndim != 3 or array.shape[-1] not in (1, 3, 4):
        raise UserInputError(
            "image must be a PIL image, or an array of shape (height, width), (height, width, 3) "
            f"or (3, height, width), not {type(image).__name__} of shape {array.shape}"
        )
    array = np.broadcast_to(array[..., :3], (*array.shape[:2], 3))
    if array.dtype == np.uint8:
        return np.array(array)
    values = checks.validate_floats("image", array, dtype=np.float32)
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 255:  # otherwise it was normalised for a model
        low, high = 0, 1 if high <= 1 else 255
    return np.rint(255 * (values - low) / (high - low or 1)).astype(np.uint8)


def restore_colours(pixel_values: Any, original: Pixels) -> Pixels:
    """Return a model's cropped, normalised input with the channel statistics of `original`."""
    values = np.moveaxis(convert_tensor("pixel_values", pixel_values)[0], 0, -1).astype(np.float32)
    deviations = (values - values.mean(axis=(0, 1))) / np.maximum(values.std(axis=(0, 1)), 1e-6)
    sample = original[:: math.ceil(len(original) / _MAX_SIDE)]
    restored = sample.mean(axis=(0, 1)) + sample.std(axis=(0, 1)) * deviations
    return np.rint(restored.clip(0, 255)).astype(np.uint8)
