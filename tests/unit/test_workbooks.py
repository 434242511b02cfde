import datetime
import io
import sys

import openpyxl
import pytest

from gibbslab.core import read_points, read_table
from gibbslab.core.errors import UserInputError
from workbooks import create_ods, create_xls, create_xlsx

SHEETS = {
    "Notes": [["Made up for this test"]],
    "Empty": [],
    "Doses": [[], ["Trial\n4"], ["dose", "effect"], [1, 1.234], [2, 2.5], [3, 1020], [4, 1e-7]],
    "Days": [["day", "rate"], *([datetime.date(2020, 1, d), d / 2] for d in (1, 2, 5))],
}


@pytest.mark.parametrize("write_workbook", [create_xlsx, create_xls, create_ods])
def test_reads_first_table_or_named_sheet_in_each_format(write_workbook):
    table = read_table(write_workbook(SHEETS))
    assert (table.sheet, table.names) == ("Doses", ("dose", "effect"))
    assert table.columns.tolist() == [[1, 2, 3, 4], [1.234, 2.5, 1020, 1e-7]]
    assert table.lines.tolist() == [4, 5, 6, 7]
    days = read_table(write_workbook(SHEETS), sheet="Days").columns
    assert days.tolist() == [[18262, 18263, 18266], [0.5, 1, 2.5]]
    with pytest.raises(UserInputError, match="sheet must be one of 'Notes'"):
        read_table(write_workbook(SHEETS), sheet="Other")


def test_merged_cells_are_filled_and_hidden_column_is_not_default():
    rows = [["Trial"], ["id", "dose", "effect"], [9, 1, 5], [4, None, 6], [7, 2, 8], [3, None, 9]]
    workbook = openpyxl.load_workbook(io.BytesIO(create_xlsx({"A": rows})))
    workbook.active.column_dimensions["A"].hidden = True
    for cell_range in ("A1:C1", "B3:B4", "B5:B6"):
        workbook.active.merge_cells(cell_range)
    workbook.save(file := io.BytesIO())
    table = read_table(file.getvalue())
    assert table.names == ("id", "dose", "effect")
    assert [values.tolist() for values in table.points()] == [[1, 1, 2, 2], [5, 6, 8, 9]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([199901, 199902, 200003], [199901, 199902, 200003]),
        ([2.125, 900, 1.25], [2.125, 900, 1.25]),
        ([1, "2,5", 3], [1, 2.5, 3]),
        (
            [datetime.time(12), datetime.time(18), datetime.datetime(1900, 1, 1, 6)],
            [0.5, 0.75, 1.25],
        ),
        ([datetime.timedelta(hours=hours) for hours in (12, 24, 36)], [0.5, 1, 1.5]),
        ([datetime.date(1970, 1, 2), "1970-01-03", datetime.date(1970, 2, 1)], [1, 2, 31]),
    ],
)
def test_cell_types_are_preserved(cells, expected):
    rows = [["x", "y"], *([cell, index] for index, cell in enumerate(cells))]
    assert read_points(create_xlsx({"A": rows}))[0] == pytest.approx(expected)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds the reader's memory")
def test_rejects_stray_distant_cell_within_memory_limit():
    with pytest.raises(UserInputError, match="stray cell"):
        read_table(create_xlsx({"Far": [[1, 2], *[[]] * 99_999, {500: 3}]}))
