import dataclasses
import functools
import io
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import holoviews as hv
import numpy as np
import pytest
from bokeh import models
from matplotlib.transforms import Bbox
from PIL import Image

from computed_views import compute_view
from gibbslab.app.engine import url_codec
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.figures.plot import Plot
from gibbslab.app.figures.theme import THEMES
from gibbslab.app.figures.tidy import build_tidy_rows
from gibbslab.app.live.frames import decode
from gibbslab.app.rendering.canvas import create_figure
from gibbslab.app.rendering.fonts import select_fonts
from gibbslab.app.rendering.stills import render_still, to_holoviews
from gibbslab.app.rendering.text import BoxBuilder, measure_text, normalize_text, wrap_text
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.results import Axis
from gibbslab.app.tabs import TABS
from gibbslab.core.errors import UserInputError

VIEWS = [f"tab={tab.id}&view={view.id}" for tab in TABS.values() for view in tab.views]
COLOURS = THEMES["light"].colours


@functools.cache
def compute_figure(link):
    app_state = url_codec.parse_url_strict(link, Context()).with_all_panes()
    return app_state, app_state.view.compute_final_result(app_state.state, app_state.context)


def extract_svg_texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def run_python(script):
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


def collect_points(xs, ys):
    return {(float(x), float(y)) for x, y in np.broadcast(xs, ys) if np.isfinite([x, y]).all()}


def collect_overlay_points(overlay):
    """Return every point, corner and cell value in the overlay's elements."""
    points = set()
    for element in overlay:
        column = element.dimension_values
        if isinstance(element, hv.Image):
            points |= collect_points(0, column(2))
        elif not isinstance(element, hv.VLine | hv.HLine):
            points |= collect_points(column(0), column(1))
        if isinstance(element, hv.Rectangles | hv.Segments):
            points |= collect_points(column(2), column(3))
    return points


@pytest.mark.slow
@pytest.mark.parametrize("link", [*VIEWS, "tab=connections&view=network&small=1"])
def test_every_view_renders_as_svg_and_as_elements_with_its_data(link, caplog):
    app_state, result = compute_view(link)
    app_state = app_state.with_all_panes()
    svg_text = " ".join(extract_svg_texts(render_still(app_state, result, "svg")))
    assert normalize_text(" ".join(result.summary.split())) in svg_text
    with create_figure(THEMES["light"], select_fonts("")) as figure:
        assert BoxBuilder(figure, THEMES["light"]).create_formula(result.equation, 15)
    layout = to_holoviews(app_state, result)
    for name, plot in build_layout(app_state.view.build_figure).panes.items():
        if not isinstance(plot, Plot) or name in result.hidden:
            continue
        assert normalize_text(result.titles.get(name, plot.options["title"])) in svg_text
        points = collect_overlay_points(layout[re.sub(r"\W", "_", name).capitalize()])
        for mark, table in plot.list_drawn_marks(result.tables):
            options = mark.resolve_options(table)
            pairs = [("x", "y"), ("x0", "y0"), ("x1", "y1"), ("left", "bottom"), ("right", "top")]
            expected = [
                (options[x], options[y])
                for x, y in [*pairs, ("x", "y2")]
                if {x, y} <= options.keys()
            ]
            expected += zip(options.get("xs", ()), options.get("ys", ()), strict=True)
            if mark.glyph == "image":
                expected = [(0, cells) for cells in options["image"]]
            assert mark.glyph == "rect" or all(
                collect_points(*pair) <= points for pair in expected
            ), mark.table
        header, *rows = build_tidy_rows(plot, result)
        assert len(set(header)) == len(header) and (rows or plot.name == "trace")
    assert not caplog.records  # HoloViews only logs an option that it cannot apply


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["bokeh", "matplotlib"])
@pytest.mark.parametrize(
    "link", ["tab=sdm&view=balls", "tab=attention&view=heatmap", "tab=lattice&view=criticality"]
)
def test_layout_keeps_the_axes_of_each_plot(link, backend, caplog):
    app_state, result = compute_figure(link)
    layout = to_holoviews(app_state, result)
    rendered = hv.render(layout, backend=backend)
    panes = build_layout(app_state.view.build_figure).panes.values()
    plots = [p for p in panes if isinstance(p, Plot) and p.name not in result.hidden]
    expected = {
        (a.label, tuple(a.span)) for p in plots if (a := p.get_axis("x", result)).label and a.span
    }
    if backend == "bokeh":
        figures = rendered.select({"type": models.Plot})
        actual = {(f.xaxis[0].axis_label, (f.x_range.start, f.x_range.end)) for f in figures}
    else:
        actual = {(axes.get_xlabel(), axes.get_xlim()) for axes in rendered.axes}
    assert expected <= actual and len(layout) >= len(plots) and not caplog.records


