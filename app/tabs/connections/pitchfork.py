"""The Pitchfork view: the same bifurcation in the mean-field gas, a Hopfield net and mean shift."""

from dataclasses import asdict
from functools import lru_cache

import numpy as np

from gibbslab.core import (
    MeanFieldGas,
    compute_pitchfork_landscapes,
    critical_temperature,
    find_tanh_root,
    pitchfork,
)

from ...view_api import (
    Context,
    FigureBuilder,
    Node,
    Number,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    TemperatureCoupling,
    View,
)
from .state import ConnectionsState

# name: (label, colour, marker, scale). The scales differ, so that coincident markers stay visible.
MARKER_STYLES = {
    "gas": ("gas (mean field)", "entropy", "circle", 2.7),
    "hopfield": ("memory", "energy", "square", 1.5),
    "mean_shift": ("mean shift", "weight", "circle", 0.6),
}
_SAMPLED_GAMMAS = np.array([0.3, 0.5, 0.7, 0.9, 1.1, 1.3, 1.5, 1.7, 1.9, 2.1, 2.3, 2.5, 2.7, 2.9])
_M_GRID = np.linspace(-1, 1, 201)


class PitchforkState(ConnectionsState):
    gamma = Number(
        1.2,
        "Coldness",
        0.01,
        100,
        slider=(0.2, 3),
        step=0.02,
        symbol=r"\gamma",
        colour="entropy",
        marks=lambda state, context: {"fork": 1},
    )
    start = Number(0.3, "Starting point", -1, 1, step=0.05, symbol="m_0", colour="state")


def _select_point(state: PitchforkState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate(
        {"gamma": max(round(event.x, 2), 0.2), "start": min(max(round(event.y, 2), -1), 1)}
    )


def build_figure(builder: FigureBuilder) -> Node:
    diagram = builder.create_plot(
        "fork",
        "Where each comes to rest",
        description="Three systems, one fork. The green dot is your setting.",
        x="coldness γ",
        y="resting point m",
        x_span=(0.15, 3.05),
        y_span=(-1.1, 1.1),
        aspect=1.1,
    )
    diagram.add_rules("now", "x", "state")
    diagram.add_line("branches", "ink")
    diagram.add_line("ridge", "muted", "guide")
    wells = builder.create_plot(
        "wells",
        "The landscape that each rolls down",
        description="Each comes to rest at the bottom of a well (green dot).",
        x="position m",
        y="height above m = 0",
        x_span=(-1.05, 1.05),
        y_span=(-0.32, 0.2),
    )
    wells.add_line("landscapes", "entropy", y="@gas", legend="gas")
    wells.add_line("landscapes", "energy", y="@hopfield", scale=3, line_alpha=0.4, legend="memory")
    wells.add_line("landscapes", "weight", y="@mean_shift", scale=0.8, legend="mean shift")
    for name, (label, colour, marker, scale) in MARKER_STYLES.items():
        diagram.add_dots(
            "sampled",
            colour,
            y=f"@{name}",
            marker=marker,
            scale=scale,
            line_color=colour,
            line_width=1.5,
            fill_alpha=float(scale < 1),
            legend=label,
        )
    diagram.add_labels("branch names", "muted")
    diagram.add_dots("now", "state", scale=1.7, line_color="paper")
    diagram.on_tap("Set γ and the start", _select_point, follow=True)
    wells.add_dots("rests", "state", scale=1.7, line_color="paper")
    return builder.create_row(diagram, wells, weights=[1.15, 1])


@lru_cache(1)
def _build_diagram_tables() -> dict[str, Table]:
    gammas = 1 + 2.1 * np.linspace(0, 1, 60) ** 2
    roots = np.array([find_tanh_root(gamma) for gamma in gammas])
    starts = [(gamma, start) for gamma in _SAMPLED_GAMMAS for start in (0.5, -0.5)]
    fixed_points = [asdict(pitchfork(*start)) for start in starts]
    return {
        "branches": {
            "x": np.r_[0, 1, np.nan, gammas[::-1], gammas],
            "y": np.r_[0, 0, np.nan, -roots[::-1], roots],
        },
        "branch names": {
            "x": [2.2, 2.2, 0.55],
            "y": [0.7, -0.7, 0.22],
            "text": ["one choice", "the other", "undecided"],
        },
        "ridge": {"x": [1, 3.1], "y": [0, 0]},
        "sampled": {
            "x": _SAMPLED_GAMMAS.repeat(2),
            **{name: [point[name] for point in fixed_points] for name in MARKER_STYLES},
        },
    }


def compute_result(state: PitchforkState, context: Context) -> Result:
    gamma = state.gamma
    fixed_points = {name: float(m) for name, m in asdict(pitchfork(gamma, state.start)).items()}
    m = np.clip(list(fixed_points.values()), -1, 1)
    heights = asdict(compute_pitchfork_landscapes(gamma, m))
    exact = float(np.sign(state.start)) * find_tanh_root(gamma) + 0.0
    max_error = float(np.abs(m - exact).max())
    m_texts = [f"{round(value, 7) + 0.0:.7f}".replace("-", "−") for value in m]
    values_text = (
        f"the gas gives m = {m_texts[0]}, the memory {m_texts[1]} and mean shift {m_texts[2]}"
    )
    if max_error > 1e-6:
        summary = (
            "At the fork the pull is so weak that the memory and mean shift have not yet arrived: "
            f"{values_text}."
        )
    elif gamma > 1 and state.start == 0:
        summary = (
            "Started at m = 0 exactly, all three stay balanced on a ridge between the two choices. "
            "Any nudge sends them to one."
        )
    else:
        outcome = (
            "two places to rest when cold. Each picks one, and they agree"
            if gamma > 1
            else "just one place to rest when hot. They agree"
        )
        summary = (
            "A gas, a Hopfield memory and mean shift (a search for clusters) each have "
            f"{outcome} exactly: {values_text}."
        )
    gamma_definitions = (
        r",\quad \entropy{\gamma} = T_c^{\mathrm{mf}}/T = \beta\|x\|^2 = \|x\|^2/h^2"
    )
    return Result(
        summary,
        rf"\state{{m}} = \tanh(\entropy{{\gamma}}\,\state{{m}}) = {exact:.7f}"
        + context.is_pane_visible("wells") * gamma_definitions,
        tables=_build_diagram_tables()
        | {
            "now": {"x": [gamma], "y": m[1:2]},
            "landscapes": {"x": _M_GRID, **asdict(compute_pitchfork_landscapes(gamma, _M_GRID))},
            "rests": {"x": m, "y": [heights[name][i] for i, name in enumerate(fixed_points)]},
        },
        numbers=fixed_points | {"exact": exact, "gap": max_error},
    )


VIEW = View(
    "pitchfork",
    "Pitchfork",
    "Do three different systems make a choice in the same way?",
    compute_result,
    build_figure,
    slider="gamma",
    controls=["gamma", "start"],
    state=PitchforkState,
    default_panes=["fork"],
    coupling=TemperatureCoupling[PitchforkState](
        "gamma",
        get_reference_beta=lambda state, context: (
            MeanFieldGas().critical_temperature / critical_temperature()
        ),
        formula=r"\gamma/\gamma_0",
        reference_description="γ₀ = 1.76, the gas’s coldness at the lattice’s critical temperature",
    ),
)
