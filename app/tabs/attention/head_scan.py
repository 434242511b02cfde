"""Predict's scan: a metric with each head heated in turn, and against β in a selected set."""

import time
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gibbslab.core import HeadAblation, LogitDifference
from gibbslab.core.attention.checkpoint import KNOWN_MODELS
from gibbslab.core.attention.head_ablation import (
    BASELINE,
    BETA_RATIOS,
    CONTROL_SET_COUNT,
    HeadExperiment,
    Intervention,
    create_intervention,
)
from gibbslab.core.attention.head_selection import Head, sample_control_sets
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...datasets import examples, head_scans
from ...view_api import Action, ArrayInput, Context, PointerEvent, Result, StateUpdate
from .rerun_state import ABLATION_ENTRY, RerunState
from .scan_results import ScanSummary, build_scan_result

AUTOMATIC_HEAD_COUNT = 4
_YIELD_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class Scan:
    """`results` grows as interventions are measured. Without the model there is no experiment."""

    summary: ScanSummary
    shape: tuple[int, int]
    results: Mapping[Intervention, float]
    get_experiment: Callable[[], HeadExperiment] | None

    def get_values(self) -> Floats:
        """Return the metric with each head changed, or NaN if it is not measured yet."""
        interventions = self.list_single_heads()
        return np.reshape([self.results.get(key, np.nan) for key in interventions], self.shape)

    def list_single_heads(self) -> list[Intervention]:
        heads = [divmod(index, self.shape[1]) for index in range(self.shape[0] * self.shape[1])]
        return [create_intervention([head], self.summary.beta_ratio) for head in heads]


def _get_ioi_scan(state: RerunState, context: Context) -> Scan:
    model, shape = state.scan_model, KNOWN_MODELS[head_scans.IOI_MODEL].shape
    measured = context.cache.get_or_compute(
        "attention/ioi results", None, dict[Intervention, float]
    )

    def create_experiment() -> HeadExperiment:
        experiment = head_scans.create_ioi_experiment(
            model.load_transformer(context.progress.report_status)
        )
        experiment.results = measured
        return experiment

    def get_experiment() -> HeadExperiment:
        return context.cache.get_or_compute("attention/ioi", id(measured), create_experiment)

    subject = (
        f"On {len(head_scans.IOI_PROMPTS)} sentences such as “{head_scans.IOI_PROMPTS[0]}”, "
        f"{model.name} should prefer the name that is not repeated."
    )
    return Scan(
        ScanSummary(subject, "logit difference", 0.0, is_recorded=True),
        (shape.layers, shape.heads),
        ChainMap(measured, head_scans.load_ioi_recording()),
        get_experiment if model.is_downloaded else None,
    )


def _get_text_scan(state: RerunState, context: Context) -> Scan:
    lines = (state.text.strip() or examples.PROMPTS[state.prompt]).splitlines()
    prompts = [line.strip() for line in lines if line.strip()]
    words, model = (state.correct.strip(), state.incorrect.strip()), state.scan_model
    metric = LogitDifference(*(f" {word}" for word in words)) if all(words) else "loss"
    experiment = context.cache.get_or_compute(
        "attention/experiment",
        (model.name, tuple(prompts), metric),
        lambda: HeadExperiment(
            model.load_transformer(context.progress.report_status), prompts, metric
        ),
    )
    subject = (
        f"It measures how much {model.name} prefers “{words[0]}” to “{words[1]}” next."
        if all(words)
        else f"The metric is {model.name}’s loss. Give two next words to measure their difference."
    )
    return _wrap_experiment(experiment, subject, 0.0)


def _wrap_experiment(experiment: HeadExperiment, subject: str, beta_ratio: float) -> Scan:
    summary = ScanSummary(subject, experiment.metric_name, beta_ratio)
    return Scan(summary, experiment.shape, experiment.results, lambda: experiment)


