"""The room status that students see after the lecturer reloads, pauses or disconnects."""

import pytest
from playwright.sync_api import expect

from driver import PageDriver
from lattice_canvas import click_button, open_room, wait_for_canvas


@pytest.fixture
def room_drivers(open_page, browser):
    lecturer_driver = open_page("size=32&temperature=0.9")
    student_driver = PageDriver(browser, open_room(lecturer_driver.page))
    lecturer_driver.page.keyboard.press("Escape")
    student_driver.page.goto(student_driver.url)
    yield lecturer_driver, student_driver
    assert not student_driver.collect_errors()
    student_driver.context.close()


def assert_streaming(student_driver):
    expect(student_driver.page.locator("#caption")).to_contain_text("lattice, live", timeout=30_000)
    frame_number = student_driver.page.get_by_test_id("lattice").get_attribute("data-frame")
    wait_for_canvas(student_driver.page, f"d.frame > {frame_number} + 5")


def test_room_keeps_streaming_after_reload_on_other_view(room_drivers):
    lecturer_driver, student_driver = room_drivers
    lecturer_driver.select_view("landscape", require_final=False).reload_page(require_final=False)
    assert_streaming(student_driver)
    lecturer_driver.select_tab("Kernels").reload_page()
    assert_streaming(student_driver)
    expect(lecturer_driver.page.locator(".room-button")).to_contain_text("Room · 1", timeout=30_000)


def test_caption_reports_paused_or_disconnected_lecturer(room_drivers):
    lecturer_driver, student_driver = room_drivers
    caption = student_driver.page.locator("#caption")
    click_button(lecturer_driver.page, "Pause")
    expect(caption).to_contain_text("paused")
    lecturer_driver.page.goto("about:blank")
    expect(caption).to_contain_text("not connected")


def test_room_reopens_at_same_url(room_drivers):
    lecturer_driver, student_driver = room_drivers
    lecturer_driver.page.click(".room-button")
    click_button(lecturer_driver.page, "Close the room")
    expect(student_driver.page.locator(".lattice-status")).not_to_be_empty()
    click_button(lecturer_driver.page, "Open a room")
    expect(lecturer_driver.page.locator(".room-content a")).to_have_attribute(
        "href", student_driver.url
    )
    assert_streaming(student_driver)


def test_duplicate_tab_takes_over_room_only_on_request(room_drivers):
    lecturer_driver, student_driver = room_drivers
    with lecturer_driver.page.expect_popup() as popup:  # copies sessionStorage, like Duplicate Tab
        lecturer_driver.page.evaluate("open('?size=32&temperature=2')")
    duplicate_page = popup.value
    expect(duplicate_page.get_by_role("alert")).to_contain_text("Another tab", timeout=30_000)
    expect(student_driver.page.locator("#temperature")).to_have_text("T = 0.9")
    click_button(duplicate_page, "Room")
    click_button(duplicate_page, "Use this tab instead")
    expect(student_driver.page.locator("#temperature")).to_have_text("T = 2", timeout=30_000)
    expect(lecturer_driver.page.get_by_role("alert")).to_contain_text("Another tab")
