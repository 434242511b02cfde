"""The plots of Predict's scan, and their result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbslab.core.attention.head_ablation import BETA_RATIOS
from gibbslab.core.attention.head_selection import Head
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    EventHandler,
    FigureBuilder,
    Plot,
    Result,
    Table,
    format_count,
    format_latex,
    format_number,
)
from .marks import GAIN_AXIS, GAIN_LABEL, create_head_axes, map_gain_to_x

SCAN_PANES = ("scan", "effect")
_RAMP = ("energy", "wash", "entropy")
_X = np.array([map_gain_to_x(ratio) for ratio in BETA_RATIOS])


@dataclass(frozen=True)
class ScanSummary:
    subject: str  # a sentence about the prompts and the metric
    metric_name: str
    beta_ratio: float  # of the map
    is_recorded: bool = False


def build_scan_plots(
    builder: FigureBuilder, on_toggle: EventHandler, on_set_beta: EventHandler
) -> tuple[Plot, Plot]:
    scan = builder.create_plot(
        "scan",
        hint="Select heads",
        x="head",
        y="layer",
        aspect=1.2,
        lead=True,
        description="Each cell is a run with one head changed.",
    )
    scan.add_mark(
        "quad",
        "scan",
        _RAMP,
        left="@left",
        right="@right",
        bottom="@bottom",
        top="@top",
        fill_color="@shade",
        line_color="paper",
    )
    scan.add_boxes(
        "scan_selected", fill_color=None, line_color="ink", line_width=scan.theme.sizes["line"]
    )
    scan.decoration.add("scan_selected")
    scan.add_colour_bar(_RAMP, "lowers", "raises")
    scan.on_tap("Select or deselect a head", on_toggle)

    effect = builder.create_plot(
        "effect",
        x=f"hot  ←  {GAIN_LABEL}  →  cold",
        y="metric",
        aspect=1.3,
        description="Each dot is one run.",
    )
    effect.add_rules("baseline", "y")
    effect.add_lines("control_lines", "muted", scale=0.4, line_alpha=0.4)
    effect.add_dots("controls", "muted", scale=0.7, fill_alpha=0.6)
    effect.add_line("effect_line", "entropy")
    effect.add_dots("effect", "entropy")
    effect.add_dots("effect_now", "entropy", scale=2.2, line_color="paper")
    effect.decoration |= {"control_lines", "effect_line"}
    effect.add_legend_entry("selected heads", "entropy", "dot", required_table="effect")
    effect.add_legend_entry("random sets of as many others", "muted", "dot", "controls")
    effect.on_tap("Set β", on_set_beta, follow=True)
    return scan, effect


def _create_cell_table(layers: Any, heads: Any) -> Table:
    return {"left": heads - 0.5, "right": heads + 0.5, "bottom": layers + 0.5, "top": layers - 0.5}


def _create_curve_tables(curves: Floats, index: int) -> dict[str, Table]:
    """Lines omit the ratios 0 and ∞, which are not to scale."""
    sets, columns = np.nonzero(np.isfinite(curves))
    dots = {
        "x": _X[columns],
        "y": curves[sets, columns],
        "g": np.take(BETA_RATIOS, columns),
        "set": sets,
    }
    return {
        "effect": {name: column[sets == 0] for name, column in dots.items()},
        "controls": {name: column[sets > 0] for name, column in dots.items()},
        "effect_line": {"x": _X[1:-1], "y": curves[0, 1:-1]},
        "control_lines": {"xs": [_X[1:-1]] * len(curves[1:]), "ys": list(curves[1:, 1:-1])},
        "effect_now": {"x": _X[[index]], "y": curves[0, [index]]},
    }


def _describe_selection(heads: list[Head], values: Floats, ratio: float, can_run: bool) -> str:
    """`values` has the metric of the selected set, and then of each control set."""
    if not heads:
        return "Select heads on the map to change them together."
    if ratio == 1:
        return f"A lower β heats the {format_count(len(heads), 'selected head')} together."
    if np.isnan(values[0]):
        return "The selected heads are being run." if can_run else "The recording lacks this set."
    summary = (
        f"With β × {format_number(ratio)} in {format_count(len(heads), 'selected head')}, it is "
        f"{format_number(values[0])}"
    )
    if len(values) == 1 or np.isnan(values).any():
        return f"{summary}."
    low, high = map(format_number, (values[1:].min(), values[1:].max()))
    return f"{summary}; in random sets, {low} to {high}."


def build_scan_result(
    summary: ScanSummary,
    baseline: float,
    values: Floats,
    head_sets: list[list[Head]],
    curves: Floats,
    gain: float,
    can_run: bool,
) -> Result:
    """`curves` has a row per set and a column per ratio. NaN marks what is not measured."""
    layers, heads = np.nonzero(np.isfinite(values))
    changes = values[layers, heads] - baseline
    scale = float(np.abs(changes).max(initial=0))
    index = int(np.abs(_X - map_gain_to_x(gain)).argmin())
    tables: dict[str, Table] = {
        "scan": {
            "layer": layers,
            "head": heads,
            "value": values[layers, heads],
            "change": changes,
            "shade": 0.5 + 0.5 * changes / (scale or 1),
            **_create_cell_table(layers, heads),
        },
        "scan_selected": _create_cell_table(*np.reshape(head_sets[0], (-1, 2)).T),
        "baseline": {"y": [baseline]},
    }
    numbers: dict[str, Any] = {"baseline": baseline, "selected_heads": len(head_sets[0])}
    if changes.size:
        lowest, highest = changes.argmin(), changes.argmax()
        for name, cell in ("lowest", lowest), ("highest", highest):
            numbers[f"{name}_value"] = float(changes[cell] + baseline)
            numbers |= {f"{name}_layer": int(layers[cell]), f"{name}_head": int(heads[cell])}
    if head_sets[0]:
        tables |= _create_curve_tables(curves, index)
        numbers["selected_value"] = float(curves[0, index])
    low, high = min(np.nanmin(curves), baseline), max(np.nanmax(curves), baseline)
    margin = 0.08 * (high - low) or max(scale, 0.01)
    suffix = " (recorded)" * summary.is_recorded
    selection = _describe_selection(head_sets[0], curves[:, index], BETA_RATIOS[index], can_run)
    return Result(
        f"{summary.subject} As trained, the {summary.metric_name} is "
        f"{format_number(baseline)}. {selection}",
        rf"\text{{in each selected head, }}\entropy{{\beta}} = {format_latex(BETA_RATIOS[index])}"
        r"\times\text{its trained value}",
        tables=tables,
        numbers=numbers,
        axes=create_head_axes("scan", *values.shape)
        | {
            "effect.x": GAIN_AXIS,
            "effect.y": Axis((low - margin, high + margin), summary.metric_name),
        },
        titles={
            "scan": f"Each head at β × {format_number(summary.beta_ratio)}{suffix}",
            "effect": "The selected heads together",
        },
        pane_descriptions={
            "scan": "Each cell is a run with one head changed. "
            f"Full colour is a change of {format_number(scale, 2)}."
        },
    )
