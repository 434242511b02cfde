"""The number I(t) of points of {0, 1}ⁿ in two Hamming balls of radius d, centred t bits apart.

I(0) is the volume of one ball. Moving a centre from 2k to 2k + 1 bits away removes the
C(2k, k)·C(n − 2k − 1, d − k) points that were on the boundary of both balls, and the next move
removes none, so I(t) is a step function that takes O(n) terms to compute.

Reference implementation: `reference.sdm.intersection_by_counting`.
"""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats

MAX_BITS = 20_000
MAX_TABLE_BITS = 4096


def compute_shell_counts(n: int) -> list[int]:
    """Count the points at exactly k bits from a centre, for k = 0…n.

    Parameters
    ----------
    n : int
        Address length in bits, from 0 to 20,000.

    Returns
    -------
    list of int
        The n + 1 binomial coefficients C(n, k).
    """
    n = checks.validate_integer("n", n, 0, MAX_BITS)
    return list(accumulate(range(n), lambda count, k: count * (n - k) // (k + 1), initial=1))


def intersection_curve(n: int, radius: int) -> list[int]:
    """Count the points in two Hamming balls whose centres are t = 0…n bits apart.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    radius : int
        Radius of both balls in bits, from 0 to n.

    Returns
    -------
    list of int
        The n + 1 exact counts I(t), which are 0 beyond t = 2·radius.

    Examples
    --------
    >>> from gibbslab.core import intersection_curve
    >>> intersection_curve(6, 2)
    [22, 12, 12, 6, 6, 0, 0]
    """
    n = checks.validate_integer("n", n, 1, MAX_BITS)
    d = checks.validate_integer("radius", radius, 0, n)
    intersection = sum(compute_shell_counts(n)[: d + 1])
    curve = [intersection]
    loss = math.comb(n - 1, d)
    for k in range((n + 1) // 2):
        intersection -= loss
        curve += [intersection, intersection]
        if 2 * k + 2 < n:
            numerator, denominator = _compute_loss_ratio(n, d, k)
            loss = loss * numerator // denominator
    return curve[: n + 1]


def compute_log_counts(counts: list[int]) -> Floats:
    """Return ln of each of `counts`, or −∞ for 0. The counts overflow a float near n = 1024."""
    return np.array([math.log(count) if count else -math.inf for count in counts])


def compute_log_intersection(n: int, radius: int) -> Floats:
    """Compute the natural logarithm of `intersection_curve`.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    radius : int
        Radius of both balls in bits, from 0 to n.

    Returns
    -------
    ndarray, shape (n + 1,)
        ln I(t) for t = 0…n, which is −∞ beyond t = 2·radius.
    """
    return compute_log_counts(intersection_curve(n, radius))


def compute_ball_fractions(n: int) -> Floats:
    """Compute the fraction p of the cube that a Hamming ball contains, at every radius.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.

    Returns
    -------
    ndarray, shape (n + 1,)
        Fraction for each radius 0…n.
    """
    n = checks.validate_integer("n", n, 1, MAX_BITS)
    cube_size = 2**n
    return np.array([volume / cube_size for volume in accumulate(compute_shell_counts(n))])


def hamming_to_cosine(distance: ArrayLike, n: int) -> Floats:
    """Convert Hamming distances to cosines between the corresponding ±1 vectors.

    Parameters
    ----------
    distance : array_like
        Hamming distances t in bits.
    n : int
        Address length in bits, at least 1.

    Returns
    -------
    ndarray
        1 − 2t/n, in the shape of `distance`.
    """
    return 1 - 2 * checks.validate_floats("distance", distance) / checks.validate_integer("n", n, 1)


@lru_cache(maxsize=2)
def compute_intersection_ratios(n: int) -> Floats:
    """Compute I(2k)/I(0) as floats, for every radius d < n/2 (rows) and step k ≤ d + 1 (columns).

    I(2k) is the sum of all later losses. Those terms are positive, which avoids cancellation.
    """
    d = np.arange((n + 1) // 2, dtype=float)[:, None]
    k = np.arange(len(d), dtype=float)
    numerator, denominator = _compute_loss_ratio(n, d, k)
    losses = np.ones((len(d), len(d) + 1))
    np.cumprod(
        np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=k < d),
        axis=1,
        out=losses[:, 1:],
    )
    intersections = losses[:, ::-1].cumsum(axis=1)[:, ::-1]
    ratios = intersections / intersections[:, :1]
    ratios.flags.writeable = False
    return ratios


def _compute_loss_ratio[Number: (int, Floats)](
    n: int, d: Number, k: Number
) -> tuple[Number, Number]:
    """Return the numerator and denominator of the loss at step k + 1 over the loss at step k."""
    numerator = (4 * k + 2) * (d - k) * (n - d - k - 1)
    return numerator, (k + 1) * (n - 2 * k - 1) * (n - 2 * k - 2)
