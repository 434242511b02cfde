"""The Overlap view: the exact intersection of two Hamming balls, and its exponential fit."""

import math
from functools import lru_cache

import numpy as np

from gibbslab.core import BetaFit, hamming_to_cosine
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    InDetails,
    InMore,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    create_preset_action,
    format_count,
    format_number,
    get_decade_ticks,
)
from .bridges import BRIDGES
from .counts import (
    FULL_DIGITS_LIMIT,
    LN10,
    compute_overlaps,
    format_address_count,
    format_address_count_latex,
    format_fraction,
)
from .state import PRESETS, SdmState, get_radius_limits

HALF_EXTENT = (1.45, 1.22)  # half the schematic's width and height
MAX_GAP = 2.2  # between the drawn centres, in radii
MAX_RESIDUAL = 3.3  # in factors of 2


def compute_result(state: SdmState, context: Context) -> Result:
    n, d, t, fit = state.n, state.radius, state.distance, state.fit
    counts, log_ratios = compute_overlaps(n, d)
    decades = _get_axis_decades(n, -log_ratios[2 * d])
    span = (-0.02 * state.max_plot_distance, 1.01 * state.max_plot_distance)
    ticks = np.linspace(0, state.max_plot_distance, 5).round().astype(int).tolist()
    cosines = hamming_to_cosine(ticks, n)
    tables = {
        **_build_circle_tables(state, counts[t]),
        "others": _build_comparison_curves(n) if context.is_pane_visible("overlap") else {},
        "staircase": {
            "x": np.arange(2 * d + 2),
            "y": np.maximum(np.append(log_ratios[: 2 * d + 1], -np.inf), -2 * decades),
        },
        "counts": _build_count_table(counts, log_ratios),
        "now": {"x": [min(t, state.max_plot_distance)], "y": [max(log_ratios[t], -decades)]},
        "digits": {"text": [str(counts[t])]},
    }
    numbers = {
        "count": counts[t] if counts[t] < 2**53 else str(counts[t]),
        "share": counts[t] / counts[0],
        "cosine": float(hamming_to_cosine(t, n)),
    }
    equation = (
        rf"\text{{overlap }}\weight{{I({t}) {format_address_count_latex(counts[t])}}},\quad "
        rf"\cos\theta = 1 - 2\state{{t}}/n = {numbers['cosine']:.3f}"
    )
    titles = {"digits": f"The exact count has {len(str(counts[t]))} digits"}
    hidden_panes = ["digits"] if counts[t] < FULL_DIGITS_LIMIT else []
    if fit is None:
        hidden_panes.append("residuals")
    else:
        titles["residuals"] = f"Exact count ÷ exponential with β = {fit.beta:.2f}"
        tables |= _build_fit_tables(fit, d)
        numbers |= {"beta": fit.beta, "worst_factor": fit.worst_factor}
        equation += (
            r",\quad \weight{I} \approx c\,e^{\entropy{\beta}\cos\theta},\;"
            rf"\entropy{{\beta = {fit.beta:.2f}}}"
        )
    return Result(
        _format_summary(state, counts),
        equation,
        tables,
        numbers,
        axes={
            "overlap.x": Axis(span, ticks={tick: str(tick) for tick in ticks}),
            "overlap.y": Axis(
                (-1.04 * decades, 0.07 * decades), ticks=get_decade_ticks(-decades, 0)
            ),
            "residuals.x": Axis(
                span,
                ticks={r: format_number(c, 2) for r, c in zip(ticks, cosines, strict=True)},
            ),
            "residuals.y": Axis(ticks={-2: "÷4", 0: "1", 2: "×4"}),
        },
        titles=titles,
        pane_descriptions={
            "circles": (
                f"A ball is every {n}-bit address within {format_count(d, 'bit')} of its centre."
            )
        },
        hidden=hidden_panes,
    )


def _format_summary(state: SdmState, counts: list[int]) -> str:
    d, t, fit = state.radius, state.distance, state.fit
    if counts[t]:
        overlap_text = (
            f"A pattern {format_count(t, 'bit')} from the cue counts once for each address in both "
            f"balls: {format_address_count(counts[t])}, or {format_fraction(counts[t], counts[0])} "
            "of a ball."
        )
    else:
        overlap_text = (
            f"A pattern more than 2d = {2 * d} bits from the cue counts for nothing: their balls "
            "share no address."
        )
    if fit is None:
        return f"{overlap_text} A radius below 2 gives too few counts to fit β to."
    first, last = fit.window
    return (
        f"{overlap_text} From t = {first} to {last} that count is within a factor of "
        f"{fit.worst_factor:.3g} of a softmax weight with β = {fit.beta:.2f}."
    )


