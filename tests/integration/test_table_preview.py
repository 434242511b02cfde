"""An uploaded table: its preview, corrections to its parsing, and export of the fitted curve."""

import base64
import csv
import io
import json
import zlib

import numpy as np
import pytest

from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.tabs.kernel.time_axis import TimeAxis
from gibbslab.core import nadaraya_watson, read_points
from pages import HeadlessPage
from workbooks import create_xlsx

MONTHLY_CSV = "Sales\nday,=total\n" + "".join(f"01/{m:02}/2020,{m % 5}\n" for m in range(1, 13))


def upload_table(content, name="mine.csv"):
    content = content.encode() if isinstance(content, str) else content
    return HeadlessPage("tab=kernel").upload_files("table", (name, content))


def get_about_text(page):
    return page.result.tables["about"]["text"][0]


def reload_page(page):
    context = Context(HostCapabilities(is_interactive=True))
    context.store.update(dict(page.context.store))
    return HeadlessPage(page.link, context)


def test_preview_shows_parse_status_of_each_line():
    rows = upload_table("Run 4\nt,v\n1,5\n2,oops\n3,-999\n4,6\nTotal,11\n").result.tables["rows"]
    assert rows["line"] == [1, 2, 3, 4, 5, 6, 7]
    assert rows["state"] == ["other"] * 2 + ["used", "incomplete", "incomplete", "used", "unticked"]
    assert rows["reason"] == ["", "", "", "no value for y", "missing-value code", "", "a total"]
    assert (rows["text"][0], rows["x"][2], rows["y"][5]) == ("Run 4", "1", "6")


def test_corrections_change_fit_and_survive_reload():
    page = upload_table("t,v\n0,0\n" + "".join(f"{i},{i % 3 + 6}\n" for i in range(1, 10)))
    page.send_pointer_event("rows", "start", index=3).send_pointer_event(
        "rows", "toggle", index=5
    ).set_values(missing="8")
    for current_page in (page, reload_page(page)):
        assert current_page.result.tables["cloud"]["x"].tolist() == [1, 4, 6, 7, 9]
        assert (
            "in 5 rows; 4 left out (missing-value code: 3, unticked: 1). A value of 8"
            in get_about_text(current_page)
        )
    page.send_pointer_event("rows", "toggle", index=5).set_values(missing="none").click_button(
        "start"
    )
    assert page.result.numbers["points"] == 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"missing": "lots"}, "must be a number"),
        ({"first_line": 99}, "from line 99 on"),
        ({"date_format": "dd"}, "must have codes"),
    ],
)
def test_invalid_correction_gives_notice_and_is_ignored(settings, message):
    result = upload_table(MONTHLY_CSV.replace("\n01/", "\n15/")).set_values(**settings).result
    assert message in result.notices[0]
    assert result.numbers["points"] == 12


def test_tap_selects_row_of_long_table():
    page = upload_table("".join(f"{i},{500 if i == 4000 else i % 7}.5\n" for i in range(9000)))
    rows = page.send_pointer_event("fit", "tap", x=3990, y=480).result.tables["rows"]
    assert rows["line"][rows["selected"].index(True)] == 4001
    assert len(rows["line"]) < 100
    assert (
        page.send_pointer_event("rows", "toggle", index=4001).result.tables["cloud"]["y"].max()
        == 6.5
    )


def test_switching_sheet_resets_columns():
    first = [["a", "b"], *([i, i * i] for i in range(5))]
    second = [["year", "c", "d"], *([2015, i, -i] for i in range(5))]
    page = upload_table(
        create_xlsx({"Notes": [["Read me"]], "One": first, "Two": second}), "book.xlsx"
    )
    assert "book.xlsx, sheet “One”: y is “b”" in get_about_text(page)
    page.send_pointer_event("rows", "toggle", index=2).set_values(sheet="3")
    assert not page.notices
    assert "sheet “Two”: y is “d” and x is “c”, in 5 rows" in get_about_text(reload_page(page))
    assert "Sheet “Notes”" in page.set_values(sheet="1").result.notices[0]


@pytest.mark.parametrize("view", ["fit", "error"])
def test_fit_is_deferred_until_ambiguities_are_resolved(view):
    rows = '03/04/2020,900\n04/04/2020,"1,100"\n05/04/2020,950\n'
    page = HeadlessPage(f"tab=kernel&view={view}").upload_files(
        "table", ("mine.csv", rows.encode())
    )
    for question, answer in [("fit several formats", "answer1"), ("could be 1100", "answer0")]:
        assert question in page.result.summary
        assert not page.result.numbers and "cloud" not in page.result.tables
        page.click_button(answer)
    cloud = reload_page(page).result.tables["cloud"]
    assert (np.diff(cloud["x"]).tolist(), cloud["y"].tolist()) == ([24, 24], [900, 1100, 950])


