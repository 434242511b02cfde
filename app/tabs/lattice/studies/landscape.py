"""The Landscape view: φ(ρ) and its terms, the measured −(T/V) ln P(ρ), and the factors of P(ρ)."""

from collections.abc import Iterator

import numpy as np

from gibbslab.core import (
    MeanFieldGas,
    SampledDistribution,
    exact_distribution,
    mean_field_distribution,
    sample_distribution,
)
from gibbslab.core.checks import Floats

from ....view_api import (
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Integer,
    Node,
    Result,
    Table,
    View,
    format_list,
    share_job,
    to_bars,
    to_curve,
)
from ..state import LatticeState
from .common import combine_progress, interleave_jobs, reduce_coupling, start_job_if

DENSITIES = (1 - np.cos(np.linspace(0, np.pi, 201))) / 2  # dense at the ends, where φ is steep
DENSITY_SPAN = (-0.02, 1.02)
MIN_PROBABILITY = 1e-5
_iter_histograms = share_job(max_size=32)(sample_distribution)


class _BoxSizeParameter(Integer):
    def constrain_value(self, value: int, state: LatticeState, context: Context) -> int:
        return value - value % 2 if state.geometry == "triangular" else value


class LandscapeState(LatticeState):
    box = _BoxSizeParameter(
        8,
        "Sites along the box’s side",
        4,
        64,
        stops=[4, 6, 8, 10, 12, 16, 24, 32, 48, 64],
        symbol="L",
    )


