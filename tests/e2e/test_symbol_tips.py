"""Symbol tooltips with mouse, touch and keyboard input, in every host."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from driver import PHONE
from gibbslab.app.engine import url_codec
from gibbslab.app.export import export_view
from gibbslab.app.state.context import Context
from notebook_hosts import serve_panel_app

FIT_LINK = "tab=kernel&view=fit"
REDUCED_MOTION = {"reduced_motion": "reduce", "viewport": {"width": 1280, "height": 720}}


def find_symbol(root, parent_selector, text):
    return root.locator(f"{parent_selector} [data-symbol]").get_by_text(text, exact=True).first


def scroll_and_get_centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_hover_shows_tooltip_and_click_pins_it(open_page):
    page = open_page(FIT_LINK).page
    tooltip, symbol_centre = (
        page.locator(".tip"),
        scroll_and_get_centre(find_symbol(page, ".equation", "i")),
    )
    page.mouse.move(*symbol_centre)
    expect(tooltip).to_contain_text("Index of a point")
    page.mouse.move(5, 5)
    expect(tooltip).to_be_hidden()
    page.mouse.click(*symbol_centre)
    page.mouse.move(5, 5)
    expect(tooltip).to_be_visible()
    page.keyboard.press("Escape")
    expect(tooltip).to_be_hidden()


def test_subscript_has_own_tooltip_and_click_changes_no_setting(open_page):
    page = open_page("tab=lattice&panes=all", require_final=False, **REDUCED_MOTION).page
    for text, name in {"g": "Linked coldness", "c": "Critical temperature"}.items():
        page.mouse.click(*scroll_and_get_centre(find_symbol(page, ".link", text)))
        expect(page.locator(".tip")).to_contain_text(name)
    expect(page.get_by_role("switch", name="Link this temperature")).to_be_checked()
    page.locator(".lattice-readings b").click(position={"x": 60, "y": 8})  # on its ρ
    expect(page.locator(".tip")).to_contain_text("Density")
    page.keyboard.press("Escape")
    page.mouse.click(*scroll_and_get_centre(page.locator("[data-pane=potential] .on-canvas").first))
    expect(page.locator(".tip")).to_contain_text("Density")


def test_arrow_keys_reach_all_symbols_from_one_tab_stop(open_page):
    page = open_page(FIT_LINK).page
    tooltip, explain_button = (
        page.locator("[aria-live] > .tip"),
        page.get_by_label("Explain the symbols"),
    )
    explain_button.press("Enter")
    symbol_names = tooltip.locator("b").all_inner_texts()
    assert {"Estimate", "Bandwidth", "Query"} <= set(symbol_names)
    assert not Axe().run(page, context=".tips").response["violations"]
    page.keyboard.press("Tab")  # focus the list, which may be scrollable
    page.keyboard.press("Escape")
    expect(explain_button).to_be_focused()
    visited_names = set()
    for _ in symbol_names:
        page.keyboard.press("ArrowRight")
        visited_names.add(tooltip.locator("b").inner_text())
    assert visited_names == set(symbol_names)
    page.keyboard.press("Tab")
    expect(tooltip).to_be_hidden()
    assert not page.locator(".equation :focus").count()


def test_tap_shows_tooltip_within_viewport(open_page):
    page = open_page(FIT_LINK, **PHONE).page
    tooltip = page.locator(".tip")
    targets = page.locator("[data-pane=fit] .on-canvas").all()[:2]  # the axis labels
    targets += page.locator(":is(.equation, .top) [data-symbol]:visible, .ask").all()
    assert len(targets) > 10
    for target in targets:
        page.touchscreen.tap(*scroll_and_get_centre(target))
        box = tooltip.bounding_box()
        assert 0 <= box["x"] <= 390 - box["width"] and 0 <= box["y"] <= 844 - box["height"]
    tooltip.tap()  # the list of all symbols
    expect(tooltip).to_be_hidden()
    page.touchscreen.tap(*scroll_and_get_centre(targets[0]))
    expect(tooltip).to_be_visible()
    page.locator("#question").tap()
    expect(tooltip).to_be_hidden()
    expect(page.get_by_role("switch", name="Link this temperature")).to_be_checked()


@pytest.mark.parametrize("caption", ["", "#caption=Move+it."])
def test_exported_html_shows_symbol_tooltips(open_page, tmp_path, caption):
    path = tmp_path / "fit.html"
    path.write_bytes(
        export_view(url_codec.parse_url_strict(FIT_LINK + caption, Context()), "html").content
    )
    driver = open_page(FIT_LINK)
    driver.page.goto(path.as_uri())
    page = driver.wait_until_idle().page
    page.mouse.click(*scroll_and_get_centre(find_symbol(page, ".label", "h")))
    expect(page.locator(".tip")).to_contain_text("Bandwidth")
    page.get_by_label("Explain the symbols").press("Enter")
    expect(page.locator(".tip")).to_contain_text("Position")


def test_each_shadow_root_figure_shows_own_tooltips(browser, tmp_path):
    (tmp_path / "two.py").write_text(
        "import panel as pn, gibbslab\n"
        f"pn.Column(gibbslab.show('{FIT_LINK}'), gibbslab.show('tab=sdm', theme='dark')).servable()"
    )
    with serve_panel_app(tmp_path / "two.py") as url, browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{url}two")
        figures = [page.locator(".gibbslab").nth(i) for i in range(2)]
        for figure in figures:
            figure.locator(".equation [data-symbol]").first.wait_for()
        for figure, expected_text in zip(
            figures, ["a narrow kernel", "a smaller radius"], strict=True
        ):
            page.mouse.click(*scroll_and_get_centre(find_symbol(figure, ".equation", "β")))
            expect(figure.locator(".tip")).to_contain_text(expected_text)
            expect(figure.locator(".tip")).to_be_in_viewport(ratio=1)
        expect(figures[0].locator(".tip")).to_be_hidden()
