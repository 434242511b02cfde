from pytest import approx

from driver import PHONE

IS_DENSITY_ABOVE = """([threshold]) => {
  const match = document.querySelector('[data-pane=lattice]').innerText.match(/ρ = ([\\d.]+)/);
  return match && Number(match[1]) > threshold;
}"""


def test_phase_diagram_click_sets_temperature_and_mu(open_page):
    driver = open_page("tab=lattice&view=phases&size=64&temperature=1&mu=-3", require_final=False)
    tap_area = driver.locate_pane("simulated").locator(".tap")
    box = tap_area.bounding_box()
    tap_area.click(position={"x": box["width"] / 3, "y": box["height"] / 8})
    driver.page.wait_for_function(IS_DENSITY_ABOVE, arg=[0.95])
    driver.wait_until_idle()
    assert (driver.get_value("temperature"), driver.get_value("mu")) == approx(
        (0.5, -1.25), abs=0.05
    )
    assert "liquid is stable" in driver.summary


def test_landscape_responds_to_controls_on_phone(open_page):
    driver = open_page("tab=lattice&view=landscape", **PHONE)
    wells_screenshot, factors_screenshot = (
        driver.take_screenshot("wells"),
        driver.take_screenshot("factors"),
    )
    assert "wells at" in driver.summary
    assert driver.set_value("box", 24).take_screenshot("factors") != factors_screenshot
    assert (
        driver.press_slider_key("temperature", "End").take_screenshot("wells") != wells_screenshot
    )
    assert "one well" in driver.summary


def test_pair_correlation_tracks_live_lattice(open_page):
    driver = open_page("view=criticality&size=128&temperature=1.5&panes=all", require_final=False)
    assert "sites are alike" not in driver.summary
    driver.set_value("temperature", 0.6, require_final=False)
    driver.page.locator(".sentence", has_text="sites are alike").wait_for()
