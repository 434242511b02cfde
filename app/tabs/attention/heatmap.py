"""The Heatmap view: one head's weights on a text and, under Details, all heads and one query."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import ROLE_THRESHOLD, AttentionHeads, Words
from gibbslab.core.attention.scores import compute_attention_weights
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Flag,
    Implicit,
    InDetails,
    InMore,
    Node,
    OutsideDetails,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_count,
    format_percent,
    to_bars,
)
from . import imported_data
from .attention_input import (
    BRIDGES,
    SINK_EXPLANATION,
    TEXT_PANES,
    AttentionInput,
    build_text_panes,
    drop_first_token,
    is_self_attention,
    iter_input_results,
    load_input,
    renormalize_without_first,
    select_head,
)
from .marks import (
    add_outline,
    build_weights_plot,
    create_grid_axes,
    create_grid_table,
    create_head_axes,
    create_outline_table,
    downsample_heatmap,
    merge_results,
)
from .overview import Overview
from .photo import SELECT_CLASS_TOKEN, TOGGLE_PHOTO, build_photo_plot, compute_photo_result
from .query import QueryResult, build_ladder_plot
from .state import AttentionState, get_sweep_values
from .user_arrays import UPLOAD_ARRAYS

_MAX_TOKENS_WITHOUT_MARKER = 40  # above this, a cell is too small to find without a marker
_IMPORT_PANES = ("memories", "recalled", "radius")
_PHOTO_PANES = ("photo", "class_token")
_HEAD_PANES = ("words", "guide", "overview", "output", *_PHOTO_PANES)
_DEFAULT_PANES = (
    "heat",
    "photo",
    "words",
    "guide",
    "class_token",
    *TEXT_PANES,
    "model",
    "shape",
    *_IMPORT_PANES,
    "leave",
)


class HeatmapState(AttentionState):
    merge = Flag(False, "Join the pieces of each word", is_visible=lambda s: not s.has_fixed_input)


def _get_axis_words(state: HeatmapState, context: Context) -> tuple[Words, Words]:
    """Return the heatmap's rows and columns, which differ only in cross-attention."""
    inputs, options = load_input(state, context), (state.merge, state.special)

    def group_tokens() -> tuple[Words, Words]:
        columns = Words.from_tokens(inputs.heads.text, *options)
        columns = columns if state.first else drop_first_token(columns)
        return Words.from_tokens(
            inputs.query_text, *options
        ) if inputs.heads.query_text else columns, columns

    return context.cache.get_or_compute(
        "attention/words", (inputs, options, state.first), group_tokens
    )


def _select_query(state: HeatmapState, context: Context, position: float) -> StateUpdate:
    if state.source == "memories":
        return StateUpdate()
    return StateUpdate({"query": _get_axis_words(state, context)[0].get_first_token(position)})


def _select_row(state: HeatmapState, context: Context, event: PointerEvent) -> StateUpdate:
    return _select_query(state, context, event.y)


def _select_word(state: HeatmapState, context: Context, event: PointerEvent) -> StateUpdate:
    is_selectable = is_self_attention(state, context)
    return _select_query(state, context, event.index) if is_selectable else StateUpdate()


