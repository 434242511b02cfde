"""The Heads view: each head's role and, under Details, its class, effective β and iteration."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gibbslab.core import HeadRoles, scoring_roles

from ...datasets import examples
from ...view_api import (
    Context,
    FigureBuilder,
    InDetails,
    Inherited,
    InMore,
    Node,
    OutsideDetails,
    PointerEvent,
    Result,
    StateUpdate,
    View,
    create_preset_action,
)
from .attention_input import (
    BRIDGES,
    TEXT_PANES,
    AttentionInput,
    build_text_panes,
    is_self_attention,
    iter_input_results,
    load_input,
)
from .classification import (
    WEIGHTS_PER_STEP,
    build_class_plots,
    compute_class_result,
    compute_effective_beta_result,
    iter_head_statistics,
)
from .evidence import compute_evidence_result, get_visible_keys, select_head_and_query
from .feedback import STEP_COUNT, HeadsState, build_energy_plot, compute_feedback_result, is_tied
from .landscapes import build_landscapes_plot, compute_landscapes_result
from .marks import create_outline_table, merge_results
from .relations import (
    RELATION_PANES,
    build_relation_plots,
    compute_relation_result,
    is_relation_shown,
)
from .rerun import OPEN_PREDICT
from .roles import build_depth_plot, build_roles_plot, compute_depth_result, compute_roles_result
from .state import get_sweep_values
from .user_arrays import UPLOAD_ARRAYS

_ROLE_PANES = ("roles", "evidence", "landscapes", "depth")
_DETAIL_PANES = ("classes", "effective", "energy", "words")
_DEFAULT_PANES = (*_ROLE_PANES, *TEXT_PANES, "model", "shape", "onward")
_ALWAYS_CLASSIFY_MAX_TOKENS = 512  # up to this, `numbers` has the classes even if not shown

# The default model is bidirectional and has no induction head.
_INDUCTION_SETTINGS = {
    "model": examples.LANGUAGE_MODEL,
    "example": "repeat",
    "layer": 3,
    "head": 10,
}
SHOW_INDUCTION = replace(
    create_preset_action("induction", "See induction", _INDUCTION_SETTINGS | {"query": 12}),
    is_visible=lambda state, context: not (state.has_user_input or state.text.strip()),
)


def _select_word(state: HeadsState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"query": event.index} if is_self_attention(state, context) else {})


def _select_evidence_word(state: HeadsState, context: Context, event: PointerEvent) -> StateUpdate:
    words = get_visible_keys(state, load_input(state, context), context.cache)
    return _select_word(state, context, replace(event, index=words.get_first_token(event.index)))


def build_figure(builder: FigureBuilder) -> Node:
    text, model, downloads = build_text_panes(builder)
    plots = (
        build_roles_plot(builder, select_head_and_query),
        build_landscapes_plot(builder),
        build_depth_plot(builder),
    )
    return builder.create_column(
        builder.create_row(
            builder.create_controls("relation", "relation"), text, model, weights=[1.2, 3.85, 1]
        ),
        downloads,
        builder.create_row(
            *plots,
            *build_class_plots(builder),
            build_energy_plot(builder),
            *build_relation_plots(builder),
            weights=[5, 5, 3.4, 4.7, 5.5, 6, 6, 5, 4],
        ),
        builder.create_row(
            builder.create_words(
                "evidence", fit=True, lead=True, on_pick=_select_evidence_word, hint="Choose a word"
            ),
            builder.create_words("words", fit=True, on_pick=_select_word),
            builder.create_controls("onward", OPEN_PREDICT),
            builder.create_words("sentence", fit=True),
            weights=[4.5, 4.5, 1, 4.5],
        ),
    )


def _iter_roles(inputs: AttentionInput, beta: float, context: Context) -> Iterator[HeadRoles]:
    """Yield role scores in batches of heads. Those at the trained β are cached separately."""
    heads = inputs.heads

    def iter_batches() -> Iterator[HeadRoles]:
        yielded_count, weights_per_head = 0, math.prod(heads.shape[2:])
        for done_count, roles in scoring_roles(heads, beta):
            if (
                done_count - yielded_count
            ) * weights_per_head > WEIGHTS_PER_STEP or done_count == roles.entropy.size:
                yielded_count = done_count
                yield roles

    name = "trained roles" if beta == heads.trained_beta else "roles"
    return context.cache.resume_job(f"attention/{name}", (inputs, beta), iter_batches)


def _iter_results(state: HeadsState, context: Context, inputs: AttentionInput) -> Iterator[Result]:
    cache, has_vectors = context.cache, inputs.has_vectors
    has_iteration = has_vectors and context.is_pane_visible("energy", "words")
    # Six plots do not fit, so if every Details pane is shown, only the role map of the default
    # plots remains.
    has_all_details = (
        has_vectors
        and context.panes is not None
        and {*_ROLE_PANES, *_DETAIL_PANES} <= {*context.panes}
    )
    has_landscapes = context.is_pane_visible("landscapes") and not has_all_details
    with_increases = has_iteration and not is_tied(state, inputs)
    has_classes = (
        with_increases
        or context.is_pane_visible("classes")
        or len(inputs.key_labels) <= _ALWAYS_CLASSIFY_MAX_TOKENS
    )
    evidence_result, trained_roles = compute_evidence_result(state, inputs, cache), None
    static_parts = [evidence_result]
    if has_vectors:
        static_parts.append(compute_effective_beta_result(state, inputs, cache))
    static_parts.append(
        Result("", tables={"opened": create_outline_table(state.layer, state.head, state.head)})
    )
    if has_landscapes and state.beta != inputs.heads.trained_beta:
        for trained_roles in _iter_roles(inputs, inputs.heads.trained_beta, context):
            context.progress.report_status(
                "Scoring the heads", np.isfinite(trained_roles.entropy).mean()
            )

    def build_result(roles: HeadRoles, spreads: np.ndarray, increases: np.ndarray) -> Result:
        role_result, equation = compute_roles_result(state, roles), evidence_result.equation
        parts, summary = (
            [*static_parts, role_result, compute_depth_result(state, roles)],
            role_result.summary,
        )
        if has_landscapes:
            parts.append(
                compute_landscapes_result(
                    state, inputs, get_visible_keys(state, inputs, cache), trained_roles or roles
                )
            )
        if has_classes:
            parts.append(
                compute_class_result(state, inputs, cache, spreads, roles.labels == "sink")
            )
            summary = parts[-1].summary if context.is_pane_visible("classes") else summary
        if has_iteration:
            parts.append(feedback := compute_feedback_result(state, inputs, increases, cache))
            summary = (
                f"{summary} {feedback.summary}"
                if context.is_pane_visible("classes")
                else feedback.summary
            )
            equation = feedback.equation
        stages = [roles.entropy, spreads] if has_classes else [roles.entropy]
        progress = float(np.isfinite(stages).mean())
        result = Result(
            summary, equation, progress=progress if progress < 1 else None, steps=STEP_COUNT
        )
        hidden_panes = [
            *_ROLE_PANES[1:] * has_all_details,
            *_DETAIL_PANES[1:] * (not has_vectors),
            *["onward"] * (not role_result.numbers["induction_heads"]),
        ]
        return replace(merge_results(result, *parts), hidden=hidden_panes)

    shape = inputs.heads.shape[:2]
    for roles in _iter_roles(inputs, state.beta, context):
        if not has_classes or np.isnan(roles.entropy).any():
            yield build_result(roles, np.full(shape, np.nan), np.zeros(shape))
    if has_classes:
        key = inputs, state.beta, inputs.get_query_index(state) if with_increases else None
        for statistics in cache.resume_job(
            "attention/survey", key, lambda: iter_head_statistics(state, inputs, with_increases)
        ):
            yield build_result(roles, *statistics)


def compute_result(state: HeadsState, context: Context) -> Iterator[Result]:
    panes = [*_ROLE_PANES, *_DETAIL_PANES]
    if is_relation_shown(state, context):
        return iter(
            [
                replace(
                    compute_relation_result(state), hidden=[*panes, *TEXT_PANES, "shape", "onward"]
                )
            ]
        )
    results = iter_input_results(
        state, context, lambda inputs: _iter_results(state, context, inputs), panes, _DEFAULT_PANES
    )
    hidden_panes = [*RELATION_PANES, *["relation"] * (state.model != examples.MODEL)]
    return (replace(result, hidden=[*result.hidden, *hidden_panes]) for result in results)


VIEW = View[HeadsState](
    "heads",
    "Heads",
    "What does each head do?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        "beta",
        InDetails("tied", "step", "sentence"),
        OutsideDetails("first", SHOW_INDUCTION),
        InMore("layer", "head", "query", UPLOAD_ARRAYS),
        Inherited("special"),
    ],
    state=HeadsState,
    default_panes=_DEFAULT_PANES,
    get_sweep_values=get_sweep_values,
    bridges=BRIDGES,
)
