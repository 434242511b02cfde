"""Browser tests of the Kernels tab."""

import pytest

from workbooks import create_xlsx


def upload_csv(driver, text):
    file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": text.encode()}
    driver.locate_control("do:table").locator("input").set_input_files(file)
    return driver.wait_until_idle()


def test_points_are_dragged_added_and_removed(open_page):
    driver = open_page("tab=kernel&count=5")
    handles, initial_screenshot = (
        driver.page.locator('[data-handle="points"]'),
        driver.take_screenshot("map"),
    )
    driver.drag_handle("points", -60, 30)
    assert driver.get_value("moved")[0] == 0
    assert driver.take_screenshot("map") != initial_screenshot
    driver.locate_pane("fit").locator(".tap").click(position={"x": 40, "y": 8})
    driver.wait_until_idle()
    assert handles.count() == 6
    handles.nth(1).press("Delete")
    assert "All 5 points" in driver.wait_until_idle().summary
    assert driver.drag_handle("query", -150, 0).get_value("query") < 0.5


def test_query_is_draggable_with_details_collapsed(open_page):
    driver = open_page("tab=kernel")
    assert driver.page.locator(".is-plot").count() == 1
    assert driver.drag_handle("grip", -300).get_value("query") < 0.4
    assert not driver.get_value("moved")


def test_table_persists_after_invalid_upload_and_reload(open_page):
    driver = open_page("tab=kernel")
    rows = "".join(f"{i},5;{i % 7};{-i}\r\n" for i in range(30))
    upload_csv(driver, f"\ufeffRun 4\r\n\r\n<b>time</b>;b;c\r\n{rows}9;;\r\n")
    assert "x is “<b>time</b>”, in 30 rows; 1 left out" in driver.locate_pane("about").inner_text()
    driver.set_value("y_column", "2")
    upload_csv(driver, "day,y\nMonday,1\nTuesday,2\n")
    assert "Only column 2 holds numbers" in driver.alerts[0]
    bandwidth = driver.get_value("bandwidth")
    driver.page.wait_for_url(lambda url: "y_column=2" in url)
    driver.page.reload()
    assert "y is “c”" in driver.wait_until_idle().locate_pane("about").inner_text()
    assert driver.get_value("bandwidth") == pytest.approx(bandwidth)


def test_workbook_preview_excludes_rows_and_curve_exports_as_csv(open_page):
    rows = [["<i>Trial</i>"], ["dose", "effect"], *([i, 90 if i == 4 else i / 2] for i in range(9))]
    driver = (
        open_page("tab=kernel")
        .upload_files("table", ("book.xlsx", create_xlsx({"A": rows})))
        .wait_until_idle()
    )
    assert "<i>Trial</i>" in driver.locate_pane("rows").inner_text()
    driver.page.get_by_label("Use line 7").click()
    driver.wait_until_idle().click_button("Start the data at line 4")
    driver.page.wait_for_url(lambda url: "first_line=4" in url)
    assert "in 7 rows; 1 left out" in driver.reload_page().locate_pane("about").inner_text()
    assert not driver.page.get_by_label("Use line 7").is_checked()
    with driver.page.expect_download() as download:
        driver.click_button("Save the curve")
    header, *curve_rows = download.value.path().read_text("utf-8-sig").split()
    assert (download.value.suggested_filename, header) == ("book-curve.csv", "dose,effect")
    assert max(float(row.split(",")[1]) for row in curve_rows) <= 4


def test_longer_key_makes_attention_differ_from_regression(open_page):
    driver = open_page("tab=kernel&view=circle")
    assert "exactly the same" in driver.summary
    assert "longer" in driver.drag_handle("long", 40, -35).summary


def test_ambiguous_table_is_fitted_only_after_format_selection(open_page):
    driver = open_page("tab=kernel")
    upload_csv(
        driver, "lap,heat\n0:30,80\n1:00,78\n1:30,oops\n2:00,75\n\nstep,volts\n1,5\n2,7\n3,6\n"
    )
    assert "fit several formats" in driver.reload_page().summary
    assert not driver.page.locator(".is-plot:visible").count()
    driver.click_button("Minutes, seconds")
    assert "00:00:30" in driver.locate_pane("rows").inner_text()
    assert "Left out: no value for y" in driver.locate_pane("rows").inner_text()
    assert "y is “volts”" in driver.set_value("block", "1").locate_pane("about").inner_text()
    assert driver.alerts == []


def test_double_click_answers_only_one_format_prompt(open_page):
    driver = open_page("tab=kernel")
    upload_csv(driver, '03/04/2020,900\n04/04/2020,"1,100"\n05/04/2020,950\n')
    driver.page.get_by_role("button", name="Day, month, year").dblclick(delay=100)
    assert "could be 1100" in driver.wait_until_idle().summary
    assert driver.get_value("decimal") == "auto"