def _get_sweep_count(size: int) -> int:
    return min(200_000, 2**23 // size**2)


def _build_term_data(state: LandscapeState) -> tuple[dict[str, Table], Axis]:
    gas = MeanFieldGas(state.coupling, state.geometry)
    terms = gas.terms(DENSITIES, state.temperature, state.mu)
    curves = {name: getattr(terms, name) for name in ("energy", "entropy", "chemical")}
    curves["phi"] = terms.total
    # The axis covers the sliders' full range, and grows only for a typed value outside it.
    energy_scale = max(1.0, state.coupling)
    low = min(-max(gas.attraction, energy_scale), *map(np.min, curves.values()))
    high = max(gas.attraction + energy_scale, *map(np.max, curves.values()))
    return {name: to_curve(DENSITIES, y) for name, y in curves.items()}, Axis(
        (1.05 * low, 1.05 * high)
    )


def _build_factor_data(state: LandscapeState) -> tuple[dict[str, Table], dict[str, float]]:
    """Return tables of multiplicity, Boltzmann factor and product, and statistics at the mode."""
    product = mean_field_distribution(
        state.box, state.temperature, state.mu, state.coupling, state.geometry
    )
    p, x = product.probability, product.density
    factors = np.exp(
        [product.log_multiplicity - product.log_multiplicity.max(), product.log_boltzmann]
    )
    style = "exact" if state.geometry == "all-to-all" or state.coupling == 0 else "approximate"
    tables = {
        "multiplicity": to_curve(x, factors[0]),
        f"{style} factor": to_curve(x, factors[1]),
        f"{style} product": to_curve(x, p / p.max()),
        "product": {"x": x, "low": np.zeros_like(x), "high": p / p.max()},
    }
    peak_index = int(np.argmax(p.round(12)))
    has_two_wells = (
        len(MeanFieldGas(state.coupling, state.geometry).minima(state.temperature, state.mu)) > 1
    )
    peak_weights = p * ((x - 0.5) * (x[peak_index] - 0.5) >= 0) if has_two_wells else p
    return tables, {
        "likeliest_n": peak_index,
        "log10_multiplicity": product.log_multiplicity[peak_index] / np.log(10),
        "log10_boltzmann": product.log_boltzmann[peak_index] / np.log(10),
        "peak_width": float(np.sqrt(np.cov(x, aweights=peak_weights, ddof=0))),
    }


def _format_summary(
    state: LandscapeState, wells: Floats, histogram: SampledDistribution | None
) -> str:
    minima_text = format_list([f"{well:.2f}" for well in wells])
    prefix = (
        "The likeliest densities balance many arrangements against low energy. Mean-field theory "
        f"finds {'wells' if len(wells) > 1 else 'one well'} at ρ = {minima_text}."
    )
    if histogram is None:
        return prefix
    subject, unvisited_count = (
        f"The simulated {state.box} × {state.box} box",
        (histogram.counts == 0).sum(),
    )
    suffix = (
        f" It never visited {unvisited_count:,} of its {len(histogram.counts):,} densities."
        if unvisited_count
        else ""
    )
    mean = histogram.probability @ histogram.density
    if len(wells) == 1:
        return f"{prefix} {subject} averages ρ = {mean:.2f}.{suffix}"
    if histogram.crossings == 0:
        return f"{prefix} {subject} stayed near ρ = {mean:.2f}: its dots show one side only."
    if state.geometry == "all-to-all":
        return f"{prefix} {subject} crossed between them {histogram.crossings:,} times.{suffix}"
    barrier, mean_field_barrier = (
        _get_measured_barrier(histogram),
        _compute_mean_field_barrier(state, wells),
    )
    if not barrier < mean_field_barrier:
        return f"{prefix} {subject} was seen on both sides of ρ = ½.{suffix}"
    return (
        f"{prefix} At ρ = ½ its curve is {mean_field_barrier:.3f} high; the simulation’s is only "
        f"{barrier:.3f}, because particles can clump."
    )


def _get_measured_barrier(histogram: SampledDistribution) -> float:
    """Return the measured potential at ρ = ½, relative to its minimum."""
    return float(histogram.potential[len(histogram.counts) // 2])


def _compute_mean_field_barrier(state: LandscapeState, wells: Floats) -> float:
    phi = MeanFieldGas(state.coupling, state.geometry).potential(
        [0.5, *wells], state.temperature, state.mu
    )
    return float(phi[0] - phi.min())


def compute_result(state: LandscapeState, context: Context) -> Iterator[Result]:
    settings = state.temperature, state.mu, state.coupling, state.geometry
    gas = MeanFieldGas(state.coupling, state.geometry)
    wells = gas.minima(state.temperature, state.mu)
    (terms, terms_axis), (factors, peak) = _build_term_data(state), _build_factor_data(state)
    phi_min = gas.potential(wells, state.temperature, state.mu).min()
    y_max = (
        0.25 * MeanFieldGas(reduce_coupling(state.coupling)[0], state.geometry).critical_temperature
    )
    exact, n = exact_distribution(4, *settings).probability, np.arange(17)
    exact_bars = to_bars(n, np.maximum(exact, MIN_PROBABILITY), bottom=MIN_PROBABILITY)
    static_tables = (
        terms
        | factors
        | {"wells": to_curve(DENSITIES, terms["phi"]["y"] - phi_min), "enumerated": exact_bars}
    )
    equation = (
        rf"\weight{{P}}(N = {peak['likeliest_n']}) \propto "
        rf"\entropy{{\tbinom{{V}}{{N}}}} \times \energy{{e^{{-(H - \mu N)/T}}}} \propto "
        rf"\entropy{{10^{{{peak['log10_multiplicity']:.1f}}}}} \times "
        rf"\energy{{10^{{{peak['log10_boltzmann'] + 0:.1f}}}}}"
        rf"\quad \text{{peak width }} {peak['peak_width']:.3f}"
    )

    numbers = peak | {
        "wells": len(wells),
        "lowest_well": wells[0],
        "highest_well": wells[-1],
        "mean_field_barrier": _compute_mean_field_barrier(state, wells),
        "exact_density_4x4": exact @ n / 16,
    }
    jobs = [
        start_job_if(
            context.is_pane_visible(pane),
            _iter_histograms,
            size,
            *settings,
            sweeps=_get_sweep_count(size),
            seed=state.seed,
        )
        for pane, size in {"wells": state.box, "microstates": 4}.items()
    ]
    for histogram, histogram_4x4 in interleave_jobs(*jobs):
        tables, fractions = dict(static_tables), []
        measurements: dict[str, float] = {}
        titles = {"factors": f"Mean field, V = {state.box**2:,} sites"}
        if histogram:
            is_visited = histogram.counts > 0
            tables["measured"] = to_curve(
                histogram.density[is_visited], histogram.potential[is_visited]
            )
            measurements |= {
                "measured_barrier": _get_measured_barrier(histogram),
                "measured_density": histogram.probability @ histogram.density,
                "crossings": histogram.crossings,
                "unvisited": int((~is_visited).sum()),
            }
            fractions.append(histogram.counts.sum() / _get_sweep_count(state.box))
        if histogram_4x4:
            is_visited = histogram_4x4.counts > 0
            tables["sampled"] = to_curve(n[is_visited], histogram_4x4.probability[is_visited])
            measurements["sampled_density_4x4"] = histogram_4x4.probability @ n / 16
            fractions.append(histogram_4x4.counts.sum() / _get_sweep_count(4))
            if histogram_4x4.crossings == 0 and min(exact[:8].sum(), exact[9:].sum()) > 0.01:
                titles["microstates"] = "A 4 × 4 box, stuck in one phase"
        yield Result(
            _format_summary(state, wells, histogram),
            equation,
            tables,
            numbers=numbers | measurements,
            axes={"terms.y": terms_axis, "wells.y": Axis((-0.03 * y_max, y_max))},
            titles=titles,
            progress=combine_progress(*fractions),
        )


def build_figure(builder: FigureBuilder) -> Node:
    x_axis = {"x": "density ρ", "x_span": DENSITY_SPAN}
    terms = builder.create_plot(
        "terms", "Parts of the free energy", y="energy per site", y_span=(-2, 3), **x_axis,
        description="Three parts add up to the free energy φ, in mean field.",
    )  # fmt: skip
    terms.add_line("energy", "energy", "approximate", legend="attraction")
    terms.add_line("entropy", "entropy", "approximate", legend="entropy")
    terms.add_line("chemical", "weight", "approximate", legend="−μρ")
    terms.add_line("phi", "ink", "approximate", legend="sum", scale=1.5)

    wells = builder.create_plot(
        "wells", "Free energy", y="free energy φ", y_span=(0, 1), **x_axis,
        description="Chance on a log scale, upside down: the likeliest density lies lowest.",
    )  # fmt: skip
    wells.add_line("wells", "ink", "approximate", legend="mean-field estimate")
    wells.add_dots("measured", "state", scale=0.8, legend="simulated")

    factors = builder.create_plot(
        "factors", "How likely each density is", y="relative height", y_span=(0, 1.05),
        description="Purple is orange times blue. Each is stretched to peak at 1.",
        **x_axis,
    )  # fmt: skip
    factors.add_band("product", "weight")
    factors.add_line("multiplicity", "entropy", legend="arrangements")
    for style in "exact", "approximate":
        factors.add_line(f"{style} factor", "energy", style)
        factors.add_line(f"{style} product", "weight", style)
    factors.add_legend_entry("× Boltzmann factor", "energy", "approximate")
    factors.add_legend_entry("= chance P", "weight", "box")

    microstates = builder.create_plot(
        "microstates", "A 4 × 4 box", x="number of particles N", y="chance P", x_span=(-0.7, 16.7),
        y_span=(MIN_PROBABILITY, 1.5), y_log=True,
        description="Small enough to add up all 65,536 arrangements, as a check.",
    )  # fmt: skip
    microstates.add_boxes("enumerated", "faint", legend="exact")
    microstates.add_dots("sampled", "state", legend="simulated")
    return builder.create_row(
        builder.create_column(factors, microstates), builder.create_column(wells, terms)
    )


VIEW = View(
    "landscape",
    "Landscape",
    "Why do a few densities win over all the rest?",
    compute_result,
    build_figure,
    slider="temperature",
    controls=["temperature", "mu", "box", InMore("geometry", "coupling", "seed")],
    state=LandscapeState,
    default_panes=["factors", "wells"],
)
