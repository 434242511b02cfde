"""Constructors for the tables that a plot's marks read, and for axis ticks."""

import math
from collections.abc import Iterable
from typing import Any

import contourpy
import numpy as np
from numpy.typing import ArrayLike

from gibbslab.core.checks import Floats

from .formatting import format_power_of_ten
from .parameters import Span
from .results import Table

DEGREE_TICKS = {angle: f"{angle}°" for angle in range(0, 361, 90)}


def to_curve(x: ArrayLike, y: ArrayLike) -> Table:
    """Return columns x and y for `add_line` or `add_dots`. Either may be a scalar."""
    xs, ys = np.broadcast_arrays(np.atleast_1d(x), y)
    return {"x": xs.astype(float), "y": ys.astype(float)}


def to_points(points: Floats) -> Table:
    """Return columns x and y from an array of shape (count, 2)."""
    return {"x": points[:, 0], "y": points[:, 1]}


def jitter_points(x: Any, y: Any) -> Table:
    """Return integer coordinates with deterministic jitter, so that equal points separate."""
    jitter = np.random.default_rng(0).uniform(-0.42, 0.42, (2, len(x)))
    return {"x": (x + jitter[0]).astype(np.float32), "y": (y + jitter[1]).astype(np.float32)}


def to_bars(centres: Any, heights: Any, width: float = 0.84, bottom: float = 0) -> Table:
    """Return vertical bars at `centres`, for `add_boxes`."""
    bottoms = np.full(len(heights), float(bottom))
    return {
        "left": centres - width / 2,
        "right": centres + width / 2,
        "bottom": bottoms,
        "top": heights,
    }


def to_image(pixels: Any, x: Span = (0, 1), y: Span = (0, 1)) -> Table:
    """Return a 2-D array that covers the ranges `x` and `y`, for `add_image`."""
    return {"image": [pixels], "x": [x[0]], "y": [y[0]], "dw": [x[1] - x[0]], "dh": [y[1] - y[0]]}


def to_rgba_image(pixels: Any, x: Span, y: Span) -> Table:
    """Return RGB or RGBA bytes, with row 0 at the top, for `add_rgba_image`."""
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., : pixels.shape[2]] = pixels[::-1]
    return to_image(rgba.view(np.uint32)[..., 0], x, y)


def from_rgba_image(image: Any) -> Any:
    """Return the bytes of an image of `to_rgba_image`. Any other array is unchanged."""
    return image[..., None].view(np.uint8) if image.dtype == np.uint32 else image


def trace_contours(x: Floats, y: Floats, surfaces: Iterable[Any], levels: Iterable[float]) -> Table:
    """Return each surface's contours at `levels`, for `add_lines`. A surface has a row per y."""
    generators = [
        contourpy.contour_generator(x, y, surface, line_type="Separate") for surface in surfaces
    ]
    paths = [
        line for generator in generators for level in levels for line in generator.lines(level)
    ]
    lines = [np.asarray(line, np.float32) for line in paths]
    return {"xs": [line[:, 0] for line in lines], "ys": [line[:, 1] for line in lines]}


def get_integer_ticks(first: int, last: int) -> dict[int, str]:
    step = next(k * 10**p for p in range(9) for k in (1, 2, 5) if k * 10**p * 5 >= last)
    return {tick: str(tick) for tick in (first, *range(step, last + 1, step))}


def get_decade_ticks(low: float, high: float) -> dict[float, str]:
    """Return a few powers of ten, for an axis whose values are the exponents."""
    stride = next(s for s in (1, 2, 5, 10, 20, 50, 100, 200) if (high - low) / s <= 5.5)
    first = math.ceil(low / stride) * stride
    return {e: format_power_of_ten(e) for e in range(first, math.floor(high) + 1, stride)}
