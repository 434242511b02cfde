"""The Phases view: simulated and mean-field density maps over (T, μ), and the T–ρ plane."""

import functools
from collections.abc import Iterator

import numpy as np

from gibbslab.core import (
    CriticalScan,
    MeanFieldGas,
    PhaseDiagram,
    coexistence_mu,
    coexisting_densities,
    critical_temperature,
    scan_criticality,
    scan_phase_diagram,
)
from gibbslab.core.checks import Floats

from ....view_api import (
    Axis,
    Context,
    FigureBuilder,
    InDetails,
    Inherited,
    InMore,
    Node,
    Plot,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    create_lattice_pane,
    create_recording_tables,
    format_latex,
    format_number,
    get_lattice_title,
    share_job,
    to_curve,
    to_image,
)
from ..state import LatticeState
from .common import (
    combine_progress,
    get_lattice_recording,
    interleave_jobs,
    reduce_coupling,
    start_job_if,
)

GRID_SIZE = 48
CELL_CENTRES = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
# (size, sweeps) of one run. Only the square lattice has the fast checkerboard update.
RUN_SETTINGS = {"square": (64, 1000), "triangular": (24, 250), "all-to-all": (24, 150)}
COEXISTENCE_SIZE, COEXISTENCE_SWEEPS = 64, 400
COEXISTENCE_RATIOS = np.array([0.45, 0.6, 0.7, 0.78, 0.85, 0.9, 0.94, 0.97])  # T/T_c


def _get_map_bounds(geometry: str, coupling: float) -> tuple[float, float, float]:
    """Return (t_max, mu_min, mu_max) of the density maps."""
    unit, reduced_j0 = reduce_coupling(coupling)
    mu_c = coexistence_mu(unit * reduced_j0, geometry)
    return 1.5 * MeanFieldGas(unit, geometry).critical_temperature, mu_c - unit, mu_c + unit


def _build_grid(geometry: str, coupling: float) -> tuple[Floats, Floats]:
    t_max, mu_min, mu_max = _get_map_bounds(geometry, coupling)
    return t_max * CELL_CENTRES, mu_min + (mu_max - mu_min) * CELL_CENTRES


@share_job()
def _iter_diagrams(
    geometry: str, reduced_j0: float, seed: int
) -> Iterator[tuple[PhaseDiagram, Floats]]:
    temperatures, mus = _build_grid(geometry, reduced_j0)
    for diagram in scan_phase_diagram(
        temperatures, mus, *RUN_SETTINGS[geometry], reduced_j0, geometry, seed=seed
    ):
        yield diagram, diagram.preview


@share_job()
def _iter_coexistence_scans(geometry: str, seed: int) -> Iterator[CriticalScan]:
    temperatures = COEXISTENCE_RATIOS * critical_temperature(1, geometry)
    return scan_criticality(
        [COEXISTENCE_SIZE], temperatures, COEXISTENCE_SWEEPS, 1, geometry, seed=seed
    )


@functools.lru_cache(1024)
def _simulate_density(t: float, mu: float, coupling: float, geometry: str, seed: int) -> float:
    size, sweeps = RUN_SETTINGS[geometry]
    diagrams = scan_phase_diagram(
        [t], [mu], size, 4 * sweeps, coupling, geometry, seed=seed, threads=1
    )
    return next(diagrams).density.item()


def _build_map_image(density: Floats, geometry: str, coupling: float) -> Table:
    t_max, mu_min, mu_max = _get_map_bounds(geometry, coupling)
    return to_image(np.ascontiguousarray(density.T, np.float32), (0, t_max), (mu_min, mu_max))


def _join_branches(densities: tuple[Floats, Floats], temperatures: Floats) -> Table:
    return to_curve(
        np.r_[densities[0], densities[1][::-1]], np.r_[temperatures, temperatures[::-1]]
    )


