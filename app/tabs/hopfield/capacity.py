"""Capacity: how many random memories Hebb's rule stores, in simulation and in theory."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from gibbslab import core
from gibbslab.core.checks import Floats
from gibbslab.core.hopfield.correlated import sample_noisy_copies
from gibbslab.core.hopfield.spins import sample_spins

from ...datasets import pictures
from ...datasets.pictures import Pixels
from ...view_api import (
    Context,
    FigureBuilder,
    InDetails,
    InMore,
    Node,
    Number,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    share_job,
)
from . import limits, user_points
from .limits import LimitState
from .runs import render_spins
from .user_points import OverlayState

# Neuron count: (cues per round, colour).
_SIZES = {256: (24, "entropy"), 1024: (6, "energy"), 4096: (1, "weight")}
_LOADS = np.array([0.02, 0.06, 0.09, 0.11, 0.125, 0.14, 0.15, 0.16, 0.175, 0.19, 0.21, 0.24])
_ROUND_COUNT = 8
_SUMMARY_SIZE = 1024  # the neuron count whose limit the summary reports
_MIN_OVERLAP = 0.9  # the overlap threshold that defines the measured limit
_PICTURE_SIDE, _THERMAL_SWEEPS = 48, 60
_HORSE_INDEX = 5  # the built-in picture that is most recognisable when binarised
_PHASE_TEXTS = {
    "recall": "the memories are the deepest valleys of the energy",
    "metastable": "the memories are valleys of the energy, but false ones lie deeper",
    "glass": "only false valleys are left (a spin glass)",
    "melted": "heat melts every pattern",
}
_CORRELATED_PANE_DESCRIPTIONS = {
    "overlap": "Dots are simulated at zero temperature. Coloured dashes estimate each limit.",
    "phases": "Unrelated memories survive in the green regions.",
}


class CapacityState(LimitState, OverlayState):
    load = Number(0.1, "Memories per neuron", 0, 0.25, step=0.001, symbol=r"\alpha", colour="state")
    correlation = Number(
        0.0, "Correlation between memories", 0, 0.1, slider=(0, 0.05), step=0.001, symbol="c"
    )
    other_temperature = Number(0.0, "T in Capacity; while that is open, T in Recall", 0, 2)


def _get_loads(size: int, correlation: float) -> Floats:
    """Return the loads to simulate, scaled so that they bracket the limit at `correlation`."""
    if not correlation:
        return _LOADS
    scale = core.correlated_limit(size, correlation) / core.critical_state().load
    return np.maximum(np.round(_LOADS * scale * size), 1) / size


@share_job()
def _run_experiment(seed: int, correlation: float) -> Iterator[tuple[float, Floats]]:
    """Yield the progress and the running mean overlap for each size and load."""
    sums, round_counts = np.zeros((len(_SIZES), len(_LOADS))), np.zeros(len(_LOADS))
    rng = np.random.default_rng(seed)
    for _, column in itertools.product(range(_ROUND_COUNT), range(len(_LOADS))):
        for row, (size, (cue_count, _colour)) in enumerate(_SIZES.items()):
            memory_count = round(_get_loads(size, correlation)[column] * size)
            network_seed = int(rng.integers(2**62))
            sums[row, column] += core.hebb_overlaps(
                size, memory_count, cue_count, network_seed, correlation
            ).mean()
        round_counts[column] += 1
        yield (
            round_counts.mean() / _ROUND_COUNT,
            sums / np.where(round_counts > 0, round_counts, np.nan),
        )


@lru_cache(maxsize=64)
def _run_trial(
    memory_count: int, temperature: float, seed: int, correlation: float
) -> tuple[Pixels, float]:
    """Store a picture among random patterns, and return its recalled state and overlap.

    Hebb's rule treats all patterns alike, so the picture behaves as a random pattern.
    """
    rng, horse = (
        np.random.default_rng(seed),
        pictures.load_builtin_pictures("photos", _PICTURE_SIDE).spins[_HORSE_INDEX],
    )
    if correlation:  # the prototype is equidistant from the horse and the other patterns
        (prototype,) = sample_noisy_copies(horse, 1, math.sqrt(correlation), rng)
        patterns = sample_noisy_copies(prototype, memory_count, math.sqrt(correlation), rng)
    else:
        patterns = sample_spins((memory_count, _PICTURE_SIDE**2), rng)
    patterns[0] = horse
    recall = core.ClassicalHopfield(patterns).recall(
        patterns[0],
        temperature=temperature,
        max_sweeps=_THERMAL_SWEEPS if temperature else 300,
        seed=seed + 1,
    )
    final_overlaps = recall.overlaps[-(_THERMAL_SWEEPS // 3 if temperature else 1) :, 0]
    return render_spins(recall.state), float(final_overlaps.mean())


@cache
def build_theory_tables() -> dict[str, Table]:
    critical = core.critical_state()
    loads = critical.load * (1 - np.linspace(1, 0, 40) ** 2)  # denser where the curve bends
    temperatures = np.linspace(0, 0.95, 20)
    retrieval_loads = [*(core.critical_state(t).load for t in temperatures), 0]
    ground_loads = [*(core.ground_state_load(t) for t in temperatures), 0]
    temperatures, glass_loads = np.append(temperatures, 1), np.linspace(0, 0.5, 40) ** 2
    return {
        "theory": {
            "x": np.array([*loads, critical.load, 0.25]),
            "y": np.array([*map(core.retrieval_overlap, loads), 0, 0]),
        },
        "critical": {
            "x": [critical.load],
            "y": [0.045],
            "text": [f"limit α_c = {critical.load:.3f}"],
        },
        "retrieval line": {"x": np.array(retrieval_loads), "y": temperatures},
        "ground line": {"x": np.array(ground_loads), "y": temperatures},
        "glass line": {
            "x": glass_loads,
            "y": np.array([*map(core.glass_temperature, glass_loads)]),
        },
        "regions": {
            "xs": [np.array([0, *line]) for line in (retrieval_loads, ground_loads)],
            "ys": [np.append(0, temperatures)] * 2,
        },
        "phases": {
            "x": [0.024, 0.088, 0.16, 0.08],
            "y": [0.14, 0.14, 0.75, 1.65],
            "text": ["stable", "metastable", "spin glass", "melted"],
        },
    }


def compute_result(state: CapacityState, context: Context) -> Iterator[Result]:
    results = (
        user_points.extend_result(result, state, context)
        for result in _iter_load_results(state, context)
    )
    return limits.extend_results(results, state, context)


def _iter_load_results(state: CapacityState, context: Context) -> Iterator[Result]:
    load, temperature, c = state.load, state.temperature, state.correlation
    count = max(1, round(load * _PICTURE_SIDE**2))
    phase = core.hopfield_phase(load, temperature)
    expected, limit = core.retrieval_overlap(load, temperature), core.critical_state().load
    tables: dict[str, Table] = build_theory_tables() | {"point": {"x": [load], "y": [temperature]}}
    numbers = {"critical_load": limit, "phase": phase, "theory_overlap": expected}
    numbers["estimated_limit"] = estimate = core.correlated_limit(_SUMMARY_SIZE, c)
    trial_text = ""
    if c:
        tables |= {f"estimate {n}": {"x": [core.correlated_limit(n, c)]} for n in _SIZES}
        qualifier = " at zero temperature" if temperature else ""
        summary = (
            "Similar memories all pull towards what they share. "
            f"For {_SUMMARY_SIZE:,} neurons{qualifier}, signal and noise put the limit "
            f"near {estimate:.3f}."
        )
    elif temperature or context.is_pane_visible("phases"):
        summary = f"At this load and temperature, theory says that {_PHASE_TEXTS[phase]}."
    else:
        summary = f"In theory, recall collapses above {limit:.3f} memories per neuron."
    if context.is_pane_visible("trial"):
        picture, overlap = _run_trial(count, temperature, state.seed, c)
        tables["trial"] = {"image": [picture], "caption": [f"overlap {overlap:z.2f}"]}
        numbers["overlap"] = overlap
        trial_text = (
            f" With {count:,} stored in {_PICTURE_SIDE**2:,} neurons, the horse keeps an "
            f"overlap of {overlap:z.2f}"
        )
        trial_text += (
            "." if c else f"; theory gives {expected:.2f}.{_explain_discrepancy(overlap, expected)}"
        )
    result = Result(
        summary + trial_text,
        _format_estimate_equation(limit) if c else _format_overlap_equation(temperature, expected),
        tables,
        numbers,
        titles={"trial": f"One of {count:,} memories" if count > 1 else "The only memory"},
        pane_descriptions=_CORRELATED_PANE_DESCRIPTIONS if c else {},
    )
    if not context.is_pane_visible("overlap"):
        yield result
        return
    for progress, means in _run_experiment(state.seed, c):
        measurements = {
            f"measured {n}": {"x": _get_loads(n, c), "y": m}
            for n, m in zip(_SIZES, means, strict=True)
        }
        result = replace(
            result, tables=tables | measurements, progress=progress if progress < 1 else None
        )
        if progress == 1 and (
            measured_limit := _interpolate_limit(measurements[f"measured {_SUMMARY_SIZE}"])
        ):
            limit_text = (
                f" In simulation the overlap falls below {_MIN_OVERLAP} at {measured_limit:.3f}."
            )
            result = replace(
                result,
                summary=summary + (limit_text if c else "") + trial_text,
                numbers=numbers | {"measured_limit": measured_limit},
            )
        yield result


def _interpolate_limit(measurements: Table) -> float | None:
    """Return the load at which the interpolated overlap first falls below `_MIN_OVERLAP`."""
    for (x0, y0), (x1, y1) in itertools.pairwise(
        zip(measurements["x"], measurements["y"], strict=True)
    ):
        if y0 >= _MIN_OVERLAP > y1:
            return float(x0 + (x1 - x0) * (y0 - _MIN_OVERLAP) / (y0 - y1))
    return None


def _format_estimate_equation(critical_load: float) -> str:
    return (
        r"\text{signal} = 1 - Mc^{3/2},\quad \text{noise} = \sqrt{Mc^2(1-c) + (1-c^2)M/N},\quad "
        rf"\text{{at the limit, signal/noise}} \approx 1/\sqrt{{\alpha_c}} = "
        f"{critical_load**-0.5:.1f}"
    )


def _format_overlap_equation(temperature: float, overlap: float) -> str:
    if temperature:
        mean = (
            r"\big\langle \tanh\big((\state{m} + \sqrt{\alpha r}\,z)/\entropy{T}\big)\big\rangle_z"
        )
    else:
        mean = r"\mathrm{erf}\big(\state{m}/\sqrt{2\alpha r}\big)"
    return rf"\text{{overlap }}\state{{m}} = {mean} = {overlap:.3f}"


def _explain_discrepancy(overlap: float, expected: float) -> str:
    """Return a note if `overlap` deviates from `expected`, the value for an infinite network."""
    if expected and overlap < 0.6 * expected:
        return " Near the limit, a small network can lose it early."
    if not expected and overlap > 0.7:
        return " Near the limit, a small network can still hold it."
    if not expected and overlap > 0.15:
        return " Only a remnant of it is left."
    return ""


def _set_load_and_temperature(
    state: CapacityState, context: Context, event: PointerEvent
) -> StateUpdate:
    load, temperature = np.clip([event.x, event.y], 0, [0.25, 2]).tolist()
    return StateUpdate({"load": round(load, 3), "temperature": round(temperature, 2)})


def build_figure(builder: FigureBuilder) -> Node:
    load_label = "load α, in memories per neuron"
    overlap = builder.create_plot(
        "overlap",
        "How much of a memory survives",
        x=load_label,
        y="overlap m with the memory",
        x_span=(0, 0.25),
        y_span=(-0.02, 1.04),
        aspect=1.3,
        description="1 is perfect recall and 0 is chance. Dots are simulated, at zero temperature.",
    )
    overlap.add_rules("point", "x", "state")
    overlap.add_line("theory", "ink", "approximate", legend="theory, if unrelated")
    overlap.add_labels("critical", "ink", "center_left", x_offset=4)
    for size, (_, colour) in _SIZES.items():
        overlap.add_rules(f"estimate {size}", "x", colour, "approximate", scale=0.7)
        overlap.add_line(f"measured {size}", colour, scale=0.4, line_alpha=0.4)
        overlap.add_dots(
            f"measured {size}",
            colour,
            legend=f"{size:,} neurons" if size == min(_SIZES) else f"{size:,}",
        )

    phases = builder.create_plot(
        "phases",
        "Where recall works, in theory",
        x=load_label,
        y="temperature T",
        x_span=(0, 0.25),
        y_span=(-0.04, 2),
        aspect=1.1,
        description="Memories survive in the green regions.",
    )
    for name in ("retrieval", "ground", "glass"):
        phases.add_line(f"{name} line", "ink", "approximate")
    phases.add_mark(
        "patches",
        "regions",
        xs="@xs",
        ys="@ys",
        fill_color="state",
        fill_alpha=0.13,
        line_color=None,
    )
    user_points.add_marks(phases)
    phases.add_labels("phases")
    phases.on_tap("Choose a load and a temperature", _set_load_and_temperature, follow=True)
    phases.add_handles("point", "Load and temperature", _set_load_and_temperature)
    trial = builder.create_pictures(
        "trial", "One memory", description="What is left of a stored horse."
    )
    return builder.create_row(
        overlap, phases, limits.build_plot(builder), trial, weights=(2.1, 1.9, 2, 1.05)
    )


VIEW = View(
    "capacity",
    "Capacity",
    "How many memories can a classical network hold?",
    compute_result,
    build_figure,
    slider="load",
    controls=[
        "load",
        "correlation",
        InDetails("temperature"),
        InMore("tolerance", "seed", "overlay"),
    ],
    state=CapacityState,
    default_panes=["overlap", "trial"],
    private_settings=["temperature"],
)
