"""An animation: the view's own frames, or else its pictures and heatmaps along the main slider."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError
from gibbslab.core.hopfield.images import LUMA

from ..engine.figure_selection import ALL_PANES
from ..figures.builder import FigureLayout
from ..figures.panes import Group, Pane
from ..figures.theme import THEMES
from ..state import serialization
from ..state.formatting import format_number
from ..state.parameters import Flag
from ..state.results import Result
from .archive import Archive
from .slider_sweep import SliderSweep

type Pixels = NDArray[np.uint8]
_MAX_PICTURES = 100
_FRAME_MS, _LAST_SWEEP_FRAME_MS = 60, 1200
_FLASH_SAFE_MS = 200  # limits any content to 2.5 flashes per second
_FLASH_THRESHOLD = 0.08  # the change in luma that counts as half a flash


@dataclass(frozen=True)
class _Animation:
    """Has either `frames`, or `panes` with a result and a label for each value of the sweep."""

    durations: list[int]  # milliseconds
    frames: Sequence[Pixels] = ()
    panes: Sequence[Pane] = ()
    results: Sequence[Result] = ()
    labels: Sequence[str] = ()


def write_gif(sweep: SliderSweep, theme: str) -> bytes:
    """Render with matplotlib, which is slow to import and therefore imported only to draw text."""
    from PIL import Image

    animation = _compute_animation(sweep, theme)
    frames = animation.frames
    if animation.panes:
        from ..rendering.frames import render_sweep_frames

        frames = render_sweep_frames(
            animation.panes, animation.results, animation.labels, THEMES[theme]
        )
    if caption := sweep.app_state.selection.caption:
        from ..rendering.frames import render_caption

        footer = render_caption(caption, THEMES[theme], frames[0].shape[1])
        frames = [np.vstack([frame, footer]) for frame in frames]
    file, (first, *rest) = io.BytesIO(), map(Image.fromarray, frames)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=animation.durations, loop=0)
    return file.getvalue()


def write_animation_archive(sweep: SliderSweep, theme: str) -> bytes:
    """Serialize the animation for assets/web/share/animation.js, which renders it in the page."""
    animation, archive, app = _compute_animation(sweep, theme), Archive(sweep), sweep.app_state
    for index, result in enumerate(animation.results):
        archive.add_sample(sweep.values[index], result)
    layout = FigureLayout({}, Group("row", animation.panes, None, stack=False))
    view = {
        "figure": layout.describe_layout(f"{app.tab.id}-{app.view.id}-{theme}"),
        "caption": app.selection.caption,
        "durations": animation.durations,
        "labels": animation.labels,
        "shape": animation.frames[0].shape if animation.frames else None,
        "frames": [zlib.compress(frame.tobytes(), 1) for frame in animation.frames],
    }
    archive.write_lines(serialization.dump_json(serialization.to_json_value({"view": view})))
    return archive.to_bytes()


def _compute_animation(sweep: SliderSweep, theme: str) -> _Animation:
    app, selection = sweep.app_state, sweep.app_state.selection
    is_default = selection.panes == ALL_PANES and selection.controls is None
    if app.view.render_animation_frames and (is_default or "lattice" in app.get_layout().panes):
        frames = list(app.view.render_animation_frames(app.state, app.context))
        return _Animation(_compute_flash_safe_durations(frames), frames)
    return _compute_sweep_animation(sweep, theme)


def _compute_flash_safe_durations(frames: Sequence[Pixels]) -> list[int]:
    """Lengthen each frame in proportion to the largest luma change in a 3 × 3 grid of regions."""
    bands = [band.mean(axis=0) @ LUMA / 255 for f in frames for band in np.array_split(f, 3)]
    regions = [region.mean() for band in bands for region in np.array_split(band, 3)]
    luma = np.reshape(regions, (-1, 9))
    change = np.abs(np.roll(luma, -1, axis=0) - luma).max(axis=1)
    durations = np.clip(_FLASH_SAFE_MS * change / _FLASH_THRESHOLD, _FRAME_MS, _FLASH_SAFE_MS)
    return np.rint(durations).astype(int).tolist()


def _compute_sweep_animation(sweep: SliderSweep, theme: str) -> _Animation:
    app, parameter = sweep.app_state, sweep.parameter
    if len(sweep.values) < 2:
        raise UserInputError(
            "a GIF shows the figure as a control moves, and this figure has no control that can. "
            "Choose a slider, or save a page (HTML)"
        )
    selected = app.get_layout(theme).panes
    panes = [pane for pane in selected.values() if _hash_images(pane, sweep.initial_result, theme)]
    results = [sweep.compute_result(value) for value in sweep.values] if panes else []
    changing = [p for p in panes if len({_hash_images(p, r, theme) for r in results}) > 1]
    if not changing:
        raise UserInputError(
            f"a GIF shows pictures and heatmaps, and none in this figure changes with "
            f"“{parameter.label}”. Save a page (HTML) instead"
        )
    panes = changing if app.selection.panes == ALL_PANES else panes
    omitted = sorted(selected.keys() - {pane.name for pane in panes})
    for index, result in enumerate(results):
        pictures = {
            pane.name: {"image": result.tables[pane.name]["image"][:_MAX_PICTURES]}
            for pane in panes
            if pane.options["kind"] == "pictures" and result.tables.get(pane.name)
        }
        tables, hidden = {**result.tables, **pictures}, [*result.hidden, *omitted]
        results[index] = replace(result, tables=tables, hidden=hidden)
    options = parameter.describe_control(app.state, app.context).get("options", ())
    names = {option[0]: option[1] for option in options}
    names |= {False: "off", True: "on"} if isinstance(parameter, Flag) else {}
    labels = [
        f"{parameter.label}: {format_number(v, 4) if isinstance(v, float) else names.get(v, v)}"
        for v in sweep.values
    ]
    durations = [_FLASH_SAFE_MS] * (len(results) - 1) + [_LAST_SWEEP_FRAME_MS]
    return _Animation(durations, panes=panes, results=results, labels=labels)


def _hash_images(pane: Pane, result: Result, theme: str) -> tuple[int, ...]:
    """Return a checksum of the displayed colours of each image in `pane`."""
    return tuple(
        zlib.crc32((shading.map_to_rgb(image, THEMES[theme]) if shading else image).tobytes())
        for name, shading in pane.images.items()
        if pane.name not in result.hidden
        for image in result.tables.get(name, {}).get("image", ())[:_MAX_PICTURES]
    )
