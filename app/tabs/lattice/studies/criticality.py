"""The Criticality view: four observables against T at four sizes, and live pair correlations."""

import functools
from collections.abc import Iterator

import numpy as np

from gibbslab.core import (
    SQUARE_CRITICAL_BINDER,
    CriticalScan,
    PairCorrelation,
    coexistence_mu,
    critical_temperature,
    exact_curves,
    pair_correlation,
    scan_criticality,
)
from gibbslab.core.checks import Floats

from ....live.frames import decode
from ....live.recording import Recording
from ....live.snapshot import fetch_snapshot
from ....view_api import (
    Axis,
    Context,
    FigureBuilder,
    InDetails,
    Inherited,
    InMore,
    Node,
    Plot,
    Result,
    Table,
    View,
    create_lattice_pane,
    create_recording_tables,
    format_latex,
    format_list,
    share_job,
    to_curve,
)
from ..controls import LATTICE_REQUIRED_TEXT, TO_CRITICAL_POINT
from ..state import LatticeState
from .common import combine_progress, get_lattice_recording, reduce_coupling

# (sizes, sweeps). All-to-all has no cluster update, so it runs more sweeps on smaller lattices.
RUN_SETTINGS = {
    "square": ((8, 16, 32, 64), 3000),
    "triangular": ((8, 16, 32, 64), 2000),
    "all-to-all": ((4, 8, 16, 32), 8000),
}
SHADES = np.array([0.35, 0.55, 0.78, 1.0])
# The values of T/T_c that are simulated.
T_RATIOS = 1 + np.array([-18, -14, -10, -7, -4, -2, 0, 2, 4, 6, 9, 12, 16, 20, 24, 28]) / 100
T_RATIO_SPAN = 0.8, 1.3
COLOURS = {
    "energy": "energy",
    "heat_capacity": "entropy",
    "compressibility": "weight",
    "binder": "state",
}
# Each observable scales as this power of the energy unit.
ENERGY_POWERS = {"energy": 1, "heat_capacity": 0, "compressibility": -1, "binder": 0}
CRITICAL_INDEX = -1, int(np.argmin(abs(T_RATIOS - 1)))  # the largest lattice, at T_c
MAX_SAMPLED_LINES = 256  # rows and columns of the live lattice sampled for its correlation


@share_job()
def _iter_scans(geometry: str, reduced_j0: float, seed: int) -> Iterator[CriticalScan]:
    sizes, sweeps = RUN_SETTINGS[geometry]
    temperatures = T_RATIOS * critical_temperature(1, geometry)
    return scan_criticality(sizes, temperatures, sweeps, reduced_j0, geometry, seed=seed)


@functools.cache
def _compute_exact_curves(geometry: str, reduced_j0: float) -> tuple[Floats, dict[str, Floats]]:
    """Return a T grid and each observable's curves: one per size, then the infinite lattice's."""
    offsets = np.linspace(0.04, 1, 24) ** 2  # dense near T_c, where the curves are steep
    t_ratios = 1 + np.r_[(T_RATIO_SPAN[0] - 1) * offsets[::-1], (T_RATIO_SPAN[1] - 1) * offsets]
    t = t_ratios * critical_temperature(1, geometry)
    curves = [
        exact_curves(t, size, reduced_j0, geometry) for size in (*RUN_SETTINGS[geometry][0], None)
    ]
    return t, {
        name: np.array([getattr(curve_set, name) for curve_set in curves]) for name in COLOURS
    }


def _build_observable_tables(
    name: str, scan: CriticalScan, state: LatticeState
) -> dict[str, Table]:
    unit, reduced_j0 = reduce_coupling(state.coupling)
    scale, t = unit ** ENERGY_POWERS[name], unit * scan.temperatures
    value, error = (scale * array for array in getattr(scan, name))
    x, y = np.tile(t, len(SHADES)), value.ravel()
    sizes = {"size": np.repeat(scan.sizes, len(t)), "shade": np.repeat(SHADES, len(t))}
    lower_bound = y / 100 if name == "compressibility" else -np.inf  # logarithmic axis
    error_bars = {"low": np.maximum(y - error.ravel(), lower_bound), "high": y + error.ravel()}
    tables: dict[str, Table] = {
        name: {"x": x, "y": y, "error": error.ravel(), **error_bars, **sizes}
    }
    t_grid, exact = _compute_exact_curves(state.geometry, reduced_j0)
    *finite, infinite = scale * exact[name]
    if np.isnan(infinite).all():
        tables[f"{name} joined"] = {"xs": [t] * len(SHADES), "ys": list(value), "shade": SHADES}
    else:
        tables[f"{name} exact"] = {
            "xs": [unit * t_grid] * len(SHADES),
            "ys": finite,
            "shade": SHADES,
        }
        tables[f"{name} infinite"] = to_curve(unit * t_grid, infinite)
    return tables


