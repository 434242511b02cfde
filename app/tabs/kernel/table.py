"""Storage of the user's table, and parsing with the user's corrections."""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gibbslab.core import TRUE_CURVES, PointTable
from gibbslab.core.errors import UserInputError
from gibbslab.core.io.sheets import MAX_BYTES, decode_sheets, is_workbook
from gibbslab.core.io.tables import ReadOptions, read_sheets

from ...view_api import (
    Arrays,
    Choice,
    Context,
    DataRequirement,
    Entry,
    Flag,
    Integer,
    Numbers,
    State,
    StateUpdate,
    Text,
    decode_files,
    list_interpretations,
    parse_number,
)

TABLE_ENTRY = "kernel/table"
MAX_EDITS = 200
MAX_LINES = 10_000_000
SAMPLE_LABELS = {name: f"A noisy {name}" for name in TRUE_CURVES}
SOURCE_LABELS = SAMPLE_LABELS | {"table": "Your table"}
_AUTO_COLUMNS = {
    "x_column": "",
    "y_column": "",
}  # invalid values, which select the detected columns
_BLOCK_DEFAULTS: dict[str, Any] = {"first_line": 0, "toggled": (), "line": 0, "date_format": ""}
_BLOCK_DEFAULTS |= _AUTO_COLUMNS
_SHEET_DEFAULTS = _BLOCK_DEFAULTS | {"block": "0", "transposed": False}
_SHEET_DEFAULTS |= {"swap_dates": False, "decimal": "auto"}
_DECIMAL_MARKS = {"auto": "As found", ".": "Point (1.5)", ",": "Comma (1,5)"}
_TABLE_REQUIREMENT = DataRequirement(
    TABLE_ENTRY, "a table", "To use the table, ask for its file and press “Open a table”."
)
_PARSE_CACHE_NAME = "kernel/read"
_BYTES_PER_CHARACTER = 40  # memory use during parsing


class _ColumnChoice(Choice):
    """A table column setting that falls back to the detected column if its value is invalid."""

    def __init__(self, axis_index: int, label: str) -> None:
        super().__init__(str(axis_index), label, None, is_visible=is_table)
        self.axis_index = axis_index

    def get_options(self, state: TableState, context: Context) -> Mapping[str, str]:
        return _list_options(state, context, "names")

    def constrain_value(self, value: str, state: TableState, context: Context) -> str:
        options = self.get_options(state, context)
        if value in options or not options:
            return value
        return str(get_table(state, context)[0].default_columns[self.axis_index])


def _list_options(state: TableState, context: Context, attribute: str) -> dict[str, str]:
    has_table = TABLE_ENTRY in context.store and is_table(state)
    labels = getattr(get_table(state, context)[0], attribute) if has_table else ()
    return {str(index): label for index, label in enumerate(labels)}


def is_table(state: TableState) -> bool:
    return state.source == "table"


def is_sample(state: TableState) -> bool:
    return state.source != "table"


