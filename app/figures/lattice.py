"""The lattice pane, and the tables that it reads."""

from typing import Any

import numpy as np

from gibbslab.core.lattice.shapes import render_pixels

from ..live.frames import decode, downsample_frame
from ..live.recording import MAX_RECORDING_SIZE, Recording, record
from ..live.settings import LiveState, Setup
from ..state.context import Context
from ..state.results import Table
from .panes import Pane
from .theme import THEMES

RECORDED_SIDE = 128  # keeps a dozen recordings within an exported file's few megabytes
ANIMATION_WIDTH = 512
PARTICLES = "Green sites hold a particle."


def create_lattice_pane(
    view: str = "live", *, bare: bool = False, description: str = PARTICLES, **overrides: Any
) -> Pane:
    """Return the live lattice of `view`. `overrides` replace the visitor's settings.

    A `bare` lattice is a second, small simulation for another tab, with only play and pause.
    """
    settings = ["temperature", "seed"] if bare else [*LiveState.get_parameters()]
    overrides["view"] = view
    # No other setting depends on these two, so the lattice need not wait for the session.
    options: dict[str, Any] = {
        "settings": settings,
        "fixed": overrides,
        "instant": ["temperature", "mu"],
    }
    pane = Pane("lattice", "lattice", square=True, bare=bare, description=description, **options)
    pane.tables.append("readings")  # the lattice's data in a CSV file
    pane.script_tables |= {"captions", "recording", "readings"}
    return pane


def get_recording(setup: Setup, context: Context) -> Recording | None:
    """Return the recording that replaces the live lattice in an export or a check, or None."""
    if context.host.is_interactive:
        return None
    return context.cache.get_or_compute(
        "lattice",
        (setup.to_query(), context.lattice.frame),
        lambda: record(setup, context.lattice.frame),
    )


def create_caption_table(*bands: tuple[float, str]) -> dict[str, Table]:
    """Return the captions from which the page prefixes one to the summary, by current density.

    Each band is (maximum density, text), in ascending order.
    """
    return {"captions": {"up_to": [top for top, _ in bands], "text": [text for _, text in bands]}}


def create_phase_captions(vapour: float, liquid: float) -> dict[str, Table]:
    """Return captions for a lattice below T_c whose phases have these densities."""
    margin = 0.08 * (liquid - vapour)
    return create_caption_table(
        (vapour + margin, "The lattice is now almost all vapour."),
        (liquid - margin, "The lattice is now part-way between vapour and liquid."),
        (1, "The lattice is now almost all liquid."),
    )


def create_recording_tables(recording: Recording | None) -> dict[str, Table]:
    if recording is None:
        return {}
    frames = [
        np.frombuffer(downsample_frame(frame, RECORDED_SIDE), np.uint8)
        for frame in recording.frames
    ]
    table = {
        "frame": np.stack(frames),
        "seconds": np.full(len(frames), recording.seconds_per_frame),
    }
    readings = {name: recording.column(name) for name in ("sweep", "mu", "density", "energy")}
    attempts = {"attempt": recording.attempts} if recording.attempts else {}
    return {"recording": table | attempts, "readings": readings}


def get_lattice_title(state: LiveState, context: Context) -> str:
    if context.host.is_interactive:
        return f"Gas, {state.size} × {state.size}"
    size = min(state.size, MAX_RECORDING_SIZE)
    sample = ", one site in four shown" if size > RECORDED_SIDE else ""
    return f"A recording, {size} × {size}{sample}"


def render_lattice_frames(setup: Setup, context: Context) -> list[Any]:
    """Return the RGB frames of a recording."""
    palette = THEMES["light"].sample_rgb("state", 2)
    frames = map(decode, record(setup.replace(slow=False), context.lattice.frame).frames)
    return [
        palette[render_pixels(frame.occupancy, setup.geometry, ANIMATION_WIDTH)] for frame in frames
    ]
