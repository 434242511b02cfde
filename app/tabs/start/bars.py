"""The minimal softmax view: three scores, a temperature and three weights."""

import numpy as np

from gibbslab.core import gibbs_weights

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    Node,
    Numbers,
    PointerEvent,
    Result,
    StateUpdate,
    View,
    format_latex,
    format_number,
    format_percent,
    to_bars,
)
from .state import SWEEP_TEMPERATURES, StartState

_BAR_LABELS = ("A", "B", "C")
_MAX_SCORE = 5


class BarsState(StartState):
    scores = Numbers([2, 4, 3], "The three scores", 0, _MAX_SCORE)


def _drag_bar(state: BarsState, context: Context, event: PointerEvent) -> StateUpdate:
    new_score = round(min(max(event.y, 0), _MAX_SCORE), 1)
    return StateUpdate(
        {"scores": [new_score if i == event.index else s for i, s in enumerate(state.scores)]}
    )


def _set_nearest_bar(state: BarsState, context: Context, event: PointerEvent) -> StateUpdate:
    index = min(max(round(event.x), 0), len(_BAR_LABELS) - 1)
    return _drag_bar(state, context, PointerEvent(y=event.y, index=index))


def build_figure(builder: FigureBuilder) -> Node:
    x_span = (-0.6, 2.6)
    score_plot = builder.create_plot(
        "scores",
        "Scores",
        description="Higher is better.",
        y=None,
        x_span=x_span,
        y_span=(0, 6),
        aspect=0.9,
    )
    score_plot.add_boxes("scores", "energy")
    score_plot.add_handles("tops", "Score", _drag_bar, "energy", axis="y")
    score_plot.on_tap("Set a bar’s height", _set_nearest_bar, follow=True)
    score_plot.add_labels("tops", "ink", "bottom_center", y_offset=-8)
    weight_plot = builder.create_plot(
        "shares",
        "Shares",
        description="They add up to 100%.",
        y=None,
        x_span=x_span,
        y_span=(0, 1.2),
        aspect=0.9,
    )
    weight_plot.add_boxes("shares", "weight")
    weight_plot.add_labels("percentages", "ink", "bottom_center")
    return builder.create_row(score_plot, weight_plot, stack=False)


def compute_result(state: BarsState, context: Context) -> Result:
    scores, x = np.array(state.scores), np.arange(len(_BAR_LABELS))
    weights = gibbs_weights(scores, 1 / state.temperature)
    bar_axis = Axis(ticks=dict(enumerate(_BAR_LABELS)))
    return Result(
        f"The highest score gets {weights.max():.0%} of the whole, and the lowest "
        f"{format_percent(weights.min())}.",
        rf"\weight{{p}} \propto e^{{\energy{{s}}/\entropy{{T}}}},\quad \entropy{{T}} = "
        f"{format_latex(state.temperature)}",
        {
            "scores": to_bars(x, scores, 0.7),
            "tops": {"x": x, "y": scores, "text": [format_number(score) for score in scores]},
            "shares": to_bars(x, weights, 0.7),
            "percentages": {
                "x": x,
                "y": weights,
                "text": [format_percent(weight) for weight in weights],
            },
        },
        numbers={"top_share": float(weights.max())},
        axes={"scores.x": bar_axis, "shares.x": bar_axis},
    )


VIEW = View(
    "bars",
    "Three bars",
    "How does a temperature turn scores into shares?",
    compute_result,
    build_figure,
    slider="temperature",
    controls=["temperature", Implicit("scores")],
    state=BarsState,
    get_sweep_values=lambda state, context: SWEEP_TEMPERATURES,
)
