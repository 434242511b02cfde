"""Browser tests of the Connections tab."""

from pytest import approx


def test_temperature_updates_all_panes_and_linked_tabs(open_page):
    driver = open_page("tab=kernel")
    initial_bandwidth = driver.get_value("bandwidth")
    driver.select_tab("Connections").toggle_details()
    panes = ("hopfield", "attention", "sdm", "kernel")
    initial_screenshots = [driver.take_screenshot(pane) for pane in panes]
    driver.set_value("temperature", 16)
    assert all(
        driver.take_screenshot(pane) != screenshot
        for pane, screenshot in zip(panes, initial_screenshots, strict=True)
    )
    driver.page.wait_for_function(
        "document.querySelector('[data-testid=lattice]').dataset.frame > 2"
    )
    assert driver.select_tab("Kernels").get_value("bandwidth") == approx(
        4 * initial_bandwidth, rel=1e-4
    )


def test_click_flips_site_and_drag_moves_training_target(open_page):
    driver = open_page("tab=connections&view=network")
    initial_screenshot = driver.take_screenshot("network")
    driver.locate_pane("gas").locator(".tap").click(position={"x": 25, "y": 25})
    assert list(driver.wait_until_idle().get_value("flipped")) == [0]
    assert driver.take_screenshot("network") != initial_screenshot
    driver.select_view("training")
    assert driver.drag_handle("targets", 0, 70).get_value("targets")[0] != 20


def test_stretch_updates_neighbours_and_click_selects_letter(open_page):
    driver = open_page("tab=connections&view=linear")
    initial_screenshot = driver.take_screenshot("neighbours")
    assert "second half stretched" in driver.press_slider_key("stretch", "Home").summary
    assert driver.take_screenshot("neighbours") != initial_screenshot
    tap_area = driver.locate_pane("recall").locator(".tap")
    tap_area.click(position={"x": tap_area.bounding_box()["width"] - 20, "y": 50})
    assert driver.wait_until_idle().get_value("letter") == "P"
