"""Crosstalk's panes for the Hebbian matrix, and for the single flips away from a memory."""

import weakref
from dataclasses import replace

import numpy as np

from gibbslab.core import FlipTrace
from gibbslab.core.hopfield.spins import Spins

from ...datasets.pictures import Pixels
from ...view_api import (
    THEMES,
    Axis,
    Context,
    FigureBuilder,
    Node,
    Playhead,
    Result,
    Table,
    format_count,
    format_latex,
    format_number,
    resolve_step,
    to_image,
)
from .gallery import GalleryState
from .memories import RULE_LABELS, MemorySet
from .runs import render_spins

PANES = ("couplings", "flipped", "flip_energy")
_MAX_FLIPS = 100
_MAX_FULL_SIDE, _GRID_SIDE = 16, 8  # a larger picture's matrix is displayed for a grid of pixels
_RAMP = ("entropy", "wash", "energy")


class FlipState(GalleryState):
    flip = Playhead("Flip")


def extend_result(
    result: Result, state: FlipState, context: Context, memory_set: MemorySet, memory_index: int
) -> Result:
    """Add the visible panes of this module to Crosstalk's `result`."""
    if context.is_pane_visible("couplings"):
        result = _add_couplings(result, context, memory_set)
    if context.is_pane_visible("flipped", "flip_energy"):
        memory = memory_set.pictures.spins[memory_index]
        trace = context.cache.get_or_compute(
            "hopfield flips",
            (weakref.ref(memory_set), memory_index),
            lambda: memory_set.hebb.trace_flips(memory, max_flips=_MAX_FLIPS),
        )
        result = _add_flips(result, context, memory, trace, state.flip)
    return result


def _add_couplings(result: Result, context: Context, memory_set: MemorySet) -> Result:
    side, count = memory_set.pictures.side, len(memory_set.pictures)
    grid_side = side if side <= _MAX_FULL_SIDE else _GRID_SIDE

    def build_table() -> Table:
        grid = (2 * np.arange(grid_side) + 1) * side // (2 * grid_side)
        couplings = memory_set.hebb.compute_couplings((side * grid[:, None] + grid).ravel())
        return to_image((couplings[::-1] * side**2 / count).astype(np.float32))

    table = context.cache.get_or_compute("hopfield couplings", weakref.ref(memory_set), build_table)
    subset = "all" if side == grid_side else f"{grid_side**2} of the"
    description = f"For {subset} {side**2:,} pixels. Blue pairs tend to agree."
    return replace(
        result,
        tables={**result.tables, "couplings": table},
        pane_descriptions={**result.pane_descriptions, "couplings": description},
    )


def _add_flips(
    result: Result, context: Context, memory: Spins, trace: FlipTrace, requested_step: int
) -> Result:
    flip_count = len(trace.neurons)
    step = resolve_step(requested_step, flip_count)
    changes = trace.energies - trace.initial_energy
    numbers: dict[str, object] = {"flips": flip_count}
    equation = r"\energy{\Delta E} = -(s_i' - s_i)\,h_i"
    if step:
        spin, field = int(trace.spins[step - 1]), trace.fields[step - 1]
        change = trace.energy_changes[step - 1]
        numbers |= {"field": field, "energy_change": change}
        equation += rf" = -({2 * spin:+d})({format_latex(field, 3)}) = {format_latex(change, 3)}"
        caption = f"pixel {trace.neurons[step - 1]:,} turns {'white' if spin > 0 else 'black'}"
        summary = (
            f"In flip {step}, {caption}, as its field h is {format_number(field, 3)}. That lowers "
            f"the energy by {format_number(-change, 3)}: a flip towards the field always does."
        )
    elif flip_count:
        caption = "before the first flip"
        summary = "The network starts at the memory, where some pixels oppose their field h."
    else:
        caption = "no pixel flips"
        summary = "No pixel of this memory opposes its field h, so no flip lowers the energy."
    has_fields = context.is_pane_visible("hebb", "hebb_fields")
    depth, last_step = -changes[-1] or 1.0, max(flip_count, 1)
    extent = format_count(flip_count, "flip")
    return replace(
        result,
        summary=result.summary if has_fields else summary,
        equation=rf"{result.equation} \qquad {equation}" if has_fields else equation,
        tables={
            **result.tables,
            "flipped": {"image": [_render_flips(memory, trace, step)], "caption": [caption]},
            "flip energies": {"x": np.arange(flip_count + 1), "y": changes},
            "current flip": {"x": [step], "y": [changes[step]]},
        },
        numbers={**result.numbers, **numbers},
        axes={
            **result.axes,
            "flip_energy.x": Axis(
                (-0.05 * last_step, 1.08 * last_step),
                ticks={tick: str(tick) for tick in (0, flip_count // 2, flip_count)},
            ),
            "flip_energy.y": Axis((-1.06 * depth, 0.06 * depth)),
        },
        pane_descriptions={
            **result.pane_descriptions,
            **dict.fromkeys(RULE_LABELS, "Orange pixels go wrong."),  # fits the narrower panes
            "flip_energy": f"At rest after {extent}."
            if trace.has_converged
            else f"The first {extent}.",
        },
        steps=flip_count,
    )


def _render_flips(memory: Spins, trace: FlipTrace, step: int) -> Pixels:
    """Return `memory` with the pixels changed by `step` flips, and a crosshair on the last one."""
    picture = np.repeat(render_spins(memory)[..., None], 3, axis=-1)
    orange, green = (THEMES["light"].sample_rgb(token)[-1] for token in ("entropy", "state"))
    is_changed = np.bincount(trace.neurons[:step], minlength=len(memory)) % 2 == 1
    picture[is_changed.reshape(picture.shape[:2])] = orange
    if step:
        row, column = divmod(int(trace.neurons[step - 1]), len(picture))
        picture[row, :] = picture[:, column] = green
        picture[row, column] = 255 if trace.spins[step - 1] > 0 else 0
    return picture


def build_panes(builder: FigureBuilder) -> Node:
    couplings = builder.create_plot(
        "couplings",
        "Hebb’s matrix J",
        x=None,
        y=None,
        equal=True,
        aspect=1,
        description="Blue pairs tend to agree.",
    )
    couplings.add_image("couplings", _RAMP, -1, 1)
    couplings.add_colour_bar(_RAMP, "−M/N", "+M/N")
    energy = builder.create_plot(
        "flip_energy",
        "Energy E",
        x="flip",
        y="change in E so far",
        x_span=(0, 1),
        y_span=(-1, 0),
        aspect=1.9,
    )
    energy.add_steps("flip energies", "energy")
    energy.add_dots("current flip", "state", scale=1.4)
    picture = builder.create_pictures(
        "flipped", "One flip at a time", description="Green marks the latest."
    )
    return builder.create_column(couplings, builder.create_row(picture, energy, weights=(1, 1.15)))
