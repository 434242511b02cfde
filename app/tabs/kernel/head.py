"""A transformer head's keys and query, interpreted as Gaussian kernel regression."""

from dataclasses import dataclass

import numpy as np

from gibbslab.core import regression_and_attention
from gibbslab.core.checks import Floats

from ...datasets import examples
from ...view_api import (
    Axis,
    Choice,
    Context,
    DataRequirement,
    FigureBuilder,
    Flag,
    Node,
    Result,
    StateUpdate,
    Table,
    View,
    count_matching_decimals,
    format_latex,
    truncate_middle,
)
from .state import (
    KernelState,
    convert_beta_to_bandwidth,
    create_bandwidth_coupling,
    create_bandwidth_parameter,
)

HEAD_ENTRY = "kernel/head"
_HEAD_REQUIREMENT = DataRequirement(
    HEAD_ENTRY, "an attention head", "Send one from the Attention tab’s Heatmap."
)
MAX_BARS = 14


class HeadState(KernelState):
    head = Choice(
        "example",
        "Attention head",
        {"example": "The example", "carried": "From Attention"},
        requirements={"carried": _HEAD_REQUIREMENT},
    )
    head_bandwidth = create_bandwidth_parameter(32**0.25, slider=(0.3, 30))
    equal = Flag(False, "Make all keys equally long")


@dataclass(frozen=True)
class Head:
    keys: Floats
    values: Floats
    query: Floats
    names: list[str]
    query_name: str
    selected_index: int
    title: str


def get_head(state: HeadState, context: Context) -> Head:
    """Return the head received from the Attention tab or the built-in example, per `state.head`."""
    if state.head == "carried":
        payload = context.store[HEAD_ENTRY]
        keys, values, query = (payload[name].astype(float) for name in ("keys", "values", "query"))
        title = f"From Attention: {payload['title']}"
        return Head(
            keys,
            values,
            query,
            payload["names"].tolist(),
            str(payload["query_name"]),
            int(payload["selected"]),
            title,
        )
    run, layer, head, token = examples.load_heads("animal"), 3, 1, 10
    keys, values, queries = (
        tensor[layer, head].astype(float) for tensor in (run.keys, run.values, run.queries)
    )
    selected_index = int(np.argmax(keys @ queries[token]))
    title = f"{examples.MODEL}, layer {layer}, head {head}"
    return Head(keys, values, queries[token], run.tokens, run.tokens[token], selected_index, title)


def receive_head(state: HeadState, context: Context) -> StateUpdate:
    bandwidth = convert_beta_to_bandwidth(float(context.store[HEAD_ENTRY]["beta"]))
    return StateUpdate(
        {"head": "carried", "head_bandwidth": bandwidth, "equal": False}, view="head"
    )


def build_figure(builder: FigureBuilder) -> Node:
    bars = builder.create_plot(
        "weights", "Weight of each token", x="weight", x_span=(0, 1), aspect=1.05
    )
    bars.add_boxes("selected", "state", fill_alpha=0.14)
    bars.add_boxes("attention", "energy", legend="attention, by dot product")
    bars.add_boxes("regression", "weight", legend="regression, by distance")
    kernel = builder.create_plot(
        "kernel",
        "Weight against distance",
        x="distance from the query q to the token’s key k",
        y="weight",
        y_log=True,
        y_span=(1e-6, 9.9),  # leaves space for the label without a tick above 1
        description="A dot for each token. In a regression, all would lie on the curve.",
    )
    kernel.add_segments("residuals", "muted", "guide")
    kernel.add_line("gaussian", "weight", legend="regression")
    kernel.add_dots("keys", "energy", scale=1.3, legend="attention")
    kernel.add_labels("name", "state", "bottom_center", y_offset=-5)
    return builder.create_row(bars, kernel)


