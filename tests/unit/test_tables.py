import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gibbslab.core import read_points, read_table
from gibbslab.core.errors import UserInputError

EXPECTED_POINTS = [[0.5, 2.0, 1250.5], [-1.25, 3.0, 7.0]]
TEXT_VARIANTS = {
    "clean": "x,y\n0.5,-1.25\n2,3\n1250.5,7\n",
    "semicolons and decimal commas": "x;y\r\n0,5;-1,25\r\n2;3\r\n1.250,5;7\r\n",
    "tabs and a byte-order mark": "\ufeff0.5\t-1.25\n2\t3\n1250.5\t7",
    "old line ends": "x,y\r0.5,-1.25\r2,3\r1250.5,7",
    "aligned with spaces": "# run 1 of 2\n# x y\n   0.5  -1.25\n   2     3\n1250.5   7\n",
    "spaces and decimal commas": "0,5 -1,25\n2 3\n1250,5 7\n",
    "comma and space": "x, y\n0.5, -1.25\n2, 3\n1250.5, 7\n",
    "a title": "Trial 4, March 2024\nSamples:,3\n\nx,y\n0.5,-1.25\n2,3\n1250.5,7\n",
    "a title and no header": "Trial 4\n0.5,-1.25\n2,3\n1250.5,7\n",
    "a separator hint": "sep=;\nx;y\n0,5;-1,25\n2;3\n1 250,5;7\n",
    "a row of units": "x,y\n(s),(m)\n0.5,-1.25\n2,3\n1250.5,7\n",
    "empty rows and cells": ",x,y,\n,,,\n,9,,\n,0.5,-1.25,\n\n,2,3,\n,NA,4\n,1250.5,7,\n",
    "quoted numbers": '"x","y"\n"0.5","−1.25"\n"2","3"\n"1,250.5","7"\n',
    "money and units": 'x,y\n$0.50,-1.25 kg\n$2.00,3 kg\n"$1,250.50",7 kg\n',
    "wide digits": "x,y\n０．５,(1.25)\n2,+3\n1.2505E3,7\n",
    "a pandas index": ",x,y\n0,0.5,-1.25\n4,2,3\n7,1250.5,7\n",
    "numbered columns": ",0,1\n0,0.5,-1.25\n1,2,3\n2,1250.5,7\n",
    "row names from R": '"x" "y"\n"1" 0.5 -1.25\n"2" 2 3\n"3" 1250.5 7\n',
    "a counter and no header": "1,0.5,-1.25\n2,2,3\n3,1250.5,7\n",
    "years as names": "land,2020,2021\nA,0.5,-1.25\nB,2,3\nC,1250.5,7\n",
    "text, dates and a total": (
        'who,x,y,day\n"Lee,\nA",0.5,-1.25,1.2.2024\nB,2,3,2.2.2024\nC,1250.5,7,3.2.2024\n'
        "Total,1253,8.75,\n"
    ),
    "a repeated header": "x,y\n0.5,-1.25\nx,y\n2,3\n1250.5,7\n",
    "flags": "x,y\n0.5*,-1.25 e\n2 (p),3E\n1250.5[1],7†\n",
    "remarks": "x,y\n0.5,-1.25 (first try)\n2,3\n1250.5 new scale,7\n",
    "a flag between spaces": "x y\n0.5 -1.25\n2 p 3\n1250.5 7\n",
    "a remark between spaces": "x y\n0.5 -1.25\n2 3\n1250.5 7 see note 4\n",
    "a remark on most rows": "x y\n0.5 -1.25\n2 3 provisional\n1250.5 7 provisional\n",
    "tabs below spaced settings": "range 10 2000\nx axis\ty\n0.5\t-1.25\n2\t3\n1250.5\t7\n",
    "a page break": "x,y\n0.5,-1.25\n2,3\nPage 2\nx,y\n1250.5,7\n",
    "markdown": "| x | y |\n|---|---|\n| 0.5 | -1.25 |\n| 2 | 3 |\n| 1250.5 | 7 |\n",
}


def parse_points(text, **options):
    return [axis.tolist() for axis in read_points(text.encode(), **options)]


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_parse_to_same_points(variant):
    assert parse_points(TEXT_VARIANTS[variant]) == EXPECTED_POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_preserve_names_and_thousands_separators(encoding):
    table = read_table("Größe;€\r\n0,5;950\r\n2;1\xa0020\r\n".encode(encoding))
    assert (table.names, table.columns.tolist()) == (("Größe", "€"), [[0.5, 2], [950, 1020]])


