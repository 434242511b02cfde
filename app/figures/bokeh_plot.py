"""Converts a plot to an empty, styled Bokeh document, which the page fills with data."""

import math
from typing import Any

from bokeh import models
from bokeh.core.property.vectorization import Field
from bokeh.document import Document
from bokeh.plotting import figure

from .plot import Mark, Plot, Scale
from .shading import Shading
from .theme import FONT, Theme

_AXIS_WIDTH = 5.2  # in tick heights: enough for the widest labels
# The bounding boxes of stacked or rotated labels overlap before their glyphs do.
_LABEL_POLICY_CODE = """
let last = -Infinity
for (const i of [...indices]) {
  if (Math.abs(bboxes[i][edge] - last) < size * GibbsLab.textScale()) indices.unset(i)
  else last = bboxes[i][edge]
}
return indices
"""


def create_bokeh_figure(plot: Plot) -> Any:
    theme, paper = plot.theme, plot.theme.colours["paper"]
    axis_types: Any = {
        f"{k}_axis_type": "log" if s.log else "linear" for k, s in plot.scales.items()
    }
    bokeh_plot: Any = figure(tools="", **axis_types)
    bokeh_plot.update(
        toolbar=models.Toolbar(),
        toolbar_location=None,
        title=None,
        sizing_mode="stretch_both",
        width=None,
        height=None,
        context_menu=None,
        background_fill_color=paper,
        border_fill_color=paper,
        outline_line_color=None,
        match_aspect=plot.equal,
        min_border=4,
        min_border_top=0 if plot.flush else 8,
        min_border_bottom=0 if plot.flush else 8,
        min_border_right=14,
        min_border_left=round(_AXIS_WIDTH * theme.sizes["tick"]) if plot.is_aligned else None,
    )
    bokeh_plot.grid.visible = False
    for axis_name, scale in plot.scales.items():
        _style_axis(bokeh_plot, axis_name, scale, theme)
    bokeh_plot.yaxis.major_label_policy = _create_label_policy("top", theme.sizes["tick"])
    if plot.slant:
        policy = _create_label_policy("right", theme.sizes["tick"] / math.sin(plot.slant))
        bokeh_plot.xaxis.update(major_label_orientation=plot.slant, major_label_policy=policy)
    sources = {
        name: models.ColumnDataSource(dict(table)) for name, table in plot.static_tables.items()
    }
    for table, columns in plot.get_required_columns().items():
        sources[table] = models.ColumnDataSource({column: [] for column in columns}, name=table)
    for mark in plot.marks:
        getattr(bokeh_plot, mark.glyph)(
            source=sources[mark.table], **_get_glyph_options(mark, theme)
        )
    return bokeh_plot


def create_bokeh_document(plot: Plot) -> dict[str, Any]:
    document = Document()
    document.add_root(create_bokeh_figure(plot))
    return {**document.to_json(deferred=False), "defs": []}


def _get_glyph_options(mark: Mark, theme: Theme) -> dict[str, Any]:
    options, columns = dict(mark.options), mark.columns
    for name, value in mark.options.items():
        if name in columns and name.endswith("color"):
            options[name] = Field(
                columns[name], transform=_create_colour_mapper(mark.shading, theme)
            )
        elif name in columns:
            options[name] = Field(columns[name])
        elif name.endswith("color") and value is not None:
            options[name] = theme.colours[value]
    if mark.glyph == "image":
        options["color_mapper"] = _create_colour_mapper(mark.shading, theme)
    if mark.glyph == "text":
        size = f"{theme.sizes['tick']}px"
        options = {"text_font": {"value": FONT}, "text_font_size": size} | options
    return options


def _create_colour_mapper(shading: Shading | None, theme: Theme) -> Any:
    tokens = theme.colours
    if shading is None:
        return models.CategoricalColorMapper(factors=[*tokens], palette=[*tokens.values()])
    return models.LinearColorMapper(
        palette=shading.get_palette(theme),
        low=shading.low,
        high=shading.high,
        low_color=tokens.get(shading.under or ""),
        nan_color="#00000000",
    )


def _create_label_policy(edge: str, size: float) -> Any:
    return models.CustomLabelingPolicy(args={"edge": edge, "size": size}, code=_LABEL_POLICY_CODE)


def _style_axis(bokeh_plot: Any, axis_name: str, scale: Scale, theme: Theme) -> None:
    extent: Any = models.DataRange1d(range_padding=0.06)
    if scale.span:
        extent = models.Range1d(start=scale.span[0], end=scale.span[1])
    setattr(bokeh_plot, f"{axis_name}_range", extent)
    axis, muted = getattr(bokeh_plot, f"{axis_name}axis")[0], theme.colours["muted"]
    ticker = models.LogTicker if scale.log else models.BasicTicker
    axis.update(
        name=f"axis.{axis_name}",
        visible=scale.label is not None,
        axis_label=scale.label or None,
        ticker=ticker(desired_num_ticks=5 if axis_name == "x" else 4, num_minor_ticks=0),
        formatter=models.CustomJSTickFormatter(code="return GibbsLab.tickLabel(tick, ticks)"),
        major_label_policy=models.NoOverlap(min_distance=0),
        axis_line_color=muted,
        major_tick_line_color=muted,
        major_tick_in=0,
        major_tick_out=4,
        axis_label_text_font_style="normal",
        axis_label_standoff=3,
    )
    font = {"font": FONT, "font_size": f"{theme.sizes['tick']}px", "color": muted}
    for text in ("axis_label", "major_label"):
        axis.update(**{f"{text}_text_{name}": value for name, value in font.items()})
