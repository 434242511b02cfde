"""Hopfield networks, from Hebb's rule to attention."""

import numpy as np

from .capacity import hebb_overlaps, measure_capacity
from .classical import LEARNING_RULES, ClassicalHopfield
from .correlated import correlated_limit, correlated_signal_and_noise
from .dense import DenseHopfield
from .diffusion import DiffusionPath, IdealDenoiser
from .images import median_spins, read_image
from .landscape import FixedPoints, plane_basins, plane_fixed_points, plane_of_query
from .load_scan import LoadScan, scan_loads
from .modern import ModernHopfield, ModernRecall, unit_directions
from .outcomes import RecallOutcome, modern_outcome, spin_outcome
from .spins import FlipTrace, SpinRecall
from .theory import (
    critical_state,
    exponential_capacity_rate,
    glass_temperature,
    ground_state_load,
    hopfield_phase,
    mixture_temperature,
    polynomial_capacity,
    predict_load_limit,
    retrieval_overlap,
)

__all__ = [
    "ClassicalHopfield",
    "DenseHopfield",
    "DiffusionPath",
    "FixedPoints",
    "FlipTrace",
    "IdealDenoiser",
    "LoadScan",
    "ModernHopfield",
    "ModernRecall",
    "RecallOutcome",
    "SpinRecall",
    "correlated_limit",
    "correlated_signal_and_noise",
    "critical_state",
    "exponential_capacity_rate",
    "glass_temperature",
    "ground_state_load",
    "hebb_overlaps",
    "hopfield_phase",
    "measure_capacity",
    "median_spins",
    "mixture_temperature",
    "modern_outcome",
    "plane_basins",
    "plane_fixed_points",
    "plane_of_query",
    "polynomial_capacity",
    "predict_load_limit",
    "read_image",
    "retrieval_overlap",
    "scan_loads",
    "spin_outcome",
    "unit_directions",
]


def warm_up() -> None:
    """Compile the numba kernels of this package."""
    patterns = np.array([[1, -1, 1], [1, 1, -1]])
    for rule in LEARNING_RULES:
        network = ClassicalHopfield(patterns, rule)
        network.fields(network.recall(patterns[0]).state)
    DenseHopfield(patterns).recall(patterns[0])
    hebb_overlaps(4, 2)