def test_user_options_override_the_theme_colour_of_a_series():
    overlay = to_holoviews(*compute_figure("tab=sdm&view=balls")).Overlap

    def get_line_colours():
        glyphs = [renderer.glyph for renderer in hv.render(overlay, backend="bokeh").renderers]
        lines = hv.render(overlay, backend="matplotlib").axes[0].lines
        line = next(glyph for glyph in glyphs if isinstance(glyph, models.Line))
        return line.line_color, lines[0].get_color()

    assert overlay.Curve.Exact.kdims[0].label.startswith("distance t")
    assert get_line_colours() == (COLOURS["weight"], COLOURS["weight"])
    overlay.Curve.Exact.opts(color="red", backend="bokeh").opts(color="blue", backend="matplotlib")
    assert get_line_colours() == ("red", "blue")


def test_heatmap_is_indexed_by_key_and_query():
    app_state, result = compute_figure("tab=attention&view=heatmap")
    heat = to_holoviews(app_state, result).Heat.Image.Heat
    assert heat[2, 10] == result.tables["heat"]["image"][0][10, 2] > 0.5


def test_picture_keeps_its_pixels_and_orientation():
    app_state, result = compute_figure("tab=hopfield&view=recall")
    cue = to_holoviews(app_state, result).Cue
    (picture,) = result.tables["cue"]["image"]
    assert (cue.RGB.Pictures.data[::-1, :, :3] == picture).all()
    assert hv.render(cue, backend="matplotlib").axes[0].yaxis_inverted()


def test_live_lattice_renders_as_the_last_frame_of_a_recording():
    app_state, result = compute_figure("tab=lattice&view=live")
    last_frame = decode(result.tables["recording"]["frame"][-1].tobytes())
    live_state = url_codec.parse_url_strict(
        "tab=lattice&panes=all", Context(HostCapabilities(is_interactive=True))
    )
    layout = to_holoviews(
        live_state, live_state.view.compute_final_result(live_state.state, live_state.context)
    )
    assert (layout.Lattice.Image.Occupancy.data[::-1] == last_frame.occupancy).all()
    assert layout.Potential.Scatter.The_lattice["x"].tolist() == [last_frame.density]
    assert layout.Trace.Scatter.Trace.array()[-1].tolist() == [0, last_frame.density]
    notice = f"last frame of a recording, at sweep {last_frame.sweep}."
    assert notice in " ".join(extract_svg_texts(render_still(app_state, result, "svg")))


def test_wrap_text_breaks_long_words_without_truncation():
    lines = wrap_text("the " + "8" * 99, 13, 200).split("\n")
    assert "".join(lines) == "the " + "8" * 99
    assert max(measure_text(line, 13) for line in lines) <= 200


