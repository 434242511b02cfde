"""The Scaling view: an untrained head's entropy against its dimension, input and weight scales."""

import math
from typing import Any, NamedTuple

import numpy as np

from gibbslab.core import entropy, gibbs_weights, random_head_scores
from gibbslab.core.attention.scaling import MAX_DIMENSION, SCALING_TOKENS
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Flag,
    InDetails,
    Inherited,
    Integer,
    Node,
    Number,
    OutsideDetails,
    Result,
    Table,
    View,
    create_seed_parameter,
    format_latex,
    format_number,
)
from .marks import build_weights_plot, create_grid_table
from .state import AttentionState

DIMENSIONS = [2**power for power in range(2, MAX_DIMENSION.bit_length())]
SCALE_RANGE = (1 / 8, 8.0)
_UNIFORM_ENTROPY = math.log(SCALING_TOKENS)
_FROZEN_ENTROPY = 0.4  # nats, or 1.5 effective keys
_SWEEP_SCALES = np.geomspace(*SCALE_RANGE, 13).tolist()
QK_GAIN_RANGE = (1 / 4, 4.0)
_SWEEP_GAINS = np.geomspace(*QK_GAIN_RANGE, 17).tolist()
_TEMPERATURE_TICKS = {1 / 16: "1/16", 1 / 4: "1/4", 1: "1", 4: "4", 16: "16"}
_SCALE_TICKS = {1 / 8: "1/8", 1: "1", 8: "8"}


class Sweep(NamedTuple):
    pane: str
    label: str
    colour: str
    values: list
    ticks: dict


_SWEEPS = {  # keyed by the swept setting
    "d": Sweep("dimension", "dimension d", "ink", DIMENSIONS, {d: str(d) for d in (4, 64, 1024)}),
    "scale": Sweep("input_size", "input size s", "state", _SWEEP_SCALES, _SCALE_TICKS),
    "gain": Sweep("matrix_size", "matrix size w", "energy", _SWEEP_SCALES, _SCALE_TICKS),
}


class ScalingState(AttentionState):
    d = Integer(
        64, "Dimension of a query", DIMENSIONS[0], MAX_DIMENSION, symbol="d", stops=DIMENSIONS
    )
    scale = Number(1.0, "Size of the input", *SCALE_RANGE, symbol="s", colour="state", log=True)
    gain = Number(1.0, "Size of the matrices", *SCALE_RANGE, symbol="w", colour="energy", log=True)
    root_d = Flag(True, "Divide scores by √d")
    layer_norm = Flag(False, "Normalise inputs (layer norm)")
    qk_norm = Flag(False, "Normalise queries and keys")
    qk_gain = Number(
        1.0,
        "Gain of the query–key norm",
        *QK_GAIN_RANGE,
        symbol=r"\gamma",
        colour="entropy",
        log=True,
        is_visible=lambda s: s.qk_norm,
    )
    seed = create_seed_parameter()


def build_figure(builder: FigureBuilder) -> Node:
    plots = []
    for key, (pane, label, colour, values, _) in _SWEEPS.items():
        plot = builder.create_plot(
            pane,
            description="With no entropy, one key takes all the weight.",
            x=label,
            y="entropy S of the weights",
            x_log=True,
            x_span=(values[0] / 1.3, values[-1] * 1.3),
            y_span=(-0.15, _UNIFORM_ENTROPY + 0.8),
            aspect=1.8,
        )
        plot.add_rules("uniform", "y")
        plot.add_labels(f"{key}_uniform", "muted", "bottom_right")
        if key == "d":
            plot.add_line("other", "faint", scale=0.5)
            plot.add_dots("other", "muted", scale=0.7)
            plot.add_labels("divided", "@colour", "top_right", padding=8)
            plot.add_labels("undivided", "@colour", "bottom_right", padding=8)
        plot.add_line(key, "entropy", scale=0.5)
        plot.add_dots(key, "entropy")
        plot.add_dots(f"{key}_now", scale=2.2, fill_color=None, line_color=colour, line_width=2)
        plots.append(plot)
    heatmap = build_weights_plot(
        builder,
        "heat",
        "An untrained head",
        square=True,
        x="key looked at",
        y="query that looks",
        description="Each row shows where one random token looks.",
    )
    switches = builder.create_controls("switches", "root_d", "layer_norm", "qk_norm", "qk_gain")
    sweeps = builder.create_row(*plots, _build_temperature_plot(builder))
    return builder.create_row(heatmap, builder.create_column(switches, sweeps), weights=[1, 2.1])


