"""Scaling: capacity against network size, for energy functions of increasing degree."""

import math
from collections.abc import Iterator

import numpy as np

from gibbslab import core

from ...view_api import (
    Context,
    FigureBuilder,
    InMore,
    Integer,
    Node,
    Result,
    Table,
    View,
    format_number,
    share_job,
)
from .state import HopfieldState

# Degree: (label, colour, sizes that are small enough to simulate interactively).
_ENERGIES: dict[float, tuple[str, str, tuple[int, ...]]] = {
    2: ("degree 2", "ink", (16, 32, 64, 128, 256, 512)),
    3: ("degree 3", "energy", (16, 32, 64, 128, 256)),
    4: ("degree 4", "entropy", (12, 16, 24, 32, 48, 64)),
    math.inf: ("exponential", "weight", (10, 12, 14, 16, 18, 20)),
}
_RESULT_NAMES = ("quadratic", "cubic", "quartic", "exponential")
_TRIAL_COUNT = 7
_THEORY_SIZES = np.unique(np.geomspace(8, 1024, 80).round().astype(int)).tolist()
_LABEL_POSITIONS = {2: 230, 3: 230, 4: 230, math.inf: 42}

Capacities = dict[float, dict[int, float]]  # indexed by degree, then by size


class ScalingState(HopfieldState):
    neurons = Integer(100, "Number of neurons", 8, 1024, log=True, symbol="N", colour="state")


def _predict_capacity(size: int, degree: float) -> float:
    if degree == math.inf:
        return math.exp(core.exponential_capacity_rate() * size)
    return core.polynomial_capacity(size, int(degree))


@share_job()
def _run_experiment(seed: int) -> Iterator[tuple[float, Capacities]]:
    """Yield the progress and the running median capacity for each degree and size."""
    samples: dict[float, dict[int, list[int]]] = {degree: {} for degree in _ENERGIES}
    cases = [
        (degree, size) for degree, (*_, sizes) in _ENERGIES.items() for size in sizes
    ] * _TRIAL_COUNT
    seeds = np.random.default_rng(seed).integers(2**62, size=len(cases))
    for done_count, ((degree, size), network_seed) in enumerate(zip(cases, seeds, strict=True), 1):
        samples[degree].setdefault(size, []).append(
            core.measure_capacity(size, degree, network_seed)
        )
        medians = {
            a: {n: float(np.median(m)) for n, m in row.items()} for a, row in samples.items()
        }
        yield done_count / len(cases), medians


def compute_result(state: ScalingState, context: Context) -> Iterator[Result]:
    size = state.neurons
    capacities = {degree: _predict_capacity(size, degree) for degree in _ENERGIES}
    overlaps = np.linspace(0, 1, 401)
    tables: dict[str, Table] = {"size": {"x": [size]}}
    for degree, (label, _, _) in _ENERGIES.items():
        theory = np.array([_predict_capacity(n, degree) for n in _THEORY_SIZES])
        tables[f"theory {label}"] = {
            "x": _THEORY_SIZES,
            "y": np.where(theory < 1e9, theory, np.nan),
        }
        label_x = _LABEL_POSITIONS[degree]
        tables[f"name {label}"] = {
            "x": [label_x],
            "y": [_predict_capacity(label_x, degree)],
            "text": [label],
        }
        well_depth = np.exp(size * (overlaps - 1)) if degree == math.inf else overlaps**degree
        tables[f"well {label}"] = {"x": overlaps, "y": -well_depth}
    quadratic, cubic, quartic, exponential = (
        format_number(round(count), 2) for count in capacities.values()
    )
    empty_stage: tuple[float, Capacities] = 1, {2: {}, 3: {}}
    stages = _run_experiment(state.seed) if context.is_pane_visible("capacity") else [empty_stage]
    for progress, measured in stages:
        measured_tables = {
            f"measured {_ENERGIES[degree][0]}": {"x": list(row), "y": list(row.values())}
            for degree, row in measured.items()
        }
        yield Result(
            f"In theory, {size:,} neurons hold {quadratic} memories (degree 2), {cubic} (degree "
            f"3), {quartic} (degree 4) or {exponential} (exponential). The degree is the power in "
            "the energy. These formulas are for large networks, so only their slopes fit the dots.",
            r"M_{\text{degree }a} \approx \frac{\state{N}^{a-1}}{2\,(2a-3)!!\,\ln \state{N}}"
            r" \qquad "
            rf"\weight{{M_\text{{exponential}}}} \approx 2^{{\state{{N}}/2}} = 2^{{{size / 2:g}}}",
            tables=tables | measured_tables,
            numbers={
                **dict(zip(_RESULT_NAMES, capacities.values(), strict=True)),
                "measured_quadratic_128": measured[2].get(128, math.nan),
                "measured_cubic_128": measured[3].get(128, math.nan),
            },
            progress=progress if progress < 1 else None,
        )


def build_figure(builder: FigureBuilder) -> Node:
    capacity = builder.create_plot(
        "capacity",
        "Memories held without error",
        x="number of neurons N",
        y="number of memories M",
        x_span=(7.5, 1100),
        y_span=(1, 1e7),
        x_log=True,
        y_log=True,
        aspect=1.25,
        description="Each colour is one shape of energy. Both axes are logarithmic.",
    )
    capacity.add_rules("size", "x", "state")
    capacity.add_legend_entry("theory", "muted", "approximate")
    capacity.add_legend_entry("measured", "muted", "dot")
    wells = builder.create_plot(
        "wells",
        "The energy valley around one memory",
        x="overlap with the memory (1 is identical)",
        y="energy ÷ depth of the valley",
        x_span=(0, 1.01),
        y_span=(-1.02, 0.03),
        aspect=1.6,
        description="A higher degree makes a narrower valley.",
    )
    for degree, (label, colour, _) in _ENERGIES.items():
        capacity.add_line(f"theory {label}", colour, "approximate")
        capacity.add_line(f"measured {label}", colour, scale=0.4, line_alpha=0.4)
        capacity.add_dots(f"measured {label}", colour)
        capacity.add_labels(
            f"name {label}", colour, "bottom_right" if degree == math.inf else "top_left"
        )
        wells.add_line(f"well {label}", colour, legend=label)
    return builder.create_row(capacity, wells, weights=(1.4, 1))


VIEW = View(
    "scaling",
    "Scaling",
    "How many more memories fit if each has a narrower valley?",
    compute_result,
    build_figure,
    slider="neurons",
    controls=["neurons", InMore("seed")],
    state=ScalingState,
    default_panes=["capacity", "wells"],
)
