"""The Landscape view's 2D memories and cue: user-defined points or an attention head's keys."""

import math
from dataclasses import dataclass

import numpy as np

from gibbslab.core import ModernHopfield, gibbs_weights, plane_of_query
from gibbslab.core.checks import Floats

from ...view_api import (
    Action,
    Context,
    Flag,
    Number,
    Numbers,
    PointerEvent,
    StateUpdate,
    TemperatureCoupling,
)
from .memories import get_recall_beta
from .state import HEAD_ENTRY, HopfieldState

MAX_COORDINATE = 1.5  # half-width of the plotted square
_MAX_POINTS = 12
# A tight cluster of three, a pair and a wider pair, near the unit circle and with distinct y.
_DEFAULT_POINTS = (
    0.31,
    0.95,
    0.64,
    0.77,
    0.87,
    0.49,
    -0.97,
    0.24,
    -0.99,
    -0.14,
    -0.2,
    -0.98,
    0.62,
    -0.78,
)


class LandscapeState(HopfieldState):
    points = Numbers(
        _DEFAULT_POINTS,
        "Memories in the plane",
        -MAX_COORDINATE,
        MAX_COORDINATE,
        count=(2, 24),
        group=2,
    )
    start = Numbers((-0.15, 0.55), "Cue in the plane", -MAX_COORDINATE, MAX_COORDINATE)
    confined = Flag(True, "Bowl term in the energy", symbol=r"\tfrac12\lVert\xi\rVert^2")
    other_beta = Number(12.0, "β in Landscape; while that is open, β in Recall", 0, math.inf)


@dataclass(frozen=True)
class Plane:
    memories: Floats  # (M, 2)
    cue: Floats  # (2,)
    scale: float  # the length of one unit in the settings


def _get_head_plane(context: Context) -> Plane:
    def project_head() -> Plane:
        keys, query = plane_of_query(
            context.store[HEAD_ENTRY]["keys"], context.store[HEAD_ENTRY]["query"]
        )
        return Plane(keys, query, float(max(np.linalg.norm(keys, axis=1).max(), query[0])) / 1.25)

    return context.cache.get_or_compute(
        "hopfield head", context.store.get_version(HEAD_ENTRY), project_head
    )


def get_plane(state: LandscapeState, context: Context) -> Plane:
    if state.source == "head":
        head = _get_head_plane(context)
        return Plane(head.memories, np.array(state.start) * head.scale, head.scale)
    return Plane(np.reshape(state.points, (-1, 2)), np.array(state.start), 1.0)


def receive_head(state: LandscapeState, context: Context) -> StateUpdate:
    head = _get_head_plane(context)
    settings = {"source": "head", "start": head.cue / head.scale, "confined": True}
    return StateUpdate(
        settings | {"beta": float(context.store[HEAD_ENTRY]["beta"])}, view="landscape"
    )


def compute_head_residuals(state: LandscapeState, context: Context) -> tuple[float, float]:
    """Return the total variation distance between the full and the projected head's weights.

    The two values are for the first and the second update.
    """
    keys, query = (np.asarray(context.store[HEAD_ENTRY][name], float) for name in ("keys", "query"))
    head = _get_head_plane(context)
    full_scores, plane_scores = keys @ query, head.memories @ head.cue
    residuals = []
    for _ in range(2):
        p, q = gibbs_weights(full_scores, state.beta), gibbs_weights(plane_scores, state.beta)
        residuals.append(float(np.abs(p - q).sum() / 2))
        full_scores, plane_scores = keys @ (p @ keys), head.memories @ (q @ head.memories)
    return residuals[0], residuals[1]


def _get_event_position(event: PointerEvent, scale: float = 1.0) -> list[float]:
    return (
        (np.array([event.x, event.y]) / scale)
        .clip(-MAX_COORDINATE, MAX_COORDINATE)
        .round(2)
        .tolist()
    )


def move_cue(state: LandscapeState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"start": _get_event_position(event, get_plane(state, context).scale)})


def move_memory(state: LandscapeState, context: Context, event: PointerEvent) -> StateUpdate:
    points = list(state.points)
    if 2 * event.index < len(points):
        points[2 * event.index : 2 * event.index + 2] = _get_event_position(event)
    return StateUpdate({"points": points})


def remove_memory(state: LandscapeState, context: Context, event: PointerEvent) -> StateUpdate:
    if 2 * event.index >= len(state.points):  # stale event: the point is already removed
        return StateUpdate()
    points = state.points[: 2 * event.index] + state.points[2 * event.index + 2 :]
    if not points:
        return StateUpdate(notices=["At least one memory must stay."])
    return StateUpdate({"points": points}, loss_message="Removed a memory from the plane.")


ADD_POINT = Action[LandscapeState](
    "add-point",
    "Store the cue as a memory",
    lambda state, context: StateUpdate({"points": (*state.points, *state.start)}),
    is_visible=lambda state, context: (
        state.source == "points" and len(state.points) < 2 * _MAX_POINTS
    ),
)
REMOVE_LAST_POINT = Action[LandscapeState](
    "drop-point",
    "Remove the newest memory",
    lambda state, context: remove_memory(
        state, context, PointerEvent(index=len(state.points) // 2 - 1)
    ),
    is_visible=lambda state, context: state.source == "points" and len(state.points) > 2,
)
_DEFAULT_SETTINGS = {
    key: LandscapeState.get_parameter(key).default for key in ("source", "points", "start")
}
RESET_POINTS = Action[LandscapeState](
    "reset-points",
    "Reset the points",
    lambda state, context: StateUpdate(
        _DEFAULT_SETTINGS, loss_message="The points are back where they began."
    ),
    is_enabled=lambda state, context: not state.has_values(_DEFAULT_SETTINGS),
)
LINK = TemperatureCoupling[LandscapeState](
    "beta",
    lambda state, context: get_recall_beta(
        ModernHopfield(get_plane(state, context).memories, 1, False)
    ),
    formula=r"\beta/\beta_0",
    reference_description="an inverse temperature β₀ that is high enough to recall each memory",
    data_keys=("source",),
)
