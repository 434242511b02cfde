"""Recall: the classical, dense and modern networks on the same cue."""

import math
from collections.abc import Iterator

import numpy as np

from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from ...datasets.pictures import Pixels
from ...view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    InMore,
    Node,
    OutsideDetails,
    Result,
    StateUpdate,
    Table,
    View,
    format_latex,
    get_integer_ticks,
    resolve_step,
    to_bars,
    truncate_middle,
)
from . import cues, editing, memories
from .bridges import BRIDGES
from .gallery import get_picture_keys
from .memories import NO_MEMORIES_MESSAGE, MemorySet
from .runs import (
    BINARY_NETWORKS,
    RecallRuns,
    RecallState,
    get_cue,
    render_blend,
    render_spins,
    run_networks,
)

_NETWORK_COLOURS = {"classical": "ink", "dense": "energy", "modern": "weight"}
_MAX_COMPETITORS, _MAX_FRAMES = 13, 60


def compute_result(state: RecallState, context: Context) -> Result:
    memory_set = memories.get_memory_set(state, context)
    gallery = memory_set.build_gallery_table(
        get_picture_keys(state, context), cues.get_source_indices(state, len(memory_set.gallery))
    )
    if not len(memory_set.stored_indices):
        return _build_empty_result(state, context, memory_set, gallery)
    if (cue := get_cue(state, context, memory_set)).is_blank:
        return _build_blank_cue_result(state, context, cue, memory_set, gallery)
    runs = run_networks(state, context, memory_set, _select_binary_networks(state, context))
    step = resolve_step(state.step, runs.step_count)
    weights = np.zeros(len(memory_set.gallery))
    if include_modern := _is_plotted(context, "modern"):
        weights[memory_set.stored_indices] = runs.modern.get_weights(step)
    selected_index = memory_set.find_memory_index(state.memory) if state.cue != "drawing" else None
    # If the cue has no stored source, track the memory closest to the modern network's result.
    target = runs.modern.outcome.memories[0] if selected_index is None else selected_index
    name = truncate_middle(memory_set.pictures.names[target])
    separation_tables, separation_axes = _build_separation_plot(state, memory_set, target)
    step_axis = Axis((0, max(runs.step_count, 1)), ticks=get_integer_ticks(0, runs.step_count))
    numbers: dict[str, object] = {"memories": len(memory_set.stored_indices)}
    for network, run in runs.binary.items():
        numbers |= {network: run.outcome.kind, f"{network}_overlap": run.overlaps[-1, target]}
        if network == "classical":
            numbers["period"] = run.period
    return Result(
        _format_summary(runs),
        _format_equation(state, runs, step),
        tables={
            "gallery": {**gallery, "weight": weights},
            **_build_picture_tables(state, runs, memory_set, step, target),
            **(
                _build_curve_tables(runs, memory_set, target, include_modern)
                if context.is_pane_visible("energy", "match")
                else {}
            ),
            **separation_tables,
            "now": {"x": [step]},
        },
        numbers={
            **numbers,
            "modern": runs.modern.outcome.kind,
            "modern_weight": _sum_target_weight(memory_set, runs.modern.weights, target)[-1],
            "separation": memory_set.modern.separations[target],
        },
        axes={
            "energy.x": step_axis,
            "energy.y": Axis(ticks={0: "low", 1: "high"}),
            "match.x": step_axis,
            **separation_axes,
        },
        titles={**_get_titles(context), "match": f"Match with “{name}”"},
        hints=_get_hints(state),
        pane_descriptions=_get_pane_descriptions(state)
        | ({} if include_modern else {"gallery": "Each is stored in two tones."}),
        notices=memory_set.notices,
        steps=runs.step_count,
    )


def _is_plotted(context: Context, network: str) -> bool:
    """Return whether the picture pane of `network` is visible, or no network's pane is."""
    return context.is_pane_visible(network) or not context.is_pane_visible(*_NETWORK_COLOURS)


def _select_binary_networks(state: RecallState, context: Context) -> list[str]:
    """Return the binary networks that are visible or have non-default settings."""
    return [
        name
        for name, keys in BINARY_NETWORKS.items()
        if (context.is_pane_visible(name, "energy", "match") and _is_plotted(context, name))
        or not state.has_values({key: state.get_parameter(key).default for key in keys})
    ]


