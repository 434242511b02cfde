"""Initial configurations, brush strokes and pixel rendering of a lattice."""

import math

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .model import Cells, Counts, get_row_layout

STARTS = ("empty", "full", "random", "droplet", "stripes")
"""The allowed values of `start` in `LatticeGas`."""


def create_initial_cells(start: str, size: int, geometry: str, rng: np.random.Generator) -> Cells:
    """Return the initial configuration named `start`.

    "random" fills each site with probability ½, "droplet" is a disc of diameter `size`/2, and
    "stripes" fills every second row.
    """
    checks.validate_choice("start", start, STARTS)
    if start == "random":
        return rng.integers(0, 2, (size, size), dtype=np.int8)
    cells = np.full((size, size), start == "full", dtype=np.int8)
    if start == "stripes":
        cells[::2] = 1
    elif start == "droplet":
        centre = (size - 1) / 2, (size - 1) / 2
        paint_stroke(cells, centre, centre, size / 4, 1, geometry)
    return cells


def paint_stroke(
    cells: Cells,
    start: tuple[float, float],
    end: tuple[float, float],
    radius: float,
    value: int,
    geometry: str,
) -> None:
    """Assign `value` to the sites within `radius` lattice spacings of a line segment.

    `start` and `end` are (row, column) points.
    """
    size = len(cells)
    pitch, row_offset = get_row_layout(geometry)

    def get_indices(axis: int, margin: float) -> Counts:
        """Return the unwrapped indices along `axis` near the stroke, at most `size` of them."""
        span = min(abs(end[axis] - start[axis]) + 2 * margin + 1, size)
        return math.ceil((start[axis] + end[axis] - span) / 2) + np.arange(math.ceil(span))

    rows, columns = get_indices(0, radius / pitch)[:, None], get_indices(1, radius + row_offset)
    y, x = (rows - start[0]) * pitch, columns + row_offset * (rows % 2) - start[1]
    dy, dx = (end[0] - start[0]) * pitch, end[1] - start[1]
    t = np.clip((y * dy + x * dx) / (dy * dy + dx * dx or 1.0), 0, 1)
    i, j = np.nonzero((y - t * dy) ** 2 + (x - t * dx) ** 2 <= radius**2 + 1e-9)
    cells[rows[i, 0] % size, columns[j] % size] = value


def render_pixels(cells: NDArray, geometry: str, width: int) -> NDArray:
    """Upscale `cells` towards `width` pixels. Triangular odd rows are offset by half a site."""
    pitch, row_offset = get_row_layout(geometry)
    zoom = max(1, width // len(cells))
    upscaled = cells.repeat(zoom, axis=1)
    upscaled[1::2] = np.roll(upscaled[1::2], int(row_offset * zoom), axis=1)
    return upscaled[(np.arange(round(len(cells) * zoom * pitch)) / (zoom * pitch)).astype(int)]
