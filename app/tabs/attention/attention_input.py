"""The views' input: heads from a precomputed example, a model run or the user's arrays."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import (
    AttentionHeads,
    AttentionScores,
    TokenizedText,
    Transformer,
    Words,
    gibbs_weights,
)
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...datasets import examples
from ...datasets.models import Model
from ...datasets.patch_image import PatchImage
from ...datasets.user_attention import Sample
from ...view_api import (
    Action,
    Bridge,
    Context,
    FigureBuilder,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
)
from . import user_arrays
from .model_download import (
    DOWNLOAD_PANES,
    add_download_status,
    build_download_panes,
    is_model_available,
)
from .state import ARRAYS_ENTRY, AttentionState, get_model_shape

TEXT_PANES = ("input", "example", *DOWNLOAD_PANES)
SINK_EXPLANATION = (
    "Weights must add up to 1, so a head with nothing to look for rests them on a token that is "
    "always there."
)
CLEAR_TEXT = Action[AttentionState](
    "examples",
    "Clear",
    lambda s, c: StateUpdate({"text": ""}, loss_message="Your text has been cleared."),
    lambda s, c: bool(s.text.strip()),
)


@dataclass(frozen=True, eq=False)
class AttentionInput:
    heads: AttentionScores
    validation_error: str = ""  # why an example replaced the user's text
    image: PatchImage | None = None  # its patches are the keys

    @classmethod
    def from_sample(cls, sample: Sample, part: str) -> AttentionInput:
        return cls(sample.get_heads(part), image=None if part == "decoder" else sample.image)

    @property
    def has_vectors(self) -> bool:
        return isinstance(self.heads, AttentionHeads)

    @property
    def vectors(self) -> AttentionHeads:
        """The queries, keys and values, which exist only if `has_vectors`."""
        assert isinstance(self.heads, AttentionHeads)
        return self.heads

    @property
    def query_text(self) -> TokenizedText:
        return self.heads.query_text or self.heads.text

    @cached_property
    def key_labels(self) -> list[str]:
        """The label of each key token."""
        return Words.from_tokens(self.heads.text).labels

    @cached_property
    def query_labels(self) -> list[str]:
        return (
            Words.from_tokens(self.query_text).labels if self.heads.query_text else self.key_labels
        )

    def get_query_index(self, state: AttentionState) -> int:
        """Return `state.query`, or the nearest word's index if that is out of range or hidden."""
        text, count = self.query_text, len(self.query_labels)
        min_index = int(not state.first and count > 1 and not self.heads.query_text)
        if state.query < count and state.special:
            return max(state.query, min_index)
        word_indices = [i for i, piece in enumerate(text.pieces) if piece.strip().isalnum()]
        if state.query >= count and word_indices:
            return max(word_indices[-1], min_index)
        margin = int(text.framed and count > 2)
        return min(max(state.query, margin, min_index), count - 1 - margin)

    def get_key_indices(
        self, state: AttentionState, head_index: tuple[int, int] | None = None
    ) -> NDArray[np.intp]:
        """Return the keys that the query may attend to in `head_index`, or the selected head."""
        layer, head = head_index or (state.layer, state.head)
        return np.flatnonzero(self.heads.visibility_mask[layer, head, self.get_query_index(state)])

    def get_attended_labels(self, state: AttentionState) -> list[str]:
        return [self.key_labels[key] for key in self.get_key_indices(state)]


def drop_first_token(words: Words) -> Words:
    """Return `words` without the text's first token, unless that is the only token."""
    if words.starts[0] > 0 or words.stop < 2:
        return words
    if words.find_group(1) == 0:  # the first word has more than one token
        return replace(words, starts=np.maximum(words.starts, 1))
    return replace(words, labels=words.labels[1:], starts=words.starts[1:])


def renormalize_without_first(weights: Floats) -> Floats:
    """Zero each row's first weight and rescale the others to sum to 1, unless they are all 0."""
    totals = weights[..., 1:].sum(axis=-1, keepdims=True)
    result = np.zeros_like(weights)
    np.divide(weights[..., 1:], totals, out=result[..., 1:], where=totals > 0)
    return result


def format_validation_error(error: ValueError) -> str:
    return f"Your text was not read: {error}. An example is shown meanwhile."


