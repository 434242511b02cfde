"""The bias-variance trade-off, and bandwidth selection by leave-one-out error."""

import math

import numpy as np

from gibbslab.core import TRUE_CURVES, BiasVariance, bias_variance, leave_one_out_error
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    InMore,
    Node,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_latex,
)
from . import editing, preview
from .points import Points, PointsState, get_points
from .state import NO_OPTIMUM_MESSAGE, KernelState
from .table import is_sample

RESAMPLE_COUNT, PLOTTED_FIT_COUNT = 200, 16
QUERIES = np.linspace(0.01, 0.99, 50)
ERROR_COMPONENTS = {
    "bias_squared": ("bias²", "energy"),
    "variance": ("variance", "entropy"),
    "error": ("total", "ink"),
}
_MIN_PLOTTED_ERROR = 1e-4


def _set_bandwidth(state: KernelState, context: Context, event: PointerEvent) -> StateUpdate:
    return StateUpdate({"bandwidth": float(f"{event.x:.3g}")})


def build_figure(builder: FigureBuilder) -> Node:
    fits = builder.create_plot(
        "fits",
        "Fits to noisy points",
        x="x",
        y="y",
        aspect=1.4,
        description="Each orange curve is a fit to the same x with new noise in y.",
    )
    fits.add_dots("cloud", "muted", scale=0.55, fill_alpha=0.5)
    fits.add_lines("resampled", "entropy", scale=0.5, line_alpha=0.45)
    fits.add_line("truth", "ink")
    fits.add_line("mean", "energy", scale=1.3)
    fits.add_legend_entry("their average", "energy", required_table="resampled")
    fits.add_legend_entry("true curve", "ink", required_table="truth")

    error_plot = builder.create_plot(
        "errors",
        "Two kinds of error",
        x="kernel width h",
        y="squared error",
        x_log=True,
        y_log=True,
        x_span=(1e-3, 4),
        y_span=(_MIN_PLOTTED_ERROR, 4),
        aspect=1.7,
        description=(
            "Bias is how far the average misses; variance is the scatter. Dots are simulated."
        ),
    )
    for name, (label, colour) in ERROR_COMPONENTS.items():
        error_plot.add_line("exact", colour, y=f"@{name}", legend=label)
        error_plot.add_dots("sampled", colour, y=f"@{name}", scale=0.8)

    leave_one_out = builder.create_plot(
        "leave_one_out",
        "Predicting each point from the others",
        x="kernel width h",
        y="squared error",
        x_log=True,
        x_span=(1e-3, 4),
        aspect=2.2,
        description="This error includes the noise. The green line is your width.",
    )
    leave_one_out.add_line("held", "weight")
    leave_one_out.add_dots("best", "weight", scale=1.5)
    leave_one_out.add_labels("best", "weight", "bottom_right", x_offset=-3, y_offset=-5)
    for plot in (error_plot, leave_one_out):
        plot.add_rules("now", "x", "state", "exact", scale=0.6)
        plot.on_tap("Set the kernel width", _set_bandwidth, follow=True)
    return builder.create_column(
        builder.create_controls("answers", *preview.ANSWER_ACTIONS),
        builder.create_row(
            fits, builder.create_column(error_plot, leave_one_out, weights=[1.2, 1])
        ),
        builder.create_note("about"),
        builder.create_controls("columns", "sheet", "block", "x_column", "y_column", "date_format"),
    )


def compute_result(state: KernelState, context: Context) -> Result:
    points, h = get_points(state, context), state.bandwidth
    if points.question:
        return preview.build_question_result(
            points, None, ["fits", "errors", "leave_one_out", "about"]
        )
    tables: dict[str, Table] = {
        "now": {"x": [min(max(h, points.bandwidth_range[0]), points.bandwidth_range[1])]}
    }
    time_axis = points.time_axes[0]
    axes = {
        "fits.x": points.build_axis(0, points.padded_x_span),
        "fits.y": points.build_axis(1, points.y_span),
        "leave_one_out.x": Axis(
            points.bandwidth_range, f"kernel width h, in {time_axis.unit}" if time_axis else None
        ),
        "errors.x": Axis(points.bandwidth_range),
    }
    numbers: dict[str, float] = {}
    optimum_text, equation = NO_OPTIMUM_MESSAGE, ""
    if optimum := points.optimum:
        error = leave_one_out_error(points.smoother, h)
        index = np.searchsorted(optimum.bandwidths, optimum.bandwidth)
        tables["held"] = {
            "x": np.insert(optimum.bandwidths, index, optimum.bandwidth),
            "y": np.insert(optimum.errors, index, optimum.error),
        }
        tables["best"] = {"x": [optimum.bandwidth], "y": [optimum.error], "text": ["best"]}
        axes["leave_one_out.y"] = Axis(
            (
                0,
                max(1.5 * optimum.error, 1.15 * optimum.errors[-1], 1.15 * points.smoother.y.var())
                or 1,
            )
        )
        numbers = {
            "best_bandwidth": optimum.bandwidth,
            "leave_one_out": error,
            "least_leave_one_out": optimum.error,
        }
        bandwidth_text = points.format_bandwidth(optimum.bandwidth)
        optimum_text = f"The width h = {bandwidth_text} best predicts each point from the others."
        equation = (
            rf"\tfrac1n\textstyle\sum_i \big(y_i - f_{{-i}}(x_i)\big)^2 = {format_latex(error)}"
        )
    if not is_sample(state):
        tables |= {
            "cloud": points.scatter_table,
            "mean": points.compute_curve(h),
            "about": {"text": [preview.describe_table(context, points)]},
        }
        summary = (
            f"{optimum_text} A table comes with no true curve, so its error cannot be split into "
            "bias and variance."
        )
        return Result(
            summary,
            equation,
            tables,
            numbers,
            axes,
            {"fits": "The fit at this width"},
            ["answers", "errors"],
            points.notices,
            pane_descriptions={
                "fits": "Grey dots are your points, and the blue curve is their fit."
            },
        )

    decomposition = _decompose_error(state, points, np.array([min(h, 1e9)]))
    bias_squared, variance = float(decomposition.bias_squared[0]), float(decomposition.variance[0])
    if context.is_pane_visible("errors"):
        tables |= context.cache.get_or_compute(
            "kernel/parts", points, lambda: _build_error_tables(state, points)
        )
        numbers["least_error_bandwidth"] = _find_min_error_bandwidth(tables["exact"])
    if context.is_pane_visible("fits"):
        tables |= _build_resampled_tables(state, points)
    numbers |= {
        "bias_squared": bias_squared,
        "variance": variance,
        "error": bias_squared + variance,
    }
    if not math.isnan(bias_squared):
        equation = (
            rf"\text{{error}} = \energy{{\text{{bias}}^2}} + \entropy{{\text{{variance}}}} = "
            rf"\energy{{{format_latex(bias_squared)}}} + \entropy{{{format_latex(variance)}}} = "
            f"{format_latex(bias_squared + variance)}"
        )
    titles = {"fits": f"One experiment, repeated {PLOTTED_FIT_COUNT} times"}
    return Result(
        f"{_describe_dominant_error(bias_squared, variance)} {optimum_text}",
        equation,
        tables,
        numbers,
        axes,
        titles,
        ["answers", "about", "columns"],
    )


