"""Classification of the final state of a recall."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..errors import UserInputError
from ..gibbs import keys_needed
from .modern import ModernHopfield
from .spins import validate_spins

_MIN_MATCH_OVERLAP = 0.9  # 19 of 20 neurons agree
_MAX_MELTED_OVERLAP = 0.1
_MAX_MIXTURE_SIZE = 9


@dataclass(frozen=True)
class RecallOutcome:
    """The classification of the final state of a recall.

    Attributes
    ----------
    kind : str
        "memory", "negative", "mixture", "glassy" or "melted" from `spin_outcome`, or "memory",
        "cluster" or "average" from `modern_outcome`.
    memories : tuple of int
        Indices of the memories that compose the state, strongest first.
    """

    kind: str
    memories: tuple[int, ...]


def spin_outcome(patterns: ArrayLike, states: ArrayLike) -> RecallOutcome:
    """Classify the final state of a network of ±1 neurons.

    Parameters
    ----------
    patterns : array_like, shape (M, N)
        Stored memories, with entries ±1.
    states : array_like, shape (N,) or (K, N)
        One state or, at a finite temperature, several in time order. The majority of each
        neuron's spins is classified.

    Returns
    -------
    RecallOutcome
        "melted" if the first and last states have an absolute overlap below 0.1. Otherwise a
        "memory", its "negative", a "mixture" of 2 to 9 memories, or else "glassy". A match
        requires an overlap of 0.9.

    Examples
    --------
    >>> from gibbslab.core import spin_outcome
    >>> spin_outcome([[1, 1, -1, -1], [1, -1, 1, -1]], [-1, 1, -1, 1])
    RecallOutcome(kind='negative', memories=(1,))
    """
    memories = validate_spins("patterns", patterns, 2)
    size = memories.shape[1]
    trajectory = validate_spins("states", np.atleast_2d(states), 2, size)
    if abs(np.mean(trajectory[0] * trajectory[-1])) < _MAX_MELTED_OVERLAP:
        return RecallOutcome("melted", ())
    state = np.sign(trajectory.sum(axis=0) + 0.5 * trajectory[-1]).astype(np.int8)
    overlaps = np.einsum("mi,i->m", memories, state, dtype=np.int32) / size
    # If a memory and its negative are both stored, the positive overlap sorts first.
    top_indices = np.lexsort((-overlaps, -np.abs(overlaps)))[:_MAX_MIXTURE_SIZE].tolist()
    if abs(overlaps[top_indices[0]]) >= _MIN_MATCH_OVERLAP:
        return RecallOutcome(
            "memory" if overlaps[top_indices[0]] > 0 else "negative", (top_indices[0],)
        )

    components = memories[top_indices] * np.sign(overlaps[top_indices])[:, None]
    gram, dots = components @ components.T, components @ state
    for count in range(3, len(top_indices) + 1):
        mixture = np.linalg.lstsq(gram[:count, :count], dots[:count])[0] @ components[:count]
        if np.mean(np.sign(mixture) * state) >= _MIN_MATCH_OVERLAP:
            return RecallOutcome("mixture", tuple(top_indices[:count]))
    pair_sum = components[:2].sum(axis=0)  # non-zero only where the two memories agree
    if len(top_indices) > 1 and pair_sum @ state > _MIN_MATCH_OVERLAP * np.abs(pair_sum).sum():
        return RecallOutcome("mixture", tuple(top_indices[:2]))
    return RecallOutcome("glassy", ())


def modern_outcome(network: ModernHopfield, weights: ArrayLike) -> RecallOutcome:
    """Classify a fixed point of a modern Hopfield network.

    Parameters
    ----------
    network : ModernHopfield
        Network with M memories.
    weights : array_like, shape (M,)
        Weights at the fixed point, which sum to 1.

    Returns
    -------
    RecallOutcome
        The fewest memories that hold 90% of `weights`, as one "memory", a metastable "cluster" or
        the global "average". The average requires more than half of the distinct memories, and
        that recall from the memory with the least weight reaches the same fixed point.
    """
    p = checks.validate_floats("weights", weights, 1)
    if len(p) != len(network.patterns):
        raise UserInputError(f"weights must have {len(network.patterns)} entries, not {len(p)}")
    merged_weights = np.bincount(network.original_indices, p)
    top_indices = np.argsort(-merged_weights, kind="stable")[: keys_needed(merged_weights)]
    regime = classify_regime(
        len(top_indices), int(network.is_distinct.sum()), is_global_attractor=True
    )
    if regime == "average":
        probe_weights = network.recall(network.patterns[p.argmin()], tolerance=1e-5).weights
        regime = regime if np.abs(probe_weights - p).sum() < 0.2 else "cluster"
    return RecallOutcome(regime, tuple(top_indices.tolist()))


def classify_regime(dominant_count: int, memory_count: int, is_global_attractor: bool) -> str:
    """Classify a fixed point whose weight lies on `dominant_count` of `memory_count` memories."""
    if dominant_count == 1:
        return "memory"
    return "average" if is_global_attractor and dominant_count > memory_count / 2 else "cluster"
