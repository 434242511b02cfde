import io

from PIL import Image

from driver import PHONE
from gibbslab.app.datasets import pictures


def click_action(driver, action):
    driver.locate_control(f"do:{action}").click()
    driver.wait_until_idle()


def test_balls_radius_and_geometry_views_respond_to_input(open_page):
    driver = open_page("tab=sdm")
    assert "β = 14.41" in driver.summary
    assert "schematic" in driver.locate_pane("circles").inner_text()
    initial_screenshot = driver.take_screenshot("circles")
    driver.drag_handle("cue", 40)
    assert driver.get_value("distance") > 8
    assert driver.take_screenshot("circles") != initial_screenshot
    driver.set_value("distance", 22)
    assert "705,432, or" in driver.summary
    driver.toggle_details()
    driver.drag_handle("edges", 250, index=1)
    assert "From t = 0 to 22" in driver.summary

    click_action(driver, "kanerva")
    assert "β = 5.95" in driver.summary
    assert "298 digits" in driver.locate_pane("digits").inner_text()
    driver.select_view("radius")
    assert all(radius in driver.summary for radius in ("444", "447", "448"))
    driver.drag_handle("at_beta", 40)
    assert driver.get_value("radius") < 440

    driver.select_view("geometry")
    initial_screenshot = driver.take_screenshot("cube")
    click_action(driver, "cube")
    assert "Every address: 4 bits" in driver.locate_pane("cube").inner_text()
    assert driver.take_screenshot("cube") != initial_screenshot
    assert driver.alerts == []


def test_memory_view_writes_and_reads_patterns(open_page):
    driver = open_page("tab=sdm&view=memory&hard=100000")
    driver.set_value("set", "letters")
    driver.locate_pane("gallery").get_by_role("button", name="E", exact=True).click()
    assert "All three reads give “E” exactly" in driver.wait_until_idle().summary

    initial_screenshot = driver.take_screenshot("outputs")
    driver.press_slider_key("read_radius", "End")
    assert "Only the real read" in driver.summary
    assert driver.take_screenshot("outputs") != initial_screenshot
    click_action(driver, "rewrite")
    assert "too many locations" in driver.alerts[0]

    driver.set_value("read_radius", 450)
    file = io.BytesIO()
    Image.fromarray(pictures.load_builtin_pictures("photos").pixels[1]).save(file, "png")
    upload = {"name": "<b>cat.png", "mimeType": "image/png", "buffer": file.getvalue()}
    driver.locate_control("do:add").locator("input[type=file]").set_input_files(upload)
    driver.page.get_by_text("“<b>cat.png” exactly").first.wait_for()


def test_keeler_view_switches_work_on_phone(open_page):
    driver = open_page("tab=sdm&view=keeler", **PHONE)
    assert "differ in" in driver.summary
    assert "Nothing is stored" in driver.set_value("point_write", True).summary
    driver.set_value("at_patterns", True).set_value("signed_read", True)
    assert "the outputs agree" in driver.summary
    assert driver.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_all_four_output_captions_are_visible_on_phone(open_page):
    outputs_pane = open_page("tab=sdm&view=memory&hard=1000", **PHONE).locate_pane("outputs")
    assert outputs_pane.locator(".caption").count() == 4
    assert outputs_pane.locator(".gallery").evaluate("g => g.scrollHeight - g.clientHeight") == 0
