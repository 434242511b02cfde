"""The map of head roles, and the plot of entropy by layer."""

from dataclasses import dataclass, replace

import numpy as np

from gibbslab.core import HEAD_ROLES, ROLE_THRESHOLD, HeadRoles
from gibbslab.core.attention.roles import NO_ROLE

from ...view_api import (
    Axis,
    EventHandler,
    FigureBuilder,
    Plot,
    Result,
    format_count,
    format_list,
    to_curve,
)
from .attention_input import SINK_EXPLANATION
from .marks import MAX_LABELLED_CELLS, create_head_axes, create_outline_table
from .state import AttentionState


@dataclass(frozen=True)
class RoleStyle:
    letter: str
    name: str
    colour: str
    noun: str  # singular noun for a head with this role


ROLE_STYLES = {
    "previous": RoleStyle("P", "previous", "energy", "previous-token head"),
    "duplicate": RoleStyle("D", "duplicate", "state", "duplicate head"),
    "induction": RoleStyle("I", "induction", "weight", "induction head"),
    "sink": RoleStyle("S", "sink", "muted", "sink"),
    "everywhere": RoleStyle("E", "everywhere", "entropy", "averaging head"),
    NO_ROLE: RoleStyle("", "mixed", "faint", "mixed head"),
}
_COMMON_ROLES = ("sink", "everywhere", NO_ROLE)  # drawn pale to emphasize the rare roles


def build_roles_plot(builder: FigureBuilder, on_select: EventHandler) -> Plot:
    description = f"A head gets a role if it scores over {ROLE_THRESHOLD} for it on this text."
    plot = builder.create_plot(
        "roles", hint="Choose one", x="head", y="layer", aspect=1.95, description=description
    )
    plot.add_boxes("roles", "@colour", fill_alpha="@alpha", line_color="paper")
    plot.add_labels("roles", "@ink", padding=0)
    plot.add_boxes("chosen", fill_color=None, line_color="ink", line_width=plot.theme.sizes["line"])
    plot.decoration.add("chosen")
    for role, style in ROLE_STYLES.items():
        plot.add_legend_entry(style.name * (role != NO_ROLE), style.colour, "dot")
    plot.on_tap("Choose a head", on_select)
    return plot


def build_depth_plot(builder: FigureBuilder) -> Plot:
    description = "Higher heads (dots) average more tokens."
    plot = builder.create_plot(
        "depth", "Entropy by depth", x="layer", y="entropy S", aspect=2.7, description=description
    )
    plot.add_rules("even", "y")
    plot.add_labels("even", "muted", "bottom_right", y_offset=-4)
    plot.add_dots(
        "depth", "@colour", scale=0.85, fill_alpha=0.75, line_color="muted", line_width=0.5
    )
    plot.add_line("layer_means", "ink", legend="mean")
    plot.add_dots("chosen_depth", scale=1.9, fill_color=None, line_color="ink", line_width=2)
    return plot


def is_map_transposed(layer_count: int) -> bool:
    """Return whether layers are on the x axis, which suits a deep model in a wide plot."""
    return layer_count > MAX_LABELLED_CELLS


def compute_roles_result(state: AttentionState, roles: HeadRoles) -> Result:
    """Compute the role map. Heads that are not yet scored are blank."""
    labels, done_mask = roles.labels, np.isfinite(roles.entropy)
    order = slice(None, None, -1 if is_map_transposed(len(done_mask)) else 1)
    y, x = np.nonzero(done_mask)[order]
    row, column = [state.layer, state.head][order]
    axes = create_head_axes("roles", *done_mask.shape[order])
    for axis_name, label in zip(("roles.y", "roles.x"), ("layer", "head")[order], strict=True):
        axes[axis_name] = replace(axes[axis_name], label=label)
    names = labels[done_mask].tolist()
    styles, has_letters = (
        [ROLE_STYLES[name] for name in names],
        max(done_mask.shape) <= MAX_LABELLED_CELLS,
    )
    counts = {role: names.count(role) for role in ROLE_STYLES}
    count_labels = [
        format_count(counts[role], ROLE_STYLES[role].noun) for role in ROLE_STYLES if counts[role]
    ]
    summary = f"This finds {format_list(count_labels)}. Moving β reweighs the same scores."
    if sink_count := counts["sink"]:
        verb = "is a sink" if sink_count == 1 else "are sinks"
        summary = f"{sink_count} of {format_count(len(names), 'head')} {verb}. {SINK_EXPLANATION}"
    cells = {
        "x": x,
        "y": y,
        "role": names,
        **{role: roles.scores[role][done_mask] for role in HEAD_ROLES},
        "text": [style.letter * has_letters for style in styles],
        "colour": [style.colour for style in styles],
        "alpha": [0.3 if name in _COMMON_ROLES else 1.0 for name in names],
        "ink": ["ink" if name in _COMMON_ROLES else "paper" for name in names],
        "left": x - 0.5,
        "right": x + 0.5,
        "bottom": y + 0.5,
        "top": y - 0.5,
    }
    source_name = (
        "your arrays"
        if state.has_user_arrays
        else "your model"
        if state.has_user_input
        else state.model
    )
    return Result(
        summary,
        tables={"roles": cells, "chosen": create_outline_table(row, column, column)},
        numbers={f"{role}_heads": count for role, count in counts.items()},
        axes=axes,
        titles={"roles": f"Heads of {source_name}"},
    )


def compute_depth_result(state: AttentionState, roles: HeadRoles) -> Result:
    (layer_count, head_count), done_mask = roles.entropy.shape, np.isfinite(roles.entropy)
    layer, head = np.indices(done_mask.shape)
    x = layer + 0.5 * ((head + 0.5) / head_count - 0.5)  # offset to avoid overlap
    means, max_entropy = roles.entropy.mean(axis=1), float(np.nanmax(roles.max_entropy))
    head_index, y_max = (state.layer, state.head), max_entropy or 1.0
    ticks = {i: str(i) for i in range(0, layer_count, -(-layer_count // 8))}
    return Result(
        "",
        tables={
            "depth": {
                "x": x[done_mask],
                "y": roles.entropy[done_mask],
                "colour": [ROLE_STYLES[name].colour for name in roles.labels[done_mask]],
            },
            "layer_means": to_curve(np.arange(layer_count), means),
            "chosen_depth": to_curve(x[head_index], roles.entropy[head_index]),
            "even": {"x": [layer_count - 0.5], "y": [max_entropy], "text": ["equal weights"]},
        },
        numbers={
            "first_layer_entropy": float(means[0]),
            "least_layer_entropy": float(means.min()),
            "last_layer_entropy": float(means[-1]),
        }
        if done_mask.all()
        else {},
        axes={
            "depth.x": Axis((-0.5, layer_count - 0.5), ticks=ticks),
            "depth.y": Axis((-0.05 * y_max, 1.3 * y_max)),
        },
    )
