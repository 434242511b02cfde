"""Uploaded and typed data is removed only by an explicit action, which can be undone."""

import numpy as np
from playwright.sync_api import expect

from driver import PHONE
from gibbslab.app.datasets import pictures
from gibbslab.app.state.store import serialize_entry
from pages import create_png

LETTERS_QUERY = "tab=hopfield&set=letters&count=4"
GET_STORED_KEYS = """() => new Promise((resolve) => {
  indexedDB.open("gibbslab").onsuccess = ({ target: { result } }) => {
    const keys = result.transaction("entries").objectStore("entries").getAllKeys();
    keys.onsuccess = () => resolve(keys.result);
  };
})"""
WRITE_V1_ENTRIES = """blobs => new Promise((resolve) => {
  const request = indexedDB.open("gibbslab");
  request.onupgradeneeded = () => request.result.createObjectStore("entries");
  request.onsuccess = () => {
    const transaction = request.result.transaction("entries", "readwrite");
    for (const name in blobs) transaction.objectStore("entries").put(blobs[name], name);
    transaction.oncomplete = () => resolve();
  };
})"""


def get_gallery_names(driver):
    thumbnails = driver.locate_pane("gallery").locator(".face")
    return thumbnails.evaluate_all("faces => faces.map((face) => face.ariaLabel)")


def upload_pictures(driver, *seeds):
    return driver.upload_files(
        "add", *[(f"{seed}.png", create_png(seed)) for seed in seeds]
    ).wait_until_idle()


def build_linear_csv(slope):
    return ("x,y\n" + "".join(f"{i},{slope * i}\n" for i in range(20))).encode()


def test_tap_on_hidden_remove_button_only_selects_picture(open_page):
    driver = open_page(LETTERS_QUERY, **PHONE)
    initial_names, cell = (
        get_gallery_names(driver),
        driver.locate_pane("gallery").locator(".cell").first,
    )
    cell.tap(position={"x": cell.bounding_box()["width"] - 6, "y": 6})
    assert (driver.wait_until_idle().get_value("memory"), get_gallery_names(driver)) == (
        0,
        initial_names,
    )
    driver.page.wait_for_timeout(600)  # otherwise the next tap completes a double tap
    cell.locator(".remove").tap()
    assert get_gallery_names(driver.wait_until_idle()) == initial_names[1:]


def test_double_click_removes_one_picture_and_undo_restores_it(open_page):
    driver = upload_pictures(open_page(LETTERS_QUERY), 1, 2, 3)
    initial_names = get_gallery_names(driver)
    for index in 0, 4:
        cell = driver.locate_pane("gallery").locator(".cell").nth(index)
        cell.hover()
        cell.locator(".remove").dblclick(delay=120)
        assert (
            get_gallery_names(driver.wait_until_idle())
            == initial_names[:index] + initial_names[index + 1 :]
        )
        assert get_gallery_names(driver.click_button("Undo")) == initial_names
    assert get_gallery_names(driver.reload_page()) == initial_names


def test_uploads_from_two_browser_tabs_both_persist(open_page):
    first_driver = open_page(LETTERS_QUERY)
    second_driver = first_driver.open_browser_tab().open_link(LETTERS_QUERY)
    upload_pictures(first_driver, 1), upload_pictures(second_driver, 2)
    assert (
        get_gallery_names(first_driver.reload_page())[4:]
        == get_gallery_names(second_driver.reload_page())[4:]
        == ["1.png", "2.png"]
    )
    for driver, name in (first_driver, "first.csv"), (second_driver, "second.csv"):
        driver.select_tab("Kernels").upload_files(
            "table", (name, build_linear_csv(2))
        ).wait_until_idle()
    assert "first.csv" in first_driver.reload_page().locate_pane("about").inner_text()
    assert "second.csv" in second_driver.reload_page().locate_pane("about").inner_text()


def test_undo_restores_replaced_table(open_page):
    driver = (
        open_page("tab=kernel")
        .upload_files("table", ("first.csv", build_linear_csv(2)))
        .wait_until_idle()
    )
    driver.upload_files(
        "table", ("second.csv", build_linear_csv(3))
    ).wait_until_idle().click_button("Undo")
    assert "first.csv" in driver.reload_page().locate_pane("about").inner_text()


