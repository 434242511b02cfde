"""Capacity's pane for the load limit as a function of the update rule and the tolerated error."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gibbslab.core import LoadScan, predict_load_limit, scan_loads

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Number,
    Plot,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    share_job,
)
from .state import HopfieldState

_SIZE, _NETWORK_COUNT, _TRIALS_PER_NETWORK = 1024, 3, 3
_TOLERANCES = (0.002, 0.005, 0.01, 0.02, 0.05)
_RECALL_LOADS = (0.005, 0.03, 0.05, 0.07, 0.09, 0.11, 0.125, 0.14, 0.155, 0.17, 0.2)
_SINGLE_STEP_LOADS = (0.06, 0.1, 0.13, 0.16, 0.2, 0.25, 0.3, 0.37, 0.46)


@dataclass(frozen=True)
class _UpdateRule:
    label: str
    colour: str
    update: str
    temperature: float = 0.0
    max_sweeps: int = 30
    loads: tuple[float, ...] = _RECALL_LOADS

    def predict_limit(self, tolerance: float) -> float:
        return predict_load_limit(tolerance, self.temperature, is_single_step=self.max_sweeps == 1)


_RULES = {
    "single_step": _UpdateRule("one step", "weight", "synchronous", 0, 1, _SINGLE_STEP_LOADS),
    "asynchronous": _UpdateRule("one by one", "ink", "asynchronous"),
    "synchronous": _UpdateRule("all at once", "energy", "synchronous"),
    "thermal": _UpdateRule("noisy, T = 0.3", "entropy", "asynchronous", 0.3),
}
_THEORY_RULES = ("single_step", "asynchronous", "thermal")


class LimitState(HopfieldState):
    tolerance = Number(
        0.02, "Tolerance", min(_TOLERANCES), max(_TOLERANCES), log=True, symbol=r"\varepsilon"
    )


@share_job()
def _run_experiment(seed: int) -> Iterator[tuple[float, dict[str, LoadScan]]]:
    """Yield the progress and the scans that are complete."""
    scans: dict[str, LoadScan] = {}
    for name, rule in _RULES.items():
        rng = np.random.default_rng(seed)  # the same memories for rules with the same loads
        loads: list[float] = []
        overlaps = []
        for load in rule.loads:
            parts = []
            for network_seed in rng.integers(2**31, size=_NETWORK_COUNT):
                yield (len(scans) + len(loads) / len(rule.loads)) / len(_RULES), scans
                part = scan_loads(
                    _SIZE,
                    [load],
                    update=rule.update,
                    temperature=rule.temperature,
                    max_sweeps=rule.max_sweeps,
                    trial_count=_TRIALS_PER_NETWORK,
                    seed=int(network_seed),
                )
                parts.append(part.overlaps[0])
            loads.append(part.loads[0])
            overlaps.append(np.concatenate(parts))
            scan = LoadScan(np.array(loads), np.array(overlaps), rule.temperature)
            if not math.isnan(scan.find_limit(max(_TOLERANCES))):
                break  # higher loads change no limit
        scans = scans | {name: scan}
    yield 1, scans


@cache
def _build_theory_tables() -> dict[str, Table]:
    tolerances = np.geomspace(min(_TOLERANCES), max(_TOLERANCES), 17)
    return {
        f"{name} theory": {
            "x": tolerances,
            "y": np.array([*map(_RULES[name].predict_limit, tolerances)]),
        }
        for name in _THEORY_RULES
    }


def extend_results(
    results: Iterator[Result], state: LimitState, context: Context
) -> Iterator[Result]:
    """Yield `results`, followed by the measurement of the limits if their pane is visible."""
    if not context.is_pane_visible("limits"):
        yield from results
        return
    predictions = {name: _RULES[name].predict_limit(state.tolerance) for name in _THEORY_RULES}
    prediction_text = (
        f"With up to {100 * state.tolerance:.2g}% wrong, theory allows "
        f"{predictions['single_step']:.3f} for one step, {predictions['asynchronous']:.3f} at rest "
        f"and {predictions['thermal']:.3f} with noise."
    )
    is_alone = not context.is_pane_visible("overlap", "phases", "trial")
    ticks = {tolerance: f"{100 * tolerance:g}%" for tolerance in _TOLERANCES}
    for base in results:
        result = replace(
            base,
            tables={**base.tables, **_build_theory_tables(), "tolerance": {"x": [state.tolerance]}},
            numbers={**base.numbers, **{f"theory_{n}_limit": v for n, v in predictions.items()}},
            axes={**base.axes, "limits.x": Axis(ticks=ticks)},
            progress=0.5 * (1 if base.progress is None else base.progress),
        )
        if is_alone:
            result = replace(
                result,
                summary="The limit on memories per neuron depends on how the neurons are updated, "
                f"and on how many may be wrong. {prediction_text}",
                equation=r"\text{at rest: }\varepsilon = (1 - \state{m})/2 \qquad "
                r"\text{after one step: }\varepsilon = (1 - \mathrm{erf}(1/\sqrt{2\alpha}))/2",
            )
        else:
            descriptions = {
                **base.pane_descriptions,
                "limits": f"Dots are simulated. {prediction_text}",
            }
            result = replace(result, pane_descriptions=descriptions)
        if base.progress is not None:
            yield result
    displayed_count = -1
    for progress, scans in _run_experiment(state.seed):
        if len(scans) != displayed_count:
            displayed_count = len(scans)
            result = _add_measurements(result, scans, state.tolerance)
        yield replace(result, progress=0.5 + progress / 2 if progress < 1 else None)


def _add_measurements(result: Result, scans: dict[str, LoadScan], tolerance: float) -> Result:
    tables = {
        f"{name} limits": {
            "x": np.array(_TOLERANCES),
            "y": np.array([*map(scan.find_limit, _TOLERANCES)]),
        }
        for name, scan in scans.items()
    }
    numbers = {f"{name}_limit": scan.find_limit(tolerance) for name, scan in scans.items()}
    return replace(
        result, tables={**result.tables, **tables}, numbers={**result.numbers, **numbers}
    )


def _set_tolerance(state: LimitState, context: Context, event: PointerEvent) -> StateUpdate:
    tolerance = min(max(event.x, min(_TOLERANCES)), max(_TOLERANCES))
    return StateUpdate({"tolerance": float(f"{tolerance:.2g}")})


def build_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "limits",
        "The limit for unrelated memories",
        x="tolerated share of wrong neurons ε",
        y="highest load α",
        x_span=(0.0017, 0.06),
        y_span=(0, 0.42),
        x_log=True,
        aspect=1.1,
        description=f"Dots are simulated with {_SIZE:,} neurons, and lines are theory.",
    )
    plot.add_rules("tolerance", "x", "state")
    plot.on_tap("Choose the tolerated error", _set_tolerance, follow=True)
    for name, rule in _RULES.items():
        if name in _THEORY_RULES:
            plot.add_line(f"{name} theory", rule.colour, "approximate")
        scale = 1.45 if name == "asynchronous" else 1  # visible behind the synchronous dots
        plot.add_dots(f"{name} limits", rule.colour, scale=scale, legend=rule.label)
    return plot
