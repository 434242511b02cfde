"""Conventional Panel implementations of the page, served as baselines for `benchmarks.page`."""

import argparse
import asyncio
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.plotting import figure
from bokeh.settings import settings

from gibbslab.app.engine import url_codec
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.figures.plot import Plot
from gibbslab.app.hosts.server.frame_service import run_until_stopped
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.results import Result

# Bokeh's glyph → the HoloViews element that draws it, and the glyph's coordinates.
ELEMENTS = {
    "line": (hv.Curve, ["x", "y"]),
    "scatter": (hv.Scatter, ["x", "y"]),
    "text": (hv.Labels, ["x", "y", "text"]),
    "quad": (hv.Rectangles, ["left", "bottom", "right", "top"]),
    "segment": (hv.Segments, ["x0", "y0", "x1", "y1"]),
    "vspan": (hv.VLines, ["x"]),
    "hspan": (hv.HLines, ["y"]),
}
# Gibbs Lab updates the lattice's ball and trace in the browser; a DynamicMap must redraw them.
LIVE_MARKS = {
    "ball": {"x": [0.5], "y": [0.1]},
    "trace": {"x": np.linspace(-2000, 0, 320), "y": np.full(320, 0.5)},
}


def build_bare_page() -> pn.Column:
    """Return five Bokeh plots and twelve widgets, without callbacks."""
    plots = [figure(width=240, height=200) for _ in range(5)]
    for plot in plots:
        plot.line(np.arange(200), np.sin(np.arange(200) / 20))
    return pn.Column(pn.Row(*plots), pn.FlexBox(*(pn.widgets.FloatSlider() for _ in range(12))))


def build_overlay(plot: Plot, tables: Any) -> hv.Overlay:
    """Convert the plot's marks to elements. Omitting other glyphs favours the peer."""
    elements = []
    for mark in plot.marks:
        if (table := tables.get(mark.table)) and mark.glyph in ELEMENTS:
            element, coordinates = ELEMENTS[mark.glyph]
            if mark.columns.keys() >= set(coordinates):
                elements.append(element(tuple(table[mark.columns[c]] for c in coordinates)))
    return hv.Overlay(elements or [hv.Curve([])])


def build_heatmap(form: str, result: Result) -> hv.HeatMap:
    """Build from (key, query, weight) rows, or from a grid, which HoloViews need not regroup."""
    weights = result.tables["heat"]["image"][0]
    labels = np.array(result.tables["words"]["word"])
    if form == "grid":
        return hv.HeatMap((labels, labels, weights))
    return hv.HeatMap((np.tile(labels, len(labels)), labels.repeat(len(labels)), weights.ravel()))


def build_dynamic_page() -> pn.Column:
    return build_dynamic_map(
        *(pn.state.session_args[name][0].decode() for name in ("link", "form"))
    )


def build_dynamic_map(query: str, form: str) -> pn.Column:
    """Return the plots of the view that `query` names, or only its heatmap, as one DynamicMap."""
    app_state = url_codec.parse_url_strict(query, Context(HostCapabilities(is_interactive=True)))
    view, parameter = app_state.view, app_state.state.get_parameter(app_state.view.slider)
    hidden_panes = view.compute_final_result(app_state.state, app_state.context).hidden
    panes = build_layout(view.build_figure).panes.values()
    plots = [pane for pane in panes if isinstance(pane, Plot) and pane.name not in hidden_panes]
    slider = pn.widgets.FloatSlider(value=getattr(app_state.state, view.slider), end=1000)
    status_pane = pn.pane.Str("")

    def draw_plots(value: float) -> Any:
        state = app_state.state.replace(
            **{view.slider: parameter.validate_value(value)}
        ).constrain_values(app_state.context)
        result = view.compute_final_result(state, app_state.context)
        status_pane.object = f"drawn {value:g}."
        if form != "plots":
            return build_heatmap(form, result)
        return hv.Layout(
            [build_overlay(plot, LIVE_MARKS | dict(result.tables)) for plot in plots]
        ).opts(shared_axes=False)

    return pn.Column(slider, status_pane, hv.DynamicMap(pn.bind(draw_plots, slider), cache_size=1))


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("page", choices=["bare", "dynamic"])
    parser.add_argument("--port", type=int)
    arguments = parser.parse_args()
    settings.resources.set_value("server")
    build_page = {"bare": build_bare_page, "dynamic": build_dynamic_page}[arguments.page]
    server = pn.serve(
        build_page, port=arguments.port, address="127.0.0.1", start=False, show=False, verbose=False
    )
    server.start()
    await run_until_stopped(f"The peer is ready at http://127.0.0.1:{server.port}/")


if __name__ == "__main__":
    asyncio.run(main())
