"""The Linear view: the same key–value pairs stored by Hebb's rule, the delta rule and softmax."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbslab import core
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Node,
    Plot,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    TemperatureCoupling,
    View,
    format_list,
)
from . import pairs
from .pairs import LETTERS, REFERENCE_BETA, Addresses, LinearState

# rule: (short name, heading of its image row, colour)
RULES = {
    "hebb": ("Hebb", "Hebb = linear attention (classical Hopfield)", "energy"),
    "delta": ("delta", "Delta rule = learning at test time", "entropy"),
    "softmax": ("softmax", "Softmax = Nadaraya–Watson (modern Hopfield)", "weight"),
}
_COLUMN_COUNT, _CELL_SIZE, _ROW_HEIGHT = 6, 0.94, 1.5  # the last two are in column widths
_NEIGHBOUR_COUNT = 3
_PAIR_COUNTS = np.arange(1, len(LETTERS) + 1)
_SOFTMAX_TEXTS = (  # (maximum error, description)
    (0.05, "keeps each pair apart"),
    (0.45, "partly mixes the pairs"),
    (np.inf, "cannot tell the pairs apart here"),
)
_ANALOGY_TABLE = {
    "Rule": ["Hebb", "Delta", "Softmax"],
    "As a memory": ["Classical Hopfield", "Error-correcting", "Modern Hopfield"],
    "As regression": ["One gradient step", "One step for each pair", "Kernel average"],
}
_EQUATION = (
    r"\energy{\text{Hebb: }}\textstyle\sum_j (\state{q}\cdot k_j)\,v_j = W\state{q}\qquad"
    r"\entropy{\text{delta: }}W \leftarrow W + (v - Wk)\,k^\top\qquad"
    r"\weight{\text{softmax: }}\sum_j e^{\entropy{\beta}\,\state{q}\cdot k_j}\,v_j/Z"
)


@dataclass(frozen=True)
class Neighbourhood:
    """The distances from one query to the stored keys."""

    distances: Floats  # (M, 2): the distance in each half of the key, before the projection
    scales: Floats  # the projection's scale factor for each half
    nearest_indices: list[int]  # the nearest other keys, after the projection
    radius: float  # a projected distance that encloses those keys and excludes farther ones


def _get_addresses(state: LinearState) -> Addresses:
    return pairs.get_addresses(state.dimensions, state.stretch, state.noise, state.seed)


def _find_neighbours(state: LinearState) -> Neighbourhood:
    addresses, query_index = _get_addresses(state), LETTERS.index(state.letter)
    halves = np.split(
        addresses.keys[: state.pairs] - addresses.queries[query_index],
        [state.dimensions // 2],
        axis=1,
    )
    half_distances = np.stack([np.linalg.norm(half, axis=1) for half in halves], axis=1)
    scales = addresses.projection[[0, -1]]
    distances = np.linalg.norm(half_distances * scales, axis=1)
    other_indices = [int(j) for j in np.argsort(distances, kind="stable") if j != query_index]
    sorted_distances = [*distances[other_indices], 2.0]  # 2 is the maximum for unit vectors
    radius = np.mean(sorted_distances[: _NEIGHBOUR_COUNT + 1][-2:])
    return Neighbourhood(half_distances, scales, other_indices[:_NEIGHBOUR_COUNT], float(radius))


def _sample_pair_indices(state: LinearState) -> list[int]:
    """Return the displayed pairs' indices: evenly spaced by age, and including the queried one."""
    indices = np.linspace(0, state.pairs - 1, min(state.pairs, _COLUMN_COUNT)).round().astype(int)
    query_index = LETTERS.index(state.letter)
    if query_index not in indices:
        indices[1 + np.abs(indices[1:-1] - query_index).argmin()] = query_index
    return indices.tolist()


def _build_recall_tables(state: LinearState, weights: dict[str, Floats]) -> dict[str, Table]:
    indices = _sample_pair_indices(state)
    rows = [np.eye(state.pairs), *weights.values()]
    bottoms = _ROW_HEIGHT * np.arange(len(rows))[::-1] + 0.06
    lefts = np.arange(len(indices)) + (1 - _CELL_SIZE) / 2
    sizes = np.full(len(rows) * len(indices), _CELL_SIZE)
    left = lefts[indices.index(LETTERS.index(state.letter))]
    stored_heading = f"Stored, from oldest to newest ({len(indices)} of {state.pairs})"
    return {
        "answers": {
            "image": pairs.render_outputs(np.vstack([row[indices] for row in rows])),
            "x": np.tile(lefts, len(rows)),
            "y": bottoms.repeat(len(indices)),
            "dw": sizes,
            "dh": sizes,
        },
        "headings": {
            "x": np.zeros(len(rows)),
            "y": bottoms + _CELL_SIZE,
            "text": [stored_heading, *(heading for _, heading, _ in RULES.values())],
            "colour": ["ink", *(colour for _, _, colour in RULES.values())],
        },
        "asked": {
            "left": [left],
            "right": [left + _CELL_SIZE],
            "bottom": bottoms[:1],
            "top": bottoms[:1] + _CELL_SIZE,
        },
    }