def _build_temperature_plot(builder: FigureBuilder) -> Node:
    plot = builder.create_plot(
        "temperature",
        "Gain is temperature",
        description="Dots vary the gain γ; the line divides scores by T.",
        x="temperature T = 1/γ²",
        y="entropy S of the weights",
        x_log=True,
        x_span=(QK_GAIN_RANGE[1] ** -2 / 1.3, QK_GAIN_RANGE[0] ** -2 * 1.3),
        y_span=(-0.15, _UNIFORM_ENTROPY + 0.8),
        aspect=1.8,
    )
    plot.add_rules("uniform", "y")
    plot.add_line("heated", "ink", scale=0.5)
    plot.add_dots("qk_gain", "entropy")
    plot.add_dots("qk_gain_now", scale=2.2, fill_color=None, line_color="entropy", line_width=2)
    return plot


def _compute_entropy(scores: Floats, beta: float = 1) -> float:
    return float(entropy(gibbs_weights(scores, beta)).mean())


def _compute_temperature_curves(
    settings: dict[str, Any], current_entropy: float
) -> dict[str, Table]:
    """Compute the entropy in two equivalent ways: at gain γ, and at gain 1 with T = 1/γ²."""

    def compute_scores(gain: float) -> Floats:
        overrides: dict[str, Any] = {"qk_gain": gain}
        return random_head_scores(**settings | overrides)

    temperatures = [gain**-2 for gain in _SWEEP_GAINS]
    return {
        "qk_gain": {
            "x": temperatures,
            "y": [_compute_entropy(compute_scores(gain)) for gain in _SWEEP_GAINS],
        },
        "heated": {
            "x": temperatures,
            "y": [_compute_entropy(compute_scores(1), 1 / t) for t in temperatures],
        },
        "qk_gain_now": {"x": [settings["qk_gain"] ** -2], "y": [current_entropy]},
    }


def _describe_trend(symbol: str, entropies: list[float], is_normalized: bool) -> str:
    if max(entropies) < _FROZEN_ENTROPY:
        return f"Frozen at any {symbol}"
    if is_normalized:
        # Cosines are not Gaussian in very few dimensions, which is visible at low temperature.
        verb = "holds" if entropies[0] - entropies[-1] < _FROZEN_ENTROPY else "dips"
        return f"Entropy {verb} as {symbol} grows"
    verb = "falls" if entropies[0] - entropies[-1] > _FROZEN_ENTROPY else "slips"
    return f"Entropy {verb} as {symbol} grows"


def _create_comparison_tables(
    state: ScalingState, entropies: list[float], toggled_entropies: list[float]
) -> dict[str, Table]:
    """Return the entropy curve against d with `root_d` toggled, and labels for both curves."""
    scaled_curve, unscaled_curve = (
        (entropies, toggled_entropies) if state.root_d else (toggled_entropies, entropies)
    )

    def create_label(text: str, y: float, is_selected: bool) -> Table:
        colour = "entropy" if is_selected else "muted"
        return {"x": [1.3 * DIMENSIONS[-1]], "y": [y], "text": [text], "colour": [colour]}

    tables: dict[str, Table] = {"other": {"x": DIMENSIONS, "y": toggled_entropies}}
    if min(scaled_curve[-4:]) - max(unscaled_curve[-4:]) > 1:  # otherwise the labels overlap
        tables["divided"] = create_label("divided by √d", min(scaled_curve[-4:]), state.root_d)
        tables["undivided"] = create_label(
            "not divided", max(unscaled_curve[-4:]), not state.root_d
        )
    return tables


