"""The Grokking view: a network's delayed generalisation, by analogy with delayed condensation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import LatticeGas, ModularAdder, coexistence_mu, quench
from gibbslab.core.checks import Floats
from gibbslab.core.lattice.firstorder import waiting_time

from ...view_api import (
    Context,
    FigureBuilder,
    InMore,
    Node,
    Number,
    Playhead,
    Plot,
    Result,
    Table,
    View,
    resolve_step,
    share_job,
    to_image,
)
from .state import ConnectionsState

FRAME_COUNT, STRIDE = 60, 10  # a frame is ten training steps, and ten sweeps
MODULUS, LATTICE_SIZE, TEMPERATURE = 31, 64, 0.4
_ONSET_PALETTE = ("energy", "weight", "entropy")

Masks = NDArray[np.bool_]


class GrokkingState(ConnectionsState):
    share = Number(0.5, "Share of the sums taught", 0.2, 0.8, step=0.05, colour="energy")
    jump = Number(0.09, "Jump past μ_c", 0.04, 0.3, step=0.01, symbol=r"\Delta\mu", colour="weight")
    frame = Playhead("Time, in tens of steps", seconds=0.1)


@dataclass(frozen=True)
class TrainingHistory:
    train_mask: Masks
    correct: Masks  # (frames so far, p, p)


@share_job(16)
def _train_network(train_fraction: float, seed: int) -> Iterator[TrainingHistory]:
    adder = ModularAdder(MODULUS, train_fraction, seed=seed)
    frames = [adder.correct()]
    for _ in range(FRAME_COUNT):
        adder.train(STRIDE)
        frames.append(adder.correct())
        if len(frames) % 5 == 1:
            yield TrainingHistory(adder.seen, np.array(frames))


@lru_cache(16)
def _simulate_quench(jump: float, seed: int) -> Masks:
    gas = LatticeGas(LATTICE_SIZE, TEMPERATURE, coexistence_mu(), seed=seed)
    return quench(gas, gas.mu + jump, FRAME_COUNT * STRIDE, snapshot_every=STRIDE).snapshots.astype(
        bool
    )


def build_figure(builder: FigureBuilder) -> Node:
    sums = _build_grid_plot(
        builder, "sums", "The table of sums", "taught", "Blue came right early; grey was taught."
    )
    sites = _build_grid_plot(
        builder, "sites", "The lattice", "vapour", "Blue sites filled early, and orange late."
    )
    accuracy = _build_curve_plot(
        builder, "accuracy", "A network learns to add", "training step", "share correct",
        f"It is taught some sums on a {MODULUS}-hour clock, and tested on the rest.",
        [("taught", "muted", "taught sums"), ("unseen", "state", "unseen sums")],
    )  # fmt: skip
    density = _build_curve_plot(
        builder, "density", "A cold vapour condenses", "time, in sweeps", "density ρ",
        "Liquid is favoured from the start, but it must wait for a droplet.",
        [("density", "state", "")],
    )  # fmt: skip
    pairs = (sums, accuracy), (sites, density)
    return builder.create_column(*(builder.create_row(*pair, weights=[1, 3.6]) for pair in pairs))


def _build_grid_plot(
    builder: FigureBuilder, name: str, title: str, background: str, description: str
) -> Plot:
    plot = builder.create_plot(
        name,
        title,
        x=None,
        y=None,
        x_span=(0, 1),
        y_span=(1, 0),
        square=True,
        description=description,
    )
    plot.add_image(background, "faint")
    plot.add_image(name, _ONSET_PALETTE)
    return plot


def _build_curve_plot(
    builder: FigureBuilder,
    name: str,
    title: str,
    x: str,
    y: str,
    description: str,
    curves: list[tuple[str, str, str]],
) -> Plot:
    """Build a time plot. Each item of `curves` is (column, colour, legend label)."""
    plot = builder.create_plot(
        name, title, x=x, y=y, x_span=(0, FRAME_COUNT * STRIDE), y_span=(-0.05, 1.05), aspect=1.8,
        description=description,
    )  # fmt: skip
    plot.add_rules("now", "x", "muted")
    for column, colour, label in curves:
        plot.add_line("curves", colour, y=f"@{column}", scale=0.5, line_alpha=0.5)
        plot.add_dots("so far", colour, y=f"@{column}", scale=0.8, legend=label)
    return plot


def compute_result(state: GrokkingState, context: Context) -> Iterator[Result]:
    sites = _simulate_quench(state.jump, state.seed)
    for training in _train_network(state.share, state.seed):
        yield _build_result(state, training, sites[: len(training.correct)], context)


def _build_result(
    state: GrokkingState, training: TrainingHistory, sites: Masks, context: Context
) -> Result:
    correct, train_mask, last_frame = (
        training.correct,
        training.train_mask,
        len(training.correct) - 1,
    )
    frame_index = resolve_step(state.frame, last_frame)
    curves: dict[str, Any] = {
        "x": STRIDE * np.arange(last_frame + 1),
        "taught": correct[:, train_mask].mean(axis=1),
        "unseen": correct[:, ~train_mask].mean(axis=1),
        "density": sites.mean(axis=(1, 2)),
    }
    elapsed_curves = {name: column[: frame_index + 1] for name, column in curves.items()}
    times = {
        "memorised_at": _find_first_step(elapsed_curves["taught"] >= 0.95),
        "generalised_at": _find_first_step(elapsed_curves["unseen"] >= 0.95),
        "condensed_at": waiting_time(elapsed_curves["x"], elapsed_curves["density"]),
    }
    return Result(
        _format_summary(*times.values()),
        rf"\text{{taught}} = {100 * curves['taught'][frame_index]:.0f}\%,\quad "
        rf"\state{{\text{{unseen}}}} = {100 * curves['unseen'][frame_index]:.0f}\%,\quad "
        rf"\state{{\rho}} = {curves['density'][frame_index]:.2f}",
        tables={
            "curves": curves,
            "so far": elapsed_curves,
            "now": {"x": [STRIDE * frame_index]},
            "sums": _build_image(_normalise_onsets(correct & ~train_mask, frame_index))
            if context.is_pane_visible("sums")
            else {},
            "taught": _build_image(correct[frame_index] & train_mask),
            "sites": _build_image(_normalise_onsets(sites, frame_index))
            if context.is_pane_visible("sites")
            else {},
            "vapour": _build_image(np.zeros((1, 1))),
        },
        numbers=times
        | {name: curves[name][frame_index] for name in ("taught", "unseen", "density")},
        progress=last_frame / FRAME_COUNT if last_frame < FRAME_COUNT else None,
        steps=FRAME_COUNT,
    )


def _find_first_step(is_reached: Masks) -> float:
    return float(STRIDE * is_reached.argmax()) if is_reached.any() else np.inf


def _find_onset_frames(frames: Masks) -> Floats:
    """Return each cell's onset frame, or NaN if the cell is off in the last frame.

    Cells toggle, so the onset is the frame from which the on count minus the off count is largest.
    """
    margin = np.cumsum(np.where(frames[::-1], 1, -1), axis=0)
    return np.where(frames[-1], len(frames) - 1 - margin.argmax(axis=0), np.nan)


def _normalise_onsets(frames: Masks, frame_index: int) -> Floats:
    """Return onsets up to `frame_index`, with the run's percentiles 1 to 98 mapped to [0, 1]."""
    final_onsets = _find_onset_frames(frames)[frames[-1]]
    low, high = np.percentile(final_onsets, [1, 98]) if final_onsets.size else (0, 1)
    return np.clip((_find_onset_frames(frames[: frame_index + 1]) - low) / max(high - low, 1), 0, 1)


