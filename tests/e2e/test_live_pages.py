"""Browser tests of the live lattice: controls, painting, rooms and reconnection."""

import numpy as np
import pytest
from playwright.sync_api import expect

from driver import PHONE, PageDriver, Server
from gibbslab.app.engine import url_codec
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context
from gibbslab.core import LatticeGas
from lattice_canvas import (
    REDUCED_MOTION,
    SITES,
    click_button,
    get_table,
    open_room,
    read_occupancy,
    wait_for_canvas,
)


def test_simulation_responds_to_controls_and_updates_markers(open_page):
    driver = open_page("tab=lattice")
    page = driver.page
    wait_for_canvas(page, "d.frame > 10")
    driver.set_value("mu", -3)
    wait_for_canvas(page, "d.density < 0.02")
    page.wait_for_function("GibbsLab.page.figure.stage.tables.ball.x[0] < 0.02")
    assert get_table(page, "ball")["y"][0] < 0.01  # at the free-energy minimum of the vapour
    assert max(get_table(page, "trace")["y"]) > 0.3
    assert "fills under half of the sites" in driver.summary
    click_button(page, "Pause")
    click_button(page, "Reset")
    wait_for_canvas(page, "d.sweep == 0")


def test_marker_reaches_minimum_after_switching_to_lattice_tab(open_page):
    driver = open_page("tab=connections&view=pitchfork").select_tab("Lattice")
    driver.page.wait_for_function("GibbsLab.page.figure.stage.tables.ball?.x[0] > 0.97")
    assert get_table(driver.page, "ball")["y"][0] < 0.01
    expect(driver.locate_pane("lattice")).to_contain_text("Green sites hold a particle")
    expect(driver.locate_pane("potential")).to_contain_text("The ball marks")


@pytest.mark.parametrize("geometry", ["square", "triangular"])
def test_canvas_matches_seeded_lattice_occupancy(open_page, geometry):
    query = f"size=66&seed=4&temperature=0.8&geometry={geometry}&dynamics=random-site"
    page = open_page(query, **REDUCED_MOTION).page  # reduced motion starts paused
    wait_for_canvas(page, "d.sweep == 0")
    click_button(page, "Step")
    wait_for_canvas(page, "d.sweep == 1")
    gas = LatticeGas(66, 0.8, -2, dynamics="random-site", seed=4, geometry=geometry)
    gas.sweep(1)
    expected = gas.occupancy
    if geometry == "triangular":
        expected = expected.repeat(2, axis=1)
        expected[1::2] = np.roll(expected[1::2], 1, axis=1)
    assert np.array_equal(read_occupancy(page), expected)


def test_mouse_and_keyboard_paint_and_erase(open_page):
    page = open_page("size=128&start=empty&brush=5", **REDUCED_MOTION).page
    wait_for_canvas(page, "d.density == 0")
    canvas = page.get_by_test_id("lattice")
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + box["height"] / 4, steps=4)
    page.mouse.up()
    page.wait_for_function(f"{SITES}[32].includes('1'.repeat(72))")
    assert not read_occupancy(page)[40:].any()
    canvas.press("Delete")
    page.wait_for_function(f"{SITES}[32][96] == '0'")


def test_horizontal_swipe_paints_and_vertical_scrolls_without_tool(open_page):
    driver = open_page("size=128&start=empty&brush=3", **PHONE, reduced_motion="reduce")
    page, canvas = driver.page, driver.page.get_by_test_id("lattice")
    wait_for_canvas(page, "d.density == 0")
    driver.swipe_element(canvas, (0.2, 0.75), (0.8, 0.75))
    page.wait_for_function(f"{SITES}[96].includes('1'.repeat(78))")
    click_button(page, "Erase")
    page.get_by_test_id("lattice").scroll_into_view_if_needed()
    driver.swipe_element(canvas, (0.5, 0.9), (0.5, 0.6))
    page.wait_for_function(f"{SITES}[96][64] == '0'")
    click_button(page, "Erase")
    page.evaluate("scrollTo(0, 0)")
    driver.swipe_element(canvas, (0.5, 0.6), (0.5, 0.1))
    page.wait_for_function("scrollY > 50")
    page.get_by_test_id("lattice").tap(position={"x": 30, "y": 300})
    page.wait_for_function(f"{SITES}.slice(102).join().includes('1')")
    assert not read_occupancy(page)[:90].any()


def test_slow_motion_shows_one_attempt_per_step(open_page):
    driver = open_page("size=32&seed=1", **REDUCED_MOTION)
    wait_for_canvas(driver.page, "d.sweep == 0")
    gas = LatticeGas(32, driver.get_value("temperature"), -2, seed=1)
    driver.set_value("slow", True)
    for _ in range(2):
        attempt, attempt_pane = gas.attempt(), driver.locate_pane("attempt")
        expect(attempt_pane).to_contain_text(f"at {attempt.site}?", timeout=60_000)
        expect(attempt_pane).to_contain_text(f"Random draw{attempt.draw:.3f}")
        expect(attempt_pane).to_contain_text("accepted" if attempt.accepted else "rejected")
        click_button(driver.page, "Step")
    assert driver.locate_pane("pair").is_visible()


def test_cooling_produces_hysteresis_loop(open_page):
    driver = open_page("view=transition&size=64&speed=20&period=800")
    assert "no barrier" in driver.summary
    driver.locate_control("do:cool").click()
    assert "clings" in driver.wait_until_idle().summary
    driver.page.wait_for_function("""() => {
      const { x, y } = GibbsLab.page.figure.stage.tables.loop ?? { x: [] };
      return x.some((mu, i) => mu > -1.95 && y[i] < 0.1)
        && x.some((mu, i) => mu < -2.05 && y[i] > 0.9);
    }""")


