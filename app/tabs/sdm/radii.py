"""The Radius view: β against radius, its inverse, and the optimal radius for three measures."""

from functools import lru_cache

import numpy as np

from gibbslab.core import best_radii, find_radius_for_beta, fit_beta_by_radius
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_count,
    format_number,
)
from .bridges import BRIDGES
from .state import PRESETS, SdmState, get_beta_fit, get_radius_limits

# Each measure's field in BestRadii, with its name and colour.
MEASURES = {
    "capacity": ("patterns held", "energy"),
    "signal_to_noise": ("signal-to-noise", "weight"),
    "critical_distance": ("noise corrected", "state"),
}
_CAPABILITY_TEXTS = {
    "capacity": "hold a pattern reliably",
    "signal_to_noise": "read any signal",
    "critical_distance": "correct any noise",
}
MIN_PEAK_FRACTION = 0.02  # the axis covers radii at which a measure reaches this much of its peak

_get_best_radii = lru_cache(maxsize=16)(best_radii)


def compute_result(state: SdmState, context: Context) -> Result:
    n, d = state.n, state.radius
    if not state.is_linkable:
        return Result(
            f"With {n} bits in an address there are too few radii to compare. Add more bits.",
            hidden=["beta", "inverse", "measures"],
        )
    radii, betas = fit_beta_by_radius(n)
    beta = get_beta_fit(n, d).beta
    best = _get_best_radii(n, *state.memory_size)
    optima = {name: getattr(best, name) for name in MEASURES}
    curves: dict[str, Floats] = {name: getattr(best, f"{name}_curve") for name in MEASURES}
    # A critical distance of 1 means that no read brings a cue closer, so it is shown as 0.
    curves["critical_distance"] = curves["critical_distance"] * (curves["critical_distance"] > 1)
    curves["capacity"] = np.floor(curves["capacity"])
    valid_optima = {name: radius for name, radius in optima.items() if curves[name].max() > 0}
    valid_optima = {name: radius for name, radius in valid_optima.items() if radius <= radii[-1]}
    relative_curves = {name: curve / (curve.max() or 1) for name, curve in curves.items()}
    fitted_optima = {name: radius for name, radius in valid_optima.items() if radius >= radii[0]}
    tables: dict[str, Table] = {
        "betas": {"radius": radii, "beta": betas},
        "nearest": _build_inverse_table(radii, betas) if context.is_pane_visible("inverse") else {},
        "best": {
            "radius": list(fitted_optima.values()),
            "beta": [betas[radius - radii[0]] for radius in fitted_optima.values()],
            "colour": [MEASURES[name][1] for name in fitted_optima],
        },
        "peaks": {
            "x": list(valid_optima.values()),
            "y": [relative_curves[name][radius] for name, radius in valid_optima.items()],
            "colour": [MEASURES[name][1] for name in valid_optima],
        },
        "at_radius": {"x": [d], "y": [beta]},
        "at_beta": {"x": [beta], "y": [d]},
        "now": {"x": [d]},
        **{
            name: {"x": np.arange(len(curve)), "y": curve}
            for name, curve in relative_curves.items()
        },
        "summary": {
            "Best for": [label for label, _ in MEASURES.values()],
            "Radius d": [valid_optima.get(name, "none") for name in MEASURES],
            "β": [
                f"{get_beta_fit(n, fitted_optima[k]).beta:.2f}" if k in fitted_optima else "–"
                for k in MEASURES
            ],
            "At that radius": [
                _format_measure(k, curves[k][valid_optima[k]]) if k in valid_optima else "–"
                for k in MEASURES
            ],
            f"At d = {d}": [_format_measure(name, curves[name][d]) for name in MEASURES],
        },
    }
    visible_radii = np.flatnonzero(
        np.max(list(relative_curves.values()), axis=0) >= MIN_PEAK_FRACTION
    )
    first, last = (
        (visible_radii[0] - 1, visible_radii[-1] + 1) if len(visible_radii) else (0, n / 2)
    )
    beta_axis = Axis((betas.min() / 1.4, betas.max() * 1.4))
    locations, patterns = state.memory_size
    return Result(
        f"Radius {d} acts like a softmax with β = {beta:.2f}. For "
        f"{format_count(patterns, 'random pattern')} in {format_number(locations)} locations, "
        + _format_conclusion(valid_optima),
        r"\weight{\text{signal/noise}} \approx pr\big/\sqrt{pr + (m-1)(p^2r + p^4r^2)},\quad "
        r"\text{with a share }p\text{ of the }r\text{ locations in a ball}",
        tables,
        numbers={"beta": beta, **{f"best_{name}": radius for name, radius in optima.items()}},
        axes={
            "beta.x": Axis((0, n / 2)),
            "beta.y": beta_axis,
            "inverse.x": beta_axis,
            "inverse.y": Axis((0, n / 2)),
            "measures.x": Axis((float(first), float(last))),
        },
    )