def _build_image(cells: NDArray) -> Table:
    return to_image(cells.astype(np.float32))


def _format_summary(memorised_at: float, generalised_at: float, condensed_at: float) -> str:
    if memorised_at == np.inf:
        network_text = "The network is still learning its examples"
    elif generalised_at == np.inf:
        network_text = (
            f"The network knew its examples by step {memorised_at:.0f} and has not yet mastered "
            "the rule"
        )
    else:
        network_text = (
            f"The network knew its examples by step {memorised_at:.0f}, and the rule by step "
            f"{generalised_at:.0f}"
        )
    gas_text = (
        "the gas is still mostly vapour"
        if condensed_at == np.inf
        else f"the gas was half full by sweep {condensed_at:.0f}"
    )
    if generalised_at == np.inf:
        conclusion = "There is no grokking, or late learning of the rule, so far."
    elif generalised_at < 2 * memorised_at:
        conclusion = "The rule came too soon after the examples to be called grokking."
    else:
        conclusion = "Such late learning is called grokking."
    return (
        f"{network_text}; {gas_text}. {conclusion} The likeness is only an analogy: a droplet "
        "waits for luck, while this training involves none."
    )


VIEW = View(
    "grokking",
    "Grokking",
    "Is sudden understanding like sudden condensation?",
    compute_result,
    build_figure,
    slider="frame",
    controls=["frame", "share", "jump", InMore("seed")],
    state=GrokkingState,
    default_panes=["accuracy", "density"],
    get_sweep_values=lambda state, context: range(0, FRAME_COUNT + 1, 2),
)