def test_simulation_pauses_while_hidden_and_resumes(open_page):
    page = open_page("size=32").page
    wait_for_canvas(page, "d.frame > 5")
    paused_sweep = page.evaluate("""async () => {
      GibbsLab.page.figure.stage.tell("visible", false);
      const fetchSweep = async () => {
        const response = await fetch(`frames/${GibbsLab.page.simulationId}`);
        return new DataView(await response.arrayBuffer()).getFloat64(8, true);
      };
      for (let previous = -1, attempt = 0; attempt < 100; attempt++) {
        await new Promise((resolve) => setTimeout(resolve, 300));
        if (previous === (previous = await fetchSweep())) return previous;
      }
    }""")
    page.evaluate("GibbsLab.page.figure.stage.tell('visible', true)")
    wait_for_canvas(page, f"d.sweep > {paused_sweep + 50}")


def test_unresponsive_socket_reconnects_to_same_simulation(server, browser):
    driver, sockets = PageDriver(browser, server.url), []
    page = driver.page
    page.route_web_socket("**/frames", lambda route: sockets.append(route.connect_to_server()))
    page.clock.install()
    driver.open_link("size=32&seed=2")
    wait_for_canvas(page, "d.sweep > 100")
    sockets[0].on_message(lambda message: None)  # drop all messages without closing the socket
    for _ in range(50):
        if len(sockets) == 1 and not page.locator(".lattice-status").inner_text():
            page.clock.fast_forward(2000)
    expect(page.locator(".lattice-status")).to_be_empty(timeout=60_000)
    assert len(sockets) == 2
    frame_number = page.get_by_test_id("lattice").get_attribute("data-frame")
    wait_for_canvas(page, f"d.frame > {frame_number} + 5")
    trace = get_table(page, "trace")["x"]
    assert trace[-1] - trace[0] > 100  # a new simulation would have cleared the trace
    driver.context.close()


def test_room_page_mirrors_lattice_without_bokeh_and_opens_copy(open_page, browser):
    lecturer_page = open_page("size=128&start=empty&temperature=0.4", **REDUCED_MOTION).page
    lecturer_page.get_by_test_id("lattice").click()
    wait_for_canvas(lecturer_page, "d.density > 0")
    student_driver = PageDriver(browser, open_room(lecturer_page), **PHONE, reduced_motion="reduce")
    expect(lecturer_page.locator(".room-content")).to_contain_text("Only this computer")
    student_driver.page.goto(student_driver.url)
    wait_for_canvas(student_driver.page, "d.density > 0")
    assert np.array_equal(read_occupancy(student_driver.page), read_occupancy(lecturer_page))
    expect(student_driver.page.get_by_test_id("lattice")).to_be_in_viewport(ratio=1)
    assert student_driver.page.evaluate("typeof Bokeh") == "undefined"
    expect(lecturer_page.locator(".room-content")).to_contain_text("1 watching", timeout=60_000)

    occupancy = read_occupancy(lecturer_page)
    student_driver.page.get_by_role("link", name="Open my own copy").click()
    assert student_driver.wait_until_idle().get_value("temperature") == 0.4
    wait_for_canvas(student_driver.page, "d.density > 0")
    assert np.array_equal(read_occupancy(student_driver.page), occupancy)
    click_button(student_driver.page, "Reset")
    wait_for_canvas(student_driver.page, "d.density == 0")
    assert np.array_equal(read_occupancy(lecturer_page), occupancy)
    assert not student_driver.collect_errors()
    student_driver.context.close()


def test_lecturer_and_student_reconnect_after_server_restart(browser):
    with Server() as first_server:
        lecturer_driver = PageDriver(browser, first_server.url).open_link(
            "size=32&temperature=0.3&mu=-1"
        )
        student_driver = PageDriver(browser, open_room(lecturer_driver.page))
        student_driver.page.goto(student_driver.url)
        wait_for_canvas(student_driver.page, "d.frame > 3")
    for driver in lecturer_driver, student_driver:
        expect(driver.page.locator(".lattice-status")).to_contain_text("Reconnecting")
    with Server(port=first_server.port):
        for driver in lecturer_driver, student_driver:
            expect(driver.page.locator(".lattice-status")).to_be_empty(timeout=60_000)
            frame_number = driver.page.get_by_test_id("lattice").get_attribute("data-frame")
            wait_for_canvas(driver.page, f"d.frame > {frame_number} && d.density > 0.9")
        expect(student_driver.page.locator("#temperature")).to_have_text("T = 0.3")
    for driver in lecturer_driver, student_driver:
        driver.context.close()


def test_exported_html_plays_recording_for_each_slider_value(browser, tmp_path):
    html_path = tmp_path / "lattice.html"
    html_path.write_bytes(
        export_view(url_codec.parse_url_strict("size=64&start=empty", Context()), "html").content
    )
    driver = PageDriver(browser, html_path.as_uri()).open_link()
    page = driver.page
    wait_for_canvas(page, "d.frame > 3")
    expect(driver.locate_pane("lattice")).to_contain_text("A recording")
    driver.press_slider_key("temperature", "End")
    wait_for_canvas(page, "Math.abs(d.density - 0.5) < 0.05")
    driver.press_slider_key("temperature", "Home")
    wait_for_canvas(page, "d.density < 0.01")
    assert not driver.collect_errors()
    driver.context.close()


def test_only_live_pane_shows_interaction_hints(open_page, tmp_path):
    assert "drag" in open_page("tab=kernel").locate_pane("fit").inner_text().lower()
    html_path = tmp_path / "fit.html"
    html_path.write_bytes(
        export_view(url_codec.parse_url_strict("tab=kernel", Context()), "html").content
    )
    assert "drag" not in open_page(url=html_path.as_uri()).page.inner_text("body").lower()