@pytest.mark.parametrize(
    ("names", "encoding"), [("時間、秒,値", "shift_jis"), ("Время,Ѓ", "cp1251")]
)
def test_unknown_header_encoding_preserves_numbers(names, encoding):
    assert read_table(f"{names}\n1,2\n3,4\n".encode(encoding)).columns.tolist() == [[1, 3], [2, 4]]


ROWS = [(1.5, 20.0), (2.5, 31.0), (4.0, 45.0), (5.5, 38.0)]
CSV_ROWS = "".join(f"{x},{y}\n" for x, y in ROWS)
SPACED_ROWS = CSV_ROWS.replace(",", " ")
LAYOUTS = {  # (text, names of x and y, number of excluded rows)
    "years as names": (
        '"Source","A survey",\n\n"Updated","2021-05-01",\n\n"Land","1990","2000",\n'
        + "".join(f'"L{x}x","{x}","{y}",\n' for x, y in ROWS)
        + '"Empty","","",\n',
        ("1990", "2000"),
        0,
    ),
    "dates as names": (
        "site,2020-01,2020-02\n" + "".join(f"s,{x},{y}\n" for x, y in ROWS),
        ("2020-01", "2020-02"),
        0,
    ),
    "numbers in a title": ("Anomaly 1951 1980 base\nt v\n" + SPACED_ROWS, ("t", "v"), 0),
    "numbers in a preamble": (
        "Lamp run\nCoefficients 1 0.5 2\nAverage: 10\n>>>Begin<<<\n" + SPACED_ROWS + ">>>End<<<\n",
        ("column 1", "column 2"),
        0,
    ),
    "settings like rows": (
        "Model,Z\nProbe,10,10\nOffset,0,0\nScale,2,2\nRange,1,4\nt,v,w\n"
        + CSV_ROWS.replace("\n", ",1\n"),
        ("t", "v"),
        0,
    ),
    "settings above": ("gain,offset\n2,0.5\nt,v\n" + CSV_ROWS, ("t", "v"), 0),
    "channels and units": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + CSV_ROWS.replace("\n", ",0\n"),
        ("x-axis (second)", "1 (Volt)"),
        0,
    ),
    "channels alone": ("time,1\n" + CSV_ROWS, ("time", "1"), 0),
    "settings beside": (
        "Length,4,," + CSV_ROWS.replace("\n", "\n,,,").removesuffix(",,,"),
        ("column 4", "column 5"),
        0,
    ),
    "a name short": ("t,v\n" + CSV_ROWS.replace("\n", ",-1\n"), ("t", "v"), 0),
    "a constant first": ("year,t,v\n" + "".join(f"2015,{x},{y}\n" for x, y in ROWS), ("t", "v"), 0),
    "a total last": (
        "who,t,v\n" + "".join(f"p,{x},{y}\n" for x, y in ROWS) + "Yhteensä,13.5,134\nSource: us\n",
        ("t", "v"),
        1,
    ),
    "a total first": (
        "who,t,v\nWorld,13.5,134\n" + "".join(f"p,{x},{y}\n" for x, y in ROWS),
        ("t", "v"),
        1,
    ),
    "a named code": (
        "# Missing months are 99.9.\n# t v\n" + SPACED_ROWS + "6 99.9\n",
        ("t", "v"),
        1,
    ),
    "a usual code": ("t,v\n0,-999\n" + CSV_ROWS, ("t", "v"), 1),
    "a damaged first row": ("t,v\n0,<5\n1,***\n" + CSV_ROWS, ("t", "v"), 2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_data_block_is_detected_in_each_layout(layout):
    text, names, excluded_count = LAYOUTS[layout]
    table = read_table(text.encode())
    assert list(zip(*table.points(), strict=True)) == ROWS
    assert tuple(table.names[index] for index in table.default_columns) == names
    assert len(table.lines) - len(ROWS) == excluded_count


@pytest.mark.parametrize(
    ("comment", "codes"),
    [
        ("Missing values are denoted by -1.", (-1,)),
        ("missing_value = 99", (99,)),
        ("-1 = no data", (-1,)),
        ("99 marks a missing reading", (99,)),
        ("Missing: -1 or 99", (-1, 99)),
        ("Missing readings are coded as 7", (7,)),
        ("99 trees, none missing; tilt from -1 to 1", ()),
        ("No missing data: 99 trees", ()),
        ("Number of missing: 99", ()),
        ("Missing rows were dropped; the offset is -1", ()),
        ("missing=7", ()),
    ],
)
def test_comment_number_is_missing_code_only_if_declared(comment, codes):
    assert read_table(f"# {comment}\nx,y\n1,-1\n2,99\n3,7\n4,8\n".encode()).missing == codes


FIRST_BLOCK, SECOND_BLOCK = "0,5\n1,6\n2,7\n3,8\n", "0,50\n1,60\n2,70\n"


@pytest.mark.parametrize(
    "text",
    [
        f"t,a\n{FIRST_BLOCK}t,b\n{SECOND_BLOCK}",
        f"t,a\n{FIRST_BLOCK}t,a\n{SECOND_BLOCK}",
        f"Run 1\nt,a\n{FIRST_BLOCK}\nRun 2\nt,a\n9{SECOND_BLOCK}",
        f"{FIRST_BLOCK}\n\n{SECOND_BLOCK}",
        f"# cold\n{FIRST_BLOCK}# hot\n{SECOND_BLOCK}".replace(",", " "),
        f"t,a\n{FIRST_BLOCK}\nt,b,c\n" + SECOND_BLOCK.replace("\n", ",1\n"),
    ],
)
def test_two_tables_become_separate_blocks(text):
    assert len(read_table(text.encode()).blocks) == 2
    assert parse_points(text)[1] == [5, 6, 7, 8]
    assert parse_points(text, block=1)[1] == [50, 60, 70]
    with pytest.raises(UserInputError, match="block must be"):
        parse_points(text, block=2)


@pytest.mark.parametrize("interruption", ["\n", "# lamp changed\n", "power cut\n", "t,a\n"])
def test_interruption_does_not_split_table(interruption):
    assert parse_points(f"t,a\n{FIRST_BLOCK}{interruption}4,9\n5,10\n6,11\n")[1] == [
        5,
        6,
        7,
        8,
        9,
        10,
        11,
    ]


def test_frequencies_become_blocks_and_preamble_is_not_header():
    periods = ["2019", "2020", "2020 Q1", "2020 Q2", "2020 Q3"]
    periods += [f"2020 {month}" for month in ("JAN", "FEB", "MAR", "APR")]
    rows = "".join(f"{period},{index}\n" for index, period in enumerate(periods))
    text = f"Series,Sheep\nReleased,1 May 2021\nRemarks,\n{rows}"
    table = read_table(text.encode())
    assert table.names == ("column 1", "column 2")
    assert table.blocks == ("Months (lines 9–12)", "Quarters (lines 6–8)", "Years (lines 4–5)")
    assert table.exclusion_reasons == dict.fromkeys(range(4, 9), "another frequency")
    assert [parse_points(text, block=block)[1] for block in (0, 1)] == [[5, 6, 7, 8], [2, 3, 4]]
    assert parse_points(text, block=2) == [[2019, 2020], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "site,code,2001,2002,2003\nA,a,4,5,7\nB,b,1,1,2\n",
        "Title\nyear;2001;2002;2003\nA;4;5;7\n",
        "2001 2002 2003\n4 5 7\n",
    ],
)
def test_series_in_rows_can_be_transposed(text):
    assert parse_points(text, transposed=True) == [[2001, 2002, 2003], [4, 5, 7]]


