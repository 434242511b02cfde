"""The fitted curve, the weights of one query, and those of all queries as an attention map."""

import math

import numpy as np

from gibbslab.core import TRUE_CURVES, KernelSmoother
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    Context,
    Control,
    FigureBuilder,
    Flag,
    Implicit,
    InDetails,
    InMore,
    Integer,
    Node,
    Number,
    PointerEvent,
    Result,
    StateUpdate,
    Table,
    View,
    format_latex,
    to_image,
)
from . import editing, loss, preview
from .points import Points, PointsState, get_points
from .state import KernelState
from .table import MAX_LINES, is_sample, is_table

MAX_MAP_KEYS, MAP_QUERY_COUNT, MAX_STEMS = 240, 81, 150
_WEIGHT_FORMULAS = {
    "gaussian": r"\mathrm{softmax}_i\big({-\entropy{\beta}}(\state{q}-x_i)^2/2\big)",
    "epanechnikov": r"\big[1-(\state{q}-x_i)^2/\entropy{h}^2\big]_+\big/Z",
    "box": r"\big[\,|\state{q}-x_i|\le\entropy{h}\,\big]\big/Z",
}


class FitState(KernelState):
    line = Integer(0, "Chosen line of the table", 0, MAX_LINES)
    preview = Flag(False, "Show the table", is_visible=is_table)
    query = Number(0.6, "Query, from left (0) to right (1)", 0, 1, step=0.005, colour="state")


def _select_map_row(state: FitState, context: Context, event: PointerEvent) -> StateUpdate:
    return editing.move_query(state, context, PointerEvent(x=event.y))


def build_figure(builder: FigureBuilder) -> Node:
    fit = builder.create_plot("fit", "A curve through noisy points", aspect=1.15, x="x", y="y")
    fit.add_rules("query", "x", "state")
    fit.add_line("truth", "muted", scale=0.5)
    fit.decoration.add("halos")
    fit.add_dots("halos", "weight", size="@size", fill_alpha=0.25)
    fit.add_dots("cloud", "muted", size="@size", fill_alpha=0.5)
    fit.add_line("curve", "weight", scale=1.3, legend="estimate")
    fit.add_legend_entry("true curve", "muted", required_table="truth")
    fit.add_handles(
        "points",
        "Point",
        editing.move_point,
        "ink",
        on_remove=editing.remove_point,
        scale=1.2,
        line_width=1,
    )
    fit.add_dots("chosen", "paper", scale=2, fill_alpha=0, line_color="ink", line_width=1.5)
    fit.add_dots("answer", "state", scale=1.7, line_color="paper")
    fit.decoration.add("grip")
    fit.add_handles("grip", "Query", editing.move_query, axis="x", scale=2.8, marker="triangle")
    fit.add_labels("grip", "state", "center_left", x_offset=9)
    fit.on_tap("Add a point", editing.add_point)

    stems = builder.create_plot("weights", "Weight of each point", aspect=2.6, x="x", y="weight")
    stems.add_rules("query", "x", "state")
    stems.add_segments("stems", "weight")
    stems.add_handles("query", "Query", editing.move_query, axis="x", scale=2.3)
    stems.on_tap("Move the query", editing.move_query, follow=True)

    heatmap = builder.create_plot(
        "map",
        "The same weights as attention",
        aspect=1.1,
        x="points (keys), in order of x",
        y="query q",
    )
    heatmap.add_image("map", ("entropy", "wash", "weight"), -1, 1)
    heatmap.add_rules("row", "y", "state", "exact")
    heatmap.on_tap("Move the query", _select_map_row, follow=True)
    table_controls: list[Control[FitState]] = ["sheet", "block", "x_column", "y_column", "missing"]
    table_controls += ["date_format", "decimal", "transposed"]
    table_controls += [preview.DETECT_FIRST_LINE, "preview", preview.SAVE_CURVE]
    return builder.create_column(
        builder.create_controls("answers", *preview.ANSWER_ACTIONS),
        builder.create_row(
            builder.create_column(fit, stems, weights=[2.1, 1]),
            builder.create_column(heatmap, loss.build_plot(builder)),
            preview.build_pane(builder),
            weights=[1.8, 1, 1],
        ),
        builder.create_note("about"),
        builder.create_controls("columns", *table_controls),
    )


