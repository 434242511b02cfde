import numpy as np

from gibbslab.app.engine import url_codec
from gibbslab.app.figures.builder import FigureBuilder, build_layout
from gibbslab.app.figures.theme import THEMES
from gibbslab.app.figures.tidy import build_tidy_rows
from gibbslab.app.state.context import Context
from gibbslab.app.state.results import Axis, Result
from gibbslab.app.state.tables import get_decade_ticks, to_bars, to_curve, to_image


def create_plot(**axes):
    return FigureBuilder(THEMES["light"]).create_plot("p", **axes)


def build_rows(plot, axes=None, **tables):
    return build_tidy_rows(plot, Result("", tables=tables, axes=axes or {}))


def test_series_use_legend_names_and_omit_decoration():
    plot = create_plot(x="time t", y="height")
    plot.add_line("theory", "ink", legend="mean field")
    plot.add_line("runs", "state")
    plot.add_dots("runs", "state")
    plot.add_legend_entry("measured", "state", "dot")
    plot.add_rules("now", "x")
    plot.add_labels("names")
    plot.add_handles("now", "Time", lambda *_: None, "entropy")
    plot.add_boxes("window", fill_color=None, line_color="ink")
    plot.add_dots("halos")
    plot.decoration.add("halos")
    assert build_rows(
        plot,
        theory=to_curve([0, 1, 2], [5, np.nan, 7]),
        runs=to_curve([3, 4], [8, 9]),
        now=to_curve(1, 1),
        names=to_curve(1, 1) | {"text": ["here"]},
        window=to_bars(np.array([1]), [2]),
        halos=to_curve([3, 4], 0),
    ) == [
        ["series", "time t", "height"],
        ["mean field", 0, 5],
        ["mean field", 2, 7],
        ["measured", 3, 8],
        ["measured", 4, 9],
    ]


def test_bar_row_has_position_and_length_in_both_orientations():
    plot = create_plot(x="a", y="b")
    plot.add_boxes("up")
    assert build_rows(plot, up=to_bars(np.array([1, 2]), [0.3, -4]))[1:] == [
        ["up", 1, 0.3],
        ["up", 2, -4],
    ]
    horizontal_bars = {"left": [0, 0], "right": [0.7, 0.2], "bottom": [-0.4, 0.6], "top": [0, 1]}
    assert build_rows(plot, {"p.y": Axis(ticks={0: "the", 1: "cat"})}, up=horizontal_bars) == [
        ["series", "a", "b (position)", "b"],
        ["up", 0.7, -0.2, "the"],
        ["up", 0.2, 0.8, "cat"],
    ]


def test_image_has_one_row_per_cell_centre():
    plot = create_plot(x="T", y="μ")
    plot.add_image("map")
    cells = np.array([[0.1, 2], [3, np.nan]], np.float32)
    assert build_rows(plot, map=to_image(cells, (0, 4), (10, 12))) == [
        ["series", "T", "μ", "value"],
        ["map", 1, 10.5, 0.1],
        ["map", 3, 10.5, 2],
        ["map", 1, 11.5, 3],
    ]


def test_labelled_and_log_axes_are_marked_in_header():
    plot = create_plot(x="day", y="count")
    plot.add_line("c")
    axes = {"p.x": Axis(ticks={0: "Jan", 31: "Feb"}), "p.y": Axis(ticks=get_decade_ticks(0, 3))}
    assert build_rows(plot, axes, c=to_curve([0, 9, 40], 2)) == [
        ["series", "day (position)", "day", "log₁₀ count"],
        ["c", 0, "Jan", 2],
        ["c", 9, "between Jan and Feb", 2],
        ["c", 40, "after Feb", 2],
    ]


def test_heatmap_rows_name_tokens_and_sum_to_one_per_query():
    app_state = url_codec.parse_url_strict("tab=attention&view=heatmap", Context())
    result = app_state.view.compute_final_result(app_state.state, app_state.context)
    header, *rows = build_tidy_rows(build_layout(app_state.view.build_figure).panes["heat"], result)
    assert header[1:5:2] == ["key looked at (position)", "query that looks (position)"]
    assert header[::2] == ["series", "key looked at", "query that looks"]
    cls_rows = [row for row in rows if row[4] == "[CLS]"]
    assert [row[2] for row in cls_rows] == list(result.axes["heat.x"].ticks.values())
    assert abs(sum(row[5] for row in cls_rows) - 1) < 1e-5