def _build_axes(state: LatticeState) -> dict[str, Axis]:
    unit, reduced_j0 = reduce_coupling(state.coupling)
    t_c = critical_temperature(unit, state.geometry)
    axes = {f"{name}.x": Axis((T_RATIO_SPAN[0] * t_c, T_RATIO_SPAN[1] * t_c)) for name in COLOURS}
    energy = unit * _compute_exact_curves(state.geometry, reduced_j0)[1]["energy"]
    axes["energy.y"] = Axis((energy.min() - 0.02 * unit, energy.max() + 0.02 * unit))
    axes["heat_capacity.y"] = Axis((-0.05, 1.6 if state.geometry == "all-to-all" else 2.8))
    axes["compressibility.y"] = Axis(
        (0.05 / unit, (12 if state.geometry == "all-to-all" else 250) / unit)
    )
    return axes


def _get_exact_density(state: LatticeState) -> float | None:
    """Return ½ for a single phase at μ_c, so that a frame's deviation counts as correlation."""
    is_single_phase = state.temperature >= 0.999 * critical_temperature(
        state.coupling, state.geometry
    )
    return (
        0.5
        if is_single_phase and state.is_at_coexistence and state.dynamics != "kawasaki"
        else None
    )


def _measure_correlation(
    state: LatticeState, context: Context, recording: Recording | None
) -> PairCorrelation | None:
    """Compute the displayed lattice's pair correlation, or return None before its first frame."""
    frame = (
        decode(recording.frames[-1]) if recording else fetch_snapshot(context.lattice.simulation_id)
    )
    if frame is None:
        return None
    stride = -(-len(frame.occupancy) // MAX_SAMPLED_LINES)
    return pair_correlation(
        frame.occupancy, frame.geometry, density=_get_exact_density(state), stride=stride
    )


def _build_correlation_tables(
    correlation: PairCorrelation, state: LatticeState
) -> dict[str, Table]:
    max_distance = len(correlation.distance) - 1
    r = np.unique(np.geomspace(1, max_distance, 40).round().astype(int))
    r = r[correlation.normalised[r] > 0]
    tables = {"correlation": to_curve(r, correlation.normalised[r])}
    if state.geometry != "all-to-all" and state.coupling:
        endpoints = np.array([1, max_distance])
        tables["power law"] = to_curve(
            endpoints, _compute_bond_correlation(state.geometry) * endpoints**-0.25
        )
    return tables


@functools.cache
def _compute_bond_correlation(geometry: str) -> float:
    """Compute the nearest-neighbour correlation G at T_c, from H/V = −(zJ₀/8)(1 + G)."""
    energy = exact_curves(critical_temperature(1, geometry), None, 1, geometry).energy
    return float(4 * energy / coexistence_mu(1, geometry) - 1)


def _format_summary(
    state: LatticeState, scan: CriticalScan, length: float, context: Context
) -> str:
    unit, reduced_j0 = reduce_coupling(state.coupling)
    if not reduced_j0:
        return "With no attraction the sites are independent, and there is no critical point."
    peaks, t_c = (
        scan.compressibility.value.max(axis=1),
        critical_temperature(unit, state.geometry),
    )
    summary = (
        f"The density fluctuates most near the critical temperature, T_c = {t_c:#.3g}. The "
        f"peak is {peaks[-1] / peaks[0]:.0f} times higher in a box of side {scan.sizes[-1]} than "
        f"in one of side {scan.sizes[0]}."
    )
    if context.is_pane_visible("binder") and np.isfinite(scan.binder_crossing):
        summary += f" The Binder curves cross at T = {unit * scan.binder_crossing:#.3g}."
    if state.geometry == "all-to-all":
        if context.is_pane_visible("correlation"):
            summary += " Here distance plays no part."
        return summary
    if (
        context.is_pane_visible("lattice")
        and not state.is_at_coexistence
        and state.dynamics != "kawasaki"
    ):
        return f"{summary} The gas shown is off μ_c, so it is not critical at any T."
    if length >= 1:
        summary += f" Just now, sites are alike over a distance of about {length:.1f}."
    return summary


def _format_equation(scan: CriticalScan, unit: float, context: Context) -> str:
    """Format the Binder cumulant or the compressibility of the largest lattice at T_c."""
    t = unit * scan.temperatures[CRITICAL_INDEX[1]]
    condition = rf"\quad\text{{at }}\entropy{{T}} = {t:#.3g},\ L = {scan.sizes[-1]}"
    if context.is_pane_visible("binder"):
        value, error = (array[CRITICAL_INDEX] for array in scan.binder)
        return (
            r"\state{U} = 1 - \langle m^4\rangle / 3\langle m^2\rangle^2 = "
            rf"{value:.3f} \pm {error:.3f}{condition}"
        )
    value, error = (array[CRITICAL_INDEX] / unit for array in scan.compressibility)
    return (
        r"\weight{\text{compressibility}} = L^2\,\mathrm{Var}\,|\state{\rho} - \tfrac12|"
        rf"/\entropy{{T}} = {format_latex(value)} \pm {format_latex(error, 2)}{condition}"
    )


def _build_size_labels(scan: CriticalScan, unit: float) -> dict[str, Table]:
    """Label the compressibility peaks of the smallest and largest lattices."""
    labels: dict[str, Table] = {}
    for name, index in {"smallest": 0, "largest": -1}.items():
        values, size = scan.compressibility.value[index], scan.sizes[index]
        peak = to_curve(unit * scan.temperatures[values.argmax()], values.max() / unit)
        labels[name] = {**peak, "text": [f"{size} × {size}"]}
    return labels


def compute_result(state: LatticeState, context: Context) -> Iterator[Result]:
    unit, reduced_j0 = reduce_coupling(state.coupling)
    is_running = context.is_pane_visible("lattice")
    recording = get_lattice_recording(state, context) if is_running else None
    static_tables = create_recording_tables(recording) | {"now": {"x": [state.temperature]}}
    axes, observables = (
        _build_axes(state),
        [name for name in COLOURS if context.is_pane_visible(name)],
    )
    titles = {"lattice": "A recording" if recording else "Gas"}
    descriptions = {
        "energy": f"Boxes of side {format_list(RUN_SETTINGS[state.geometry][0])}, all at μ_c."
    }
    if recording:
        titles["correlation"] = "Correlation, last frame"
    low, high = np.multiply(T_RATIO_SPAN, critical_temperature(unit, state.geometry))
    if not low <= state.temperature <= high:
        relation = "colder" if state.temperature < low else "hotter"
        descriptions["compressibility"] = (
            f"Each curve is one size of box. Your T is {relation} than this axis."
        )
    if not is_running:
        descriptions["correlation"] = LATTICE_REQUIRED_TEXT
    if reduced_j0:
        t_c = critical_temperature(unit, state.geometry)
        static_tables["critical"] = {"x": [t_c]}
        if state.geometry == "square":
            static_tables["universal"] = {
                "x": [t_c],
                "y": [SQUARE_CRITICAL_BINDER],
                "text": [f"{SQUARE_CRITICAL_BINDER:.4f} at T_c"],
            }

    should_measure = is_running and context.is_pane_visible("correlation")
    for scan in _iter_scans(state.geometry, reduced_j0, state.seed):
        binder, error = (array[CRITICAL_INDEX] for array in scan.binder)
        tables, length = (
            static_tables | (_build_size_labels(scan, unit) if reduced_j0 else {}),
            np.nan,
        )
        if should_measure and (correlation := _measure_correlation(state, context, recording)):
            tables, length = (
                tables | _build_correlation_tables(correlation, state),
                correlation.length,
            )
            axes = axes | {"correlation.x": Axis((0.9, 1.1 * correlation.distance[-1]))}
        for name in observables:
            tables |= _build_observable_tables(name, scan, state)
        yield Result(
            _format_summary(state, scan, length, context),
            _format_equation(scan, unit, context),
            tables,
            numbers={
                "binder": binder,
                "binder_error": error,
                "binder_crossing": unit * scan.binder_crossing,
                "critical_temperature": critical_temperature(state.coupling, state.geometry),
                "smallest_heat_peak": scan.heat_capacity.value[0].max(),
                "largest_heat_peak": scan.heat_capacity.value[-1].max(),
                "correlation_length": length,
            },
            axes=axes,
            titles=titles,
            pane_descriptions=descriptions,
            progress=combine_progress(scan.sweeps / RUN_SETTINGS[state.geometry][1]),
        )


def _build_plot(builder: FigureBuilder, name: str, title: str, y: str, **options: object) -> Plot:
    plot = builder.create_plot(
        name, title, x="temperature T", y=y, x_span=T_RATIO_SPAN, **{"y_span": (0.1, 1), **options}
    )
    ramp = COLOURS[name]
    plot.add_rules("critical", "x")
    plot.add_rules("now", "x", "entropy", "exact", scale=0.5)
    plot.add_line(f"{name} infinite", scale=0.6)
    plot.add_lines(f"{name} exact", "@shade", ramp=ramp, scale=0.6)
    if name in ("compressibility", "binder"):  # only all-to-all has exact curves of these
        plot.add_lines(f"{name} joined", "@shade", "guide", ramp=ramp)
    plot.add_segments(name, "@shade", ramp=ramp, x0="@x", x1="@x", y0="@low", y1="@high", scale=0.6)
    plot.add_dots(name, "@shade", ramp=ramp, scale=0.8)
    return plot


def build_figure(builder: FigureBuilder) -> Node:
    correlation = builder.create_plot(
        "correlation",
        "Correlation",
        description="How alike two sites are.",
        x="distance r, in sites",
        y="likeness G",
        x_log=True,
        y_log=True,
        x_span=(0.9, 140),
        y_span=(1e-3, 1.2),
    )
    correlation.add_line("power law", "ink", "approximate", legend="theory at T_c")
    correlation.add_dots("correlation", "state", scale=0.8)
    energy = _build_plot(
        builder,
        "energy",
        "Energy",
        "energy per site",
        description="Stronger colour is a larger box.",
    )
    description = "How much the energy fluctuates."
    heat_capacity = _build_plot(
        builder, "heat_capacity", "Heat capacity", "heat capacity C", description=description
    )
    heat_capacity.add_legend_entry("infinite box", "ink", required_table="heat_capacity infinite")
    description = "Compressibility says how much the density wavers. Each curve is one size of box."
    compressibility = _build_plot(
        builder,
        "compressibility",
        "Density fluctuations",
        "compressibility",
        y_log=True,
        description=description,
    )
    compressibility.add_legend_entry("your T", "entropy")
    compressibility.add_labels("largest", "weight", "bottom_left", x_offset=6, y_offset=-2)
    compressibility.add_labels("smallest", "muted", "top_center", y_offset=6)
    description = "How m = 2ρ − 1 is spread. All sizes of box agree at T_c."
    binder = _build_plot(
        builder,
        "binder",
        "Binder cumulant",
        "cumulant U",
        y_span=(-0.15, 0.75),
        description=description,
    )
    binder.add_labels("universal", "muted", "bottom_left", x_offset=24)
    return builder.create_row(
        builder.create_column(create_lattice_pane(slow=False), correlation, weights=(1.4, 1)),
        builder.create_column(compressibility, binder),
        builder.create_column(energy, heat_capacity),
        weights=(0.85, 1.1, 1),
    )


def get_sweep_values(state: LatticeState, context: Context) -> Floats:
    """Return only eight temperatures, because an export stores a lattice recording for each."""
    t_c = critical_temperature(reduce_coupling(state.coupling)[0], state.geometry)
    return t_c * np.array([0.8, 0.9, 0.96, 1, 1.04, 1.1, 1.2, 1.3])


VIEW = View(
    "criticality",
    "Criticality",
    "What happens to fluctuations at the critical point?",
    compute_result,
    build_figure,
    slider="temperature",
    controls=[
        "temperature",
        InDetails("geometry"),
        TO_CRITICAL_POINT,
        InMore("mu", "dynamics", "coupling", "size", "seed"),
        Inherited("speed", "start"),
    ],
    state=LatticeState,
    default_panes=["lattice", "compressibility"],
    get_sweep_values=get_sweep_values,
    refresh=0.5,
)
