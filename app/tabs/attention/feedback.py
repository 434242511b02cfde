"""A head as a Hopfield memory: its output iterated as its query, and the energy at each step."""

import math

import numpy as np

from gibbslab.core import HeadIteration, iterate_head
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Cache,
    FigureBuilder,
    Flag,
    Playhead,
    Plot,
    Result,
    Table,
    format_count,
    format_number,
    resolve_step,
)
from .attention_input import AttentionInput
from .bases import add_basis_curves, compare_bases, compute_alternative_bases
from .relations import RelationState

STEP_COUNT = 8


class HeadsState(RelationState):
    tied = Flag(True, "Use the keys as values", is_visible=lambda s: s.relation == "roles")
    step = Playhead(seconds=0.5, is_visible=lambda s: s.relation == "roles")


def build_energy_plot(builder: FigureBuilder) -> Plot:
    energy = builder.create_plot(
        "energy",
        x="steps of feeding back",
        y="Hopfield energy E",
        x_span=(-0.3, STEP_COUNT + 0.3),
        description="Each output ξ becomes the next query.",
    )
    add_basis_curves(energy)
    energy.add_line("path", "energy", scale=0.6)
    energy.add_dots("path", "energy")
    energy.add_dots("uphill", "entropy", scale=1.7, marker="triangle")
    energy.add_dots("now", scale=2.4, fill_color=None, line_color="state", line_width=2)
    return energy


def _explain_forced_tie(inputs: AttentionInput) -> str:
    """Return why the values cannot be used as queries, or "" if they can."""
    if inputs.vectors.values is inputs.vectors.keys:
        return "No values were given"
    if inputs.vectors.values.shape != inputs.vectors.keys.shape:
        return "These values are not as wide as a query"
    return ""


def is_tied(state: HeadsState, inputs: AttentionInput) -> bool:
    return state.tied or bool(_explain_forced_tie(inputs))


def run_iteration(
    state: HeadsState, inputs: AttentionInput, head_index: tuple[int, int], beta: float, tied: bool
) -> HeadIteration:
    heads, key_indices = inputs.vectors, inputs.get_key_indices(state, head_index)
    values = heads.keys if tied or _explain_forced_tie(inputs) else heads.values
    initial_query = heads.queries[head_index][inputs.get_query_index(state)]
    return iterate_head(
        initial_query,
        heads.keys[head_index][key_indices],
        values[head_index][key_indices],
        beta,
        STEP_COUNT,
    )


def compute_feedback_result(
    state: HeadsState, inputs: AttentionInput, increases: Floats, cache: Cache
) -> Result:
    """Compute the partial result for the selected head as its output is iterated.

    `increases` holds each head's largest one-step energy increase.
    """
    head_index, tied = (state.layer, state.head), is_tied(state, inputs)
    query, key_indices = inputs.get_query_index(state), inputs.get_key_indices(state)
    step, steps = resolve_step(state.step, STEP_COUNT), np.arange(STEP_COUNT + 1)
    weights = np.zeros(len(inputs.key_labels))
    query_mask = (np.arange(len(weights)) == query) & (inputs.heads.query_text is None)
    tables: dict[str, Table] = {
        "words": {"word": inputs.key_labels, "weight": weights, "selected": query_mask}
    }
    label, rising_count = inputs.query_labels[query], int(np.count_nonzero(increases))
    titles = {
        "energy": f"Layer {state.layer}, head {state.head}, as a memory",
        "words": f"Where “{label}” looks after {format_count(step, 'step')} of feeding back",
    }
    equation = (
        r"\state{\xi} \leftarrow \textstyle\sum_j \weight{p_j}\,"
        rf"{'k' if tied else 'v'}_j,\quad"
        r"\energy{E} = \tfrac12\|\state{\xi}\|^2 - \tfrac{1}{\entropy{\beta}}"
        r"\ln\sum_j e^{\entropy{\beta}k_j\cdot\state{\xi}} + c"
    )
    if not key_indices.size:
        summary = f"The mask hides every key from “{label}” here, so nothing is fed back."
        axes = {"energy.y": Axis((0, 1))}
        return Result(summary, equation, tables, {"heads_that_rise": rising_count}, axes, titles)

    trajectory, alternative, *extremes = (
        run_iteration(state, inputs, head_index, beta, use_keys)
        for beta in (state.beta, 0, math.inf)
        for use_keys in (tied, not tied)
    )
    y_max = max(run.energies.max() for run in (trajectory, alternative, *extremes)) or 1.0
    weights[key_indices] = trajectory.weights[step]
    tables["path"] = {"x": steps, "y": trajectory.energies}
    tables["uphill"] = {
        "x": trajectory.ascent_steps,
        "y": trajectory.energies[trajectory.ascent_steps],
    }
    tables["now"] = {"x": [step], "y": [trajectory.energies[step]]}
    conclusion = "With keys as values, no step can raise the energy"
    if reason := _explain_forced_tie(inputs):
        conclusion = f"{reason}, so the keys are fed back, and no step can raise the energy"
    comparison = Result(
        "A transformer takes one step, and the model is not rerun.",
        axes={"energy.y": Axis((-0.05 * y_max, 1.08 * y_max))},
    )
    if not tied:
        increase_text = (
            f"by {format_number(trajectory.max_energy_increase, 2)} here (▲)"
            if trajectory.max_energy_increase
            else "not here"
        )
        conclusion = (
            f"With their own values, the energy goes uphill in {rising_count} of "
            f"{format_count(increases.size, 'head')}: {increase_text}"
        )
        initial_query, keys = (
            inputs.vectors.queries[head_index][query],
            inputs.vectors.keys[head_index][key_indices],
        )
        bases = cache.get_or_compute(
            "attention/bases",
            (inputs, head_index, key_indices.tobytes()),
            lambda: compute_alternative_bases(inputs.vectors.values[head_index][key_indices], keys),
        )
        comparison = compare_bases(
            trajectory,
            bases,
            lambda v: iterate_head(initial_query, keys, v, state.beta, STEP_COUNT),
            y_max,
        )
    return Result(
        f"{conclusion}. {comparison.summary}",
        f"{equation} = {trajectory.energies[step]:.2f}",
        {**tables, **comparison.tables},
        numbers={
            "rises": len(trajectory.ascent_steps),
            "largest_rise": trajectory.max_energy_increase,
            "heads_that_rise": rising_count,
            "first_energy": float(trajectory.energies[0]),
            "last_energy": float(trajectory.energies[-1]),
            **comparison.numbers,
        },
        axes=comparison.axes,
        pane_descriptions=comparison.pane_descriptions,
        titles=titles,
    )
