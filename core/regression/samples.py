"""Test curves on 0 ≤ x ≤ 1, and noisy samples of them."""

from collections.abc import Callable

import numpy as np

from .. import checks
from ..checks import Floats

TRUE_CURVES: dict[str, Callable[[Floats], Floats]] = {
    "wave": lambda x: np.sin(3 * np.pi * x),
    "step": lambda x: np.where(x < 0.5, -0.8, 0.8),
    "bump": lambda x: 2 * np.exp(-(((x - 0.5) / 0.07) ** 2) / 2) - 0.8,
    "chirp": lambda x: np.sin(9 * np.pi * x**2),
    "line": lambda x: 2 * x - 1,
}
"""The noise-free functions of x that samples are drawn from, by name."""


def noisy_points(curve: str, count: int, noise: float, seed: int = 0) -> tuple[Floats, Floats]:
    """Sample x uniformly from 0 to 1, and y = curve(x) + noise·N(0, 1).

    Parameters
    ----------
    curve : {"wave", "step", "bump", "chirp", "line"}
        Key of `TRUE_CURVES`.
    count : int
        Number of points, at least 1. With the same seed, a larger count keeps the earlier points.
    noise : float
        Standard deviation of the noise, at least 0.
    seed : int, default 0
        Non-negative random seed.

    Returns
    -------
    x, y : ndarray, shape (count,)
        Unsorted points.
    """
    true_curve = TRUE_CURVES[checks.validate_choice("curve", curve, TRUE_CURVES)]
    count, noise = (
        checks.validate_integer("count", count, 1),
        checks.validate_number("noise", noise, 0),
    )
    x_rng, noise_rng = np.random.default_rng(checks.validate_integer("seed", seed, 0)).spawn(2)
    x = x_rng.random(count)
    return x, true_curve(x) + noise * noise_rng.standard_normal(count)
