"""One query as a thermal system: its energy levels, and their weights at a given β."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gibbslab.core import entropy, level_equilibrium
from gibbslab.core.checks import Floats

from ...view_api import (
    Axis,
    FigureBuilder,
    Plot,
    Span,
    Table,
    format_latex,
    format_percent,
    truncate_middle,
)
from .marks import MAX_LABEL_LENGTH

_MAX_ROWS = 9  # the number of labels that fit vertically
_LEVEL_X, _MAX_X = -0.4, 1.04  # start of the levels and end of the plot, on the weight axis
_RULE_TEX = {
    "softmax": r"\mathrm{softmax}",
    "entmax15": r"\mathrm{entmax}_{1.5}",
    "sparsemax": r"\mathrm{sparsemax}",
}


def build_ladder_plot(builder: FigureBuilder) -> Plot:
    """Build the energy level plot. Levels overlap, so leader lines join the lowest to labels."""
    plot = builder.create_plot(
        "ladder",
        x="weight p",
        y="energy −q·k",
        aspect=1.15,
        description="The lowest energy weighs the most.",
    )
    plot.add_segments("mean", "energy", "guide", x0=_LEVEL_X - 0.03, x1=0, y0="@y", y1="@y")
    plot.add_legend_entry("mean", "energy", "guide")
    plot.add_segments("ladder", "energy", x0=_LEVEL_X, x1=_LEVEL_X / 2, y0="@energy", y1="@energy")
    plot.decoration.add("named")
    plot.add_segments("named", "faint", x0=_LEVEL_X / 2, x1=0, y0="@energy", y1="@y", scale=0.5)
    plot.add_boxes("named", "weight", left=0, right="@weight", fill_alpha=0.3)
    plot.add_labels("named", "ink", "center_left", x=0)
    plot.add_labels("named", "ink", "center_right", x=_MAX_X, text="@share")
    return plot


def _create_level_table(
    energies: Floats, weights: Floats, labels: Sequence[str], span: Span
) -> Table:
    """Return evenly spaced rows for the lowest levels, bottom up, and one row for the others."""
    order = np.argsort(energies, kind="stable")
    indices = order if len(order) <= _MAX_ROWS else order[: _MAX_ROWS - 1]
    text = [truncate_middle(labels[level], MAX_LABEL_LENGTH) for level in indices]
    row_weights, levels = weights[indices], energies[indices]
    if other_count := len(order) - len(indices):
        text.append(f"the other {other_count}")
        row_weights, levels = (
            np.append(row_weights, max(1 - row_weights.sum(), 0)),
            np.append(levels, np.nan),
        )
    spacing = (span[1] - span[0]) / len(text)
    y = span[0] + spacing * (np.arange(len(text)) + 0.5)
    half_height = 0.42 * (span[1] - span[0]) / _MAX_ROWS
    return {
        "text": text,
        "weight": row_weights,
        "share": [*map(format_percent, row_weights)],
        "energy": levels,
        "y": y,
        "bottom": y - half_height,
        "top": y + half_height,
    }


@dataclass(frozen=True)
class QueryResult:
    weights: Floats
    tables: dict[str, Table]
    axes: dict[str, Axis]
    numbers: dict[str, float]
    equation: str

    @classmethod
    def from_scores(
        cls,
        scores: ArrayLike,
        labels: Sequence[str],
        beta: float,
        rule: str,
        has_vectors: bool = True,
    ) -> QueryResult:
        energies = -np.asarray(scores, np.float64)
        weight_axis = Axis((_LEVEL_X - 0.03, _MAX_X), ticks={0: "0", 0.5: "0.5", 1: "1"})
        if not energies.size:  # a mask hides every key
            axes = {"ladder.x": weight_axis, "ladder.y": Axis((-1, 1))}
            numbers = {"top_weight": 0.0, "effective_keys": 0.0}
            return cls(energies, {}, axes, numbers, r"\weight{p} = 0\text{ for every key}")
        equilibrium = level_equilibrium(energies, beta, rule)
        weights, energy_range = equilibrium.weights, float(np.ptp(energies)) or 1.0
        span = energies.min() - 0.06 * energy_range, energies.max() + 0.06 * energy_range
        weight_entropy = float(entropy(weights))
        score_tex = r"\state{q}\cdot k" if has_vectors else r"\text{score}"
        return cls(
            weights,
            tables={
                "ladder": {"key": list(labels), "energy": energies, "weight": weights},
                "named": _create_level_table(energies, weights, labels, span),
                "mean": {"y": [equilibrium.energy]},
            },
            axes={
                "ladder.x": weight_axis,
                "ladder.y": Axis(span, None if has_vectors else "energy −score"),
            },
            numbers={
                "top_weight": float(weights.max()),
                "entropy": weight_entropy,
                "effective_keys": math.exp(weight_entropy),
                "mean_energy": equilibrium.energy,
                "zero_weights": int((weights == 0).sum()),
            },
            equation=(
                rf"\text{{weights }}\weight{{p}} = {_RULE_TEX[rule]}"
                rf"(\entropy{{{format_latex(beta)}}}\,{score_tex}),"
                rf"\quad \text{{entropy }}\entropy{{S}} = {weight_entropy:.2f},\quad "
                rf"\text{{spread over }}e^{{\entropy{{S}}}} = {math.exp(weight_entropy):.1f}"
                r"\text{ keys}"
            ),
        )
