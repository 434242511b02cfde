"""Bandwidth selection by leave-one-out error, and the bias–variance decomposition."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._numerics.solvers import minimize_scalar
from .._runtime.results import create_dataframe
from .._runtime.threads import map_in_threads
from ..checks import Floats
from ..errors import UserInputError
from .smoother import KernelSmoother

_TRIALS_PER_DECADE = 6
_MAX_TRIALS = 80
_MAX_SINGLE_THREAD_POINTS = 5000  # above this, a second thread is faster


@dataclass(frozen=True)
class BandwidthChoice:
    """The result of a bandwidth search.

    Attributes
    ----------
    bandwidth, error : float
        Optimal bandwidth and its leave-one-out error.
    bandwidths, errors : ndarray, shape (trials,)
        Bandwidths of the search grid and their leave-one-out errors.
    """

    bandwidth: float
    error: float
    bandwidths: Floats
    errors: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each bandwidth of the search grid.

        Returns
        -------
        pandas.DataFrame
            Columns bandwidth and error, which is the leave-one-out error.
        """
        return create_dataframe(bandwidth=self.bandwidths, error=self.errors)


@dataclass(frozen=True)
class BiasVariance:
    """Squared bias and variance at each bandwidth, averaged over the queries.

    Attributes
    ----------
    bias_squared, variance : ndarray, shape (bandwidths,)
        Exact values.
    sampled_bias_squared, sampled_variance : ndarray, shape (bandwidths,)
        Estimates from resampled noise.
    bandwidths : ndarray, shape (bandwidths,)
        The bandwidths.
    """

    bias_squared: Floats
    variance: Floats
    sampled_bias_squared: Floats
    sampled_variance: Floats
    bandwidths: Floats

    @property
    def error(self) -> Floats:
        """The expected squared error relative to the true curve: `bias_squared + variance`."""
        return self.bias_squared + self.variance

    def to_dataframe(self) -> Any:
        """Return a row for each bandwidth.

        Returns
        -------
        pandas.DataFrame
            Columns bandwidth, bias_squared, variance, error (their sum), sampled_bias_squared and
            sampled_variance.
        """
        return create_dataframe(
            bandwidth=self.bandwidths,
            bias_squared=self.bias_squared,
            variance=self.variance,
            error=self.error,
            sampled_bias_squared=self.sampled_bias_squared,
            sampled_variance=self.sampled_variance,
        )


def leave_one_out_error(smoother: KernelSmoother, bandwidth: float) -> float:
    """Compute the mean squared error of predicting each y from the other points.

    A point with no neighbour in a compact kernel's support is predicted by the mean of all the
    others, because omitting it would favour bandwidths with an empty support.

    Parameters
    ----------
    smoother : KernelSmoother
        Smoother with at least two points.
    bandwidth : float
        Bandwidth h > 0, in units of x.

    Returns
    -------
    float
        Mean squared error.
    """
    y = smoother.y
    residuals = y - smoother.leave_one_out(bandwidth)
    is_isolated = np.isnan(residuals)
    if is_isolated.any():
        residuals[is_isolated] = (y[is_isolated] - y.mean()) * len(y) / (len(y) - 1)
    return float(np.mean(residuals**2))


def search_bandwidth(smoother: KernelSmoother) -> Iterator[float | BandwidthChoice]:
    """Run the search of `best_bandwidth` incrementally.

    Parameters
    ----------
    smoother : KernelSmoother
        Smoother with at least three points and two distinct x.

    Yields
    ------
    float or BandwidthChoice
        The progress as a fraction after each batch of trials, and finally the result.
    """
    if len(smoother.x) < 3 or smoother.span == 0:
        raise UserInputError("x must hold three points or more, not all with the same value")
    # The error can have several local minima, so scan from below the spacing of x to beyond its
    # range.
    low, high = float(np.median(np.diff(np.unique(smoother.x)))) / 4, 4 * smoother.span
    trial_count = min(math.ceil(_TRIALS_PER_DECADE * math.log10(high / low)) + 1, _MAX_TRIALS)
    bandwidths, errors = np.geomspace(low, high, trial_count), np.empty(trial_count)
    objective, thread_count = (
        partial(leave_one_out_error, smoother),
        1 + (len(smoother.x) > _MAX_SINGLE_THREAD_POINTS),
    )
    for batch in np.array_split(np.arange(trial_count), math.ceil(trial_count / 8)):
        errors[batch] = map_in_threads(objective, bandwidths[batch].tolist(), thread_count)
        yield 0.8 * int(batch[-1] + 1) / trial_count
    best_index = trial_count - 1 - int(errors[::-1].argmin())  # ties go to the largest bandwidth
    left, right = np.log(bandwidths[[max(best_index - 1, 0), min(best_index + 1, trial_count - 1)]])
    log_h, min_error = minimize_scalar(
        lambda log_h: objective(math.exp(log_h)), left, right, tolerance=1e-3
    )
    h, error = (
        (math.exp(log_h), min_error)
        if min_error < errors[best_index]
        else (bandwidths[best_index], errors[best_index])
    )
    yield BandwidthChoice(float(h), float(error), bandwidths, errors)


