"""Decoding of a file's bytes into sheets, and splitting of a sheet into rows of cells."""

import csv
import functools
import io
import json
import math
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from .._runtime.threads import IN_BROWSER
from ..errors import UserInputError
from .dates import get_cell_shape, match_formats
from .numerals import classify_numeral

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 1_000
MAX_CELLS = 6_000_000  # includes empty cells; a spreadsheet may save a million empty rows
MAX_NON_DATA_ROWS = 1_000  # allowance for titles and notes
SAMPLE_CELL_COUNT = 20_000  # enough to infer a table's layout
VALUE_KINDS = ("number", "date")
NO_TABLE_MESSAGE = (
    "The file has no two columns of numbers or dates. Use a workbook, or text with commas, "
    "semicolons, tabs or spaces between the columns."
)

_SEPARATORS = ("\t", ";", "|", ",", " ")
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # latin_1 preserves digits in the rest
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, then .xls
_WORKBOOK_TIMEOUT_SECONDS = 60
_MAX_LINE_LENGTH = 200_000
_MAX_CELL_LENGTH = 200

type Sheet = str | dict[str, Any]  # text, or the result of `read_workbook` for one sheet


class TypedCell(str):
    """A workbook number in its JSON representation, which `float` restores exactly."""

    __slots__ = ()
    kind = "number"


class TimeCell(TypedCell):
    """A workbook cell of kind "date" or "time". Its text is for display and is never parsed."""

    __slots__ = ("days", "kind")
    days: str

    def __new__(cls, fields: list[tuple[str, str]]) -> Self:
        [(text, days)] = fields
        cell = super().__new__(cls, text)
        cell.kind, cell.days = "date" if text[4:5] == "-" else "time", days
        return cell

    def __float__(self) -> float:
        return float(self.days)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_comment(self) -> bool:
        cells = self.cells or [""]
        return cells[0].startswith(("# ", "// ")) or (cells[0] == "#" and len(cells) > 1)


def classify_cell(cell: str) -> str:
    """Return "date" or a result of `classify_numeral`."""
    if isinstance(cell, TypedCell):
        return "number" if cell.kind == "number" else "date"
    return _classify_shape(get_cell_shape(cell))


@functools.lru_cache(maxsize=4096)
def _classify_shape(shape: str) -> str:
    is_decimal = re.fullmatch(r"1+\.1*", shape)
    return "date" if not is_decimal and match_formats(shape) else classify_numeral(shape)


def is_workbook(data: bytes) -> bool:
    return data.startswith(_WORKBOOK_SIGNATURES)


def decode_sheets(data: bytes) -> dict[str, Sheet]:
    """Return the sheets by name. A text file has one sheet, with an empty name."""
    if not isinstance(data, bytes | bytearray):
        raise UserInputError(f"data must be a file's bytes, not {type(data).__name__}")
    if len(data) > MAX_BYTES:
        raise UserInputError(f"The table is larger than the limit of {MAX_BYTES // 10**6} MB.")
    if is_workbook(data):
        return _read_workbook(data) or {"": ""}
    import charset_normalizer  # the static site loads it lazily, with the first table

    # The library's best match can be Windows-1252 for valid UTF-8, which corrupts "−3".
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    return {"": str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))}


def _read_workbook(data: bytes) -> dict[str, Sheet]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py")), str(MAX_BYTES)]
    try:
        if IN_BROWSER:  # no subprocesses; if the worker crashes, the page restarts it
            from .workbook import read_workbook

            return read_workbook(data, MAX_BYTES)
        options: dict[str, Any] = {"capture_output": True, "timeout": _WORKBOOK_TIMEOUT_SECONDS}
        return json.loads(subprocess.run(command, input=data, check=True, **options).stdout)
    except Exception as error:
        if re.search(
            "[Mm]emory|limit exceeded|Timeout", str(getattr(error, "stderr", 0) or [error])
        ):
            raise UserInputError(
                "The workbook is too large to open. A stray cell far from the table can cause "
                "this. Copy the table alone into a new workbook."
            ) from None
        raise UserInputError(
            "The file is damaged or has a password, or is not a workbook (.xlsx, .xls, .ods)."
        ) from None


