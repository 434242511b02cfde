"""The table preview, and the actions that upload a table, correct it and export its curve."""

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import PointTable
from gibbslab.core.errors import UserInputError

from ...view_api import (
    Action,
    Context,
    FigureBuilder,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    Upload,
    encode_csv,
    format_count,
    format_list,
    format_number,
)
from .points import Points, get_points
from .state import KernelState
from .table import (
    MAX_EDITS,
    TABLE_ENTRY,
    ParsedFile,
    cache_parsed_file,
    estimate_memory,
    is_table,
    parse_file,
    replace_table,
)

_MAX_FULL_LINES = 120  # longer tables list only the start, the end and the selected region
_CONTEXT_LINES = 12
_ACCEPTED_FILE_TYPES = ".csv,.tsv,.txt,.dat,.xlsx,.xlsm,.xls,.ods,text/*"


def build_pane(builder: FigureBuilder) -> Node:
    hint = "Untick a row to drop it. Click a line’s number to start there."
    return builder.create_rows(
        "rows", "What was read", on_start=_set_first_line, on_toggle=_toggle_row, hint=hint
    )


def describe_table(context: Context, points: Points) -> str:
    table = _get_source_table(points)
    name = f"{context.store[TABLE_ENTRY]['name']}" + (
        f", sheet “{table.sheet}”" if table.sheet else ""
    )
    x, y = points.labels
    text = f"{name}: y is “{y}” and x is “{x}”, in {format_count(len(points), 'row')}; "
    reasons, counts = context.cache.get_or_compute(
        "kernel/reasons",
        points,
        lambda: np.unique(_get_exclusion_reasons(points), return_counts=True),
    )
    breakdown = ", ".join(
        f"{reason}: {n:,}" for reason, n in zip(reasons, counts, strict=True) if reason
    )
    text += (
        f"{points.excluded_count:,} left out ({breakdown})."
        if points.excluded_count
        else "none left out."
    )
    if len(table.blocks) > 1:
        text += f" The file has {len(table.blocks)} parts, which are read one at a time."
    values = table.values[list(points.columns)]
    if codes := [code for code in table.missing if (values == code).any()]:
        text += (
            " A value of "
            f"{format_list(format_number(code, 8) for code in codes)} counts as missing."
        )
    plotted_count = len(points.scatter_table["x"])
    return text + (
        f" All are fitted, and {plotted_count:,} drawn." if plotted_count < len(points) else ""
    )


def build_question_result(
    points: Points, selected_line: int | None, hidden_panes: list[str]
) -> Result:
    """Return the result that replaces the fit while the x or y column is ambiguous.

    `selected_line` is None for a view without the pane "rows".
    """
    assert points.question
    tables, hints = {}, {}
    if selected_line is not None:
        row_table = build_row_table(points, selected_line)
        tables["rows"] = {**row_table, "state": ["other"] * len(row_table["line"])}
        hints["rows"] = "Click a line’s number to start there."
    instruction = "Choose the right one" if points.question.answers else "Type it under Date format"
    titles = {"answers": f"{points.question.message} {instruction}."}
    summary = f"The table is not fitted yet. {points.question.message}"
    return Result(
        summary, "", tables, titles=titles, hints=hints, hidden=hidden_panes, notices=points.notices
    )


def _get_exclusion_reasons(points: Points) -> NDArray[np.str_]:
    """Return the reason why each table row is excluded, or "" for a row that is used."""
    table = _get_source_table(points)
    x, y = table.values[list(points.columns)]
    masks = {
        "": np.isin(np.arange(len(x)), points.ids),
        **{
            reason: np.isin(
                table.lines,
                [n for n, line_reason in table.exclusion_reasons.items() if line_reason == reason],
            )
            for reason in {*table.exclusion_reasons.values()}
        },
        "unticked": np.isin(table.lines, list(table.excluded_lines)),
        "no value for x": np.isnan(x),
        "no value for y": np.isnan(y),
    }
    return np.select([*masks.values()], [*masks], "missing-value code")