def _format_summary(runs: RecallRuns) -> str:
    if not runs.binary:
        return (
            f"The network {runs.modern.description}. Its answer is a weighted "
            "average of the stored "
            f"pictures, and the largest weight is {runs.modern.weights[-1].max():.1%}."
        )
    descriptions = {name: run.description for name, run in runs.binary.items()}
    return " ".join(
        f"The {name} {'one' if index else 'network'} {description}."
        for index, (name, description) in enumerate(
            {**descriptions, "modern": runs.modern.description}.items()
        )
    )


def _get_titles(context: Context) -> dict[str, str]:
    titles = {"modern": "Modern network"} if context.is_pane_visible(*BINARY_NETWORKS) else {}
    if sum(map(context.is_pane_visible, _NETWORK_COLOURS)) == 1:
        titles["energy"] = "Energy"
    return titles


def _get_pane_descriptions(state: RecallState) -> dict[str, str]:
    degree = "exponential energy" if state.degree == "inf" else f"energy of degree {state.degree}"
    rule = "Hebb" if state.rule == "hebb" else "pseudoinverse"
    temperature_text = f", T = {state.temperature:g}" if state.temperature else ""
    cue_descriptions = {
        "drawing": "All that the network is shown.",
        "unseen": "A picture that was not stored.",
        "blend2": "Two pictures mixed together.",
        "blend3": "Three pictures mixed together.",
    }
    return {
        "classical": f"Two tones, {rule} rule{temperature_text}.",
        "dense": f"Two tones, {degree}.",
        **({"cue": cue_descriptions[state.cue]} if state.cue in cue_descriptions else {}),
    }


def _get_hints(state: RecallState) -> dict[str, str]:
    return {"cue": {"drawing": "Draw on it", "brush": "Paint on it"}.get(state.cue, "")}


def _build_cue_table(state: RecallState, cue: cues.Cue) -> Table:
    return {"image": [cue.picture], "caption": [cue.caption], "armed": [cues.is_paintable(state)]}


def _build_blank_cue_result(
    state: RecallState, context: Context, cue: cues.Cue, memory_set: MemorySet, gallery: Table
) -> Result:
    """Return a result without running the networks: their output would be mere tie-breaking."""
    placeholder = {"image": [cue.picture], "caption": ["nothing to recall"]}
    return Result(
        "The cue is blank. It resembles no memory, so there is nothing to recall.",
        tables={
            "gallery": {**gallery, "weight": np.zeros(len(memory_set.gallery))},
            "cue": _build_cue_table(state, cue),
            **dict.fromkeys(_NETWORK_COLOURS, placeholder),
        },
        numbers={
            "memories": len(memory_set.stored_indices),
            **dict.fromkeys(_NETWORK_COLOURS, "none"),
        },
        titles=_get_titles(context),
        hints=_get_hints(state),
        pane_descriptions=_get_pane_descriptions(state),
        notices=memory_set.notices,
        steps=0,
    )


def _build_empty_result(
    state: RecallState, context: Context, memory_set: MemorySet, gallery: Table
) -> Result:
    tables = {"gallery": gallery}
    if state.cue == "drawing":
        tables["cue"] = _build_cue_table(state, cues.create_cue(state, context, memory_set.gallery))
    hidden_panes = (*_NETWORK_COLOURS, "energy", "match", "separation")
    return Result(
        NO_MEMORIES_MESSAGE, tables=tables, hidden=hidden_panes, notices=memory_set.notices, steps=0
    )


def _build_picture_tables(
    state: RecallState, runs: RecallRuns, memory_set: MemorySet, step: int, target: int
) -> dict[str, Table]:
    frames = {}
    for pane, run in runs.binary.items():
        row = run.get_row_index(step)
        is_finished = step >= len(run.states) - 1
        caption = run.caption if is_finished else f"overlap {run.overlaps[row, target]:.2f}"
        frames[pane] = render_spins(run.states[row]), caption
    weights = runs.modern.get_weights(step)
    picture = render_blend(memory_set.pictures.pixels, weights) if step else runs.cue.picture
    is_finished = step >= len(runs.modern.weights)
    caption = f"weight {_sum_target_weight(memory_set, weights, target):.3f}" if step else "the cue"
    frames["modern"] = picture, runs.modern.caption if is_finished else caption
    tables = {pane: {"image": [image], "caption": [text]} for pane, (image, text) in frames.items()}
    return {"cue": _build_cue_table(state, runs.cue), **tables}


def _sum_target_weight(memory_set: MemorySet, weights: Floats, target: int) -> Floats:
    """Return the total weight of memory `target` and its duplicates."""
    originals = memory_set.modern.original_indices
    return weights[..., originals == originals[target]].sum(axis=-1)


