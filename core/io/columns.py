"""Parsing of a block's columns as numbers or dates. An ambiguous column gets a `Question`."""

import re
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..errors import UserInputError
from . import dates
from .layout import Block
from .numerals import NumeralColumn
from .sheets import NO_TABLE_MESSAGE, Row, TypedCell

MAX_PARSED_CELLS = 2_000_000  # columns beyond this many cells are not parsed

_YEAR, _MONTH, _DAY = r"(18|19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_NUMERIC_FORMATS = {
    "%Y%m%d": re.compile(_YEAR + _MONTH + _DAY),
    "%Y%m%d%H": re.compile(rf"{_YEAR}{_MONTH}{_DAY}[012]\d"),
    "%Y%m": re.compile(_YEAR + _MONTH),
    "%Y.%m": re.compile(rf"{_YEAR}\.({_MONTH}|1)"),  # 2020.1 is 2020.10, October
    "%m.%Y": re.compile(rf"([1-9]|{_MONTH})\.{_YEAR}"),
}
_DATE_NAME = re.compile("date|datum|day|month|period|time|when|yyyy|fecha|monat|mois", re.I)
_FIELD_NAMES = (
    "year|yr|yy|yyyy|jahr|ann[eé]e|a[nñ]o",
    "month|mon?|mm|monat|mois|mes|period|quarter",
    "day|dy|dd|tag|jour|d[ií]a|doy",
    "hour|hr|hh|stunde",
    "minute|mn|mm",
)
_DIRECTIVE_LABELS = {"Y": "year", "y": "year", "m": "month", "b": "month", "d": "day", "W": "week"}
_DIRECTIVE_LABELS |= {
    "H": "hours",
    "M": "minutes",
    "S": "seconds",
    "n": "next year",
    "q": "quarter",
}
_SERIAL_OFFSET_DAYS = 25_568  # spreadsheet serial day 0, in days before 1970


class Question(NamedTuple):
    message: str
    argument: str  # a parameter of `read_table`, and also a URL key
    answers: dict[str, str]  # label for each value of the argument


class Column(NamedTuple):
    position: int
    name: str
    values: Floats
    kind: str = "number"  # or "date", "day" for dates with no year, or "time"
    question: Question | None = None  # if set, `values` assumes its first answer
    date_format: str = ""  # the caller's format, if one was used


def parse_numbers(
    block: Block, separator: str, decimal: str | None
) -> tuple[dict[int, Column], set[int]]:
    """Return the numeric columns by position, and the positions that depend on `decimal`."""
    cells = {position: block.get_cells(position) for position in list_positions(block, "number")}
    numerals = {
        p: NumeralColumn(texts if separator else _clear_typed_cells(texts))
        for p, texts in cells.items()
    }
    table_marks = set().union(*(column.decimal_marks for column in numerals.values()))
    columns, ambiguous_positions = {}, set()
    for position, column in numerals.items():
        marks, question = column.decimal_marks or table_marks, None
        index, numeral = column.find_ambiguous() or (0, "")
        default_mark = "," if separator == ";" else "."
        if (
            not marks
            and default_mark in numeral
            and (separator == "," or not column.is_likely_grouped())
        ):
            marks = {default_mark}
        if numeral and len(marks) != 1:
            ambiguous_positions.add(position)
            integer_text = re.sub("[.,]", "", numeral)
            message = (
                f"Line {block.body[index].line}: {numeral} could be {integer_text} or a decimal."
            )
            answers = {
                mark: f"{numeral} is {'a decimal' if mark in numeral else integer_text}"
                for mark in ".,"
            }
            question = None if decimal else Question(message, "decimal", answers)
        values = column.parse_values(decimal or max(marks, default="."))
        values = values if separator else _insert_typed_values(values, cells[position], ("number",))
        columns[position] = Column(
            position, get_column_name(block, position), values, "number", question
        )
    return columns, ambiguous_positions


def list_positions(block: Block, kind: str) -> list[int]:
    return [p for p, column_kind in block.kinds.items() if column_kind == kind][
        : MAX_PARSED_CELLS // len(block.body)
    ]


def get_column_name(block: Block, position: int) -> str:
    return Row(0, block.header).get_cell(position)[:60]


def _clear_typed_cells(cells: list[str]) -> list[str]:
    return ["" if isinstance(cell, TypedCell) else cell for cell in cells]


