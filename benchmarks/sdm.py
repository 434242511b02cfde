"""The exact intersection curve, and a read of Kanerva's memory at its full size."""

import time
import tracemalloc
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from gibbslab.core import SparseDistributedMemory, compute_shell_counts, intersection_curve
from gibbslab.core.sdm import warm_up
from gibbslab.core.sdm.bits import flip_bits, pack_bits

from .harness import Comparison, time_interleaved

N, RADIUS = 1000, 451
MEGABYTE = 1e6


def run(quick: bool) -> Iterator[Comparison]:
    yield _compare_curve(*((100, 40) if quick else (N, RADIUS)))
    yield from _compare_memory(*((10**4, 50) if quick else (10**6, 10**4)))


def _compute_double_sum(n: int, d: int) -> list[int]:
    """Compute Σ_a Σ_b C(t, a)·C(n − t, b) from tabulated binomials, skipping zero terms."""
    binomials = [compute_shell_counts(row) for row in range(n + 1)]
    return [
        sum(
            first_factor * second_factor
            for a, first_factor in enumerate(binomials[t])
            for second_factor in binomials[n - t][: max(d + 1 - max(a, t - a), 0)]
        )
        for t in range(n + 1)
    ]


def _compare_curve(n: int, d: int) -> Comparison:
    start = time.perf_counter()
    expected = _compute_double_sum(n, d)  # timed once, because it takes seconds
    peer_seconds = time.perf_counter() - start
    if expected != intersection_curve(n, d):
        raise AssertionError("the recurrence and the double sum disagree")
    (seconds,) = time_interleaved(lambda: intersection_curve(n, d))
    name = f"SDM: exact curve, n = {n}"
    return Comparison(name, 1e3 * seconds, 1e3 * peer_seconds, "ms", "the double sum", target=1000)


def _compare_memory(location_count: int, pattern_count: int) -> Iterator[Comparison]:
    warm_up()
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 2, (pattern_count, N), dtype=np.uint8)
    cues = [flip_bits(pattern, 100, rng) for pattern in patterns[:16]]

    tracemalloc.start()
    memory = SparseDistributedMemory(N, location_count, RADIUS)
    for batch in np.array_split(patterns, 10):
        memory.write_many(batch, batch)
    second_memory = SparseDistributedMemory(N, location_count, RADIUS)
    second_memory.write(patterns[0], patterns[0])
    memory.read(cues[0])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    # The same addresses in row-major layout, for the NumPy baseline.
    blocks = memory.locations.blocks
    rows = blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:location_count]
    cue_cycle, packed_cue_cycle = cycle(cues), cycle(pack_bits(np.array(cues)))
    read_ms, scan_ms, sum_ms = (
        1e3 * seconds
        for seconds in time_interleaved(
            lambda: memory.read(next(cue_cycle)),
            lambda: np.flatnonzero(
                np.bitwise_count(rows ^ next(packed_cue_cycle)).sum(axis=1) <= RADIUS
            ),
            rows.sum,
            rounds=15,
        )
    )
    name = f"SDM: whole read, {location_count:,} locations, {pattern_count:,} patterns"
    yield Comparison(name, read_ms, scan_ms, "ms", "NumPy's bitwise_count scan alone", target=4)
    yield Comparison(name, read_ms, sum_ms, "ms", "merely summing the addresses", target=1 / 2.5)
    name = f"SDM: peak memory, {pattern_count:,} patterns and a second visitor"
    yield Comparison(name, peak / MEGABYTE, 300, "MB", "the allowance", target=1)
