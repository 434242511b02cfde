"""Recall of one cue by each network, recorded on a common step axis."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from gibbslab.core import RecallOutcome, SpinRecall, modern_outcome, spin_outcome
from gibbslab.core.checks import Floats
from gibbslab.core.hopfield.spins import Spins

from ...datasets.pictures import USER_PICTURE_PREFIX, Pixels
from ...view_api import Choice, Context, Playhead, format_count, format_list, truncate_middle
from . import cues
from .cues import Cue, CueState
from .memories import RULE_LABELS, MemorySet

STEPS_PER_SWEEP = 6
_MAX_SWEEPS, _THERMAL_SWEEPS, _MAX_UPDATES = 60, 20, 200
_DEGREE_LABELS = {str(a): str(a) for a in (2, 3, 4, 5, 6, 8, 12, 20)} | {"inf": "∞ (exponential)"}
# The networks with ±1 neurons, and the settings specific to each.
BINARY_NETWORKS = {"classical": ("rule", "update", "temperature"), "dense": ("degree",)}


class RecallState(CueState):
    step = Playhead()
    rule = Choice("pseudoinverse", "Classical storage rule", RULE_LABELS)
    update = Choice(
        "asynchronous",
        "Classical network updates its pixels",
        {"asynchronous": "One by one", "synchronous": "All at once"},
    )
    degree = Choice(
        "inf", "Degree of the dense network’s energy", _DEGREE_LABELS, symbol="a", colour="energy"
    )


@dataclass(frozen=True)
class SpinRun:
    states: Spins  # one row per step
    energies: Floats
    overlaps: Floats
    period: int
    outcome: RecallOutcome
    caption: str
    description: str  # follows the network's name in the summary

    def get_row_index(self, step: int) -> int:
        """Return the row for `step`. After the end, repeat the last state or the two-cycle."""
        last_row = len(self.states) - 1
        return step if step <= last_row else last_row - (step - last_row) % max(self.period, 1)


@dataclass(frozen=True)
class ModernRun:
    weights: Floats  # one row per update
    energies: Floats
    outcome: RecallOutcome
    caption: str
    description: str

    def get_weights(self, step: int) -> Floats:
        """Return the weights that produced the state at `step`, or the cue's weights at step 0."""
        return self.weights[min(max(step, 1), len(self.weights)) - 1]


@dataclass(frozen=True)
class RecallRuns:
    cue: Cue
    binary: Mapping[str, SpinRun]  # only the requested networks
    modern: ModernRun

    @property
    def step_count(self) -> int:
        # A two-cycle gets six extra steps, so that the oscillation is visible.
        lengths = [len(run.states) + 6 * (run.period == 2) for run in self.binary.values()]
        return max([*lengths, len(self.modern.energies)]) - 1


def _get_cache_key(state: RecallState, context: Context) -> tuple[object, ...]:
    """Return the settings and store versions that determine the cue and the memories."""
    keys = "set count without size memory second third cue noise mask seed"
    versions = (
        context.store.get_version(USER_PICTURE_PREFIX),
        context.store.get_version("hopfield/"),
    )
    return *(getattr(state, key) for key in keys.split()), *versions


def get_cue(state: RecallState, context: Context, memory_set: MemorySet) -> Cue:
    cache_key = _get_cache_key(state, context)
    return context.cache.get_or_compute(
        "hopfield cue", cache_key, lambda: cues.create_cue(state, context, memory_set.gallery)
    )


def run_networks(
    state: RecallState, context: Context, memory_set: MemorySet, binary_names: Collection[str]
) -> RecallRuns:
    """Run the modern network and those in `binary_names`. Each run is cached by its own inputs."""
    cache_key, cue = _get_cache_key(state, context), get_cue(state, context, memory_set)
    source_indices = cues.get_source_indices(state, len(memory_set.gallery))

    def run_classical() -> SpinRun:
        context.progress.report_status("Running the classical network", 0.4)
        recall = memory_set.get_classical_network(state.rule).recall(
            cue.spins,
            update=state.update,
            temperature=state.temperature,
            max_sweeps=_THERMAL_SWEEPS if state.temperature else _MAX_SWEEPS,
            records_per_sweep=STEPS_PER_SWEEP,
            seed=state.seed + 1,  # independent of the cue's noise
        )
        return _build_spin_run(recall, memory_set, source_indices, is_thermal=state.temperature > 0)

    def run_dense() -> SpinRun:
        context.progress.report_status("Running the dense network", 0.9)
        recall = memory_set.create_dense_network(state.degree).recall(
            cue.spins,
            max_sweeps=_MAX_SWEEPS,
            records_per_sweep=STEPS_PER_SWEEP,
            seed=state.seed + 1,
        )
        return _build_spin_run(recall, memory_set, source_indices, is_thermal=False)

    def get_cached_run(name: str) -> SpinRun:
        settings = [getattr(state, key) for key in BINARY_NETWORKS[name]]
        run_network = run_classical if name == "classical" else run_dense
        return context.cache.get_or_compute(f"hopfield {name}", (cache_key, *settings), run_network)

    return RecallRuns(
        cue,
        {name: get_cached_run(name) for name in binary_names},
        context.cache.get_or_compute(
            "hopfield modern",
            (cache_key, state.beta, state.normalise),
            lambda: _run_modern_network(memory_set, state.beta, cue, source_indices),
        ),
    )