def test_loads_store_entries_written_by_first_release(open_page):
    driver = open_page(LETTERS_QUERY)
    pixels = pictures.reduce_picture(create_png(5))
    entries = {f"pictures/{n:09}": {"name": f"old {n}.png", "pixels": pixels + n} for n in (0, 7)}
    entries["kernel/table"] = {
        "name": "old.csv",
        "names": ["t", "v"],
        "columns": np.array([np.arange(9.0), np.arange(9.0) ** 2]),
        "taken": (0, 1),
    }
    blobs = {
        name: serialize_entry({k: np.array(v) for k, v in entry.items()})
        for name, entry in entries.items()
    }
    driver.page.evaluate(WRITE_V1_ENTRIES, blobs)
    assert get_gallery_names(upload_pictures(driver.reload_page(), 1))[4:] == [
        "old 0.png",
        "old 7.png",
        "1.png",
    ]
    driver.open_link("v=1&tab=kernel&view=fit&source=table&x_column=0&y_column=1")
    assert "old.csv: y is “v” and x is “t”, in 9 rows" in driver.locate_pane("about").inner_text()


def test_upload_of_40_pictures_completes_after_view_closes(open_page):
    driver = open_page(LETTERS_QUERY).upload_files(
        "add", *[(f"{n}.png", create_png(n, 600)) for n in range(40)]
    )
    driver.select_tab("Kernels").reload_page().select_tab("Hopfield")
    assert get_gallery_names(driver)[4:] == [f"{n}.png" for n in range(40)]


def test_remove_all_deletes_bridged_copies_and_is_undoable(open_page):
    driver = upload_pictures(open_page(LETTERS_QUERY), 1, 2)
    driver.page.locator(".bridge", has_text="SDM").click()
    key_count = len(driver.wait_until_idle().select_tab("Hopfield").page.evaluate(GET_STORED_KEYS))
    driver.locate_control("do:remove-own").click()
    assert (
        len(get_gallery_names(driver.wait_until_idle())),
        driver.page.evaluate(GET_STORED_KEYS),
    ) == (4, [])
    assert get_gallery_names(driver.click_button("Undo").reload_page())[4:] == ["1.png", "2.png"]
    assert len(driver.page.evaluate(GET_STORED_KEYS)) == key_count > 2


def test_text_over_link_length_limit_persists_in_textarea(open_page):
    driver, text = open_page("tab=attention"), "word " * 4100
    driver.set_value("text", text).select_view("levels").select_view("heatmap").reload_page()
    expect(driver.locate_control("text").locator("textarea")).to_have_value(text)
    expect(driver.locate_control("text")).to_contain_text("20,000")


def test_touch_scroll_does_not_paint_cue_or_move_point(open_page):
    driver = open_page("tab=hopfield", **PHONE)
    cue_canvas = driver.locate_pane("cue").locator("canvas")
    cue_canvas.scroll_into_view_if_needed()
    initial_screenshot, scroll_y = driver.take_screenshot("cue"), driver.page.evaluate("scrollY")
    driver.swipe_element(cue_canvas, (0.5, 0.9), (0.5, 0.1))
    driver.page.wait_for_function(f"scrollY > {scroll_y} + 30")
    assert (driver.wait_until_idle().get_value("cue"), driver.take_screenshot("cue")) == (
        "noise",
        initial_screenshot,
    )
    driver.open_link("tab=kernel")
    driver.swipe_element(
        driver.page.locator('[data-handle="points"]').nth(9), (0.5, 0.5), (0.5, -3)
    )
    driver.page.wait_for_function("scrollY > 30")
    assert not driver.wait_until_idle().get_value("moved")


def test_double_click_on_empty_plot_area_adds_one_point(open_page):
    driver = open_page("tab=kernel&count=5")
    for delay, x in (0, 40), (150, 200):
        driver.locate_pane("fit").locator(".tap").dblclick(position={"x": x, "y": 8}, delay=delay)
    assert driver.wait_until_idle().page.locator('[data-handle="points"]').count() == 7
