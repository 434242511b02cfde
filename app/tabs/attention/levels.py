"""The Energy view: the free energy of a few levels, for the optimal and a trial distribution."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gibbslab.core import (
    LevelEquilibrium,
    gibbs_weights,
    kl_divergence,
    level_equilibrium,
    trial_free_energy,
)
from gibbslab.core.checks import Floats

from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Flag,
    Implicit,
    InDetails,
    InMore,
    Node,
    Numbers,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_latex,
    format_list,
    format_number,
    to_bars,
)
from . import simplex
from .attention_input import load_input
from .state import RULE_LABELS, AttentionState, get_sweep_values

MAX_ENERGY = 20.0
LEVEL_COUNT_RANGE = (2, 6)
BETAS = np.linspace(0, 1, 81) ** 1.5  # denser where the curves bend
_BETA_LABEL = "inverse temperature β"


class LevelsState(AttentionState):
    levels = Numbers([2, 7, 13], "Energy levels", 0, MAX_ENERGY, count=LEVEL_COUNT_RANGE)
    trial = Numbers([0.2, 0.3, 0.5], "Your distribution", 0, 1, count=LEVEL_COUNT_RANGE)
    follow_query = Flag(True, "Use the query’s levels", is_visible=lambda s: s.has_user_input)


def _normalize_trial(state: LevelsState) -> Floats:
    """Return `state.trial`, which a URL may set freely, resized to the levels and normalized."""
    weights = np.zeros(len(state.levels))
    weights[: len(state.trial)] = state.trial[: len(weights)]
    return weights / weights.sum() if weights.any() else weights + 1 / len(weights)


def _create_trial_update(weights: Floats) -> StateUpdate:
    return StateUpdate({"trial": np.round(weights, 4).tolist()})


def _drag_level(state: LevelsState, context: Context, event: PointerEvent) -> StateUpdate:
    new_energy = round(min(max(event.y, 0), MAX_ENERGY), 1)
    levels = enumerate(_resolve_levels(state, context)[0].levels)
    return StateUpdate(
        {"levels": [new_energy if i == event.index else e for i, e in levels]}
        | ({"follow_query": False} if state.has_user_input else {})
    )


def _drag_weight(state: LevelsState, context: Context, event: PointerEvent) -> StateUpdate:
    """Set the dragged state's weight, and rescale the others proportionally to sum to 1."""
    state = _resolve_levels(state, context)[0]
    drag_mask, weight = np.arange(len(state.levels)) == event.index, min(max(event.y, 0), 1)
    other_weights = np.where(drag_mask, 0, _normalize_trial(state) + 1e-9)
    return _create_trial_update(
        np.where(drag_mask, weight, (1 - weight) * other_weights / other_weights.sum())
    )


def _drag_point(state: LevelsState, context: Context, event: PointerEvent) -> StateUpdate:
    return _create_trial_update(simplex.convert_to_distribution(event.x, event.y))


def _reset_to_equilibrium(state: LevelsState, context: Context) -> StateUpdate:
    state = _resolve_levels(state, context)[0]
    update = _create_trial_update(gibbs_weights(-np.array(state.levels), state.beta, state.rule))
    is_custom = state.trial not in (
        state.get_parameter("trial").default,
        tuple(update.settings["trial"]),
    )
    return replace(
        update, loss_message="The best weights replaced your distribution." if is_custom else ""
    )


