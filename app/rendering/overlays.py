"""A plot as a HoloViews Overlay, with its title, axes and legend."""

import functools
import importlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np

from ..figures.plot import Plot
from ..figures.theme import Theme
from ..state.parameters import Span
from ..state.results import Result
from .canvas import POINTS_PER_PIXEL
from .elements import Options, PlotContext, iter_elements
from .pane_adapters import Size, Tables, get_axis_limits

_BACKEND_MODULES = {"bokeh": "holoviews.plotting.bokeh", "matplotlib": "holoviews.plotting.mpl"}


def create_overlay(
    plot: Plot,
    tables: Tables,
    result: Result,
    size: Size,
    backends: Sequence[str],
    has_colour_bars: bool = False,
) -> hv.Overlay:
    """Return the overlay for axes of size `size`, with options for each of `backends`."""
    for backend in backends:  # unlike hv.extension, this does not change the current backend
        importlib.import_module(_BACKEND_MODULES[backend])
    limits = get_axis_limits(plot, tables, result, size)
    x, y = (
        hv.Dimension(axis_name, label=plot.get_axis(axis_name, result).label or axis_name)
        for axis_name in "xy"
    )
    pixels_per_unit = min(
        length / abs(limits[axis_name][1] - limits[axis_name][0])
        for axis_name, length in zip("xy", size, strict=True)
    )
    layers = {"underlay": 0, "overlay": 2}
    marks = sorted(
        plot.list_drawn_marks(tables), key=lambda p: layers.get(p[0].options.get("level", ""), 1)
    )
    elements = []
    for mark, table in marks:
        for element, options in iter_elements(
            plot, mark, table, PlotContext(x, y, pixels_per_unit)
        ):
            for backend in backends:
                element.opts(backend=backend, **options[backend])
                if has_colour_bars and mark.glyph == "image" and _has_scale(plot):
                    element.opts(backend=backend, colorbar=True)
            elements.append(element)
    overlay = hv.Overlay(elements, group=re.sub(r"\W", "_", plot.name).capitalize())
    for backend in backends:
        overlay.opts(backend=backend, **_get_plot_options(plot, result, limits, size, backend))
    return overlay


def _has_scale(plot: Plot) -> bool:
    return any("ramp" in entry for entry in plot.options["keys"])


def _get_plot_options(
    plot: Plot, result: Result, limits: Mapping[str, Span], size: Size, backend: str
) -> Options:
    theme, is_bokeh = plot.theme, backend == "bokeh"

    def escape_tex(text: str) -> str:
        """Escape the delimiters that the backend would parse as TeX."""
        if is_bokeh:
            return re.sub(r"\$(?=\$)|\\(?=[(\[])", "\\g<0>\u200b", text)
        return text.replace("$", r"\$")

    title = escape_tex(result.titles.get(plot.name, plot.options["title"]))
    options: Options = {
        "title": title.replace("{", "{{").replace("}", "}}"),  # HoloViews formats {fields}
        "bgcolor": theme.colours["paper"],
        "show_legend": any("shape" in entry for entry in plot.options["keys"]),
        "hooks": [
            functools.partial(_style_bokeh_plot if is_bokeh else _style_matplotlib_plot, theme)
        ],
    }
    for axis_name, (start, end) in limits.items():
        axis, scale = plot.get_axis(axis_name, result), plot.scales[axis_name]
        options |= {
            f"{axis_name}lim": (min(start, end), max(start, end)),
            f"invert_{axis_name}axis": bool(start > end),
            f"log{axis_name}": scale.log,
            f"{axis_name}label": escape_tex(axis.label or ""),
        }
        if scale.label is None:
            options[f"{axis_name}axis"] = None
        elif axis.ticks:
            options[f"{axis_name}ticks"] = [
                (float(v), escape_tex(t)) for v, t in axis.ticks.items()
            ]
    options["xrotation"] = round(np.degrees(plot.slant))
    if is_bokeh:
        dimensions = {"frame_width": round(size[0]), "frame_height": round(size[1])}
        return options | dimensions | {"legend_position": "top"}
    return options | {"aspect": size[0] / size[1]}


def _style_bokeh_plot(theme: Theme, plot: Any, _: hv.Overlay) -> None:
    figure, colours = plot.state, theme.colours
    figure.update(border_fill_color=colours["paper"], outline_line_color=None)
    figure.update(min_border_left=70, min_border_top=60)  # a grid clips plots whose borders differ
    figure.title.text_color = colours["ink"]
    parts = ("axis_line", "major_tick_line", "axis_label_text", "major_label_text")
    for axis in figure.axis:
        axis.update(minor_tick_line_color=None, axis_label_text_font_style="normal")
        axis.update(**{f"{part}_color": colours["muted"] for part in parts})
    for legend in figure.legend:
        legend.update(label_text_color=colours["muted"], background_fill_alpha=0)
        legend.update(
            orientation="horizontal", border_line_color=None, padding=0, margin=2, spacing=10
        )


def _style_matplotlib_plot(theme: Theme, plot: Any, _: hv.Overlay) -> None:
    axes, muted = plot.handles["axis"], theme.colours["muted"]
    axes.figure.set_facecolor(theme.colours["paper"])
    axes.title.set_color(theme.colours["ink"])
    axes.spines[:].set(color=muted, linewidth=POINTS_PER_PIXEL)
    axes.tick_params(colors=muted, length=4 * POINTS_PER_PIXEL, width=POINTS_PER_PIXEL)
    # HoloViews names an axis "x" or "y" where it should have no label.
    axes.set_xlabel(plot.xlabel, color=muted)
    axes.set_ylabel(plot.ylabel, color=muted)
    axes.minorticks_off()
