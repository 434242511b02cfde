"""Sparse distributed memory. An address has n bits, each 0 or 1, and a ball has the radius d."""

import itertools
from math import comb

import numpy as np
from numpy.typing import NDArray


def cube(n: int) -> NDArray:
    """List all points of {0, 1}ⁿ, one per row.

    Parameters
    ----------
    n : int

    Returns
    -------
    ndarray, shape (2ⁿ, n)
    """
    return np.array(list(itertools.product((0, 1), repeat=n)))


def hamming_distances(points: NDArray, centre: NDArray) -> NDArray:
    """Compute Σ_k [point_k ≠ centre_k], the number of differing bits, for each row.

    Parameters
    ----------
    points : ndarray, shape (m, n)
    centre : ndarray, shape (n,)

    Returns
    -------
    ndarray, shape (m,)
    """
    return (points != centre).sum(axis=1)


def distances_to_centres(n: int, t: int) -> tuple[NDArray, NDArray]:
    """Compute every point's distance to two centres: 0…0, and the point with t leading 1s.

    Parameters
    ----------
    n, t : int

    Returns
    -------
    first, second : ndarray, shape (2ⁿ,)
    """
    points = cube(n)
    return hamming_distances(points, np.zeros(n)), hamming_distances(points, np.arange(n) < t)


def intersection_by_counting(n: int, d: int, t: int) -> int:
    """Compute I(t) by counting the points within d bits of both of two centres t bits apart.

    Parameters
    ----------
    n, d, t : int

    Returns
    -------
    int
    """
    first, second = distances_to_centres(n, t)
    return int(((first <= d) & (second <= d)).sum())


def intersection_by_double_sum(n: int, d: int, t: int) -> int:
    """Compute I(t) = Σ C(t, a) C(n − t, b), over all a and b with a + b ≤ d and t − a + b ≤ d.

    From the first centre, flip a of the t bits in which the centres differ, and b of the others.

    Parameters
    ----------
    n, d, t : int

    Returns
    -------
    int
    """
    differing_counts = [comb(t, a) for a in range(t + 1)]
    agreeing_counts = [comb(n - t, b) for b in range(n - t + 1)]
    return sum(
        differing_counts[a] * agreeing_counts[b]
        for a in range(t + 1)
        for b in range(n - t + 1)
        if a + b <= d and t - a + b <= d
    )


class CounterMemory:
    """Kanerva's original formulation, with a row of counters at each hard location.

    Parameters
    ----------
    locations : ndarray, shape (r, n)
    radius, pointer_length : int
    """

    def __init__(self, locations: NDArray, radius: int, pointer_length: int) -> None:
        self.locations, self.radius = locations, radius
        self.counters = np.zeros((len(locations), pointer_length), dtype=int)

    def activated(self, address: NDArray) -> NDArray:
        """Return the indices of the locations within `radius` bits of `address`."""
        return np.flatnonzero(hamming_distances(self.locations, address) <= self.radius)

    def write(self, address: NDArray, pointer: NDArray) -> None:
        """Add `pointer`, with its 0s as −1, to the counters that `address` activates."""
        self.counters[self.activated(address)] += np.where(pointer, 1, -1)

    def sums(self, address: NDArray) -> NDArray:
        """Sum the counters that `address` activates. A read gives 1 where the sum is positive."""
        return self.counters[self.activated(address)].sum(axis=0)


def hopfield_fields(patterns: NDArray, cue: NDArray) -> NDArray:
    """Compute Σ_μ x^μ (x^μ·ξ), with bits as ±1: Hebb's matrix, diagonal included, times the cue ξ.

    Parameters
    ----------
    patterns : ndarray, shape (m, n)
    cue : ndarray, shape (n,)

    Returns
    -------
    ndarray, shape (n,)
    """
    weights = sum(np.outer(spins, spins) for spins in np.where(patterns, 1, -1))
    return weights @ np.where(cue, 1, -1)