@functools.lru_cache(16)
def _build_theory_tables(geometry: str, coupling: float) -> dict[str, Table]:
    mean_field = MeanFieldGas(coupling, geometry)
    temperatures, mus = _build_grid(geometry, coupling)
    density = mean_field.density(temperatures[:, None], mus)
    tables = {"mean-field map": _build_map_image(density, geometry, coupling)}
    if not reduce_coupling(coupling)[1]:
        return tables | {"regions": {"x": [0.5], "y": [temperatures[-8]], "text": ["one fluid"]}}
    t_c, t_mf = critical_temperature(coupling, geometry), mean_field.critical_temperature
    mu, t_ratios = mean_field.coexistence_mu, 1 - np.linspace(1, 0, 120) ** 4  # dense near T_c
    tables["phase names"] = {
        "x": [t_c / 2, t_c / 2, 1.25 * t_mf],
        "y": [mu + coupling / 2, mu - 0.7 * coupling, mu - 0.7 * coupling],
        "text": ["liquid", "vapour", "one fluid"],
        "ink": ["paper", "ink", "ink"],
    }
    for name, t_end in {"simulated": t_c, "mean-field": t_mf}.items():
        tables[f"{name} line"] = to_curve([0, t_end], mu)
        tables[f"{name} end"] = {"x": [t_end], "y": [mu], "text": ["critical point"]}
    labels = {"mean field": (0.5, t_mf), "exact": (0.34, t_c)}
    if t_c == t_mf:
        labels = {"mean field is exact": (0.5, t_c)}
    x, y = zip(*labels.values(), strict=True)
    label_t = 0.8 * t_mf
    return tables | {
        "names": {"x": list(x), "y": list(y), "text": list(labels)},
        "spinodal name": {
            **to_curve(mean_field.spinodal(label_t)[1], label_t),
            "text": ["spinodal"],
        },
        "exact": _join_branches(
            coexisting_densities(t_c * t_ratios, coupling, geometry), t_c * t_ratios
        ),
        "binodal": _join_branches(mean_field.binodal(t_mf * t_ratios), t_mf * t_ratios),
        "spinodal": _join_branches(mean_field.spinodal(t_mf * t_ratios), t_mf * t_ratios),
        "regions": {
            "x": [0.28, 0.22],  # avoids the state marker, which is at ρ = ½ when μ = μ_c
            "y": [0.4 * t_c, 1.3 * t_mf],
            "text": ["vapour\n+ liquid", "one fluid"],
        },
    }


def _build_coexistence_tables(scan: CriticalScan, unit: float) -> dict[str, Table]:
    liquid, error = (array[0] for array in scan.liquid_density)
    x, y = np.r_[1 - liquid, liquid], np.tile(unit * scan.temperatures, 2)
    error = np.tile(error, 2)
    return {
        "points": to_curve(x, y),
        "errors": {"x0": x - error, "x1": x + error, "y0": y, "y1": y},
    }


def _format_summary(state: LatticeState, density: float, has_theory: bool) -> str:
    t, t_c = state.temperature, critical_temperature(state.coupling, state.geometry)
    t_mf = MeanFieldGas(state.coupling, state.geometry).critical_temperature
    if t_c == 0:
        return "With no attraction nothing condenses: the density follows μ smoothly at any T."
    if t >= t_c:
        summary = (
            "A cold gas condenses all at once as the chemical potential μ rises past μ_c. From the "
            f"critical temperature T_c = {format_number(t_c, 4)} up, its density changes smoothly."
        )
        if has_theory and t < t_mf:
            summary += (
                f" Mean-field theory wrongly keeps the jump up to T = {format_number(t_mf, 4)}."
            )
        return summary
    if state.is_at_coexistence:
        vapour, liquid = coexisting_densities(t, state.coupling, state.geometry)
        return (
            f"At μ_c, vapour of density {vapour:.2f} and liquid of density {liquid:.2f} are "
            "equally stable. They average ½; a lattice may hold both, or keep to one for ages."
        )
    stable, metastable = ("liquid", "vapour") if density > 0.5 else ("vapour", "liquid")
    return (
        "Below the critical temperature T_c the density jumps as μ crosses μ_c, and on this side "
        f"the {stable} is stable. A running lattice can linger as {metastable} before it "
        "gets there."
    )