def build_figure(builder: FigureBuilder) -> Node:
    heatmap = build_weights_plot(
        builder,
        "heat",
        "",
        x="key looked at",
        y="query that looks",
        slant=1.2,
        aspect=1,
        description="Each row shows where one token looks.",
    )
    add_outline(heatmap, "row")
    heatmap.add_dots("target", scale=2.2, fill_color=None, line_color="ink", line_width=1.5)
    heatmap.on_tap("Choose a query", _select_row)

    overview = builder.create_plot(
        "overview", "The map of every head", hint="Choose one", x="head", y="layer", aspect=1.6
    )
    overview.add_image("overview", "weight", 1, 255, under="paper")
    add_outline(overview, "opened")
    overview.tables.clear()  # pixel values, not weights, so omitted from CSV export
    overview.on_tap("Open a head", select_head)

    output = builder.create_plot("output", x=None, y=None, aspect=6, flush=True)
    output.add_rules("zero", "y", "faint", "exact", scale=0.5)
    output.add_boxes("output", "state")

    memories = builder.create_pictures(
        "memories", "The memories", description="The bar under each picture is its weight."
    )
    recalled = builder.create_pictures(
        "recalled", "What comes back", description="The output is the memories, averaged by weight."
    )
    words = builder.create_words(
        "words", fit=True, lead=True, on_pick=_select_word, hint="Choose another word"
    )
    guide = builder.create_note("guide", "What you are seeing")
    text, model, downloads = build_text_panes(builder)
    pictures = builder.create_column(recalled, memories, weights=[2, 3])
    middle_column = builder.create_column(
        text,
        model,
        downloads,
        words,
        guide,
        builder.create_controls("class_token", SELECT_CLASS_TOKEN),
        overview,
        pictures,
        imported_data.build_radius_plot(builder),
        builder.create_controls("leave", imported_data.CLOSE_IMPORT),
    )
    query_column = builder.create_column(build_ladder_plot(builder), output, weights=[4, 1])
    return builder.create_row(
        build_photo_plot(builder),
        heatmap,
        middle_column,
        query_column,
        weights=[1.7, 1.7, 1.8, 1.08],
    )


def compute_result(state: HeatmapState, context: Context) -> Iterator[Result]:
    if state.source == "memories":
        hidden_panes = [*_HEAD_PANES, *TEXT_PANES, "model", "shape", "radius"]
        return iter(
            [replace(imported_data.compute_memories_result(state, context), hidden=hidden_panes)]
        )

    def iter_results(inputs: AttentionInput) -> Iterator[Result]:
        result = _compute_head_result(state, context, inputs)
        if state.source == "radius":
            hidden_panes = ["memories", "recalled", "overview", "words", "guide", *result.hidden]
            yield replace(imported_data.add_radius_comparison(result, context), hidden=hidden_panes)
        else:  # the mosaic replaces the guide
            replaced_panes = ["guide"] * context.is_pane_visible("overview")
            yield replace(result, hidden=[*_IMPORT_PANES, "leave", *replaced_panes, *result.hidden])

    panes = ["heat", "ladder", *_HEAD_PANES, *_IMPORT_PANES, *["leave"] * (state.source == "text")]
    return iter_input_results(state, context, iter_results, panes, _DEFAULT_PANES)


def _create_mosaic_table(state: HeatmapState, context: Context, inputs: AttentionInput) -> Table:
    options = state.special, state.first
    overview = context.cache.get_or_compute(
        "attention/overview", (inputs, options), lambda: Overview(inputs.heads, *options)
    )
    mosaic = context.cache.get_or_compute(
        "attention/mosaic",
        (overview, state.beta, state.rule),
        lambda: overview.render_mosaic(state.beta, state.rule),
    )
    return create_grid_table(mosaic, inputs.heads.shape[:2])


def _format_guide(state: HeatmapState, inputs: AttentionInput, first_weight: float) -> list[str]:
    layer_count, head_count = inputs.heads.shape[:2]
    subject = "Your arrays have" if state.has_user_arrays else "This model has"
    paragraphs = [
        "A vision transformer cuts an image into patches, and treats each as a token."
        if inputs.image
        else "A transformer, the network in a chatbot, cuts text into tokens: "
        "words or parts of words.",
        "It scores a token’s query q against every key k, and softmax turns scores into weights.",
        f"One such map is a head. {subject} {format_count(layer_count, 'layer')} of "
        f"{format_count(head_count, 'head')}.",
    ]
    if inputs.heads.text.framed and state.special:
        paragraphs[-1] += (
            f" {inputs.key_labels[0]} and {inputs.key_labels[-1]} mark the text’s start and end."
        )
    if first_weight > ROLE_THRESHOLD:
        sink_text = (
            f"The first token takes {first_weight:.0%} of this head’s weight, and is called a sink."
        )
        paragraphs.append(f"{sink_text} {SINK_EXPLANATION}")
    return paragraphs