def compute_result(state: HeadState, context: Context) -> Result:
    head, h = get_head(state, context), state.head_bandwidth
    lengths = np.linalg.norm(head.keys, axis=1)
    keys = (
        head.keys * (lengths.mean() / np.maximum(lengths, 1e-12))[:, None]
        if state.equal
        else head.keys
    )
    weights = regression_and_attention(keys, head.query, h)
    distances, total_variation = np.linalg.norm(keys - head.query, axis=1), float(weights.moved)
    selected_index = min(max(head.selected_index, 0), len(keys) - 1)

    # Select the rows at the trained β, so that they do not change with h.
    trained_weights = regression_and_attention(
        head.keys, head.query, _get_trained_bandwidth(state, context)
    )
    priority = np.maximum(trained_weights.attention, trained_weights.regression)
    priority[selected_index] = np.inf
    bar_indices = np.sort(np.argsort(-priority, kind="stable")[:MAX_BARS])
    rows, zeros = np.arange(len(bar_indices)), np.zeros(len(bar_indices))
    selected_row = int(np.searchsorted(bar_indices, selected_index))

    distance_grid = np.linspace(distances.min(), distances.max(), 100)
    gaussian = weights.regression.max() * np.exp(
        -(distance_grid**2 - distance_grid[0] ** 2) / h / h / 2
    )
    attention, regression = (
        np.maximum(weights.attention, 1e-9),
        np.maximum(weights.regression, 1e-9),
    )
    tables: dict[str, Table] = {
        "selected": {
            "left": [0],
            "right": [1],
            "bottom": [selected_row - 0.5],
            "top": [selected_row + 0.5],
        },
        "attention": {
            "left": zeros,
            "right": weights.attention[bar_indices],
            "bottom": rows - 0.38,
            "top": rows,
        },
        "regression": {
            "left": zeros,
            "right": weights.regression[bar_indices],
            "bottom": rows,
            "top": rows + 0.38,
        },
        "gaussian": {"x": distance_grid, "y": np.maximum(gaussian, 1e-9)},
        "keys": {"x": distances, "y": attention},
        "residuals": {"x0": distances, "x1": distances, "y0": regression, "y1": attention},
        "name": {
            "x": [distances[selected_index]],
            "y": [attention[selected_index]],
            "text": [head.names[selected_index]],
        },
    }
    outputs = weights.attention @ head.values, weights.regression @ head.values
    relative_error = float(
        np.linalg.norm(outputs[0] - outputs[1]) / (np.linalg.norm(outputs[0]) or 1)
    )
    if state.equal:
        summary = (
            f"Exact: with every key scaled to length {lengths.mean():.3g}, the weights agree to "
            f"{count_matching_decimals(total_variation)} decimal places. But these are no "
            "longer the keys that "
            "the model learned."
        )
    else:
        summary = (
            f"Approximately. Each token has a key, a vector whose length here runs from "
            f"{lengths.min():.3g} to {lengths.max():.3g}, and attention favours the long ones. "
            f"Regression moves {total_variation:.0%} of the weight elsewhere, which changes the "
            f"head’s output by {relative_error:.0%}."
        )
    margin = 0.12 * float(np.ptp(distances)) or 1
    return Result(
        summary,
        rf"\energy{{\text{{attention}}_i}} \propto "
        rf"\weight{{e^{{-\|q-k_i\|^2/2h^2}}}}\;e^{{\beta\|k_i\|^2/2}},\quad \entropy{{\beta}} = "
        rf"1/h^2 = {format_latex(h**-2)}",
        tables,
        numbers={
            "moved": total_variation,
            "answer_gap": relative_error,
            "attention_weight": weights.attention[selected_index],
            "regression_weight": weights.regression[selected_index],
        },
        axes={
            "weights.y": Axis(
                (len(bar_indices) - 0.5, -0.5),
                ticks={i: truncate_middle(head.names[k], 16) for i, k in enumerate(bar_indices)},
            ),
            "kernel.x": Axis((distance_grid[0] - margin, distance_grid[-1] + margin)),
        },
        titles={"weights": f"Where “{truncate_middle(head.query_name)}” looks"},
        pane_descriptions={"weights": f"The tokens with most weight in {head.title}."},
    )


def _get_trained_bandwidth(state: HeadState, context: Context) -> float:
    return get_head(state, context).keys.shape[1] ** 0.25


VIEW = View(
    "head",
    "Head",
    "Does a real attention head just average its nearest keys?",
    compute_result,
    build_figure,
    slider="head_bandwidth",
    controls=["head_bandwidth", "equal", "head"],
    state=HeadState,
    default_panes=["weights", "kernel"],
    coupling=create_bandwidth_coupling(
        "head_bandwidth", _get_trained_bandwidth, "the width h₀ at which the model was trained"
    ),
)
