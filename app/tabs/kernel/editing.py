"""Handlers that add, move and remove points."""

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError

from ...view_api import Action, Context, Control, PointerEvent, StateUpdate
from .points import FIRST_ADDED_ID, Points, PointsState, get_edits, get_points
from .table import MAX_EDITS, is_sample

MAX_HANDLES = 100
MIN_POINTS = 3


def get_movable_indices(state: PointsState, points: Points) -> NDArray[np.intp]:
    """Return the indices of the points with a drag handle.

    These are all points of a sample of at most MAX_HANDLES, or else the user-edited points.
    """
    if not is_sample(state):
        return np.arange(0)
    is_edited = np.isin(points.ids, list(get_edits(state)))
    return np.flatnonzero(is_edited | (state.count <= MAX_HANDLES))


def move_query(state: PointsState, context: Context, event: PointerEvent) -> StateUpdate:
    points = get_points(state, context)
    return StateUpdate({"query": _clamp_fraction((event.x - points.x_span[0]) / points.width)})


def add_point(state: PointsState, context: Context, event: PointerEvent) -> StateUpdate:
    if not is_sample(state):
        return _select_nearest_row(state, context, event)
    edits = get_edits(state)
    if _get_event_position(event) in edits.values():
        return StateUpdate()  # the second click of a double click
    unused_id = next(i for i in range(FIRST_ADDED_ID, 2 * FIRST_ADDED_ID) if i not in edits)
    return _set_point_position(state, unused_id, event)


def move_point(state: PointsState, context: Context, event: PointerEvent) -> StateUpdate:
    point_id = _get_target_id(state, context, event)
    return StateUpdate() if point_id is None else _set_point_position(state, point_id, event)


def remove_point(state: PointsState, context: Context, event: PointerEvent) -> StateUpdate:
    point_id = _get_target_id(state, context, event)
    if point_id is None:
        return StateUpdate()
    if len(get_points(state, context)) <= MIN_POINTS:
        raise UserInputError(f"At least {MIN_POINTS} points must stay.")
    edits = {i: position for i, position in get_edits(state).items() if i != point_id}
    removed_ids = (*state.removed, point_id) if point_id < FIRST_ADDED_ID else state.removed
    return StateUpdate(
        {"moved": _flatten_edits(edits), "removed": removed_ids}, loss_message="Removed a point."
    )


def _select_nearest_row(state: PointsState, context: Context, event: PointerEvent) -> StateUpdate:
    """Move the query, and select the nearest point's row in the table preview."""
    points = get_points(state, context)
    dx = (points.smoother.x - event.x) / points.width
    dy = (points.smoother.y - event.y) / (points.y_span[1] - points.y_span[0])
    assert points.table
    line_number = int(points.table.lines[points.ids[np.argmin(np.hypot(dx, dy / 2))]])
    return StateUpdate({**move_query(state, context, event).settings, "line": line_number})


def _get_target_id(state: PointsState, context: Context, event: PointerEvent) -> int | None:
    points = get_points(state, context)
    ids = points.ids[get_movable_indices(state, points)]
    return int(ids[event.index]) if event.index < len(ids) else None


def _get_event_position(event: PointerEvent) -> tuple[float, float]:
    return _clamp_fraction(event.x), round(min(max(event.y, -10), 10), 3)


def _set_point_position(state: PointsState, point_id: int, event: PointerEvent) -> StateUpdate:
    edits = get_edits(state) | {point_id: _get_event_position(event)}
    if len(edits) > MAX_EDITS:
        raise UserInputError(
            f"At most {MAX_EDITS} points can be placed by hand; a table takes more."
        )
    return StateUpdate({"moved": _flatten_edits(edits)})


def _flatten_edits(edits: dict[int, tuple[float, float]]) -> list[float]:
    return [number for i, position in edits.items() for number in (i, *position)]


def _clamp_fraction(value: float) -> float:
    return round(min(max(value, 0.0), 1.0), 3)


RESET_POINTS = Action[PointsState](
    "undo",
    "Reset the points",
    lambda state, context: StateUpdate(
        {"moved": (), "removed": ()}, loss_message="Your edits have been cleared."
    ),
    is_visible=lambda state, context: is_sample(state) and bool(state.moved or state.removed),
)
SAMPLING_CONTROLS: list[Control[PointsState]] = ["count", "noise", "seed", RESET_POINTS]