def _compute_head_result(state: HeatmapState, context: Context, inputs: AttentionInput) -> Result:
    heads, (rows, words), head_index = (
        inputs.heads,
        _get_axis_words(state, context),
        (state.layer, state.head),
    )
    layer_count, head_count = heads.shape[:2]
    token, key_indices = inputs.get_query_index(state), inputs.get_key_indices(state)
    row = rows.find_group(token)

    scores = context.cache.get_or_compute(
        "attention/scores", (inputs, head_index), lambda: heads.scores(*head_index)
    )
    weights = compute_attention_weights(scores, state.beta, state.rule, dtype=np.float32)
    is_renormalized = not state.first and weights.shape[1] > 1
    word_weights = rows.pool_attention(
        renormalize_without_first(weights) if is_renormalized else weights, words
    )
    word_weights = word_weights.astype(np.float32)
    # Exclude the first token's row: in a causal model it can attend only to itself.
    first_weight = float(weights[int(rows is words and len(weights) > 1) :, 0].mean())
    has_vectors, token_weights = isinstance(heads, AttentionHeads), weights[token]
    key_indices = key_indices[
        np.isfinite(scores[token, key_indices])
    ]  # a weight of 0 has no energy
    labels = [inputs.key_labels[key] for key in key_indices]
    query = QueryResult.from_scores(
        scores[token, key_indices], labels, state.beta, state.rule, has_vectors
    )

    top_index, positions = int(word_weights[row].argmax()), np.arange(len(words.labels))
    special_weight = float(weights[:, [0, -1]].sum(axis=1).mean()) if heads.text.framed else 0.0
    numbers = query.numbers | {
        "tokens": len(inputs.key_labels),
        "top_key": words.labels[top_index] if key_indices.size else "",
        "top_weight": float(word_weights[row, top_index]),
        "special_weight": special_weight,
        "first_weight": first_weight,
    }
    row_weights = word_weights[row].copy()
    mask = (
        heads.visibility_mask[head_index][rows.starts].take(words.starts, axis=1)
        if heads.is_masked
        else None
    )
    heatmap, block_size = downsample_heatmap(word_weights, mask)
    hidden_note = ""
    if is_renormalized:
        hidden_note = (
            f"The hidden first token takes {weights[token, 0]:.0%} of its weight, and "
            f"{first_weight:.0%} of the whole head’s."
        )
    elif words.get_first_token(0) > 0:
        hidden_note = (
            "The hidden start and end markers take "
            f"{max(1 - row_weights.sum(), 0):.0%} of its weight, "
            f"and {special_weight:.0%} of the whole head’s."
        )
    description = "Each row shows where one token looks"
    description += " besides the first" if is_renormalized else ""
    description += f", in blocks of {block_size} by {block_size}" if block_size > 1 else ""
    has_mosaic = (
        context.is_pane_visible("overview") and state.source == "text"
    )  # the radius plot replaces it
    has_marker = key_indices.size and max(word_weights.shape) > _MAX_TOKENS_WITHOUT_MARKER
    if state.beta < heads.trained_beta and not has_vectors:
        hidden_note += _describe_zero_weights(scores, heads.visibility_mask[head_index])
    result = Result(
        _format_summary(state, inputs, words, rows.labels[row], row_weights, hidden_note.strip()),
        query.equation,
        tables=query.tables
        | {
            "heat": heatmap,
            "row": create_outline_table(row, 0, len(positions) - 1),
            "target": {"x": [top_index], "y": [row]} if has_marker else {},
            "words": {
                "word": words.labels,
                "weight": row_weights,
                "note": [*map(format_percent, row_weights)],
                "selected": (positions == row) & (rows is words),
                "strongest": (positions == top_index) & (key_indices.size > 0),
            },
            "overview": _create_mosaic_table(state, context, inputs) if has_mosaic else {},
            "guide": {"text": _format_guide(state, inputs, first_weight)},
            "opened": create_outline_table(state.layer, state.head, state.head),
        },
        numbers=numbers,
        axes=query.axes
        | create_grid_axes("heat", rows.labels, words.labels, row, top_index)
        | create_head_axes("overview", layer_count, head_count),
        pane_descriptions={"heat": f"{description}."},
        titles={
            "heat": f"Layer {state.layer}, head {state.head}",
            "words": f"Where “{rows.labels[row]}” looks",
            "ladder": f"Energies for “{inputs.query_labels[token]}”",
        },
    )
    parts, hidden_panes = [], []
    if isinstance(heads, AttentionHeads):
        parts.append(_compute_output_result(state, context, heads, scores[token], token_weights))
    else:
        hidden_panes.append("output")
    if inputs.image and context.is_pane_visible("photo"):
        parts.append(compute_photo_result(state, context, inputs, token_weights))
        hidden_panes += ["words", "class_token" if heads.query_text else "heat"]
        hidden_panes += ["class_token"] * (not inputs.image.offset)
    else:
        hidden_panes += _PHOTO_PANES
    return replace(merge_results(result, *parts), hidden=hidden_panes)