def _compute_expected_error(state: LinearState, count: int) -> float:
    return core.expected_hebb_error(count, state.dimensions, state.stretch, state.noise)


def _get_largest_error(state: LinearState) -> float:
    """Return an error bound over all pair counts and β = 0 and ∞, to keep the axis fixed."""
    cases = ("hebb", 1.0), ("delta", 1.0), ("softmax", 0.0), ("softmax", np.inf)
    errors = [pairs.compute_errors(_get_addresses(state), *case).max() for case in cases]
    return float(
        max(1.15, 45 / state.dimensions, _compute_expected_error(state, len(LETTERS)), *errors)
    )


def _build_error_tables(state: LinearState, errors: dict[str, Floats]) -> dict[str, Table]:
    endpoints = _PAIR_COUNTS[[0, -1]]  # the expected error is linear in the pair count
    return {
        "errors": {"x": _PAIR_COUNTS, **errors},
        "expected": {"x": endpoints, "y": [_compute_expected_error(state, m) for m in endpoints]},
        "now": {"x": [state.pairs]},
    }


def _build_neighbour_tables(state: LinearState, neighbours: Neighbourhood) -> dict[str, Table]:
    angles = np.linspace(0, np.pi / 2, 60)
    directions = np.array([np.cos(angles), np.sin(angles)])
    x, y = (
        directions
        * neighbours.radius
        / np.linalg.norm(neighbours.scales[:, None] * directions, axis=0)
    )
    near_indices = [LETTERS.index(state.letter), *neighbours.nearest_indices]
    far_indices = [j for j in range(state.pairs) if j not in near_indices]

    def build_key_table(rows: list[int]) -> Table:
        return {
            "x": neighbours.distances[rows, 0],
            "y": neighbours.distances[rows, 1],
            "text": [LETTERS[j] for j in rows],
        }

    return {
        "region": {"xs": [np.append(0, x)], "ys": [np.append(0, y)]},
        "edge": {"x": x, "y": y},
        "far keys": build_key_table(far_indices),
        "near keys": build_key_table(neighbours.nearest_indices),
        "own key": build_key_table(near_indices[:1]),
    }


def _format_summary(state: LinearState, errors: dict[str, float], names: list[str]) -> str:
    hebb, delta, softmax = (f"{e:.2f}" if e >= 0.01 else "under 0.01" for e in errors.values())
    delta_text = "favours the newest" if state.pairs > 1 else "does the same with one pair"
    softmax_text = next(text for limit, text in _SOFTMAX_TEXTS if errors["softmax"] <= limit)
    summary = (
        f"Linear attention adds every pair into one matrix, as Hebb’s rule does (error {hebb}). "
        f"The delta rule {delta_text} ({delta}). Softmax {softmax_text} ({softmax})."
    )
    if not names:
        return summary
    names_text = format_list(f"“{name}”" for name in names)
    if state.stretch == 1:
        return f"{summary} “{state.letter}” is nearest to {names_text}."
    half = "first" if state.stretch > 1 else "second"
    return f"{summary} With the {half} half stretched, “{state.letter}” is nearest to {names_text}."


def compute_result(state: LinearState, context: Context) -> Result:
    addresses = _get_addresses(state)
    # Only softmax depends on β, so a constant keeps the other rules' cache entries valid.
    betas = {rule: state.softmax_beta if rule == "softmax" else 1.0 for rule in RULES}
    errors = {rule: pairs.compute_errors(addresses, rule, beta) for rule, beta in betas.items()}
    current_errors = {rule: float(curve[state.pairs - 1]) for rule, curve in errors.items()}
    neighbours = _find_neighbours(state)
    names = [LETTERS[j] for j in neighbours.nearest_indices]
    tables: dict[str, Table] = {}
    if context.is_pane_visible("recall", "weights"):
        weights = {
            rule: addresses.compute_weights(state.pairs, rule, state.softmax_beta) for rule in RULES
        }
        query_weights = {rule: rows[LETTERS.index(state.letter)] for rule, rows in weights.items()}
        tables |= _build_recall_tables(state, weights) if context.is_pane_visible("recall") else {}
        for shift, (rule, row) in zip((-0.42, -0.14, 0.14), query_weights.items(), strict=True):
            left = _PAIR_COUNTS[: state.pairs] + shift
            tables[rule] = {"left": left, "right": left + 0.28, "bottom": 0 * row, "top": row}
    if context.is_pane_visible("error"):
        tables |= _build_error_tables(state, errors)
    if context.is_pane_visible("neighbours"):
        tables |= _build_neighbour_tables(state, neighbours)
    if context.is_pane_visible("rules"):
        tables["rules"] = _ANALOGY_TABLE
    return Result(
        _format_summary(
            state, current_errors, names if context.is_pane_visible("neighbours") else []
        ),
        _EQUATION,
        tables,
        numbers={f"{rule}_error": error for rule, error in current_errors.items()}
        | {
            "expected_hebb_error": _compute_expected_error(state, state.pairs),
            "neighbours": "".join(names),
        },
        axes={
            "error.y": Axis(span=(-0.04, 1.05 * _get_largest_error(state))),
            "weights.x": Axis(
                span=(0.4, state.pairs + 0.6), ticks=dict(enumerate(LETTERS[: state.pairs], 1))
            ),
        },
        titles={
            "neighbours": f"Who counts as a neighbour of “{state.letter}”",
            "weights": f"What is in the answer for “{state.letter}”",
        },
    )


