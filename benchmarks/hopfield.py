"""Hopfield networks, compared with direct NumPy implementations."""

import tracemalloc
from collections.abc import Iterator

import numpy as np

from gibbslab.core import ClassicalHopfield, ModernHopfield, hebb_overlaps
from gibbslab.core.hopfield.spins import sample_spins

from .harness import Comparison, time_interleaved


def run(quick: bool) -> Iterator[Comparison]:
    yield from _compare_store_and_recall(256 if quick else 4096)
    yield _measure_peak_memory(32 if quick else 128)
    yield _compare_capacity_sweep(128 if quick else 1024)
    for count in (24,) if quick else (24, 1000):
        yield _compare_modern_recall(count, 256 if quick else 4096)


def _add_noise(pattern: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(len(pattern)) < 0.2, -pattern, pattern)


def _build_dense_weights(patterns: np.ndarray, rule: str, is_tuned: bool = True) -> np.ndarray:
    """NumPy computes half of `x.T @ x` and mirrors it slowly; `is_tuned` avoids that path."""
    x = patterns.astype(np.float64)
    right_operand = x.copy() if is_tuned else x
    w = x.T @ (right_operand if rule == "hebb" else np.linalg.solve(x @ x.T, x))
    np.fill_diagonal(w, 0)
    return w


def _run_dense_recall(w: np.ndarray, cue: np.ndarray) -> np.ndarray:
    """Recall asynchronously. Fields are updated incrementally, at one row of `w` per flip."""
    state = cue.astype(np.float64)
    fields = w @ state
    while (state * fields < 0).any():
        for i in range(len(state)):
            if state[i] * fields[i] < 0:
                state[i] = -state[i]
                fields += 2 * state[i] * w[i]
    return state


def _compare_store_and_recall(size: int) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    patterns = sample_spins((24, size), rng)
    cue = _add_noise(patterns[0], rng)
    baselines = {
        "a dense matrix, X.T @ X": ("hebb", False),
        "a dense matrix, tuned": ("hebb", True),
        "a dense matrix": ("pseudoinverse", True),
    }
    for baseline_name, (rule, is_tuned) in baselines.items():
        seconds, peer_seconds = time_interleaved(
            lambda rule=rule: ClassicalHopfield(patterns, rule).recall(cue),
            lambda rule=rule, is_tuned=is_tuned: _run_dense_recall(
                _build_dense_weights(patterns, rule, is_tuned), cue
            ),
        )
        name = f"Hopfield store and recall, {rule}, N = {size}, M = 24"
        yield Comparison(name, 1e3 * seconds, 1e3 * peer_seconds, "ms", baseline_name, 100)


def _measure_peak_memory(image_size: int) -> Comparison:
    rng = np.random.default_rng(0)
    patterns = sample_spins((24, image_size**2), rng)
    tracemalloc.start()
    ClassicalHopfield(patterns, "pseudoinverse").recall(_add_noise(patterns[0], rng))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    name = f"Hopfield peak memory at {image_size}², M = 24"
    return Comparison(
        name, peak / 1e6, image_size**4 / 1e6, "MB", "an N × N matrix of single bytes", 1
    )


def _compare_capacity_sweep(size: int, cue_count: int = 8) -> Comparison:
    counts = [round(load * size) for load in np.linspace(0.04, 0.24, 11)]

    def run_numpy_sweep() -> list[float]:
        rng, overlaps = np.random.default_rng(0), []
        for count in counts:
            patterns = sample_spins((count, size), rng)
            w = _build_dense_weights(patterns, "hebb")
            overlaps += [_run_dense_recall(w, x) @ x / size for x in patterns[:cue_count]]
        return overlaps

    seconds, peer_seconds = time_interleaved(
        lambda: [hebb_overlaps(size, m, cue_count) for m in counts], run_numpy_sweep, rounds=3
    )
    name = f"Hopfield capacity sweep, N = {size}, 11 loads × {cue_count} cues"
    return Comparison(name, 1e3 * seconds, 1e3 * peer_seconds, "ms", "the same sweep in NumPy", 20)


def _compare_modern_recall(count: int, size: int) -> Comparison:
    rng = np.random.default_rng(0)
    patterns = rng.random((count, size))
    network = ModernHopfield(patterns, 1)
    network = network.at(network.recall_beta)
    cue = _add_noise(patterns[0] - 0.5, rng)
    x, history = network.patterns, network.recall(cue).history

    def compute_products() -> None:
        for weights in history:
            x @ cue, weights @ x
        x @ cue  # the final state's scores, which confirm convergence

    seconds, peer_seconds = time_interleaved(
        lambda: network.recall(cue), compute_products, rounds=31
    )
    name = f"Modern Hopfield recall, N = {size}, M = {count}, {len(history)} updates"
    return Comparison(
        name, 1e3 * seconds, 1e3 * peer_seconds, "ms", "its bare matrix products", 1 / 1.2
    )
