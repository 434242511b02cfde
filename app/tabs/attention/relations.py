"""The Heads view's panes for a labelled relation: recorded heads against position alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbslab.core import LabelledQuery, RelationScores, Words, gibbs_weights

from ...datasets import examples, relations
from ...view_api import (
    Axis,
    Choice,
    Context,
    FigureBuilder,
    Integer,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    format_percent,
)
from .attention_input import drop_first_token, select_head
from .evidence import compute_visible_weights
from .marks import add_outline, create_head_axes, create_outline_table, merge_results
from .state import AttentionState

RELATION_PANES = ("selection", "offsets", "accuracy", "sentence")
_HELD_OUT_COUNT = min(map(len, relations.SENTENCES.values())) // 2
_LABELS = {"roles": "Roles", "reference": "Pronoun → noun", "subject": "Verb → subject"}
_DESCRIPTIONS = {"reference": "a pronoun’s noun", "subject": "a verb’s subject"}


def _get_relation_options(state: RelationState, context: Context) -> dict[str, str]:
    """Offer the relations only while the recorded model is selected."""
    return _LABELS if state.model == examples.MODEL else {"roles": _LABELS["roles"]}


class RelationState(AttentionState):
    relation = Choice("roles", "Score heads for", _LABELS, get_options=_get_relation_options)
    sentence = Integer(
        1, "Held-out sentence", 1, _HELD_OUT_COUNT, is_visible=lambda s: s.relation != "roles"
    )

    def get_dependent_updates(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Select the best head of a newly selected relation."""
        updates = super().get_dependent_updates(changes)
        if changes.get("relation") not in [*_DESCRIPTIONS] or self.model != examples.MODEL:
            return updates
        layer, head = relations.score_recording(changes["relation"]).best_head
        return {**updates, "layer": layer, "head": head}


def is_relation_shown(state: RelationState, context: Context) -> bool:
    is_recorded = state.relation != "roles" and state.model == examples.MODEL
    return is_recorded and context.is_pane_visible(*RELATION_PANES)


def _select_sentence(state: RelationState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"sentence": min(max(round(event.y), 1), _HELD_OUT_COUNT)})


def build_relation_plots(builder: FigureBuilder) -> tuple[Node, Node, Node]:
    selection = builder.create_plot(
        "selection", hint="Choose one", x="head", y="layer", aspect=1.95
    )
    selection.add_mark(
        "quad",
        "selection",
        "weight",
        **{edge: f"@{edge}" for edge in ("left", "right", "bottom", "top")},
        fill_color="@accuracy",
        line_color="paper",
    )
    selection.add_labels("selection", "@ink", padding=0)
    add_outline(selection, "selected_head")
    selection.decoration.add("selected_head")
    selection.on_tap("Choose a head", select_head)

    offsets = builder.create_plot(
        "offsets",
        "Where the head looks",
        description=f"Recorded {examples.MODEL} on model-labelled sentences.",
        hint="Choose a row",
        x="offset from the query, in tokens",
        y="held-out sentence",
        x_span=(-10.7, 8.7),
        y_span=(_HELD_OUT_COUNT + 0.8, 0.2),
        aspect=1.1,
    )
    offsets.add_rules("selected_sentence", "y", "faint", "exact", scale=5, line_alpha=0.4)
    offsets.decoration.add("selected_sentence")
    offsets.add_rules("fixed_offset", "x")
    offsets.add_dots(
        "targets",
        "state",
        scale=1.7,
        fill_alpha=0,
        line_color="state",
        line_width=1.5,
        legend="label (ring)",
    )
    offsets.add_dots("predictions", "weight", scale=0.9, legend="top key")
    offsets.add_legend_entry("fixed offset", "muted", "guide")
    offsets.on_tap("Choose a sentence", _select_sentence)

    accuracy = builder.create_plot(
        "accuracy",
        "Held-out accuracy",
        x="share of labels found",
        y=None,
        x_span=(0, 1.04),
        y_span=(3.4, -0.7),
        aspect=1.5,
    )
    accuracy.add_boxes("accuracy", "@colour")
    accuracy.add_labels("accuracy", anchor="bottom_left")
    return selection, offsets, accuracy


def _format_correct(accuracy: float) -> str:
    return f"{round(accuracy * _HELD_OUT_COUNT)} of {_HELD_OUT_COUNT}"


def _compute_selection_result(state: RelationState, scores: RelationScores, count: int) -> Result:
    y, x = np.indices(scores.selection_accuracy.shape).reshape(2, -1)
    accuracy = scores.selection_accuracy.ravel()
    cells = {
        "x": x,
        "y": y,
        "accuracy": accuracy,
        "text": [str(round(value * count)) for value in accuracy],
        "ink": ["paper" if value > 0.65 else "ink" for value in accuracy],
        "left": x - 0.5,
        "right": x + 0.5,
        "bottom": y + 0.5,
        "top": y - 0.5,
    }
    outline = create_outline_table(state.layer, state.head, state.head)
    return Result(
        "",
        tables={"selection": cells, "selected_head": outline},
        axes=create_head_axes("selection", *scores.selection_accuracy.shape),
        titles={"selection": f"Recording of {examples.MODEL}"},
        pane_descriptions={
            "selection": f"Model-labelled targets found in {count} selection sentences."
        },
    )