def test_ambiguous_column_is_nan_until_decimal_is_given():
    text = b'x,n,y,z\n1,"1,200",5,7\n2,800,6,8\n'
    table = read_table(text)
    assert np.isnan(table.columns[1]).all()
    assert table.points(0, 2)[1].tolist() == [5, 6]
    with pytest.raises(UserInputError, match=r"decimal='\.' \(1,200 is 1200\)"):
        table.points()
    assert read_points(text, ".")[1].tolist() == [1200, 800]


def test_data_resembling_total_missing_code_or_header_is_kept():
    assert parse_points("x,y\n1,2\n2,4\n3,6\n6,12\n")[0] == [1, 2, 3, 6]
    assert parse_points("x,y\n1,-999\n2,-850\n3,-20\n")[1] == [-999, -850, -20]
    assert parse_points("Ann,1901,1980\nBob,1920,1999\n")[0] == [1901, 1920]


def test_options_override_detected_first_line_and_missing_codes():
    text = b"t,v\n0,0\n1,-999\n2,7\n3,8\n"
    assert read_table(text, first_line=4).points()[0].tolist() == [2, 3]
    assert read_table(text, first_line=4).names == ("t", "v")
    assert read_table(text, missing=[]).points()[1].tolist() == [0, -999, 7, 8]
    assert read_table(text, missing=[7, -999]).points()[1].tolist() == [0, 8]
    with pytest.raises(UserInputError, match="from line 9 on"):
        read_table(text, first_line=9)