def get_scan(state: RerunState, context: Context) -> Scan:
    if state.task == "python":
        ablation = context.store.get_object(ABLATION_ENTRY)
        if ablation is None:
            raise UserInputError("this ablation exists only in the program that computed it")
        subject = f"The metric is a mean over your prompts ({ablation.experiment.prompt_count:,})."
        return _wrap_experiment(ablation.experiment, subject, ablation.beta_ratio)
    return (_get_ioi_scan if state.task == "ioi" else _get_text_scan)(state, context)


def get_selected_heads(state: RerunState, scan: Scan) -> list[Head]:
    """Return the visitor's heads or, until there are some, those that harm the metric most."""
    if state.selected or not state.automatic:
        pairs = np.reshape(state.selected, (-1, 2)).astype(int).tolist()
        return sorted({(a, b) for a, b in pairs if a < scan.shape[0] and b < scan.shape[1]})
    values = scan.get_values()
    if np.isnan(values).any():
        return []
    order = np.argsort(-values if scan.summary.metric_name == "loss" else values, None, "stable")
    count = min(AUTOMATIC_HEAD_COUNT, values.size // 2)
    return sorted(divmod(int(index), scan.shape[1]) for index in order[:count])


def list_sweep_interventions(head_sets: list[list[Head]]) -> list[Intervention]:
    return [create_intervention(heads, ratio) for heads in head_sets for ratio in BETA_RATIOS]


def toggle_head(state: RerunState, context: Context, event: PointerEvent) -> StateUpdate:
    scan = get_scan(state, context)
    layer, head = np.clip([round(event.y), round(event.x)], 0, np.subtract(scan.shape, 1)).tolist()
    heads = sorted({*get_selected_heads(state, scan)} ^ {(layer, head)})
    return StateUpdate({"selected": heads, "automatic": False})


def iter_scan_results(state: RerunState, context: Context, gain: float) -> Iterator[Result]:
    scan, next_yield_time = get_scan(state, context), 0.0

    def sample_head_sets() -> list[list[Head]]:
        return sample_control_sets(get_selected_heads(state, scan), scan.shape, CONTROL_SET_COUNT)

    def build_result() -> Result:
        head_sets = sample_head_sets()
        curves = [scan.results.get(key, np.nan) for key in list_sweep_interventions(head_sets)]
        return build_scan_result(
            scan.summary,
            scan.results[BASELINE],
            scan.get_values(),
            head_sets,
            np.reshape(curves, (len(head_sets), -1)),
            gain,
            can_run=scan.get_experiment is not None,
        )

    # The automatic selection, and therefore the sweep, depends on the finished map.
    for is_sweep in (False, True) if context.is_pane_visible("effect") else (False,):
        plan = (
            list_sweep_interventions(sample_head_sets()) if is_sweep else scan.list_single_heads()
        )
        for index, intervention in enumerate(plan):
            if scan.get_experiment and intervention not in scan.results:
                if time.monotonic() >= next_yield_time:
                    yield replace(build_result(), progress=index / len(plan))
                    next_yield_time = time.monotonic() + _YIELD_INTERVAL_SECONDS
                scan.get_experiment().measure_metric(intervention)
    yield build_result()


def _store_ablation(
    state: RerunState, context: Context, keywords: Mapping[str, Any]
) -> StateUpdate:
    ablation = keywords["ablation"]
    if not isinstance(ablation, HeadAblation):
        raise UserInputError(
            f"ablation must be a result of ablate_heads, not {type(ablation).__name__}"
        )
    return StateUpdate(
        {"task": "python", "lm_beta": ablation.beta_ratio},
        {ABLATION_ENTRY: context.store.add_object(ablation)},
    )


ABLATION_INPUT = ArrayInput[RerunState](("ablation",), "task", _store_ablation)
CLEAR_HEADS = Action[RerunState](
    "clear_heads",
    "Select none",
    lambda s, c: StateUpdate({"selected": [], "automatic": False}),
    is_visible=lambda s, c: s.task != "predict",
    is_enabled=lambda s, c: bool(s.selected) or s.automatic,
)