def _insert_typed_values(values: Floats, cells: list[str], kinds: tuple[str, ...]) -> Floats:
    typed_values = [
        float(c) if isinstance(c, TypedCell) and c.kind in kinds else np.nan for c in cells
    ]
    return np.fmax(values, typed_values)


def parse_date_column(
    block: Block, position: int, formats: list[str], day_first: bool | str | None
) -> Column | None:
    """Parse dates, preferring the first of `formats` that fits most cells. None if no dates."""
    name, kind = get_column_name(block, position), block.kinds.get(position)
    cells = block.get_cells(position)
    sample = cells[:: len(cells) // 1000 + 1] if kind == "number" else cells
    typed_kinds = {cell.kind for cell in sample if isinstance(cell, TypedCell)}
    texts = _clear_typed_cells(cells) if typed_kinds and kind == "date" else cells
    days_by_format = {
        date_format: dates.parse_dates(texts, date_format)
        for date_format in formats
        if date_format != "number"
    }
    matching_formats = [
        f
        for f in days_by_format
        if 2 * np.isfinite(days_by_format[f]).sum() > sum(map(bool, texts))
    ]
    if matching_formats:
        candidates = {matching_formats[0]: days_by_format[matching_formats[0]]}
    elif kind == "date":
        candidates = dates.find_date_candidates(texts, name, day_first)
    elif kind and "number" not in formats and (_DATE_NAME.search(name) or not typed_kinds):
        candidates = _find_numeric_date_candidates(cells, name)
    else:
        return None
    date_format, days = next(iter(candidates.items()), ("", np.full(len(cells), np.nan)))
    kind = (
        "date"
        if re.search("%[Yy]", date_format)
        else "day"
        if re.search("%[dbBm]", date_format)
        else "time"
    )
    if texts is not cells and typed_kinds != {"number"}:
        days = _insert_typed_values(days, cells, ("date", "time"))
        kind = "time" if "time" in typed_kinds and not (days > 400).any() else "date"
        days[(days < 400 - _SERIAL_OFFSET_DAYS) & (kind == "time")] += (
            _SERIAL_OFFSET_DAYS  # past midnight
        )
        days = dates.unwrap_cycle(days, 1, 0.5) if kind == "time" else days
    question = None
    if len(candidates) > 1:
        example = cells[int(np.isfinite(days).argmax())]
        message = f"The dates in column {position + 1}, such as {example}, fit several formats."
        labels = {
            f: ", ".join(filter(None, map(_DIRECTIVE_LABELS.get, f)))
            for f in candidates
            if "%" in f
        }
        question = Question(message, "date_format", dict.fromkeys(candidates, "numbers") | labels)
    return (
        None
        if np.isnan(days).all()
        else Column(position, name, days, kind, question, *matching_formats[:1])
    )


def build_unknown_date_column(block: Block, columns: list[Column]) -> Column:
    """Return a placeholder, with a `Question`, for a text column that may contain dates.

    Used when fewer than two columns were parsed. Raises UserInputError if there is no such column.
    """
    for position, cell in enumerate(block.body[-1].cells if columns else ()):
        if position != columns[0].position and len(re.findall(r"\d+", cell)) > 1:
            message = f"Column {position + 1}, with {cell[:40]}, is in no known date format."
            indices, question = (
                np.arange(len(block.body), dtype=float),
                Question(message, "date_format", {}),
            )
            return Column(position, get_column_name(block, position), indices, "date", question)
    summary = f"Only column {min(block.kinds) + 1} holds numbers or dates, and two are needed."
    raise UserInputError(
        f"{summary} A column of mixed units counts as text." if columns else NO_TABLE_MESSAGE
    )


def _find_numeric_date_candidates(cells: list[str], name: str) -> dict[str, Floats]:
    """Parse cells such as 20200131, 202001, 2020.01 or 01.2020, if dates are plausible."""
    for date_format, pattern in _NUMERIC_FORMATS.items():
        if all(pattern.fullmatch(cell) for cell in cells if cell):
            days = dates.parse_dates(
                [c.ljust(7, "0") if c[4:] == ".1" else c for c in cells], date_format
            )
            unique_days = np.unique(days[~np.isnan(days)])
            month_counts = unique_days.astype("M8[D]").astype("M8[M]").astype(int)
            years, months = {*month_counts // 12}, {*month_counts % 12}
            is_padded = years == {30} and not any(cell[:1] == "0" for cell in cells)  # 1.2000
            is_decimal = {"%m.%Y": len(months) < 2 or is_padded, "%Y.%m": len(years) < 2}.get(
                date_format
            )
            if len(unique_days) > 2 and np.median(np.diff(unique_days)) <= 366 and not is_decimal:
                is_ambiguous = (
                    date_format == "%Y%m" and len(years) < 2 and not _DATE_NAME.search(name)
                )
                return dict.fromkeys([date_format, "number"][: 1 + is_ambiguous], days)
    return {}


def join_date_fields(
    block: Block, numeric_columns: dict[int, Column]
) -> tuple[Column, list[int]] | None:
    """Join year, month, day, hour and minute columns. Return the date and their positions."""
    first_words = [
        re.split(r"[ (\[]", get_column_name(block, p).lower())[0]
        for p in range(max(block.kinds) + 1)
    ]
    positions: dict[int, int] = {}  # by index in _FIELD_NAMES
    for field, pattern in enumerate(_FIELD_NAMES):
        matches = [p for p, word in enumerate(first_words) if re.fullmatch(pattern, word)]
        matches = [
            p
            for p in matches
            if p not in positions.values() and (p in numeric_columns or field == 1)
        ]
        if matches and (field < 3 or field - 1 in positions):
            positions[field] = matches[0]
    is_named = len(positions) > 1 and not {1, 2}.isdisjoint(positions)
    if not is_named:  # assume a year column followed by text or unnamed columns
        year_position = min(numeric_columns, default=0)
        next_positions = takewhile(
            lambda p: not (first_words[p] and p in numeric_columns),
            range(year_position + 1, len(first_words) - 1),
        )
        positions = dict(enumerate([year_position, *next_positions][:4]))
        if (
            not numeric_columns
            or not 1600 <= np.nanmax(numeric_columns[year_position].values, initial=0) <= 2200
        ):
            return None
    fields = {
        field: _parse_field(block, numeric_columns, p, field, first_words[p])
        for field, p in positions.items()
    }
    for count in [len(fields)] if is_named else range(2, len(fields) + 1):
        field_subset = dict([*fields.items()][:count])
        days, field_positions = (
            _combine_date_fields(field_subset),
            [positions[field] for field in field_subset],
        )
        valid_days = days[~np.isnan(days)]
        is_series = dates.is_ordered(days) and len({*valid_days}) == len(valid_days) > len(
            {*field_subset.get(0, ())}
        )
        is_certain = is_series or (
            1 in field_subset and (is_named or positions[1] not in numeric_columns)
        )
        if (
            is_certain
            and 2 * len(valid_days) > block.row_count
            and numeric_columns.keys() - field_positions
        ):
            return Column(
                min(field_positions), "date", days, "date" if 0 in field_subset else "day"
            ), field_positions
    return None


def _parse_field(
    block: Block, numeric_columns: dict[int, Column], position: int, field: int, name: str
) -> Floats:
    if position not in numeric_columns:
        cells = block.get_cells(position)
        months = {cell: dates.parse_month(cell) for cell in islice(dict.fromkeys(cells), 200)}
        return np.array([months.get(cell, np.nan) for cell in cells])
    values = np.where(
        numeric_columns[position].values % 1 == 0, numeric_columns[position].values, np.nan
    )
    if field == 0:  # forward-fill: a year may appear only in its first row
        is_filled = np.array([*map(bool, block.get_cells(position))])
        values = values[np.maximum.accumulate(np.arange(len(values)) * is_filled)]
        max_year = np.nanmax(values, initial=0)
        return (
            dates.expand_years(values)
            if (name == "yy" or max_year > 50) and max_year < 100
            else values
        )
    return {"quarter": 3 * values - 2, "period": values * np.nan}.get(name, values)


def _combine_date_fields(fields: dict[int, Floats]) -> Floats:
    time_of_day = fields.get(3, 0) / 24 + fields.get(4, 0) / 1440
    if 0 not in fields:
        return dates.count_yearless_days(fields.get(1, fields[2] * np.nan), fields[2]) + time_of_day
    if 1 not in fields:
        return dates.count_days(fields[0], 1, 1) + fields[2] - 1 + time_of_day
    return dates.count_days(fields[0], fields[1], fields.get(2, 1)) + time_of_day
