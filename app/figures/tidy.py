"""One plot's data as a tidy table: a row per observation, without decorative marks."""

import bisect
import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from ..state.formatting import format_power_of_ten
from ..state.results import Result, Table
from .plot import Mark, Plot

Row = dict[str, Any]
_POSITION_COLUMNS = ("x", "y", "x from", "y from")
_MIN_BAR_ALPHA = 0.2  # a more transparent box is only a highlight


def build_tidy_rows(pane: Plot, result: Result) -> list[list[Any]]:
    """Return a header row and the data rows. A cell that does not apply to its series is None."""
    drawn_marks = pane.list_drawn_marks(result.tables)
    scatter_tables = {mark.table for mark, _ in drawn_marks if mark.glyph == "scatter"}
    rows: list[Row] = []
    seen = set()
    for mark, table in sorted(
        drawn_marks, key=lambda pair: not pane.get_legend_label(pair[0], pair[0].colour)
    ):
        # Dots on a line repeat it, and an error bar's size is a column beside its dot.
        source = mark.table, mark.options.get("x"), mark.options.get("y"), "xs" in mark.options
        is_duplicate = source in seen or (mark.glyph == "segment" and mark.table in scatter_tables)
        if not is_duplicate and _is_data(pane, mark, table):
            seen.add(source)
            rows += _iter_series_rows(pane, mark, table, drawn_marks)
    columns: list[tuple[str, list[Any]]] = []
    for name in dict.fromkeys(["series", "x", "y", *(name for row in rows for name in row)]):
        values = [_to_python_value(row.get(name)) for row in rows]
        empty = {None, 0} if name in _POSITION_COLUMNS[2:] else {None}  # a start of zero is implied
        if rows and set(values) <= empty:
            continue
        columns += (
            _label_axis_column(pane, result, name, values)
            if name in _POSITION_COLUMNS
            else [(name, values)]
        )
    headings = [heading for heading, _ in columns]
    distinct = [
        f"{h} {n + 1}" if (n := headings[:i].count(h)) else h for i, h in enumerate(headings)
    ]
    return [distinct, *map(list, zip(*(values for _, values in columns), strict=True))]


def get_series_name(pane: Plot, mark: Mark, colour: str | None) -> str:
    """Return the legend label, or else the table's name with its y column."""
    column = mark.columns.get("y", "y")
    name = mark.table if column == "y" or column in mark.table else f"{mark.table} {column}"
    return pane.get_legend_label(mark, colour) or name.replace("_", " ")


def _is_data(pane: Plot, mark: Mark, table: Table) -> bool:
    options, count = mark.options, len(next(iter(table.values())))
    if mark.table in pane.decoration or mark.table in pane.static_tables:
        return False
    if pane.get_legend_label(mark, mark.colour):
        return True
    if mark.glyph in ("text", "vspan", "hspan", "patch", "patches", "rect"):
        return False
    if options.get("fill_color", "") is None or options.get("fill_alpha") == 0:  # an outline
        return False
    if mark.glyph == "quad":
        return bool(np.min(mark.resolve_options(table).get("fill_alpha", 1)) > _MIN_BAR_ALPHA)
    if mark.glyph == "scatter":  # a lone dot is a cursor, unless it is a point that can be removed
        sliders = [handle["table"] for handle in pane.options["handles"] if handle["axis"] == "x"]
        return f"remove {mark.table}" in pane.handlers or (count > 1 and mark.table not in sliders)
    if options.get("line_dash") == pane.theme.get_dash_pattern(
        "guide"
    ):  # data only if it is one curve
        return mark.glyph == "line" and count > 2
    return (mark.glyph, mark.colour) != ("segment", "faint")


def _iter_series_rows(
    pane: Plot, mark: Mark, table: Table, drawn_marks: list[tuple[Mark, Table]]
) -> Iterator[Row]:
    values, count = mark.resolve_options(table), len(next(iter(table.values())))
    drawn_columns = {
        c for other, _ in drawn_marks if other.table == mark.table for c in other.columns.values()
    }
    # A table whose columns are curves of their own may have some that belong to other plots.
    extras = [c for c in table if c not in drawn_columns and mark.columns.get("y", "y") == "y"]
    extras = (
        []
        if mark.glyph in ("vspan", "hspan", "varea")
        else [c for c in extras if c not in _POSITION_COLUMNS]
    )
    has_token_column = (mark.colour or "").startswith("@") and not mark.shading
    colours = table[str(mark.colour)[1:]] if has_token_column else [mark.colour] * count
    names = {colour: get_series_name(pane, mark, colour) for colour in set(colours)}
    # Text marks on an image label its cells.
    cell_labels = {
        (x, y): text
        for other, label_table in drawn_marks
        if other.glyph == "text"
        and mark.glyph == "image"
        and {"x", "y", "text"} <= label_table.keys()
        for x, y, text in zip(label_table["x"], label_table["y"], label_table["text"], strict=True)
    }
    is_horizontal = mark.glyph == "quad" and np.ptp(values["left"]) == 0 < np.ptp(values["bottom"])
    for index in range(count):
        row = {option: values[option][index] for option in mark.columns}
        for observation in _iter_observations(
            "horizontal_bar" if is_horizontal else mark.glyph, row, index
        ):
            if all(
                observation.get(name, 0) == observation.get(name, 0) for name in ("x", "y", "value")
            ):
                if text := cell_labels.get((observation.get("x"), observation.get("y"))):
                    observation["label"] = text
                extra_values = {column: table[column][index] for column in extras}
                yield {"series": names[colours[index]], **observation, **extra_values}