def _select_column(state: LinearState, context: Context, event: PointerEvent) -> StateUpdate:
    indices = _sample_pair_indices(state)
    return StateUpdate({"letter": LETTERS[indices[int(np.clip(event.x, 0, len(indices) - 1))]]})


def _select_key(state: LinearState, context: Context, event: PointerEvent) -> StateUpdate:
    distances = np.linalg.norm(_find_neighbours(state).distances - (event.x, event.y), axis=1)
    return StateUpdate({"letter": LETTERS[distances.argmin()]} if distances.min() < 0.12 else {})


def _set_pair_count(state: LinearState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"pairs": round(float(np.clip(event.x, 1, len(LETTERS))))})


def _build_recall_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "recall",
        "Each key should bring back its letter",
        x=None,
        y=None,
        x_span=(0, _COLUMN_COUNT),
        y_span=(0, 4 * _ROW_HEIGHT - 0.1),
        square=True,
        flush=True,
        description="Each rule’s answers. Blue is negative ink.",
    )
    plot.add_image("answers", ("energy", "wash", "ink"), 0, 255)
    plot.add_labels("headings", "@colour", "bottom_left")
    plot.add_boxes("asked", fill_color=None, line_color="state", line_width=2)
    plot.decoration.add("asked")
    plot.on_tap("Ask for this letter", _select_column)
    return plot


def _build_error_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "error",
        "Recall error",
        x="pairs stored M",
        y="squared error",
        x_span=(0, len(LETTERS) + 1),
        y_span=(-0.04, 3),
        aspect=1.9,
        description="0 is perfect. Guessing the mean letter gives 1.",
    )
    plot.add_rules("now", "x", "state")
    for rule, (name, _, colour) in RULES.items():
        plot.add_dots("errors", colour, y=f"@{rule}", scale=0.85, legend=name)
    plot.add_line("expected", "energy", scale=0.6, legend="Hebb on average")
    plot.on_tap("Store this many pairs", _set_pair_count, follow=True)
    return plot


def _build_neighbour_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "neighbours",
        "Who counts as a neighbour",
        x="distance in the key’s first half",
        y="distance in its second half",
        x_span=(-0.08, 1.45),
        y_span=(-0.08, 1.45),
        aspect=1.4,
        description="The query is at 0. The arc holds the nearest keys.",
    )
    region: dict[str, Any] = {"fill_color": "state", "fill_alpha": 0.13, "line_color": None}
    plot.add_mark("patches", "region", xs="@xs", ys="@ys", **region)
    plot.add_line("edge", "state", scale=0.7)
    plot.decoration |= {"region", "edge"}
    plot.add_labels("far keys", "muted")
    for table, colour in {"near keys": "weight", "own key": "state"}.items():
        plot.add_dots(table, colour, scale=2.7)
        plot.add_labels(table, "paper")
    plot.on_tap("Ask for this letter", _select_key)
    return plot


def build_figure(builder: FigureBuilder) -> Node:
    weights = builder.create_plot(
        "weights",
        "What is in the answer",
        x="",
        y="weight",
        y_span=(-1.05, 1.05),
        aspect=1.9,
        description="Perfect recall is one bar of height 1.",
    )
    for rule, (name, _, colour) in RULES.items():
        weights.add_boxes(rule, colour, legend=name)
    rules = builder.create_table("rules", "Three names for each rule", fit=True)
    return builder.create_row(
        _build_recall_plot(builder),
        builder.create_column(_build_error_plot(builder), rules),
        builder.create_column(_build_neighbour_plot(builder), weights, weights=[1.4, 1]),
    )


VIEW = View(
    "linear",
    "Linear",
    "Is linear attention just Hebb’s rule?",
    compute_result,
    build_figure,
    slider="pairs",
    controls=["pairs", "stretch", "softmax_beta", InMore("letter", "dimensions", "noise", "seed")],
    state=LinearState,
    default_panes=["recall", "error", "neighbours"],
    coupling=TemperatureCoupling[LinearState](
        "softmax_beta",
        get_reference_beta=lambda state, context: REFERENCE_BETA,
        formula=r"\beta/\beta_0",
        reference_description=f"β₀ = {REFERENCE_BETA:g}, at which softmax tells these keys apart",
    ),
)