def test_index_column_is_kept_if_named_or_needed():
    assert parse_points("day,a,b\n1,5,7\n2,6,8\n") == [[1, 2], [5, 6]]
    assert parse_points(",a\n0,5\n1,6\n") == [[0, 1], [5, 6]]


def test_points_selects_columns_by_index():
    table = read_table(b",name,a,b,a\n0,p,1,2,3\n1,q,4,,6\n2,r,7,8,9\n")
    assert table.names == ("row number", "a", "b", "a column 5")
    assert table.default_columns == (1, 2)
    assert table.points()[0].tolist() == [1, 7]
    assert table.points(3, 0)[0].tolist() == [3, 6, 9]


def test_ambiguous_numerals_follow_table_convention():
    assert parse_points("1.234;0,5\n2.345;1,5\n")[0] == [1234, 2345]
    assert parse_points("1,234\t0.5\n2,345\t1.5\n")[0] == [1234, 2345]
    assert parse_points("1,234;1\n2,345;2\n")[0] == [1.234, 2.345]
    assert parse_points("1.234\t1\n2.345\t2\n")[0] == [1.234, 2.345]
    assert parse_points("1,234\t1\n2,345\t2\n", decimal=",")[0] == [1.234, 2.345]


def test_malformed_numerals_are_excluded():
    assert parse_points("x,y\n1,1\n10²,2\n1_0,3\n1½,4\n5 k,5\n6,6\n7,7\n8,8\n")[0] == [1, 6, 7, 8]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (" \n", "empty"),
        ("x,y\n", "no two columns of numbers"),
        ("day,y\nMonday,1\nTuesday,2\n", "Only column 2"),
        ("d,y\n13/01/2020,1\n01/14/2020,2\n", "fit several formats. Give date_format="),
        ("," * 30_000_000, "200,000 characters"),
        ("PK\x03\x04 cut short", "damaged"),
        ("x,y\n1.5,\n,2.5\n", "No row"),
        ("x\ty\n1\t1,234\n2\t2,345\n", "Line 2: 1,234 could be 1234"),
        ("1\t2.500\n2\t900\n", "Line 1: 2.500 could be 2500"),
        ("x,y\n0,5,1,5\n2,5,3,5\n", "Line 2 has 4 cells for 2 columns"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,6,c\n', "Line 2 opens a quotation mark"),
        ("x,y\n1,1e200\n2,3\n", "Column 2 holds a number beyond"),
        (("1,2" + "," * 900 + "\n") * 7000, "6,000,000 cells"),
        ("1," * 2000, "1,000 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_table_error_states_cause(text, pattern):
    with pytest.raises(UserInputError, match=pattern):
        parse_points(text)


def test_parses_rows_interleaved_with_notes():
    rows = "".join(f"{i},{i % 7}\nchecked\n" for i in range(7000))
    assert parse_points(rows)[0] == [*range(7000)]


def test_enforces_row_limit():
    rows = "x,y\n" + "".join(f"{i}.5,{i % 7}\n" for i in range(100_000))
    assert np.array_equal(read_points(rows.encode())[0], np.arange(100_000) + 0.5)
    with pytest.raises(UserInputError, match="100,000 rows"):
        read_points(rows.encode() + b"1,1\n")


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*'012,,;;\t \n\n".-#e²x\0', "1,234", "Total", "2020"]), max_size=30)
)
def test_arbitrary_text_gives_finite_points_or_error_message(fragments):
    try:
        x, y = read_points("".join(fragments).encode())
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert len(x) == len(y) > 0
        assert np.isfinite([x, y]).all()
