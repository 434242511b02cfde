"""Browser tests of the <gibbs-figure> element in a third-party page."""

import io
import math
import re
from html import escape
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.state.context import Context
from gibbslab.core import LatticeGas
from runtime_parity import find_differences
from static_site import FIGURES, FileHost

ROOT = Path(__file__).parents[2]
RUNTIME_URL_PATTERN = r"/(pyodide|boot|start)\.\w+\.bin"
LINKS = FIGURES | {
    "bars": "tab=start&view=bars",
    "recall": "tab=hopfield",
    "words": "tab=attention",
}
_HEAD = """<!doctype html><meta charset="utf-8"><title>A post</title><link rel="icon" href="data:,">
<style>body { max-width: 700px; margin: auto; font: 18px serif }</style>"""
# Records the fill colour and font of every canvas fillText call.
_SPY_ON_FILL_TEXT = """window.textStyles = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (...args) {
    textStyles.push(`${this.fillStyle} ${this.font}`);
    fillText.apply(this, args);
}"""
_GET_NODE_SIZES = """figures => figures.map((figure) => [...figure.shadowRoot.querySelectorAll(
    ".pane, .control, .label, .sentence")].map((node) => [node.offsetWidth, node.offsetHeight]))"""


def build_figure_html(name, link=None, fallback=""):
    return (
        f'<gibbs-figure id="{name}" link="{escape(link or LINKS[name])}">{fallback}</gibbs-figure>'
    )


def compute_numbers(link):
    app_state = url_codec.parse_url_strict(link, Context())
    return app_state.view.compute_final_result(app_state.state, app_state.context).numbers


@pytest.fixture
def open_post(site_driver, file_host, site, request):
    """Return a function that writes HTML parts to a page next to lab/ and opens it."""

    def write_and_open(*parts, script="lab/gibbslab.js", fragment="", head=""):
        relative_path = f"blog/{request.node.originalname}.html"
        script_tag = f'<script type="module" src="{script}"></script>'
        (site / relative_path).write_text("".join([_HEAD, head, script_tag, *parts]), "utf-8")
        site_driver.page.goto(file_host.url + relative_path + fragment)
        return site_driver.page

    return write_and_open


def wait_until_rendered(page, *names):
    for name in names:
        page.wait_for_selector(f"#{name} #view[data-results]")


def wait_until_live(page, *names):
    for name in names:
        page.wait_for_selector(f"#{name}[live] #view[aria-busy=false][data-working=false]")


def wait_until(page, condition):
    page.wait_for_function(f"() => {condition}", timeout=20_000)


def test_figures_share_runtime_and_go_live_without_layout_shift(open_post, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    names = ["gas", "balls", "recall", "words"]
    page = open_post(
        *(f"<p>Words.</p>{build_figure_html(name)}" for name in names)
    )  # "words" offers a model
    wait_until_rendered(page, *names)
    expect(page.locator("#gas #recorded")).to_contain_text("A recording.")
    request_paths = [path for path, *_ in file_host.request_log]
    recording_index = next(i for i, path in enumerate(request_paths) if "lattice-live" in path)
    initial_sizes = [
        size
        for path, _, size in file_host.request_log[: recording_index + 1]
        if not re.search("sdm|hopf", path)
    ]
    assert sum(initial_sizes) < 700_000
    assert not page.locator("[live]").count()
    offsets_script = "nodes => nodes.map((node) => node.offsetTop)"
    initial_offsets = page.locator("body > p").evaluate_all(offsets_script)

    slider = page.locator("#gas [data-key=temperature] input[type=range]")
    box = slider.bounding_box()
    y = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 0.3 * box["width"], y)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], y, steps=3)
    mid_drag_temperature = page.evaluate("gas.settings.temperature")
    file_host.blocked_pattern = ""
    wait_until_live(page, *names)
    assert page.evaluate("gas.settings.temperature") == mid_drag_temperature != 0.45
    page.mouse.move(box["x"] + 0.9 * box["width"], y, steps=3)
    page.mouse.up()
    wait_until_live(page, "gas")
    assert page.evaluate("gas.settings.temperature") > mid_drag_temperature

    assert page.locator("body > p").evaluate_all(offsets_script) == initial_offsets
    for name in names:
        stage, panes = page.locator(f"#{name} .stage"), page.locator(f"#{name} .pane:visible")
        bottom_script = (
            "nodes => Math.max(...nodes.map((node) => node.getBoundingClientRect().bottom))"
        )
        assert panes.evaluate_all(bottom_script) <= stage.evaluate_all(bottom_script) + 1
    assert page.locator("#recorded:visible").count() == 0
    assert len(page.workers) == 1
    assert len(set(file_host.list_fetched_paths(""))) == len(file_host.list_fetched_paths(""))
    assert file_host.bytes_sent < 10_000_000
    assert not find_differences(
        {"": page.evaluate("balls.numbers")}, {"": compute_numbers(LINKS["balls"])}
    )


