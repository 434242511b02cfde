"""The Predict view's result, built from the completed runs of a sweep."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...datasets.examples import GAINS
from ...datasets.models import Model
from ...datasets.predictions import CONTROL_THRESHOLD, PredictionSummary, Sweep
from ...view_api import (
    Axis,
    Result,
    Table,
    format_count,
    format_latex,
    format_list,
    format_number,
    format_percent,
    truncate_middle,
)
from .marks import GAIN_AXIS, GAIN_X_LIMIT, MAX_LABEL_LENGTH, map_gain_to_x, merge_results
from .sampling import compute_sampling_result

_PROBABILITY_AXIS = Axis(ticks={0: "0", 0.25: "25%", 0.5: "50%", 0.75: "75%", 1: "100%"})


def _truncate_start(text: str, max_words: int, max_length: int) -> str:
    suffix = " ".join(text.split()[-max_words:])[-max_length:]
    return suffix if suffix == " ".join(text.split()) else f"…{suffix}"


def _create_word_table(words: list[str], prediction: PredictionSummary) -> Table:
    """Return the token table. Selecting the last token scrolls a long text to its end."""
    probabilities = np.exp(-np.array(prediction.surprises))
    return {
        "word": words,
        "weight": [0, *probabilities],
        "note": ["·", *map(format_percent, probabilities)],
        "selected": [False] * len(probabilities) + [True],
    }


def _create_bar_table(prediction: PredictionSummary) -> Table:
    rows = np.arange(len(prediction.tokens))
    return {
        "token": prediction.tokens,
        "probability": prediction.probabilities,
        "text": [format_percent(p) for p in prediction.probabilities],
        "y": rows,
        "top": rows - 0.38,
        "bottom": rows + 0.38,
    }


def _create_curve_tables(sweep: Sweep, gain: float) -> dict[str, Table]:
    gains = [g for g in GAINS if g in sweep.predictions]
    runs = [sweep.predictions[g] for g in gains]
    x = np.array([map_gain_to_x(g) for g in gains])
    losses, probabilities = np.array([[run.loss, run.kept] for run in runs]).T
    finite_mask, current_run = (
        np.abs(x) < GAIN_X_LIMIT,
        sweep.predictions[gain],
    )  # lines omit 0 and ∞
    return {
        "sweep": {"x": x, "y": losses, "g": gains, "probability": probabilities},
        "sweep_line": {
            "x": x[finite_mask],
            "y": losses[finite_mask],
            "probability": probabilities[finite_mask],
        },
        "now": {
            "x": [map_gain_to_x(gain)],
            "y": [current_run.loss],
            "probability": [current_run.kept],
        },
        "as_trained": {"x": [0]},
    }


def _create_control_tables(sweep: Sweep, gain: float) -> dict[str, Table]:
    gains = [g for g in sorted({gain, *GAINS}) if sweep.get_control_results(g)]
    if not gains:
        return {}
    probabilities = np.array([[p for p, _ in sweep.get_control_results(g)] for g in gains])
    x, count = np.array([map_gain_to_x(g) for g in gains]), len(sweep.controls)
    tables: dict[str, Table] = {
        "others": {
            "x": x.repeat(count),
            "y": probabilities.ravel(),
            "g": np.repeat(gains, count),
            "set": np.tile(np.arange(count), len(gains)),
        }
    }
    if set(GAINS) <= set(gains):
        finite_mask = np.abs(x) < GAIN_X_LIMIT
        tables["other_lines"] = {
            "xs": [x[finite_mask]] * count,
            "ys": list(probabilities[finite_mask].T),
        }
    return tables


def _create_continuation_table(
    sweep: Sweep, gain: float, beta: float, scope_label: str, text: str
) -> Table:
    def quote_continuation(continuation: str | None) -> str:
        if continuation is None:
            return "Not run yet"
        return (
            f"“{_truncate_start(text, 1, 15)}{continuation}”"
            if continuation
            else "Nothing; it ends the text"
        )

    rows: dict[str, str | None] = {"As trained": sweep.continuations[1.0]}
    rows[f"β = {format_number(beta)} in {scope_label}"] = sweep.continuations[gain]
    if sweep.controls:
        control_label = format_count(len(sweep.controls[0]), "other head")
        rows[f"β = {format_number(beta)} in {control_label}"] = sweep.control_continuations.get(
            gain
        )
    return {
        "The model": list(rows),
        "Goes on with": [quote_continuation(value) for value in rows.values()],
    }


def _compare_with_controls(
    sweep: Sweep, gain: float, model_name: str, change_label: str
) -> tuple[str, dict[str, Any]]:
    """Return a summary and numbers that compare the induction heads with the control sets."""
    baseline = sweep.predictions[1.0]
    token = baseline.tokens[0]
    prefix = (
        f"As trained, {model_name} gives “{token}” a chance of {format_percent(baseline.kept)}."
    )
    numbers: dict[str, Any] = {"induction_heads": len(sweep.heads)}
    if results := sweep.get_control_results(gain):
        probabilities = [p for p, _ in results]
        numbers |= {
            "others_least": min(probabilities),
            "others_median": float(np.median(probabilities)),
            "others_most": max(probabilities),
            "others_that_keep_it": sum(is_top for _, is_top in results),
        }
    if gain == 1:
        return f"{prefix} A lower β heats the chosen heads.", numbers
    summary = f"{prefix} With {change_label}, it is {format_percent(sweep.predictions[gain].kept)}."
    if results:
        summary += (
            f" With that β in other heads instead, it is {format_percent(min(probabilities))} to "
            f"{format_percent(max(probabilities))}, and “{token}” stays first for "
            f"{numbers['others_that_keep_it']} of the {len(results)} sets."
        )
    return summary, numbers


def _describe_heads(sweep: Sweep) -> Table:
    def format_heads(heads: list[tuple[int, int]]) -> str:
        return format_list((f"({layer},\u00a0{head})" for layer, head in heads), max_count=12)

    return {
        "text": [
            "On random tokens given twice, the heads (layer, head) "
            f"{format_heads(sweep.heads)} put over "
            "half their weight on what followed last time. Each other set is drawn at random from "
            f"the same layers, among heads that put at most {CONTROL_THRESHOLD:.0%} there. "
            f"The first, whose words are shown, is {format_heads(sweep.controls[0])}."
        ]
    }


def _describe_source(gain: float, requested_gain: float, is_recorded: bool) -> str:
    if not is_recorded:
        return (
            "The model is rerun for each β." if gain == requested_gain else "Your β is being run."
        )
    if gain not in GAINS:
        return "This β was run just now; the curves are a recording."
    return (
        f"This is {'' if gain == requested_gain else 'the nearest β in '}a recording of real runs."
    )


def build_sweep_result(
    sweep: Sweep,
    requested_gain: float,
    model: Model,
    text: str,
    scope_label: str,
    is_recorded: bool,
    sampling_temperature: float,
) -> Result:
    """Build the result at the completed gain nearest to `requested_gain`.

    `scope_label` describes the heads whose β changes.
    """
    gain = min(
        sweep.continuations,
        key=lambda g: (g != requested_gain, abs(map_gain_to_x(g) - map_gain_to_x(requested_gain))),
    )
    prediction, baseline = sweep.predictions[gain], sweep.predictions[1.0]
    model_name, beta = model.name, gain * model.shape.trained_beta
    token = baseline.tokens[0]
    tables = _create_curve_tables(sweep, gain) | _create_control_tables(sweep, gain)
    tables |= {
        "words": _create_word_table(sweep.words, prediction),
        "continuation": _create_continuation_table(sweep, gain, beta, scope_label, text),
        "guess": _create_bar_table(prediction),
        "trained": _create_bar_table(baseline),
    }
    losses = np.append(tables["sweep"]["y"], prediction.loss)
    numbers = {
        "loss": prediction.loss,
        "trained_loss": baseline.loss,
        "extra_loss": prediction.loss - baseline.loss,
        "best_g": tables["sweep"]["g"][int(losses[:-1].argmin())],
        "next_token": prediction.tokens[0],
        "next_probability": prediction.probabilities[0],
        "trained_token": token,
        "trained_probability": baseline.kept,
        "kept_probability": prediction.kept,
        "continuation": sweep.continuations[gain].strip(),
        "trained_continuation": sweep.continuations[1.0].strip(),
    }
    contrast = (
        ", just as trained" if prediction.tokens[0] == token else f"; as trained, it says “{token}”"
    )
    contrast = "" if gain == 1 else contrast
    summary = (
        f"With β = {format_number(beta)} in {scope_label}, the language model "
        f"{model_name} would go on "
        f"with “{prediction.tokens[0]}”{contrast}."
    )
    description = f"Each dot is one run with β changed in {scope_label}."
    if sweep.controls:
        summary, control_numbers = _compare_with_controls(
            sweep, gain, model_name, f"β = {format_number(beta)} in {scope_label}"
        )
        numbers |= control_numbers
        tables["which"] = _describe_heads(sweep)
        description = "An induction head looks at what followed last time. Each dot is one run."
    elif not sweep.heads:
        summary = (
            f"No head of {model_name} passes the test for induction, so β changes nothing here."
        )
    margin = max(0.1 * float(np.ptp(losses)), 0.005)
    axes = {
        "melt.x": GAIN_AXIS,
        "melt.y": _PROBABILITY_AXIS,
        "loss.x": GAIN_AXIS,
        "loss.y": Axis((losses.min() - margin, losses.max() + margin)),
    }
    for pane, pane_prediction in {"guess": prediction, "trained": baseline}.items():
        axes[f"{pane}.x"] = Axis(ticks={0: "0", 0.5: "50%", 1: "100%"})
        axes[f"{pane}.y"] = Axis(
            ticks={
                i: truncate_middle(t, MAX_LABEL_LENGTH)
                for i, t in enumerate(pane_prediction.tokens)
            }
        )
    sweep_suffix = " (recorded)" if is_recorded else ""
    run_suffix = sweep_suffix * (gain in GAINS)
    result = Result(
        f"{summary} {_describe_source(gain, requested_gain, is_recorded)}",
        r"\weight{p}(\text{trained choice}\mid\text{text})"
        rf" = {format_latex(prediction.kept, 2)}\text{{ at }}\entropy{{\beta}} = "
        rf"{format_latex(beta)}\qquad"
        rf"\text{{loss}} = -\langle\ln\weight{{p}}\rangle = {prediction.loss:.3f}",
        tables,
        numbers,
        axes,
        titles={
            "melt": (
                f"The chance that “{truncate_middle(token, MAX_LABEL_LENGTH)}” "
                f"comes next{sweep_suffix}"
            ),
            "continuation": f"After “{_truncate_start(text, 14, 70)}”{run_suffix}",
            "guess": f"Next token at β = {format_number(beta)}{run_suffix}",
            "loss": f"How badly it predicts the text{sweep_suffix}",
        },
        pane_descriptions={
            "melt": description,
            "guess": f"What could follow “{_truncate_start(text, 3, 20)}”.",
        },
        hidden=[] if sweep.controls else ["which"],
    )
    result = merge_results(result, compute_sampling_result(prediction, sampling_temperature, beta))
    if prediction.surprises:
        return result
    return replace(
        result,
        summary=f"{model_name} would go on with “{prediction.tokens[0]}”. A lone "
        "token can attend only "
        "to itself, so β cannot change that, and there is no loss until a second token follows.",
        equation=rf"\weight{{p}}(\text{{next token}}) = {prediction.probabilities[0]:.3f}",
        axes={name: axis for name, axis in result.axes.items() if not name.startswith("loss")},
        hidden=[*result.hidden, "loss"],
    )
