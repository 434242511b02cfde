"""Figures embedded in a third-party `panel serve` app."""

import pytest
from playwright.sync_api import expect

from driver import DESKTOP
from gibbslab.core import critical_temperature
from notebook_hosts import EXAMPLES_DIRECTORY, serve_panel_app

STYLED_APP_SOURCE = """
import numpy as np, panel as pn, gibbslab
pn.extension(raw_css=["html { font-size: 10px } button, h2 { color: red !important }"])
x = np.arange(30.0)
fit = gibbslab.show("tab=kernel", x=x, y=np.sin(x))
format_count = lambda _: f"{fit.numbers['points']} points"
count_pane = pn.pane.Str(pn.bind(format_count, fit.settings.param.bandwidth))
pn.Column(fit, count_pane, gibbslab.show("tab=kernel", theme="dark")).servable()
"""
# Each message gets two replies, and the next message is sent after both arrive. Panel drops the
# second reply if the first waited for the socket's write lock and is still being written.
BURST_APP_SOURCE = """
import asyncio
import panel as pn
from panel.io.state import set_curdoc
import gibbslab

DOCUMENT = pn.state.curdoc

class BurstFigure(gibbslab.Figure):
    _esm = '''export function render({ model }) {
        window.replies = [];
        model.on("msg:custom", (text) => {
            const count = replies.push(Number(text));
            if (count % 2 === 0 && count < 200) model.send_msg(count);
        });
        setTimeout(() => model.send_msg(0), 500);
    }'''

    async def _handle_msg(self, index):
        self._task = asyncio.ensure_future(self.send_replies(index))

    async def send_replies(self, index):
        (connection,) = DOCUMENT.session_context.session._subscribed_connections
        with set_curdoc(DOCUMENT):  # as in a widget's callback
            async with connection._socket.write_lock:
                self._send_text(str(index))
            for _ in range(index // 2 % 10):
                await asyncio.sleep(0)
            self._send_text(str(index + 1))

BurstFigure(gibbslab.show()._app_state).servable()
"""
GET_PAGE_FONTS = "[document.body, document.documentElement].map(n => getComputedStyle(n).font)"


@pytest.fixture
def page(browser):
    page, errors = browser.new_context(**DESKTOP).new_page(), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on(
        "request",
        lambda request: (
            request.url.startswith("http")
            and "//127.0.0.1:" not in request.url
            and errors.append(request.url)
        ),
    )
    page.set_default_timeout(90_000)
    expect.set_options(timeout=20_000)
    yield page
    page.context.close()
    assert not errors


def test_example_app_binds_both_ways_and_does_not_modify_page(page):
    with serve_panel_app(EXAMPLES_DIRECTORY / "app.py") as url:
        page.goto(f"{url}app")
        lattice = page.get_by_test_id("lattice")
        expect(lattice).not_to_have_attribute("data-frame", "0")
        temperature_input = page.get_by_label("Temperature, typed", exact=True)
        temperature_input.fill("0.2")
        temperature_input.press("Enter")
        expect(page.get_by_text("The gas is at T = 0.200")).to_be_visible()
        page.locator(".noUi-handle").press("Home")
        expect(page.get_by_text("At β = 0, “it” weighs every token")).to_be_visible()
        assert "Gibbs" not in str(page.evaluate(GET_PAGE_FONTS))
        assert page.evaluate("[localStorage.length, sessionStorage.length]") == [0, 0]
        assert page.url == f"{url}app"


def test_upload_undo_and_download_work_in_custom_styled_page(page, tmp_path):
    (tmp_path / "own.py").write_text(STYLED_APP_SOURCE)
    with serve_panel_app(tmp_path / "own.py") as url:
        page.goto(f"{url}own")
        first_figure, second_figure = (page.locator(".gibbslab").nth(i) for i in range(2))
        expect(first_figure).to_contain_text("of the 30 points")
        assert first_figure.locator("h2").evaluate("n => getComputedStyle(n).fontSize") == "17.25px"
        rows = "".join(f"{i},{i % 7}.{'5' * 40}\n" for i in range(40_000)).encode()
        file = {"name": "big.csv", "mimeType": "text/csv", "buffer": rows}
        first_figure.locator("input[type=file]").set_input_files(file)
        expect(page.get_by_text("40000 points")).to_be_visible()
        expect(first_figure).to_contain_text("big.csv")
        first_figure.get_by_role("button", name="Undo").click()
        expect(first_figure).to_contain_text("of the 30 points")
        expect(second_figure).to_contain_text("of the 40 points")
        with page.expect_download() as download:
            second_figure.locator("[data-pane=fit] .data").click()
        assert len(download.value.path().read_text("utf-8").splitlines()) > 40


def test_message_bursts_are_delivered_without_loss(page, tmp_path):
    (tmp_path / "bursts.py").write_text(BURST_APP_SOURCE)
    with serve_panel_app(tmp_path / "bursts.py") as url:
        page.goto(f"{url}bursts")
        page.wait_for_function("window.replies?.length >= 200")
        assert page.evaluate("replies") == list(range(200))


def test_show_without_link_renders_full_app_with_linked_tabs(page, tmp_path):
    (tmp_path / "lab.py").write_text("import gibbslab\ngibbslab.show().servable()")
    with serve_panel_app(tmp_path / "lab.py") as url:
        page.goto(f"{url}lab")
        expect(page.get_by_test_id("lattice")).not_to_have_attribute("data-frame", "0")
        page.get_by_role("tab", name="Lattice gas").click()
        temperature_input = page.get_by_label("Temperature, typed", exact=True)
        expect(page.locator("#view")).to_have_attribute("data-tab", "lattice")
        temperature_input.fill(str(critical_temperature() / 2))
        temperature_input.press("Enter")
        page.get_by_role("tab", name="Attention").click()
        beta_input = page.get_by_label("Inverse temperature, typed", exact=True)
        expect(beta_input).to_have_value(f"{2 / 32**0.5:.4f}")  # g = 2, and the head has d = 32
        page.get_by_role("button", name="Open as a regression").first.click()
        expect(page.locator("#view")).to_have_attribute("data-tab", "kernel")
        page.locator("#views [data-view=circle]").click()
        expect(page.locator("#view")).to_have_attribute("data-view", "circle")
