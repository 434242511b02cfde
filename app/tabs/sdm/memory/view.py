"""The Memory view: a finite memory, three reads from one cue, and their critical distances."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from gibbslab.core import critical_distance, estimate_new_distance
from gibbslab.core.checks import Floats
from gibbslab.core.sdm.reads import Reader, SdmRecall

from ....datasets import pictures
from ....view_api import (
    Action,
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    InMore,
    Node,
    Result,
    StateUpdate,
    Table,
    View,
    create_preset_action,
    format_count,
    format_list,
    get_decade_ticks,
    resolve_step,
    truncate_middle,
)
from ..patterns import IMPORTED_ENTRY, create_cue, has_imported_cue
from ..state import get_beta_fit
from . import contents as memory_contents
from .contents import Contents
from .experiment import (
    CUE_DISTANCES,
    FiniteMemory,
    create_ideal_reader,
    get_finite_memory,
    get_ideal_sweep,
)
from .recall import (
    MAX_SEQUENCE_READS,
    MIN_LOG_WEIGHT,
    PLANE_SPAN,
    build_location_tables,
    build_weight_curves,
    build_weight_table,
    run_recall,
)
from .state import MEMORY_BITS, MEMORY_LINK, MemoryState

READ_COLOURS = {"finite": "energy", "exact": "weight", "softmax": "entropy"}
READ_LABELS = {"finite": "real", "exact": "ideal", "softmax": "softmax"}
HALF_BITS = MEMORY_BITS // 2


def compute_result(state: MemoryState, context: Context) -> Iterator[Result]:
    contents = memory_contents.get_contents(state, context)
    finite = get_finite_memory(state, context, contents)
    count = len(contents.patterns)
    gallery = _build_gallery_table(state, context, contents)
    for written_count in finite.write_job:
        if written_count < count:
            summary = (
                f"Writing pattern {written_count:,} of {count:,} into "
                f"{int(state.hard):,} locations."
            )
            yield Result(summary, tables={"gallery": gallery}, progress=0.8 * written_count / count)

    cue = create_cue(state, context, contents.patterns[state.pattern], memory_contents.IMAGE_SIZE)
    runs = {}
    for name in READ_COLOURS:
        if name == "finite":
            reader: Reader = finite.memory.poll
            reader_key = state.hard, finite.memory.radius
        else:
            reader = create_ideal_reader(contents, name, state.read_radius)
            reader_key = name, state.read_radius
        key = memory_contents.get_contents_key(state, context), reader_key, cue.tobytes()
        runs[name] = context.cache.get_or_compute(
            f"sdm {name} run", key, partial(run_recall, reader, cue, contents)
        )
    result = _build_recall_result(state, context, contents, finite, runs)
    result = replace(result, tables={**result.tables, "gallery": gallery})
    if not context.is_pane_visible("critical"):
        yield result
        return

    sweeps = {
        name: iter(finite.sweep_job)
        if name == "finite"
        else get_ideal_sweep(state, context, contents, name)
        for name in READ_COLOURS
    }
    distances = {name: next(sweep) for name, sweep in sweeps.items()}
    for name, sweep in sweeps.items():
        while len(distances[name]) < len(CUE_DISTANCES):
            yield _add_sweep_results(result, distances)
            distances[name] = next(sweep)
    yield _add_sweep_results(result, distances)


def _build_gallery_table(state: MemoryState, context: Context, contents: Contents) -> Table:
    page = memory_contents.get_gallery_page(state, context)
    key, upload_keys = (
        (memory_contents.get_contents_key(state, context), page),
        context.store.list_names(pictures.USER_PICTURE_PREFIX),
    )
    return {
        "image": context.cache.get_or_compute(
            "sdm gallery", key, lambda: [contents.to_image(contents.patterns[i]) for i in page]
        ),
        "name": [contents.names[index] for index in page],
        "selected": [index == state.pattern for index in page],
        "key": [upload_keys[index] if state.set == "own" else "" for index in page],
    }


def _build_recall_result(
    state: MemoryState,
    context: Context,
    contents: Contents,
    finite: FiniteMemory,
    runs: Mapping[str, SdmRecall],
) -> Result:
    memory, run = finite.memory, runs["finite"]
    steps = max(recall.last_change_step for recall in runs.values())
    step = resolve_step(state.step, steps)
    target = contents.get_target_index(state.pattern, step)
    error_counts = {
        name: int((recall.states[step] != contents.patterns[target]).sum())
        for name, recall in runs.items()
    }
    cue_errors = int((run.states[0] != contents.patterns[state.pattern]).sum())

    # The plots show the finite read that produced this step, or the first read at step 0.
    read_index = max(step - 1, 0)
    reading = run.read_results[read_index]
    addresses = np.array([contents.get_address(bits) for bits in run.states[: steps + 1]])
    targets = [
        contents.get_target_index(state.pattern, read_count) for read_count in range(steps + 1)
    ]
    path = (addresses != contents.addresses[targets]).sum(axis=1)
    address_pair = contents.addresses[targets[read_index]], addresses[read_index]
    location_tables: dict[str, Table] = {}
    if context.is_pane_visible("plane"):
        location_tables = context.cache.get_or_compute(
            "sdm lit",
            (state.hard, memory.radius, np.array(address_pair).tobytes()),
            lambda: build_location_tables(memory, *address_pair),
        )
    match_count = int(reading.weights[targets[read_index]])
    active_count = 0 if reading.activated is None else len(reading.activated)
    empty_reads = [
        name for name, recall in runs.items() if recall.read_results[read_index].is_empty
    ]
    beta = get_beta_fit(MEMORY_BITS, state.read_radius).beta
    numbers = {
        "activated": active_count,
        "holding": match_count,
        "memory_radius": memory.radius,
        "beta": beta,
        "cue_distance": int(path[0]),
        **{f"wrong_{name}": errors for name, errors in error_counts.items()},
    }
    summary = _describe_activation(
        read_index + 1, active_count, match_count, int(state.hard), empty_reads
    )
    summary += _describe_outcome(error_counts, contents.names[target]) if step else ""
    if contents.is_sequence and len(contents.patterns) > MAX_SEQUENCE_READS:
        summary += f" Only the first {MAX_SEQUENCE_READS} reads of the sequence are made."
    if has_imported_cue(state, context):
        first_weights = runs["softmax"].read_results[0].weights
        numbers["residual"] = float(
            np.abs(first_weights - context.store[IMPORTED_ENTRY]["weights"]).sum() / 2
        )
    outputs = [run.states[0], *(recall.states[step] for recall in runs.values())]
    errors = {"cue": cue_errors} | {
        READ_LABELS[name]: count for name, count in error_counts.items()
    }
    return Result(
        summary,
        r"\text{a pattern's weight:}\quad "
        rf"\energy{{\text{{shared locations, radius {memory.radius}}}}},\quad "
        rf"\weight{{\text{{overlap }}I(t)}},\quad "
        rf"\entropy{{e^{{{beta:.2f}\cos\theta}}}}",
        tables={
            "outputs": {
                "image": [contents.to_image(bits) for bits in outputs],
                "caption": [f"{name}: {count:,} wrong" for name, count in errors.items()],
            },
            **location_tables,
            "finite_weights": build_weight_table(contents, addresses[read_index], reading),
            **build_weight_curves(state.read_radius),
            "diagonal": {"x": [0, HALF_BITS], "y": [0, HALF_BITS]},
            "path": {"x": path[: step + 1].repeat(2)[:-1], "y": path[: step + 1].repeat(2)[1:]},
            **(
                _build_estimate_tables(memory.radius, int(state.hard), state.stored)
                if state.set == "random" and context.is_pane_visible("critical")
                else {}
            ),
            "origin": {
                "text": [_describe_import(numbers["residual"])] if "residual" in numbers else []
            },
        },
        numbers=numbers,
        axes={
            "weights.y": Axis(
                ticks={MIN_LOG_WEIGHT: "0", **get_decade_ticks(MIN_LOG_WEIGHT + 1, 0)}
            )
        },
        titles={"outputs": f"Wrong pixels in the cue, and after {format_count(step, 'read')}"},
        pane_descriptions={
            "outputs": f"The real memory has {int(state.hard):,} locations; the ideal one has "
            "one at every address."
        },
        hidden=[] if "residual" in numbers else ["origin"],
        steps=steps,
    )


def _describe_activation(
    read_number: int, active_count: int, match_count: int, locations: int, empty_reads: list[str]
) -> str:
    text = f"In the real memory, read {read_number} reaches "
    if active_count == 0:
        text += f"none of the {locations:,} locations, so it changes nothing."
    elif "finite" in empty_reads:
        text += f"{format_count(active_count, 'location')}, but none was written to."
    else:
        text += f"{format_count(active_count, 'location')}, and {match_count:,} hold the pattern."
    if "exact" in empty_reads:
        text += " No ball meets the cue’s, so the ideal read finds nothing."
    return text


def _describe_outcome(error_counts: Mapping[str, int], name: str) -> str:
    correct_reads = [READ_LABELS[read] for read, errors in error_counts.items() if errors == 0]
    name = f"“{truncate_middle(name, 24)}”"
    if len(correct_reads) == len(error_counts):
        return f" All three reads give {name} exactly."
    if not correct_reads:
        return f" No read gives {name} exactly."
    verb = "read gives" if len(correct_reads) == 1 else "reads give"
    return f" Only the {format_list(correct_reads)} {verb} {name} exactly."


def _describe_import(residual: float) -> str:
    return (
        "These come from the Hopfield tab, in black and white. The match is approximate: the "
        f"first softmax read moves {residual:.1%} of the weight, against Hopfield’s first update."
    )


@lru_cache(maxsize=8)
def _build_estimate_tables(radius: int, locations: int, count: int) -> dict[str, Table]:
    t = np.arange(0, HALF_BITS + 1, 4)
    return {
        "estimate": {"x": t, "y": estimate_new_distance(MEMORY_BITS, radius, locations, count)[t]},
        "estimate_name": {"x": [0], "y": [HALF_BITS + 25], "text": ["dashed: Kanerva’s estimate"]},
    }


def _add_sweep_results(result: Result, distances: Mapping[str, Floats]) -> Result:
    tables = {
        f"{name}_sweep": {"x": np.array(CUE_DISTANCES[: len(means)]), "y": means}
        for name, means in distances.items()
    }
    fraction = sum(map(len, distances.values())) / (len(distances) * len(CUE_DISTANCES))
    if fraction < 1:
        return replace(result, tables={**result.tables, **tables}, progress=0.8 + 0.2 * fraction)
    critical = {name: critical_distance(CUE_DISTANCES, distances[name]) for name in READ_COLOURS}
    positions = [bits or np.nan for bits in critical.values()]
    tables["crossings"] = {
        "x": np.array(positions),
        "y": np.array(positions),
        "colour": np.array([*READ_COLOURS.values()]),
    }
    distances_text = ", ".join(
        f"{READ_LABELS[name]} {'over ' if bits == HALF_BITS else ''}{round(bits) or 'none'}"
        for name, bits in critical.items()
    )
    return replace(
        result,
        summary=f"{result.summary} A read helps up to this critical distance, in bits: "
        f"{distances_text}.",
        tables={**result.tables, **tables},
        numbers={**result.numbers, **{f"critical_{k}": v for k, v in critical.items()}},
    )


def _rewrite_memory(state: MemoryState, context: Context) -> StateUpdate:
    radius = state.clamp_radius(state.read_radius, context)
    reason = "few locations to read" if radius > state.read_radius else "many locations to store"
    notice = (
        f"Radius {state.read_radius} reaches too {reason}, so the memory is written at {radius}."
    )
    return StateUpdate(
        {"written_radius": radius}, notices=[notice] if radius != state.read_radius else []
    )


def build_figure(builder: FigureBuilder) -> Node:
    plane = builder.create_plot(
        "plane",
        "Locations that the cue reaches",
        x="bits from the pattern",
        y="bits from the cue",
        x_span=PLANE_SPAN,
        y_span=PLANE_SPAN,
        aspect=1.3,
    )
    plane.add_image("all", ("wash", "faint", "muted"), high=1.5)
    plane.add_rules("rims", "x")
    plane.add_rules("rims", "y")
    plane.add_dots("lit", "state", scale=0.45, legend="reached")
    plane.add_dots("holding", "energy", scale=0.45, legend="and holding the pattern")

    weights = builder.create_plot(
        "weights",
        "Weight of each stored pattern",
        description=(
            "Each dot is a stored pattern. One whose address is near the cue’s counts more."
        ),
        x="distance t between addresses, in bits",
        y="weight",
        x_span=(-10, 620),
        y_span=(MIN_LOG_WEIGHT - 0.2, 0.2),
        aspect=1.6,
    )
    weights.add_legend_entry("real", "energy", "dot")
    weights.add_line("exact_weights", "weight", legend="ideal")
    weights.add_line("softmax_weights", "entropy", "approximate", legend="softmax")
    weights.add_dots("finite_weights", "energy", scale=0.9, fill_alpha=0.8)

    span = (-12, HALF_BITS + 25)
    critical = builder.create_plot(
        "critical",
        "Critical distance",
        description="Below the diagonal, a read helps.",
        x="wrong address bits before a read",
        y="and after it",
        x_span=span,
        y_span=span,
        aspect=1.3,
    )
    critical.add_line("diagonal", "muted", "guide")
    critical.add_line("path", "state", legend="this cue")
    critical.add_line("estimate", "ink", "approximate", scale=0.7)
    critical.add_labels("estimate_name", anchor="top_left")
    for (name, colour), marker in zip(
        READ_COLOURS.items(), ("circle", "square", "triangle"), strict=True
    ):
        critical.add_dots(f"{name}_sweep", colour, scale=0.8, marker=marker, fill_alpha=0.8)
    critical.add_dots("crossings", scale=1.8, fill_color=None, line_color="@colour", line_width=2)

    gallery = builder.create_pictures(
        "gallery",
        "Stored patterns",
        description="The outlined one is being recalled.",
        hint="Choose one",
        fit=True,
        on_pick=memory_contents.select_pattern,
        on_remove=memory_contents.remove_picture,
    )
    outputs = builder.create_pictures(
        "outputs", description="The cue, and three ways of reading from it."
    )
    return builder.create_row(
        builder.create_column(
            outputs, builder.create_controls("write", "set"), gallery, builder.create_note("origin")
        ),
        builder.create_column(weights, builder.create_row(plane, critical), weights=(1, 1.1)),
        weights=(1.15, 1),
    )


REWRITE = Action[MemoryState](
    "rewrite",
    lambda state, context: f"Rewrite at radius {state.clamp_radius(state.read_radius, context)}",
    _rewrite_memory,
    is_enabled=lambda state, context: state.read_radius != state.get_memory_radius(context),
)
KANERVA_SETTINGS = {
    "set": "random",
    "stored": 10_000,
    "hard": "1000000",
    "noise": 0.15,
    "sequence": False,
}

VIEW = View(
    "memory",
    "Memory",
    "Does a sparse distributed memory recall what softmax would?",
    compute_result,
    build_figure,
    slider="read_radius",
    controls=[
        InDetails("step"),
        "read_radius",
        InDetails(REWRITE),
        "noise",
        InMore(
            "stored",
            "hard",
            "addressing",
            "sequence",
            "pattern",
            "seed",
            pictures.create_upload_control(memory_contents.add_picture),
            create_preset_action(
                "full",
                "Kanerva’s 10,000 patterns",
                KANERVA_SETTINGS | {"written_radius": 451, "read_radius": 451},
            ),
        ),
        Implicit("written_radius"),
    ],
    state=MemoryState,
    default_panes=["outputs", "write", "gallery", "origin", "weights"],
    coupling=MEMORY_LINK,
)