def _decompose_error(state: KernelState, points: Points, bandwidths: Floats) -> BiasVariance:
    true_curve = TRUE_CURVES[state.source]
    return bias_variance(
        points.smoother, true_curve, state.noise, QUERIES, bandwidths, RESAMPLE_COUNT, state.seed
    )


def _build_error_tables(state: KernelState, points: Points) -> dict[str, Table]:
    bandwidths = np.geomspace(*points.bandwidth_range, 41)
    decomposition = _decompose_error(state, points, bandwidths)
    return {
        "exact": _build_error_table(bandwidths, decomposition.bias_squared, decomposition.variance),
        "sampled": _build_error_table(
            bandwidths[::2],
            decomposition.sampled_bias_squared[::2],
            decomposition.sampled_variance[::2],
        ),
    }


def _build_error_table(bandwidths: Floats, bias_squared: Floats, variance: Floats) -> Table:
    """Return the error components, clipped to positive values for the logarithmic axis."""
    components = np.maximum(
        [bias_squared, variance, bias_squared + variance], _MIN_PLOTTED_ERROR / 10
    )
    return {"x": bandwidths, **dict(zip(ERROR_COMPONENTS, components, strict=True))}


def _find_min_error_bandwidth(curve: Table) -> float:
    """Return the bandwidth of minimum total error, by three-point parabolic interpolation."""
    bandwidths, errors = np.asarray(curve["x"]), np.nan_to_num(curve["error"], nan=np.inf)
    index = int(errors.argmin())
    if not 0 < index < len(bandwidths) - 1 or math.isinf(errors[index - 1] + errors[index + 1]):
        return float(bandwidths[index])
    left, right = errors[[index - 1, index + 1]] - errors[index]
    return float(
        bandwidths[index] * (bandwidths[1] / bandwidths[0]) ** ((left - right) / (left + right) / 2)
    )


def _build_resampled_tables(state: KernelState, points: Points) -> dict[str, Table]:
    grid, true_curve = points.grid[::2], TRUE_CURVES[state.source]
    weights = points.smoother.weights(grid, state.bandwidth)
    mean = np.where(weights.any(axis=1), weights @ true_curve(points.smoother.x), np.nan)
    noise = state.noise * np.random.default_rng(state.seed).standard_normal(
        (PLOTTED_FIT_COUNT, len(points))
    )
    return {
        "truth": {"x": grid, "y": true_curve(grid)},
        "mean": {"x": grid, "y": mean},
        "resampled": {
            "xs": [grid.astype(np.float32)] * PLOTTED_FIT_COUNT,
            "ys": (mean + noise @ weights.T).astype(np.float32),
        },
    }


def _describe_dominant_error(bias_squared: float, variance: float) -> str:
    if math.isnan(bias_squared):
        return "At this width the curve has gaps, so its error is undefined."
    if bias_squared > 2 * variance:
        return "Most of the error is bias: even the average of the fits misses the true curve."
    if variance > 2 * bias_squared:
        return "Most of the error is variance: each fit follows its own noise."
    return "Bias (blurring the curve) and variance (following the noise) are about equal."


VIEW = View(
    "error",
    "Trade-off",
    "How widely should a fit average over its neighbours?",
    compute_result,
    build_figure,
    slider="bandwidth",
    controls=[
        "bandwidth",
        InDetails("estimator"),
        "source",
        preview.UPLOAD,
        InMore("kernel", *editing.SAMPLING_CONTROLS),
        Implicit(*PointsState.get_parameters()),
    ],
    state=KernelState,
    default_panes=["fits", "errors", "leave_one_out", "about", "columns", "answers"],
)
