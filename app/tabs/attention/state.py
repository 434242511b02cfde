"""The settings shared by the tab's views, and the reference β = 1/√d."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from gibbslab.core import MAX_TOKENS
from gibbslab.core.attention.config import ModelShape

from ...datasets import examples, models
from ...view_api import (
    Choice,
    Context,
    DataRequirement,
    Flag,
    Integer,
    Number,
    Span,
    State,
    TemperatureCoupling,
    Text,
    create_beta_parameter,
)

RULE_LABELS = {"softmax": "Softmax", "entmax15": "1.5-entmax", "sparsemax": "Sparsemax"}
_PART_LABELS = {"encoder": "Encoder", "decoder": "Decoder", "cross": "Cross"}
MEMORIES_ENTRY, RADIUS_ENTRY, ARRAYS_ENTRY = (
    "attention/memories",
    "attention/radius",
    "attention/arrays",
)


def get_model_shape(state: AttentionState, context: Context) -> ModelShape:
    """Return the shape of the selected model, or of the user's arrays if they are selected."""
    if state.has_example_photo:
        return examples.PHOTO_MODEL_SHAPE
    if not (state.has_user_input and ARRAYS_ENTRY in context.store):
        return state.selected_model.shape
    layers, heads, _, head_dimension = _get_user_shape(state, context)
    return ModelShape(layers, heads, head_dimension, causal=False)


def _get_user_shape(state: AttentionState, context: Context) -> tuple[int, ...]:
    """Return (layers, heads, queries, d). Without vectors d is 1, so the trained β is 1."""
    if data := context.store.get_object(ARRAYS_ENTRY):
        heads = data.first.get_heads(state.part)
        return *heads.shape[:3], round(heads.trained_beta**-2)
    entry = context.store[ARRAYS_ENTRY]
    return entry["queries"].shape if "queries" in entry else (*entry["attentions"].shape[:3], 1)


def get_trained_beta(state: AttentionState, context: Context) -> float:
    return get_model_shape(state, context).trained_beta


def get_sweep_values(state: AttentionState, context: Context) -> list[float]:
    return [gain * get_trained_beta(state, context) for gain in examples.GAINS]


def create_head_beta_parameter[S: State](
    default: float, get_beta: Callable[[S, Context], float]
) -> Number:
    return create_beta_parameter(
        default,
        slider=lambda s, c: (get_beta(s, c) / 32, get_beta(s, c) * 32),
        marks=lambda s, c: {"all equal": 0, "as trained": get_beta(s, c), "one winner": math.inf},
    )


def create_beta_coupling[S: State](
    key: str, get_beta: Callable[[S, Context], float], *data_keys: str
) -> TemperatureCoupling[S]:
    description = "the value that the model was trained with: 1/√d, for queries of d numbers"
    return TemperatureCoupling(key, get_beta, r"\beta\sqrt{d}", description, data_keys=data_keys)


def create_index_parameter(
    default: int,
    label: str,
    get_count: Callable[[Any, Context], int],
    is_visible: Callable[[Any], bool],
) -> Integer:
    """Create a layer or head index parameter, limited to the range 0 to `get_count(...) - 1`."""
    return Integer(
        default,
        label,
        0,
        255,
        get_bounds=lambda s, c: (0, get_count(s, c) - 1),
        is_visible=is_visible,
    )


def create_example_parameter(
    default: str,
    texts: dict[str, str],
    label: str = "Example text",
    is_visible: Callable[[Any], bool] = lambda s: not s.text.strip(),
) -> Choice:
    labels = {name: " ".join(text.split()[:4]).rstrip(",.") + "…" for name, text in texts.items()}
    for name, text in texts.items():
        if [*labels.values()].count(labels[name]) > 1 and name != next(iter(texts)):
            labels[name] = "…" + " ".join(text.split()[-4:])
    return Choice(default, label, labels, is_visible=is_visible)


def _get_model_options(state: AttentionState, context: Context) -> dict[str, str]:
    data = context.store.get_object(ARRAYS_ENTRY)
    user_key = models.USER_MODEL if data and data.read_text else models.USER_ARRAYS
    return {name: name for name in models.REGISTRY} | {
        examples.PHOTO_MODEL: f"{examples.PHOTO_MODEL} (a photo)",
        user_key: str(context.store.get(ARRAYS_ENTRY, {}).get("name")),
    }


