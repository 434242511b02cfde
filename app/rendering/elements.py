"""Converts a mark and its table to HoloViews elements, with style options for each backend."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from matplotlib.transforms import offset_copy

from ..figures.plot import Mark, Plot
from ..figures.theme import Theme
from ..figures.tidy import get_series_name
from ..state.results import Table
from ..state.tables import from_rgba_image
from .canvas import POINTS_PER_PIXEL

Options = dict[str, Any]
_MARKERS = {"circle": "o", "square": "s", "triangle": "^"}
_COLOUR_OPTIONS = ("fill_color", "line_color", "text_color")
_STYLE_OPTIONS = (*_COLOUR_OPTIONS, "fill_alpha", "line_width", "size")
_SINGLE_ROW_GLYPHS = ("image", "image_rgba", "vspan", "hspan")
_CORNERS = {"quad": ("left", "bottom", "right", "top"), "segment": ("x0", "y0", "x1", "y1")}


@dataclass(frozen=True)
class PlotContext:
    """The dimensions and scale of the plot that contains an element."""

    x: hv.Dimension
    y: hv.Dimension
    pixels_per_unit: float  # the minimum over both axes


def iter_elements(
    plot: Plot, mark: Mark, table: Table, context: PlotContext
) -> Iterator[tuple[hv.Element, dict[str, Options]]]:
    """Yield an element, with its options by backend, for each group of rows with one style."""
    theme = plot.theme
    for values in _group_rows_by_style(mark, table, context):
        token = None if mark.shading else next(filter(None, map(values.get, _COLOUR_OPTIONS)), None)
        label = get_series_name(plot, mark, token)
        for option in (*_COLOUR_OPTIONS, "background_fill_color"):
            if values.get(option) is not None:
                shaded = mark.shading and option in mark.columns
                values[option] = (
                    _map_to_colours(mark, theme, values[option])
                    if shaded
                    else theme.colours[values[option]]
                )
        varying = {o: values[o] for o in _STYLE_OPTIONS if np.ndim(values.get(o, 0))}
        element = _create_element(mark.glyph, values, varying, context).relabel(label)
        values |= {option: hv.dim(option) for option in varying}
        styles = _get_style_options(mark, values, theme)
        if mark.glyph not in ("text", *_SINGLE_ROW_GLYPHS):
            for style in styles:
                style["show_legend"] = bool(plot.get_legend_label(mark, token))
        yield element, dict(zip(("bokeh", "matplotlib"), styles, strict=True))


def _group_rows_by_style(mark: Mark, table: Table, context: PlotContext) -> Iterator[Options]:
    """Yield the mark's options for each group of rows that one element can represent."""
    values = mark.resolve_options(table)
    count = len(next(iter(table.values())))
    if mark.glyph in _SINGLE_ROW_GLYPHS:
        for row in range(count):
            yield values | {option: values[option][row] for option in mark.columns}
        return
    if mark.glyph == "circle":
        values["size"] = 2 * context.pixels_per_unit * np.asarray(values["radius"])[()]
    row_options = [*mark.columns, *["size"] * ("radius" in mark.columns)]
    # Points and segments support a size and a colour per row.
    vectorized = ("size", "line_width", *(_COLOUR_OPTIONS if mark.shading else ()))
    vectorized = vectorized if mark.glyph in ("scatter", "circle", "segment") else ()
    group_options = [
        option for option in row_options if option in _STYLE_OPTIONS and option not in vectorized
    ]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row in range(count):
        groups.setdefault(tuple(values[option][row] for option in group_options), []).append(row)
    for shared, rows in groups.items():
        row_values = {option: [values[option][row] for row in rows] for option in row_options}
        yield values | row_values | dict(zip(group_options, shared, strict=True))


def _map_to_colours(mark: Mark, theme: Theme, fractions: Any) -> Any:
    assert mark.shading
    palette = np.array(mark.shading.get_palette(theme), object)
    indices = np.nan_to_num(np.asarray(fractions, float)) * len(palette)
    return palette[np.clip(indices, 0, len(palette) - 1).astype(int)]