def _build_curve_tables(
    runs: RecallRuns, memory_set: MemorySet, target: int, include_modern: bool
) -> dict[str, Table]:
    steps = np.arange(runs.step_count + 1)
    tables: dict[str, Table] = {}
    for name, run in runs.binary.items():
        rows = [run.get_row_index(step) for step in range(len(steps))]
        tables[f"{name} energy"] = {"x": steps, "y": _rescale_energies(run.energies)[rows]}
        tables[f"{name} match"] = {"x": steps, "y": run.overlaps[rows, target]}
        if name == "classical":
            ranking = np.argsort(-np.abs(run.overlaps[-1]), kind="stable")
            competitors = run.overlaps[:, ranking[ranking != target][:_MAX_COMPETITORS]][rows].T
            tables["rivals"] = {
                "xs": [steps] * len(competitors),
                "ys": competitors.astype(np.float32),
            }
    if not include_modern:
        return tables
    modern, updates = runs.modern, np.minimum(steps, len(runs.modern.weights))
    tables["modern energy"] = {"x": steps, "y": _rescale_energies(modern.energies)[updates]}
    tables["modern match"] = {
        "x": steps[1:],
        "y": _sum_target_weight(memory_set, modern.weights, target)[updates[1:] - 1],
    }
    return tables


def _rescale_energies(energies: Floats) -> Floats:
    """Rescale `energies` to [0, 1], because each network has its own energy units."""
    energy_range = np.ptp(energies)
    return (energies - energies.min()) / (
        energy_range if energy_range > 1e-5 * np.abs(energies).max() else np.inf
    )


def _build_separation_plot(
    state: RecallState, memory_set: MemorySet, target: int
) -> tuple[dict[str, Table], dict[str, Axis]]:
    separations = np.where(
        np.isfinite(memory_set.modern.separations), memory_set.modern.separations, 0
    )
    low, high = 1.1 * min(separations.min(), 0), max(1.1 * separations.max(), 1.1)
    all_bars = to_bars(memory_set.stored_indices + 1, separations)
    tables: dict[str, Table] = {
        "separations": all_bars,
        "own separation": {edge: values[[target]] for edge, values in all_bars.items()},
    }
    if len(separations) > 1 and state.beta > 0:
        tables["needed"] = {
            "y": [min(math.log(100 * (len(separations) - 1)) / state.beta, 2 * high)]
        }
    picture_count = len(memory_set.gallery)
    x_axis = Axis((0.4, picture_count + 0.6), ticks=get_integer_ticks(1, picture_count))
    return tables, {"separation.x": x_axis, "separation.y": Axis((low, high))}


def _format_equation(state: RecallState, runs: RecallRuns, step: int) -> str:
    dense_term = (
        r"e^{x_\mu\cdot s}" if state.degree == "inf" else rf"(x_\mu\cdot s)^{{{state.degree}}}"
    )
    energies = {"classical": r"\tfrac12\sum w_{ij}s_is_j", "dense": rf"\sum_\mu {dense_term}"}
    parts = [rf"\energy{{E_\text{{{name}}}}} = -{energies[name]}" for name in runs.binary]
    update_rule = (
        r"\state{\xi} \leftarrow \sum_\mu \weight{p_\mu}\,x_\mu,\quad \weight{p_\mu} = "
        r"\mathrm{softmax}(\entropy{\beta}\,x_\mu\cdot\state{\xi})"
    )
    if not parts:
        max_weight = runs.modern.get_weights(step).max()
        update_rule += rf",\quad \entropy{{\beta}} = {format_latex(state.beta, 4)},\quad "
        update_rule += rf"\text{{largest }}\weight{{p_\mu}} = {max_weight:.3f}"
    return r"\textstyle " + r" \qquad ".join([*parts, update_rule])


