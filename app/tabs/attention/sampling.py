"""The sampling temperature, which rescales a language model's logits after the forward pass."""

import math

import numpy as np

from ...datasets.examples import GAINS
from ...datasets.predictions import PredictionSummary
from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Number,
    Plot,
    PointerEvent,
    Result,
    State,
    StateUpdate,
    format_number,
    format_percent,
    truncate_middle,
)
from .marks import GAIN_AXIS, MAX_LABEL_LENGTH, map_gain_to_x

TEMPERATURES = tuple(1 / gain if gain else math.inf for gain in GAINS)
_COLOURS = ("weight", "energy", "state")


def _find_nearest_index(x: float) -> int:
    return min(range(len(GAINS)), key=lambda index: abs(map_gain_to_x(GAINS[index]) - x))


class SamplingTemperature(Number):
    """One of TEMPERATURES, at which a recording has the sum over the whole vocabulary."""

    def validate_value(self, value: object) -> float:
        temperature = super().validate_value(value)
        return TEMPERATURES[_find_nearest_index(-map_gain_to_x(temperature))]


def _set_temperature(state: State, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"sampling_temperature": TEMPERATURES[_find_nearest_index(event.x)]})


def build_sampling_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "sampling",
        x="hot  ←  sampling temperature  →  cold",
        y="probability",
        y_span=(-0.05, 1.05),
        aspect=1.3,
        hint="Choose one",
    )
    plot.add_rules("sampling_now", "x", "entropy")
    plot.add_lines("sampling_lines", "@colour")
    plot.add_dots("sampling_dots", "@colour", scale=1.4)
    plot.add_labels("sampling_names", "@colour", "center_left")
    plot.on_tap("Set the sampling temperature", _set_temperature, follow=True)
    return plot


def compute_sampling_result(
    prediction: PredictionSummary, temperature: float, beta: float
) -> Result:
    """Plot the likeliest tokens' probabilities, p^(1/T) normalised, for a run at `beta`."""
    count, index = min(len(_COLOURS), len(prediction.tokens)), TEMPERATURES.index(temperature)
    ratios = np.array(prediction.probabilities[:count]) / prediction.probabilities[0]
    curves = ratios[:, None] ** np.array(GAINS) / np.array(prediction.partitions)
    x, now = np.array([map_gain_to_x(gain) for gain in GAINS]), curves[:, index]
    tokens = [
        f"“{truncate_middle(token, MAX_LABEL_LENGTH)}”" for token in prediction.tokens[:count]
    ]
    colours = list(_COLOURS[:count])
    ticks = {tick: format_number(1 / 2.0**tick, 2) for tick in (-2, 0, 2)}
    return Result(
        "",
        tables={
            "sampling_now": {"x": [x[index]]},
            "sampling_lines": {
                "token": tokens,
                "xs": [x] * count,
                "ys": list(curves),
                "colour": colours,
            },
            "sampling_dots": {"x": [x[index]] * count, "y": now, "colour": colours},
            "sampling_names": {
                "x": [x[0]] * count,
                "y": 0.97 - 0.09 * np.arange(count),
                "text": [
                    f"{token} {format_percent(p)}" for token, p in zip(tokens, now, strict=True)
                ],
                "colour": colours,
            },
        },
        numbers={"sampled_probability": float(now[0])},
        axes={
            "sampling.x": Axis(GAIN_AXIS.span, ticks=ticks | {x[0]: "∞", x[-1]: "0"}),
            "sampling.y": Axis(ticks={0: "0", 0.5: "50%", 1: "100%"}),
        },
        titles={"sampling": f"Sampling at temperature {format_number(temperature, 2)}"},
        pane_descriptions={
            "sampling": f"It only rescales the final scores at β = {format_number(beta)}, so "
            f"{tokens[0]} stays first. Attention’s β changes the scores themselves."
        },
    )
