"""Converts the panes that the page's scripts draw to plots, and computes a plot's axis limits."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.lattice.model import get_row_layout

from ..engine.app_state import AppState
from ..figures.custom import describe_scale, render_picture
from ..figures.panes import Pane
from ..figures.plot import Plot
from ..figures.theme import Theme
from ..live.custom_frames import decode_custom_frame, is_custom_frame
from ..live.frames import decode, read_header
from ..state.formatting import format_number, truncate_middle
from ..state.parameters import Span
from ..state.results import Result, Table
from ..state.tables import to_curve, to_image

GRAPHIC_KINDS = ("plot", "pictures", "lattice", "attempt")  # other panes contain only text
type Size = tuple[float, float] | NDArray[np.float64]  # width and height, in pixels
type Tables = Mapping[str, Table]
_MAX_PICTURE_GAP = 8
_RANGE_PADDING = 0.03  # the fraction of the data range that is added at each end
_COORDINATE_OPTIONS = {
    "x": ("x", "x0", "x1", "left", "right", "xs"),
    "y": ("y", "y0", "y1", "y2", "bottom", "top", "ys"),
}


def apply_last_frame(app_state: AppState, result: Result) -> Result:
    """Return `result` at the last frame of its recording, which is computed if it is missing."""
    if "lattice" not in app_state.view.panes or "lattice" in result.hidden:
        return result
    if app_state.tab.group:
        return _describe_custom_frame(result)
    if "recording" not in result.tables:
        pane_names = {*app_state.get_layout().panes, "lattice"}
        result = app_state.view.compute_final_result(
            app_state.state, app_state.context.copy_for_export().with_panes(pane_names)
        )
    tables = dict(result.tables)
    last_frame = decode(tables["recording"]["frame"][-1].tobytes())
    if "window" in tables:
        sweep, mu, density = (np.asarray(tables["readings"][c]) for c in ("sweep", "mu", "density"))
        window, cyclic = (tables["window"][column][0] for column in ("sweeps", "cyclic"))
        tables["trace"] = to_curve(sweep % window if cyclic else sweep - sweep[-1], density)
        if "isotherm" in tables:
            tables |= {"loop": to_curve(mu, density), "now": to_curve(mu[-1], density[-1])}
        if potential := tables.get("potential"):
            tables["ball"] = to_curve(
                last_frame.density, np.interp(last_frame.density, potential["x"], potential["y"])
            )
    bands = zip(*tables.get("captions", {}).values(), strict=True)
    phase = next((label for limit, label in bands if last_frame.density <= limit), "")
    notice = f"The lattice is the last frame of a recording, at sweep {last_frame.sweep:,}."
    summary = " ".join(filter(None, [phase, result.summary, notice]))
    if "lattice" not in app_state.get_layout().panes:
        summary = result.summary
    return replace(result, tables=tables, summary=summary)


def _describe_custom_frame(result: Result) -> Result:
    frame = decode_custom_frame(result.tables["recording"]["frame"][-1].tobytes())
    description = f"Step {frame.step:,}. {describe_scale(frame.picture)}"
    return replace(result, pane_descriptions={"lattice": description})


def convert_to_plot(pane: Pane, result: Result, theme: Theme, size: Size) -> tuple[Plot, Tables]:
    """Return a pane in `GRAPHIC_KINDS` as a plot for axes of `size`, with the plot's tables."""
    if isinstance(pane, Plot):
        return pane, result.tables
    plot = Plot(theme, pane.name, pane.options["title"], x=None, y=None)
    if pane.options["kind"] == "pictures":
        tables = _add_pictures(plot, result.tables.get(pane.name, {}), size)
    else:
        add_marks = _add_lattice if pane.options["kind"] == "lattice" else _add_attempt
        tables = add_marks(plot, result.tables["recording"], size)
    return plot, tables


def get_axis_limits(plot: Plot, tables: Tables, result: Result, size: Size) -> dict[str, Span]:
    """Return the start and end of the x and y axes, as on the page."""
    spans = {n: plot.get_axis(n, result).span or _get_data_range(plot, tables, n) for n in "xy"}
    if not plot.equal:
        return spans
    lengths = dict(zip("xy", size, strict=True))
    scale = max((end - start) / lengths[name] for name, (start, end) in spans.items())
    centres = {name: sum(span) / 2 for name, span in spans.items()}
    return {n: (c - scale * lengths[n] / 2, c + scale * lengths[n] / 2) for n, c in centres.items()}


