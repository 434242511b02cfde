"""One query's energy landscape in several heads, as a ridgeline plot."""

import numpy as np

from gibbslab.core import AttentionHeads, HeadRoles, Words, gibbs_weights
from gibbslab.core.attention.roles import NO_ROLE

from ...view_api import Axis, FigureBuilder, Plot, Result, truncate_middle
from .attention_input import AttentionInput
from .evidence import compute_visible_weights, has_dominant_non_sink_key
from .marks import MAX_LABEL_LENGTH
from .roles import ROLE_STYLES
from .state import AttentionState

_AMPLITUDE = 0.68  # fraction of the row height
_MIN_DOT_WEIGHT = 0.004  # a smaller weight gives a dot of about one pixel
_MIN_LABELLED_WEIGHT = 0.25  # a minimum with more weight at the trained β gets a token label
_MAX_DOT_PIXELS = 16


def build_landscapes_plot(builder: FigureBuilder) -> Plot:
    plot = builder.create_plot(
        "landscapes",
        x="",
        y="energy −q·k",
        aspect=2,
        description="Weight (dots) pools where the energy is low.",
    )
    plot.add_boxes("open_row", "wash")
    plot.decoration.add("open_row")
    plot.add_lines("landscapes", "energy", scale=0.7)
    plot.add_dots("pools", "weight", size="@size", fill_alpha=0.85)
    plot.add_labels("valleys", "ink", "center_left", padding=11)
    return plot


def _select_row_heads(
    state: AttentionState, trained_roles: HeadRoles
) -> list[tuple[str, tuple[int, int]]]:
    """Return the top-scoring head of each role, or the selected head for its own role."""
    labels, head_index, rows = trained_roles.labels, (state.layer, state.head), []
    for role in ROLE_STYLES:
        if labels[head_index] == role:
            rows.append((role, head_index))
        elif role != NO_ROLE and (labels == role).any():
            best_index = np.where(labels == role, trained_roles.scores[role], -1).argmax()
            rows.append((role, divmod(int(best_index), labels.shape[1])))
    return rows


def compute_landscapes_result(
    state: AttentionState, inputs: AttentionInput, words: Words, trained_roles: HeadRoles
) -> Result:
    """Compute the ridgelines. Heads are chosen at the trained β, so lines are independent of β."""
    heads, query, rows = (
        inputs.heads,
        inputs.get_query_index(state),
        _select_row_heads(state, trained_roles),
    )
    lines: dict[str, list] = {"head": [], "xs": [], "ys": []}
    dots: dict[str, list] = {"x": [], "y": [], "weight": [], "size": []}
    minima: dict[str, list] = {"x": [], "y": [], "text": []}
    ticks = {
        -row: f"{ROLE_STYLES[role].name} ({head_index[0]}, {head_index[1]})"
        for row, (role, head_index) in enumerate(rows)
    }
    for row, (role, head_index) in enumerate(rows):
        scores = heads.scores(*head_index, [query])[0]
        keys = words.starts[np.isfinite(scores[words.starts])]
        if not keys.size:
            continue
        energies, weights = -scores[keys], compute_visible_weights(state, scores)[keys]
        # Each head has its own scale, with a lower bound so that energy gaps below the trained
        # temperature look flat.
        energy_range = max(float(np.ptp(energies)), 6 / heads.trained_beta)
        midpoint = (energies.max() + energies.min()) / 2
        heights = _AMPLITUDE * (energies - midpoint) / energy_range - row
        if role == "sink" and has_dominant_non_sink_key(inputs, scores, heads.trained_beta):
            ticks[-row] = f"({head_index[0]}, {head_index[1]})"  # not a sink for this query
        for name, value in zip(lines, (ticks[-row], keys, heights), strict=True):
            lines[name].append(value)
        dot_mask, min_index = weights > _MIN_DOT_WEIGHT, int(energies.argmin())
        dot_columns = (
            keys[dot_mask],
            heights[dot_mask],
            weights[dot_mask],
            _MAX_DOT_PIXELS * np.sqrt(weights[dot_mask]),
        )
        for name, values in zip(dots, dot_columns, strict=True):
            dots[name] += values.tolist()
        if gibbs_weights(-energies, heads.trained_beta)[min_index] > _MIN_LABELLED_WEIGHT:
            minima["x"].append(int(keys[min_index]))
            minima["y"].append(float(heights[min_index]))
            minima["text"].append(
                truncate_middle(inputs.key_labels[keys[min_index]], MAX_LABEL_LENGTH)
            )
    first, last = int(words.starts[0]), max((int(keys[-1]) for keys in lines["xs"]), default=0)
    width = max(last - first, 1)
    span = first - 0.05 * width, first + 1.28 * width  # right margin for a token label
    selected_y = -[head_index for _, head_index in rows].index((state.layer, state.head))
    box = {
        "left": [span[0]],
        "right": [span[1]],
        "bottom": [selected_y - 0.5],
        "top": [selected_y + 0.5],
    }
    x_ticks = {
        key: truncate_middle(inputs.key_labels[key], MAX_LABEL_LENGTH)
        for key in (first, max(last, first))
    }
    return Result(
        "",
        tables={"landscapes": lines, "pools": dots, "valleys": minima, "open_row": box},
        axes={
            "landscapes.x": Axis(span, ticks=x_ticks),
            "landscapes.y": Axis(
                (0.4 - len(rows), 0.5),
                None if isinstance(heads, AttentionHeads) else "energy −score",
                ticks,
            ),
        },
        titles={"landscapes": f"What “{inputs.query_labels[query]}” sees in several heads"},
    )