def _mask_non_finite(column: Any) -> Any:
    numbers = np.array(column, float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _create_element(
    glyph: str, values: Options, varying: Options, context: PlotContext
) -> hv.Element:
    x, y = context.x, context.y
    style_columns, style_names = [np.asarray(column) for column in varying.values()], list(varying)

    def get_columns(*options: str) -> tuple[Any, ...]:
        return tuple(
            map(_mask_non_finite, np.broadcast_arrays(*(values[option] for option in options)))
        )

    match glyph:
        case "line" | "step":
            return hv.Curve(get_columns("x", "y"), x, y)
        case "scatter" | "circle":
            return hv.Scatter((*get_columns("x", "y"), *style_columns), x, [y, *style_names])
        case "varea":
            return hv.Area(get_columns("x", "y2", "y1"), x, [y, hv.Dimension("low")])
        case "vspan":  # not VLines, which under matplotlib renames the figure's first axes
            return hv.VLine(float(values["x"]), kdims=[x, y])
        case "hspan":
            return hv.HLine(float(values["y"]), kdims=[x, y])
        case "text":
            return hv.Labels(
                (*get_columns("x", "y"), list(map(str, values["text"]))), [x, y], "text"
            )
        case "multi_line" | "patches" | "patch":
            pairs = (
                [get_columns("x", "y")]
                if glyph == "patch"
                else zip(values["xs"], values["ys"], strict=True)
            )
            paths = [
                {"x": _mask_non_finite(xs), "y": _mask_non_finite(ys)}
                for xs, ys in pairs
                if len(xs)
            ]
            return (hv.Path if glyph == "multi_line" else hv.Polygons)(paths, [x, y])
        case "segment" | "quad" | "rect":
            if glyph == "rect":
                centre_x, centre_y, width, height = get_columns("x", "y", "width", "height")
                dx, dy = width / 2, height / 2
                corners = centre_x - dx, centre_y - dy, centre_x + dx, centre_y + dy
            else:
                corners = get_columns(*_CORNERS[glyph])
            kind = hv.Segments if glyph == "segment" else hv.Rectangles
            return kind(
                (*corners, *style_columns),
                [x, y, hv.Dimension("x1"), hv.Dimension("y1")],
                style_names,
            )
    assert glyph in ("image", "image_rgba"), f"unsupported glyph {glyph!r}"
    left, bottom, width, height = (float(values[option]) for option in ("x", "y", "dw", "dh"))
    cells = from_rgba_image(np.asarray(values["image"]))[
        ::-1
    ]  # HoloViews has row 0 at the greatest y
    geometry = {"kdims": [x, y], "bounds": (left, bottom, left + width, bottom + height)}
    if glyph == "image":
        return hv.Image(cells.astype(float), vdims=["value"], **geometry)
    return hv.RGB(cells, vdims=["R", "G", "B", "A"], **geometry)


def _get_style_options(mark: Mark, values: Options, theme: Theme) -> tuple[Options, Options]:
    """Return Bokeh and matplotlib options. The main colour is `color`, so users can override it."""
    glyph, fill, line = mark.glyph, values.get("fill_color"), values.get("line_color")
    width, alpha = values.get("line_width", 1), values.get("fill_alpha", 1)
    if glyph == "image_rgba":
        return {}, {}
    if glyph == "image":
        assert mark.shading
        nan_colour = {"NaN": (0, 0, 0, 0)}
        under = {"min": theme.colours[mark.shading.under]} if mark.shading.under else {}
        shading = {
            "cmap": mark.shading.get_palette(theme),
            "clim": (mark.shading.low, mark.shading.high),
            "clipping_colors": nan_colour | under,
        }
        return shading, dict(shading)
    if glyph == "text":
        return _get_text_options(values, theme)
    if "line_dash" in values:
        dashes = [int(part) for part in values["line_dash"].split() if part.isdecimal()]
        common = {"color": line, "alpha": values.get("line_alpha", 1)}
        common |= {"interpolation": "steps-mid"} if glyph == "step" else {}
        # matplotlib counts dashes in line widths.
        pattern = (0, tuple(dash / width for dash in dashes)) if dashes else "solid"
        return (
            common | {"line_width": width, "line_dash": values["line_dash"]},
            common | {"linewidth": width * POINTS_PER_PIXEL, "linestyle": pattern},
        )
    bokeh = {"line_color": line, "line_width": width}
    bokeh |= {"fill_color": None} if fill is None else {"color": fill, "fill_alpha": alpha}
    matplotlib = {"linewidth": 0 if line is None else width * POINTS_PER_PIXEL}
    if alpha != 1 and line is None:
        matplotlib["alpha"] = alpha
    elif alpha != 1 and fill is not None:  # its `alpha` would fade the outline too
        fill += f"{round(255 * alpha):02x}"
    edge = "none" if line is None else line
    if glyph in ("scatter", "circle"):
        marker, size = values.get("marker", "circle"), values["size"]
        matplotlib |= {"facecolors": "none"} if fill is None else {"color": fill}
        matplotlib |= {
            "s": (size * POINTS_PER_PIXEL) ** 2,
            "marker": _MARKERS[marker],
            "edgecolors": edge,
        }
        return bokeh | {"size": size, "marker": marker}, matplotlib
    return bokeh, matplotlib | {"facecolor": fill or "none", "edgecolor": edge}


def _get_text_options(values: Options, theme: Theme) -> tuple[Options, Options]:
    size = float(str(values.get("text_font_size", theme.sizes["tick"])).removesuffix("px"))
    vertical, _, horizontal = values["anchor"].partition("_")
    position_options = (
        "anchor",
        "padding",
        "x_offset",
        "y_offset",
        "background_fill_color",
        "text_align",
    )
    position = {option: values[option] for option in position_options if option in values}
    return (
        {
            "text_color": values["text_color"],
            "text_font_size": f"{size}px",
            "hooks": [functools.partial(_position_bokeh_labels, position)],
        },
        {
            "color": values["text_color"],
            "size": size * POINTS_PER_PIXEL,
            "horizontalalignment": horizontal or "center",
            "verticalalignment": vertical,
            "hooks": [functools.partial(_position_matplotlib_labels, position)],
        },
    )


def _position_bokeh_labels(position: Options, plot: Any, _: hv.Labels) -> None:
    plot.handles["glyph"].update(**position)


def _position_matplotlib_labels(position: Options, plot: Any, _: hv.Labels) -> None:
    """Apply offsets in pixels, because HoloViews supports only offsets in data units."""
    axes, anchor = plot.handles["axis"], position["anchor"]
    right = position.get("x_offset", 0) + position["padding"] * (
        ("left" in anchor) - ("right" in anchor)
    )
    up = position["padding"] * (("bottom" in anchor) - ("top" in anchor)) - position.get(
        "y_offset", 0
    )
    transform = offset_copy(
        axes.transData, axes.figure, right * POINTS_PER_PIXEL, up * POINTS_PER_PIXEL, "points"
    )
    for text in plot.handles["artist"]:
        text.set(
            transform=transform, multialignment=position.get("text_align", "left"), parse_math=False
        )
        if background := position.get("background_fill_color"):
            text.set_bbox({"facecolor": background, "linewidth": 0, "pad": 1})