def compute_result(state: ScalingState, context: Context) -> Result:
    names = (*_SWEEPS, "root_d", "layer_norm", "qk_norm", "qk_gain", "seed")
    settings = {name: getattr(state, name) for name in names}

    def compute_mean_entropy(**overrides: Any) -> float:
        return _compute_entropy(random_head_scores(**settings | overrides))

    scores, current_entropy = random_head_scores(**settings), compute_mean_entropy()
    tables: dict[str, Table] = {
        "heat": create_grid_table(gibbs_weights(scores, 1, dtype=np.float32)),
        "uniform": {"y": [_UNIFORM_ENTROPY]},
    }
    edge = SCALING_TOKENS - 0.5
    axes = {"heat.x": Axis((-0.5, edge)), "heat.y": Axis((edge, -0.5))}
    is_normalized = {
        "d": state.root_d,
        "scale": state.layer_norm or state.qk_norm,
        "gain": state.qk_norm,
    }
    titles = {}
    for key, (pane, label, _, values, ticks) in _SWEEPS.items():
        if not context.is_pane_visible(pane):
            continue
        entropies = [compute_mean_entropy(**{key: value}) for value in values]
        tables[key] = {"x": values, "y": entropies}
        tables[f"{key}_now"] = {"x": [settings[key]], "y": [current_entropy]}
        tables[f"{key}_uniform"] = {
            "x": values[-1:],
            "y": [_UNIFORM_ENTROPY],
            "text": ["all keys equal"],
        }
        axes[f"{pane}.x"] = Axis(ticks=ticks)
        titles[pane] = _describe_trend(label.split()[-1], entropies, is_normalized[key])
    if "d" in tables:
        toggled_entropies = [compute_mean_entropy(d=d, root_d=not state.root_d) for d in DIMENSIONS]
        tables |= _create_comparison_tables(state, tables["d"]["y"], toggled_entropies)
    if state.qk_norm and context.is_pane_visible("temperature"):
        tables |= _compute_temperature_curves(settings, current_entropy)
        axes["temperature.x"] = Axis(ticks=_TEMPERATURE_TICKS)

    # The text omits a size that equals 1 if its plot is hidden.
    size_keys = [
        k for k, sweep in _SWEEPS.items() if settings[k] != 1 or context.is_pane_visible(sweep.pane)
    ]
    factors = {"d": r"\sqrt{d}\,", "scale": r"\state{s}^2", "gain": r"\energy{w}^2"}
    scaling_law = "".join(factors[key] for key in size_keys if not is_normalized[key])
    scaling_law += r"\entropy{\gamma}^2" if state.qk_norm else ""
    if current_entropy < _FROZEN_ENTROPY:
        explanation = "The softmax has frozen onto one key, so training could hardly change it."
    elif unnormalized_labels := [_SWEEPS[key].label for key in size_keys if not is_normalized[key]]:
        explanation = (
            f"A larger {' or '.join(unnormalized_labels)} pulls the scores apart, as "
            "cooling would, until "
            "one key takes all."
        )
    elif len(size_keys) == len(_SWEEPS):
        explanation = "None of the three sizes can freeze it now."
    else:
        explanation = "Dividing by √d keeps that so at any dimension."
    score_std, temperature = float(scores.std()), state.qk_gain**-2 if state.qk_norm else 1.0
    if state.qk_norm:
        explanation += (
            f" The norm’s gain γ sets the temperature: T = 1/γ² = {format_number(temperature)}."
        )
    return Result(
        "Each query spreads its weight over about "
        f"{format_number(math.exp(current_entropy), 2)} of the "
        f"{SCALING_TOKENS} keys. {explanation}",
        rf"\text{{standard deviation of the scores}} = {format_latex(score_std)} \approx "
        rf"{scaling_law or 1},\quad"
        rf"\text{{entropy }}\entropy{{S}} = {current_entropy:.2f}",
        tables,
        numbers={
            "entropy": current_entropy,
            "effective_keys": math.exp(current_entropy),
            "score_spread": score_std,
            "temperature": temperature,
        },
        axes=axes,
        titles=titles,
        hidden=[] if state.qk_norm else ["temperature"],
    )


VIEW = View[ScalingState](
    "scaling",
    "Scaling",
    "Why does attention divide its scores by √d?",
    compute_result,
    build_figure,
    slider="d",
    controls=["d", InDetails("scale", "gain"), OutsideDetails("root_d"), Inherited("seed")],
    state=ScalingState,
    default_panes=["heat", "dimension"],
    initial_settings={"root_d": False},  # with the division on, the slider changes next to nothing
    get_sweep_values=lambda state, context: DIMENSIONS,
)
