"""Browser tests of the Start page and its article."""

import pytest
from playwright.sync_api import expect

from accessibility import find_serious_violations
from driver import DESKTOP, PHONE, Server

TAB_BY_PANE = {
    "lattice": "lattice",
    "photo": "hopfield",
    "sentence": "attention",
    "memory": "sdm",
    "curve": "kernel",
}
LESSON_TOML = """version = 2
title = "Mine <b>"
[[scene]]
title = "Balls"
link = "tab=sdm&radius=11&controls=radius"
explanation = "Make it [<i>small</i>](radius=5), not [large](https://example.org)."
"""


def scroll_to_step(driver, index):
    """Scroll to article step `index`, wait for its figure, and return the step's locator."""
    step = driver.page.locator(".step").nth(index)
    step.locator(".box-holder").scroll_into_view_if_needed()
    step.locator("#view[aria-busy=false][data-results]").wait_for()
    return step


def get_tile(driver, name):
    return driver.page.locator(f'main [data-pane="{name}"]')


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_five_panes_fit_viewport_and_respond_to_one_slider(open_page, device):
    driver = open_page(None, **device)
    page = driver.page
    bodies = {name: get_tile(driver, name).locator(".body") for name in TAB_BY_PANE}
    slider = page.locator("main input[type=range]")
    for locator in (*bodies.values(), slider):
        expect(locator).to_be_in_viewport(ratio=0.99)
    initial_screenshots = {name: body.screenshot() for name, body in bodies.items()}
    slider.press("End")
    expect(page.locator("main .sentence")).to_contain_text("Hot")
    driver.wait_until_idle()
    assert [
        name for name, body in bodies.items() if body.screenshot() == initial_screenshots[name]
    ] == []
    assert not find_serious_violations(page)


def test_each_pane_opens_its_tab_and_back_returns_to_start(open_page):
    driver = open_page(None)
    for name, tab in TAB_BY_PANE.items():
        get_tile(driver, name).locator(".onward").click()
        assert driver.wait_until_idle().view_path.startswith(tab)
        expect(driver.page.locator(".step")).to_have_count(0)
        assert driver.navigate_history(-1).view_path == "start/five"


def test_inline_link_sets_own_figure_and_state_persists_after_unmount(open_page):
    driver = open_page(None)
    first_step = scroll_to_step(driver, 0)
    first_step.locator(".move", has_text="cold").dblclick()
    expect(first_step.locator(".value")).to_have_value("0.3")
    assert driver.get_value("temperature") == 0.7
    for index in range(1, 7):
        scroll_to_step(driver, index)
    expect(first_step.locator("#view")).to_have_count(0)
    assert driver.page.locator(".step #view").count() <= 3
    expect(scroll_to_step(driver, 0).locator(".value")).to_have_value("0.3")
    scroll_to_step(driver, 2).get_by_text("More in the Hopfield tab").click()
    assert driver.wait_until_idle().view_path == "hopfield/recall"


def test_no_frames_are_sent_while_both_lattices_are_off_screen(open_page):
    driver = open_page(None)
    frames = []
    driver.page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    driver.reload_page().page.wait_for_timeout(700)
    assert sum(isinstance(frame, bytes) for frame in frames) > 5
    scroll_to_step(driver, 6)
    driver.page.wait_for_timeout(1500)
    frames.clear()
    driver.page.wait_for_timeout(1000)
    assert not any(isinstance(frame, bytes) for frame in frames)


def test_tracking_keys_open_start_and_lattice_keys_open_lattice(open_page):
    driver = open_page("utm_source=news&fbclid=1")
    assert driver.view_path == "start/five"
    assert driver.open_link("size=32").view_path == "lattice/live"


def test_custom_lesson_article_works_across_server_restart(open_page, tmp_path):
    (path := tmp_path / "mine.toml").write_text(LESSON_TOML)
    with Server("--lesson", str(path)) as server:
        driver = open_page(None, url=server.url)
        page = driver.page
        page.get_by_role("button", name="Lessons", exact=True).click()
        page.click("[data-lesson=mine] summary")
        page.locator('[href="?article=mine"]').click()
        expect(page.locator("#article .opening h2")).to_have_text("Mine <b>")
        first_step = scroll_to_step(driver, 0)
        expect(first_step).to_contain_text("[large](https://example.org)")
        first_step.get_by_role("button", name="<i>small</i>").click()
        expect(first_step.locator(".value")).to_have_value("5")
        first_step.locator("#view[aria-busy=false]").wait_for()
    with Server("--lesson", str(path), port=server.port):
        page.wait_for_function("GibbsLab.page.session.isReady")
        scroll_to_step(driver, 0).locator("input[type=range]").press("ArrowRight")
        expect(scroll_to_step(driver, 0).locator(".value")).to_have_value("6")
        page.reload()
        expect(scroll_to_step(driver, 0).locator(".value")).to_have_value("11")
        driver.logged_errors.clear()  # the browser logs each failed reconnection attempt
        page.close()
