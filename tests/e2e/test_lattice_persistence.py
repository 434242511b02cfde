"""Persistence of the live lattice, and its consistency with the summary and the CSV export."""

import csv
import itertools

import numpy as np
import pytest
from playwright.sync_api import expect

from driver import PageDriver, Server
from lattice_canvas import (
    CANVAS,
    REDUCED_MOTION,
    SITES,
    click_button,
    get_table,
    read_occupancy,
    wait_for_canvas,
    wait_for_occupancy,
)

EMPTY_LATTICE_QUERY = "size=128&start=empty&temperature=0.2&brush=12"
# Returns the timestamp and density of each frame rendered during four seconds.
RECORD_FRAME_DENSITIES = f"""() => new Promise((resolve) => {{
  const samples = [];
  const log = () => samples.push([performance.now(), {SITES}.join("").replaceAll("0", "").length]);
  new MutationObserver(log).observe({CANVAS}, {{ attributeFilter: ["data-frame"] }});
  setTimeout(() => resolve(samples.map(([t, count]) => [t, count / {CANVAS}.width ** 2])), 4000);
}})"""


def pause_and_paint(driver):
    page = driver.page
    wait_for_canvas(page, "d.frame > 3")
    click_button(page, "Pause")
    page.get_by_test_id("lattice").click()
    wait_for_canvas(page, "d.density > 0.01")
    return read_occupancy(page)


def assert_paused_with(driver, occupancy):
    wait_for_occupancy(driver.page, occupancy)
    expect(driver.page.get_by_role("button", name="Play", exact=True)).to_be_visible()


def test_painted_sites_and_pause_persist_across_navigation(open_page):
    driver = open_page(EMPTY_LATTICE_QUERY)
    occupancy = pause_and_paint(driver)
    assert_paused_with(driver.reload_page(), occupancy)
    assert_paused_with(driver.select_view("transition").select_view("live"), occupancy)
    assert_paused_with(
        driver.select_tab("Connections").reload_page().select_tab("Lattice"), occupancy
    )
    link = driver.page.url.partition("?")[2]
    driver.page.goto("about:blank")
    assert_paused_with(driver.open_browser_tab().open_link(link), occupancy)


def test_reset_and_resize_are_undoable(open_page):
    driver = open_page(EMPTY_LATTICE_QUERY)
    occupancy = pause_and_paint(driver)
    wait_for_canvas(driver.click_button("Reset").page, "d.density == 0")
    assert_paused_with(driver.click_button("Undo"), occupancy)
    driver.open_link("size=96&start=empty&temperature=0.2&brush=12")
    occupancy = pause_and_paint(driver)
    wait_for_canvas(driver.set_value("size", 200).page, "d.density == 0")
    assert_paused_with(driver.click_button("Undo"), occupancy)
    assert driver.get_value("size") == 96


def test_painted_sites_persist_across_server_restart(browser):
    with Server() as first_server:
        driver = PageDriver(browser, first_server.url).open_link(EMPTY_LATTICE_QUERY)
        occupancy = pause_and_paint(driver)
        sweep_count = int(driver.page.get_by_test_id("lattice").get_attribute("data-sweep"))
    status = driver.page.locator(".lattice-status")
    expect(status).to_contain_text("Reconnecting")
    with Server(port=first_server.port):
        expect(status).to_be_empty(timeout=60_000)
        assert_paused_with(driver.wait_until_idle(), occupancy)
        click_button(driver.page, "Step")
        wait_for_canvas(driver.page, f"d.sweep > {sweep_count}")
        assert (read_occupancy(driver.page) == occupancy).mean() > 0.99
    driver.context.close()


def test_geometry_and_dependent_mu_update_atomically(open_page):
    driver = open_page("temperature=0.45&size=256&speed=1")
    wait_for_canvas(driver.page, "d.frame > 2")
    for geometry in "triangular", "square":
        driver.set_value("geometry", geometry)
        wait_for_canvas(driver.page, f"d.geometry == '{geometry}' && d.sweep > 10 && d.sweep < 200")
        assert np.abs(np.array(get_table(driver.page, "trace")["y"][:10]) - 0.5).max() < 0.1


def test_summary_tracks_lattice_state(open_page):
    driver = open_page("temperature=0.36&size=256&start=random", **REDUCED_MOTION)
    summary = driver.page.locator(".sentence")
    expect(summary).to_contain_text("part-way")
    wait_for_canvas(driver.set_value("start", "full").page, "d.density == 1")
    expect(summary).not_to_contain_text("part-way")


def test_csv_export_matches_displayed_lattice(open_page):
    driver = open_page("size=128&temperature=0.4&speed=7&mu=-1.99")
    page = driver.page
    wait_for_canvas(page, "d.sweep > 200")
    click_button(page, "Pause")
    page.get_by_test_id("lattice").click()
    page.wait_for_timeout(500)
    page.click("#share")
    with page.expect_download() as download:
        click_button(page, "Data (CSV)")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    trace = [row for row in rows if row["table"] == "readings"]
    assert float(trace[-1]["density"]) == pytest.approx(read_occupancy(page).mean())


@pytest.mark.parametrize(
    "query",
    [
        "dynamics=cluster&temperature=0.4",
        "view=transition&period=100&speed=20&temperature=0.5",
    ],
)
def test_lattice_flashes_at_most_three_times_per_second(open_page, query):
    page = open_page(f"size=66&{query}").page
    wait_for_canvas(page, "d.sweep > 20")
    samples = page.evaluate(RECORD_FRAME_DENSITIES)
    flip_times = [
        timestamp
        for (_, previous_density), (timestamp, density) in itertools.pairwise(samples)
        if (previous_density > 0.5) != (density > 0.5)
    ]
    assert len(flip_times) >= 3
    assert all(end - start > 1000 for start, end in zip(flip_times, flip_times[6:], strict=False))


def test_pause_state_is_independent_per_view(open_page):
    driver = open_page(EMPTY_LATTICE_QUERY)
    occupancy = pause_and_paint(driver)
    wait_for_canvas(driver.select_view("transition").click_button("Play").page, "d.sweep > 100")
    assert_paused_with(driver.select_view("live"), occupancy)
    wait_for_canvas(driver.select_view("transition").page, "d.sweep > 400")
    assert_paused_with(driver.select_view("live"), occupancy)
