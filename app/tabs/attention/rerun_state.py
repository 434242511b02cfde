"""The settings of the Predict view."""

import math
from typing import Any

import numpy as np

from gibbslab.core.attention.checkpoint import KNOWN_MODELS

from ...datasets import examples, head_scans, models, predictions
from ...view_api import Choice, Context, DataRequirement, Flag, Numbers, Text
from .model_download import is_model_available
from .sampling import TEMPERATURES, SamplingTemperature
from .state import (
    AttentionState,
    create_example_parameter,
    create_head_beta_parameter,
    create_index_parameter,
)

ABLATION_ENTRY = "attention/ablation"
_SCOPE_LABELS = {
    "induction": "Induction heads",
    "all": "All heads",
    "layer": "A layer",
    "head": "A head",
}
_TASK_LABELS = {
    "predict": "Predict a text",
    "scan": "Scan heads on this text",
    "ioi": "Scan heads: who gets the drink?",
    "python": "Your ablation",
}


class HeadSet(Numbers):
    """The layer and the head of each member. A program may also pass a list of pairs."""

    def validate_value(self, value: Any) -> tuple[float, ...]:
        is_nested = isinstance(value, list | tuple | np.ndarray) and all(
            np.shape(v) == (2,) for v in value
        )
        return super().validate_value(np.ravel(value).tolist() if is_nested else value)


def _is_prediction(state: RerunState) -> bool:
    return state.task == "predict"


def get_trained_lm_beta(state: RerunState, context: Context) -> float:
    """The β of a program's own model is relative to the trained one."""
    return 1.0 if state.task == "python" else state.scan_model.shape.trained_beta


def get_model_options(state: RerunState, context: Context) -> dict[str, str]:
    """Return the causal models. `state.lm` is listed even if unavailable, to report that."""
    return {
        name: name
        for name, model in models.REGISTRY.items()
        if model.shape.causal
        and (name in (examples.LANGUAGE_MODEL, state.lm) or is_model_available(model, context))
    }


def _get_scope_options(state: RerunState, context: Context) -> dict[str, str]:
    if is_model_available(state.language_model, context):
        return _SCOPE_LABELS
    return {
        k: v for k, v in _SCOPE_LABELS.items() if k in (*predictions.RECORDED_SCOPES, state.scope)
    }


class RerunState(AttentionState):
    task = Choice(
        "predict",
        "Experiment",
        _TASK_LABELS,
        requirements={
            "python": DataRequirement(
                ABLATION_ENTRY, "a result of ablate_heads", "Pass yours to gibbslab.show."
            )
        },
    )
    prompt = create_example_parameter("water", examples.PROMPTS)
    lm = Choice(examples.LANGUAGE_MODEL, "Model", None, get_options=get_model_options)
    lm_beta = create_head_beta_parameter(1 / 8, get_trained_lm_beta)
    scope = Choice(
        "all",
        "Change β in",
        _SCOPE_LABELS,
        get_options=_get_scope_options,
        is_visible=_is_prediction,
    )
    lm_layer = create_index_parameter(
        0,
        "Layer",
        lambda s, c: s.language_model.shape.layers,
        lambda s: _is_prediction(s) and s.scope in ("layer", "head"),
    )
    lm_head = create_index_parameter(
        0,
        "Head",
        lambda s, c: s.language_model.shape.heads,
        lambda s: _is_prediction(s) and s.scope == "head",
    )
    sampling_temperature = SamplingTemperature(
        1.0,
        "Sampling temperature",
        0,
        math.inf,
        stops=TEMPERATURES[::-1],
        slider=(TEMPERATURES[-2], TEMPERATURES[1]),
        log=True,
        has_infinite_ends=True,
        colour="entropy",
        is_visible=_is_prediction,
    )
    correct = Text("", "Right next word", max_length=100, hint="Optional")
    incorrect = Text("", "Wrong next word", max_length=100, hint="Optional")
    selected = HeadSet([], "Selected heads", 0, 255, count=(0, 2048), group=2)
    automatic = Flag(True, "Select the heads that matter most")

    @property
    def scan_model(self) -> models.Model:
        """The model that the open experiment needs. A static site may not include it."""
        if self.task != "ioi":
            return self.language_model
        name = head_scans.IOI_MODEL
        return models.REGISTRY.get(name) or models.BundledModel(name, "", KNOWN_MODELS[name].shape)

    @property
    def language_model(self) -> models.Model:
        """The model that is rerun."""
        return models.REGISTRY.get(self.lm, models.REGISTRY[examples.LANGUAGE_MODEL])
