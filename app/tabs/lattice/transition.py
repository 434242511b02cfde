"""The Transition view: ramp, quench and droplet experiments on the live lattice."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gibbslab.core import (
    MeanFieldGas,
    coexisting_densities,
    critical_droplet_radius,
    critical_temperature,
    droplet_cost,
)
from gibbslab.core.checks import Floats
from gibbslab.core.lattice.firstorder import loop_area, waiting_time

from ...live.experiments import create_experiment, get_hold_sweeps
from ...live.recording import Recording
from ...live.settings import Setup
from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Node,
    Result,
    StateUpdate,
    Table,
    View,
    create_lattice_pane,
    create_recording_tables,
    format_latex,
    format_number,
    get_lattice_title,
    get_recording,
    render_lattice_frames,
    to_curve,
)
from .controls import CONTROLS, LATTICE_REQUIRED_TEXT, build_phase_captions, get_sweep_temperatures
from .nucleation import COLD_RATIO, recommend_increase
from .state import LatticeState
from .trace import build_trace_axes, build_trace_plot, build_trace_tables

DENSITIES = (1 + np.tanh(np.sinh(np.linspace(-3.3, 3.3, 201)))) / 2  # extends close to 0 and 1


def _create_setup(state: LatticeState) -> Setup:
    return Setup.from_state(state, "transition").replace(slow=False)


def _get_offset(state: LatticeState) -> float:
    """Return the current experiment's offset Δμ from μ_c."""
    return {"ramp": state.span, "quench": state.jump, "droplets": state.excess}[state.experiment]


def compute_result(state: LatticeState, context: Context) -> Result:
    setup, t, offset = _create_setup(state), state.temperature, _get_offset(state)
    mean_field = MeanFieldGas(state.coupling, state.geometry)
    mu_c, vapour, liquid = mean_field.maxwell_line(t)
    exact = np.array(coexisting_densities(t, state.coupling, state.geometry))
    radius = math.nan
    if state.geometry == "square" and state.experiment != "ramp":
        radius = critical_droplet_radius(t, mu_c + offset, state.coupling)
    x_range = 1.6 * max(offset, 0.25 * mean_field.attraction)
    is_running = context.is_pane_visible("lattice")
    recording = get_recording(setup, context) if is_running else None
    isotherm = np.clip(mean_field.isotherm(DENSITIES, t), mu_c - 9 * x_range, mu_c + 9 * x_range)
    tables: dict[str, Table] = {
        "isotherm": {
            "x": np.r_[mu_c - 9 * x_range, isotherm, mu_c + 9 * x_range],
            "y": np.r_[0, DENSITIES, 1],
        },
        "maxwell": to_curve(mu_c, [vapour, liquid]) if vapour < liquid else {},
        "exact": to_curve(mu_c, exact) if exact[0] < exact[1] else {},
        "jump": {"x": [get_hold_sweeps(setup)] if state.experiment == "quench" else []},
        **build_phase_captions(state.replace(slow=False)),
        **build_trace_tables(setup, recording),
        **create_recording_tables(recording),
    }
    axes = {
        "loop.x": Axis((mu_c - x_range, mu_c + x_range)),
        **build_trace_axes(setup, recording),
    }
    numbers = {"coexistence_mu": mu_c, "maxwell_vapour": vapour, "maxwell_liquid": liquid}
    if math.isfinite(radius):
        barrier_tables, barrier_axes = _build_barrier_data(setup, radius, mu_c + offset, recording)
        tables |= barrier_tables
        axes |= barrier_axes
        numbers |= {"critical_radius": radius, "barrier": barrier_tables["summit"]["y"][0]}
    can_paint = is_running and state.experiment == "droplets"
    return Result(
        summary=_format_summary(state, radius),
        equation=_format_equation(state, mean_field, radius),
        tables=tables,
        numbers=numbers | (_measure_recording(setup, recording) if recording else {}),
        axes=axes,
        titles={"lattice": get_lattice_title(state, context)},
        pane_descriptions=_describe_panes(state)
        if is_running
        else dict.fromkeys(("loop", "trace"), LATTICE_REQUIRED_TEXT),
        hints={"barrier": "Paint droplets on the lattice" if can_paint else ""},
        hidden=("loop",) if math.isfinite(radius) else ("barrier",),
    )