def find_separator(text: str) -> str:
    """Return the separator that parses most of the start of `text` into rows of 2+ values."""

    def score_separator(separator: str) -> float:
        scores, cell_count = list[tuple[int, float]](), 0
        try:
            for row in islice(_split_rows(text[:1_000_000], separator), MAX_NON_DATA_ROWS):
                values = [cell for cell in row.cells if classify_cell(cell) in VALUE_KINDS]
                weight = 0 if row.is_comment else 1 if len(values) > 1 else 0.01
                scores.append((len(row.cells) * (separator == " "), weight * len("".join(values))))
                if (cell_count := cell_count + len(row.cells)) > SAMPLE_CELL_COUNT:
                    break
        except UserInputError:  # if this separator wins, `split_sheet` reports the error
            scores.append((0, separator in text[:1000] and separator != " "))
        # Any preamble contains spaces, so score " " by its best run of rows of equal width.
        runs = (sum(score for _, score in run) for _, run in groupby(scores, lambda s: s[0]))
        return max(runs, default=0) * (1.5 if separator == "\t" else 1)

    return max(_SEPARATORS, key=score_separator)


def split_sheet(sheet: Sheet, separator: str) -> list[Row]:
    """Return the non-empty rows, with cells stripped and trailing empty cells removed."""
    if isinstance(sheet, str):
        source = _split_rows(sheet, separator)
    else:
        hooks: dict[str, Any] = dict.fromkeys(("parse_float", "parse_int"), TypedCell)
        grid = json.loads(sheet["cells"], object_pairs_hook=TimeCell, **hooks)
        source = (Row(line, cells) for line, cells in enumerate(grid, 1) if cells)
    rows = list(islice(source, MAX_ROWS + MAX_NON_DATA_ROWS + 1))
    if not rows:
        raise UserInputError("The file is empty.")
    check_row_count(len(rows) - MAX_NON_DATA_ROWS)
    check_column_count(max(rows, key=lambda row: len(row.cells)))
    return rows


def check_column_count(row: Row) -> None:
    if len(row.cells) > MAX_COLUMNS:
        raise UserInputError(f"Line {row.line} has more than the limit of {MAX_COLUMNS:,} columns.")


def check_row_count(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise UserInputError(f"The table has more than the limit of {MAX_ROWS:,} rows.")


def _split_lines(text: str, separator: str) -> Iterator[str]:
    """Yield each line, enforcing the size limits before it is split into cells."""
    cell_count = 0
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if len(line) > _MAX_LINE_LENGTH:
            raise UserInputError(
                f"Line {line_number} is over the limit of {_MAX_LINE_LENGTH:,} characters."
            )
        if separator == " ":
            line = " ".join(filter(None, line.strip().replace("\t", " ").split(" "))) + "\n"
        if (cell_count := cell_count + line.count(separator) + 1) > MAX_CELLS:
            raise UserInputError(f"The table has more than the limit of {MAX_CELLS:,} cells.")
        yield line


def _split_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(_split_lines(text, separator), delimiter=separator, skipinitialspace=True)
    line_number = 1
    try:
        for raw_cells in reader:
            if len(raw_cells) > MAX_COLUMNS:
                check_column_count(Row(line_number, raw_cells))
            cells = [cell.strip()[:_MAX_CELL_LENGTH] for cell in raw_cells]
            while cells and not cells[-1]:
                cells.pop()
            if reader.line_num > line_number and _contains_rows(raw_cells, separator):
                raise UserInputError(
                    f'Line {line_number} opens a quotation mark (") that it does not close.'
                )
            if cells:
                yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error:
        raise UserInputError(
            f"Line {line_number} is not a table's row. {NO_TABLE_MESSAGE}"
        ) from None


def _contains_rows(cells: list[str], separator: str) -> bool:
    """Return whether a quoted cell spans lines that look like data rows."""
    rows = (line.split(separator, 9) for cell in cells for line in cell.split("\n", 5)[1:5])
    return any(sum(classify_cell(c[:60]) in VALUE_KINDS for c in row) >= 2 for row in rows)
