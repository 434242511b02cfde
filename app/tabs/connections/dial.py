"""The Dial view: one temperature for all five systems, and the log-sum-exp identity they share."""

import math
from typing import Any

import numpy as np

from gibbslab.core import (
    coexisting_densities,
    entropy,
    gibbs_weights,
    log_sum_exp,
)

from ...datasets import systems
from ...live.settings import Setup
from ...view_api import (
    Axis,
    Choice,
    Context,
    FigureBuilder,
    Inherited,
    Node,
    Result,
    Table,
    View,
    create_lattice_pane,
    create_phase_captions,
    create_recording_tables,
    get_recording,
    to_bars,
)
from .state import ConnectionsState

SYSTEMS = {
    "gas": "Gas",
    "hopfield": "Hopfield",
    "attention": "Attention",
    "sdm": "Sparse memory",
    "kernel": "Regression",
}
LATTICE_SETTINGS: dict[str, Any] = systems.GAS_SETTINGS | {"size": 96}
_SCORE_LABELS = {
    "gas": "low energy",
    "hopfield": "likeness to a cue",
    "attention": "match with “it”",
    "sdm": "bits shared with a cue",
    "kernel": "nearness to a query",
}
_OPTION_LABELS = {
    "gas": "states of a 3 × 3 gas",
    "hopfield": "photos",
    "attention": "tokens",
    "sdm": "patterns",
    "kernel": "data points",
}
_SMALL_PANES = ("lattice", "hopfield", "attention", "sdm", "kernel")
_SETTING_LABELS = {"sdm": "radius ", "kernel": "width "}
_MAX_BARS = 16
_COLD_THRESHOLD = 0.8
_T_RATIOS = np.geomspace(1 / 30, 30, 121)  # trial temperatures, relative to the current one


class DialState(ConnectionsState):
    system = Choice("attention", "System", SYSTEMS)


def build_figure(builder: FigureBuilder) -> Node:
    sdm = builder.create_plot(
        "sdm", "Sparse memory", x="bits from the cue", y=None, x_span=(0, 26), y_span=(-0.05, 1.05),
        aspect=1.1, description="Weight of each pattern (dots).",
    )  # fmt: skip
    sdm.add_steps("shared", "weight")
    sdm.add_dots("stored", "ink")
    kernel = builder.create_plot(
        "kernel", "Regression", x=None, y=None, x_span=(-0.02, 1.02), y_span=(-1.7, 1.7),
        aspect=2.4, description="A curve that averages nearby dots.",
    )  # fmt: skip
    kernel.add_dots("points", "ink", scale=0.7)
    kernel.add_line("curve", "weight", scale=1.3)
    photo = builder.create_pictures(
        "hopfield", "Hopfield memory", description="The photo it recalls."
    )
    words = builder.create_words(
        "attention", "Attention", description="Shading shows where “it” looks."
    )

    identity = builder.create_plot(
        "identity", "Softmax strikes the best balance", x="choice of weights p, from sharp to even",
        y="score", x_log=True, x_span=(_T_RATIOS[0], _T_RATIOS[-1]), aspect=1.3,
        description="Spreading the weights loses score, but gains entropy (shaded).",
    )  # fmt: skip
    identity.add_mark(
        "varea", "trials", x="@x", y1="@score", y2="@total", fill_color="entropy", fill_alpha=0.2
    )
    identity.add_rules("bound", "y", "ink")
    identity.add_line("trials", "energy", y="@score", legend="average score")
    identity.add_line("trials", "entropy", y="@total", legend="plus entropy")
    identity.add_dots("peak", "weight", scale=1.6)
    identity.add_labels("peak", "weight", "bottom_center", y_offset=-5)
    description = (
        "The weights are exactly softmax, except in the sparse memory, where they are close."
    )
    roles = builder.create_table(
        "roles", "Five systems, one rule", description=description, fit=True
    )
    weights = builder.create_plot(
        "weights", "Softmax weights", x="options, from the best score down", y="weight p",
        x_span=(0.4, _MAX_BARS + 0.6), y_span=(0, 1.02), aspect=2.2,
        description="Each bar is one option’s share. Heat evens them out.",
    )  # fmt: skip
    weights.add_boxes("bars")
    gas = create_lattice_pane(bare=True, description="Green: a particle.", **LATTICE_SETTINGS)
    return builder.create_column(
        builder.create_row(
            builder.create_row(gas, photo, stack=False),
            builder.create_row(words, sdm, stack=False),
            kernel,
            weights=[1.5, 2.2, 1.15],
        ),
        builder.create_row(identity, builder.create_column(roles, weights)),
        weights=[1, 1.35],
    )


