"""Crosstalk: why Hebb's rule stores random patterns but fails on photos."""

import math

import numpy as np

from gibbslab.core.checks import Floats
from gibbslab.core.hopfield.spins import Spins

from ...datasets.pictures import Pixels
from ...view_api import (
    THEMES,
    Axis,
    Context,
    FigureBuilder,
    Implicit,
    InDetails,
    Inherited,
    InMore,
    Node,
    Result,
    Table,
    View,
    get_integer_ticks,
    to_bars,
    truncate_middle,
)
from . import editing, flips, memories
from .flips import FlipState
from .gallery import get_picture_keys
from .memories import NO_MEMORIES_MESSAGE, RULE_LABELS
from .runs import render_spins

_BIN_COUNT = 60
_RULE_TEXTS = {
    "hebb": ("by Hebb’s rule", "Orange pixels are pushed the wrong way."),
    "pseudoinverse": ("by the pseudoinverse rule", "This rule cancels the overlaps first."),
}


def compute_result(state: FlipState, context: Context) -> Result:
    memory_set = memories.get_memory_set(state, context, include_all=True)
    tables = {
        "gallery": memory_set.build_gallery_table(get_picture_keys(state, context), [state.memory])
    }
    selected_index = memory_set.find_memory_index(state.memory)
    if selected_index is None:
        summary = (
            "The chosen picture is blank."
            if len(memory_set.stored_indices)
            else NO_MEMORIES_MESSAGE
        )
        hidden_panes = ("overlaps", *RULE_LABELS, *(f"{rule}_fields" for rule in RULE_LABELS))
        return Result(
            summary,
            tables=tables,
            hidden=(*hidden_panes, *flips.PANES),
            notices=memory_set.notices,
            steps=0,
        )

    spins = memory_set.pictures.spins
    count, size = spins.shape
    rules = (
        RULE_LABELS
        if context.is_pane_visible("pseudoinverse", "pseudoinverse_fields")
        else ["hebb"]
    )
    field_terms = {
        rule: memory_set.get_classical_network(rule).signal_and_crosstalk(selected_index)
        for rule in rules
    }
    field_limit = max(2.5, 1.08 * np.abs(sum(field_terms["hebb"])).max())
    axes, unstable_fractions = {}, {}
    for rule, (signal, crosstalk) in field_terms.items():
        aligned_fields = signal + crosstalk
        is_unstable = aligned_fields < -1e-9
        unstable_fractions[rule] = float(is_unstable.mean())
        tables[rule] = {
            "image": [_highlight_unstable_pixels(spins[selected_index], is_unstable)],
            "caption": [f"{is_unstable.sum():,} of {size:,} pixels flip"],
        }
        histogram = tables[f"{rule}_fields"] = _build_histogram(
            aligned_fields, is_unstable, field_limit
        )
        tables[f"{rule} signal"] = {"x": [signal.mean()]}
        axes[f"{rule}_fields.x"] = Axis((-field_limit, field_limit))
        axes[f"{rule}_fields.y"] = Axis((0, 1.05 * histogram["top"].max()))

    overlaps = np.einsum("mi,i->m", spins, spins[selected_index], dtype=np.int32) / size
    other_overlaps, positions = (
        np.delete(overlaps, selected_index),
        np.delete(memory_set.stored_indices, selected_index) + 1.0,
    )
    tables["overlaps"] = to_bars(positions, other_overlaps)
    chance_overlap, picture_count = 2 / math.sqrt(size), len(memory_set.gallery)
    tables["chance"] = {
        "x": [0, picture_count + 1],
        "low": [-chance_overlap] * 2,
        "high": [chance_overlap] * 2,
    }
    axes["overlaps.x"] = Axis((0.4, picture_count + 0.6), ticks=get_integer_ticks(1, picture_count))

    signal, crosstalk = field_terms["hebb"]
    rms, random_rms = float(np.sqrt(np.mean(crosstalk**2))), math.sqrt((count - 1) / size)
    name = truncate_middle(memory_set.pictures.names[selected_index])
    flip_text = (
        f"{100 * unstable_fractions['hebb']:.2g}% of the pixels"
        if unstable_fractions["hebb"]
        else "no pixel"
    )
    crosstalk_text = (
        f"The other memories add a push of their own, the crosstalk: about ±{rms:.2f}, where "
        f"random patterns would give ±{random_rms:.2f}. That flips {flip_text}."
        if count > 1
        else "No other memory is stored, so there is no crosstalk to flip a pixel."
    )
    result = Result(
        f"The memory “{name}” holds each of its pixels with a signal of {signal.mean():.2f}. "
        f"{crosstalk_text}",
        r"\text{push on pixel }i = \state{\text{signal}} + \text{crosstalk} = "
        rf"\state{{{signal.mean():.2f}}} + \textstyle\sum_{{\text{{others }}\nu}} "
        r"\weight{m_\nu}\,x_i^\nu\,x_i",
        tables=tables,
        numbers={
            "signal": signal.mean(),
            "crosstalk": rms,
            "random_crosstalk": random_rms,
            **{f"unstable_{rule}": fraction for rule, fraction in unstable_fractions.items()},
        },
        axes=axes,
        titles={"overlaps": f"How much the others resemble “{name}”"},
        notices=memory_set.notices,
    )
    return flips.extend_result(result, state, context, memory_set, selected_index)


