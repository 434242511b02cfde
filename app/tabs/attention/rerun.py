"""The Predict view: a language model's output against β. No other view reruns the model per β."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ...datasets import examples, models, predictions
from ...datasets.examples import GAINS
from ...datasets.predictions import CANDIDATE_COUNT, Rerunner, Sweep, Task, create_tasks
from ...view_api import (
    Action,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    View,
    format_count,
)
from .attention_input import (
    CLEAR_TEXT,
    TEXT_PANES,
    create_missing_model_result,
    format_validation_error,
    is_default_selection,
    load_input,
)
from .evidence import SelectedHead
from .head_scan import CLEAR_HEADS, iter_scan_results, toggle_head
from .marks import GAIN_LABEL, map_gain_to_x
from .model_download import (
    DOWNLOAD_PANES,
    add_download_status,
    build_download_panes,
    is_model_available,
)
from .rerun_results import build_sweep_result
from .rerun_state import RerunState, get_model_options, get_trained_lm_beta
from .sampling import build_sampling_plot
from .scan_results import SCAN_PANES, build_scan_plots
from .state import (
    create_beta_coupling,
)

_PANES = ("melt", "continuation", "which", "words", "guess", "trained", "loss", "sampling")
_YIELD_INTERVAL_SECONDS = 0.05
MAX_CONTROL_SWEEP_TOKENS = 64  # above this, control sets run only at the selected β


def _open_with_current_head(state: RerunState, context: Context) -> StateUpdate:
    """Open Predict on the selected induction head if the model can run, else on all of them."""
    head_index = state.layer, state.head
    head = SelectedHead.from_input(
        load_input(state, context),
        head_index,
        state.selected_model.shape.trained_beta,
        context.cache,
    )
    scope = (
        "head" if head.role == "induction" and state.selected_model.is_downloaded else "induction"
    )
    settings = {
        "task": "predict",
        "lm": state.model,
        "scope": scope,
        "lm_layer": state.layer,
        "lm_head": state.head,
    }
    return StateUpdate(settings, view="rerun")


OPEN_PREDICT = Action[Any](  # shown in the Heads view
    "melt",
    "See a skill melt →",
    _open_with_current_head,
    is_visible=lambda state, context: state.has_listed_model and state.selected_model.shape.causal,
)


def _get_language_model(state: RerunState) -> models.Model:
    return state.scan_model


def _set_beta(state: RerunState, context: Context, event: PointerEvent) -> StateUpdate:
    gain = min(GAINS, key=lambda gain: abs(map_gain_to_x(gain) - event.x))
    return StateUpdate({"lm_beta": gain * get_trained_lm_beta(state, context)})


def _build_candidates_plot(
    builder: FigureBuilder, name: str, title: str, colour: str, description: str
) -> Node:
    y_span = (CANDIDATE_COUNT - 0.5, -0.5)
    plot = builder.create_plot(
        name,
        title,
        x="",
        y="",
        x_span=(0, 1.18),
        y_span=y_span,
        aspect=1.6,
        description=description,
    )
    plot.add_boxes(name, colour, left=0, right="@probability")
    plot.add_labels(name, "muted", "center_left", x="@probability")
    return plot


def _build_probability_plot(builder: FigureBuilder) -> Node:
    plot = builder.create_plot(
        "melt",
        x=f"hot  ←  {GAIN_LABEL}  →  cold",
        y="probability",
        y_span=(-0.05, 1.05),
        aspect=1.3,
    )
    plot.add_rules("as_trained", "x")
    plot.add_lines("other_lines", "muted", scale=0.4, line_alpha=0.4)
    plot.add_dots("others", "muted", scale=0.7, fill_alpha=0.6)
    plot.add_line("sweep_line", "entropy", y="@probability")
    plot.add_dots("sweep", "entropy", y="@probability")
    plot.add_dots("now", "entropy", y="@probability", scale=2.2, line_color="paper")
    plot.add_legend_entry("induction heads", "entropy", "dot", required_table="others")
    plot.add_legend_entry(
        f"{predictions.CONTROL_SET_COUNT} random sets of as many others", "muted", "dot", "others"
    )
    plot.on_tap("Set β", _set_beta, follow=True)
    return plot


def _build_loss_plot(builder: FigureBuilder) -> Node:
    plot = builder.create_plot(
        "loss",
        x=GAIN_LABEL,
        y="nats per token",
        aspect=1.8,
        description="Each dot is the loss in one run. Lower is better.",
    )
    plot.add_rules("as_trained", "x")
    plot.add_line("sweep_line", "ink", scale=0.5)
    plot.add_dots("sweep", "ink")
    plot.add_dots("now", "entropy", scale=2, line_color="paper")
    plot.on_tap("Set β", _set_beta, follow=True)
    return plot


def build_figure(builder: FigureBuilder) -> Node:
    words = builder.create_words(
        "words", "The text, with the chance that the model gave each token", fit=True
    )
    continuation = builder.create_table(
        "continuation", fit=True, lead=True, description="It always takes the likeliest token."
    )
    return builder.create_column(
        builder.create_row(
            builder.create_controls("input", "text", CLEAR_TEXT),
            builder.create_controls("example", "prompt"),
            builder.create_controls("answers", "correct", "incorrect"),
            builder.create_controls("model", "lm"),
            weights=[2.2, 1.1, 1.8, 1.05],
        ),
        build_download_panes(builder, _get_language_model),
        builder.create_row(
            builder.create_column(continuation, words, builder.create_note("which")),
            builder.create_column(
                _build_probability_plot(builder), _build_loss_plot(builder), weights=[1.25, 1]
            ),
            builder.create_column(
                _build_candidates_plot(
                    builder, "guess", "", "weight", "Each bar is a token that could come next."
                ),
                _build_candidates_plot(
                    builder,
                    "trained",
                    "Next token, as trained",
                    "muted",
                    "The same, with β left alone.",
                ),
            ),
            build_sampling_plot(builder),
            *build_scan_plots(builder, toggle_head, _set_beta),
            weights=[1.25, 1.5, 0.9, 1.15, 1, 1.1],
        ),
    )


def _get_gain(state: RerunState, context: Context) -> float:
    """Return β / trained β, snapped to a nearly equal value in GAINS because URLs round β."""
    gain = state.lm_beta / get_trained_lm_beta(state, context)
    return next(
        (sweep_gain for sweep_gain in GAINS if math.isclose(gain, sweep_gain, rel_tol=1e-5)), gain
    )


def _describe_scope(state: RerunState, sweep: Sweep) -> str:
    return {
        "induction": format_count(len(sweep.heads), "induction head"),
        "all": "every head",
        "layer": f"layer {state.lm_layer}",
        "head": f"head {state.lm_head} of layer {state.lm_layer}",
    }[state.scope]


def _plan_tasks(sweep: Sweep, requested_gain: float, context: Context) -> list[Task]:
    """Return the runs that the visible panes need, in priority order."""
    with_controls = context.is_pane_visible("melt", "continuation")
    tasks = [*create_tasks(sweep, requested_gain, True, with_controls), *map(Task, GAINS)]
    if context.is_pane_visible("melt") and len(sweep.words) <= MAX_CONTROL_SWEEP_TOKENS:
        tasks += [task for gain in GAINS for task in create_tasks(sweep, gain, False)[1:]]
    return tasks


def _iter_results(state: RerunState, context: Context, user_text: str) -> Iterator[Result]:
    """Yield the nearest completed run, then updated results as further runs complete."""
    model, text, requested_gain = (
        state.language_model,
        user_text or examples.PROMPTS[state.prompt],
        _get_gain(state, context),
    )
    is_recorded = (
        model.name == examples.LANGUAGE_MODEL
        and not user_text
        and state.scope in predictions.RECORDED_SCOPES
    )
    if not (is_recorded or model.is_downloaded):
        yield create_missing_model_result(
            model.name, model.get_download_instructions(context.host), context, _PANES
        )
        return

    def create_sweep() -> Sweep:
        if is_recorded:
            return predictions.load_recorded_sweep(state.prompt, state.scope)
        transformer = model.load_transformer(context.progress.report_status)
        return Sweep.from_scope(transformer, state.scope, state.lm_layer, state.lm_head)

    def build_result() -> Result:
        return build_sweep_result(
            sweep,
            requested_gain,
            model,
            text,
            _describe_scope(state, sweep),
            is_recorded,
            state.sampling_temperature,
        )

    key = model.name, text, is_recorded, state.scope, state.lm_layer, state.lm_head
    sweep = context.cache.get_or_compute("attention/runs", key, create_sweep)
    runner = context.cache.get_or_compute(
        "attention/trained", key[:2], lambda: Rerunner(model.load_transformer, text)
    )
    if 1.0 not in sweep.continuations:
        for progress in runner.run_task(Task(1.0, has_continuation=True), sweep):
            context.progress.report_status(f"Running {model.name}", progress)
    tasks = _plan_tasks(sweep, requested_gain, context) if model.is_downloaded else []
    tasks = [task for task in dict.fromkeys(tasks) if not task.is_done(sweep)]
    next_yield_time = 0.0
    for index, task in enumerate(tasks):
        partial_result = None
        for _ in (
            () if task.is_done(sweep) else _prepend_zero_progress(runner.run_task(task, sweep))
        ):
            if time.monotonic() >= next_yield_time:
                partial_result = partial_result or replace(
                    build_result(), progress=(index + 1) / (len(tasks) + 1)
                )
                yield partial_result
                next_yield_time = time.monotonic() + _YIELD_INTERVAL_SECONDS
    yield build_result()


def _prepend_zero_progress(steps: Iterator[float]) -> Iterator[float]:
    """Yield 0 before `steps`, so that a result is displayed while the model loads."""
    yield 0.0
    yield from steps


def _iter_scan(state: RerunState, context: Context) -> Iterator[Result]:
    model, is_own_text = state.scan_model, state.task == "scan"

    def iter_results() -> Iterator[Result]:
        if is_own_text and not model.is_downloaded:
            instructions = model.get_download_instructions(context.host)
            yield create_missing_model_result(model.name, instructions, context, SCAN_PANES)
        else:
            yield from iter_scan_results(state, context, _get_gain(state, context))

    hidden_panes = [*_PANES, *["example"] * bool(state.text.strip())]
    hidden_panes += [] if is_own_text else ["input", "example", "answers"]
    hidden_panes += ["model"] * (not is_own_text or len(get_model_options(state, context)) == 1)
    if state.task == "python":
        results, hidden_panes = iter_results(), [*hidden_panes, *DOWNLOAD_PANES]
    else:
        is_required = is_own_text or bool(state.selected)
        results = add_download_status(
            model, context, iter_results, is_required, "Another set of heads"
        )
    return (replace(result, hidden=[*result.hidden, *hidden_panes]) for result in results)


def compute_result(state: RerunState, context: Context) -> Iterator[Result]:
    return (_iter_prediction if state.task == "predict" else _iter_scan)(state, context)


def _iter_prediction(state: RerunState, context: Context) -> Iterator[Result]:
    user_text, model = state.text.strip(), state.language_model

    def iter_results() -> Iterator[Result]:
        try:
            if user_text and not model.is_downloaded and context.host.is_interactive:
                raise UserInputError(f"{model.name} has not been downloaded")
            yield from _iter_results(state, context, user_text)
        except UserInputError as error:
            if not (user_text and context.host.is_interactive):
                raise
            for result in _iter_results(state, context, ""):
                summary = f"This is an example, not your text. {result.summary}"
                example = replace(result, summary=summary, notices=[format_validation_error(error)])
                yield example if result.tables else result

    # The input stays visible for a text from a URL or another view, so that the user can clear it.
    unused_panes = (
        ["example"] if user_text else [] if is_model_available(model, context) else ["input"]
    )
    is_model_hidden = not user_text and is_default_selection(context, _DEFAULT_PANES)
    unused_panes += ["model"] * (is_model_hidden or len(get_model_options(state, context)) == 1)
    unused_panes += [*SCAN_PANES, "answers"]
    for result in add_download_status(model, context, iter_results, is_required=bool(user_text)):
        yield replace(result, hidden=[*result.hidden, *unused_panes])


_DEFAULT_PANES = (
    "melt",
    "continuation",
    "words",
    *SCAN_PANES,
    *TEXT_PANES,
    "answers",
    "model",
)
VIEW = View[RerunState](
    "rerun",
    "Predict",
    "Heat a few heads of a language model: which skill melts?",
    compute_result,
    build_figure,
    slider="lm_beta",
    controls=[
        "lm_beta",
        "scope",
        CLEAR_HEADS,
        "task",
        InDetails("sampling_temperature", "lm_layer", "lm_head"),
        Implicit("selected", "automatic"),
    ],
    state=RerunState,
    default_panes=_DEFAULT_PANES,
    initial_settings={"prompt": "password", "scope": "induction", "lm_beta": 0.0},
    get_sweep_values=lambda state, context: [
        gain * get_trained_lm_beta(state, context) for gain in GAINS
    ],
    coupling=create_beta_coupling("lm_beta", get_trained_lm_beta, "lm"),
)
