import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gibbslab.core import nadaraya_watson, read_points, read_table
from gibbslab.core.errors import UserInputError

EPOCH = datetime.datetime(1970, 1, 1)
DAY = datetime.timedelta(1)
DATETIMES = [datetime.datetime(2015, 11, 1), datetime.datetime(2016, 1, 1)]
DATETIMES += [datetime.datetime(2016, 4, 1), datetime.datetime(2016, 10, 1)]


def read_date_column(cells, separator=";", **options):
    rows = "".join(f"{cell}{separator}{i}.5\n" for i, cell in enumerate(cells))
    return read_table(f"when{separator}y\n{rows}".encode(), **options)


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%Y%m",
        "%Y-%m",
        "%YM%m",
        "%Y.%m",
        "%m.%Y",
        "%m/%Y",
        "%b %Y",
        "%b-%y",
        "%Y %b",
        "%d-%b-%y",
        "%d %B %Y",
        "%B %d, %Y",
        "%d.%m.%Y",
        "%A, %B %d, %Y",
        "%a %d %b %Y",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_date_formats_parse_to_same_days(date_format):
    table = read_date_column(timestamp.strftime(date_format) for timestamp in DATETIMES)
    assert table.points()[0].tolist() == [(timestamp - EPOCH).days for timestamp in DATETIMES]
    assert [table.kinds[index] for index in table.default_columns] == ["date", "number"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(
        st.datetimes(datetime.datetime(1800, 1, 1), datetime.datetime(2200, 1, 1)), min_size=2
    ),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%Y-%m-%d;%H:%M:%S.%f"]),
)
def test_timestamps_match_standard_library(timestamps, date_format):
    rows = "".join(
        f"{timestamp.strftime(date_format)};{i}.5\n" for i, timestamp in enumerate(timestamps)
    )
    days = read_table(rows.encode(), day_first=False).columns[0]
    assert days == pytest.approx(
        [(timestamp - EPOCH) / DAY for timestamp in timestamps], abs=1e-9, rel=0
    )


def test_parses_quarters_time_zones_and_midnight_rollover():
    assert np.diff(read_date_column(["2020-Q1", "2020Q2", "Q3 2020"]).columns[0]).tolist() == [
        91,
        91,
    ]
    zoned_days = read_date_column(["2020-03-29T01:30+01:00", "2020-03-29T03:30+02:00"]).columns[0]
    assert 24 * np.diff(zoned_days) == pytest.approx(1)
    overnight_table = read_date_column(["22:00", "23:30", "01:00"], ",")
    assert (overnight_table.kinds[0], (24 * overnight_table.columns[0]).tolist()) == (
        "time",
        [22, 23.5, 25],
    )


def read_dates(text, **options):
    return read_points(text.encode(), **options)[0].astype("M8[D]").astype(str).tolist()


def test_leading_date_is_default_x_and_numeric_columns_come_first():
    table = read_table(b"day,a,b\n2020-01-01,1,5\n2020-01-02,2,7\n")
    assert (table.names, table.default_columns) == (("a", "b", "day"), (2, 0))
    assert read_table(b"a,b,day\n3,5,2020-01-01\n2,7,2020-01-02\n").default_columns == (0, 1)


@pytest.mark.parametrize(
    "text",
    [
        "year,month,day,v\n2019,11,1,5\n2019,12,1,7\n2020,1,1,6\n",
        "Month,Year,v\nNov,2019,5\nDec,2019,7\nJan,2020,6\n",
        "Jahr;Monat;v\n2019;November;5\n;Dezember;7\n2020;Januar;6\n",
        "Year,Period,v\n2019,M11,5\n2019,M12,7\n2019,M13,9\n2020,M01,6\n",
        "YEAR,DOY,v\n2019,305,5\n2019,335,7\n2020,1,6\n",
        ",,v\n2019,November,5\n2019,December,7\n2020,January,6\n",
        "2019 11 2019.875 5\n2019 12 2019.958 7\n2020 1 2020.042 6\n",
    ],
)
def test_year_month_and_day_columns_are_joined(text):
    assert read_dates(text) == ["2019-11-01", "2019-12-01", "2020-01-01"]
    assert read_points(text.encode())[1].tolist() == [5, 7, 6]


