"""Standard errors of averages over correlated sweeps.

Reference implementation: `reference.lattice.autocorrelation_time`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats

WINDOW_FACTOR = 6  # sum lags up to this many τ (Madras and Sokal); later ones are noise


class Estimate(NamedTuple):
    """Estimates with their standard errors.

    Attributes
    ----------
    value, error : ndarray
        The estimates, and one standard error of each.
    """

    value: Floats
    error: Floats


def autocorrelation_time(series: ArrayLike) -> float:
    """Estimate the integrated autocorrelation time τ = ½ + Σ_t C(t)/C(0).

    Parameters
    ----------
    series : array_like, shape (n,)
        Consecutive samples.

    Returns
    -------
    float
        τ in steps, at least ½. The n samples are equivalent to n/2τ independent ones.
    """
    values = checks.validate_floats("series", series, 1)
    if values.min() == values.max():
        return 0.5
    n = len(values)
    fft_size = 2 << n.bit_length()
    power = np.abs(np.fft.rfft(values - values.mean(), fft_size)) ** 2
    covariance = np.fft.irfft(power)[:n]
    tau = np.maximum.accumulate(np.cumsum(covariance / covariance[0]) - 0.5)
    is_past_window = np.arange(n) >= WINDOW_FACTOR * tau
    return float(tau[np.argmax(is_past_window) if is_past_window.any() else -1])


def standard_error(series: ArrayLike) -> float:
    """Estimate the standard error of the mean of a correlated series.

    Parameters
    ----------
    series : array_like, shape (n,)
        Consecutive samples.

    Returns
    -------
    float
        √(2τ·variance/n), where τ is the `autocorrelation_time`.
    """
    values = checks.validate_floats("series", series, 1)
    return float(np.sqrt(2 * autocorrelation_time(values) * values.var() / len(values)))
