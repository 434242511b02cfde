"""Browser history, lesson scenes and the persistence of settings."""

import pytest
from playwright.sync_api import expect

from driver import FAIL_STORAGE_WRITES
from workbooks import create_xlsx


def test_back_restores_state_across_bridges_views_and_tabs(open_page):
    owner_driver = open_page("temperature=0.45&size=32")
    owner_driver.select_tab("Hopfield").set_value("noise", 0.1).select_view(
        "crosstalk"
    ).select_view("recall")
    owner_driver.page.locator(".bridge", has_text="SDM").click()
    bridged_summary = owner_driver.wait_until_idle().summary
    assert (owner_driver.navigate_history(-1).view_path, owner_driver.get_value("noise")) == (
        "hopfield/recall",
        0.1,
    )
    assert owner_driver.navigate_history(-1).view_path == "hopfield/crosstalk"
    assert (owner_driver.navigate_history(-2).view_path, owner_driver.get_value("temperature")) == (
        "lattice/live",
        0.45,
    )
    assert owner_driver.navigate_history(4).summary == bridged_summary
    recipient_driver = open_page(owner_driver.page.url.partition("?")[2])
    assert (recipient_driver.summary, recipient_driver.alerts) == (bridged_summary, [])


def test_iframe_navigation_adds_no_history_entry(open_page, server, tmp_path):
    html_path = tmp_path / "post.html"
    html_path.write_text(
        f'<iframe src="{server.url}?tab=kernel" width="1200" height="700"></iframe>'
    )
    page = open_page("tab=kernel").page
    page.goto(html_path.as_uri())
    history_length, frame = page.evaluate("history.length"), page.frame_locator("iframe")
    frame.locator("#views [data-view=circle]").click()
    frame.locator('[data-handle="long"]').wait_for()
    assert page.evaluate("history.length") == history_length


def test_scene_changes_only_its_tab_and_is_undoable(open_page):
    driver = open_page("size=32&seed=7&kernel.count=9")
    driver.start_tour()
    expect(driver.page.locator("#undo")).to_contain_text("replaced what you had set in Lattice")
    assert driver.wait_until_idle().get_value("seed") != 7
    assert "kernel.count=9" in driver.page.url
    assert driver.click_button("Undo").get_value("seed") == 7
    expect(driver.page.locator("#lesson")).to_be_hidden()


def test_back_exits_scene_and_reload_restores_its_stage(open_page):
    driver = open_page("tab=kernel&count=9")
    page = driver.page
    driver.start_tour()
    for _ in range(2):
        page.click("#forward")
    run_temperature = driver.wait_until_idle().get_value("temperature")
    assert driver.reload_page().get_value("temperature") == run_temperature
    expect(page.locator("#lesson .claims")).to_be_visible()
    page.click("#forward")
    expect(page.locator("#lesson")).to_contain_text("2 of")
    driver.wait_until_idle(require_final=False).navigate_history(-1)
    expect(page.locator("#lesson .claims")).to_be_visible()
    assert (driver.navigate_history(-1).view_path, driver.get_value("count")) == ("kernel/fit", 9)
    expect(page.locator("#lesson")).to_be_hidden()


def test_temperature_persists_and_linked_change_is_labelled(open_page):
    driver = open_page("size=32")
    initial_temperature = driver.get_value("temperature")
    driver.set_value("geometry", "triangular").select_tab("Hopfield")
    assert "followed" not in driver.locate_control("beta").inner_text()
    assert driver.select_tab("Lattice").get_value("temperature") == initial_temperature
    assert driver.set_value("temperature", "0,5").get_value("temperature") == pytest.approx(0.5)
    assert "followed Lattice" in driver.select_tab("Hopfield").locate_control("beta").inner_text()


def test_more_button_lists_active_setting(open_page):
    driver = open_page("tab=hopfield&view=capacity", require_final=False)
    driver.set_value("temperature", 1.5, require_final=False).select_view("recall")
    assert driver.summary.startswith("The network recalls “coffee”.")
    assert driver.page.inner_text(".more") == "More"
    assert "T = 1.5" in driver.set_value("temperature", 1.5).page.inner_text(".more")


