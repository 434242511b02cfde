"""The cue from which recall starts: a corrupted picture, as grey levels and as ±1 spins."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import median_spins
from gibbslab.core.checks import Floats
from gibbslab.core.hopfield.spins import Spins

from ...datasets.pictures import MAX_SIDE, Pictures, Pixels, stack_pictures
from ...view_api import Action, Context, Number, PointerEvent, StateUpdate, truncate_middle
from . import editing
from .state import HopfieldState

BRUSH_RADIUS = 0.045  # as a fraction of the picture's width
_STROKE_ENTRIES = {"brush": "hopfield/brush", "drawing": "hopfield/drawing"}  # black on white


class CueState(HopfieldState):
    noise = Number(
        0.4,
        "Pixels scrambled",
        0,
        1,
        step=0.01,
        colour="state",
        is_visible=lambda state: state.cue == "noise",
    )
    mask = Number(
        0.5,
        "Pixels hidden",
        0,
        1,
        step=0.01,
        colour="state",
        is_visible=lambda state: state.cue == "mask",
    )


@dataclass(frozen=True)
class Cue:
    levels: Floats  # (side, side, channels), from 0 to 255
    spins: Spins  # (side²,)
    caption: str

    @property
    def values(self) -> Floats:
        return self.levels.ravel() / 255

    @property
    def picture(self) -> Pixels:
        return np.rint(self.levels).astype(np.uint8)

    @property
    def is_blank(self) -> bool:
        return bool(np.ptp(self.levels, axis=(0, 1)).max() <= 1)


def get_source_indices(state: CueState, picture_count: int) -> list[int]:
    """Return the gallery indices of the pictures from which the cue is built."""
    source_count = {"drawing": 0, "blend2": 2, "blend3": 3}.get(state.cue, 1)
    candidates = dict.fromkeys(
        [state.memory, state.second, state.third, *range(min(picture_count, 3))]
    )
    return list(candidates)[:source_count]


def create_cue(state: CueState, context: Context, gallery: Pictures) -> Cue:
    side, channels = gallery.pixels.shape[2:]
    source_indices = get_source_indices(state, len(gallery))
    if state.cue == "drawing":
        drawing = _resample_canvas(state, context, side)
        levels, spins = (
            np.repeat(drawing[:, None], channels, axis=1).astype(float),
            median_spins(drawing),
        )
        caption = "your drawing" if drawing.min() < 255 else "an empty sheet"
    elif len(source_indices) > 1:
        levels, spins = _blend_pictures(gallery, source_indices)
        caption = " + ".join(truncate_middle(gallery.names[index]) for index in source_indices)
    else:
        levels = gallery.pixels[state.memory].reshape(-1, channels).astype(float)
        spins = gallery.spins[state.memory].copy()
        caption = truncate_middle(gallery.names[state.memory]) + _corrupt_picture(
            state, context, levels, spins, side
        )
    return Cue(levels.reshape(side, side, channels), spins, caption)


def _corrupt_picture(
    state: CueState, context: Context, levels: Floats, spins: Spins, side: int
) -> str:
    """Corrupt `levels` and `spins` in place at the same pixels, and return a caption suffix.

    New levels are drawn from the picture itself, so corruption is independent of its brightness.
    """
    rows, columns = np.divmod(np.arange(side * side), side)
    if state.cue == "noise":
        rng = np.random.default_rng(state.seed)
        mask, permutation = rng.random(len(spins)) < state.noise, rng.permutation(len(spins))
        levels[mask], spins[mask] = levels[permutation[mask]], spins[permutation[mask]]
        return f", {state.noise:.0%} scrambled"
    if state.cue == "mask":  # the mean level and a chequerboard favour no memory
        mask = rows >= round(side * (1 - state.mask))
        levels[mask] = levels[~mask].mean() if not mask.all() else levels.mean()
        spins[mask] = np.where((rows + columns)[mask] % 2, 1, -1)
        return f", {state.mask:.0%} hidden"
    if state.cue == "brush":
        mask, brightness = _resample_canvas(state, context, side) < 128, levels.sum(axis=1)
        is_light = 2 * np.median(brightness) > brightness.min() + brightness.max()
        brush_index = brightness.argmin() if is_light else brightness.argmax()
        levels[mask], spins[mask] = levels[brush_index], spins[brush_index]
        return f", {mask.mean():.0%} painted" if mask.any() else ", not painted yet"
    if state.cue == "negative":
        levels[:], spins[:] = 255 - levels, -spins
        return ", negative"
    return ", never stored" if state.cue == "unseen" else ""


def _blend_pictures(gallery: Pictures, source_indices: list[int]) -> tuple[Floats, Spins]:
    """Return the mean at equal contrast and the majority spins. Ties alternate between sources."""
    source_levels = (
        gallery.pixels[source_indices]
        .reshape(len(source_indices), gallery.side**2, -1)
        .astype(float)
    )
    levels = np.average(
        source_levels, axis=0, weights=1 / np.maximum(source_levels.std(axis=(1, 2)), 1)
    )
    source_spins = gallery.spins[source_indices]
    spins = np.sign(source_spins.sum(axis=0)).astype(np.int8)
    tie_indices = np.flatnonzero(spins == 0)
    spins[tie_indices] = source_spins[np.arange(len(tie_indices)) % 2, tie_indices]
    return levels, spins


def _get_canvas(state: CueState, context: Context) -> Pixels:
    entry_name = _STROKE_ENTRIES.get(state.cue, "")
    return (
        context.store[entry_name]["pixels"]
        if entry_name in context.store
        else np.full((MAX_SIDE, MAX_SIDE), 255, np.uint8)
    )


def _resample_canvas(state: CueState, context: Context, side: int) -> NDArray[np.uint8]:
    return stack_pictures([("", _get_canvas(state, context))], side).pixels.ravel()


def paint_stroke(state: CueState, context: Context, event: PointerEvent) -> StateUpdate:
    """Add the stroke `event.path` to the cue. Any cue type but "drawing" becomes "brush"."""
    canvas = _get_canvas(state, context).copy()
    path = [complex(*point) for point in MAX_SIDE * np.clip(event.path, -1, 2)]
    for start, end in pairwise(path[:1] + path):
        _draw_segment(canvas, start, end)
    cue = state.cue if state.cue in _STROKE_ENTRIES else "brush"
    return StateUpdate({"cue": cue}, {_STROKE_ENTRIES[cue]: {"pixels": canvas}})


def _draw_segment(canvas: Pixels, start: complex, end: complex) -> None:
    """Set the pixels within the brush radius of the segment to 0. Points are encoded as x + iy."""
    radius = BRUSH_RADIUS * MAX_SIDE
    rows, columns = (
        slice(max(int(min(endpoints) - radius), 0), max(int(max(endpoints) + radius) + 1, 0))
        for endpoints in ((start.imag, end.imag), (start.real, end.real))
    )
    centres, delta = np.arange(MAX_SIDE) + 0.5, end - start
    offsets = centres[columns] + 1j * centres[rows, None] - start
    projection = (offsets / delta).real.clip(0, 1) if abs(delta) > 1e-9 else 0
    canvas[rows, columns][np.abs(offsets - projection * delta) <= radius] = 0


def list_stroke_entries(state: CueState, context: Context) -> list[str]:
    """Return the name of the store entry with this cue's strokes, as a list of at most one."""
    return [
        name for cue, name in _STROKE_ENTRIES.items() if cue == state.cue and name in context.store
    ]


