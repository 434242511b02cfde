"""A view's data as one CSV. Its first column names the table that each row belongs to."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..engine.app_state import AppState
from ..engine.disclosure import Disclosure
from ..state.csv_writer import encode_csv
from ..state.results import Result, Table

Row = dict[str, Any]


def write_csv(app_state: AppState, result: Result) -> bytes:
    disclosure = Disclosure(app_state, result)
    settings = {"link": disclosure.link, **disclosure.settings}
    settings |= {"caption": app_state.selection.caption} if app_state.selection.caption else {}
    rows = [_create_value_row("settings", *item) for item in settings.items()]
    rows += [_create_value_row("numbers", *item) for item in disclosure.result.numbers.items()]
    panes = [p for p in app_state.get_layout().panes.values() if p.name not in result.hidden]
    for name in dict.fromkeys(table for pane in panes for table in pane.tables):
        rows += _iter_table_rows(name, result.tables.get(name, {}))
    for name, axis in disclosure.result.axes.items():
        ticks = (axis.ticks or {}).items()
        rows += [
            {"table": f"{name} ticks", "value": position, "text": text} for position, text in ticks
        ]
    column_names = list(dict.fromkeys(column_name for row in rows for column_name in row))
    return encode_csv([column_names, *(map(row.get, column_names) for row in rows)])


def _create_value_row(table: str, name: str, value: Any) -> Row:
    value = " ".join(map(str, value)) if isinstance(value, tuple) else value
    return {"table": table, "name": name, "text" if isinstance(value, str) else "value": value}


def _iter_table_rows(name: str, table: Table) -> Iterator[Row]:
    """Yield a row for each row of `table`, and then one for each cell of the arrays in it."""
    for index, values in enumerate(zip(*table.values(), strict=True)):
        row = dict(zip(table, values, strict=True))
        arrays = {
            column_name: row.pop(column_name) for column_name in table if np.ndim(row[column_name])
        }
        yield row | {"table": name, "row": index}
        for column_name, array in arrays.items():
            for indices, value in np.ndenumerate(array):
                coordinates = dict(zip("ijk", indices, strict=False))
                yield {
                    "table": f"{name}.{column_name}",
                    "row": index,
                    **coordinates,
                    "value": value,
                }