def _format_equation(state: LatticeState, density: float, has_theory: bool) -> str:
    gas, t, mu = MeanFieldGas(state.coupling, state.geometry), state.temperature, state.mu
    densities = gas.minima(t, mu) if state.is_at_coexistence else [gas.density(t, mu)]
    mean_field = r"\text{ or }".join(f"{rho:.2f}" for rho in densities)
    equation = (
        rf"\text{{density, averaged over a long run: }}\state{{\rho}}(\entropy{{T}} = "
        rf"{format_latex(t, 4)}, "
        rf"\weight{{\mu}} = {format_latex(mu, 4)}) = {density:.2f}"
    )
    return rf"{equation}\quad \text{{mean field: }} {mean_field}" if has_theory else equation


def compute_result(state: LatticeState, context: Context) -> Iterator[Result]:
    geometry, coupling, t, mu = state.geometry, state.coupling, state.temperature, state.mu
    unit, reduced_j0 = reduce_coupling(coupling)
    size, density = (
        RUN_SETTINGS[geometry][0],
        _simulate_density(t, mu, coupling, geometry, state.seed),
    )
    mean_field = MeanFieldGas(coupling, geometry)
    t_max, mu_min, mu_max = _get_map_bounds(geometry, coupling)
    axes = {"plane.y": Axis((0, t_max))}
    for name in "simulated", "mean-field":
        axes |= {f"{name}.x": Axis((0, t_max)), f"{name}.y": Axis((mu_min, mu_max))}
    marks: dict[str, Table] = {"here": to_curve(t, mu), "state": to_curve(density, t)}
    title = "Swaps ignore μ" if state.dynamics == "kawasaki" else get_lattice_title(state, context)

    has_theory = context.is_pane_visible("mean-field", "plane")
    # An export that includes the theory panes omits the lattice, to limit its file size.
    is_running = context.is_pane_visible("lattice") and (
        context.host.is_interactive or not has_theory
    )
    marks |= create_recording_tables(get_lattice_recording(state, context) if is_running else None)
    for map_result, scan in interleave_jobs(
        # handle_plane_tap looks up μ in the simulated map.
        start_job_if(
            context.is_pane_visible("simulated", "plane"),
            _iter_diagrams,
            geometry,
            reduced_j0,
            state.seed,
        ),
        start_job_if(
            context.is_pane_visible("plane"), _iter_coexistence_scans, geometry, state.seed
        ),
    ):
        tables, fractions = _build_theory_tables(geometry, coupling) | marks, []
        if map_result:
            tables["simulated map"] = _build_map_image(map_result[1], geometry, coupling)
            fractions.append(map_result[0].progress)
        if scan:
            tables |= _build_coexistence_tables(scan, unit) if reduced_j0 else {}
            fractions.append(scan.sweeps / COEXISTENCE_SWEEPS)
        yield Result(
            _format_summary(state, density, has_theory),
            _format_equation(state, density, has_theory),
            tables,
            numbers={
                "density": density,
                "mean_field_density": float(mean_field.density(t, mu)),
                "critical_temperature": critical_temperature(coupling, geometry),
                "mean_field_critical_temperature": mean_field.critical_temperature,
            },
            axes=axes,
            titles={"lattice": title, "simulated": f"Phase map, {size} × {size} sites"},
            hints={"simulated": "Click to set T and μ"},
            hidden=() if is_running else ("lattice",),
            progress=combine_progress(*fractions),
        )


def _select_point(state: LatticeState, temperature: float, mu: float) -> StateUpdate:
    """Set T and μ, snapping μ to μ_c within half a cell because a click cannot hit it exactly."""
    unit, mu_c = reduce_coupling(state.coupling)[0], coexistence_mu(state.coupling, state.geometry)
    digits = 3 - int(np.floor(np.log10(unit)))
    mu = mu_c if abs(mu - mu_c) < unit / GRID_SIZE else round(mu, digits)
    return StateUpdate({"temperature": max(round(temperature, digits), 0.0), "mu": mu})


