"""Capacity experiments on random memories, for comparison with the theory.

Reference implementation: `reference.hopfield.recall_in_turn`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .._runtime.compiled import kernel
from ..checks import Floats
from ..errors import UserInputError
from .correlated import sample_noisy_copies
from .dense import DenseHopfield
from .spins import Spins, sample_spins

_ROW_ALIGNMENT = 64  # rows are padded with zeros to whole vector registers
_MAX_PROBES = 64
_MAX_ARRAY_ENTRIES = 2**25  # per measurement


def hebb_overlaps(
    size: int, count: int, cues: int = 8, seed: int = 0, correlation: float = 0.0
) -> Floats:
    """Measure the overlap that remains after zero-temperature recall under Hebb's rule.

    Each recall starts at a stored random memory and runs until no neuron flips.

    Parameters
    ----------
    size : int
        Number of neurons N, from 2 to 32,767.
    count : int
        Number of memories M, from 1 to 32,767.
    cues : int, default 8
        Number of recalls, at least 1. They start at the first `cues` memories.
    seed : int, default 0
        Non-negative random seed.
    correlation : float, default 0.0
        Mean overlap of two memories, from 0 to 1. Above 0, the memories are noisy copies of one
        prototype.

    Returns
    -------
    ndarray, shape (min(cues, count),)
        Overlap of each final state with its starting memory.

    Examples
    --------
    >>> from gibbslab.core import hebb_overlaps
    >>> hebb_overlaps(256, 5, cues=3).tolist()
    [1.0, 1.0, 1.0]
    """
    size = checks.validate_integer("size", size, 2, 2**15 - 1)
    count = checks.validate_integer("count", count, 1, 2**15 - 1)
    cues = min(checks.validate_integer("cues", cues, 1), count)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    by_site = sample_spins((size, -(-count // _ROW_ALIGNMENT) * _ROW_ALIGNMENT), rng)
    if c := checks.validate_number("correlation", correlation, 0, 1):
        by_site[:, :count] = sample_noisy_copies(by_site[:, 0], count, math.sqrt(c), rng).T
    by_site[:, count:] = 0
    state, dots = np.empty(size, np.int8), np.empty(by_site.shape[1], np.int16)
    return (
        np.array([_recall_from_memory(by_site, count, mu, state, dots) for mu in range(cues)])
        / size
    )


def measure_capacity(size: int, degree: float, seed: int = 0) -> int:
    """Measure how many random memories a dense network stores without a bit error.

    The criterion matches each energy's theory. A polynomial energy must keep half of its memories
    as fixed points (at most 64 are tested), and the exponential energy all of them.

    Parameters
    ----------
    size : int
        Number of neurons N, from 2 to 4,096.
    degree : int or float
        Polynomial degree from 2 to 30, or `math.inf` for the exponential energy.
    seed : int, default 0
        Non-negative random seed.

    Returns
    -------
    int
        Number of memories, found by bisection to about 2%.

    Raises
    ------
    UserInputError
        If the measurement needs an array of more than 2²⁵ entries.
    """
    size = checks.validate_integer("size", size, 2, 4096)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    patterns = sample_spins((2, size), rng)

    def can_store(count: int) -> bool:
        probe_count = count if degree == math.inf else min(count, _MAX_PROBES)
        if count * max(size, probe_count) > _MAX_ARRAY_ENTRIES:
            raise UserInputError(
                f"size must be smaller: at {size} the capacity is too large to measure"
            )
        is_stable = DenseHopfield(patterns[:count], degree).is_stable(patterns[:probe_count])
        return bool(is_stable.all() if degree == math.inf else is_stable.mean() >= 0.5)

    low, high = 1, 2
    while can_store(high):
        if high >= 2**size:
            return 2**size  # the number of distinct states
        low, high = high, math.ceil(1.5 * high)
        patterns = np.vstack([patterns, sample_spins((high - low, size), rng)])
    while high - low > max(1, low // 50):
        middle = (low + high) // 2
        low, high = (middle, high) if can_store(middle) else (low, middle)
    return low


@kernel
def _recall_from_memory(
    by_site: Spins, count: int, start_index: int, state: Spins, dots: NDArray[np.int16]
) -> int:
    """Run zero-temperature recall in narrow integers, and return x·s for memory `start_index`."""
    for mu in range(len(dots)):
        dots[mu] = 0
    for i in range(len(state)):
        spin = state[i] = by_site[i, start_index]
        for mu in range(len(dots)):
            dots[mu] += spin * by_site[i, mu]
    # The sites of random memories are already in random order, so sweeps are sequential.
    has_flipped = True
    while has_flipped:  # terminates, because each flip lowers the energy
        has_flipped = False
        for i in range(len(state)):
            field = np.int32(0)
            for mu in range(len(dots)):
                field = np.int32(field + by_site[i, mu] * dots[mu])
            if state[i] * field < count:
                spin = state[i] = -state[i]
                for mu in range(len(dots)):
                    dots[mu] += 2 * spin * by_site[i, mu]
                has_flipped = True
    return dots[start_index]