def _describe_panes(state: LatticeState) -> dict[str, str]:
    if state.experiment == "ramp":
        return {"loop": "Green dots follow the gas, anticlockwise, as μ rises and falls."}
    if state.experiment == "quench":
        return {"trace": "μ jumps at the dotted line. Grey dots are earlier cycles."}
    return {}


def _build_barrier_data(
    setup: Setup, critical_radius: float, mu: float, recording: Recording | None
) -> tuple[dict[str, Table], dict[str, Axis]]:
    def compute_cost(radius: ArrayLike) -> Floats:
        return droplet_cost(radius, setup.temperature, mu, setup.coupling)

    size = recording.column("size")[0] if recording else setup.size
    initial_radii = size * np.array(
        create_experiment(setup).droplet_radii if setup.experiment == "droplets" else [0.0]
    )
    radii, height = np.linspace(0, 2.3 * critical_radius, 80), float(compute_cost(critical_radius))
    tables: dict[str, Table] = {
        "barrier": {"x": radii, "y": compute_cost(radii)},
        "summit": {
            "x": [critical_radius],
            "y": [height],
            "text": [f"critical radius R* = {critical_radius:,.1f}"],
        },
        "placed": {"x": initial_radii, "y": [compute_cost(radius) for radius in initial_radii]},
    }
    if not recording:
        tables["brush"] = {"x": [setup.brush], "y": [-0.6 * height], "text": ["your brush"]}
    return tables, {
        "barrier.x": Axis((0, radii[-1])),
        "barrier.y": Axis((-0.7 * height, 1.35 * height)),
    }


def _measure_recording(setup: Setup, recording: Recording) -> dict[str, float]:
    """Compute the experiment's measurements, at the time resolution of the recorded frames."""
    sweep, mu, density = (recording.column(name) for name in ("sweep", "mu", "density"))
    measurements = {"density": density[-1]}
    if setup.experiment == "ramp":
        measurements["loop_area"] = loop_area(mu[1:], density[1:])  # skip the initial state
    if setup.experiment == "quench":
        measurements["waited"] = waiting_time(sweep - get_hold_sweeps(setup), density)
    return measurements


def _format_summary(state: LatticeState, radius: float) -> str:
    t_c = critical_temperature(state.coupling, state.geometry)
    if state.dynamics == "kawasaki":
        return "Swaps keep the number of particles fixed, so changing μ does nothing."
    if state.coupling == 0:
        return "With no attraction there is no barrier: the density follows μ at once, both ways."
    if state.temperature >= t_c:
        return (
            f"From the critical temperature T_c = {format_number(t_c, 4)} up, there is no barrier"
            " between vapour and liquid. The density follows the chemical potential μ, with only a"
            " little lag. A colder gas would condense late."
        )
    if state.dynamics == "cluster":
        return (
            "This rule fills or empties whole clusters at once, so it need not wait for a droplet."
            " The gas condenses close to the balance point μ_c."
        )
    if state.experiment == "ramp":
        reason = (
            "With no droplets to start the change, it waits until that phase becomes unstable."
            if state.geometry == "all-to-all"
            else "The new phase must wait for a droplet or a bubble to form."
        )
        return (
            "A cold gas clings to its phase past the balance point μ_c: it condenses late and boils"
            f" late, or never if μ swings too little. {reason} This is hysteresis."
        )
    if state.geometry == "all-to-all":
        return (
            "When every site attracts every other there are no droplets. The whole lattice must"
            " change at once, so the vapour lasts until μ is high enough to make it unstable."
        )
    size_text = (
        f" about {radius:,.1f} sites in radius" if math.isfinite(radius) else " large enough"
    )
    if state.experiment == "quench":
        return (
            "The chemical potential μ jumps past the balance point μ_c. The vapour waits until"
            f" chance builds a droplet{size_text}, which then takes over. A larger jump shortens"
            " the wait."
        )
    summary = (
        "A droplet’s area lowers the free energy and its edge raises it, so small droplets"
        " evaporate and large ones grow."
    )
    if math.isfinite(radius):
        summary += f" Theory puts the divide at a radius of {radius:,.1f} sites."
    return summary


