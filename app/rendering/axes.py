"""A plot's matplotlib axes: position, limits, ticks and labels."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator
from matplotlib.transforms import Bbox

from ..figures.plot import Plot
from ..state.formatting import format_number, format_power_of_ten
from ..state.results import Result
from .canvas import POINTS_PER_PIXEL
from .pane_adapters import Tables, get_axis_limits
from .text import measure_text, truncate_text, wrap_text

type Ticks = dict[float, str]


def add_axes(figure: Figure, plot: Plot, tables: Tables, result: Result, cell: Bbox) -> Axes:
    """Add empty axes that fit in `cell` together with their tick labels and axis labels."""
    axes, rect = figure.add_subplot(), cell.transformed(figure.transFigure.inverted())
    axes.set(position=rect)
    axes.set_in_layout(True)
    format_axes(axes, plot, tables, result, cell)
    if axes.xaxis.get_visible() or axes.yaxis.get_visible():
        ConstrainedLayoutEngine(w_pad=0, h_pad=0, rect=rect.bounds).execute(figure)
    left, bottom, right, top = axes.bbox.extents
    if plot.options["square"]:
        side = min(axes.bbox.size)
        right, bottom = left + side, top - side
    move_axes(axes, left, bottom, right, top)
    return axes


def move_axes(axes: Axes, *extents: float) -> None:
    """Fix the axes at whole pixels, which also removes the solver's nondeterministic rounding."""
    bbox = Bbox.from_extents(*np.round(np.round(extents, 3)))
    axes.set_position(bbox.transformed(axes.figure.transFigure.inverted()))


def format_axes(axes: Axes, plot: Plot, tables: Tables, result: Result, cell: Bbox) -> None:
    size, colour = plot.theme.sizes["tick"], plot.theme.colours["muted"]
    font_size = size * POINTS_PER_PIXEL
    axes.set(aspect="auto", facecolor="none")
    axes.spines[:].set(visible=False, color=colour, linewidth=POINTS_PER_PIXEL)
    axes.tick_params(colors=colour, labelsize=font_size, length=3, width=POINTS_PER_PIXEL, pad=2)
    limits = get_axis_limits(plot, tables, result, axes.bbox.size)
    for name, axis, length in zip("xy", (axes.xaxis, axes.yaxis), cell.size, strict=True):
        scale, declared = plot.scales[name], plot.get_axis(name, result)
        if scale.log:  # zero leaves a gap, as on the page
            getattr(axes, f"set_{name}scale")("log", nonpositive="mask")
        ticks = declared.ticks
        if ticks is None:
            max_count = int(np.clip(length / size / (5 if name == "x" else 3.4), 2, 6))
            ticks = _locate_ticks(min(limits[name]), max(limits[name]), scale.log, max_count)
        axes.set(**{f"{name}lim": limits[name]})
        max_width = min(9 * size, cell.height / 2 if plot.slant else 0.6 * cell.width)
        ticks = {} if scale.label is None else _thin_ticks(axes, plot, name, {**ticks}, max_width)
        axis.set_ticks(list(ticks), list(ticks.values()))
        label = wrap_text(declared.label or "", size, max(length - 2.5 * size, 5 * size))
        axis.set_label_text(label, size=font_size, color=colour)
        axis.set_visible(scale.label is not None)
        axes.spines["bottom" if name == "x" else "left"].set_visible(scale.label is not None)
    axes.minorticks_off()
    if plot.slant:
        axes.tick_params("x", rotation=math.degrees(plot.slant), pad=0.4 * size)
        for tick_label in axes.get_xticklabels():
            tick_label.set(ha="right", va="center", rotation_mode="anchor")


def _thin_ticks(axes: Axes, plot: Plot, name: str, ticks: Ticks, max_width: float) -> Ticks:
    """Drop ticks that are out of range or overlap the previous one, which no locator does."""
    size, dimension = plot.theme.sizes["tick"], "xy".index(name)
    points = np.ones((len(ticks), 2))
    points[:, dimension] = list(ticks)
    offsets = axes.transData.transform(points)[:, dimension] - axes.bbox.min[dimension]
    visible: Ticks = {}
    previous_end = -math.inf
    for offset, value in sorted(zip(offsets, ticks, strict=True)):
        label, extent = truncate_text(ticks[value], size, max_width), 0.95 * size
        if name == "x":
            extent = size / math.sin(plot.slant) if plot.slant else measure_text(label, size) + 4
        if (
            -1e-6 <= offset <= axes.bbox.size[dimension] + 1e-6
            and offset - extent / 2 >= previous_end
        ):
            visible[value], previous_end = label, offset + extent / 2
    return visible


def _locate_ticks(low: float, high: float, is_log: bool, max_count: int) -> Ticks:
    if is_log and high / low > 4:
        locator = LogLocator(subs=(1,) if high / low > 30 else (1, 2, 5), numticks=max_count + 1)
        use_powers = high / low > 30 and (low <= 1e-4 or high >= 1e4)
        return {
            value: format_power_of_ten(round(math.log10(value)))
            if use_powers
            else format_number(value, 5)
            for value in locator.tick_values(low, high)
        }
    values = MaxNLocator(max_count, steps=[1, 2, 5, 10]).tick_values(low, high)
    return {v: format_number(0 if abs(v) < 1e-9 * (high - low) else v, 8) for v in values}