@pytest.mark.parametrize("header", ["year,day,v\n", "year,period,v\n", ""])
def test_yearly_measurement_is_not_joined_into_date(header):
    x, y = read_points(f"{header}2001,5,1.5\n2002,9,2.5\n2003,7,3.5\n".encode())
    assert (x.tolist(), y.tolist()) == ([2001, 2002, 2003], [5, 9, 7])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Jun-25 Jun-55 Jun-85 Jun-15", "1925-06-01 1955-06-01 1985-06-01 2015-06-01"),
        ("13/05/99 13/05/62 13/05/03", "1999-05-13 1962-05-13 2003-05-13"),
        ("1999/00 2000/01 2001/02", "1999-01-01 2000-01-01 2001-01-01"),
        ("2008/09 2008/10 2008/11", "2008-09-01 2008-10-01 2008-11-01"),
        ("98-12-30 99-01-02 99-01-05", "1998-12-30 1999-01-02 1999-01-05"),
        ("01/02/2020 01/03/2020 01/13/2020", "2020-01-02 2020-01-03 2020-01-13"),
        ("2020-W01 2020-W53 2021-W01", "2019-12-30 2020-12-28 2021-01-04"),
    ],
)
def test_date_format_is_inferred_from_whole_column(cells, expected):
    assert read_dates("".join(f"{cell},1.5\n" for cell in cells.split())) == expected.split()


@pytest.mark.parametrize(
    ("cells", "date_format", "steps"),
    [
        ("Jan 20,Feb 20,Mar 20", "%b %y", [31, 29]),
        ("Jan 20,Feb 20,Mar 20", "%b %d", [31, 28]),
        ("23-05-01,23-05-02,23-05-04", "%y-%m-%d", [1, 2]),
        ("2008/09,2009/10,2010/11", "%Y/%n", [366, 365]),
        ("1:30,2:00,2:45", "%M:%S", [30 / 86400, 45 / 86400]),
        ("1:30,2:00,2:45", "%H:%M", [30 / 1440, 45 / 1440]),
        ("01/11/2020,01/12/2020,01/01/2021", "%d/%m/%Y", [30, 31]),
        ("202001,202002,202003", "number", [1, 1]),
        ("2020_032,2020_033,2020_040", "%Y_%j", [1, 7]),
    ],
)
def test_ambiguous_column_requires_date_format(cells, date_format, steps):
    text = "".join(f"{cell};{index}.5\n" for index, cell in enumerate(cells.split(","))).encode()
    with pytest.raises(UserInputError, match="Give date_format"):
        read_points(text)
    assert np.diff(read_points(text, date_format=date_format)[0]) == pytest.approx(steps)


def test_header_selects_minutes_and_invalid_format_is_rejected():
    text = b"lap (mm:ss),v\n1:30,1\n2:00,3\n"
    assert read_points(text)[0] * 86400 == pytest.approx([90, 120])
    for date_format, pattern in [("dd/mm", "must have codes"), ("%Y-%m", "No column has dates")]:
        with pytest.raises(UserInputError, match=pattern):
            read_points(text, date_format=date_format)


@pytest.mark.parametrize(
    "cells", ["1.2010 1.2015 1.2020", "1.2000 2.2000 3.2000", "2020.01 2020.02 2020.03"]
)
def test_month_like_decimals_stay_numeric(cells):
    assert read_date_column(cells.split(), ",").columns[0].tolist() == [
        float(cell) for cell in cells.split()
    ]


def test_day_first_applies_only_to_ambiguous_order():
    cells = ["01/11/2020", "01/12/2020", "01/01/2021", "01/02/2021"]
    assert np.diff(read_date_column(cells, day_first=True).points()[0]).tolist() == [30, 31, 31]
    assert np.diff(read_date_column(cells, day_first=False).points()[0]).tolist() == [1, 355, 1]
    assert np.diff(read_date_column([*cells, "13/02/2021"], day_first=False).points()[0])[0] == 30


@pytest.mark.parametrize(
    ("x", "pattern"),
    [
        (np.ma.array([0.0, 1, -999], mask=[0, 0, 1]), "x is a masked array"),
        (np.arange(3).astype("datetime64[D]"), "x must hold real numbers, not dates"),
        (DATETIMES[:3], "not dates"),
        (np.arange(3).astype("timedelta64[s]"), "not durations"),
        (np.arange(3) * 1j, "not complex"),
        ([1, 2, 10**400], "x must be"),
    ],
)
def test_rejects_masked_temporal_complex_and_overflowing_x(x, pattern):
    with pytest.raises(UserInputError, match=pattern):
        nadaraya_watson(x, [1, 2, 3], 0.5, 1)


def test_accepts_empty_mask_and_rejects_invalid_bandwidth():
    assert nadaraya_watson(np.ma.array([0, 1]), [1, 3], 0.5, 1) == 2
    for bandwidth in (np.timedelta64(3, "D"), 10**400):
        with pytest.raises(UserInputError, match="bandwidth must be"):
            nadaraya_watson([0, 1], [1, 3], 0.5, bandwidth)
