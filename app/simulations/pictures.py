"""Converts the array of `render_frame` to palette indices, RGB pixels or scaled points."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError

from ..state.formatting import format_number

MAX_SIDE = 1024  # a larger frame is subsampled
POINTS_PER_SIDE = 16  # the limit on points, per cell of the limit on a side
MAX_COORDINATE = 2**16 - 1
_CATEGORY_COLOURS = ("wash", "state", "entropy", "energy", "weight", "muted", "ink", "faint")
_MIN_SCALE_USAGE = 1 / 8  # the scale shrinks only once the values span less of it


@dataclass(frozen=True)
class Picture:
    """`ramp` holds colour tokens, and is sampled at `colour_count` points to give the palette."""

    kind: Literal["grid", "rgb", "points"]
    values: NDArray[Any]  # (rows, columns) indices; (rows, columns, 3); (n, 3) x, y and index
    ramp: tuple[str, ...] = ()
    colour_count: int = 0
    labels: tuple[str, ...] = ()  # one for each category, or the two ends of a scale
    stride: int = 1

    def subsample(self, max_side: int) -> Picture:
        """The stride is odd, so that a chequerboard keeps both of its colours."""
        is_points = self.kind == "points"
        length = len(self.values) / POINTS_PER_SIDE if is_points else max(self.values.shape[:2])
        if length <= max_side:
            return self
        stride = math.ceil(length / max_side) | 1
        values = self.values[::stride] if is_points else self.values[::stride, ::stride]
        return replace(self, values=values, stride=self.stride * stride)


EMPTY_PICTURE = Picture("grid", np.zeros((1, 1), np.uint8), ("wash", "wash"), 2)


class PictureConverter:
    """Remembers the scale, so that a value keeps its colour from frame to frame."""

    def __init__(self, value_range: tuple[float, float] | None) -> None:
        self.scale: tuple[Any, Any] = value_range or (math.inf, -math.inf)
        self.grid_shape: tuple[int, ...] | None = None  # None if the frame has no cells to paint
        self._is_fixed, self._has_zero = value_range is not None, False

    def convert_frame(self, frame: object) -> Picture:
        array = _validate_frame(frame)
        self.grid_shape = None
        if array.ndim == 3:
            return _convert_rgb(array)
        if array.ndim == 2 and array.shape[1] in (2, 3) and array.dtype.kind == "f":
            return self._convert_points(array).subsample(MAX_SIDE)
        array = np.atleast_2d(array)
        self.grid_shape = array.shape
        grid = Picture("grid", array).subsample(MAX_SIDE)
        convert = self._convert_numbers if array.dtype.kind == "f" else self._convert_integers
        picture = convert(grid.values)
        return picture if grid.stride == 1 else replace(picture, stride=grid.stride)

    def _convert_integers(self, array: NDArray[Any]) -> Picture:
        if self._is_fixed:
            array = array.clip(int(self.scale[0]), int(self.scale[1]))
        else:
            low, high = min(self.scale[0], int(array.min())), max(self.scale[1], int(array.max()))
            self.scale = low, high or int(low == 0)  # an empty grid can be painted with 1
        low, high = map(int, self.scale)
        if high - low >= len(_CATEGORY_COLOURS):
            return self._shade_values(array, low, high)
        self._has_zero = self._has_zero or low != -1 or int(np.count_nonzero(array)) < array.size
        if high == 1 and not self._has_zero:  # spins take one bit
            return Picture("grid", (array > 0).view(np.uint8), *_create_legend(range(-1, 2, 2)))
        indices = array.astype(np.uint8)
        indices -= low % 256
        return Picture("grid", indices, *_create_legend(range(low, high + 1)))

    def _convert_numbers(self, array: NDArray[Any]) -> Picture:
        return self._shade_values(array, *self._update_scale(array))

    def _shade_values(self, array: NDArray[Any], low: float, high: float) -> Picture:
        ramp = ("energy", "wash", "entropy") if low == -high else ("wash", "state")
        labels = format_number(low), format_number(high)
        return Picture("grid", _quantise(array, low, high, 255, np.uint8), ramp, 256, labels)

    def _convert_points(self, array: NDArray[Any]) -> Picture:
        """A third coordinate is depth: far points are drawn first, and fainter."""
        points = array[np.isfinite(array).all(axis=1)]
        low, high = self._update_scale(points)
        coordinates = np.full((len(points), 3), 255, np.uint16)
        coordinates[:, :2] = _quantise(points[:, :2], low, high, MAX_COORDINATE, np.uint16)
        if array.shape[1] == 3:
            coordinates[:, 2] = 64 + _quantise(points[:, 2], low, high, 191, np.uint16)
            coordinates = coordinates[np.argsort(coordinates[:, 2], kind="stable")]
        labels = format_number(low), format_number(high)
        return Picture("points", coordinates, ("wash", "state"), 256, labels)

    def _update_scale(self, array: NDArray[Any]) -> tuple[float, float]:
        if self._is_fixed:
            return self.scale
        low, high = (float(array.min()), float(array.max())) if array.size else (0, 1)
        if not math.isfinite(high - low):
            return self._update_scale(array[np.abs(array) < 1e300])
        old_low, old_high = self.scale
        if 0 < high - low < _MIN_SCALE_USAGE * (old_high - old_low):
            self.scale = _round_range(low, high)
        elif low < old_low or high > old_high:
            self.scale = _round_range(min(low, old_low), max(high, old_high))
        return self.scale


@functools.lru_cache(64)
def _create_legend(categories: range) -> tuple[tuple[str, ...], int, tuple[str, ...]]:
    ramp = tuple(_CATEGORY_COLOURS[value % len(_CATEGORY_COLOURS)] for value in categories)
    return ramp, len(ramp), tuple(str(value).replace("-", "−") for value in categories)


def _round_range(low: float, high: float) -> tuple[float, float]:
    """Widen to round numbers. A range with both signs is centred on 0."""
    if low < 0 < high:
        low, high = min(low, -high), max(high, -low)
    unit = 10.0 ** math.floor(math.log10(max(high - low or abs(high) or 1, 1e-300))) / 2
    low = math.floor(low / unit) * unit
    return low, max(math.ceil(high / unit) * unit, low + unit)


def _quantise(array: NDArray[Any], low: float, high: float, top: int, dtype: type) -> NDArray[Any]:
    """Map `low`…`high` to 0…`top`. `fmax` maps NaN to 0."""
    scaled = np.subtract(array, low, dtype=np.float64)
    with np.errstate(over="ignore"):
        scaled *= top / (high - low)
    scaled += 0.5
    return np.fmin(np.fmax(scaled, 0, out=scaled), top, out=scaled).astype(dtype)


def _convert_rgb(array: NDArray[Any]) -> Picture:
    picture = Picture("rgb", array[..., :3]).subsample(MAX_SIDE)
    if array.dtype == np.uint8:
        return picture
    top = 255 if array.dtype.kind in "iu" else 1
    return replace(picture, values=_quantise(picture.values, 0, top, 255, np.uint8))


def _validate_frame(frame: object) -> NDArray[Any]:
    try:
        array = np.asarray(frame)
    except ValueError:  # a tuple of arrays of different shapes
        array = np.array(None)
    is_points = array.shape[1:] in ((2,), (3,)) and array.dtype.kind == "f"
    is_drawable = array.ndim in (1, 2) or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype.kind in "biuf" and is_drawable and (array.size or is_points):
        return array.view(np.uint8) if array.dtype == bool and array.ndim < 3 else array
    is_array = isinstance(frame, np.ndarray)
    found = f"{array.dtype} of shape {array.shape}" if is_array else type(frame).__name__
    raise UserInputError(
        f"cannot draw {found}. Define render_frame(self, state) to return real numbers of shape "
        "(rows, columns), (rows, columns, 3) for RGB, or (n, 2) for points."
    )