class TableState(State):
    """The settings that select the source of the points and control table parsing."""

    source = Choice("wave", "Points", SOURCE_LABELS, requirements={"table": _TABLE_REQUIREMENT})
    sheet = Choice(
        "0",
        "Sheet",
        None,
        get_options=lambda state, context: get_sheet_names(context),
        is_visible=is_table,
    )
    block = Choice(
        "0",
        "Part",
        None,
        get_options=lambda state, context: _list_options(state, context, "blocks"),
        is_visible=is_table,
    )
    transposed = Flag(False, "Series are in rows", is_visible=is_table)
    date_format = Text(
        "", "Date format", max_length=100, hint="Such as %d/%m/%Y", is_visible=is_table
    )
    decimal = Choice("auto", "Decimal mark", _DECIMAL_MARKS, is_visible=is_table)
    first_line = Integer(0, "First line of data (0 finds it)", 0, MAX_LINES)
    swap_dates = Flag(False, "Swap the day and month of doubtful dates")
    missing = Text(
        "", "Code for “missing”", max_length=100, hint="Such as −999", is_visible=is_table
    )
    toggled = Numbers([], "Lines left out or put back", 1, MAX_LINES, count=(0, MAX_EDITS))
    x_column = _ColumnChoice(0, "Column for x")
    y_column = _ColumnChoice(1, "Column for y")

    def get_dependent_updates(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the settings to reset, since lines and columns differ between sheets and blocks.

        Switching to a stored table selects its detected columns, unless the user chose others.
        """
        if changes.get("sheet", self.sheet) != self.sheet:
            return _SHEET_DEFAULTS
        changed_keys = {key for key, value in changes.items() if value != getattr(self, key, value)}
        if changed_keys & {"block", "transposed"}:
            return _BLOCK_DEFAULTS
        if "date_format" in changed_keys:
            return _AUTO_COLUMNS
        has_default_columns = (self.x_column, self.y_column) == ("0", "1") and not is_table(self)
        return _AUTO_COLUMNS if has_default_columns and changes.get("source") == "table" else {}


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """An uploaded file: its store entry and the table parsed from it."""

    entry: dict[str, Any]
    table: PointTable


def parse_file(content: bytes) -> ParsedFile:
    sheets = decode_sheets(content)
    table = read_sheets(sheets, None, ReadOptions())
    table.find_complete_rows(
        *table.default_columns
    )  # raises if no row is complete, before the old table is replaced
    text = json.dumps(sheets, ensure_ascii=False).encode()
    compressed = zlib.compress(text, 1)
    entry = {
        "text": np.frombuffer(compressed, np.uint8),
        "size": len(text),
        "check": zlib.crc32(text),
    }
    return ParsedFile(entry | {"sheets": list(sheets), "found": table.sheet}, table)


def estimate_memory(content: bytes) -> int:
    return _BYTES_PER_CHARACTER * (MAX_BYTES if is_workbook(content) else len(content))


def cache_parsed_file(context: Context, parsed_file: ParsedFile) -> None:
    """Cache the table of `parsed_file`, so that the first render does not parse it again."""
    cache_key = parsed_file.entry["check"], "0", ReadOptions(is_order_fixed=True)
    context.cache.get_or_compute(_PARSE_CACHE_NAME, cache_key, lambda: (parsed_file.table, ""))


def replace_table(context: Context, name: str, entry: Entry, *, show_preview: bool) -> StateUpdate:
    """Return the update that replaces the stored table with `entry` and resets the corrections."""
    settings = _SHEET_DEFAULTS | {
        "source": "table",
        "sheet": "0",
        "missing": "",
        "preview": show_preview,
    }
    previous = context.store.get(TABLE_ENTRY)
    undo_message = f"“{name}” replaced your table “{previous['name']}”." if previous else ""
    return StateUpdate(
        settings,
        {TABLE_ENTRY: {**entry, "name": name}},
        has_new_data=True,
        loss_message=undo_message,
    )


def get_sheet_names(context: Context) -> dict[str, str]:
    """Return the sheet names by setting value: "0" if detected, or else the 1-based position."""
    if "sheets" not in context.store.get(TABLE_ENTRY, {}):
        return {}
    detected_name, names = (
        str(context.store[TABLE_ENTRY]["found"]),
        context.store[TABLE_ENTRY]["sheets"].tolist(),
    )
    return {
        "0" if name == detected_name else str(position): name
        for position, name in enumerate(names, 1)
    }


def get_table(state: TableState, context: Context) -> tuple[PointTable, str]:
    """Return the corrected table, and a notice if a correction cannot be applied."""
    entry = context.store[TABLE_ENTRY]
    if "text" in entry:
        options = ReadOptions(
            None if state.decimal == "auto" else state.decimal,
            state.first_line or None,
            "swapped" if state.swap_dates else None,
            state.date_format,
            int(state.block) if state.block.isdecimal() else 0,
            state.transposed,
            is_order_fixed=True,
        )
        cache_key = int(entry["check"]), state.sheet, options
        table, notice = context.cache.get_or_compute(
            _PARSE_CACHE_NAME, cache_key, lambda: _parse_stored_table(context, *cache_key[1:])
        )
    else:
        table, notice = _load_numeric_table(entry), ""
    table = replace(
        table, excluded_lines=table.excluded_lines ^ {int(line) for line in state.toggled}
    )
    try:
        codes = _parse_missing_codes(state.missing)
    except UserInputError as error:
        return table, str(error)
    return (table if codes is None else replace(table, missing=codes)), notice


def _parse_stored_table(
    context: Context, sheet: str, options: ReadOptions
) -> tuple[PointTable, str]:
    context.progress.report_status("Reading your table")
    names, compressed = get_sheet_names(context), context.store[TABLE_ENTRY]["text"].tobytes()
    size = min(max(int(context.store[TABLE_ENTRY]["size"]), 1), 4 * MAX_BYTES)

    def parse_table() -> tuple[PointTable, str]:
        try:
            sheets = json.loads(zlib.decompressobj().decompress(compressed, size))
        except zlib.error, ValueError:
            raise UserInputError(
                "The table that this browser kept is damaged. Open it again."
            ) from None
        try:
            table = read_sheets(sheets, names[sheet], options)
            table.find_complete_rows(*table.default_columns)
        except UserInputError as error:
            notice = f"{error} You are seeing the table as it was first read."
            return read_sheets(sheets, None, ReadOptions()), notice
        return table, ""

    return next(decode_files([(_BYTES_PER_CHARACTER * size, parse_table)])).result()


def _load_numeric_table(entry: Arrays) -> PointTable:
    """Load an entry without source text, as stored by `gibbslab.show` or the first release."""
    names, values, (x, y) = tuple(entry["names"].tolist()), entry["columns"], entry["taken"]
    line_numbers = np.arange(values.shape[1]) + 1
    kinds = tuple(map(str, entry.get("kinds", ["number"] * len(names))))
    return PointTable(names, values, (int(x), int(y)), line_numbers, kinds)


def _parse_missing_codes(text: str) -> tuple[float, ...] | None:
    """Parse the missing-value codes in `text`. None, for blank text, keeps the detected codes."""
    if text.strip().lower() in ("", "none"):
        return () if text.strip() else None
    tokens = [token for token in re.split(r",? +|;", text) if token]
    codes = [
        parse_number(candidate)
        for token in tokens
        for candidate in list_interpretations(token) or [token]
    ]
    if any(isinstance(code, str) for code in codes):
        raise UserInputError(
            "A code for a missing value must be a number, such as −999, or the word “none”. "
            "Cells of text are always left out."
        )
    return tuple(map(float, codes))