def is_input_available(state: AttentionState) -> bool:
    shipped = (state.model, state.example) in examples.HEAD_FILES
    return not state.has_listed_model or shipped or state.selected_model.is_downloaded


def _iter_forward_pass(model: Transformer, text: str) -> Iterator[float | AttentionHeads]:
    """Yield the fraction of layers done, then the heads without the data that a rerun needs."""
    run = yield from model.iter_run(text)
    yield AttentionHeads(run.text, run.queries, run.keys, run.values, run.causal)


def load_input(state: AttentionState, context: Context, slot: str = "") -> AttentionInput:
    """Return the cached input. The model runs once per text, whatever the β, head and query.

    Each `slot` has its own cache entries.
    """
    if state.has_fixed_input:
        sample = (
            examples.load_photo_sample()
            if state.has_example_photo
            else user_arrays.load_user_attention(context).first
        )
        return context.cache.get_or_compute(
            "attention/reading",
            (sample, state.part),
            lambda: AttentionInput.from_sample(sample, state.part),
        )
    model, user_text = state.selected_model, state.text.strip()
    user_model = user_arrays.load_user_attention(context) if state.has_user_input else None
    source = (user_model, state.part) if user_model else model.name

    def run_model(text: str) -> AttentionScores:
        if user_model and user_model.read_text:
            context.progress.report_status(f"Running {user_model.name}")
            return user_model.read_text(text).get_heads(state.part)
        # A resumable job, so that a settings change does not restart the run of a long text.
        transformer = model.load_transformer(context.progress.report_status)
        job = context.cache.resume_job(
            f"attention/{slot}run",
            (transformer, text),
            lambda: _iter_forward_pass(transformer, text),
        )
        for step in job:
            if isinstance(step, float):
                context.progress.report_status(f"Running {model.name}", step)
        assert isinstance(step, AttentionHeads)
        return step

    def load_example() -> AttentionScores:
        if (source, state.example) in examples.HEAD_FILES:
            return examples.load_heads(state.example, model.name)
        return run_model(examples.TEXTS[state.example])

    def load_user_text() -> AttentionInput | str:
        try:
            return AttentionInput(run_model(user_text))
        except UserInputError as error:
            if not context.host.is_interactive:
                raise
            return format_validation_error(error)

    # The user's text and the example are cached separately, because opening another view may change
    # the example while the text stays the same.
    key = source, user_text, bool(user_text) and not user_model and model.is_downloaded
    outcome = context.cache.get_or_compute(
        f"attention/{slot}reading", key, lambda: load_user_text() if user_text else ""
    )
    if isinstance(outcome, AttentionInput):
        return outcome
    return context.cache.get_or_compute(
        f"attention/{slot}example",
        (source, state.example, outcome),
        lambda: AttentionInput(load_example(), outcome),
    )


def is_default_selection(context: Context, default_panes: Collection[str]) -> bool:
    return context.panes is not None and {*context.panes} == {*default_panes}


def iter_input_results(
    state: AttentionState,
    context: Context,
    compute_results: Callable[[AttentionInput], Iterator[Result]],
    panes: Collection[str],
    default_panes: Collection[str],
) -> Iterator[Result]:
    """Yield from `compute_results(inputs)`, or hide `panes` if no input is available."""

    def iter_results() -> Iterator[Result]:
        if not is_input_available(state):
            yield create_missing_model_result(
                state.model,
                state.selected_model.get_download_instructions(context.host),
                context,
                panes,
            )
            return
        inputs = load_input(state, context)
        for result in compute_results(inputs):
            errors = [inputs.validation_error] if inputs.validation_error else []
            yield replace(result, notices=[*errors, *result.notices])

    has_text, results = bool(state.text.strip()), iter_results()
    description = (
        user_arrays.load_user_attention(context).description if state.has_user_input else ""
    )
    hidden_panes = ["shape"] * (not description) + ["example"] * has_text
    # Without Details, the choice appears for the visitor's own input, which may need another model.
    if is_default_selection(context, default_panes) and not (has_text or state.has_user_input):
        hidden_panes.append("model")
    if not state.has_listed_model:
        hidden_panes += TEXT_PANES if state.has_fixed_input else DOWNLOAD_PANES
    else:
        # The input stays visible for a text from a URL, so that the user can clear it.
        if not (has_text or is_model_available(state.selected_model, context)):
            hidden_panes.append("input")
        results = add_download_status(state.selected_model, context, iter_results, has_text)
    tables = {"shape": {"text": [description]}} if description else {}
    return (
        replace(result, tables={**result.tables, **tables}, hidden=[*result.hidden, *hidden_panes])
        for result in results
    )