def _highlight_unstable_pixels(spins: Spins, is_unstable: np.ndarray) -> Pixels:
    picture = np.repeat(render_spins(spins)[..., None], 3, axis=-1)
    picture[is_unstable.reshape(picture.shape[:2])] = THEMES["light"].sample_rgb("entropy")[-1]
    return picture


def _build_histogram(aligned_fields: Floats, is_unstable: np.ndarray, field_limit: float) -> Table:
    """Return a histogram with an edge at zero, so that no bin mixes stable and unstable pixels."""
    edges = np.arange(-_BIN_COUNT // 2, _BIN_COUNT // 2 + 1) * (2 * field_limit / _BIN_COUNT)
    counts, _ = np.histogram(
        np.where(is_unstable, aligned_fields, np.maximum(aligned_fields, 0)), edges
    )
    colours = np.where(edges[:-1] < 0, "entropy", "muted").tolist()
    return {
        "left": edges[:-1],
        "right": edges[1:],
        "bottom": 0 * counts,
        "top": counts,
        "colour": colours,
    }


def build_figure(builder: FigureBuilder) -> Node:
    overlaps = builder.create_plot(
        "overlaps",
        "How much the others resemble it",
        x="other memory",
        y="overlap m",
        x_span=(0, 1),
        y_span=(-1, 1),
        aspect=2,
        description="Random patterns would stay in the grey band.",
    )
    overlaps.add_band("chance", "muted", fill_alpha=0.3)
    overlaps.add_boxes("overlaps", "weight")
    rows = []
    for rule, (title, description) in _RULE_TEXTS.items():
        fields = builder.create_plot(
            f"{rule}_fields",
            f"Push on each pixel, {title}",
            x="push towards the pixel’s right value",
            y="number of pixels",
            x_span=(-1, 1),
            y_span=(0, 1),
            aspect=1.9,
            description=description,
        )
        fields.add_boxes(f"{rule}_fields", "@colour")
        fields.add_rules(f"{rule} signal", "x", "state", "exact")
        fields.add_legend_entry("signal alone", "state")
        picture = builder.create_pictures(
            rule, f"Stored {title}", description="Orange pixels flip to the wrong value."
        )
        rows.append(builder.create_row(picture, fields, weights=(1, 1.6)))
    gallery = builder.create_pictures(
        "gallery",
        "Stored memories",
        hint="Pick one",
        description="The framed one is being tested.",
        on_pick=editing.select_picture,
        on_remove=editing.remove_picture,
    )
    return builder.create_row(
        builder.create_column(gallery, overlaps),
        builder.create_column(*rows),
        flips.build_panes(builder),
        weights=(1, 2.9, 1.7),
    )


VIEW = View(
    "crosstalk",
    "Crosstalk",
    "Why does the simplest storage rule, Hebb’s, fail on photos?",
    compute_result,
    build_figure,
    slider="count",
    controls=[
        InDetails("flip"),
        "count",
        "set",
        editing.UPLOAD,
        InMore(editing.RESTORE_PICTURES, editing.REMOVE_USER_PICTURES),
        Inherited("size"),
        Implicit("memory", "without"),
    ],
    state=FlipState,
    default_panes=["hebb", "hebb_fields", "gallery"],
)