def render_spins(spins: Spins) -> Pixels:
    side = round(len(spins) ** 0.5)
    return np.where(spins > 0, np.uint8(255), np.uint8(0)).reshape(side, side)


def render_blend(pixels: Pixels, weights: Floats) -> Pixels:
    """Return the weighted average of `pixels`, in their original brightness and colour."""
    is_significant = weights > 1e-3 / len(weights)
    blend = np.einsum(
        "m,m...->...", weights[is_significant].astype(np.float32), pixels[is_significant]
    )
    return np.rint(blend).clip(0, 255).astype(np.uint8)


def _format_memory_names(memory_set: MemorySet, outcome: RecallOutcome) -> str:
    return format_list(
        (truncate_middle(memory_set.pictures.names[mu]) for mu in outcome.memories), 3
    )


def _describe_recall(
    memory_set: MemorySet, memory: int, source_indices: list[int], error_text: str = ""
) -> tuple[str, str]:
    """Return the caption and description of a run that ends at `memory`, a cue source or not."""
    name = truncate_middle(memory_set.pictures.names[memory])
    if memory_set.stored_indices[memory] in source_indices:
        return name + error_text, f"recalls “{name}”{error_text}"
    if not source_indices:
        return name + error_text, f"settles on “{name}”{error_text}"
    expected = format_list(
        f"“{truncate_middle(memory_set.gallery.names[index])}”" for index in source_indices
    )
    return (
        f"wrong: {name}",
        f"ends at the wrong picture, “{name}”{error_text}, instead of {expected}",
    )


def _find_target_memories(memory_set: MemorySet, source_indices: list[int]) -> list[int]:
    return [
        memory for memory in map(memory_set.find_memory_index, source_indices) if memory is not None
    ]


def _build_spin_run(
    recall: SpinRecall, memory_set: MemorySet, source_indices: list[int], is_thermal: bool
) -> SpinRun:
    states, final_overlaps = recall.states, recall.overlaps[-1]
    outcome = spin_outcome(
        memory_set.pictures.spins, states[len(states) // 2 :] if is_thermal else states[-1]
    )
    matches = [
        memory
        for memory in _find_target_memories(memory_set, source_indices)
        if final_overlaps[memory] == final_overlaps.max()
    ]
    if outcome.kind == "memory" and matches:
        outcome = RecallOutcome("memory", (matches[0],))  # break ties in favour of the cue's source
    if outcome.memories:
        names = _format_memory_names(memory_set, outcome)
        error_count = round((1 - abs(final_overlaps[outcome.memories[0]])) / 2 * states.shape[1])
        error_text = f" with {format_count(error_count, 'wrong pixel')}" if error_count else ""
        caption, description = {
            "memory": _describe_recall(memory_set, outcome.memories[0], source_indices, error_text),
            "negative": (f"negative of {names}", f"ends in the negative of {names}{error_text}"),
            "mixture": (f"mixture of {len(outcome.memories)}", f"ends in a mixture of {names}"),
        }[outcome.kind]
    elif outcome.kind == "glassy":
        caption, description = "no stored picture", "gets stuck far from every stored picture"
    else:
        caption, description = "melted", "melts into noise"
    if recall.period == 2:
        flip_count = int((states[-1] != states[-2]).sum())
        caption = f"blinking: {caption}"
        description += f", with {format_count(flip_count, 'pixel')} blinking for ever (a two-cycle)"
    elif recall.period == 0 and not is_thermal:
        description += f", still moving after {_MAX_SWEEPS} sweeps"
    # Drop the final sweep, which only confirms convergence.
    changed_steps = np.flatnonzero((states[1:] != states[:-1]).any(axis=1))
    row_count = int(changed_steps.max(initial=-1)) + 2
    rows = states[:row_count], recall.energies[:row_count], recall.overlaps[:row_count]
    return SpinRun(*rows, recall.period, outcome, caption, description)


def _run_modern_network(
    memory_set: MemorySet, beta: float, cue: Cue, source_indices: list[int]
) -> ModernRun:
    network = memory_set.modern.at(beta)
    recall = network.recall(
        cue.values, max_steps=_MAX_UPDATES, tolerance=1e-3 / len(memory_set.stored_indices)
    )
    outcome = modern_outcome(network, recall.weights)
    count = len(outcome.memories)
    if outcome.kind == "memory":
        matches = [
            m
            for m in _find_target_memories(memory_set, source_indices)
            if network.original_indices[m] == outcome.memories[0]
        ]
        outcome = RecallOutcome("memory", (*matches, *outcome.memories)[:1])
        caption, description = _describe_recall(memory_set, outcome.memories[0], source_indices)
    elif outcome.kind == "cluster":
        caption = f"blend of {count}"
        description = f"stops at a blend of {_format_memory_names(memory_set, outcome)}"
    else:
        caption, description = "average of them all", "blurs all its pictures into one average"
    if not recall.has_converged:
        description += f", still moving after {_MAX_UPDATES} updates"
    return ModernRun(recall.history, recall.energies, outcome, caption, description)