def create_missing_model_result(
    model_name: str, instructions: str, context: Context, panes: Collection[str]
) -> Result:
    message = f"This needs {model_name}, which has not been downloaded. {instructions}"
    if not context.host.is_interactive:
        raise UserInputError(message)
    return Result(message, hidden=panes)


def _get_selected_model(state: AttentionState) -> Model:
    return state.selected_model


def build_text_panes(builder: FigureBuilder) -> tuple[Node, Node, Node]:
    """Build the text input, the model selector and the download panes."""
    text_input, example = (
        builder.create_controls("input", "text", CLEAR_TEXT),
        builder.create_controls("example", "example"),
    )
    text = builder.create_row(text_input, example, builder.create_note("shape"), weights=[3, 2, 3])
    return (
        text,
        builder.create_controls("model", "model", "part", user_arrays.REMOVE_ARRAYS),
        build_download_panes(builder, _get_selected_model),
    )


def is_self_attention(state: AttentionState, context: Context) -> bool:
    """Return False for cross-attention, where the words shown are keys and cannot be selected."""
    return not (state.has_user_input and load_input(state, context).heads.query_text)


def select_head(state: AttentionState, context: Context, event: PointerEvent) -> StateUpdate:
    """Select the tapped head on a map with heads on the x axis and layers on the y axis."""
    model_shape = get_model_shape(state, context)
    layer = min(max(round(event.y), 0), model_shape.layers - 1)
    return StateUpdate({"layer": layer, "head": min(max(round(event.x), 0), model_shape.heads - 1)})


def pack_head(state: AttentionState, context: Context) -> dict[str, object]:
    inputs = load_input(state, context)
    query, key_indices, head_index = (
        inputs.get_query_index(state),
        inputs.get_key_indices(state),
        (state.layer, state.head),
    )
    weights = gibbs_weights(inputs.heads.scores(*head_index)[query, key_indices], state.beta)
    name = user_arrays.get_stored_name(context) if state.has_user_input else state.model
    return {
        "keys": inputs.vectors.keys[head_index][key_indices],
        "values": inputs.vectors.values[head_index][key_indices],
        "query": inputs.vectors.queries[head_index][query],
        "beta": state.beta,
        "weights": weights,
        "names": inputs.get_attended_labels(state),
        "query_name": inputs.query_labels[query],
        "selected": weights.argmax(),
        "title": f"{name}, layer {state.layer}, head {state.head}",
    }


def _has_head(state: AttentionState, context: Context) -> bool:
    if state.source == "memories" or not is_input_available(state):
        return False
    if not state.has_user_input:
        return True
    inputs = load_input(state, context)
    return inputs.has_vectors and inputs.get_key_indices(state).size > 0


def _has_plane(state: AttentionState, context: Context) -> bool:
    """Return whether the query's direction and one other span a plane for the landscape."""
    if not (_has_head(state, context) and state.has_user_input):
        return _has_head(state, context)
    inputs = load_input(state, context)
    query = inputs.vectors.queries[state.layer, state.head, inputs.get_query_index(state)]
    return len(query) > 1 and bool(query.any())


def _get_link_settings(state: AttentionState, context: Context) -> dict[str, str]:
    """Return settings that reproduce only the head, on the text that was actually processed."""
    is_text_unused = state.has_fixed_input or load_input(state, context).validation_error
    return {"source": "text", "text": "" if is_text_unused else state.text}


def _get_user_entries(state: AttentionState, context: Context) -> list[str]:
    return [ARRAYS_ENTRY] if state.has_user_input else []


BRIDGES = [
    Bridge(
        tab_id,
        "head",
        label,
        "approximate",
        pack_head,
        is_visible,
        _get_link_settings,
        _get_user_entries,
    )
    for tab_id, label, is_visible in (
        ("hopfield", "Open as a Hopfield memory", _has_plane),
        ("kernel", "Open as a regression", _has_head),
    )
]
