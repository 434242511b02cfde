"""The frames of a GIF as RGB arrays, drawn with the axes and text of stills."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from ..figures.panes import Pane
from ..figures.theme import Theme
from ..state.results import Result
from ..state.tables import from_rgba_image
from .axes import add_axes
from .canvas import DPI, POINTS_PER_PIXEL, create_figure
from .fonts import select_fonts
from .pane_adapters import convert_to_plot, get_axis_limits
from .text import BoxBuilder, truncate_text

type Pixels = NDArray[np.uint8]
_MARGIN = 12  # pixels


def _rasterize_figure(figure: Figure) -> Pixels:
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())[..., :3]  # type: ignore[attr-defined]


def render_caption(caption: str, theme: Theme, width: int) -> Pixels:
    with create_figure(theme, select_fonts(caption)) as figure:
        builder, size = BoxBuilder(figure, theme), theme.sizes["text"]
        lines = caption.splitlines()
        box = builder.pack_column(
            [builder.create_text(line, size, width=width - 2 * _MARGIN) for line in lines], 2
        )
        height = builder.measure_box(box).height + 2 * _MARGIN
        figure.set_size_inches((width + 0.5) / DPI, height / DPI)  # the canvas rounds down
        builder.add_box(box, _MARGIN, height - _MARGIN)
        return _rasterize_figure(figure)


def render_sweep_frames(
    panes: Sequence[Pane], results: Sequence[Result], labels: Sequence[str], theme: Theme
) -> list[Pixels]:
    """Return a frame for each result, with the images of `panes` above the result's label."""
    size, column_count = theme.sizes["text"], min(len(panes), 3)
    side, line_height, frames = 26 * size, 2 * size, []
    step_x, step_y = side + 2 * _MARGIN, side + line_height + _MARGIN
    texts = [
        labels,
        *(vars(part) for result in results for part in (result, *result.axes.values())),
    ]
    height = math.ceil(len(panes) / column_count) * step_y + line_height
    with create_figure(theme, select_fonts(texts)) as figure:
        figure.set_size_inches(column_count * step_x / DPI, height / DPI)
        style: Any = {"size": size * POINTS_PER_PIXEL, "transform": None}
        label_text = figure.text(_MARGIN, _MARGIN, "", color=theme.colours["muted"], **style)
        updates, titles = [], []
        for index, pane in enumerate(panes):
            row, column = divmod(index, column_count)
            left, top = column * step_x + _MARGIN, height - row * step_y - line_height
            cell = Bbox.from_bounds(left, top - side, side, side)
            titles.append(figure.text(left, top + size / 2, "", c=theme.colours["ink"], **style))
            updates.append(_iter_pane_updates(figure, pane, results, theme, cell))
        for result, label, *_ in zip(results, labels, *updates, strict=True):
            for pane, title in zip(panes, titles, strict=True):
                text = result.titles.get(pane.name, pane.options["title"])
                title.set_text(truncate_text(text, size, side))
            label_text.set_text(truncate_text(label, size, column_count * side))
            frames.append(_rasterize_figure(figure))
    return frames


def _iter_pane_updates(
    figure: Figure, pane: Pane, results: Sequence[Result], theme: Theme, cell: Bbox
) -> Iterator[None]:
    """Show the pane's images for each result in turn. The axes are reused until they change."""
    axes, previous_format = None, None
    for result in results:
        plot, tables = convert_to_plot(pane, result, theme, cell.size)
        limits = get_axis_limits(plot, tables, result, cell.size)
        axis_format = limits, plot.get_axis("x", result), plot.get_axis("y", result)
        if axes is None or axis_format != previous_format:
            if axes:
                axes.remove()
            axes, previous_format = add_axes(figure, plot, tables, result, cell), axis_format
        for image in axes.images:
            image.remove()
        marks = [pair for pair in plot.list_drawn_marks(tables) if "image" in pair[0].glyph]
        axes.set_visible(bool(marks) and pane.name not in result.hidden)
        for mark, table in marks:
            columns = (table[name] for name in ("image", "x", "y", "dw", "dh"))
            for cells, x, y, width, height in zip(*columns, strict=True):
                pixels = (
                    mark.shading.map_to_rgb(cells, theme)
                    if mark.shading
                    else from_rgba_image(cells)
                )
                position: Any = {"extent": (x, x + width, y, y + height), "origin": "lower"}
                axes.imshow(pixels, aspect="auto", interpolation="nearest", **position)
        yield
