"""The Live view: the running lattice beside its mean-field prediction."""

import functools
import math
from dataclasses import replace

import numpy as np

from gibbslab.core import (
    MeanFieldGas,
    coexisting_densities,
    critical_temperature,
    gibbs_weights,
    lennard_jones,
)
from gibbslab.core.checks import Floats

from ...live.settings import Setup
from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Flag,
    InDetails,
    InMore,
    Node,
    Pane,
    Result,
    Table,
    View,
    create_lattice_pane,
    create_recording_tables,
    format_latex,
    format_number,
    get_lattice_title,
    get_recording,
    render_lattice_frames,
)
from . import ising
from .controls import (
    CONTROLS,
    CRITICAL_TOLERANCE,
    LATTICE_REQUIRED_TEXT,
    TO_CRITICAL_POINT,
    build_phase_captions,
    get_sweep_temperatures,
)
from .state import LatticeState
from .trace import build_trace_axes, build_trace_plot, build_trace_tables

DENSITIES = (1 - np.cos(np.linspace(0, np.pi, 161))) / 2  # dense at the ends, where φ is steep
DISTANCES = np.linspace(0.8, 2.3, 120)


class LiveViewState(LatticeState):
    ising = Flag(False, "As an Ising magnet", is_visible=lambda state: not state.slow)


def compute_result(state: LiveViewState, context: Context) -> Result:
    gas = _compute_gas_result(state, context)
    if state.slow or not state.ising:
        return replace(gas, hidden=(*gas.hidden, *ising.PANES))
    magnet = ising.build_result(state)
    tables, descriptions = {**gas.tables, **magnet.tables}, dict(magnet.pane_descriptions)
    if not context.is_pane_visible("lattice"):
        descriptions["magnetisation"] = LATTICE_REQUIRED_TEXT
    return replace(
        magnet,
        tables={name: table for name, table in tables.items() if name != "captions"},
        numbers={**gas.numbers, **magnet.numbers},
        titles=gas.titles,
        pane_descriptions=descriptions,
        hidden=("potential", "trace", "attempt", "pair"),
    )