def _get_part_options(state: AttentionState, context: Context) -> dict[str, str]:
    data = context.store.get_object(ARRAYS_ENTRY) if state.has_user_input else None
    return (
        _PART_LABELS if data and len(data.first.parts) > 1 else {"encoder": _PART_LABELS["encoder"]}
    )


def _get_query_range(state: AttentionState, context: Context) -> Span:
    if state.has_user_arrays:
        return 0, _get_user_shape(state, context)[2] - 1
    return 0, examples.PHOTO_TOKEN_COUNT - 1 if state.has_example_photo else MAX_TOKENS - 1


def _is_head_shown(state: AttentionState) -> bool:
    return state.source != "memories"


class AttentionState(State):
    source = Choice(
        "text",
        "What the heatmap shows",
        {"text": "A text", "memories": "Hopfield memories", "radius": "An SDM radius"},
        requirements={
            "memories": DataRequirement(
                MEMORIES_ENTRY,
                "pictures from the Hopfield tab",
                "Send yours with “Open in Attention”.",
            ),
            "radius": DataRequirement(
                RADIUS_ENTRY, "a radius from the SDM tab", "Send one from its view Overlap."
            ),
        },
    )
    text = Text("", "Your own text")
    example = create_example_parameter("animal", examples.TEXTS)
    model = Choice(
        models.DEFAULT_MODEL,
        "Model",
        None,
        get_options=_get_model_options,
        requirements={
            models.USER_ARRAYS: DataRequirement(
                ARRAYS_ENTRY,
                "a set of queries and keys",
                "Load their file with “Open arrays”, under More.",
            ),
            models.USER_MODEL: DataRequirement(
                ARRAYS_ENTRY, "a model of its own", "Pass yours to gibbslab.show."
            ),
        },
    )
    part = Choice("encoder", "Attention of", _PART_LABELS, get_options=_get_part_options)
    layer = create_index_parameter(
        3, "Layer", lambda s, c: get_model_shape(s, c).layers, _is_head_shown
    )
    head = create_index_parameter(
        1, "Head", lambda s, c: get_model_shape(s, c).heads, _is_head_shown
    )
    query = Integer(  # an index past the end selects the last word
        10,
        "Token that looks (the query)",
        0,
        4 * MAX_TOKENS,
        slider=_get_query_range,
        is_visible=lambda s: s.has_fixed_input and _is_head_shown(s),
    )
    beta = create_head_beta_parameter(1 / math.sqrt(32), get_trained_beta)
    rule = Choice("softmax", "Rule for the weights", RULE_LABELS)
    special = Flag(
        True, "Show the start and end markers", is_visible=lambda s: not s.has_fixed_input
    )
    first = Flag(True, "Show the first token", is_visible=_is_head_shown)

    def get_dependent_updates(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Keep the model and example a precomputed pair if the model is not downloaded."""
        if changes.get("model") == examples.PHOTO_MODEL:
            return {
                key: value for key, value in examples.PHOTO_SELECTION.items() if key not in changes
            }
        pair = changes.get("model", self.model), changes.get("example", self.example)
        requested_model = models.REGISTRY.get(pair[0]) if isinstance(pair[0], str) else None
        if (
            not requested_model
            or self.text.strip()
            or pair in [*examples.HEAD_FILES]
            or requested_model.is_downloaded
        ):
            return {}
        if "model" in changes:
            example_names = [
                name for model, name in examples.HEAD_FILES if model == requested_model.name
            ]
            return {"example": example_names[0]} if example_names else {}
        return {"model": examples.MODEL} if "example" in changes else {}

    @property
    def has_user_arrays(self) -> bool:
        return self.model == models.USER_ARRAYS

    @property
    def has_user_input(self) -> bool:
        """Whether the heads come from the user's arrays or from a program's model object."""
        return self.model in (models.USER_ARRAYS, models.USER_MODEL)

    @property
    def has_example_photo(self) -> bool:
        return self.model == examples.PHOTO_MODEL

    @property
    def has_fixed_input(self) -> bool:
        """Whether there is no model to read another text."""
        return self.has_user_arrays or self.has_example_photo

    @property
    def has_listed_model(self) -> bool:
        return not (self.has_user_input or self.has_example_photo)

    @property
    def selected_model(self) -> models.Model:
        """The model whose heads are shown, or the default if `model` is not registered."""
        return models.REGISTRY.get(self.model, models.REGISTRY[models.DEFAULT_MODEL])


TEMPERATURE_COUPLING = create_beta_coupling("beta", get_trained_beta, "model", "source")