def _format_equation(state: LatticeState, mean_field: MeanFieldGas, radius: float) -> str:
    if math.isfinite(radius):
        return (
            r"\Delta\Phi(R)=\energy{2\pi R\,\sigma}-\weight{\pi R^2\,\Delta\rho\,\Delta\mu},\qquad "
            rf"R^*=\sigma/(\Delta\rho\,\weight{{\Delta\mu}})={format_latex(radius)}"
        )
    slope, t = format_latex(2 * mean_field.attraction, 4), format_latex(state.temperature, 4)
    return (
        r"\text{mean field: }"
        rf"\weight{{\mu}}=\energy{{-{slope}\,\rho}}+\entropy{{{t}\,\ln[\rho/(1-\rho)]}},\qquad "
        rf"\mu_c={format_latex(mean_field.coexistence_mu, 4)}"
    )


def build_figure(builder: FigureBuilder) -> Node:
    loop = builder.create_plot(
        "loop", "Density against μ", x="chemical potential μ",
        y="density ρ", x_span=(0, 1), y_span=(-0.03, 1.03), aspect=1.25,
        description="Green dots follow the gas. The large one is now.",
    )  # fmt: skip
    loop.add_line("exact", "faint", scale=3)
    loop.add_legend_entry("exact jump, at μ_c", "faint", required_table="exact")
    loop.add_line("isotherm", "muted", "approximate", scale=0.6, legend="mean-field estimate")
    loop.add_line("maxwell", "muted", "approximate", scale=0.6)
    # A density jump spans only a few frames, so dots alone would leave gaps in the loop.
    loop.add_line("loop", "state", line_alpha=0.45, level="overlay")
    loop.add_dots("loop", "state", scale=0.7, legend="the lattice", level="overlay")
    loop.add_dots("now", "state", scale=2.3, line_color="paper", level="overlay")
    barrier = builder.create_plot(
        "barrier", "What a droplet costs", x="droplet’s radius R, in sites",
        y="free energy cost ΔΦ", x_span=(0, 1), y_span=(0, 1),
        description="Left of the peak a droplet tends to shrink; right of it, to grow.",
    )  # fmt: skip
    barrier.add_rules("brush", "x")
    barrier.add_labels("brush", "muted", "bottom_left")
    barrier.add_line("barrier", "ink", "approximate", legend="theory, for a round droplet")
    barrier.add_dots("summit", "paper", line_color="ink", line_width=1.5)
    barrier.add_labels("summit", "ink", "bottom_center", y_offset=-4)
    barrier.add_dots("placed", "state", scale=1.5, legend="starting size")
    loop.script_tables |= {"loop", "now"}
    trace = build_trace_plot(builder)
    trace.add_rules("jump", "x", "weight")
    plots = builder.create_column(
        builder.create_controls(
            "choices", "experiment", "droplets", LOWER_TEMPERATURE, INCREASE_OFFSET
        ),
        loop,
        barrier,
        trace,
        weights=(1, 3, 3, 2),
    )
    return builder.create_row(create_lattice_pane("transition", slow=False), plots)


def _get_cold_temperature(state: LatticeState) -> float:
    return round(COLD_RATIO * critical_temperature(state.coupling, state.geometry), 3)


def _lower_temperature(state: LatticeState, context: Context) -> StateUpdate:
    settings = {"temperature": _get_cold_temperature(state)}
    return StateUpdate(settings | recommend_increase(state.replace(**settings)))


INCREASE_OFFSET = Action[LatticeState](
    "further",
    lambda state, context: f"Raise Δμ to {format_number(max(recommend_increase(state).values()))}",
    lambda state, context: StateUpdate(recommend_increase(state)),
    is_visible=lambda state, context: (
        bool(recommend_increase(state)) and state.temperature <= 1.3 * _get_cold_temperature(state)
    ),
)
LOWER_TEMPERATURE = Action[LatticeState](
    "cool",
    lambda state, context: f"Cool to T = {format_number(_get_cold_temperature(state), 4)}",
    _lower_temperature,
    is_visible=lambda state, context: state.temperature > 1.3 * _get_cold_temperature(state) > 0,
)

VIEW = View(
    id="transition",
    title="Transition",
    question="Why does a cold gas condense late, and all at once?",
    compute_result=compute_result,
    build_figure=build_figure,
    slider="temperature",
    controls=["temperature", "span", "jump", "excess", InMore("brush", "period", *CONTROLS)],
    state=LatticeState,
    default_panes=("loop", "barrier", "lattice", "choices"),
    initial_settings={"speed": 10.0},  # completes the hysteresis loop in 5 seconds
    private_settings=["speed"],
    get_sweep_values=lambda state, context: get_sweep_temperatures(
        state, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5
    ),
    render_animation_frames=lambda state, context: render_lattice_frames(
        _create_setup(state), context
    ),
)