def test_page_script_and_links_read_and_write_settings(open_post, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    script = """<script>balls.settings = { radius: 9 }; window.changedIds = [];
        addEventListener("change", ({ target }) => changedIds.push(target.id))</script>"""
    link = '<a href="#gas?mu=-1.9&amp;dynamics=random-site">condense</a>'
    page = open_post(
        link,
        build_figure_html("balls"),
        build_figure_html("gas"),
        build_figure_html("bars"),
        script,
    )
    wait_until_rendered(page, "balls", "gas", "bars")
    history_length, initial_url = page.evaluate("history.length"), page.url
    expected_numbers = compute_numbers("tab=sdm&view=balls&radius=9")
    wait_until(page, f"Math.abs(balls.numbers.beta - {expected_numbers['beta']}) < 1e-6")
    expect(page.locator("#balls #recorded")).to_contain_text("A recording.")

    page.click("text=condense")
    expect(page.locator("#gas [data-key=mu] .value")).to_have_value("−1.9")
    expect(page.locator("#gas #recorded")).to_contain_text("other settings than yours")
    expect(page.locator("#gas")).to_be_in_viewport()
    page.evaluate("balls.settings = { distance: 3, n: 'many' }")
    file_host.blocked_pattern = ""
    wait_until_live(page, "balls", "gas", "bars")
    assert page.evaluate("(s => [s.radius, s.distance, s.n])(balls.settings)") == [9, 3, 64]
    expect(page.locator("#balls").get_by_role("alert")).to_contain_text("many")
    assert page.evaluate("(s => [s.mu, s.dynamics])(gas.settings)") == [-1.9, "random-site"]
    wait_until(page, "gas.numbers.sweep > 0 && gas.numbers.density > 0")

    page.evaluate("changedIds.length = 0; bars.settings.temperature = 2")
    wait_until(page, "changedIds.includes('bars')")
    expected_weight = math.exp(4 / 2) / sum(math.exp(score / 2) for score in (2, 4, 3))
    assert page.evaluate("bars.numbers.top_share") == pytest.approx(expected_weight)
    for invalid_settings in ("{ temperature: -1 }", "{ temperature: NaN }", "{ warmth: 1 }"):
        page.evaluate(f"bars.settings = {invalid_settings}")
        wait_until_live(page, "bars")
        assert page.evaluate("bars.settings.temperature") == 2
    expect(page.locator("#bars").get_by_role("alert").last).to_contain_text("warmth")
    assert page.evaluate("changedIds.filter((id) => id === 'bars').length") == 1
    assert page.evaluate("balls.settings.radius") == 9  # temperature is not linked across figures

    page.evaluate("""bars.setAttribute("link", "tab=lattice&mu=-3&panes=potential&controls=none");
        bars.settings.temperature = 2""")
    page.wait_for_selector("#bars [data-pane=potential]")
    assert page.locator("#bars [data-pane]").count() == 1
    wait_until(page, "bars.settings.mu === -3 && bars.settings.temperature === 2")

    canvas = page.query_selector("#gas [data-testid=lattice]")
    page.evaluate("document.body.prepend(gas)")
    page.evaluate("window.detached = balls; balls.settings.radius = 7; balls.remove()")
    assert canvas.evaluate("node => node.isConnected")
    assert not page.evaluate("detached.hasAttribute('live')")
    page.evaluate("document.body.prepend(detached)")
    page.evaluate(
        "html => document.body.insertAdjacentHTML('beforeend', html)", build_figure_html("recall")
    )
    wait_until_live(page, "balls", "recall")
    assert page.evaluate("[balls.settings.radius, balls.settings.distance]") == [7, 3]
    assert len(page.workers) == 1
    assert (page.evaluate("history.length"), page.url) == (history_length, initial_url)


def test_figure_inherits_page_font_and_colours(open_post, file_host, site_driver):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    site_driver.page.add_init_script(_SPY_ON_FILL_TEXT)
    style = """<style>body { font-family: monospace; color: #402000; background: #fff0d0 }
        body.tinted { color: #002040; background: #d0f0ff }
        @media (prefers-color-scheme: dark) { body { color: #ffe0c0; background: #301000 } }
        .night body { color: #c0e0ff; background: #001030; transition: all .2s }</style>"""
    page = open_post(style, build_figure_html("bars"), build_figure_html("gas"))
    wait_until_rendered(page, "bars", "gas")

    def assert_theme(theme, foreground, background):
        wait_until(page, f"textStyles.some((style) => /^{foreground} .*monospace/.test(style))")
        expect(page.locator("#gas .gibbslab")).to_have_attribute("data-theme", theme)
        expect(page.locator("#gas .title")).to_have_css("font-family", "monospace")
        screenshot = Image.open(io.BytesIO(page.locator("#bars .body").first.screenshot()))
        assert bytes(screenshot.convert("RGB").getpixel((8, 8))).hex() == background[1:]
        page.locator("#gas").scroll_into_view_if_needed()
        # An empty lattice site is the background colour, blended with a little foreground.
        page.wait_for_function(
            """rgb => {
            const canvas = gas.shadowRoot.querySelector("[data-testid=lattice]");
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, 9);
            const isNear = (offset) => rgb.every((v, i) => Math.abs(data[offset + i] - v) < 14);
            return data.some((_, offset) => offset % 4 === 0 && isNear(offset)) }""",
            arg=list(bytes.fromhex(background[1:])),
            timeout=20_000,
        )
        page.evaluate("textStyles.length = 0")

    for _ in ("recorded", "live"):
        assert_theme("light", "#402000", "#fff0d0")
        page.emulate_media(color_scheme="dark")
        assert_theme("dark", "#ffe0c0", "#301000")
        page.evaluate("document.documentElement.className = 'night'")
        assert_theme("dark", "#c0e0ff", "#001030")
        page.emulate_media(color_scheme="light")
        page.evaluate("document.documentElement.className = ''; document.body.className = 'tinted'")
        assert_theme("light", "#002040", "#d0f0ff")
        file_host.blocked_pattern = ""
        wait_until_live(page, "bars", "gas")
        page.evaluate("document.body.className = ''")


def test_page_and_figures_are_isolated_from_each_other(open_post, site_driver):
    page_html = """<script>window.Bokeh = window.katex = "the page's"; window.keys = [];
        window.define = Object.assign(() => keys.push("define"), { amd: {} });
        addEventListener("keydown", ({ key }) => keys.push(key));
        window.initialKeys = Object.keys(window)</script>
        <input id="search" autofocus><p class="sentence katex control">Words.</p>"""
    style_expression = "JSON.stringify([document.body, document.querySelector('p')].map(getStyle))"
    style_script = f"""<script>const getStyle = (node) => (style => [...style].filter((name) =>
        !/size|height|origin/.test(name)).map((name) => style[name]))(getComputedStyle(node));
        const before = {style_expression}</script>"""
    page = open_post(
        page_html,
        style_script,
        build_figure_html("balls"),
        build_figure_html("gas"),
        '<div style="height:200vh"></div>',
    )
    history_length, initial_url = page.evaluate("history.length"), page.url
    wait_until_live(page, "balls", "gas")
    assert page.evaluate("[document.activeElement.id, scrollY, document.title]") == [
        *("search", 0, "A post")
    ]
    assert page.evaluate(f"before === {style_expression}")
    assert page.evaluate("[Bokeh, katex]") == ["the page's"] * 2
    new_globals = page.evaluate("Object.keys(window).filter((name) => !initialKeys.includes(name))")
    assert {name for name in new_globals if not name.startswith("__p")} == {
        "initialKeys",
        "GibbsLab",
    }

    radius_input = page.locator("#balls [data-key=radius] .value")
    radius_input.press_sequentially("/s")
    radius_input.fill("8")
    radius_input.press("Enter")
    wait_until_live(page, "balls")  # the slider updates to a typed value when the reply arrives
    page.locator("#balls [data-key=radius] input[type=range]").press("ArrowRight")
    wait_until_live(page, "balls")
    assert page.evaluate("[keys, balls.settings.radius]") == [[], 9]
    page.locator("#balls [data-pane=overlap]").hover()
    scroll_y = page.evaluate("scrollY")
    page.mouse.wheel(0, 100)
    wait_until(page, f"scrollY === {scroll_y} + 100")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("Space")
    wait_until(page, f"scrollY > {scroll_y} + 300")

    initial_sizes = page.locator("gibbs-figure").evaluate_all(_GET_NODE_SIZES)
    page.add_style_tag(
        content="""html { font-size: 62.5% }
        body { font-size: 40px; line-height: 4; letter-spacing: 3px; word-spacing: 9px;
            text-transform: uppercase; white-space: pre; font-weight: 900; text-indent: 3em;
            font-variant: small-caps; word-break: break-all; --text: 50px; --stacked: 1 }
        div, p, span, figure, button, canvas, .pane, .control { padding: 20px !important }"""
    )
    page.wait_for_timeout(200)
    assert page.locator("gibbs-figure").evaluate_all(_GET_NODE_SIZES) == initial_sizes
    assert (page.evaluate("history.length"), page.url) == (history_length, initial_url)
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert page.evaluate("indexedDB.databases()") == site_driver.context.cookies() == []


def test_link_without_index_html_sets_figure_settings(site_driver, file_host, site):
    (directory := site / "blog/quarto").mkdir(exist_ok=True)
    script = '<script type="module" src="../lab/gibbslab.js"></script>'
    link = '<a href="./#balls?radius=9">shrink</a>'
    (directory / "index.html").write_text(
        _HEAD + script + link + build_figure_html("balls"), "utf-8"
    )
    page, url = site_driver.page, f"{file_host.url}blog/quarto/index.html"
    page.goto(url)
    wait_until_rendered(page, "balls")
    page.click("text=shrink")
    wait_until(page, "balls.settings.radius === 9")
    assert page.url == url


def test_handles_invalid_and_unrecorded_links(open_post, file_host):
    file_host.blocked_pattern = RUNTIME_URL_PATTERN
    unrecorded_link = (
        "tab=lattice&mu=-1.5&panes=lattice&controls=temperature,mu#caption=My+own+words."
    )
    invalid_figure = build_figure_html("bad", "tab=nowhere", "<p>A sketch.</p>")
    page = open_post(
        build_figure_html("other", unrecorded_link), invalid_figure, fragment="#other?seed=5"
    )
    expect(page.locator("#other #recorded")).to_contain_text("other settings than yours")
    expect(page.locator("#other .sentence")).to_have_text("My own words.")
    expect(page.get_by_text("A sketch.")).to_be_visible()
    file_host.blocked_pattern = ""
    wait_until_live(page, "other", "bad")
    assert page.evaluate("[other.settings.mu, other.settings.seed]") == [-1.5, 5]
    expect(page.locator("#bad").get_by_role("alert")).to_contain_text("nowhere")
    expect(page.get_by_text("A sketch.")).to_be_hidden()


def test_runtime_load_failure_shows_error_and_keeps_recording(open_post, file_host):
    file_host.not_found_pattern = f"{RUNTIME_URL_PATTERN}|/lattice-live"
    page = open_post(
        build_figure_html("balls"), build_figure_html("gas", fallback="<p>A sketch.</p>")
    )
    expect(page.locator("#balls #trouble")).to_contain_text("reload the page", timeout=20_000)
    expect(page.locator("#gas #trouble")).to_contain_text("could not be loaded")
    expect(page.get_by_text("A sketch.")).to_be_visible()
    notice_box, scene_box = (
        page.locator(f"#balls #{id}").bounding_box() for id in ("trouble", "scene")
    )
    assert notice_box["y"] >= scene_box["y"] + scene_box["height"]
    beta = page.evaluate("balls.numbers.beta")
    page.locator("#balls [data-key=radius] input[type=range]").press("ArrowLeft")
    wait_until(page, f"balls.numbers.beta !== {beta}")
    assert not page.locator("[live]").count()

    file_host.not_found_pattern = "/lattice-live"  # a live figure does not require its recording
    page.get_by_role("button", name="Try again").first.click()
    wait_until_live(page, "balls", "gas")
    assert not page.locator("#trouble").count()
    assert page.evaluate("balls.settings.radius") < 11


def test_script_load_failure_keeps_fallback_content(open_post, file_host):
    file_host.not_found_pattern = r"/embedded\."
    page = open_post(build_figure_html("gas", fallback="<p>A sketch.</p>"))
    wait_until(page, "gas.shadowRoot?.textContent.includes('could not be loaded')")
    expect(page.get_by_text("A sketch.")).to_be_visible()


def test_cross_origin_figures_accept_painting_and_uploads(open_post, site, file_host):
    empty_lattice_link = "tab=lattice&temperature=0.1&start=empty&panes=lattice&controls=none"
    with FileHost(site, headers=[("Access-Control-Allow-Origin", "*")]) as cors_host:
        parts = build_figure_html("gas", empty_lattice_link), build_figure_html("recall")
        page = open_post(*parts, script=f"{cors_host.url}blog/lab/gibbslab.js")
        wait_until_live(page, "gas", "recall")
        wait_until(page, "gas.numbers.density === 0")
        page.locator("#gas [data-testid=lattice]").click()
        wait_until(page, "gas.numbers.density > 0.005")

        file = io.BytesIO()
        Image.fromarray(np.tri(200, dtype=np.uint8) * 255).save(file, "PNG")
        upload = {"name": "wedge.png", "mimeType": "image/png", "buffer": file.getvalue()}
        page.locator('#recall [data-key="do:add"] input').set_input_files(upload)
        expect(page.locator("#recall #view")).to_contain_text("wedge.png", timeout=20_000)
        assert page.evaluate("indexedDB.databases()") == []
        assert len(file_host.request_log) == 1


def test_documented_content_security_policy_is_sufficient(site, site_driver):
    manual = (ROOT / "docs/site.md").read_text("utf-8")
    policy = " ".join(re.search(r"Content-Security-Policy:([^`]+)", manual)[1].split())
    script = '<script type="module" src="lab/gibbslab.js"></script>'
    (site / "blog/strict.html").write_text(_HEAD + script + build_figure_html("balls"), "utf-8")
    with FileHost(site, headers=[("Content-Security-Policy", policy)]) as csp_host:
        site_driver.page.goto(f"{csp_host.url}blog/strict.html")
        wait_until_live(site_driver.page, "balls")
        site_driver.url = f"{csp_host.url}blog/lab/"
        page = site_driver.open_link("tab=lattice&size=64&panes=lattice").click_button("Share").page
        page.frame_locator("iframe").locator("#view[aria-busy=false][data-results]").wait_for()
        for label in ("PNG", "GIF", "CSV"):
            with page.expect_download():
                page.get_by_role("button", name=label).first.click()
    assert not site_driver.logged_errors


def test_example_post_links_are_valid_and_match_its_text():
    text = (ROOT / "examples/post/index.md").read_text("utf-8")
    figure_links = dict(re.findall(r'<gibbs-figure id="(\w+)" link="([^"]+)"', text))
    app_states = {}
    for label, name, query in re.findall(r"\[([^]]+)\]\(#(\w+)\?([^)]+)\)", text):
        app_state = url_codec.parse_url_strict(figure_links[name], Context())
        app_state = transitions.set_values(
            app_state,
            {
                key: app_state.state.get_parameter(key).parse_input(value)
                for key, value in parse_qsl(query)
            },
        )
        assert not app_state.notices
        app_states[name, label] = app_state
    assert len(figure_links) == 4 and {name for name, _ in app_states} == set(figure_links)

    def compute_link_numbers(*link_key):
        return (
            app_states[link_key]
            .view.compute_final_result(app_states[link_key].state, app_states[link_key].context)
            .numbers
        )

    assert (
        compute_link_numbers("bars", "cold")["top_share"] > 0.99
        and compute_link_numbers("bars", "hot")["top_share"] < 0.4
    )
    assert compute_link_numbers("words", "Cool it")["effective_keys"] < 1.1
    gas = LatticeGas(256, 0.45, -2.1, seed=0)
    for label, expected_density in [
        ("dearer", 0),
        ("cheaper", 1),
        ("dearer", 0),
        ("the heat", 0.5),
    ]:
        gas.temperature, gas.mu = (
            app_states["gas", label].state.temperature,
            app_states["gas", label].state.mu,
        )
        gas.sweep(1000)
        assert gas.occupancy.mean() == pytest.approx(expected_density, abs=0.05)


@pytest.mark.parametrize("style", ["scale: 1.5", "transform: scale(0.6)", "zoom: 1.4"])
def test_css_scaled_figure_fits_container_and_handles_pointer(open_post, style):
    heatmap = build_figure_html("heat", "tab=attention&panes=heat&controls=beta")
    page = open_post(
        f'<div style="{style}; transform-origin: 0 0">{heatmap}{build_figure_html("bars")}</div>'
    )
    wait_until_live(page, "heat", "bars")
    tap_area, body_box = page.locator("#heat .tap"), page.locator("#heat .body").bounding_box()
    box = tap_area.bounding_box()
    assert 0.7 * body_box["width"] < box["width"] < body_box["width"]
    page.mouse.click(box["x"] + 20, box["y"] + box["height"] * 13.5 / 16)
    wait_until(page, "heat.settings.query === 13")

    handle = page.locator("#bars [data-handle]").first
    handle.hover()
    box, plot_box = handle.bounding_box(), page.locator("#bars .tap").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.down()
    page.mouse.move(x, y - plot_box["height"] / 6, steps=3)  # the axis spans 6
    page.mouse.up()
    wait_until(page, "bars.settings.scores[0] === 3")


def test_csp_without_unsafe_eval_shows_fallback_and_cause(open_post):
    policy = "script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'"
    meta = f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
    page = open_post(build_figure_html("balls", fallback="Two balls."), head=meta)
    expect(page.locator("#balls")).to_contain_text("'unsafe-eval'")
    expect(page.get_by_text("Two balls.")).to_be_visible()