def build_figure(builder: FigureBuilder) -> Node:
    energy = builder.create_plot(
        "energy",
        "Energy, each on its own scale",
        x="step",
        x_span=(0, 1),
        y_span=(-0.05, 1.05),
        aspect=2,
        description="Recall runs downhill in energy.",
    )
    match = builder.create_plot(
        "match",
        "Match",
        x="step",
        x_span=(0, 1),
        y_span=(-1.08, 1.08),
        aspect=2,
        description="1 is perfect. Grey: the other pictures.",
    )
    match.add_lines("rivals", "faint", scale=0.6)
    for (name, colour), width in zip(_NETWORK_COLOURS.items(), (1.7, 1.1, 0.9), strict=True):
        for plot, table in ((energy, f"{name} energy"), (match, f"{name} match")):
            plot.add_line(table, colour, scale=width)
            plot.add_legend_entry(name, colour, required_table=table)
    for plot in (energy, match):
        plot.add_rules("now", "x", "state")
    separation = builder.create_plot(
        "separation",
        "How distinct each picture is",
        x="stored picture",
        y="separation Δ",
        x_span=(0, 1),
        y_span=(0, 1),
        aspect=2,
        description="Pictures above the dashes are stable at this β.",
    )
    separation.add_boxes("separations", "weight", fill_alpha=0.35)
    separation.add_boxes("own separation", "state")
    separation.add_rules("needed", "y", "entropy", "approximate")

    sidebar = builder.create_column(
        builder.create_controls("choices", "set", "cue"),
        builder.create_pictures(
            "gallery",
            "Stored memories",
            hint="Pick one",
            description="A purple bar is that picture’s weight.",
            on_pick=editing.select_picture,
            on_remove=editing.remove_picture,
        ),
        builder.create_controls(
            "adding", editing.UPLOAD, cues.START_DRAWING, cues.STORE_DRAWING, cues.CLEAR_STROKES
        ),
    )
    cue = builder.create_pictures(
        "cue", "The cue", description="A damaged copy of one memory.", on_paint=cues.paint_stroke
    )
    modern = builder.create_pictures(
        "modern", "What comes back", description="The memories, mixed by weight."
    )
    binary = [
        builder.create_pictures(name, f"{name.title()} network", lead=True)
        for name in BINARY_NETWORKS
    ]
    networks = builder.create_row(
        builder.create_row(cue, modern, stack=False), builder.create_row(*binary, stack=False)
    )
    plots = builder.create_row(energy, match, separation)
    return builder.create_row(
        sidebar, builder.create_column(networks, plots, weights=(1.1, 1)), weights=(1, 2.9)
    )


def render_animation_frames(state: RecallState, context: Context) -> Iterator[Pixels]:
    """Yield a frame sequence that shows the cue and the visible networks in one row."""
    memory_set = memories.get_memory_set(state, context)
    if not len(memory_set.stored_indices):
        raise UserInputError(NO_MEMORIES_MESSAGE)
    if get_cue(state, context, memory_set).is_blank:
        raise UserInputError("the cue is blank, so there is no recall to animate")
    binary_names = [name for name in BINARY_NETWORKS if context.is_pane_visible(name)]
    runs, zoom = run_networks(state, context, memory_set, binary_names), 256 // state.size
    for step in np.unique(
        np.linspace(0, runs.step_count, _MAX_FRAMES).round().astype(int)
    ).tolist():
        tables = _build_picture_tables(state, runs, memory_set, step, 0).values()
        panes = [np.atleast_3d(table["image"][0]) for table in tables]
        row = np.hstack([np.broadcast_to(pane, (state.size, state.size, 3)) for pane in panes])
        repeat_count = 16 if step in (0, runs.step_count) else 3
        yield from [row.repeat(zoom, axis=0).repeat(zoom, axis=1)] * repeat_count


# With two memories, every pixel at which they differ flips at each synchronous update.
_TWO_CYCLE_SETTINGS = {
    "count": 2,
    "cue": "blend2",
    "memory": 0,
    "second": 1,
    "rule": "hebb",
    "temperature": 0,
}
SHOW_TWO_CYCLE = Action[RecallState](
    "cycle",
    "Try to make it blink for ever",
    lambda state, context: StateUpdate(_TWO_CYCLE_SETTINGS),
    is_visible=lambda state, context: state.update == "synchronous" and state.set != "own",
)

VIEW = View(
    "recall",
    "Recall",
    "Can a network restore a damaged picture from memory?",
    compute_result,
    build_figure,
    slider="beta",
    controls=[
        InDetails("step"),
        "beta",
        "noise",
        "mask",
        InDetails("rule"),
        OutsideDetails("cue"),
        InMore(
            *("count", "size", "degree", "update", "temperature", "normalise", "seed"),
            SHOW_TWO_CYCLE,
            editing.RESTORE_PICTURES,
            editing.REMOVE_USER_PICTURES,
        ),
        Implicit("memory", "second", "third", "without"),
    ],
    state=RecallState,
    default_panes=["modern", "cue", "gallery", "adding"],
    render_animation_frames=render_animation_frames,
    bridges=BRIDGES,
)
