"""The Memory view's jobs: writing the finite memory, and sweeping a read over cue distances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from gibbslab.core import SparseDistributedMemory, mean_new_distance
from gibbslab.core.checks import Floats
from gibbslab.core.sdm.memory import WRITES_PER_SCAN
from gibbslab.core.sdm.reads import Reader

from ....view_api import Context, Job, share_job
from ..state import get_beta_fit
from .contents import Contents
from .state import MEMORY_BITS, MemoryState

CUE_DISTANCES = range(0, MEMORY_BITS // 2 + 1, 25)
TRIAL_COUNT = 4
# The work in one batch, in locations scanned or pointer bits added.
LOCATIONS_PER_BATCH = 4_000_000
BITS_PER_BATCH = 40_000_000


@dataclass(frozen=True)
class FiniteMemory:
    """A finite memory and its jobs. It may be read only after `write_job` has finished."""

    memory: SparseDistributedMemory
    write_job: Job[int]  # patterns written so far
    sweep_job: Job[Floats]


def get_finite_memory(state: MemoryState, context: Context, contents: Contents) -> FiniteMemory:
    args = contents, int(state.hard), state.get_memory_radius(context)
    context.progress.report_status(f"Placing {int(state.hard):,} storage locations")
    if state.is_builtin:
        return _get_shared_memory(*args)
    return context.cache.get_or_compute("sdm finite", args, lambda: _create_finite_memory(*args))


def create_ideal_reader(contents: Contents, name: str, radius: int) -> Reader:
    """Return the "exact" or "softmax" reader, neither of which needs hard locations."""
    if name == "exact":
        return contents.stored_patterns.make_exact_reader(radius)
    return contents.stored_patterns.make_softmax_reader(get_beta_fit(MEMORY_BITS, radius).beta)


def get_ideal_sweep(
    state: MemoryState, context: Context, contents: Contents, name: str
) -> Iterator[Floats]:
    args = contents, name, state.read_radius
    if state.is_builtin:
        return _get_shared_sweep(*args)
    return context.cache.resume_job(f"sdm {name} sweep", args, partial(_iter_ideal_sweep, *args))


def _iter_ideal_sweep(contents: Contents, name: str, radius: int) -> Iterator[Floats]:
    return _iter_sweep(create_ideal_reader(contents, name, radius), contents)


def _iter_sweep(reader: Reader, contents: Contents, locations: int = 0) -> Iterator[Floats]:
    """Yield the mean post-read distances computed so far. Each read scans `locations` locations."""
    read_cost = (
        locations / LOCATIONS_PER_BATCH if locations else contents.patterns.size / BITS_PER_BATCH
    )
    batch_size = max(int(1 / (TRIAL_COUNT * read_cost)), 1)
    targets = contents.get_successors(contents.addresses)
    distances = np.empty(0)
    yield distances  # yield first, so that the recall is displayed before the sweep starts
    for start in range(0, len(CUE_DISTANCES), batch_size):
        batch = CUE_DISTANCES[start : start + batch_size]
        means = mean_new_distance(
            reader, contents.addresses, targets, batch, TRIAL_COUNT, contents.compute_addresses
        )
        distances = np.append(distances, means)
        yield distances


def _create_finite_memory(contents: Contents, locations: int, radius: int) -> FiniteMemory:
    length = contents.patterns.shape[1]
    memory = SparseDistributedMemory(MEMORY_BITS, locations, radius, pointer_length=length)
    return FiniteMemory(
        memory,
        Job(partial(_write_patterns, memory, contents)),
        Job(partial(_iter_sweep, memory.poll, contents, locations)),
    )


_get_shared_memory = lru_cache(maxsize=4)(_create_finite_memory)
_get_shared_sweep = share_job(max_size=16)(_iter_ideal_sweep)


def _write_patterns(memory: SparseDistributedMemory, contents: Contents) -> Iterator[int]:
    batch_size = WRITES_PER_SCAN * (1 if memory.locations.count > 100_000 else 4)
    while memory.pattern_count < len(contents.patterns):
        rows = slice(memory.pattern_count, memory.pattern_count + batch_size)
        memory.write_many(contents.addresses[rows], contents.pointers[rows])
        yield memory.pattern_count
