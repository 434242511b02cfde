"""Helpers for the browser tests of the live lattice's canvas."""

import numpy as np

REDUCED_MOTION = {"reduced_motion": "reduce", "viewport": {"width": 1280, "height": 720}}
CANVAS = "document.querySelector('[data-testid=lattice]')"
# A pixel is occupied if it has the particle colour, which has little red in the light theme.
SITES = f"""(() => {{
  const c = {CANVAS}, {{ data }} = c.getContext("2d").getImageData(0, 0, c.width, c.height);
  return Array.from({{ length: c.height }}, (_, y) =>
    Array.from({{ length: c.width }}, (_, x) => +(data[4 * (y * c.width + x)] < 100)).join(""));
}})()"""


def wait_for_canvas(page, condition):
    """Wait for `condition`, a JavaScript expression in `d`, the canvas's data attributes."""
    page.wait_for_function(f"() => {{ const d = {CANVAS}?.dataset ?? {{}}; return {condition} }}")


def read_occupancy(page):
    return np.array([[int(site) for site in row] for row in page.evaluate(SITES)])


def wait_for_occupancy(page, expected):
    """Wait until the canvas's occupancy equals `expected`."""
    rows = ["".join(map(str, row)) for row in expected]
    page.wait_for_function(f"rows => {CANVAS} && String({SITES}) === String(rows)", arg=rows)


def get_table(page, table):
    return page.evaluate(f"GibbsLab.page.figure.stage.tables['{table}']")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_room(page):
    click_button(page, "Room")
    click_button(page, "Open a room")
    return page.locator(".room-content a").get_attribute("href")