def _get_data_range(plot: Plot, tables: Tables, axis_name: str) -> Span:
    parts: list[Any] = [[]]
    for mark, table in plot.list_drawn_marks(tables):
        options = mark.resolve_options(table)
        for name in options.keys() & _COORDINATE_OPTIONS[axis_name]:
            parts += options[name] if name.endswith("s") else [options[name]]
        if mark.glyph in ("image", "image_rgba"):
            parts.append(np.add(options[axis_name], options["dw" if axis_name == "x" else "dh"]))
    values = np.concatenate([np.ravel(part) for part in parts]).astype(float)
    is_log = plot.scales[axis_name].log
    values = np.log10(values[values > 0]) if is_log else values
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    is_constant = high - low <= 1e-12 * abs(high)
    padding = max(1, abs(high) / 10) if is_constant else _RANGE_PADDING * (high - low)
    low, high = low - padding, high + padding
    return (10**low, 10**high) if is_log else (low, high)


def _set_spans(plot: Plot, size: Size, width: float, height: float) -> None:
    """Fit `width` × `height` data units at the top left, with equal scales and y inverted."""
    units_per_pixel = max(width / size[0], height / size[1])
    spans = {"x": (0, units_per_pixel * size[0]), "y": (units_per_pixel * size[1], 0)}
    plot.scales = {name: replace(plot.scales[name], span=span) for name, span in spans.items()}