def build_row_table(points: Points, selected_line: int) -> Table:
    """Return the preview's rows: x and y for data lines, and the raw text for other lines."""
    table, reasons = _get_source_table(points), _get_exclusion_reasons(points)
    all_lines = np.array(list(table.text)) if table.text else table.lines
    indices = np.arange(len(all_lines))
    if len(all_lines) > _MAX_FULL_LINES:
        first_index, selected_index = np.searchsorted(all_lines, [table.lines[0], selected_line])
        is_near = (abs(indices - selected_index) <= _CONTEXT_LINES) | (
            abs(indices - first_index) <= 3 * _CONTEXT_LINES
        )
        is_excluded = np.isin(all_lines, table.lines[reasons != ""])
        is_excluded = (is_excluded & (is_excluded.cumsum() <= _MAX_FULL_LINES)) | np.isin(
            all_lines, [*table.excluded_lines][:MAX_EDITS]
        )
        indices = indices[is_near | (indices >= len(all_lines) - 3) | is_excluded]
    lines = all_lines[indices].tolist()
    row_indices = np.minimum(np.searchsorted(table.lines, lines), len(table.lines) - 1)
    is_data, is_used = table.lines[row_indices] == lines, np.isin(row_indices, points.ids)
    is_checked = ~np.isin(lines, list(table.excluded_lines))
    cells = [
        [_format_cell(points, axis_index, value) for value in table.values[column, row_indices]]
        for axis_index, column in enumerate(points.columns)
    ]
    states = np.select(
        [~is_data, is_used, ~is_checked], ["other", "used", "unticked"], "incomplete"
    )
    return {
        "line": lines,
        "state": states.tolist(),
        "text": [table.text.get(line, "") for line in lines],
        "reason": np.where(is_data, reasons[row_indices], "").tolist(),
        "x": cells[0],
        "y": cells[1],
        "gap": [False, *(np.diff(indices) > 1).tolist()],
        "selected": [line == (selected_line or table.lines[0]) for line in lines],
    }


def build_selected_point_table(points: Points, selected_line: int) -> Table:
    is_selected = _get_source_table(points).lines[points.ids] == selected_line
    return {"x": points.smoother.x[is_selected], "y": points.smoother.y[is_selected]}


def _get_source_table(points: Points) -> PointTable:
    assert points.table
    return points.table


def _format_cell(points: Points, axis_index: int, value: float) -> str:
    if np.isnan(value):
        return ""
    time_axis = points.time_axes[axis_index]
    return (
        time_axis.format_value(value * time_axis.units_per_day)
        if time_axis
        else f"{value:.12g}".replace("-", "−")
    )


def _create_answer_action(index: int) -> Action[KernelState]:
    """Create the button for the pending question's answer at `index`."""

    def get_answer(state: KernelState, context: Context) -> tuple[str, str, str]:
        _, key, answers = get_points(state, context).question or ("", "", {})
        return (key, *[*answers.items()][index]) if index < len(answers) else ("", "", "")

    def apply_answer(state: KernelState, context: Context) -> StateUpdate:
        key, value, _ = get_answer(state, context)
        prefix = f"{state.date_format}|" if key == "date_format" and state.date_format else ""
        return StateUpdate({key: prefix + value} if key else {})

    return Action(
        f"answer{index}",
        lambda state, context: get_answer(state, context)[2].capitalize(),
        apply_answer,
        is_visible=lambda state, context: bool(get_answer(state, context)[0]),
        is_single_use=True,
    )


def _set_first_line(state: KernelState, context: Context, event: PointerEvent) -> StateUpdate:
    if "text" not in context.store.get(TABLE_ENTRY, {}):
        raise UserInputError(
            "This table has only numbers, and no lines of a file to start from. Untick the rows "
            "that you do not want."
        )
    return StateUpdate({"first_line": event.index, "line": 0})


def _toggle_row(state: KernelState, context: Context, event: PointerEvent) -> StateUpdate:
    toggled_lines = sorted({*state.toggled} ^ {event.index})
    if len(toggled_lines) > MAX_EDITS:
        raise UserInputError(f"At most {MAX_EDITS} rows can be left out by hand.")
    return StateUpdate({"toggled": toggled_lines, "line": event.index})


def _import_table(
    state: KernelState, context: Context, name: str, parsed_file: ParsedFile
) -> StateUpdate:
    cache_parsed_file(context, parsed_file)
    return replace_table(context, name[:80], parsed_file.entry, show_preview=True)


def _export_curve(state: KernelState, context: Context) -> StateUpdate:
    points = get_points(state, context)
    if points.question:
        raise UserInputError(points.question.message)
    curve = points.compute_curve(state.bandwidth)
    columns = [
        [time_axis.format_value(v) if time_axis and not np.isnan(v) else v for v in values.tolist()]
        for time_axis, values in zip(points.time_axes, curve.values(), strict=True)
    ]
    stem = (
        str(context.store[TABLE_ENTRY]["name"]).rsplit(".", 1)[0]
        if is_table(state)
        else state.source
    )
    return StateUpdate(
        file=(f"{stem}-curve.csv", encode_csv([points.labels, *zip(*columns, strict=True)]))
    )


UPLOAD = Upload(
    "table", "Open a table", parse_file, estimate_memory, _import_table, _ACCEPTED_FILE_TYPES
)
SAVE_CURVE = Action[KernelState](
    "curve",
    "Save the curve",
    _export_curve,
    is_visible=lambda state, context: is_table(state) and not get_points(state, context).question,
)
ANSWER_ACTIONS = [_create_answer_action(index) for index in range(4)]
DETECT_FIRST_LINE = Action[KernelState](
    "start",
    "Find the first row",
    lambda state, context: StateUpdate({"first_line": 0}),
    is_visible=lambda state, context: is_table(state) and state.first_line > 0,
)
