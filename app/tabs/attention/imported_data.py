"""Data received from other tabs: Hopfield memories and a sparse distributed memory's radius."""

import math
from dataclasses import replace

import numpy as np

from gibbslab.core import gibbs_weights

from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Node,
    Result,
    StateUpdate,
    format_number,
)
from .attention_input import is_input_available, load_input
from .marks import create_grid_axes, create_grid_table, create_outline_table
from .query import QueryResult
from .state import MEMORIES_ENTRY, RADIUS_ENTRY, AttentionState, get_trained_beta

CLOSE_IMPORT = Action[AttentionState](
    "leave",
    lambda s, c: "Back to the transformer" if s.source == "memories" else "Close the SDM plot",
    lambda s, c: StateUpdate({"source": "text"}),
    is_visible=lambda s, c: s.source != "text",
)


def _is_positive_finite(beta: float) -> bool:
    return 0 < beta < math.inf


def receive_memories(state: AttentionState, context: Context) -> StateUpdate:
    source_beta = float(context.store[MEMORIES_ENTRY]["beta"])
    beta = get_trained_beta(state, context) if _is_positive_finite(source_beta) else source_beta
    return StateUpdate({"source": "memories", "beta": beta, "rule": "softmax"}, view="heatmap")


def compute_memories_result(state: AttentionState, context: Context) -> Result:
    """Compute attention with the memories as keys and values, and the cue and each as a query."""
    payload = context.store[MEMORIES_ENTRY]
    patterns, names, source_beta = (
        payload["patterns"],
        payload["names"].tolist(),
        float(payload["beta"]),
    )
    overlaps = context.cache.get_or_compute(
        MEMORIES_ENTRY,
        context.store.get_version(MEMORIES_ENTRY),
        lambda: np.vstack([payload["cue"], patterns]) @ patterns.T,
    )
    # The weights depend only on β·q, so scaling the queries maps this tab's β to the network's.
    reference_beta = get_trained_beta(state, context)
    query_scale = source_beta / reference_beta if _is_positive_finite(source_beta) else 1.0
    scores = query_scale * overlaps
    query = QueryResult.from_scores(scores[0], names, state.beta, state.rule)
    residual = float(np.abs(query.weights - payload["weights"]).max())
    top_index, pictures = int(query.weights.argmax()), payload["pictures"]
    blend = np.rint(np.tensordot(query.weights, pictures, 1)).astype(np.uint8)
    agreement = (
        "These are exactly the weights of the network’s first update."
        if residual < 1e-6
        else (
            "They now differ from the network’s first update by up to "
            f"{format_number(residual, 2)}."
        )
    )
    return Result(
        f"These pictures come from the Hopfield tab. The memories serve as keys and values, and "
        f"the cue, scaled by {format_number(query_scale)}, as the query. It gives "
        f"“{names[top_index]}” "
        f"{query.weights[top_index]:.0%} of the weight. {agreement}",
        query.equation,
        tables=query.tables
        | {
            "heat": create_grid_table(
                gibbs_weights(scores, state.beta, state.rule, dtype=np.float32)
            ),
            "row": create_outline_table(0, 0, len(names) - 1),
            "memories": {
                "image": pictures,
                "name": names,
                "weight": query.weights,
                "selected": np.arange(len(names)) == payload["selected"],
            },
            "recalled": {"image": [payload["cue_picture"], blend], "caption": ["cue", "output"]},
        },
        numbers=query.numbers | {"top_key": names[top_index], "residual": residual},
        axes=query.axes | create_grid_axes("heat", ["cue", *names], names),
        titles={"heat": "Hopfield’s memories as attention", "ladder": "Energy levels for the cue"},
        pane_descriptions={"heat": "Each row shows which memories one picture looks at."},
    )


def receive_radius(state: AttentionState, context: Context) -> StateUpdate:
    """Set β so that the selected head's effective β equals the memory's fitted β."""
    settings: dict[str, object] = {"source": "radius", "rule": "softmax"}
    if is_input_available(state) and load_input(state, context).has_vectors:
        norm_product = load_input(state, context).vectors.effective_beta(1.0)[
            state.layer, state.head
        ]
        if norm_product:  # the cosine is undefined for zero vectors
            settings["beta"] = max(float(context.store[RADIUS_ENTRY]["beta"] / norm_product), 0.0)
    return StateUpdate(settings, view="heatmap")


def build_radius_plot(builder: FigureBuilder) -> Node:
    plot = builder.create_plot(
        "radius",
        x="cosine of query and key",
        y="log weight",
        aspect=1.8,
        description="Where the lines agree, both weigh alike.",
    )
    plot.add_line("counts", "energy", legend="memory")
    plot.add_line("exponential", "weight", "approximate", legend="head")
    return plot


def add_radius_comparison(result: Result, context: Context) -> Result:
    """Add the memory's log counts to `result`, over the distances on which β was fitted."""
    if "effective_beta" not in result.numbers:
        return replace(
            result, summary="A radius can be compared only with a head that has queries and keys."
        )
    payload, effective_beta = context.store[RADIUS_ENTRY], result.numbers["effective_beta"]
    n, radius, fitted_beta = int(payload["n"]), int(payload["radius"]), float(payload["beta"])
    distances = np.arange(min(max(radius, 2), n + 1))
    cosines, log_counts = 1 - 2 * distances / n, payload["log_counts"][distances]
    log_counts = log_counts - log_counts.mean()  # softmax is invariant to a common factor
    line = min(effective_beta, 1e9) * (cosines - cosines.mean())
    residual = float(np.abs(log_counts - line).max()) if effective_beta < 1e9 else math.inf
    y_limit = 1.25 * float(np.abs(log_counts).max()) or 1.0
    return replace(
        result,
        summary=(
            f"A sparse distributed memory of {n} bits and radius {radius} weighs cosines with "
            f"β = {format_number(fitted_beta)}; this head’s effective β is "
            f"{format_number(effective_beta)}. The match is "
            "approximate: the log of a weight is off by up to "
            f"{format_number(residual, 2)} over the "
            "fitted range, and real keys differ in length."
        ),
        tables={
            **result.tables,
            "counts": {"x": cosines, "y": log_counts},
            "exponential": {"x": cosines, "y": line},
        },
        numbers={**result.numbers, "residual": residual},
        axes={**result.axes, "radius.y": Axis((-y_limit, y_limit))},
        titles={**result.titles, "radius": f"Radius {radius}, as softmax"},
    )