def _add_lattice(plot: Plot, recording: Table, size: Size) -> dict[str, Table]:
    encoded_frame = recording["frame"][-1].tobytes()
    if is_custom_frame(encoded_frame):
        pixels = render_picture(decode_custom_frame(encoded_frame).picture, plot.theme)
        return _add_pictures(plot, {"image": [pixels]}, size)
    last_frame = decode(encoded_frame)
    cells, side = last_frame.occupancy, len(last_frame.occupancy)
    pitch, row_offset = get_row_layout(last_frame.geometry)
    if row_offset:  # each site is two cells wide, so that odd rows can be offset by half a site
        cells = cells.repeat(2, axis=1)
        cells[1::2] = np.roll(cells[1::2], 1, axis=1)
    _set_spans(plot, size, side, side * pitch)
    plot.add_image("occupancy", "state")
    tables = {"occupancy": to_image(cells, (0, side), (0, side * pitch))}
    if "attempt" in recording:
        stride = math.ceil(read_header(encoded_frame).size / side)
        row, column = (index // stride for index in recording["attempt"][-1]["site"])
        plot.add_dots("site", scale=2.5, fill_color=None, line_color="entropy", line_width=2)
        tables["site"] = to_curve(
            (column + row_offset * (row % 2) + 0.5) % side, (row + 0.5) * pitch
        )
    return tables


def _add_attempt(plot: Plot, recording: Table, size: Size) -> dict[str, Table]:
    """Add one Metropolis attempt: the site, its neighbours and the acceptance test."""
    if "attempt" not in recording:
        return {}
    attempt = recording["attempt"][-1]
    lines = [
        f"{'Add' if attempt['delta_n'] > 0 else 'Remove'} a particle at {tuple(attempt['site'])}?",
        f"Occupied neighbours: {attempt['neighbours']:,}",
        f"ΔH = {format_number(attempt['delta_e'])} and ΔH − μΔN = "
        f"{format_number(round(attempt['cost'], 9))}",
        f"Acceptance probability: {format_number(attempt['probability'])}",
        f"Random draw: {format_number(attempt['draw'])}",
        f"The draw is {'below it: accepted' if attempt['accepted'] else 'not below it: rejected'}.",
    ]
    _set_spans(plot, size, 16, 6)
    x, y, occupied, bonded = np.array(attempt["around"], float).reshape(-1, 4).T
    x, y, bonds = x + 3, y + 3, occupied * bonded > 0
    plot.add_segments("bonds", "energy", x0=3, y0=3, scale=1.5)
    plot.add_mark("circle", "sites", x="@x", y="@y", radius="@radius", fill_color="state")
    plot.add_mark(
        "circle", "selected", x="@x", y="@y", radius=0.46, line_color="entropy", line_width=2
    )
    plot.add_labels("lines", anchor="center_left")
    radii = np.where([*occupied, attempt["delta_n"] < 0], 0.32, 0.08)
    return {
        "bonds": {"x1": x[bonds], "y1": y[bonds]},
        "sites": {**to_curve([*x, 3], [*y, 3]), "radius": radii},
        "selected": to_curve(3, 3),
        "lines": {**to_curve(6.4, np.linspace(0.6, 5.4, len(lines))), "text": lines},
    }


def _add_pictures(plot: Plot, table: Table, size: Size) -> dict[str, Table]:
    """Add the largest mosaic of the pictures that fits `size`. A data unit is one image pixel."""
    pictures = [np.atleast_3d(picture) for picture in table.get("image", ())]
    if not pictures:
        return {}
    count, font_size = len(pictures), plot.theme.sizes["tick"]
    height, width = (max(picture.shape[axis] for picture in pictures) for axis in (0, 1))
    gap = min(_MAX_PICTURE_GAP, math.sqrt(size[0] * size[1] / count) / 8)
    bar_height = gap * ("weight" in table)
    footer_height = bar_height + 1.7 * font_size * ("caption" in table)

    def compute_zoom(columns: int) -> float:
        cell_width, cell_height = (
            (size[0] + gap) / columns,
            (size[1] + gap) / math.ceil(count / columns),
        )
        return min((cell_width - gap) / width, (cell_height - gap - footer_height) / height)

    if (
        max(map(compute_zoom, range(1, count + 1))) * width < 1.5 * font_size
    ):  # too small for captions
        table, footer_height = (
            {name: table[name] for name in table if name != "caption"},
            bar_height,
        )
    columns = max(range(1, count + 1), key=compute_zoom)
    zoom, rows = compute_zoom(columns), math.ceil(count / columns)
    step_x, step_y = width + math.ceil(gap / zoom), height + math.ceil((gap + footer_height) / zoom)
    top, left = np.divmod(np.arange(count), columns) * np.array([[step_y], [step_x]])
    mosaic = np.zeros((top[-1] + height, left.max() + width, 4), np.uint8)
    for picture, y, x in zip(pictures, top, left, strict=True):
        cell = mosaic[y : y + picture.shape[0], x : x + picture.shape[1]]
        cell[..., :3], cell[..., 3] = picture, 255
    _set_spans(plot, size, mosaic.shape[1], (rows - 1) * step_y + height + footer_height / zoom)
    edges = {"left": left, "right": left + width, "bottom": top, "top": top + height}
    bar_top = top + height + 0.4 * bar_height / zoom
    tables: dict[str, Any] = {
        "pictures": to_image(mosaic, (0, mosaic.shape[1]), (0, mosaic.shape[0])),
        "outlines": edges,
    }
    plot.add_mark("image_rgba", "pictures", **{name: f"@{name}" for name in tables["pictures"]})
    plot.add_boxes("outlines", fill_color=None, line_color="faint", line_width=min(1, gap / 4))
    plot.add_boxes("selected", fill_color=None, line_color="state", line_width=3)
    plot.add_boxes("tracks", "wash")
    plot.add_boxes("weights", "weight")
    plot.add_labels("captions", "muted", "top_center")
    if "selected" in table:
        is_selected = np.asarray(table["selected"], bool)
        tables["selected"] = {edge: values[is_selected] for edge, values in edges.items()}
    if "weight" in table:
        tables["tracks"] = edges | {"bottom": bar_top, "top": bar_top + 0.6 * bar_height / zoom}
        tables["weights"] = tables["tracks"] | {"right": left + width * np.array(table["weight"])}
    if "caption" in table:
        max_width = step_x * zoom if count > 1 else size[0]
        max_length = max(4, int(max_width / (0.5 * font_size)))
        captions = [truncate_middle(caption, max_length) for caption in table["caption"]]
        tables["captions"] = {
            **to_curve(left + width / 2, top + height + bar_height / zoom),
            "text": captions,
        }
    return tables