def _build_count_table(counts: list[int], log_ratios: Floats) -> Table:
    """Return the curve for CSV export: log₁₀ counts, and exact ones below FULL_DIGITS_LIMIT."""
    table = {"t": np.arange(len(counts)), "log10_count": log_ratios + math.log10(counts[0])}
    return {**table, "count": [*map(str, counts)]} if counts[0] < FULL_DIGITS_LIMIT else table


def _get_axis_decades(n: int, min_decades: float) -> float:
    """Return the y range in decades. It grows only by doubling, which keeps the axis stable."""
    default_decades = min(1 + n / 10, 8)
    return default_decades * 2 ** math.ceil(math.log2(max(min_decades / default_decades, 1)))


@lru_cache(maxsize=4)
def _build_comparison_curves(n: int) -> Table:
    """Return the overlap curves of up to five fixed radii, for comparison."""
    radii = sorted({round(fraction * n) for fraction in (0.08, 0.26, 0.35, 0.42, 0.48)} - {0, 1})
    curves = [compute_overlaps(n, d)[1][: 2 * d + 1 : 2] for d in radii]
    return {"xs": [2.0 * np.arange(len(curve)) for curve in curves], "ys": curves}


def _build_fit_tables(fit: BetaFit, d: int) -> dict[str, Table]:
    first, last = fit.window
    endpoints = np.array([0, fit.n])
    t = np.arange(2 * d + 1)
    log2_residuals = fit.residuals[t] / math.log(2)
    log_ratios = (fit.predict_log_count(endpoints) - fit.log_counts[0]) / LN10
    return {
        "fit": {"x": endpoints, "y": log_ratios},
        "window": {"left": [first], "right": [last], "bottom": [-1000], "top": [1000]},
        "edges": {"x": [first, last], "y": [-0.8 * MAX_RESIDUAL] * 2},
        "residual": {"x": t, "y": log2_residuals},
        "level": {"y": [0]},
    }


def _get_display_radius(state: SdmState) -> float:
    return 0.4 + 0.55 * math.sqrt(state.radius / get_radius_limits(state.n)[1])


def _build_circle_tables(state: SdmState, overlap: int) -> dict[str, Table]:
    """Return schematic circles that touch when the balls do. Their areas are not to scale."""
    gap = min(state.distance / max(state.radius, 0.4), MAX_GAP)
    gap = gap if overlap else max(gap, 2.06)  # keep disjoint balls visibly separate
    radius = min(_get_display_radius(state), HALF_EXTENT[0] / (1 + gap / 2))  # shrink to fit
    half_gap = gap * radius / 2
    angles = np.linspace(0, 2 * np.pi, 121)
    x, y = radius * np.cos(angles), radius * np.sin(angles)
    arc = math.acos(min(half_gap / radius, 1)) * np.linspace(-1, 1, 61)
    arc_x, arc_y = radius * np.cos(arc) - half_gap, radius * np.sin(arc)
    contact = [0.0] if state.distance == 2 * state.radius else []
    label_y, noun = -HALF_EXTENT[1] + 0.07, "address" if overlap == 1 else "addresses"
    return {
        "frame": {"x": [-HALF_EXTENT[0], HALF_EXTENT[0]], "y": [-HALF_EXTENT[1], HALF_EXTENT[1]]},
        "pattern_ball": {"x": x - half_gap, "y": y},
        "cue_ball": {"x": x + half_gap, "y": y},
        "lens": {"x": np.append(arc_x, -arc_x), "y": np.append(arc_y, -arc_y)} if overlap else {},
        "touch": {"x": contact, "y": contact},
        "gap": {"x": [-half_gap, half_gap], "y": [0, 0]},
        "pattern": {"x": [-half_gap], "y": [0]},
        "cue": {"x": [half_gap], "y": [0]},
        "pattern_name": {"x": [-0.06], "y": [radius], "text": ["pattern is written here"]},
        "cue_name": {"x": [0.06], "y": [radius], "text": ["cue reads here"]},
        "count": {
            "x": [0],
            "y": [label_y],
            "text": [f"{format_address_count(overlap)} {noun} in both"],
        },
    }


