"""Root finding, scalar minimisation, the normal distribution and two array filters.

These replace SciPy, which is too large to send to a browser; the tests compare against it.
Both solvers follow Brent, Algorithms for Minimization without Derivatives (1973).
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..errors import UserInputError

_GOLDEN_SECTION = (3 - math.sqrt(5)) / 2
_EPSILON = 2.2e-16


def find_root(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> float:
    """Return a root of `function`, whose signs at `low` and `high` must differ."""
    previous, best = low, high
    f_previous, f_best = function(previous), function(best)
    if not (f_previous <= 0 <= f_best or f_best <= 0 <= f_previous):
        raise UserInputError(f"the function must change sign between {low} and {high}")
    opposite, f_opposite = previous, f_previous  # `best` and `opposite` always bracket the root
    step = previous_step = best - previous
    while True:
        if abs(f_opposite) < abs(f_best):
            previous, best, opposite = best, opposite, best
            f_previous, f_best, f_opposite = f_best, f_opposite, f_best
        min_step, half_width = tolerance / 2 + 2 * _EPSILON * abs(best), (opposite - best) / 2
        if f_best == 0 or abs(half_width) < min_step:
            return best
        trial_step = math.inf
        if abs(previous_step) > min_step and abs(f_best) < abs(f_previous):
            slope = (f_previous - f_best) / (previous - best)
            if previous == opposite:  # secant step
                trial_step = -f_best / slope
            else:  # inverse quadratic interpolation
                opposite_slope = (f_opposite - f_best) / (opposite - best)
                if denominator := slope * opposite_slope * (f_opposite - f_previous):
                    trial_step = (
                        -f_best * (f_opposite * opposite_slope - f_previous * slope) / denominator
                    )
        is_accepted = 2 * abs(trial_step) < min(abs(previous_step), 3 * abs(half_width) - min_step)
        previous_step, step = (step, trial_step) if is_accepted else (half_width, half_width)
        previous, f_previous = best, f_best
        best += step if abs(step) > min_step else math.copysign(min_step, half_width)
        f_best = function(best)
        if (f_best < 0) != (f_previous < 0):
            opposite, f_opposite = previous, f_previous
            step = previous_step = best - previous


def minimize_scalar(
    function: Callable[[float], float], low: float, high: float, tolerance: float
) -> tuple[float, float]:
    """Return (x, function(x)) at a local minimum between `low` and `high`."""
    best = second = third = low + _GOLDEN_SECTION * (high - low)
    f_best = f_second = f_third = function(best)
    step = previous_step = 0.0
    while True:
        midpoint, min_step = (low + high) / 2, math.sqrt(_EPSILON) * abs(best) + tolerance / 3
        if abs(best - midpoint) <= 2 * min_step - (high - low) / 2:
            return best, f_best
        # The parabola through the three best points has its vertex at best + p/q.
        r, q = (best - second) * (f_best - f_third), (best - third) * (f_best - f_second)
        p, q = (best - third) * q - (best - second) * r, 2 * (q - r)
        p, q = -p if q > 0 else p, abs(q)
        is_converging = abs(previous_step) > min_step and abs(p) < abs(q * previous_step / 2)
        if is_converging and q * (low - best) < p < q * (high - best):
            previous_step, step = step, p / q
            if min(best + step - low, high - (best + step)) < 2 * min_step:
                step = math.copysign(min_step, midpoint - best)
        else:  # golden-section step into the larger subinterval
            previous_step = (low if best >= midpoint else high) - best
            step = _GOLDEN_SECTION * previous_step
        x = best + max(abs(step), min_step) * (1 if step >= 0 else -1)
        f = function(x)
        if f <= f_best:
            low, high = (best, high) if x >= best else (low, best)
            best, second, third = x, best, second
            f_best, f_second, f_third = f, f_best, f_second
        else:
            low, high = (x, high) if x < best else (low, x)
            if f <= f_second or second == best:
                second, third, f_second, f_third = x, second, f, f_second
            elif f <= f_third or third in (best, second):
                third, f_third = x, f


def erf(x: Floats) -> Floats:
    return _map_elements(math.erf, x)


def normal_cdf(z: Floats) -> Floats:
    """Return Φ(z). It uses erfc, which unlike 1 + erf keeps its precision in the lower tail."""
    return _map_elements(math.erfc, -z / math.sqrt(2)) / 2


def normal_quantile(p: Floats) -> Floats:
    """Return the z at which Φ(z) = p, for 0 < p < 1."""
    return _map_elements(NormalDist().inv_cdf, p)


def _map_elements(function: Callable[[float], float], x: Floats) -> Floats:
    return np.fromiter(map(function, x.ravel().tolist()), float, x.size).reshape(x.shape)


def apply_gaussian_blur(images: NDArray[np.bool_] | Floats, sigma: float) -> Floats:
    """Blur the last two axes with a Gaussian of standard deviation `sigma`, mirroring the edges."""
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(radius + 1) / sigma) ** 2)
    weights /= 2 * weights.sum() - weights[0]
    result = np.array(images, float)
    for image in result.reshape(-1, *result.shape[-2:]):  # one image fits in the CPU cache
        for view in (image, image.T):
            n = len(view)
            padded = view[np.pad(np.arange(n), radius, "symmetric")]
            total = weights[0] * padded[radius : radius + n]
            for k in range(radius, 0, -1):
                total += weights[k] * (padded[radius - k :][:n] + padded[radius + k :][:n])
            view[:] = total
    return result


def fill_from_nearest(grid: Floats) -> Floats:
    """Replace each NaN with the nearest other value. Ties go to the leftmost, then the top cell."""
    is_missing = np.isnan(grid)
    rows, columns = (np.arange(length) for length in grid.shape)
    # Squared distance is separable: minimise within each column, then across columns.
    # row_distances has the axes (target row, source row, column).
    row_distances = np.where(is_missing, np.inf, (rows[:, None, None] - rows[:, None]) ** 2)
    nearest_column = (
        row_distances.min(axis=1)[:, None] + (columns[:, None] - columns) ** 2
    ).argmin(axis=2)
    return grid[row_distances.argmin(axis=1)[rows[:, None], nearest_column], nearest_column]
