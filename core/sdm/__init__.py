"""Sparse distributed memory: intersections of Hamming balls, and their softmax approximation."""

from .addresses import PictureAddresses
from .critical import critical_distance, mean_new_distance
from .fit import BetaFit, find_radius_for_beta, fit_beta, fit_beta_by_radius
from .geometry import build_hypercube, compute_distance_plane
from .intersection import (
    compute_ball_fractions,
    compute_log_intersection,
    compute_shell_counts,
    hamming_to_cosine,
    intersection_curve,
)
from .keeler import keeler_read
from .locations import HardLocations
from .memory import SparseDistributedMemory
from .reads import StoredPatterns, read_repeatedly
from .theory import BestRadii, best_radii, estimate_new_distance, find_signal_to_noise_radius

__all__ = [
    "BestRadii",
    "BetaFit",
    "HardLocations",
    "PictureAddresses",
    "SparseDistributedMemory",
    "StoredPatterns",
    "best_radii",
    "build_hypercube",
    "compute_ball_fractions",
    "compute_distance_plane",
    "compute_log_intersection",
    "compute_shell_counts",
    "critical_distance",
    "estimate_new_distance",
    "find_radius_for_beta",
    "find_signal_to_noise_radius",
    "fit_beta",
    "fit_beta_by_radius",
    "hamming_to_cosine",
    "intersection_curve",
    "keeler_read",
    "mean_new_distance",
    "read_repeatedly",
]


def warm_up() -> None:
    """Compile the scan and vote kernels, and load the modules that the estimates import."""
    best_radii(4, 4, 1)
    memory = SparseDistributedMemory(2, 1, 2)
    memory.write([0, 1], [0, 1])
    memory.read([0, 1])
    memory.locations.compute_distances([[0, 1]])
