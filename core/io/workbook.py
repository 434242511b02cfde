"""Script that reads a workbook from stdin and writes its sheets of typed cells to stdout as JSON.

It runs in a subprocess: a 4 kB file with one distant cell makes calamine allocate gigabytes, and a
failed allocation aborts the process.
"""

import datetime
import gc
import io
import itertools
import json
import re
import sys
import zipfile
from typing import Any

from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

_MAX_MEMORY_BYTES = 500_000_000
_EPOCH, _DAY = datetime.datetime(1970, 1, 1), datetime.timedelta(1)


def _encode_cell(cell: Any) -> Any:
    """Encode `cell` for JSON as text or a number, or as {text: days} for a date or time."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    if isinstance(cell, datetime.date):
        timestamp = (
            cell if isinstance(cell, datetime.datetime) else _EPOCH.combine(cell, _EPOCH.time())
        )
        return {str(cell): (timestamp - _EPOCH) / _DAY}
    if isinstance(cell, datetime.time):
        return {str(cell): (_EPOCH.combine(_EPOCH, cell) - _EPOCH) / _DAY}
    if isinstance(cell, datetime.timedelta):
        return {str(cell): cell / _DAY}
    return cell if type(cell) is int else " ".join(str(cell)[:200].split())


def _find_hidden_columns(data: bytes, sheet_index: int) -> list[int]:
    """Read hidden column indices from the .xlsx or .ods XML, as calamine does not report them."""
    if not data.startswith(b"PK"):
        return []
    archive, hidden_columns = zipfile.ZipFile(io.BytesIO(data)), list[int]()

    def find_tags(xml: bytes, tag: bytes) -> list[dict[bytes, bytes]]:
        tags = re.findall(rb"<(?:\w+:)?" + tag + rb"\s[^>]*>", xml)
        return [dict(re.findall(rb'([\w-]+)="([^"]*)"', element)) for element in tags]

    if "xl/workbook.xml" in archive.namelist():
        sheet_id = find_tags(archive.read("xl/workbook.xml"), b"sheet")[sheet_index][b"id"]
        relationships = find_tags(archive.read("xl/_rels/workbook.xml.rels"), b"Relationship")
        target = next(
            relationship[b"Target"].decode()
            for relationship in relationships
            if relationship[b"Id"] == sheet_id
        )
        with archive.open(target[1:] if target[0] == "/" else f"xl/{target}") as file:
            for column in find_tags(file.read(200_000), b"col"):
                if column.get(b"hidden") in (b"1", b"true"):
                    hidden_columns += range(int(column[b"min"]) - 1, min(int(column[b"max"]), 1000))
    elif "content.xml" in archive.namelist():
        table, start = archive.read("content.xml").split(b"<table:table ")[sheet_index + 1], 0
        for column in find_tags(table.partition(b"<table:table-row")[0], b"table-column"):
            end = min(start + int(column.get(b"number-columns-repeated", 1)), 1000)
            hidden_columns += range(start, end) if column.get(b"visibility") == b"collapse" else ()
            start = end
    return hidden_columns


def read_workbook(data: bytes, max_cells: int) -> dict[str, Any]:
    """Return the visible sheets by name, with merged ranges filled from their top-left cell."""
    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for index, metadata in enumerate(workbook.sheets_metadata):
        if metadata.visible != SheetVisibleEnum.Visible:
            continue
        try:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            merged_ranges = sheet.merged_cell_ranges or []
        except MergedCellsNotSupported:  # .ods
            sheet, merged_ranges = workbook.get_sheet_by_name(metadata.name), []
        if (max_cells := max_cells - (sheet.total_height + 1) * (sheet.total_width + 1)) < 0:
            raise MemoryError
        grid = [[*map(_encode_cell, row)] for row in sheet.to_python(skip_empty_area=False)]
        for (top, left), (bottom, right) in merged_ranges:
            for row, column in itertools.product(grid[top : bottom + 1], range(left, right + 1)):
                if column < len(row):
                    row[column] = grid[top][left]
        for row in grid:
            while row and row[-1] == "":
                row.pop()
        sheets[metadata.name] = {
            "cells": json.dumps(grid),
            "hidden": _find_hidden_columns(data, index),
        }
    return sheets


if __name__ == "__main__":
    gc.disable()  # the cells have no reference cycles, so collection only costs time
    if sys.platform == "linux":  # other systems do not enforce such a limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print(json.dumps(read_workbook(sys.stdin.buffer.read(), int(sys.argv[1]))))
