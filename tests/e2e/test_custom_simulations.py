"""Users' simulations on the server's page and on the static site."""

import subprocess

import pytest
from playwright.sync_api import expect

from driver import GIBBSLAB_COMMAND, Server
from lattice_canvas import CANVAS, click_button, get_table, open_room, wait_for_canvas
from simulations import PLUGIN_PATH


def wait_for_pixel(page, x, y, colour):
    """`x` and `y` are fractions of the canvas."""
    page.wait_for_function(f"""() => {{
        const canvas = {CANVAS}, context = canvas?.getContext("2d");
        const pixel = context?.getImageData({x} * canvas.width, {y} * canvas.height, 1, 1).data;
        return String(pixel?.slice(0, 3)) === "{colour}";
    }}""")


def assert_error_is_shown_and_recoverable(driver):
    driver.press_slider_key("divisor", "Home")
    status = driver.page.locator(".lattice-status")
    expect(status).to_contain_text(
        "in update_state:\nstate[0, 0] = 1 // self.divisor", timeout=60_000
    )
    driver.press_slider_key("divisor", "End")
    expect(status).to_be_empty(timeout=60_000)
    wait_for_canvas(driver.page, "d.sweep > 3")


@pytest.fixture(scope="module")
def server():
    with Server("--plugin", str(PLUGIN_PATH)) as plugin_server:
        yield plugin_server


def test_simulation_plays_paints_fails_and_keeps_its_state(open_page):
    driver = open_page("tab=custom")
    page = driver.page
    assert page.get_by_text("Does <b>this</b> stay text?").count()
    wait_for_canvas(page, "d.sweep > 5")
    assert_error_is_shown_and_recoverable(driver)
    page.get_by_test_id("lattice").click()
    wait_for_pixel(page, 0.5, 0.5, "0,112,90")
    page.wait_for_function("GibbsLab.page.figure.stage.tables.mean_trace.y.at(-1) > 0.005")
    assert sum(get_table(page, "mean_histogram")["top"]) > 0
    with page.expect_download() as download:
        driver.locate_pane("mean_histogram").locator(".data").click()
    assert len(download.value.path().read_text().splitlines()) == 21

    student_page = driver.open_browser_tab().page
    student_page.goto(open_room(page))
    wait_for_pixel(student_page, 0.5, 0.5, "0,112,90")
    student_page.close()
    page.keyboard.press("Escape")

    wait_for_pixel(driver.select_view("photo").page, 0.5, 0.5, "255,128,0")
    assert not page.get_by_role("button", name="Paint").count()
    wait_for_pixel(driver.select_view("dots").page, 0.04, 0.04, "0,112,90")
    wait_for_canvas(driver.select_tab("Lattice gas").page, "d.density > 0")
    driver.navigate_history(-3)
    wait_for_pixel(page, 0.5, 0.5, "0,112,90")
    click_button(page, "Reset")
    wait_for_pixel(page, 0.5, 0.5, "245,245,242")

    driver.press_slider_key("delay", "End").set_value("seed", 7)  # each step now takes a minute
    assert driver.reload_page().get_value("seed") == 7


def test_plugin_is_recorded_and_then_live_on_the_static_site(site_driver):
    page = site_driver.page
    page.goto(f"{site_driver.url}?tab=custom&view=board")
    wait_for_canvas(page, "d.frame > 0")
    expect(page.locator("[data-pane=lattice] .title")).to_have_text("Board", timeout=120_000)
    assert_error_is_shown_and_recoverable(site_driver)


def test_site_build_reports_unsupported_plugin_import(tmp_path):
    (tmp_path / "fast.py").write_text("import numba\n" + PLUGIN_PATH.read_text())
    command = [*GIBBSLAB_COMMAND, "site", tmp_path / "lab", "--plugin", tmp_path / "fast.py"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1 and not (tmp_path / "lab/index.html").exists()
    assert "No module named 'numba'\nfast.py, line 1" in process.stderr
