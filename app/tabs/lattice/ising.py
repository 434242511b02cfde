"""The Live view in Ising's terms: a table of equivalents, and the magnetisation."""

import functools
import math

import numpy as np

from gibbslab.core import IsingModel, coexistence_mu, critical_temperature, map_to_ising

from ...live.settings import LiveState
from ...view_api import Axis, FigureBuilder, Node, Result, Table, format_latex, format_number
from .controls import CRITICAL_TOLERANCE

PANES = ("magnetisation", "ising")
# The page reports the lattice's ρ, so the plot's y is ρ and its ticks are labelled with m.
_MAGNETISATION_TICKS = {0: "−1", 0.25: "−0.5", 0.5: "0", 0.75: "0.5", 1: "1"}


def build_panes(builder: FigureBuilder) -> Node:
    plot = builder.create_plot(
        "magnetisation", "Magnetisation", x="temperature", y="magnetisation m",
        x_span=(0, 1), y_span=(-0.04, 1.04), aspect=1.3,
    )  # fmt: skip
    plot.add_rules("ising temperature", "x", "entropy")
    plot.add_line("zero field", "ink", legend="exact, with no field")
    plot.add_labels("curie point", "muted", "bottom_left", x_offset=4)
    plot.add_dots("equilibrium", "paper", scale=1.5, line_color="ink", line_width=1.5)
    plot.add_rules("ball", "y", "state", "exact", y="@x", level="overlay")
    plot.add_legend_entry("the lattice now", "state")
    plot.decoration.add("ball")
    plot.script_tables |= {"ball", "potential"}  # the page sets `ball` only if it has `potential`
    table = builder.create_table("ising", "The same system, in two vocabularies", fit=True)
    return builder.create_column(plot, table)


def build_result(state: LiveState) -> Result:
    model = state.coupling, state.geometry
    ising = map_to_ising(state.temperature, state.mu, *model)
    t_c = critical_temperature(*model)
    t = ising.reduced_temperature if t_c else state.temperature
    x_max = 2 * ising.reduced_critical_temperature if t_c else 1.6
    if t > x_max:  # doubling keeps the axis stable
        x_max *= 2 ** math.ceil(math.log2(min(t, 1e100) / x_max))
    m = ising.magnetisation if state.dynamics != "kawasaki" else math.nan
    equilibria = [] if math.isnan(m) else [m] if ising.field or not m else [-m, m]
    tables = {
        "ising": _build_equivalents_table(state, ising, equilibria),
        "zero field": _build_zero_field_curve(state.geometry, x_max, t_c > 0),
        "ising temperature": {"x": [t]},
        "equilibrium": _build_magnetisation_table([t] * len(equilibria), equilibria),
    }
    if t_c:
        reduced_t_c = ising.reduced_critical_temperature
        label = f"T_c = {format_number(reduced_t_c, 4)} J"
        tables["curie point"] = {"x": [reduced_t_c], "y": [0.1], "text": [label]}
    pair_sum = (
        r"\tfrac{4J}{V}\textstyle\sum_{i<j}"
        if state.geometry == "all-to-all"
        else r"J\textstyle\sum_{\text{neighbours}}"
    )
    return Result(
        f"A full site is a spin up (s = +1), and an empty one a spin down. "
        f"{_describe_phase(state, ising, t_c)}",
        rf"E=\energy{{-{pair_sum}s_is_j}}\weight{{{{}}-h\textstyle\sum_i s_i}},\quad "
        rf"\energy{{J={format_latex(ising.coupling, 4)}}},\quad "
        rf"\weight{{h={format_latex(ising.field, 4)}}}",
        tables,
        numbers={f"ising_{name}": value for name, value in vars(ising).items()},
        axes={
            "magnetisation.x": Axis((0, x_max), "temperature T/J" if t_c else "temperature T"),
            "magnetisation.y": Axis(ticks=_MAGNETISATION_TICKS),
        },
        pane_descriptions={
            "lattice": "Green sites are spins up; the others are down.",
            "magnetisation": "The orange line is the temperature now."
            + " Rings mark the exact equilibrium there." * bool(equilibria),
        },
    )


