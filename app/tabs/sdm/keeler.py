"""The Switches view: Keeler's three modifications that turn an SDM into a Hopfield network."""

import numpy as np

from gibbslab.core import ClassicalHopfield, find_signal_to_noise_radius, keeler_read
from gibbslab.core.sdm.bits import Bits, bits_to_signs
from gibbslab.core.sdm.reads import ReadResult

from ...datasets import pictures
from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    Flag,
    Inherited,
    InMore,
    Integer,
    Node,
    Result,
    View,
    format_count,
    to_image,
)
from .patterns import StoredState, binarize_pictures, count_available, create_cue, get_user_pictures

IMAGE_SIZE = 32
BIT_COUNT = IMAGE_SIZE**2
LOCATION_COUNT = 1000
MAX_PLOTTED_ROWS = 40
SWITCHES = ("at_patterns", "point_write", "signed_read")


class KeelerState(StoredState):
    at_patterns = Flag(False, "Put the locations at the patterns")
    point_write = Flag(False, "Write with radius 0")
    signed_read = Flag(False, "Let all locations vote, for or against")
    memories = Integer(
        14,
        "Patterns stored",
        1,
        14,
        symbol="m",
        slider=lambda state, context: (1, count_available(state.set, context)),
    )


def _select_patterns(state: KeelerState, context: Context) -> tuple[Bits, int]:
    """Return up to `state.memories` patterns of the set, and the index of the selected one."""
    if state.is_builtin:
        patterns = binarize_pictures(
            pictures.load_builtin_pictures(state.set, IMAGE_SIZE, state.memories)
        )
        return patterns, state.pattern % len(patterns)
    named_pictures = get_user_pictures(state, context)
    start = max(0, state.pattern + 1 - state.memories)  # shift to include the selected one
    return binarize_pictures(
        pictures.stack_pictures(named_pictures[start:][: state.memories], IMAGE_SIZE)
    ), state.pattern - start


def compute_result(state: KeelerState, context: Context) -> Result:
    patterns, index = _select_patterns(state, context)
    m, pattern = len(patterns), patterns[index]
    cue = create_cue(state, context, pattern, IMAGE_SIZE)
    radius = find_signal_to_noise_radius(BIT_COUNT, LOCATION_COUNT, m)
    switches = {key: getattr(state, key) for key in SWITCHES}
    result = keeler_read(patterns, cue, LOCATION_COUNT, radius, **switches)

    # The Hopfield tab's network omits the diagonal w_ii = m/N, so add that term back.
    fields = np.rint(
        BIT_COUNT * ClassicalHopfield(bits_to_signs(patterns)).fields(bits_to_signs(cue))
    ) + m * bits_to_signs(cue)
    sdm_output, hopfield_output = (
        result.result.to_bits(cue),
        ReadResult(np.ones(m), fields).to_bits(cue),
    )
    diff_count = int((sdm_output != hopfield_output).sum())
    has_equal_sums = np.array_equal(result.result.sums, fields)

    outputs = {
        "pattern": pattern,
        "noisy cue": cue,
        "this memory": sdm_output,
        "Hopfield": hopfield_output,
    }
    images = [
        bits.reshape(IMAGE_SIZE, IMAGE_SIZE) * np.uint8(255)
        for bits in (*outputs.values(), sdm_output == hopfield_output)
    ]
    writes = result.write_mask[:MAX_PLOTTED_ROWS]
    similarity = np.array([-1, 1 - 2 * radius / BIT_COUNT, 1 - 2 * radius / BIT_COUNT, 1])
    is_signed = state.signed_read
    return Result(
        _format_summary(state, bool(result.write_mask.any()), diff_count, has_equal_sums),
        _format_equation(state, radius),
        tables={
            "outputs": {
                "image": images,
                "caption": [*outputs, format_count(diff_count, "difference")],
            },
            "written": to_image(
                writes.T.astype(np.float32), (0.5, len(writes) + 0.5), (0.5, m + 0.5)
            ),
            "rule": {"x": similarity, "y": similarity if is_signed else [0, 0, 1, 1]},
            "answers": {
                "x": result.similarities / BIT_COUNT,
                "y": result.activations / BIT_COUNT if is_signed else result.activations,
            },
            "sums": {"x": fields, "y": result.result.sums},
            "equal": {"x": [fields.min(), fields.max()], "y": [fields.min(), fields.max()]}
            if has_equal_sums
            else {},
        },
        numbers={"differing": diff_count, "same_sums": bool(has_equal_sums)},
        axes={
            "writes.x": Axis(
                (0.5, len(writes) + 0.5), ticks={1: "1", len(writes): str(len(writes))}
            ),
            "writes.y": Axis((m + 0.5, 0.5), ticks={1: "1", m: str(m)}),
        },
        titles={
            "outputs": f"Recalling one of {format_count(m, 'pattern')} P from a cue ξ",
            "writes": f"Writes W, in {len(writes)} of {len(result.write_mask):,} locations",
        },
    )


