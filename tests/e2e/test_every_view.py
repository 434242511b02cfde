import random

import pytest

from accessibility import find_serious_violations
from driver import PHONE
from gibbslab.app.engine import url_codec
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS

TAB_IDS_EXCEPT_START = [tab for tab in TABS if tab != "start"]  # Start scrolls; see test_start.py
NARROW_VIEWPORT = {"width": 360, "height": 740}
GET_OVERFLOW = """() => {
    const { scrollWidth, scrollHeight } = document.documentElement;
    return [scrollWidth - innerWidth, scrollHeight - innerHeight];
}"""


def move_main_control(driver, view):
    """Change the view's main control: move a slider to one end, or select another option."""
    control = driver.locate_control(view.slider)
    slider = control.locator("input[type=range]")
    if slider.count():
        driver.press_slider_key(
            view.slider, "End" if slider.input_value() == "0" else "Home", require_final=False
        )
    elif control.locator("select").count():
        control.locator("select").select_option(index=1)
    else:
        control.locator("[aria-pressed=false], [type=checkbox]").first.click()
    driver.wait_until_idle(require_final=False)


@pytest.mark.parametrize("tab", TAB_IDS_EXCEPT_START)
def test_views_fit_viewport_respond_to_slider_and_are_accessible(open_page, tab):
    driver = open_page(
        f"tab={tab}&theme={('light', 'dark')[TAB_IDS_EXCEPT_START.index(tab) % 2]}",
        require_final=False,
        viewport={"width": 1280, "height": 720},
        reduced_motion="reduce",
    )
    for view in TABS[tab].views:
        link = f"tab={tab}&view={view.id}"
        driver.page.evaluate("link => GibbsLab.page.openLink(link, 'all')", link)
        assert driver.wait_until_idle().view_path == f"{tab}/{view.id}"
        assert driver.page.evaluate(GET_OVERFLOW) == [0, 0], view.id
        assert not find_serious_violations(driver.page), view.id
        initial_screenshot = driver.take_screenshot()
        move_main_control(driver, view)
        assert driver.take_screenshot() != initial_screenshot, view.id
        assert driver.summary and not driver.alerts, view.id


def test_start_has_no_horizontal_overflow_at_360_px(open_page):
    driver = open_page(None, require_final=False, **PHONE | {"viewport": NARROW_VIEWPORT})
    assert driver.page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("tab", TAB_IDS_EXCEPT_START)
def test_first_pane_and_control_fit_phone_viewport(open_page, tab):
    driver = open_page(f"tab={tab}", require_final=False, reduced_motion="reduce", **PHONE)
    page, height = driver.page, PHONE["viewport"]["height"]

    def get_bottom(locator):
        return locator.evaluate("node => node.getBoundingClientRect().bottom + scrollY")

    assert get_bottom(page.locator("header").first) < height / 8
    for view in TABS[tab].views:
        driver.select_view(view.id, require_final=False)
        assert get_bottom(driver.locate_pane(view.default_panes[0])) <= height, view.id
        assert get_bottom(page.locator(".main-controls .control").first) <= height, view.id
        assert page.evaluate(GET_OVERFLOW)[1] <= height, view.id
        page.set_viewport_size(NARROW_VIEWPORT)
        page.wait_for_function("document.documentElement.scrollWidth === 360", timeout=10_000)
        page.set_viewport_size(PHONE["viewport"])


def test_views_export_as_offline_html_with_working_slider(open_page, tmp_path):
    """The site's tests replay the same recordings for every view."""
    driver = open_page("tab=sdm", viewport={"width": 900, "height": 720}, reduced_motion="reduce")
    requests = []
    driver.page.on("request", lambda request: requests.append(request.url))
    for tab, view in [(tab.id, tab.views[0]) for tab in TABS.values()]:
        path = tmp_path / f"{view.id}.html"
        app_state = url_codec.parse_url_strict(f"tab={tab}&view={view.id}", Context())
        path.write_bytes(export_view(app_state, "html").content)
        assert path.stat().st_size < 4e6
        driver.page.goto(path.as_uri())
        initial_screenshot = driver.wait_until_idle().take_screenshot()
        move_main_control(driver, view)
        assert driver.take_screenshot() != initial_screenshot, view.id
        assert not driver.collect_errors()
    assert [url for url in requests if not url.startswith(("data:", tmp_path.as_uri()))] == []


def perform_random_actions(driver, seed, action_count):
    """Perform random clicks, drags, tab switches and reloads, excluding downloads and dialogs."""
    rng, page = random.Random(seed), driver.page
    buttons = (
        "#scene :is(.control button, button.control, .flag input, .bridge, .round, .face, .word)"
    )
    for _ in range(action_count):
        selector_weights = {
            "[role=tab]": 1, "#views button": 2, ".more[aria-expanded=false]": 2, "#theme": 0.2,
            buttons: 5, "#scene [type=range]": 5, "#scene select": 2, ".handle": 2, "reload": 0.3,
        }  # fmt: skip
        selector = rng.choices(list(selector_weights), list(selector_weights.values()))[0]
        excluded_selector = '.upload *, [data-key^="do:download"], :disabled'
        candidates = (
            page.locator(selector)
            .and_(page.locator(f":not({excluded_selector})"))
            .filter(visible=True)
        )
        target = candidates.nth(rng.randrange(count)) if (count := candidates.count()) else None
        if selector == "reload":
            page.reload()
        elif target and selector.endswith("range]"):
            target.fill(
                str(
                    rng.choice(
                        [0, maximum := int(target.get_attribute("max")), rng.randint(0, maximum)]
                    )
                )
            )
        elif target and selector.endswith("select"):
            target.select_option(index=rng.randrange(target.locator("option").count()))
        elif target and selector == ".handle":
            target.press(
                rng.choice(["Shift+ArrowUp", "Shift+ArrowLeft", "Shift+ArrowRight", "Delete"])
            )
        elif target:
            target.evaluate("node => node.click()")
        driver.wait_until_idle(require_final=False)
        assert not driver.collect_errors(), page.url


def test_random_actions_cause_no_errors(open_page):
    perform_random_actions(open_page(require_final=False), seed=1, action_count=40)
