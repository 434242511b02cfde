"""Kanerva's estimate of the signal and noise of a read, and the optimal radii that follow.

With r random locations, a cue t bits from its pattern shares s = r·I(t)/2ⁿ locations with it.
Each of the other m − 1 patterns is assumed to be random and n/2 bits away, sharing o locations.
Counts are Poisson, so a bit's sum has mean s and variance s + (m − 1)(o + o²), and is assumed to be
normal. The three optimal radii follow Bricken and Pehlevan (2021).
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from .. import checks
from .._numerics.solvers import normal_cdf, normal_quantile
from .._runtime.results import create_dataframe
from ..checks import Floats
from .intersection import (
    MAX_TABLE_BITS,
    compute_ball_fractions,
    compute_intersection_ratios,
    compute_log_intersection,
)

MAX_COUNT = 1e40
RECALL_PROBABILITY = 0.99  # of recalling all n bits, at capacity


@dataclass(frozen=True)
class BestRadii:
    """The optimal radius by three criteria, and each criterion at every radius 0 ≤ d < n/2.

    Attributes
    ----------
    signal_to_noise, capacity, critical_distance : int
        Optimal radius in bits for each criterion.
    signal_to_noise_curve : ndarray
        Signal-to-noise ratio of a noiseless cue, indexed by radius.
    capacity_curve : ndarray
        Number of patterns at which a noiseless cue returns all n bits with probability 0.99.
    critical_distance_curve : ndarray
        Smallest distance in bits that a read is not expected to reduce.
    """

    signal_to_noise: int
    capacity: int
    critical_distance: int
    signal_to_noise_curve: Floats
    capacity_curve: Floats
    critical_distance_curve: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each radius.

        Returns
        -------
        pandas.DataFrame
            Columns radius, signal_to_noise, capacity and critical_distance, from the three curves.
        """
        return create_dataframe(
            radius=np.arange(len(self.capacity_curve)),
            signal_to_noise=self.signal_to_noise_curve,
            capacity=self.capacity_curve,
            critical_distance=self.critical_distance_curve,
        )


def find_signal_to_noise_radius(n: int, locations: float, patterns: int) -> int:
    """Find the radius that maximises the signal-to-noise ratio of a noiseless cue.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    locations : float
        Number of hard locations r, from 1 to 10⁴⁰.
    patterns : int
        Number of stored patterns m, from 1 to 10⁴⁰.

    Returns
    -------
    int
        The smallest radius whose ball contains a fraction (2mr)^(−1/3) of the cube.
    """
    r, m = _validate_counts(locations, patterns)
    return _find_radius_for_fraction(n, (2 * m * r) ** (-1 / 3))


def best_radii(n: int, locations: float, patterns: int) -> BestRadii:
    """Estimate the optimal radii for signal-to-noise ratio, capacity and critical distance.

    Parameters
    ----------
    n : int
        Address length in bits, from 2 to 4,096.
    locations : float
        Number of hard locations r, from 1 to 10⁴⁰.
    patterns : int
        Number of stored patterns m, from 1 to 10⁴⁰.

    Returns
    -------
    BestRadii
        The three radii and the curves of their criteria.

    Examples
    --------
    >>> from gibbslab.core import best_radii
    >>> radii = best_radii(64, locations=2**64, patterns=1024)
    >>> radii.signal_to_noise, radii.capacity, radii.critical_distance
    (11, 5, 15)
    """
    n = checks.validate_integer("n", n, 2, MAX_TABLE_BITS)
    r, m = _validate_counts(locations, patterns)
    ratios = compute_intersection_ratios(n)
    p = compute_ball_fractions(n)[: len(ratios)]
    signal, crosstalk = p * r, p**2 * r  # shared locations: noiseless cue, unrelated pattern

    z = NormalDist().inv_cdf(RECALL_PROBABILITY ** (1 / n))  # the z-score required per bit
    variance_margin = np.maximum((signal / z) ** 2 - signal, 0)
    capacity = np.divide(
        variance_margin, crosstalk + crosstalk**2, out=np.zeros(len(p)), where=variance_margin > 0
    )

    critical_distances = _compute_critical_distances(n, signal[:, None] * ratios, m)
    return BestRadii(
        signal_to_noise=find_signal_to_noise_radius(n, r, m),
        capacity=_find_radius_for_fraction(n, _solve_capacity_fraction(r, z)),
        critical_distance=int(critical_distances.argmax()),
        signal_to_noise_curve=_compute_snr(signal, crosstalk, m),
        capacity_curve=capacity,
        critical_distance_curve=critical_distances,
    )


def estimate_new_distance(n: int, radius: int, locations: float, patterns: int) -> Floats:
    """Estimate a cue's distance from its pattern after one read, for each initial distance.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    radius : int
        Read and write radius in bits, from 0 to n.
    locations : float
        Number of hard locations r, from 1 to 10⁴⁰.
    patterns : int
        Number of stored patterns m, from 1 to 10⁴⁰.

    Returns
    -------
    ndarray, shape (n + 1,)
        Expected distance in bits, for the initial distances t = 0…n.
    """
    r, m = _validate_counts(locations, patterns)
    signal = r * np.exp(compute_log_intersection(n, radius) - n * np.log(2))
    return n * normal_cdf(-_compute_snr(signal, signal[n // 2], m))


def _validate_counts(locations: float, patterns: int) -> tuple[float, int]:
    r = checks.validate_number("locations", locations, 1, MAX_COUNT)
    return r, checks.validate_integer("patterns", patterns, 1, MAX_COUNT)


def _find_radius_for_fraction(n: int, fraction: float) -> int:
    return int(np.searchsorted(compute_ball_fractions(n), min(fraction, 1)))


def _compute_snr(signal: Floats, crosstalk: Floats, m: int) -> Floats:
    noise = np.sqrt(signal + (m - 1) * (crosstalk + crosstalk**2))
    return np.divide(signal, noise, out=np.zeros(noise.shape), where=noise > 0)


def _solve_capacity_fraction(r: float, z: float) -> float:
    """Return the p that maximises (p²r²/z² − pr)/(p²r + p⁴r²): the root of 2r²p³ = z²(1 + 3rp²)."""
    p = 0.0
    for _ in range(100):  # near the root, each iteration scales the error by at most 2/3
        p = (z**2 * (1 + 3 * r * p**2) / (2 * r**2)) ** (1 / 3)
    return p


def _compute_critical_distances(n: int, signal: Floats, m: int) -> Floats:
    """Return, for each radius, the least distance t ≥ 1 that a read is not expected to reduce."""
    snr = _compute_snr(signal, signal[:, [(n // 2 + 1) // 2]], m)
    t = np.arange(1, (n + 1) // 2 + 1)
    is_closer = snr[:, (t + 1) // 2] > -normal_quantile(t / n)  # n·Φ(−snr) < t
    is_closer[:, -1] = False  # at n/2 a cue is uncorrelated with its pattern
    return t[is_closer.argmin(axis=1)].astype(float)