def _describe_zero_weights(scores: NDArray[np.float32], mask: NDArray[np.bool_]) -> str:
    zero_count = int((np.isneginf(scores) & mask).sum())
    if not zero_count:
        return ""
    return (
        f" Your data has {format_count(zero_count, 'weight')} of exactly 0 in this head, rounded "
        "or masked; heating cannot raise those."
    )


def _compute_output_result(
    state: HeatmapState,
    context: Context,
    heads: AttentionHeads,
    scores: NDArray[np.float32],
    weights: Floats,
) -> Result:
    """Compute the parts that need vectors. `scores` and `weights` are the selected query's."""
    values = heads.values[state.layer, state.head]
    # The output axis is scaled from three fixed values of β, so that it does not change with β.
    reference_weights = [
        compute_attention_weights(scores, beta) for beta in (0, heads.trained_beta, math.inf)
    ]
    y_limit = 1.1 * float(np.abs(reference_weights @ values).max()) or 1.0
    norm_product = context.cache.get_or_compute(
        "attention/lengths", heads, lambda: heads.effective_beta(1.0)
    )[state.layer, state.head]
    width = values.shape[1]
    return Result(
        "",
        tables={"output": to_bars(np.arange(width), weights @ values), "zero": {"y": [0]}},
        numbers={"effective_beta": state.beta * float(norm_product) if norm_product else 0.0},
        axes={"output.x": Axis((-0.5, width - 0.5)), "output.y": Axis((-y_limit, y_limit))},
        titles={"output": f"Output: the mean {'key' if heads.values is heads.keys else 'value'}"},
    )


def _format_summary(
    state: HeatmapState,
    inputs: AttentionInput,
    words: Words,
    query: str,
    weights: Floats,
    hidden_note: str,
) -> str:
    top_index, text = int(weights.argmax()), inputs.heads.text
    key = words.labels[top_index]
    if not inputs.get_key_indices(state).size:
        return (
            f"The mask hides every key from “{query}”, so its weights and its output are all 0. "
            "Choose another row of the map."
        )
    if state.beta == 0:
        parts = [f"At β = 0, “{query}” weighs every token that it can see alike."]
    elif weights[top_index] == 0:
        parts = [f"“{query}” gives all of its weight to hidden tokens."]
    else:
        total_label = (
            "its weight" if state.first or len(inputs.key_labels) == 1 else "its remaining weight"
        )
        parts = [f"“{query}” gives {weights[top_index]:.0%} of {total_label} to “{key}”."]
    parts += [hidden_note] * bool(hidden_note)
    if text.unknown:
        unknown_text = " ".join(text.unknown[:4]) + (" …" if len(text.unknown) > 4 else "")
        parts.append(f"The model reads {unknown_text} as {text.unknown_token}.")
        parts.append("Another model may know them.")
    if state.has_example_photo:
        parts.append(f"This is a recording of {state.model}.")
    return " ".join([*parts, "Moving β reweighs the same scores; the model is not rerun."])


VIEW = View[HeatmapState](
    "heatmap",
    "Heatmap",
    "Which words does a transformer look at as it reads?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        "beta",
        InDetails("layer", "head"),
        OutsideDetails(TOGGLE_PHOTO),
        InMore("rule", "merge", "first", "special", "query", UPLOAD_ARRAYS),
        Implicit("source"),
    ],
    state=HeatmapState,
    default_panes=_DEFAULT_PANES,
    get_sweep_values=get_sweep_values,
    bridges=BRIDGES,
)