def is_paintable(state: CueState) -> bool:
    return state.cue in _STROKE_ENTRIES


def _has_strokes(state: CueState, context: Context) -> bool:
    return bool(list_stroke_entries(state, context))


def _store_drawing(state: CueState, context: Context) -> StateUpdate:
    used_names = {str(entry["name"]) for entry in context.store.values() if "name" in entry}
    name = next(
        name for k in range(len(used_names) + 1) if (name := f"drawing {k + 1}") not in used_names
    )
    update = editing.add_picture(state, context, name, _get_canvas(state, context))
    return StateUpdate(
        update.settings, {**update.store, _STROKE_ENTRIES["drawing"]: None}, has_new_data=True
    )


START_DRAWING = Action[CueState](
    "draw",
    "Draw one",
    lambda state, context: StateUpdate({"cue": "drawing", "step": -1}),
    is_visible=lambda state, context: state.cue != "drawing",
)
STORE_DRAWING = Action[CueState](
    "keep",
    "Store",
    _store_drawing,
    is_visible=lambda state, context: state.cue == "drawing" and _has_strokes(state, context),
)
CLEAR_STROKES = Action[CueState](
    "wipe",
    "Wipe",
    lambda state, context: StateUpdate(
        store={_STROKE_ENTRIES[state.cue]: None}, loss_message="Wiped your strokes."
    ),
    is_visible=_has_strokes,
)