def compute_result(state: FitState, context: Context) -> Result:
    points, h = get_points(state, context), state.bandwidth
    if points.question:
        return preview.build_question_result(
            points, state.line, ["fit", "weights", "map", "loss", "about"]
        )
    smoother, is_synthetic = points.smoother, is_sample(state)
    query = points.x_span[0] + state.query * points.width
    weights, estimate = smoother.weights(query, h), float(smoother.fit(query, h))
    max_weight = float(np.abs(weights).max())
    curve, (low, high) = points.compute_curve(h), points.y_span
    gap_fraction = float(np.isnan(curve["y"]).mean())
    tables: dict[str, Table] = {
        "curve": curve,
        "query": {"x": [query], "y": [0]},
        "row": {"y": [query]},
        "answer": {"x": [query], "y": [estimate]},
        "grip": {
            "x": [query],
            "y": [low + 0.05 * (high - low)],
            "text": ["query q"],
        },
        **_build_point_tables(state, points),
        **_build_weight_tables(
            points, weights / (max_weight or 1), include_halos=len(points) <= MAX_MAP_KEYS
        ),
    }
    descriptions = {
        "fit": "The green dot is the estimate at the query: an average of nearby points."
    }
    if len(points) <= MAX_MAP_KEYS:
        descriptions["fit"] = (
            "The green dot averages the points near the query. Bigger halos count more."
        )
    if state.estimator == "local-linear":
        descriptions["fit"] = "The green dot lies on a line fitted to the points near the query."
    if context.is_pane_visible("map"):
        tables["map"], saturation = context.cache.get_or_compute(
            "kernel/map", (points, h), lambda: _build_attention_map(points, h)
        )
        descriptions["map"] = f"A row for each query. Full purple is a weight of {saturation:.0%}."
    if not is_synthetic:
        tables["about"] = {"text": [preview.describe_table(context, points)]}
    is_preview_visible = not is_synthetic and state.preview and context.is_pane_visible("rows")
    if is_preview_visible:
        cache_key = points, state.line
        tables["rows"] = context.cache.get_or_compute(
            "kernel/rows", cache_key, lambda: preview.build_row_table(*cache_key)
        )
        tables["chosen"] = preview.build_selected_point_table(*cache_key)
    loss_result = Result("")
    if context.is_pane_visible("loss") and not is_preview_visible:
        loss_result = loss.build_result(points, query, h, estimate)
    effective_count = 1 / float(weights @ weights) if max_weight else 0.0
    map_title = (
        f"Attention among {MAX_MAP_KEYS} of the points"
        if len(points) > MAX_MAP_KEYS
        else "The same weights as attention"
    )
    return Result(
        _format_summary(state, points, effective_count, gap_fraction),
        _format_equation(state, points, query, estimate),
        {**tables, **loss_result.tables},
        numbers={
            "estimate": estimate,
            "effective_points": effective_count,
            "largest_weight": max_weight,
            "gap_share": gap_fraction,
            "best_bandwidth": points.optimum.bandwidth if points.optimum else math.nan,
            "points": len(points),
            "left_out": points.excluded_count,
            **loss_result.numbers,
        },
        axes={
            "fit.x": points.build_axis(0, points.padded_x_span),
            "fit.y": points.build_axis(1, points.y_span),
            "weights.x": points.build_axis(0, points.padded_x_span),
            "weights.y": Axis(
                (-0.2 if state.estimator == "nadaraya-watson" else -1.05, 1.05),
                ticks={0: "0", 1: "most"},
            ),
            "map.x": Axis((0.5, min(len(points), MAX_MAP_KEYS) + 0.5)),
            "map.y": Axis(points.x_span[::-1], ticks=points.build_axis(0, points.x_span).ticks),
            **loss_result.axes,
        },
        titles={
            **({} if is_synthetic else {"fit": "A curve through your table"}),
            "weights": f"Weight of each point (the largest is {100 * max_weight:.3g}%)",
            "map": map_title,
            **loss_result.titles,
        },
        pane_descriptions={**descriptions, **loss_result.pane_descriptions},
        hints={"fit": _get_hint(state)},
        hidden=[
            "answers",
            *(
                ["about", "columns", "rows"]
                if is_synthetic
                else ["map", "loss"]
                if is_preview_visible
                else ["rows"]
            ),
        ],
        notices=points.notices,
    )


def _get_hint(state: FitState) -> str:
    if not is_sample(state):
        return "Click a point to find its row" if state.preview else ""
    if state.count > editing.MAX_HANDLES:
        return "Click to add a point, then drag it"
    return "Drag the query or a point. Click adds, double-click removes"


def _build_point_tables(state: FitState, points: Points) -> dict[str, Table]:
    movable_indices = editing.get_movable_indices(state, points)
    tables: dict[str, Table] = {
        "points": {"x": points.smoother.x[movable_indices], "y": points.smoother.y[movable_indices]}
    }
    if len(movable_indices) < len(points):
        size = np.full(
            len(points.scatter_table["x"]), 8 if len(points) <= MAX_MAP_KEYS else 4, np.uint8
        )
        tables["cloud"] = {**points.scatter_table, "size": size}
    if is_sample(state):
        tables["truth"] = {"x": points.grid, "y": TRUE_CURVES[state.source](points.grid)}
    return tables


