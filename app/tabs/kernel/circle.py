"""Keys on a circle: kernel regression equals attention if all keys have the same length."""

import math

import numpy as np

from gibbslab.core import make_circle_keys, regression_and_attention

from ...view_api import (
    DEGREE_TICKS,
    Axis,
    Context,
    FigureBuilder,
    Node,
    Number,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    count_matching_decimals,
    format_latex,
    to_bars,
    to_points,
)
from .state import KernelState, create_bandwidth_coupling, create_bandwidth_parameter

KEY_DEGREES = np.array([40.0, 85, 120, 170, 215, 250, 300, 350])
KEY_VALUES = np.array([0.9, -0.3, 0.2, 0.7, -0.1, -0.8, -0.5, 0.1])
_CIRCLE_DEGREES = np.linspace(0, 360, 181)
_UNIT_CIRCLE = make_circle_keys(np.radians(_CIRCLE_DEGREES))
_KEY_DIRECTIONS = make_circle_keys(np.radians(KEY_DEGREES))
_KEY_NUMBERS = np.arange(1, len(KEY_DEGREES) + 1)


class CircleState(KernelState):
    circle_bandwidth = create_bandwidth_parameter(0.5, slider=(0.1, 5))
    length = Number(
        1.0,
        "Length of key 1",
        0.3,
        1.7,
        step=0.01,
        symbol=r"\|k_1\|",
        colour="energy",
        marks=lambda state, context: {"equal": 1},
    )
    angle = Number(70.0, "Query angle", 0, 360, step=1, symbol=r"\theta", colour="state")


def _set_key_length(state: CircleState, context: Context, event: PointerEvent) -> StateUpdate:
    projection = round(float(_KEY_DIRECTIONS[0] @ (event.x, event.y)), 2)
    return StateUpdate(
        {"length": state.get_parameter("length").constrain_value(projection, state, context)}
    )


def _set_query_angle(state: CircleState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"angle": round(math.degrees(math.atan2(event.y, event.x))) % 360})


def build_figure(builder: FigureBuilder) -> Node:
    span = (-1.5, 1.5)
    plane = builder.create_plot(
        "plane",
        "Eight keys and a query",
        hint="Drag key 1 or the query",
        x=None,
        y=None,
        x_span=span,
        y_span=span,
        square=True,
        description="Each is a vector. A thicker line gets more attention.",
    )
    plane.decoration.add("ring")
    plane.add_line("ring", "faint")
    plane.add_segments("rays", "@colour", line_width="@width")
    plane.add_dots("keys", "energy", scale=1.3)
    plane.add_labels("names", "@colour")
    plane.add_handles("long", "Key", _set_key_length, "energy", scale=2.4)
    plane.add_handles("query", "Query", _set_query_angle, scale=2.4)

    weights = builder.create_plot(
        "weights",
        "Weight of each key",
        x="key",
        y="weight",
        x_span=(0.4, 8.6),
        y_span=(0, 1),
        aspect=1.9,
        description="Where the two bars match, the two methods agree.",
    )
    weights.add_boxes("regression", "weight", legend="regression, by distance")
    weights.add_boxes("attention", "energy", legend="attention, by dot product")

    output = builder.create_plot(
        "answers",
        "The answer at every angle",
        x="query angle θ",
        y="weighted average",
        x_span=(0, 360),
        y_span=(-1.05, 1.05),
        aspect=1.9,
        description="Purple is regression and blue is attention.",
    )
    output.add_rules("now", "x", "state")
    output.add_line("answers", "weight", y="@regression", scale=3, line_alpha=0.4)
    output.add_line("answers", "energy", y="@attention")
    output.add_dots("values", "ink", legend="the keys’ values")
    return builder.create_row(plane, builder.create_column(weights, output), weights=[1, 1.5])


def compute_result(state: CircleState, context: Context) -> Result:
    lengths = np.where(_KEY_NUMBERS == 1, state.length, 1.0)
    keys, query = _KEY_DIRECTIONS * lengths[:, None], make_circle_keys(math.radians(state.angle))
    at_query = regression_and_attention(keys, query, state.circle_bandwidth)
    on_circle = regression_and_attention(keys, _UNIT_CIRCLE, state.circle_bandwidth)
    endpoints, zeros = np.vstack([keys, query]), np.zeros(len(keys) + 1)
    label_positions = np.vstack([_KEY_DIRECTIONS * (lengths[:, None] + 0.17), 1.3 * query])
    total_variation = float(at_query.moved)
    tables: dict[str, Table] = {
        "ring": to_points(_UNIT_CIRCLE),
        "rays": {
            "x0": zeros,
            "y0": zeros,
            "x1": endpoints[:, 0],
            "y1": endpoints[:, 1],
            "colour": ["energy"] * len(keys) + ["state"],
            "width": np.append(0.5 + 12 * at_query.attention, 2),
        },
        "keys": to_points(keys),
        "names": {
            **to_points(label_positions),
            "text": [*map(str, _KEY_NUMBERS), "query"],
            "colour": ["energy"] * len(keys) + ["state"],
        },
        "long": to_points(keys[:1]),
        "query": {"x": query[:1], "y": query[1:]},
        "regression": to_bars(_KEY_NUMBERS - 0.19, at_query.regression, 0.34),
        "attention": to_bars(_KEY_NUMBERS + 0.19, at_query.attention, 0.34),
        "answers": {
            "x": _CIRCLE_DEGREES,
            "regression": on_circle.regression @ KEY_VALUES,
            "attention": on_circle.attention @ KEY_VALUES,
        },
        "values": {"x": KEY_DEGREES, "y": KEY_VALUES},
        "now": {"x": [state.angle]},
    }
    if state.length == 1:
        summary = (
            "When all keys have the same length, the nearest key also has the largest dot "
            "product, and the two methods are exactly the same. Their weights agree to "
            f"{count_matching_decimals(abs(on_circle.regression - on_circle.attention).max())} "
            "decimal places at every angle."
        )
    else:
        comparison, effect = ("longer", "more") if state.length > 1 else ("shorter", "less")
        summary = (
            f"Key 1 is {comparison} than the rest, so attention favours it {effect} than distance "
            f"does: it gets {at_query.attention[0]:.1%} of the weight, against "
            f"{at_query.regression[0]:.1%} in regression."
        )
    return Result(
        summary,
        rf"\weight{{e^{{-\|q-k\|^2/2h^2}}}} \propto "
        rf"\energy{{e^{{\beta\,q\cdot k}}}}\;e^{{-\beta\|k\|^2/2}},\quad \entropy{{\beta}} = "
        rf"1/h^2 = {format_latex(state.circle_bandwidth**-2)}",
        tables,
        numbers={
            "moved": total_variation,
            "regression_weight": at_query.regression[0],
            "attention_weight": at_query.attention[0],
        },
        axes={
            "weights.x": Axis(ticks={int(i): str(i) for i in _KEY_NUMBERS}),
            "answers.x": Axis(ticks=DEGREE_TICKS),
        },
    )


VIEW = View(
    "circle",
    "Circle",
    "When is attention the same as averaging nearby points?",
    compute_result,
    build_figure,
    slider="length",
    controls=["length", "circle_bandwidth", "angle"],
    state=CircleState,
    default_panes=["plane", "weights"],
    coupling=create_bandwidth_coupling(
        "circle_bandwidth", lambda state, context: 0.5, "a width h₀ of half the circle’s radius"
    ),
)