def best_bandwidth(smoother: KernelSmoother) -> BandwidthChoice:
    """Find the bandwidth with the least leave-one-out error.

    A logarithmic grid is searched from a quarter of the median spacing of x to four times its
    range, and the best grid point is refined.

    Parameters
    ----------
    smoother : KernelSmoother
        Smoother with at least three points and two distinct x.

    Returns
    -------
    BandwidthChoice
        The optimum, and the errors on the grid.

    Examples
    --------
    >>> from gibbslab.core import KernelSmoother, best_bandwidth, noisy_points
    >>> smoother = KernelSmoother(*noisy_points("wave", 100, noise=0.3))
    >>> round(best_bandwidth(smoother).bandwidth, 3)
    0.035
    """
    *_, choice = search_bandwidth(smoother)
    assert isinstance(choice, BandwidthChoice)
    return choice


def bias_variance(
    smoother: KernelSmoother,
    truth: Callable[[Floats], Floats],
    noise: float,
    query: ArrayLike,
    bandwidths: ArrayLike,
    resamples: int = 200,
    seed: int = 0,
) -> BiasVariance:
    """Decompose the error of fitting y = truth(x) + noise·N(0, 1) into squared bias and variance.

    A fit is w·y, so its bias is w·truth(x) − truth(q) and its variance is noise²·Σ w². Both are
    also estimated from resampled noise.

    Parameters
    ----------
    smoother : KernelSmoother
        Supplies x, the kernel and the estimator. Its y is not used.
    truth : callable
        Vectorised true curve.
    noise : float
        Standard deviation of the noise, at least 0.
    query : array_like, shape (k,)
        Positions q over which to average.
    bandwidths : array_like, shape (b,)
        Finite, positive bandwidths.
    resamples : int, default 200
        Number of noise samples, at least 2.
    seed : int, default 0
        Non-negative random seed.

    Returns
    -------
    BiasVariance
        One value per bandwidth, which is NaN if any query has no point in the kernel's support.
    """
    noise = checks.validate_number("noise", noise, 0)
    queries, h_values = (
        checks.validate_floats("query", query, 1),
        checks.validate_floats("bandwidths", bandwidths, 1),
    )
    shape = len(smoother.x), checks.validate_integer("resamples", resamples, 2)
    noise_samples = noise * np.random.default_rng(
        checks.validate_integer("seed", seed, 0)
    ).standard_normal(shape)
    true_y, true_fits = truth(smoother.x), truth(queries)
    components = np.full((4, len(h_values)), np.nan)
    for i, h in enumerate(h_values):
        weights = smoother.weights(queries, h)  # (queries, points)
        if weights.any(axis=1).all():
            bias = weights @ true_y - true_fits
            errors = bias[:, None] + multiply_matrices(
                weights, noise_samples
            )  # (queries, resamples)
            sampled_variance = np.mean(errors.var(axis=1, ddof=1))
            components[:, i] = (
                np.mean(bias**2),
                noise**2 * np.mean((weights**2).sum(axis=1)),
                np.mean(errors.mean(axis=1) ** 2) - sampled_variance / resamples,  # unbiased
                sampled_variance,
            )
    return BiasVariance(components[0], components[1], components[2], components[3], h_values)