ADD_LEVEL = Action[LevelsState](
    "add",
    "Add a level",
    lambda s, c: StateUpdate({"levels": [*s.levels, (max(s.levels) + MAX_ENERGY) // 2]}),
    is_visible=lambda s, c: len(s.levels) < LEVEL_COUNT_RANGE[1],
)
REMOVE_LEVEL = Action[LevelsState](
    "remove",
    "Remove a level",
    lambda s, c: StateUpdate({"levels": s.levels[:-1]}, loss_message="Removed a level."),
    is_visible=lambda s, c: len(s.levels) > LEVEL_COUNT_RANGE[0],
)


def build_figure(builder: FigureBuilder) -> Node:
    span = (-1.5, MAX_ENERGY + 1.5)
    levels = builder.create_plot(
        "levels",
        "Energy levels",
        hint="Drag them",
        description="Each blue line is the energy of one state.",
        x="state",
        y="energy E",
        y_span=span,
        aspect=2.3,
    )
    levels.add_rules("mean", "y", "energy")
    levels.add_legend_entry("mean ⟨E⟩", "energy", "guide")
    levels.decoration.add("rungs")
    levels.add_segments("rungs", "energy", scale=1.5)
    levels.add_handles("levels", "Energy level", _drag_level, "energy", axis="y")

    weights = builder.create_plot(
        "weights",
        "Weights",
        hint="Drag the green dots",
        description="Bars are the best weights p*; dots are yours, p.",
        x="state",
        y="weight",
        y_span=(-0.06, 1.06),
        aspect=1.9,
    )
    weights.add_boxes("weights", "weight", legend="best")
    weights.add_handles(
        "trial", "Your weight on state", _drag_weight, "state", axis="y", legend="yours"
    )

    x_span = (-0.02, BETAS[-1])
    weight_curves = builder.create_plot(
        "shares",
        "Best weight of each state",
        x=_BETA_LABEL,
        y="weight",
        x_span=x_span,
        y_span=(-0.06, 1.06),
        aspect=2,
    )
    weight_curves.add_rules("beta", "x", "entropy")
    weight_curves.add_lines("shares", "weight")
    weight_curves.add_labels("share names", "weight", background_fill_color="paper", padding=1)

    slope = builder.create_plot(
        "slope", "Partition function Z", x=_BETA_LABEL, y="nats", x_span=x_span
    )
    slope.add_rules("beta", "x", "entropy")
    slope.add_line("tangent", "energy", scale=0.7, legend="slope ⟨E⟩")
    slope.add_line("curves", "ink", y="@minus_log_z", legend="−ln Z")
    slope.add_line("curves", "entropy", y="@entropy", legend="entropy S")
    slope.add_dots("present", "ink", y="@minus_log_z", scale=1.3)
    slope.add_dots("present", "entropy", y="@entropy", scale=1.3)

    free_energy = builder.create_plot(
        "free_energy", "Free energy", x=_BETA_LABEL, y="energy", x_span=x_span
    )
    free_energy.add_rules("beta", "x", "entropy")
    free_energy.add_line("curves", "energy", y="@energy", legend="mean ⟨E⟩")
    free_energy.add_line("curves", "state", y="@trial", legend="yours")
    free_energy.add_line("curves", "ink", y="@free_energy", legend="best")
    free_energy.add_segments(
        "present", "state", x0="@x", x1="@x", y0="@free_energy", y1="@trial", scale=2
    )
    for column, colour in {"energy": "energy", "trial": "state", "free_energy": "ink"}.items():
        free_energy.add_dots("present", colour, y=f"@{column}", scale=1.3)

    surface = simplex.build_plot(builder, _drag_point)
    beta_plots = builder.create_column(weight_curves, slope, free_energy, weights=[1, 1, 1.1])
    return builder.create_row(
        builder.create_column(levels, weights), surface, beta_plots, weights=[0.85, 1, 1.1]
    )


def _create_curve_table(
    betas: Floats, equilibria: list[LevelEquilibrium], trial_energies: list[float]
) -> Table:
    columns: dict[str, Any] = {
        "x": betas,
        "minus_log_z": [-equilibrium.log_partition for equilibrium in equilibria],
        "entropy": [equilibrium.entropy for equilibrium in equilibria],
        "energy": [equilibrium.energy for equilibrium in equilibria],
        "free_energy": [equilibrium.free_energy for equilibrium in equilibria],
        "trial": trial_energies,
    }
    return {name: np.where(np.isfinite(c), c, np.nan) for name, c in columns.items()}


def _create_weight_curves(equilibria: list[LevelEquilibrium]) -> dict[str, Table]:
    """Return each state's weight curve, labelled at a distinct β so that labels do not overlap."""
    weights = np.array([equilibrium.weights for equilibrium in equilibria]).T
    states = np.arange(len(weights))
    label_indices = 42 - 6 * np.argsort(np.argsort(-weights[:, 1], kind="stable"))
    return {
        "shares": {"xs": [BETAS] * len(weights), "ys": weights},
        "share names": {
            "x": BETAS[label_indices],
            "y": weights[states, label_indices],
            "text": [*map(str, states + 1)],
        },
    }


def _compute_beta_curves(state: LevelsState, context: Context) -> dict[str, Table]:
    energies, trial, rule = np.array(state.levels), _normalize_trial(state), state.rule
    equilibria = context.cache.get_or_compute(
        "attention/curves",
        (state.levels, rule),
        lambda: [level_equilibrium(energies, b, rule) for b in BETAS],
    )
    curves = context.cache.get_or_compute(
        "attention/trials",
        (state.levels, rule, state.trial),
        lambda: _create_curve_table(
            BETAS, equilibria, [float(trial_free_energy(trial, energies, b, rule)) for b in BETAS]
        ),
    )
    weight_curves = context.cache.get_or_compute(
        "attention/shares", (state.levels, rule), lambda: _create_weight_curves(equilibria)
    )
    return {"curves": curves, **weight_curves}


def _get_query_levels(state: LevelsState, context: Context) -> tuple[list[float], str]:
    """Return the lowest energies of the user's selected query, and a sentence about them."""
    inputs = load_input(state, context)
    query = inputs.get_query_index(state)
    scores = inputs.heads.scores(state.layer, state.head, [query])[0]
    keys = np.argsort(-scores, kind="stable")[: min(np.isfinite(scores).sum(), len(state.levels))]
    keys = keys[scores[keys[:1]] - scores[keys] <= MAX_ENERGY]
    subject = f"“{inputs.query_labels[query]}” in layer {state.layer}, head {state.head}"
    if len(keys) < LEVEL_COUNT_RANGE[0]:
        return [], f"These levels are an example: {subject} has no second key in range."
    labels = format_list([f"“{inputs.key_labels[key]}”" for key in keys])
    return (
        scores[keys[0]] - scores[keys]
    ).tolist(), f"The levels are the best keys of {subject}: {labels}."


def _resolve_levels(state: LevelsState, context: Context) -> tuple[LevelsState, str]:
    """With the user's attention, the query's levels replace the example until one is dragged."""
    if not (state.has_user_input and state.follow_query):
        return state, ""
    levels, note = _get_query_levels(state, context)
    return state.replace(levels=levels or state.levels), note


def compute_result(state: LevelsState, context: Context) -> Result:
    state, source_note = _resolve_levels(state, context)
    energies, trial, beta, rule = (
        np.array(state.levels),
        _normalize_trial(state),
        state.beta,
        state.rule,
    )
    equilibrium = level_equilibrium(energies, beta, rule)
    trial_energy = float(trial_free_energy(trial, energies, beta, rule))
    excess = _compute_excess(trial, trial_energy, equilibrium, beta)
    divergence = float(kl_divergence(trial, equilibrium.weights))

    indices, beta_range, min_energy = np.arange(len(energies)), BETAS[[0, -1]], energies.min()
    tables: dict[str, Table] = {
        "levels": {"x": indices, "y": energies},
        "rungs": {"x0": indices - 0.36, "x1": indices + 0.36, "y0": energies, "y1": energies},
        "mean": {"y": [equilibrium.energy]},
        "weights": to_bars(indices, equilibrium.weights, 0.72),
        "trial": {"x": indices, "y": trial},
        "tangent": {"x": beta_range, "y": beta_range * equilibrium.energy - equilibrium.entropy},
    }
    if beta <= BETAS[-1]:
        tables |= {
            "beta": {"x": [beta]},
            "present": _create_curve_table(np.array([beta]), [equilibrium], [trial_energy]),
        }
    if context.is_pane_visible("shares", "slope", "free_energy"):
        tables |= _compute_beta_curves(state, context)
    if len(energies) == 3 and context.is_pane_visible("simplex"):
        tables |= simplex.compute_tables(energies, beta, rule, equilibrium, trial)
    state_axis = Axis((-0.5, len(indices) - 0.5), ticks={int(i): str(i + 1) for i in indices})
    max_entropy = level_equilibrium(energies, 0, rule).entropy
    return Result(
        f"{source_note} {_format_summary(state, context, equilibrium, excess)}".lstrip(),
        _format_equation(state, equilibrium, excess, divergence),
        tables,
        numbers={
            "log_z": equilibrium.log_partition,
            "mean_energy": equilibrium.energy,
            "entropy": equilibrium.entropy,
            "free_energy": equilibrium.free_energy,
            "trial_free_energy": trial_energy,
            "excess": excess,
            "kl": divergence,
            "top_weight": float(equilibrium.weights.max()),
            "zero_weights": int((equilibrium.weights == 0).sum()),
        },
        axes={
            "levels.x": state_axis,
            "weights.x": state_axis,
            "shares.y": Axis(ticks={0: "0", 0.5: "0.5", 1: "1"}),
            "slope.y": Axis((-1.2 * max_entropy, 1.1 * max(max_entropy, min_energy * BETAS[-1]))),
            "free_energy.y": Axis((min_energy - 12, max(energies.max(), min_energy + 4) + 1)),
        },
        titles={
            "free_energy": "Free energy" + (" (β is off the axis)" if beta > BETAS[-1] else ""),
            "weights": f"Weights: your F is {format_number(trial_energy)}" if beta else "Weights",
        },
        hidden=[] if len(energies) == 3 else ["simplex"],
    )


def _compute_excess(
    trial: Floats, trial_energy: float, equilibrium: LevelEquilibrium, beta: float
) -> float:
    if beta == 0:  # both free energies are −∞
        return 0.0 if np.allclose(trial, equilibrium.weights, atol=1e-4) else math.inf
    return max(trial_energy - equilibrium.free_energy, 0.0)


def _format_equation(
    state: LevelsState, equilibrium: LevelEquilibrium, excess: float, kl: float
) -> str:
    excess_tex = r"\text{your excess }F[\state{p}] - F"
    if state.rule == "softmax" and 0 < state.beta < math.inf and kl < math.inf:
        excess_tex += (
            r" = \mathrm{KL}(\state{p}\,\|\,\weight{p^*})/\entropy{\beta}"
            rf" = {format_latex(round(kl, 6))}/\entropy{{{format_latex(state.beta)}}}"
        )
    return (
        rf"\text{{free energy }}F = \energy{{\langle E\rangle}} - \entropy{{S}}/\entropy{{\beta}}"
        rf" = {format_latex(equilibrium.free_energy)},\quad {excess_tex} = "
        rf"{format_latex(round(excess, 4))}"
    )


def _format_summary(
    state: LevelsState, context: Context, equilibrium: LevelEquilibrium, excess: float
) -> str:
    statistics = (
        f"mean energy ⟨E⟩ = {format_number(equilibrium.energy)} and entropy S = "
        f"{equilibrium.entropy:.2f}"
    )
    if state.rule == "softmax":
        prefix = f"The best weights are Boltzmann’s, a softmax of −βE, with {statistics}."
    else:
        zero_count = int((equilibrium.weights == 0).sum())
        prefix = (
            f"{RULE_LABELS[state.rule]} is best for Tsallis’s entropy. It "
            f"gives {zero_count} of the "
            f"{len(equilibrium.weights)} states no weight at all, with {statistics}."
        )
        prefix += " Here ln Z stands for −βF." if context.is_pane_visible("slope") else ""
    if excess < 5e-4:
        return f"{prefix} Your distribution is at the minimum of the free energy."
    return f"{prefix} No other distribution, yours included, has a lower free energy."


VIEW = View[LevelsState](
    "levels",
    "Energy",
    "Can you find weights with a lower free energy than softmax?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        "beta",
        InDetails("rule"),
        Action("relax", "Show the best weights", _reset_to_equilibrium),
        InMore(ADD_LEVEL, REMOVE_LEVEL, "follow_query"),
        Implicit("levels", "trial", "model", "part", "text", "layer", "head", "query"),
    ],
    state=LevelsState,
    default_panes=["weights", "levels", "simplex"],
    get_sweep_values=get_sweep_values,
)