def _build_inverse_table(radii: np.ndarray, betas: Floats) -> Table:
    """Return the nearest radius as a step function of β, with steps midway between fitted βs."""
    order = betas.argsort(kind="stable")
    midpoints = (betas[order][1:] + betas[order][:-1]) / 2
    edges = np.concatenate([[betas.min() / 2], midpoints.repeat(2), [betas.max() * 2]])
    return {"x": edges, "y": radii[order].repeat(2)}


def _format_measure(name: str, value: float) -> str:
    if name == "capacity":
        return f"{format_number(int(value))} patterns"
    return format_count(int(value), "bit") if name == "critical_distance" else format_number(value)


def _format_conclusion(valid_optima: dict[str, int]) -> str:
    if len(valid_optima) < len(MEASURES):
        failures = " or ".join(
            _CAPABILITY_TEXTS[name] for name in MEASURES if name not in valid_optima
        )
        return f"no radius below half the bits lets the memory {failures}."
    return (
        f"radius {valid_optima['capacity']} would hold the most, "
        f"{valid_optima['signal_to_noise']} reads a clean cue most clearly, and "
        f"{valid_optima['critical_distance']} corrects the most noise."
    )


def _move_radius(state: SdmState, context: Context, event: PointerEvent) -> StateUpdate:
    low, high = get_radius_limits(state.n)
    return StateUpdate({"radius": min(max(round(event.x), low), high)})


def _move_beta(state: SdmState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"radius": find_radius_for_beta(state.n, event.x)})


def build_figure(builder: FigureBuilder) -> Node:
    forward = builder.create_plot(
        "beta",
        "The β that a radius acts like",
        description="A wider ball is a hotter softmax.",
        x="radius d, in bits",
        y="inverse temperature β",
        y_log=True,
        aspect=1.7,
    )
    inverse = builder.create_plot(
        "inverse",
        "The radius for a β",
        description="The same curve, read backwards.",
        x="inverse temperature β",
        y="nearest radius d",
        x_log=True,
        aspect=1.7,
    )
    forward.add_line("betas", x="@radius", y="@beta")
    inverse.add_line("nearest")
    forward.add_dots("best", "@colour", scale=1.4, x="@radius", y="@beta")
    inverse.add_dots("best", "@colour", scale=1.4, x="@beta", y="@radius")
    forward.add_handles("at_radius", "Radius", _move_radius, "entropy", axis="x", fill_alpha=0.75)
    inverse.add_handles("at_beta", "β", _move_beta, "entropy", axis="x", fill_alpha=0.75)

    measures = builder.create_plot(
        "measures",
        "How well each radius does",
        description="Curves are Kanerva’s estimates, and a dot marks the best radius for each.",
        aspect=1.5,
        x="radius d, in bits",
        y="share of its best value",
        y_span=(0, 1.06),
    )
    measures.add_rules("now", "x", "entropy")
    for name, (label, colour) in MEASURES.items():
        measures.add_line(name, colour, "approximate", legend=label)
    measures.add_dots("peaks", "@colour", scale=1.4)
    measures.on_tap("Pick a radius", _move_radius, follow=True)
    return builder.create_row(
        builder.create_column(measures, builder.create_table("summary", fit=True)),
        builder.create_column(
            builder.create_row(forward, inverse), builder.create_controls("presets", *PRESETS)
        ),
        weights=(1.2, 1),
    )


VIEW = View(
    "radius",
    "Radius",
    "Which radius is best for a sparse distributed memory?",
    compute_result,
    build_figure,
    slider="radius",
    controls=["radius", "patterns", "n", InMore("locations")],
    state=SdmState,
    default_panes=["measures", "beta"],
    bridges=BRIDGES,
)