def _compute_accuracy_result(state: RelationState, scores: RelationScores) -> Result:
    accuracies = scores.held_out_accuracy
    bars = [
        ("best head ({}, {})".format(*scores.best_head), accuracies[scores.best_head], "weight"),
        (f"fixed offset {scores.offset:+d}".replace("-", "−"), scores.offset_accuracy, "muted"),
        (f"always token {scores.index}", scores.index_accuracy, "muted"),
    ]
    if (head_index := (state.layer, state.head)) != scores.best_head:
        bars.append((f"open head {head_index}", accuracies[head_index], "state"))
    y = np.arange(len(bars)) - 0.1
    table = {
        "x": np.zeros(len(bars)),
        "y": y,
        "text": [f"{label}: {_format_correct(value)}" for label, value, _ in bars],
        "colour": [colour for *_, colour in bars],
        "left": np.zeros(len(bars)),
        "right": np.array([value for _, value, _ in bars]),
        "bottom": y + 0.4,
        "top": y,
    }
    return Result(
        "",
        tables={"accuracy": table},
        pane_descriptions={
            "accuracy": f"Recorded {examples.MODEL} on model-labelled sentences. "
            "Grey bars use position alone."
        },
    )


def _compute_sentence_result(state: RelationState, example: LabelledQuery) -> Result:
    words = Words.from_tokens(example.text, special=state.special)
    words = words if state.first else drop_first_token(words)
    weights = compute_visible_weights(state, example.scores[state.layer, state.head])
    labels = Words.from_tokens(example.text).labels
    total_label = "its weight" if state.first else "the weight that the first token leaves"
    table = {
        "word": words.labels,
        "weight": words.sum_weights(weights),
        "selected": words.starts == example.query,
    }
    description = (
        f"In this model-labelled sentence, “{labels[example.query]}” gives "
        f"{format_percent(weights[example.target])} of {total_label} to its label, "
        f"“{labels[example.target]}”."
    )
    return Result(
        "",
        tables={"sentence": table},
        titles={
            "sentence": f"Layer {state.layer}, head {state.head} of {examples.MODEL}, recorded on "
            f"held-out sentence {state.sentence}"
        },
        pane_descriptions={"sentence": description},
    )


def compute_relation_result(state: RelationState) -> Result:
    selection, held_out = relations.split_examples(relations.load_recording()[state.relation])
    scores, head_index = relations.score_recording(state.relation), (state.layer, state.head)
    best_head, rows = scores.best_head, np.arange(1, len(held_out) + 1)
    best_accuracy = float(scores.held_out_accuracy[best_head])
    position_accuracy = max(scores.offset_accuracy, scores.index_accuracy)
    target_weight = float(
        np.mean([gibbs_weights(e.scores[head_index], state.beta)[e.target] for e in held_out])
    )
    result = Result(
        f"Layer {best_head[0]}, head {best_head[1]} finds {_DESCRIPTIONS[state.relation]} most "
        f"often in {len(selection)} model-labelled sentences. In held-out ones it finds "
        f"{_format_correct(best_accuracy)}, and position alone {_format_correct(position_accuracy)}"
        ". Such small samples are noisy. A head answers with its top score, ignoring the "
        "markers and the query.",
        rf"\text{{open head: mean weight on the label}} = \weight{{{target_weight:.2f}}}",
        tables={
            "targets": {"x": [e.target - e.query for e in held_out], "y": rows},
            "predictions": {
                "x": [int(e.predictions[head_index]) - e.query for e in held_out],
                "y": rows,
            },
            "fixed_offset": {"x": [scores.offset]},
            "selected_sentence": {"y": [state.sentence]},
        },
        numbers={
            "best_layer": best_head[0],
            "best_head": best_head[1],
            "selection_accuracy": float(scores.selection_accuracy[best_head]),
            "held_out_accuracy": best_accuracy,
            "offset_accuracy": scores.offset_accuracy,
            "index_accuracy": scores.index_accuracy,
            "target_weight": target_weight,
        },
        axes={"offsets.y": Axis(ticks={row: str(row) for row in range(1, len(rows) + 1, 4)})},
        titles={"offsets": f"Layer {state.layer}, head {state.head}"},
    )
    return merge_results(
        result,
        _compute_selection_result(state, scores, len(selection)),
        _compute_accuracy_result(state, scores),
        _compute_sentence_result(state, held_out[state.sentence - 1]),
    )
