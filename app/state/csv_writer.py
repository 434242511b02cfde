"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from typing import Any

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def encode_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerows(map(_escape_cell, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")  # without the BOM, Excel garbles β


def _escape_cell(value: Any) -> Any:
    """Prefix text that a spreadsheet would evaluate as a formula. NaN and None become empty."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_PREFIXES) else value
    return "" if value is None or value != value else value
