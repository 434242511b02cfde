"""Plot components shared by several views."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.checks import Floats

from ...view_api import Axis, FigureBuilder, Plot, Result, Table, to_image, truncate_middle

MAX_LABEL_LENGTH = 13
MAX_LABELLED_CELLS = 16  # per axis; with more, a cell is too small for text
_MAX_CELLS = 256  # per axis, about the heatmap's size in pixels
GAIN_LABEL = "β ÷ trained β"
GAIN_X_LIMIT = 5.0  # distance of g = 0 and g = ∞ from the origin of the log₂ g axis
GAIN_AXIS = Axis(
    (-GAIN_X_LIMIT - 0.4, GAIN_X_LIMIT + 0.4),
    ticks={-GAIN_X_LIMIT: "0", -4: "1/16", -2: "1/4", 0: "1", 2: "4", 4: "16", GAIN_X_LIMIT: "∞"},
)
_MAX_TICKS, _LONG_TEXT_TICKS = 20, 12


def build_weights_plot(builder: FigureBuilder, name: str, title: str, **options: Any) -> Plot:
    """Build a heatmap of table `name`, on a square-root scale that keeps small weights visible."""
    plot = builder.create_plot(name, title, **options)
    plot.add_image(name, "weight", root=True)
    plot.add_colour_bar("weight", "weight 0", "1 (√ scale)", [(w**0.5, str(w)) for w in (0.1, 0.5)])
    return plot


def create_grid_table(cells: Any, shape: Sequence[int] | None = None) -> Table:
    """Return an image table whose cells are centred on integer coordinates."""
    rows, columns = shape or cells.shape
    return to_image(cells, (-0.5, columns - 0.5), (-0.5, rows - 0.5))


def downsample_heatmap(weights: Floats, mask: NDArray[np.bool_] | None) -> tuple[Table, int]:
    """Return the block-pooled heatmap, with NaN in masked cells, and the block size."""
    block_size = math.ceil(max(weights.shape) / _MAX_CELLS)

    def sum_blocks(cells: NDArray[Any]) -> NDArray[Any]:
        for _ in range(2):  # rows, then columns
            total = cells[::block_size].copy()
            for offset in range(1, block_size):
                total[: len(cells[offset::block_size])] += cells[offset::block_size]
            cells = total.T
        return cells

    query_counts = np.minimum(len(weights) - np.arange(0, len(weights), block_size), block_size)
    # As with the tokens of a word, a block sums over its keys and averages over its queries.
    blocks = sum_blocks(weights) / query_counts[:, None].astype(np.float32)
    if mask is not None:
        blocks[~sum_blocks(mask)] = np.nan
    return create_grid_table(
        np.ascontiguousarray(blocks), [block_size * count for count in blocks.shape]
    ), block_size


def map_gain_to_x(gain: float) -> float:
    if gain in (0, math.inf):
        return GAIN_X_LIMIT if gain else -GAIN_X_LIMIT
    return min(max(math.log2(gain), 0.3 - GAIN_X_LIMIT), GAIN_X_LIMIT - 0.3)


def merge_results(result: Result, *parts: Result) -> Result:
    """Return `result` with the tables, numbers, axes and pane texts of `parts` added."""
    merged: dict[str, Any] = {
        name: {
            key: value for part in (result, *parts) for key, value in getattr(part, name).items()
        }
        for name in ("tables", "numbers", "axes", "titles", "pane_descriptions")
    }
    return replace(result, **merged)


def _select_ticks(labels: Sequence[str], required_index: int) -> dict[int, str]:
    """Return evenly spaced tick labels that include `required_index`."""
    # A long text gets few ticks: a small plot drops overlapping ones, possibly the required one.
    step = 1 if len(labels) <= _MAX_TICKS else math.ceil(len(labels) / _LONG_TEXT_TICKS)
    return {
        i: truncate_middle(labels[i], MAX_LABEL_LENGTH)
        for i in range(required_index % step, len(labels), step)
    }


def create_grid_axes(
    pane: str, rows: Sequence[str], columns: Sequence[str], row: int = 0, column: int = 0
) -> dict[str, Axis]:
    """Return labelled axes with row 0 at the top. `row` and `column` always get a tick."""
    return {
        f"{pane}.x": Axis((-0.5, len(columns) - 0.5), ticks=_select_ticks(columns, column)),
        f"{pane}.y": Axis((len(rows) - 0.5, -0.5), ticks=_select_ticks(rows, row)),
    }


def create_head_axes(pane: str, layer_count: int, head_count: int) -> dict[str, Axis]:
    return create_grid_axes(pane, [*map(str, range(layer_count))], [*map(str, range(head_count))])


def create_outline_table(row: int, first: int, last: int) -> Table:
    """Return a box around columns `first` to `last`, inclusive, of `row`."""
    return {"left": [first - 0.5], "right": [last + 0.5], "bottom": [row + 0.5], "top": [row - 0.5]}


def add_outline(plot: Plot, table: str) -> None:
    plot.add_boxes(table, fill_color=None, line_color="state", line_width=plot.theme.sizes["line"])
