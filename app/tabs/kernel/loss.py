"""The Fit view's plot of the weighted loss, whose minimum is the estimate."""

import math

import numpy as np

from ...view_api import Axis, FigureBuilder, Plot, Result, format_number, to_curve
from .points import Points

_DESCRIPTIONS = {
    "nadaraya-watson": "L = Σ w (y − c)² is lowest where c is the weighted mean.",
    "local-linear": "L is the weighted error of the best line with height c at q.",
}


def build_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "loss", "Weighted loss", x="candidate estimate c", y="loss L", aspect=1.5,
        x_span=(0, 1), y_span=(0, 1),
    )  # fmt: skip
    plot.add_rules("minimum", "x", "state")
    plot.add_line("loss", "energy")
    plot.add_dots("minimum", "state", scale=1.7, line_color="paper")
    return plot


def build_result(points: Points, query: float, bandwidth: float, estimate: float) -> Result:
    """Return the part of the view's result that belongs to the pane `loss`."""
    low, high = points.y_span
    y_max = ((high - low) / 2) ** 2  # bounds the weighted variance of y, and so the minimum
    tables, numbers = {}, {}
    title, description = "Weighted loss", "No point has any weight, so every c is equally good."
    if not math.isnan(estimate):
        margin = (high - low) / 20  # a local line's estimate can lie outside the range of y
        low, high = min(low, estimate - margin), max(high, estimate + margin)
        candidates = np.append(np.linspace(low, high, 161), estimate)
        losses = points.smoother.compute_loss(query, bandwidth, candidates)
        y_max = max(y_max, 1.1 * losses[-1])
        tables = {
            "loss": to_curve(candidates[:-1], np.where(losses > y_max, np.nan, losses)[:-1]),
            "minimum": to_curve(estimate, losses[-1]),
        }
        numbers = {"minimum_loss": losses[-1]}
        time_axis = points.time_axes[1]
        text = time_axis.format_value(estimate, False) if time_axis else format_number(estimate)
        title = f"The estimate, {text}, minimises the loss"
        description = _DESCRIPTIONS[points.smoother.estimator]
        if np.ptp(losses) < 0.01 * y_max:
            description = "L is almost flat: a line fits the weighted points at any height c."
    return Result(
        "",
        tables=tables,
        numbers=numbers,
        axes={
            "loss.x": Axis((low, high), ticks=points.build_axis(1, (low, high)).ticks),
            "loss.y": Axis((-0.06 * y_max, y_max)),
        },
        titles={"loss": title},
        pane_descriptions={"loss": description},
    )
