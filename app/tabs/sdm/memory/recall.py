"""Iterated recall from one cue, and the tables that display one step of it."""

import math
from functools import lru_cache

import numpy as np

from gibbslab.core import SparseDistributedMemory, read_repeatedly
from gibbslab.core.sdm.bits import Bits
from gibbslab.core.sdm.reads import Reader, ReadResult, SdmRecall

from ....view_api import Table, jitter_points, to_image
from ..counts import LN10, compute_overlaps
from ..state import get_beta_fit
from .contents import Contents
from .state import MEMORY_BITS

MAX_READS, MAX_SEQUENCE_READS = 8, 100
PLANE_SPAN = (410, 590)  # distance range from any address of all but a few in 10⁸ locations
MIN_LOG_WEIGHT = -4.0  # log₁₀ value at which a weight of 0 is plotted


def run_recall(reader: Reader, cue: Bits, contents: Contents) -> SdmRecall:
    steps = min(len(contents.patterns), MAX_SEQUENCE_READS) if contents.is_sequence else MAX_READS
    return read_repeatedly(reader, cue, steps, contents.get_address)


def build_location_tables(
    memory: SparseDistributedMemory, pattern: Bits, cue: Bits
) -> dict[str, Table]:
    """Return tables of the hard locations by their distances to `pattern` and to `cue`."""
    x, y = memory.locations.compute_distances([pattern, cue])
    low, high = PLANE_SPAN
    # Cells are 2 bits wide, because half of the distance pairs cannot occur.
    cell_count = (high - low) // 2
    column, row = ((np.clip(distances, low, high - 1) - low) // 2 for distances in (x, y))
    counts = np.bincount(row * cell_count + column, minlength=cell_count**2).reshape(
        cell_count, cell_count
    )
    shade = np.where(counts, 0.2 + 0.8 * np.log1p(counts) / math.log1p(counts.max()), np.nan)
    active = np.flatnonzero(y <= memory.radius)
    has_pattern = x[active] <= memory.radius
    span = low - 0.5, high - 0.5
    return {
        "all": to_image(shade.astype(np.float32), span, span),
        "lit": jitter_points(x[active[~has_pattern]], y[active[~has_pattern]]),
        "holding": jitter_points(x[active[has_pattern]], y[active[has_pattern]]),
        "rims": {"x": [memory.radius + 0.5], "y": [memory.radius + 0.5]},
    }


def build_weight_table(contents: Contents, cue: Bits, reading: ReadResult) -> Table:
    """Return log₁₀ of each pattern's fraction of the active locations, against cue distance."""
    pairs = np.unique(contents.stored_patterns.compute_distances(cue) + 1j * reading.weights)
    fractions = pairs.imag / max(0 if reading.activated is None else len(reading.activated), 1)
    return {"x": pairs.real, "y": np.log10(np.maximum(fractions, 10**MIN_LOG_WEIGHT))}


@lru_cache(maxsize=128)  # covers every slider value, and is shared by all sessions
def build_weight_curves(radius: int) -> dict[str, Table]:
    """Return log₁₀ of the exact and softmax weights, relative to I(0)."""
    _, log_ratios = compute_overlaps(MEMORY_BITS, radius)
    fit, t = get_beta_fit(MEMORY_BITS, radius), np.arange(0, MEMORY_BITS + 1, 4)
    return {
        "exact_weights": {"x": t, "y": np.maximum(log_ratios[t], 3 * MIN_LOG_WEIGHT)},
        "softmax_weights": {"x": t, "y": (fit.predict_log_count(t) - fit.log_counts[0]) / LN10},
    }
