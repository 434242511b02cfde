"""The evidence for one head's role: a query's weights on the text, and the head's role scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import ROLE_THRESHOLD, HeadRoles, Words, head_roles, role_targets
from gibbslab.core.attention.layers import Float32Array
from gibbslab.core.attention.roles import NO_ROLE
from gibbslab.core.attention.scores import compute_attention_weights

from ...view_api import Cache, Context, PointerEvent, Result, StateUpdate, format_percent
from .attention_input import (
    AttentionInput,
    drop_first_token,
    load_input,
    renormalize_without_first,
    select_head,
)
from .roles import ROLE_STYLES, is_map_transposed
from .state import AttentionState

_ROLE_DESCRIPTIONS = {
    "previous": "Each token looks at the one just before it",
    "duplicate": "A repeated token looks at its earlier copy",
    "induction": "A repeated token looks at what followed it last time",
    "sink": "Tokens rest their weight on the first token",
    "everywhere": "Tokens spread their weight over most of what they can see",
}


@dataclass(frozen=True)
class SelectedHead:
    scores: Float32Array  # (query, key)
    roles: HeadRoles  # of this head only, so that it is available before the others

    @classmethod
    def from_input(
        cls, inputs: AttentionInput, head_index: tuple[int, int], beta: float, cache: Cache
    ) -> SelectedHead:
        heads = inputs.heads

        return cls(
            cache.get_or_compute(
                "attention/scores", (inputs, head_index), lambda: heads.scores(*head_index)
            ),
            cache.get_or_compute(
                "attention/role",
                (inputs, head_index, beta),
                lambda: head_roles(heads.select_head(*head_index), beta),
            ),
        )

    @property
    def role(self) -> str:
        return str(self.roles.labels[0, 0])


def get_visible_keys(state: AttentionState, inputs: AttentionInput, cache: Cache) -> Words:
    def group_keys() -> Words:
        all_keys = Words.from_tokens(inputs.heads.text, special=state.special)
        return all_keys if state.first else drop_first_token(all_keys)

    return cache.get_or_compute("attention/keys", (inputs, state.special, state.first), group_keys)


def compute_visible_weights(state: AttentionState, scores: Float32Array) -> NDArray[np.float64]:
    """Return one query's weights, renormalized without the first token if that is hidden."""
    weights = compute_attention_weights(scores, state.beta)
    return weights if state.first or len(weights) == 1 else renormalize_without_first(weights)


def select_head_and_query(
    state: AttentionState, context: Context, event: PointerEvent
) -> StateUpdate:
    """Select the tapped head, and its most typical query if the current one lacks the role."""
    inputs = load_input(state, context)
    if is_map_transposed(inputs.heads.shape[0]):
        event = PointerEvent(x=event.y, y=event.x)
    settings = select_head(state, context, event).settings
    head = SelectedHead.from_input(
        inputs, (settings["layer"], settings["head"]), state.beta, context.cache
    )
    if (targets := role_targets(inputs.heads).get(head.role)) is None:
        return StateUpdate(settings)
    target_weights = (
        compute_attention_weights(head.scores, state.beta, dtype=np.float32) * targets
    ).sum(axis=1)
    has_role = target_weights[inputs.get_query_index(state)] > ROLE_THRESHOLD
    return StateUpdate(
        settings if has_role else {**settings, "query": int(target_weights.argmax())}
    )


def has_dominant_non_sink_key(inputs: AttentionInput, scores: Float32Array, beta: float) -> bool:
    """Return whether `scores` give over half of the weight to one key that is not a sink."""
    sink_mask = np.isin(
        np.arange(len(scores)), [0, len(scores) - 1] if inputs.heads.text.framed else [0]
    )
    return bool((compute_attention_weights(scores, beta)[~sink_mask] > ROLE_THRESHOLD).any())


def compute_evidence_result(state: AttentionState, inputs: AttentionInput, cache: Cache) -> Result:
    head = SelectedHead.from_input(inputs, (state.layer, state.head), state.beta, cache)
    query, words, role = (
        inputs.get_query_index(state),
        get_visible_keys(state, inputs, cache),
        head.role,
    )
    scores = {name: float(head.roles.scores[name][0, 0]) for name in _ROLE_DESCRIPTIONS}
    weights, query_label = (
        words.sum_weights(compute_visible_weights(state, head.scores[query])),
        inputs.query_labels[query],
    )
    top_index, noun = int(weights.argmax()), ROLE_STYLES[role].noun
    if role == NO_ROLE:
        description = f"None of its scores is over {ROLE_THRESHOLD}."
    else:
        suffix = " or the end marker" if role == "sink" and inputs.heads.text.framed else ""
        description = f"{_ROLE_DESCRIPTIONS[role]}{suffix}."
    article = "an" if noun[0] in "aeiou" else "a"
    title = f"is {article} {noun}"
    if role == "sink" and has_dominant_non_sink_key(inputs, head.scores[query], state.beta):
        title = f"links “{query_label}” to “{words.labels[top_index]}”"
        description = f"On average, {description[0].lower()}{description[1:]}"
    total_label = "its weight"
    if not state.first and len(inputs.key_labels) > 1:
        first_weight = compute_attention_weights(head.scores[query], state.beta)[0]
        description += f" The hidden first token takes {first_weight:.0%} from “{query_label}”."
        total_label = "the rest"
    if not inputs.get_key_indices(state).size:
        description += f" The mask hides every key from “{query_label}”."
    elif weights[top_index] > 0 and state.beta > 0:
        description += (
            f" Here “{query_label}” gives {format_percent(weights[top_index])} of {total_label} to "
            f"“{words.labels[top_index]}”."
        )
    table = {
        "word": words.labels,
        "weight": weights,
        "selected": (words.starts == query) & (inputs.heads.query_text is None),
        "strongest": (np.arange(len(weights)) == top_index) & (weights > 0) & (state.beta > 0),
    }
    top_roles = sorted(scores, key=lambda name: (name != role, -scores[name]))[:2]
    scores_tex = r",\ ".join(rf"\text{{{name} }}{scores[name]:.2f}" for name in top_roles)
    return Result(
        "",
        rf"\text{{Scores: }}{scores_tex}",
        {"evidence": table},
        {f"{name}_score": score for name, score in scores.items()}
        | {
            "role": role,
            "top_key": words.labels[top_index],
            "top_weight": float(weights[top_index]),
        },
        titles={"evidence": f"Layer {state.layer}, head {state.head} {title}"},
        pane_descriptions={"evidence": description},
    )