def handle_map_tap(state: LatticeState, context: Context, event: PointerEvent) -> StateUpdate:
    return _select_point(state, event.x, event.y)


def handle_plane_tap(state: LatticeState, context: Context, event: PointerEvent) -> StateUpdate:
    """Set T to `event.y`, and μ to the value at which the simulated density is `event.x`."""
    t = max(event.y, 0.0)
    vapour, liquid = coexisting_densities(t, state.coupling, state.geometry)
    if vapour <= event.x <= liquid:
        return _select_point(state, t, coexistence_mu(state.coupling, state.geometry))
    _, density_map = next(
        _iter_diagrams(state.geometry, reduce_coupling(state.coupling)[1], state.seed)
    )
    temperatures, mus = _build_grid(state.geometry, state.coupling)
    isotherm = np.maximum.accumulate(density_map[np.argmin(abs(temperatures - t))])
    return _select_point(state, t, float(np.interp(event.x, isotherm, mus)))


def _add_state_marker(plot: Plot, table: str) -> None:
    plot.add_dots(table, "entropy", scale=1.8, line_color="paper", line_width=2)


def _build_map_plot(
    builder: FigureBuilder, name: str, title: str, style: str, description: str
) -> Plot:
    plot = builder.create_plot(
        name, title, x="temperature T", y="chemical potential μ", x_span=(0, 1), y_span=(0, 1),
        aspect=1.2, description=description,
    )  # fmt: skip
    plot.add_image(f"{name} map", "state")
    plot.add_line(f"{name} line", "ink", style)
    plot.add_dots(f"{name} end")
    plot.add_labels(f"{name} end", anchor="top_center", y_offset=8)
    plot.add_labels("phase names", "@ink")
    _add_state_marker(plot, "here")
    plot.on_tap("Take the lattice to this T and μ", handle_map_tap, follow=True)
    return plot


def _build_plane_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "plane",
        "Where both phases coexist",
        x="density ρ",
        y="temperature T",
        x_span=(-0.02, 1.02),
        y_span=(0, 1),
        aspect=1.1,
        description="Under the dome, vapour and liquid separate; under the spinodal, at once.",
    )
    plot.add_line("spinodal", "muted", "guide", scale=1)
    plot.add_line("binodal", "ink", "approximate")
    plot.add_line("exact")
    plot.add_dots("points", "state")
    plot.add_segments("errors", "state")
    plot.add_labels("regions", "muted", text_align="center")
    plot.add_legend_entry("simulated", "state", "dot")
    plot.add_labels("names", anchor="bottom_center", y_offset=-4)
    plot.add_labels("spinodal name", "muted", "top_right")
    _add_state_marker(plot, "state")
    plot.on_tap("Take the lattice to this density and T", handle_plane_tap, follow=True)
    return plot


def build_figure(builder: FigureBuilder) -> Node:
    description = "Greener is denser. The orange dot is your setting."
    simulated_map = _build_map_plot(builder, "simulated", "Simulated", "exact", description)
    simulated_map.add_colour_bar("state", "empty", "full")
    description = "The same map, if every site felt the average density."
    mean_field_map = _build_map_plot(
        builder, "mean-field", "Mean-field estimate", "approximate", description
    )
    maps = builder.create_column(simulated_map, mean_field_map)
    return builder.create_row(
        create_lattice_pane(slow=False), maps, _build_plane_plot(builder), weights=(1, 1.3, 1)
    )


VIEW = View(
    "phases",
    "Phases",
    "When is the gas a vapour, and when a liquid?",
    compute_result,
    build_figure,
    slider="temperature",
    controls=[
        "temperature",
        "mu",
        InDetails("geometry"),
        InMore("coupling", "seed"),
        Inherited("size", "dynamics", "speed", "start"),
    ],
    state=LatticeState,
    default_panes=["simulated", "lattice"],
)
