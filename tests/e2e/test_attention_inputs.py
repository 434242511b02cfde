"""Photos, head scans, right-to-left text and long text in the Attention tab."""

import pytest
from playwright.sync_api import expect

from driver import PHONE

GET_WORD_POSITIONS = (
    "chips => chips.map((chip) => [chip.textContent, chip.offsetLeft, chip.offsetTop])"
)


def test_tapping_a_patch_on_a_phone_survives_a_reload(open_page):
    driver = open_page("tab=attention", **PHONE)
    assert driver.page.locator("#views").bounding_box()["height"] < 50  # one row
    driver.click_button("See it on a photo")
    pane = driver.locate_pane("photo")
    pane.locator(".tap").tap(position={"x": 170, "y": 300})
    expect(pane.locator(".title")).to_contain_text("“r1")
    query = driver.get_value("query")
    assert query > 200
    driver.reload_page()
    assert driver.get_value("query") == query and "recording" in driver.summary


def test_selecting_a_head_on_the_recorded_scan(open_page):
    driver = open_page("tab=attention&view=rerun")
    driver.set_value("task", "ioi")
    assert "4 selected heads" in driver.summary
    driver.click_button("Select none")
    assert "Select heads" in driver.summary
    driver.locate_pane("scan").locator(".tap").click(position={"x": 5, "y": 5})
    driver.wait_until_idle(require_final=False)
    assert list(driver.get_value("selected")) == [0, 0]


@pytest.mark.model
def test_right_to_left_text_reads_in_its_own_order(open_page):
    driver = open_page("tab=attention&merge=1&special=0")
    driver.set_value("text", "שלום big cat עולם")
    chips = driver.locate_pane("words").locator(".word").evaluate_all(GET_WORD_POSITIONS)
    assert [chip[0] for chip in sorted(chips, key=lambda chip: chip[1])] == [
        "עולם",
        "big",
        "cat",
        "שלום",
    ]


def test_long_text_uses_the_free_height_of_its_column(open_page):
    driver = open_page("tab=attention&example=passage")
    assert driver.locate_pane("words").locator(".scroller").bounding_box()["height"] > 160
