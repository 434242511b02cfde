"""Five systems at one temperature: lattice gas, Hopfield, attention, SDM and kernel regression."""

from typing import Any

import numpy as np

from ...datasets import systems
from ...live.frames import decode
from ...live.settings import Setup
from ...view_api import (
    Context,
    FigureBuilder,
    HostCapabilities,
    Inherited,
    Node,
    Result,
    View,
    create_lattice_pane,
    create_recording_tables,
    format_latex,
    get_recording,
)
from . import pane_results
from .state import SWEEP_TEMPERATURES, StartState

INTERACTIVE_HOST = HostCapabilities(is_interactive=True)
# Kawasaki dynamics conserves the particle count. With insertion and removal, a cold lattice would
# soon become full or empty and show no structure.
_GAS_SETTINGS: dict[str, Any] = systems.GAS_SETTINGS | {
    "size": 48,
    "dynamics": "kawasaki",
    "speed": 20.0,
}
_STORY_PANES = ("cue", "memories", "draws")


def build_figure(builder: FigureBuilder) -> Node:
    gas = create_lattice_pane(bare=True, **_GAS_SETTINGS)
    gas.options |= {
        "title": "A gas",
        "description": "Its particles, in green, clump when it is cold.",
        "leads": "lattice",
    }
    photo = builder.create_pictures(
        "photo",
        "A photo memory",
        description="It recalls a photo from the noisy copy in the corner.",
        leads="hopfield",
    )
    sentence = builder.create_words(
        "sentence",
        "A language model",
        description="Purple shows which word “it” refers to.",
        leads="attention",
    )
    span = (-pane_results.MAX_DISTANCE_BITS - 2, pane_results.MAX_DISTANCE_BITS + 2)
    memory = builder.create_plot(
        "memory",
        "A sparse memory",
        description="Asked for the green dot, it blends the stored items near it.",
        leads="sdm",
        x=None,
        y=None,
        x_span=span,
        y_span=span,
        square=True,
    )
    memory.add_dots("patterns", "muted", scale=0.6)
    memory.add_dots("counted", "weight", size="@size", fill_alpha=0.65)
    memory.add_dots("asked", "state", scale=1.5, line_color="paper", line_width=1.5)
    curve = builder.create_plot(
        "curve",
        "A fitted curve",
        description="It averages the measurements (dots) near each place.",
        leads="kernel",
        x=None,
        y=None,
        x_span=(-0.02, 1.02),
        y_span=(-1.7, 1.7),
        aspect=1,
    )
    curve.add_dots("points", "muted", scale=0.85)
    curve.add_line("curve", "weight", scale=1.6)
    cue = builder.create_pictures("cue", "The cue", description="A noisy copy.")
    memories = builder.create_pictures(
        "memories", "Six stored photos", description="Each with its share."
    )
    samples = builder.create_pictures(
        "draws", "Rolling dice", description="Each roll picks one of six photos."
    )
    return builder.create_row(
        gas,
        cue,
        memories,
        samples,
        photo,
        sentence,
        memory,
        curve,
        weights=[1, 1, 1.4, 1.9, 1, 1, 1, 1],
    )


def compute_result(state: StartState, context: Context) -> Result:
    temperature, has_story = state.temperature, context.is_pane_visible(*_STORY_PANES)
    photo_title = "Averaging" if context.is_pane_visible("draws") else "The answer"
    factories = {
        "photo": lambda: pane_results.compute_photo_result(
            temperature, state.seed, has_story=has_story
        ),
        "sentence": lambda: pane_results.compute_sentence_result(temperature),
        "memory": lambda: pane_results.compute_sdm_result(temperature),
        "curve": lambda: pane_results.compute_regression_result(temperature),
        "lattice": lambda: _compute_gas_result(state, context),
    }
    results = [
        factory()
        for pane, factory in factories.items()
        if context.is_pane_visible(pane) or (has_story and pane == "photo")
    ]
    return Result(
        _format_summary(temperature),
        rf"\weight{{p}} \propto e^{{\energy{{s}}/\entropy{{T}}}},\quad "
        rf"\entropy{{T}} = {format_latex(temperature)}",
        {name: table for result in results for name, table in result.tables.items()},
        {name: number for result in results for name, number in result.numbers.items()},
        titles=({} if context.host.is_interactive else {"lattice": "A gas (a recording)"})
        | ({"photo": photo_title} if has_story else {}),
        pane_descriptions={
            pane: text for result in results for pane, text in result.pane_descriptions.items()
        }
        | ({"photo": "The six, mixed by their shares."} if has_story else {}),
    )


def _compute_gas_result(state: StartState, context: Context) -> Result:
    setup = Setup.checked({"temperature": state.temperature, "seed": state.seed, **_GAS_SETTINGS})
    if (recording := get_recording(setup, context)) is None:
        return Result("")
    cells = decode(recording.frames[-1]).occupancy
    equal_fraction = float(np.mean([cells == np.roll(cells, 1, axis) for axis in (0, 1)]))
    return Result(
        "", tables=create_recording_tables(recording), numbers={"alike_neighbours": equal_fraction}
    )


def _format_summary(temperature: float) -> str:
    if temperature < 0.95:
        return "Cold: the best option takes nearly everything, so each picture is sharp."
    if temperature < 4:
        return "Warm: the runners-up get a share too, so each picture starts to blur."
    return "Hot: good and bad options count almost alike, so the detail is lost."


VIEW = View(
    "five",
    "Five systems",
    "A gas, a memory and a chatbot all weigh their options by the same rule.",
    compute_result,
    build_figure,
    slider="temperature",
    controls=["temperature", Inherited("seed")],
    state=StartState,
    default_panes=["lattice", "photo", "sentence", "memory", "curve"],
    get_sweep_values=lambda state, context: SWEEP_TEMPERATURES,
)