def test_slow_motion_shows_the_attempt():
    app_state, result = compute_figure("tab=lattice&view=live&slow=1&size=256")
    row, column = result.tables["recording"]["attempt"][-1]["site"]
    ring = to_holoviews(app_state, result).Lattice.Scatter.Site.array()
    assert ring.tolist() == [[column // 2 + 0.5, row // 2 + 0.5]]  # one site in four is shown
    svg_text = extract_svg_texts(render_still(app_state, result, "svg"))
    assert any(text.startswith("Acceptance probability: ") for text in svg_text)


def test_unfilled_marker_is_drawn():
    picture = decode_png(render_still(*compute_figure("tab=connections&view=pitchfork"), "png"))
    plot_area = picture[200:1000, :1200]  # below the legend
    assert (plot_area == list(bytes.fromhex(COLOURS["entropy"][1:]))).all(axis=2).sum() > 500


def test_theme_sets_the_background_colour():
    picture = decode_png(render_still(*compute_figure("tab=kernel&view=ball"), "png", "dark"))
    assert picture.shape[1] == 2472
    assert picture[0, 0].tobytes().hex() == THEMES["dark"].colours["paper"][1:].lower()


@pytest.mark.slow
def test_user_text_is_not_parsed_as_markup():
    app_state, result = compute_figure("tab=kernel&view=head")
    markup = r"$\x$ {a} <b>"
    tables = {**result.tables, "name": {**result.tables["name"], "text": [markup]}}
    axes = {**result.axes, "weights.y": Axis(label=markup, ticks={0: markup})}
    modified = dataclasses.replace(
        result, summary=f"{markup}\0", titles={"weights": markup}, axes=axes, tables=tables
    )
    assert [
        text.strip() for text in extract_svg_texts(render_still(app_state, modified, "svg"))
    ].count(markup) == 5
    figure = hv.render(to_holoviews(app_state, modified), backend="matplotlib")
    figure.savefig(io.BytesIO())  # \x would raise if it were parsed as TeX
    assert figure.axes[0].get_title() == markup.replace("$", r"\$")


@pytest.mark.slow
def test_pdf_embeds_its_font_and_is_deterministic():
    first, second = (render_still(*compute_figure("tab=kernel&view=ball"), "pdf") for _ in range(2))
    assert first == second and b"Inter-Regular" in first and b"/ToUnicode" in first


def test_invalid_kind_or_theme_raises_user_input_error():
    with pytest.raises(UserInputError, match=r"kind.*svg"):
        render_still(*compute_figure("tab=kernel&view=ball"), "jpg")
    with pytest.raises(UserInputError, match=r"theme.*dark"):
        to_holoviews(*compute_figure("tab=kernel&view=ball"), "pink")


SETUP_SCRIPT = """
from gibbslab.app.engine import url_codec
from gibbslab.app.rendering.stills import render_still, to_holoviews
from gibbslab.app.state.context import Context
app_state = url_codec.parse_url_strict("tab=kernel&view=ball", Context())
result = app_state.view.compute_final_result(app_state.state, app_state.context)
"""


@pytest.mark.slow
def test_rendering_preserves_backends_and_rc_params():
    run_python(f"""
import holoviews as hv, matplotlib
hv.extension("bokeh")
matplotlib.use("svg")
matplotlib.rcParams.update({{"font.size": 31, "interactive": True, "savefig.bbox": "tight"}})
before = dict(matplotlib.rcParams)
{SETUP_SCRIPT}
to_holoviews(app_state, result), render_still(app_state, result, "png")
assert hv.Store.current_backend == "bokeh" and dict(matplotlib.rcParams) == before
assert not matplotlib.pyplot.get_fignums()
""")


@pytest.mark.slow
def test_svg_is_deterministic():
    first, second = (render_still(*compute_figure("tab=sdm&view=balls"), "svg") for _ in range(2))
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize("link", ["tab=attention&view=heads", "tab=connections&view=dial"])
def test_text_outside_plots_neither_overlaps_nor_leaves_the_figure(link, monkeypatch):
    def check_layout(figure, *_):
        boxes = [artist.get_window_extent() for artist in figure.artists]
        boxes += [axes.get_tightbbox(bbox_extra_artists=[]) for axes in figure.axes]
        assert not any(a.padded(-1).overlaps(b) for a, b in combinations(boxes, 2))
        assert Bbox.union([figure.bbox, *boxes]).bounds == figure.bbox.bounds
        return b"checked"

    monkeypatch.setattr("gibbslab.app.rendering.figure.save_figure", check_layout)
    assert render_still(*compute_figure(link), "png") == b"checked"
