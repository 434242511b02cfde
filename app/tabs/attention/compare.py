"""The Compare view: the difference between two inputs' maps, and the heads that change most."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import AttentionComparison
from gibbslab.core.checks import Floats

from ...datasets import examples
from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    Text,
    View,
    format_count,
    format_percent,
)
from .attention_input import (
    TEXT_PANES,
    AttentionInput,
    build_text_panes,
    is_input_available,
    iter_input_results,
    load_input,
    select_head,
)
from .marks import (
    add_outline,
    create_grid_axes,
    create_grid_table,
    create_head_axes,
    create_outline_table,
    downsample_heatmap,
)
from .state import AttentionState, create_example_parameter, get_sweep_values
from .user_arrays import UPLOAD_ARRAYS, load_user_attention

_PANES = ("difference", "changes", "ranking")
_SECOND_PANES = ("second_input", "second_example")
_RANKING_LENGTH = 8
_DESCRIPTION = "Each cell is the second input’s weight minus the first’s"
_DIFFERENCE_RAMP = ("energy", "energy", "wash", "entropy", "entropy")  # saturates at ±0.5


class CompareState(AttentionState):
    second_text = Text("", "A second text")
    second_example = create_example_parameter(
        "wide", examples.TEXTS, "Second example", lambda s: not s.second_text.strip()
    )


CLEAR_SECOND_TEXT = Action[CompareState](
    "clear_second",
    "Clear",
    lambda s, c: StateUpdate({"second_text": ""}, loss_message="Your text has been cleared."),
    lambda s, c: bool(s.second_text.strip()),
)


def _load_second_input(state: CompareState, context: Context) -> AttentionInput | str:
    """Return the second input, or the reason why there is none."""
    if state.has_example_photo:
        return "The recording has one photo, so there is nothing to compare. Choose another model."
    if state.has_user_arrays:
        if sample := load_user_attention(context).second:
            return context.cache.get_or_compute(
                "attention/second",
                (sample, state.part),
                lambda: AttentionInput(sample.get_heads(state.part)),
            )
        return (
            "These arrays hold one input. Give a second as second_attentions, as second_queries "
            "and second_keys or, with a model, as second_inputs or second_image."
        )
    second_state = state.replace(text=state.second_text, example=state.second_example)
    if not is_input_available(second_state):
        return f"This pair needs {state.model}, which has not been downloaded."
    return load_input(second_state, context, "second ")


def _rank_heads(changes: Floats) -> list[tuple[int, int]]:
    order = np.argsort(-changes, axis=None, kind="stable")[
        : min(np.isfinite(changes).sum(), _RANKING_LENGTH)
    ]
    return [divmod(int(index), changes.shape[1]) for index in order]


def _get_comparison(
    context: Context, first: AttentionInput, second: AttentionInput
) -> AttentionComparison:
    return context.cache.get_or_compute(
        "attention/comparison",
        (first, second),
        lambda: AttentionComparison(first.heads, second.heads),
    )


def _iter_changes(
    state: CompareState, context: Context, comparison: AttentionComparison
) -> Iterator[Floats]:
    return context.cache.resume_job(
        "attention/changes", (comparison, state.beta), lambda: comparison.iter_changes(state.beta)
    )


def _select_ranked_head(state: CompareState, context: Context, event: PointerEvent) -> StateUpdate:
    second = _load_second_input(state, context)
    if isinstance(second, str):
        return StateUpdate()
    *_, changes = _iter_changes(
        state, context, _get_comparison(context, load_input(state, context), second)
    )
    ranking = _rank_heads(changes)
    layer, head = ranking[min(max(round(event.y), 0), len(ranking) - 1)]
    return StateUpdate({"layer": layer, "head": head})


def build_figure(builder: FigureBuilder) -> Node:
    difference = builder.create_plot(
        "difference",
        x="key looked at",
        y="query that looks",
        slant=1.2,
        aspect=1,
        description=f"{_DESCRIPTION}.",
    )
    difference.add_image("difference", _DIFFERENCE_RAMP, -1, 1)
    difference.add_colour_bar(_DIFFERENCE_RAMP[1:4], "−0.5", "+0.5")
    changes = builder.create_plot(
        "changes",
        "Weight that moves",
        hint="Choose a head",
        x="head",
        y="layer",
        aspect=1.6,
        description="Darker heads change more.",
    )
    changes.add_image("changes", "weight", high=0.5, root=True)
    changes.add_colour_bar("weight", "0", "50% (√ scale)", [(0.2**0.5, "10%")])
    add_outline(changes, "opened")
    changes.on_tap("Choose a head", select_head)
    ranking = builder.create_plot(
        "ranking",
        "The heads that change most",
        x="weight that moves",
        y="(layer, head)",
        aspect=1.5,
        description="Each bar is a mean over the queries.",
    )
    ranking.add_boxes("ranking", "weight", left=0, right="@change")
    ranking.add_labels("ranking", "muted", "center_left", x="@change")
    ranking.on_tap("Choose a head", _select_ranked_head)
    text, model, downloads = build_text_panes(builder)
    second_text = builder.create_row(
        builder.create_controls("second_input", "second_text", CLEAR_SECOND_TEXT),
        builder.create_controls("second_example", "second_example"),
        weights=[3, 2],
    )
    return builder.create_column(
        builder.create_row(text, second_text, model, weights=[2, 2, 1]),
        downloads,
        builder.create_row(difference, changes, ranking, weights=[1.5, 1.2, 1]),
    )


def _pair_labels(first: list[str], second: list[str], indices: NDArray[np.intp]) -> list[str]:
    pairs = [(first[a], second[b]) for a, b in indices.T]
    return [a if a == b else f"{a}→{b}" for a, b in pairs]


def _iter_results(state: CompareState, context: Context, first: AttentionInput) -> Iterator[Result]:
    second = _load_second_input(state, context)
    if isinstance(second, str):
        yield Result(second, hidden=_PANES)
        return
    comparison, head_index = _get_comparison(context, first, second), (state.layer, state.head)
    difference = comparison.compute_difference(*head_index, state.beta)
    rows = _pair_labels(first.query_labels, second.query_labels, comparison.query_indices)
    columns = _pair_labels(first.key_labels, second.key_labels, comparison.key_indices)
    row, column = divmod(int(np.abs(difference).argmax()), len(columns))
    largest = float(difference[row, column])
    summary = (
        f"In this head, the weight from “{rows[row]}” to “{columns[column]}” "
        f"{'rises' if largest > 0 else 'falls'} most, by {abs(largest):.2f}."
        if largest
        else "This head weighs both inputs alike."
    )
    if unmatched_count := len(first.key_labels) + len(second.key_labels) - 2 * len(columns):
        summary += f" The map omits {format_count(unmatched_count, 'token')} with no counterpart."
    heatmap, block_size = downsample_heatmap(difference, None)
    block_note = f", in blocks of {block_size} by {block_size}" * (block_size > 1)
    for changes in _iter_changes(state, context, comparison):
        ranking, done_fraction = _rank_heads(changes), float(np.isfinite(changes).mean())
        values, y = np.array([changes[head] for head in ranking]), np.arange(len(ranking))
        (top_layer, top_head), x_max = ranking[0], float(values[0]) or 1.0
        labels = [f"({layer}, {head})" for layer, head in ranking]
        yield Result(
            f"Layer {top_layer}, head {top_head} changes most: {format_percent(values[0])} of its "
            f"weight moves. {summary}"
            if values[0]
            else summary,
            r"\text{weight that moves} = \tfrac12\textstyle\sum_j"
            r"\left|\weight{p_j}^{\text{second}} - \weight{p_j}^{\text{first}}\right|"
            + (
                rf" = {changes[head_index]:.3f}\text{{ in this head}}"
                if np.isfinite(changes[head_index])
                else ""
            ),
            tables={
                "difference": heatmap,
                "changes": create_grid_table(changes.astype(np.float32)),
                "opened": create_outline_table(state.layer, state.head, state.head),
                "ranking": {
                    "head": labels,
                    "change": values,
                    "text": [*map(format_percent, values)],
                    "y": y,
                    "top": y - 0.38,
                    "bottom": y + 0.38,
                },
            },
            numbers={
                "top_layer": top_layer,
                "top_head": top_head,
                "top_change": float(values[0]),
                "change": float(changes[head_index]),
                "largest_difference": largest,
                "unmatched_tokens": unmatched_count,
            },
            axes=create_grid_axes("difference", rows, columns, row, column)
            | create_head_axes("changes", *changes.shape)
            | {
                "ranking.x": Axis((0, 1.3 * x_max), ticks={0: "0"}),
                "ranking.y": Axis((len(ranking) - 0.5, -0.5), ticks=dict(enumerate(labels))),
            },
            titles={"difference": f"Layer {state.layer}, head {state.head}"},
            pane_descriptions={"difference": f"{_DESCRIPTION}{block_note}."},
            notices=[second.validation_error] if second.validation_error else [],
            progress=done_fraction if done_fraction < 1 else None,
        )


def compute_result(state: CompareState, context: Context) -> Iterator[Result]:
    results = iter_input_results(
        state, context, lambda inputs: _iter_results(state, context, inputs), _PANES, _DEFAULT_PANES
    )
    for result in results:
        has_text = bool(state.second_text.strip())
        hidden_panes = (
            ["second_example"] if has_text else ["second_input"] * ("input" in result.hidden)
        )
        yield replace(
            result,
            hidden=[*result.hidden, *(_SECOND_PANES if state.has_fixed_input else hidden_panes)],
        )


_DEFAULT_PANES = ("difference", "ranking", *TEXT_PANES, *_SECOND_PANES, "model", "shape")
VIEW = View[CompareState](
    "compare",
    "Compare",
    "Change one word: which heads notice?",
    compute_result,
    build_figure,
    slider="beta",
    controls=["beta", InMore("layer", "head", UPLOAD_ARRAYS)],
    state=CompareState,
    default_panes=_DEFAULT_PANES,
    get_sweep_values=get_sweep_values,
)
