"""Kernel regression: attention's weighted mean, with distance as the score."""

from .bandwidth import (
    BandwidthChoice,
    BiasVariance,
    best_bandwidth,
    bias_variance,
    leave_one_out_error,
    search_bandwidth,
)
from .samples import TRUE_CURVES, noisy_points
from .smoother import ESTIMATORS, KERNELS, KernelSmoother, local_linear, nadaraya_watson
from .vectors import WeightComparison, make_circle_keys, mean_shift, regression_and_attention

__all__ = [
    "ESTIMATORS",
    "KERNELS",
    "TRUE_CURVES",
    "BandwidthChoice",
    "BiasVariance",
    "KernelSmoother",
    "WeightComparison",
    "best_bandwidth",
    "bias_variance",
    "leave_one_out_error",
    "local_linear",
    "make_circle_keys",
    "mean_shift",
    "nadaraya_watson",
    "noisy_points",
    "regression_and_attention",
    "search_bandwidth",
]


def warm_up() -> None:
    """Compile the numba kernels and load the optimiser."""
    best_bandwidth(KernelSmoother([0.0, 1.0, 2.0], [0.0, 1.0, 0.0]))