def test_answering_question_keeps_selected_columns():
    page = upload_table("a\tb\tc\td\n1\t5\t1,200\t7\n2\t6\t1,300\t9\n").set_values(y_column="3")
    assert "y is “c”" in get_about_text(page.click_button("answer0"))
    assert "y is “d”" in get_about_text(page.set_values(y_column="2"))


def test_custom_date_format_makes_text_column_usable_as_x():
    page = upload_table("stamp,v\n2020_032,4\n2020_040,6\n2020_050,5\n")
    assert "no known date format" in page.result.summary
    assert np.diff(page.set_values(date_format="%Y_%j").result.tables["cloud"]["x"]).tolist() == [
        8,
        10,
    ]


def test_switching_block_and_transposing_reset_columns():
    page = upload_table("t,a\n0,5\n1,6\n2,8\n\nsite,2001,2002,2003\nA,4,5,7\nB,1,3,2\n")
    assert "has 2 parts" in get_about_text(page.send_pointer_event("rows", "toggle", index=2))
    page.set_values(block="1").set_values(transposed=True)
    assert "y is “A” and x is “site”, in 3 rows; none" in get_about_text(reload_page(page))


@pytest.mark.parametrize(("separator", "steps"), [("/", [31, 29]), (".", [1, 1])])
def test_workbook_and_corrections_stored_by_release_still_load(separator, steps):
    rows = "".join(f"01{separator}0{n}{separator}2020\t{n}\t{n}.125\n" for n in (1, 2, 3, 4))
    text = json.dumps({"Log": f"day\ta\tb\n{rows}"}).encode()
    entry = {"text": np.frombuffer(zlib.compress(text), np.uint8), "size": len(text), "check": 1}
    context = Context(HostCapabilities(is_interactive=True))
    context.store.update({"kernel/table": entry | {"sheets": ["Log"], "found": "Log", "name": "b"}})
    page = HeadlessPage("tab=kernel&source=table&swap_dates=1&x_column=2&toggled=5", context)
    cloud, units_per_day = page.result.tables["cloud"], 24 if separator == "." else 1
    assert (np.diff(cloud["x"]) / units_per_day).tolist() == steps
    assert cloud["y"].tolist() == [1.125, 2.125, 3.125]


def test_dates_without_year_are_displayed_without_year():
    page = upload_table("day,v\nJan 05,1\nJan 25,3\nFeb 14,2\nApr 02,4\n")
    assert page.result.tables["rows"]["x"][1:3] == ["5 Jan", "25 Jan"]
    assert [*page.result.axes["fit.x"].ticks.values()] == ["Feb", "Mar", "Apr"]


def test_dates_set_axis_ticks_and_bandwidth_unit():
    page = upload_table(MONTHLY_CSV).click_button("answer1")
    assert page.reply["controls"]["bandwidth"]["unit"] == "days"
    assert page.result.axes["weights.x"].ticks[18262 + 182] == "Jul 2020"
    hourly_page = upload_table(
        "when,v\n2020-01-01 10:00,1\n2020-01-01 13:00,2\n2020-01-01 19:00,4\n"
    )
    assert hourly_page.reply["controls"]["bandwidth"]["unit"] == "hours"
    assert np.diff(hourly_page.result.tables["cloud"]["x"]) == pytest.approx([3, 6])


@pytest.mark.parametrize("has_date", [True, False])
def test_any_time_span_has_few_distinct_ticks_within_range(has_date):
    for days in np.geomspace(1e-4, 2e5 if has_date else 30, 60):
        axis, low = TimeAxis.from_column("date" if has_date else "time", days), 9000.3 * has_date
        span = low * axis.units_per_day, (low + days) * axis.units_per_day
        ticks = axis.compute_ticks(span)
        assert 1 <= len(ticks) <= 7, days
        assert all(span[0] - 1e-9 <= tick <= span[1] + 1e-9 for tick in ticks)
        assert len(set(ticks.values())) >= min(len(ticks), 2)


def test_long_time_axis_has_no_date_ticks():
    ticks = TimeAxis.from_column("time", 120).compute_ticks((0, 120))
    assert list(ticks.values())[:2] == ["00:00", "480:00"]


def test_exported_curve_has_column_names_and_round_trips():
    page = upload_table(MONTHLY_CSV).click_button("answer1").click_button("curve")
    name, content = page.reply["file"]
    csv_bytes = base64.b64decode(content["$array"])
    header, first_row, *_ = csv.reader(io.StringIO(csv_bytes.decode("utf-8-sig")))
    assert (name, header, first_row[0][:10]) == ("mine-curve.csv", ["day", "'=total"], "2020-01-01")
    x, y = read_points(csv_bytes)
    expected = nadaraya_watson(
        *read_points(MONTHLY_CSV.encode(), day_first=True), x, page.temperature
    )
    assert y == pytest.approx(expected, abs=1e-6)
    assert not page.send_message("refresh").reply["file"]