def _compute_gas_result(state: LatticeState, context: Context) -> Result:
    setup, t = Setup.from_state(state, "live"), state.temperature
    mean_field = MeanFieldGas(state.coupling, state.geometry)
    wells = mean_field.minima(t, state.mu)
    depths = mean_field.potential(wells, t, state.mu)
    potential = mean_field.potential(DENSITIES, t, state.mu) - depths.min()
    # The density marker can be anywhere on the curve, so the axis covers all of it. y_max changes
    # only by doubling, which keeps the axis stable.
    y_max = 0.11 * max(mean_field.attraction or 2, 0.5)
    y_max *= 2 ** max(0, math.ceil(math.log2(max(potential.max(), y_max / 2) / (0.93 * y_max))))
    exact = _compute_exact_densities(state, mean_field)
    is_running = context.is_pane_visible("lattice")
    recording = get_recording(setup, context) if is_running else None
    numbers = {
        "critical_temperature": critical_temperature(state.coupling, state.geometry),
        "mean_field_critical_temperature": mean_field.critical_temperature,
        "coexistence_mu": mean_field.coexistence_mu,
        "wells": len(wells),
        "lower_well": wells[0],
        "upper_well": wells[-1],
    }
    if recording:
        second_half = slice(len(recording.frames) // 2, None)
        numbers |= {
            name: recording.column(name)[second_half].mean() for name in ("density", "energy")
        }
    return Result(
        summary=_format_summary(
            state, mean_field, wells, exact, context.is_pane_visible("potential")
        ),
        equation=_format_equation(state, mean_field),
        tables={
            "potential": {"x": DENSITIES, "y": potential},
            "wells": {"x": wells, "y": depths - depths.min()},
            "well names": _build_well_labels(wells, depths - depths.min()),
            "exact": {"x": exact, "y": exact},
            **_build_pair_tables(state.coupling),
            **build_phase_captions(state),
            **build_trace_tables(setup, recording),
            **create_recording_tables(recording),
        },
        numbers=numbers,
        axes={
            "potential.y": Axis((-0.07 * y_max, y_max)),
            "pair.y": Axis((-1.3 * (state.coupling or 1), 1.2 * (state.coupling or 1))),
            **build_trace_axes(setup, recording),
        },
        titles={"lattice": get_lattice_title(state, context)},
        pane_descriptions={}
        if is_running
        else dict.fromkeys(("potential", "trace", "attempt"), LATTICE_REQUIRED_TEXT),
        hidden=("potential", "trace", "mode") if state.slow else ("attempt", "pair"),
    )


def _build_well_labels(wells: Floats, heights: Floats) -> Table:
    """Label the two minima below the barrier, if they are at least 0.85 apart."""
    if wells[-1] - wells[0] < 0.85:
        return {}
    x = [wells[0] + 0.16, wells[-1] - 0.16]
    return {"x": x, "y": heights[[0, -1]], "text": ["← vapour", "liquid →"]}


def _compute_exact_densities(state: LatticeState, mean_field: MeanFieldGas) -> list[float]:
    """Return the infinite lattice's equilibrium densities (one or two), or [] if unknown."""
    t = state.temperature
    if state.dynamics == "kawasaki":
        return []
    if state.coupling == 0:
        return [gibbs_weights([0, state.mu], 1 / t if t else math.inf)[1]]
    if state.is_at_coexistence:
        phases = np.array(coexisting_densities(t, state.coupling, state.geometry))
        return np.unique(np.nan_to_num(phases, nan=0.5)).tolist()
    return [float(mean_field.density(t, state.mu))] if state.geometry == "all-to-all" else []


@functools.lru_cache(maxsize=8)
def _build_pair_tables(depth: float) -> dict[str, Table]:
    core_radius, cutoff = 0.9, 1.2  # step positions, around one lattice spacing
    steps = {
        "x": [core_radius, core_radius, cutoff, cutoff, 2.3],
        "y": [9 * (depth or 1), -depth, -depth, 0, 0],
    }
    return {
        "lennard-jones": {"x": DISTANCES, "y": lennard_jones(DISTANCES, depth)},
        "steps": steps,
        "step names": {
            "x": [core_radius + 0.01, cutoff + 0.01],
            "y": [0.7 * (depth or 1), -depth],
            "text": ["one particle to a site", "−J₀ between neighbours"],
        },
    }


def _format_summary(
    state: LatticeState,
    mean_field: MeanFieldGas,
    wells: Floats,
    exact: list[float],
    has_curve: bool,
) -> str:
    t, t_c = state.temperature, critical_temperature(state.coupling, state.geometry)
    minima_text = " and ".join(f"{well:.2f}" for well in wells)
    count_text = "two wells" if len(wells) > 1 else "one well"
    curve_text = f" The curve has {count_text}, at ρ = {minima_text}." if has_curve else ""
    if state.slow:
        return (
            "This is the Metropolis rule, one step at a time. It picks a site and works out the"
            " cost of filling or emptying it. A free change is always made; a costly one is made"
            " only with probability p."
        )
    if state.dynamics == "kawasaki":
        outcome = "they can gather into droplets" if t < t_c else "they stay mixed"
        return (
            "Swaps only move particles about, so the density ρ stays where it began and μ plays no"
            f" part. At this temperature {outcome}."
        )
    if state.coupling == 0:
        return (
            f"With no attraction each site fills by itself, with probability {exact[0]:.3f}. That"
            " is the softmax of two scores: 0 for empty, and μ/T for full."
        )
    if t == 0:
        return (
            "At T = 0 a costly change is never made, so the lattice only runs downhill, and can"
            f" freeze before it reaches its best state.{curve_text}"
        )
    if state.geometry == "all-to-all":
        return (
            "Every site attracts every other, so only the density matters, and mean-field theory is"
            f" exact for a large lattice.{curve_text}"
        )
    if not state.is_at_coexistence:
        is_above = state.mu > mean_field.coexistence_mu
        prefix = (
            "The chemical potential μ is the reward for adding a particle. It is"
            f" {'above' if is_above else 'below'} the balance point"
            f" μ_c = {format_number(mean_field.coexistence_mu, 4)}, so"
        )
        if t >= t_c:
            # Mean field overestimates |ρ − ½|, so "just" never understates it.
            qualifier = "just " if np.abs(wells - 0.5).max() < 0.05 else ""
            direction = "over" if is_above else "under"
            return (
                f"{prefix} on average this hot gas fills {qualifier}{direction} half of the sites."
            )
        stable, metastable = ("liquid", "vapour") if is_above else ("vapour", "liquid")
        return f"{prefix} this cold gas is stable as {stable}, though {metastable} can linger."
    caveat = ""
    if has_curve:
        caveat = (
            " The mean-field curve ignores the patches, so it still has two wells: it puts T_c"
            f" {mean_field.critical_temperature / t_c - 1:.0%} too high."
        )
    if abs(t / t_c - 1) < CRITICAL_TOLERANCE:
        return (
            f"At the critical temperature, T_c = {format_number(t_c, 4)}, "
            "patches of liquid and vapour"
            f" of every size come and go, and the density wanders.{caveat}"
        )
    if t < t_c:
        return (
            f"Below the critical temperature T_c, vapour at density {exact[0]:.3f} and liquid at"
            f" {exact[-1]:.3f} are equally stable here, so either can take over.{curve_text}"
        )
    if len(wells) > 1:
        return (
            "Above the critical temperature T_c, small patches of liquid and vapour mix into one"
            f" fluid that fills half the sites.{caveat}"
        )
    return (
        f"Heat beats attraction: the particles mix into one fluid, and never condense.{curve_text}"
    )


def _format_equation(state: LatticeState, mean_field: MeanFieldGas) -> str:
    j, t, mu = (format_latex(v, 4) for v in (mean_field.attraction, state.temperature, state.mu))
    if state.slow:
        return (
            r"\weight{p}=\min\!\big(1,\;e^{-(\energy{\Delta H}-\mu\,\Delta N)/\entropy{T}}\big),"
            rf"\quad \mu={mu},\quad \entropy{{T={t}}}"
        )
    return (
        rf"\varphi(\state{{\rho}})=\energy{{-{j}\,\rho^2}}"
        rf"+\entropy{{{t}\,[\rho\ln\rho+(1-\rho)\ln(1-\rho)]}}"
        rf"\weight{{{{}}{'+' if state.mu < 0 else '-'}{mu.removeprefix('-')}\,\rho}}"
    )


def build_figure(builder: FigureBuilder) -> Node:
    potential = builder.create_plot(
        "potential", "Free energy", x="density ρ, the share of sites filled",
        y="free energy φ", x_span=(-0.02, 1.02), y_span=(0, 1), aspect=1.6,
        description="The ball marks the gas’s density now. When cold, it rolls into a well.",
    )  # fmt: skip
    potential.add_rules("exact", "x", "muted", "exact", scale=0.5)
    potential.add_line("potential", "ink", "approximate", legend="mean-field estimate")
    potential.add_legend_entry("exact average density", "muted", required_table="exact")
    potential.add_dots("wells", "paper", line_color="ink", line_width=1.5)
    potential.add_labels("well names", "muted")
    potential.add_dots(
        "ball", "state", scale=3, line_color="paper", legend="the lattice", level="overlay"
    )
    potential.script_tables.add("ball")
    trace = build_trace_plot(builder, guides="exact")
    pair = builder.create_plot(
        "pair", "Energy of two particles", x="distance apart, in sites", y="energy",
        x_span=(0.75, 2.3), y_span=(-1, 1),
        description="Real atoms repel, then attract. The lattice keeps just those two facts.",
    )  # fmt: skip
    pair.add_line("lennard-jones", "ink", legend="atoms (Lennard-Jones)")
    pair.add_line("steps", "energy", "approximate", legend="lattice (schematic)")
    pair.add_labels("step names", "energy", "center_left")
    attempt = Pane(
        "attempt", "attempt", "One attempt to change a site",
        description=("The ringed site, magnified. Blue lines join it to the "
        "particles that attract it."),
    )  # fmt: skip
    plots = builder.create_column(potential, trace, attempt, pair, weights=(3, 2, 1, 1))
    mode = builder.create_controls("mode", "ising")
    return builder.create_row(
        create_lattice_pane(), builder.create_column(mode, plots, ising.build_panes(builder))
    )


VIEW = View(
    id="live",
    title="Live",
    question="When does a gas of sticky particles condense?",
    compute_result=compute_result,
    build_figure=build_figure,
    slider="temperature",
    controls=[
        "temperature",
        "mu",
        InDetails("slow"),
        InMore(*CONTROLS, "start", "brush", TO_CRITICAL_POINT),
    ],
    state=LiveViewState,
    default_panes=("lattice", "potential", "attempt", *ising.PANES),
    # From ρ = ½, at the top of the barrier, this reaches the liquid minimum in about 3 seconds.
    initial_settings={"temperature": 0.45, "mu": -1.99, "speed": 1.0},
    get_sweep_values=lambda state, context: get_sweep_temperatures(
        state, 0.4, 0.6, 0.8, 0.9, 1, 1.1, 1.3, 1.6, 2, 2.5
    ),
    render_animation_frames=lambda state, context: render_lattice_frames(
        Setup.from_state(state, "live"), context
    ),
)
