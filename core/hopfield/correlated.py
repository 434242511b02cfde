"""Correlated memories, and an estimate of their capacity under Hebb's rule.

Each is a noisy copy of one prototype, with which it has overlap √c, so any two have overlap c.
Consider a neuron at which a memory differs from the prototype. The memory contributes 1 to the
aligned field x_i h_i, and each other memory contributes −c·√c on average:

    signal = 1 − M c^(3/2),    noise² = M [c²(1 − c) + (1 − c²)/N]

These hold at the start of a recall. They ignore the propagation of errors between neurons.
"""

import math

import numpy as np

from .. import checks
from .spins import Spins
from .theory import critical_state


def sample_noisy_copies(
    prototype: Spins, count: int, overlap: float, rng: np.random.Generator
) -> Spins:
    """Sample `count` rows, each `prototype` with random flips and the given mean `overlap`."""
    is_flipped = rng.random((count, len(prototype)), np.float32) < (1 - overlap) / 2
    return (1 - 2 * is_flipped.view(np.int8)) * prototype


def correlated_signal_and_noise(size: int, others: int, correlation: float) -> tuple[float, float]:
    """Compute the signal and noise at a neuron where a memory differs from the prototype.

    Parameters
    ----------
    size : int
        Number of neurons N, at least 2.
    others : int
        Number of other stored memories, at least 0.
    correlation : float
        Mean overlap c of two memories, from 0 to 1.

    Returns
    -------
    signal, noise : float
        Mean and standard deviation of the aligned field x_i h_i under Hebb's rule.
    """
    others = checks.validate_integer("others", others, 0)
    mean, variance = _compute_crosstalk_moments(size, correlation)
    return 1 - others * mean, math.sqrt(others * variance)


def correlated_limit(size: int, correlation: float) -> float:
    """Estimate the critical load of correlated memories under Hebb's rule.

    This is the load at which signal/noise falls to 1/√α_c, its value where uncorrelated memories
    are lost, so it equals α_c at c = 0. For c > 0, M stays below c^(−3/2) at any `size`.

    Parameters
    ----------
    size : int
        Number of neurons N, at least 2.
    correlation : float
        Mean overlap c of two memories, from 0 to 1.

    Returns
    -------
    float
        Load M/N.
    """
    mean, variance = _compute_crosstalk_moments(size, correlation)
    alpha_c = critical_state().load
    # The smaller root M of α_c (1 − M·mean)² = M·variance, in a form that allows mean = 0.
    root = math.sqrt(variance**2 + 4 * alpha_c * mean * variance)
    return 2 * alpha_c / (variance + 2 * alpha_c * mean + root) / size


def _compute_crosstalk_moments(size: int, correlation: float) -> tuple[float, float]:
    """Return the mean and variance of one other memory's crosstalk towards the prototype."""
    size, c = (
        checks.validate_integer("size", size, 2),
        checks.validate_number("correlation", correlation, 0, 1),
    )
    return c**1.5, c**2 * (1 - c) + (1 - c**2) / size