def _move_cue(state: SdmState, context: Context, event: PointerEvent) -> StateUpdate:
    radius = min(_get_display_radius(state), max(HALF_EXTENT[0] - event.x, 1e-3))
    gap = 2 * event.x / radius
    if gap >= MAX_GAP:  # maximum separation: the balls are disjoint
        return _set_distance(state, max(MAX_GAP * state.radius, 2 * state.radius + 1))
    return _set_distance(state, gap * state.radius)


def _set_distance(state: SdmState, value: float) -> StateUpdate:
    return StateUpdate({"distance": min(max(round(value), 0), state.n)})


def _move_window_edge(state: SdmState, context: Context, event: PointerEvent) -> StateUpdate:
    if state.fit is None:
        return StateUpdate()
    first, last = state.fit.window
    if event.index == 0:
        return StateUpdate({"fit_from": min(max(round(event.x), 0), last - 1)})
    return StateUpdate({"fit_to": min(max(round(event.x), first + 1), 2 * state.radius)})


def build_figure(builder: FigureBuilder) -> Node:
    sizes = builder.theme.sizes
    circles = builder.create_plot(
        "circles",
        "Two balls (a schematic, not to scale)",
        hint="Drag the cue",
        x=None,
        y=None,
        aspect=1.5,
    )
    circles.equal = True
    circles.add_dots("frame", fill_alpha=0)
    for table, colour in (("pattern_ball", "energy"), ("cue_ball", "state")):
        circles.add_mark(
            "patch", table, x="@x", y="@y", fill_color=colour, fill_alpha=0.1, line_color=None
        )
        circles.add_line(table, colour)
    circles.add_mark(
        "patch", "lens", x="@x", y="@y", fill_color="weight", fill_alpha=0.3, line_color=None
    )
    circles.add_dots("touch", "weight")
    circles.add_line("gap", "ink", "guide")
    circles.add_dots("pattern", "energy", scale=1.4)
    circles.add_labels("pattern_name", "energy", "bottom_right")
    circles.add_labels("cue_name", "state", "bottom_left")
    circles.add_labels("count", "weight", text_font_size=f"{1.25 * sizes['text']}px")
    circles.add_handles("cue", "The cue", _move_cue, axis="x")

    overlap = builder.create_plot(
        "overlap",
        "Overlap against distance",
        description=(
            "On this log scale, an exponential is straight. It is fitted in the shaded band."
        ),
        x="distance t from pattern to cue, in bits",
        y="share of a ball that overlaps",
        aspect=1.5,
    )
    residuals = builder.create_plot(
        "residuals",
        "Exact count ÷ exponential",
        hint="Drag the band’s edges",
        x="cosine of pattern and cue, cos θ",
        y="ratio",
        y_span=(-MAX_RESIDUAL, MAX_RESIDUAL),
        aspect=2.6,
    )
    for plot in (overlap, residuals):
        plot.add_boxes("window", "entropy", fill_alpha=0.1)
    overlap.add_steps("staircase", "weight", legend="exact")
    overlap.add_line("fit", "entropy", "approximate", legend="exponential")
    overlap.add_lines("others", "faint", legend="other radii", level="underlay")
    overlap.add_handles(
        "now", "Distance", lambda state, context, event: _set_distance(state, event.x), axis="x"
    )
    residuals.add_rules("level", "y", "entropy", "approximate", scale=0.6)
    residuals.add_line("residual", "weight", scale=0.8)
    residuals.add_handles(
        "edges", "Edge of the fitted band", _move_window_edge, "entropy", axis="x", scale=1.8
    )

    circles.tables, overlap.tables = [], ["counts", "fit"]  # export data, not shapes, to CSV
    overlap.script_tables.add("counts")  # no mark draws it
    left = builder.create_column(
        circles,
        builder.create_note("digits", fit=False),
        builder.create_controls("presets", *PRESETS),
        weights=(3, 1, 0),
    )
    return builder.create_row(
        left, builder.create_column(overlap, residuals, weights=(2, 1)), weights=(1, 1.2)
    )


VIEW = View(
    "balls",
    "Overlap",
    "Why does a sparse distributed memory act like softmax?",
    compute_result,
    build_figure,
    slider="radius",
    controls=[
        "radius",
        "distance",
        InDetails("n"),
        InMore(
            "fit_from",
            "fit_to",
            create_preset_action("window", "Reset the fitted band", {"fit_from": 0, "fit_to": 0}),
        ),
    ],
    state=SdmState,
    default_panes=["circles", "overlap"],
    bridges=BRIDGES,
)