def compute_result(state: DialState, context: Context) -> Result:
    systems_by_name = {
        name: build(1 / state.temperature) for name, build in systems.SYSTEM_BUILDERS.items()
    }
    selected_system = systems_by_name[state.system]
    scores, beta = selected_system.scores, selected_system.beta
    trial_weights = gibbs_weights(scores / _T_RATIOS[:, None], beta)
    totals = trial_weights @ scores + entropy(trial_weights) / beta
    bound = float(log_sum_exp(scores, beta))
    score, entropy_nats = (
        float(selected_system.weights @ scores),
        float(entropy(selected_system.weights)),
    )
    perplexities = {
        name: math.exp(entropy(system.weights)) for name, system in systems_by_name.items()
    }
    top_weights = np.sort(selected_system.weights)[::-1][:_MAX_BARS]

    setup = Setup.checked(
        {"temperature": state.temperature, "seed": state.seed, **LATTICE_SETTINGS}
    )
    tables: dict[str, Table] = {
        "trials": {"x": _T_RATIOS, "score": trial_weights @ scores, "total": totals},
        "bars": to_bars(1 + np.arange(len(top_weights)), top_weights),
        "bound": {"y": [bound]},
        "peak": {"x": [1], "y": [score + entropy_nats / beta], "text": ["best total"]},
        "roles": {
            "System": list(SYSTEMS.values()),
            "Weighs": [
                f"{len(s.scores)} {_OPTION_LABELS[name]}" for name, s in systems_by_name.items()
            ],
            "Scores them by": [_SCORE_LABELS[name] for name in systems_by_name],
            "Options in play": [f"{count:.1f}" for count in perplexities.values()],
        },
    }
    if context.is_pane_visible("lattice"):
        tables |= create_recording_tables(get_recording(setup, context))
    for system in systems_by_name.values():
        tables |= system.tables
    if state.temperature < _COLD_THRESHOLD:
        tables |= create_phase_captions(
            *map(float, coexisting_densities(state.temperature, LATTICE_SETTINGS["coupling"]))
        )
    low = float(scores.mean())
    return Result(
        "Each system gives its options weights p, trading their scores s against the entropy S, "
        f"which rewards spreading out. {_describe_regime(state.temperature)} Here about "
        f"{perplexities[state.system]:.1f} of the {len(scores)} "
        f"{_OPTION_LABELS[state.system]} count.",
        rf"\tfrac1\beta\ln\textstyle\sum_j e^{{\beta s_j}} = "
        rf"\max_{{\weight{{p}}}}\big[\energy{{p\cdot s}} + \entropy{{S(p)/\beta}}\big] = "
        rf"\energy{{{score:z.3f}}} + \entropy{{{entropy_nats / beta:.3f}}} = {bound:.3f}",
        tables,
        numbers={
            "log_sum_exp": bound,
            "score": score,
            "entropy": entropy_nats,
            "identity_gap": bound - score - entropy_nats / beta,
        }
        | {f"{name}_options": count for name, count in perplexities.items()},
        axes={
            "identity.x": Axis(ticks={0.1: "10 times colder", 1: "softmax", 10: "10 times hotter"}),
            "weights.x": Axis(
                (0.4, len(top_weights) + 0.6), ticks={k: str(k) for k in (1, 5, 10, 15)}
            ),
            "identity.y": Axis((low - 0.05 * (bound - low), bound + 0.3 * (bound - low))),
        },
        titles={
            name: f"{SYSTEMS[name]}, {_SETTING_LABELS.get(name, '')}{s.setting_label}"
            for name, s in systems_by_name.items()
            if name != "gas"
        }
        | {
            "lattice": "Gas" if context.host.is_interactive else "Gas (a recording)",
            "identity": f"{SYSTEMS[state.system]}: the best trade",
            "weights": f"{SYSTEMS[state.system]}: "
            + (f"the {_MAX_BARS} largest weights" if len(scores) > _MAX_BARS else "the weights"),
        },
        # The five system panes display their own weights, so hide this pane to save space.
        hidden=["weights"] * ({*_SMALL_PANES, "roles"} <= {*(context.panes or ())}),
    )


def _describe_regime(temperature: float) -> str:
    if temperature < _COLD_THRESHOLD:
        return "When cold (large β), score wins."
    if temperature > 2.5:
        return "When hot (small β), entropy wins."
    return "Softmax makes the best trade."


VIEW = View(
    "dial",
    "Dial",
    "What do the five systems have in common?",
    compute_result,
    build_figure,
    slider="temperature",
    controls=["temperature", "system", Inherited("seed")],
    state=DialState,
    default_panes=["identity", "roles", "weights"],
    get_sweep_values=lambda state, context: [0.1, 0.2, 0.5, 0.8, 1.0, 1.25, 2.0, 4.0, 8.0, 30.0],
)