def _iter_observations(glyph: str, row: Row, index: int) -> Iterator[Row]:
    """Yield the observations in one row of a mark's data-driven options."""
    if glyph == "image":
        cells = np.asarray(row["image"])
        xs = row["x"] + (np.arange(cells.shape[1]) + 0.5) * (row["dw"] / cells.shape[1])
        ys = row["y"] + (np.arange(cells.shape[0]) + 0.5) * (row["dh"] / cells.shape[0])
        for (i, j), value in np.ndenumerate(cells):
            yield {"x": _round_centre(xs[j]), "y": _round_centre(ys[i]), "value": value}
    elif glyph == "multi_line":
        for x, y in zip(row["xs"], row["ys"], strict=True):
            yield {"x": x, "y": y, "line": index + 1}
    elif glyph == "quad":
        is_negative = row["top"] == 0
        yield {
            "x": _round_centre((row["left"] + row["right"]) / 2),
            "y": row["bottom" if is_negative else "top"],
        }
    elif glyph == "horizontal_bar":
        yield {"x": row["right"], "y": _round_centre((row["bottom"] + row["top"]) / 2)}
    elif glyph == "varea":
        yield {"x": row["x"], "y": row["y2"], "y from": row["y1"]}
    elif glyph == "segment":
        ends = {axis_name: row[f"{axis_name}1"] for axis_name in "xy" if f"{axis_name}0" in row}
        starts = {axis_name: row[f"{axis_name}0"] for axis_name in ends}
        yield ends | {
            f"{axis_name} from": position
            for axis_name, position in starts.items()
            if position != ends[axis_name]
        }
    else:
        yield {axis_name: row[axis_name] for axis_name in "xy" if axis_name in row}


def _label_axis_column(
    pane: Plot, result: Result, name: str, values: list[Any]
) -> list[tuple[str, list[Any]]]:
    """Return the column under its axis label, and the tick labels if they are not numbers."""
    axis = pane.get_axis(name[0], result)
    heading, ticks = (axis.label or name[0]) + name[1:], dict(axis.ticks or {})
    if all(_is_number(text, position) for position, text in ticks.items()):
        return [(heading, values)]
    if all(
        position == int(position) and text == format_power_of_ten(int(position))
        for position, text in ticks.items()
    ):
        return [(f"log₁₀ {heading}", values)]
    # Grouped bars are offset from their tick.
    tolerance = (
        0.5
        if any(mark.glyph == "quad" for mark in pane.marks) and _are_consecutive(ticks)
        else 1e-9
    )
    positions = sorted(ticks)
    labels = {
        position: _describe_position(position, positions, ticks, tolerance)
        for position in set(values)
        if position is not None
    }
    return [
        (f"{heading} (position)", values),
        (heading, [labels.get(position) for position in values]),
    ]


def _describe_position(
    position: float, positions: list[float], ticks: Mapping[float, str], tolerance: float
) -> str:
    after = bisect.bisect_right(positions, position - tolerance)
    if after == len(positions):
        return f"after {ticks[positions[-1]]}"
    if positions[after] < position + tolerance:
        return ticks[positions[after]]
    following = ticks[positions[after]]
    return (
        f"between {ticks[positions[after - 1]]} and {following}" if after else f"before {following}"
    )


def _are_consecutive(ticks: Mapping[float, str]) -> bool:
    return all(isinstance(position, int) for position in ticks) and max(ticks) - min(ticks) < len(
        ticks
    )


def _is_number(text: str, value: float) -> bool:
    """Return whether the tick label `text` is just `value`, formatted."""
    digits = text.replace("−", "-").replace(",", "").rstrip("°%")
    try:
        return math.isclose(Fraction(digits), value * (100 if text.endswith("%") else 1))
    except ValueError, ZeroDivisionError:
        return False


def _round_centre(centre: float) -> float:
    """Remove the rounding error of computing a midpoint."""
    return float(f"{centre:.12g}")


def _to_python_value(value: Any) -> Any:
    if isinstance(value, np.float32):
        return float(str(value))  # 0.1, and not 0.10000000149
    return value.item() if isinstance(value, np.generic) else value