def _build_magnetisation_table(temperatures: list[float], magnetisations: list[float]) -> Table:
    m = np.array(magnetisations)
    return {"x": np.array(temperatures), "y": (1 + m) / 2, "m": m}


@functools.lru_cache(maxsize=16)
def _build_zero_field_curve(geometry: str, x_max: float, has_coupling: bool) -> Table:
    """Return both branches of m against T/J, which is the same curve for every J > 0."""
    if not has_coupling:
        return _build_magnetisation_table([0, x_max], [0, 0])
    coupling = 4.0  # J = 1
    mu_c, t_c = coexistence_mu(coupling, geometry), critical_temperature(coupling, geometry)
    temperatures = (t_c * (1 - np.linspace(1, 0, 60) ** 4)).tolist()  # dense where m is steep
    upper = [map_to_ising(t, mu_c, coupling, geometry).magnetisation for t in temperatures]
    return _build_magnetisation_table(
        [*temperatures, x_max, math.nan, *temperatures], [*upper, 0, math.nan, *(-m for m in upper)]
    )


def _build_equivalents_table(state: LiveState, ising: IsingModel, equilibria: list[float]) -> Table:
    def format_temperature(value: float, reduced_value: float) -> tuple[str, str]:
        text = format_number(value, 4)
        return text, f"{format_number(reduced_value, 4)} J" if ising.coupling else text

    t_c = critical_temperature(state.coupling, state.geometry)
    gas_t, ising_t = format_temperature(state.temperature, ising.reduced_temperature)
    gas_t_c, ising_t_c = format_temperature(t_c, ising.reduced_critical_temperature)
    density_text = magnetisation_text = ""
    if equilibria:
        density_text = " = " + " or ".join(f"{(1 + m) / 2:.3f}" for m in equilibria)
        sign = "±" * (len(equilibria) == 2)
        magnetisation_text = f" = {sign}{equilibria[-1]:z.3f}".replace("-", "−")
    rows = {
        f"attraction J₀ = {format_number(state.coupling, 4)}": (
            f"coupling J = J₀/4 = {format_number(ising.coupling, 4)}"
        ),
        f"chemical potential μ = {format_number(state.mu, 4)}": (
            f"field h = (μ − μ_c)/2 = {format_number(ising.field, 4)}"
        ),
        f"density ρ{density_text}": f"magnetisation m = 2ρ − 1{magnetisation_text}",
        f"T = {gas_t}, T_c = {gas_t_c}": f"T = {ising_t}, T_c = {ising_t_c}",
    }
    return {"Lattice gas": [*rows], "Ising magnet": [*rows.values()]}


def _describe_phase(state: LiveState, ising: IsingModel, t_c: float) -> str:
    if state.dynamics == "kawasaki":
        return "Swaps conserve the magnetisation m, the mean spin, so the field h plays no part."
    if t_c == 0:
        return (
            "With no coupling each spin feels only the field h, so there is no transition. The "
            f"magnetisation, or mean spin, is m = {format_number(ising.magnetisation)}."
        )
    t_c_text = f"T_c = {format_number(ising.reduced_critical_temperature, 4)} J"
    if ising.field:
        direction, sign = ("up", "positive") if ising.field > 0 else ("down", "negative")
        return (
            f"The field h favours {direction}, so in equilibrium the magnetisation m, the mean "
            f"spin, is {sign}. With no field, the spins would order only below {t_c_text}."
        )
    if abs(state.temperature / t_c - 1) < CRITICAL_TOLERANCE:
        return (
            f"With no field and T close to {t_c_text}, the magnet is near its critical point, "
            "where the magnetisation m, the mean spin, fluctuates most."
        )
    if state.temperature < t_c:
        return (
            f"Below {t_c_text} this is a ferromagnet: with no field, its mean spin in equilibrium "
            f"is m = ±{ising.magnetisation:.3f}. The two signs are liquid and vapour."
        )
    return f"Above {t_c_text} this is a paramagnet: with no field, its mean spin m is 0."