def test_reloaded_lesson_offers_no_undo_for_scene_settings(open_page):
    driver = open_page("lesson=gas").reload_page()
    driver.page.get_by_role("button", name="Skip to the next scene").click()
    assert driver.wait_until_idle().get_value("coupling") == 1
    assert not driver.page.locator("#undo").count()


def test_double_click_in_dialog_does_not_reach_figure(open_page):
    driver = open_page("tab=hopfield&panes=cue")
    driver.page.click("#lessons")
    driver.page.locator("[data-lesson=gas] > .onward").dblclick(position={"x": 30, "y": 8})
    expect(driver.page.locator("#lesson")).to_be_visible()
    assert "cue=brush" not in driver.wait_until_idle().page.url


def test_arrow_key_steps_from_unacknowledged_typed_value(open_page):
    driver = open_page("tab=sdm&view=balls&radius=11")
    driver.locate_control("radius").evaluate("""control => {
        const [input, range] = [".value", "[type=range]"].map((css) => control.querySelector(css));
        input.value = "20";
        input.dispatchEvent(new Event("change"));
        range.stepUp();
        range.dispatchEvent(new Event("input"));
    }""")
    assert driver.wait_until_idle().get_value("radius") == 21


def test_back_and_reload_restore_article_scroll_position(open_page):
    driver = open_page(None)
    button = driver.page.get_by_role("button", name="More in the Kernels tab")
    button.scroll_into_view_if_needed()
    driver.page.wait_for_selector(".step:nth-of-type(5) [data-results]")
    expected_y = button.bounding_box()["y"]
    assert driver.page.evaluate("scrollY") > 2000
    button.click()
    assert driver.wait_until_idle().page.evaluate("scrollY") == 0
    for navigate in lambda: driver.navigate_history(-1), driver.reload_page:
        navigate()
        expect(button).to_be_in_viewport()
        assert button.bounding_box()["y"] == pytest.approx(expected_y, abs=30)


def test_undo_restores_table_after_sheet_change(open_page):
    driver = open_page("tab=kernel").upload_files("table", ("a.csv", b"x,y\n1,2\n2,3\n3,5\n4,4\n"))
    driver.page.get_by_role("checkbox", name="Use line 3").click()
    workbook = create_xlsx({name: [[x, x**2] for x in range(6)] for name in ("First", "Second")})
    driver.wait_until_idle().upload_files("table", ("b.xlsx", workbook))
    expect(driver.locate_pane("about")).to_contain_text("b.xlsx")
    driver.set_value("sheet", "2").click_button("Undo")
    expect(driver.locate_pane("about")).to_contain_text("a.csv: y is “y” and x is “x”, in 3 rows")
    driver.click_button("Undo")
    expect(driver.locate_pane("about")).to_contain_text("b.xlsx, sheet “Second”")
    assert not driver.alerts


def test_full_storage_shows_notice_and_keeps_answers_in_memory(open_page):
    page = open_page("lesson=gas").page
    page.evaluate(FAIL_STORAGE_WRITES)
    page.locator("[data-choice='1'] > button").click()
    expect(page.get_by_role("alert")).to_contain_text("would lose your answers")
    page.click("#forward")
    expect(page.locator("[data-choice='1'] > button")).to_have_attribute("aria-pressed", "true")


def test_closed_plots_are_immediately_garbage_collectable(open_page):
    driver = open_page("tab=kernel")
    # V8 keeps the first instance of each class alive, so only later plots are observed.
    driver.select_view("circle").select_view("fit").set_value("bandwidth", 0.2)
    plot_expression = 'GibbsLab.page.figure.stage.panes.get("fit").drawing.document'
    driver.page.evaluate(f"void (window.closedPlot = new WeakRef({plot_expression}))")
    driver.select_view("circle").select_view("error").page.request_gc()
    assert driver.page.evaluate("closedPlot.deref() === undefined")