def _format_equation(state: KeelerState, radius: int) -> str:
    """Format the read rule, which each enabled switch simplifies towards Hopfield's rule."""
    read_term = r"A^{\top}\state{\xi}"
    if not state.signed_read:
        read_term = rf"\,[\,{read_term} \ge {BIT_COUNT - 2 * radius}\,]"
    equation = r"\text{output }\state{\xi'} = \operatorname{sign}\big(P\,\weight{W}^{\top}"
    equation += rf"{read_term}\big)"
    if state.at_patterns:
        equation += r",\quad A = P"
    if state.at_patterns and state.point_write:
        equation += r",\quad \weight{W} = 1"
    if all(getattr(state, key) for key in SWITCHES):
        equation += r"\quad\Rightarrow\quad "
        equation += r"\state{\xi'} = \operatorname{sign}(PP^{\top}\state{\xi})"
    return equation


def _format_summary(
    state: KeelerState, has_writes: bool, diff_count: int, has_equal_sums: bool
) -> str:
    enabled_count = sum(getattr(state, key) for key in SWITCHES)
    if not has_writes:
        return (
            "A write of radius 0 needs a location exactly at the pattern, and no random one is. "
            "Nothing is stored, so the cue comes back unchanged."
        )
    if has_equal_sums:
        return (
            f"Both cast the same vote on each of the {BIT_COUNT:,} pixels, so the outputs agree. "
            "As Keeler showed, this read is one step of a Hopfield network that updates all pixels "
            "at once and keeps its self-connections."
        )
    comparison = (
        f"differ in {format_count(diff_count, 'pixel')}" if diff_count else "happen to agree"
    )
    return (
        f"With {enabled_count or 'none'} of the 3 changes made, this memory and a Hopfield "
        f"network vote differently, and their outputs {comparison}."
    )


def build_figure(builder: FigureBuilder) -> Node:
    writes = builder.create_plot(
        "writes",
        x="location",
        y="pattern",
        aspect=1.8,
        description="Purple: the pattern was written there.",
    )
    writes.add_image("written", "weight")
    activation = builder.create_plot(
        "activation",
        "How a location answers",
        description="Each dot is a storage location.",
        x="cosine of its address A with the cue",
        y="strength",
        x_span=(-0.55, 1.03),
        y_span=(-0.6, 1.1),
        aspect=1.7,
    )
    activation.add_line("rule", "faint")
    activation.add_dots("answers", "state")
    sums = builder.create_plot(
        "sums",
        "The vote on each pixel",
        hint="Turn on every switch",
        description="Each dot is a pixel. A vote above 0 makes it white.",
        x="Hopfield network’s vote",
        y="this memory’s vote",
        aspect=1.6,
    )
    sums.add_line("equal", "muted", "guide")
    sums.add_dots("sums", "energy", fill_alpha=0.5)
    outputs = builder.create_pictures(
        "outputs", description="The last picture is black where the outputs differ."
    )
    return builder.create_row(
        builder.create_column(outputs, builder.create_row(writes, activation)),
        sums,
        weights=(1.3, 1),
    )


VIEW = View(
    "keeler",
    "Switches",
    "What turns a sparse distributed memory into a Hopfield network?",
    compute_result,
    build_figure,
    slider="noise",
    controls=[*SWITCHES, InMore("set", "memories", "pattern", "noise"), Inherited("seed")],
    state=KeelerState,
    default_panes=["outputs", "sums"],
)