def _build_weight_tables(
    points: Points, relative_weights: Floats, include_halos: bool
) -> dict[str, Table]:
    x, y = points.smoother.x, points.smoother.y
    indices = points.x_order[np.abs(relative_weights[points.x_order]) > 0.004]
    indices = indices[:: len(indices) // MAX_STEMS + 1]
    tables: dict[str, Table] = {
        "stems": {
            "x0": x[indices],
            "x1": x[indices],
            "y0": np.zeros(len(indices)),
            "y1": relative_weights[indices],
        }
    }
    if include_halos:
        tables["halos"] = {
            "x": x[indices],
            "y": y[indices],
            "size": 30 * np.sqrt(np.abs(relative_weights[indices])),
        }
    return tables


def _build_attention_map(points: Points, h: float) -> tuple[Table, float]:
    """Return the weight image, one row per query, and the weight at which its colour saturates."""
    key_indices, original = points.subsample_indices(MAX_MAP_KEYS), points.smoother
    smoother = KernelSmoother(
        original.x[key_indices], original.y[key_indices], original.kernel, original.estimator
    )
    saturation = min(1.0, 14 / len(key_indices))
    weights = smoother.weights(np.linspace(*points.x_span, MAP_QUERY_COUNT), h)
    row_height = points.width / (MAP_QUERY_COUNT - 1)
    intensities = np.clip(weights / saturation, -1, 1).astype(np.float32)
    query_span = points.x_span[0] - row_height / 2, points.x_span[1] + row_height / 2
    return to_image(intensities, (0.5, len(key_indices) + 0.5), query_span), saturation


def _format_equation(state: FitState, points: Points, query: float, estimate: float) -> str:
    query_tex, estimate_tex = (
        rf"\text{{{time_axis.format_value(value, False)}}}"
        if time_axis and not math.isnan(value)
        else format_latex(value)
        for time_axis, value in zip(points.time_axes, (query, estimate), strict=True)
    )
    estimate_tex = r"\text{undefined}" if math.isnan(estimate) else estimate_tex
    fit_tex = rf"f(\state{{{query_tex}}}) = \textstyle\sum_i \weight{{w_i}}\,y_i = {estimate_tex}"
    if state.estimator == "local-linear":
        weight_tex = r"K_i/Z\cdot\big(1 + (x_i-\bar x)(\state{q}-\bar x)/\mathrm{Var}_K\,x\big)"
    elif state.kernel == "gaussian":
        weight_tex = (
            rf"{_WEIGHT_FORMULAS['gaussian']},\quad \entropy{{\beta}} = 1/h^2 = "
            rf"{format_latex(state.bandwidth**-2)}"
        )
    else:
        weight_tex = _WEIGHT_FORMULAS[state.kernel]
    return rf"{fit_tex},\quad \weight{{w_i}} = {weight_tex}"


def _format_summary(
    state: FitState, points: Points, effective_count: float, gap_fraction: float
) -> str:
    if not effective_count:
        return (
            "No point is near enough to the query to get any weight, so there is no answer. Such "
            f"gaps cover {gap_fraction:.0%} of the curve."
        )
    count, total = max(1, round(effective_count)), len(points)
    verb = "decides" if count == 1 else "decide"
    summary = f"About {count:,} of the {total:,} points {verb} this estimate."
    if count >= total > 1:
        summary = f"All {total:,} points count about equally in this estimate."
    if gap_fraction:
        return (
            f"{summary} Along {100 * gap_fraction:.2g}% of the curve no point is near enough, "
            "so it has gaps."
        )
    if points.optimum is None:
        return summary
    ratio, best_text = (
        state.bandwidth / points.optimum.bandwidth,
        points.format_bandwidth(points.optimum.bandwidth),
    )
    if ratio < 0.6:
        return (
            f"{summary} The kernel is narrower (colder) than the best, h = {best_text}, so the "
            "curve chases the noise."
        )
    if ratio > 1.7:
        return (
            f"{summary} The kernel is wider (hotter) than the best, h = {best_text}, so the curve "
            "blurs real detail."
        )
    return (
        f"{summary} The kernel, which sets how weight fades with distance, is close to its best "
        f"width, h = {best_text}."
    )


VIEW = View(
    "fit",
    "Fit",
    "What should y be here, given the points nearby?",
    compute_result,
    build_figure,
    slider="bandwidth",
    controls=[
        "bandwidth",
        InDetails("kernel"),
        "source",
        preview.UPLOAD,
        InMore("estimator", "query", *editing.SAMPLING_CONTROLS),
        Implicit(*PointsState.get_parameters(), "line"),
    ],
    state=FitState,
    default_panes=["fit", "rows", "about", "columns", "answers"],
)
