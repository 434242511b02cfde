"""The exponential fit to the intersection curve: I(t) ≈ c·exp(β·cosine).

It is the least-squares line through ln I(t) against the cosine 1 − 2t/n, by default over
t = 0…d − 1, as in Bricken and Pehlevan (2021).
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from .intersection import (
    MAX_TABLE_BITS,
    compute_intersection_ratios,
    compute_log_intersection,
    hamming_to_cosine,
)

MIN_RADIUS = 2  # a line needs two points


@dataclass(frozen=True)
class BetaFit:
    """The fit ln I(t) ≈ intercept + beta·(1 − 2t/n) to the intersection of two Hamming balls.

    Attributes
    ----------
    n : int
        Address length in bits.
    beta, intercept : float
        Slope and intercept of the line.
    window : tuple of int
        First and last fitted distance t, inclusive.
    log_counts : ndarray, shape (n + 1,)
        Exact ln I(t) for t = 0…n.
    """

    n: int
    beta: float
    intercept: float
    window: tuple[int, int]
    log_counts: Floats

    def predict_log_count(self, distance: ArrayLike) -> Floats:
        """Evaluate the fitted line.

        Parameters
        ----------
        distance : array_like
            Hamming distances t in bits.

        Returns
        -------
        ndarray
            Fitted ln I(t), in the shape of `distance`.
        """
        return self.intercept + self.beta * hamming_to_cosine(distance, self.n)

    @property
    def residuals(self) -> Floats:
        """ln(exact/fitted) for t = 0…n, which is −∞ where the balls are disjoint."""
        return self.log_counts - self.predict_log_count(np.arange(self.n + 1))

    @property
    def worst_factor(self) -> float:
        """The largest ratio, in either direction, of exact to fitted count within `window`."""
        first, last = self.window
        return float(np.exp(np.abs(self.residuals[first : last + 1]).max()))

    def to_dataframe(self) -> Any:
        """Return a row for each distance t = 0…n.

        Returns
        -------
        pandas.DataFrame
            Columns distance, cosine, log_count, fitted_log_count, residual and is_in_window.
        """
        distance = np.arange(self.n + 1)
        return create_dataframe(
            distance=distance,
            cosine=hamming_to_cosine(distance, self.n),
            log_count=self.log_counts,
            fitted_log_count=self.predict_log_count(distance),
            residual=self.residuals,
            is_in_window=(self.window[0] <= distance) & (distance <= self.window[1]),
        )


def fit_beta(n: int, radius: int, window: tuple[int, int] | None = None) -> BetaFit:
    """Fit β to the intersection curve of two Hamming balls.

    Parameters
    ----------
    n : int
        Address length in bits, from 2 to 20,000.
    radius : int
        Radius d in bits, from 2 to n.
    window : tuple of int, optional
        First and last distance to fit, with 0 ≤ first < last ≤ min(2d, n). The default is
        (0, d − 1).

    Returns
    -------
    BetaFit
        The least-squares line of ln I(t) against the cosine 1 − 2t/n.

    Examples
    --------
    >>> from gibbslab.core import fit_beta
    >>> round(fit_beta(64, 11).beta, 2)
    14.41
    """
    n = checks.validate_integer("n", n, MIN_RADIUS)
    radius = checks.validate_integer("radius", radius, MIN_RADIUS, n)
    if window is None:
        window = (0, radius - 1)
    if np.shape(window) != (2,):
        raise UserInputError(f"window must be a first and a last distance, not {window!r}")
    max_distance = min(2 * radius, n)
    first = checks.validate_integer("window's first distance", window[0], 0, max_distance - 1)
    last = checks.validate_integer("window's last distance", window[1], first + 1, max_distance)
    log_counts = compute_log_intersection(n, radius)
    cosines = hamming_to_cosine(np.arange(first, last + 1), n)
    beta, intercept = _fit_line(cosines, log_counts[first : last + 1])
    return BetaFit(n, beta, intercept, (first, last), log_counts)


class BetaByRadius(NamedTuple):
    """The fitted β at each radius.

    Attributes
    ----------
    radii, betas : ndarray
        The radii in increasing order, and the β fitted to each.
    """

    radii: np.ndarray
    betas: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each radius.

        Returns
        -------
        pandas.DataFrame
            Columns radius and beta.
        """
        return create_dataframe(radius=self.radii, beta=self.betas)


def fit_beta_by_radius(n: int) -> BetaByRadius:
    """Fit β at every radius 2 ≤ d < n/2, each over its default window.

    Parameters
    ----------
    n : int
        Address length in bits, from 5 to 4,096.

    Returns
    -------
    BetaByRadius
        A named tuple of `radii`, in increasing order, and `betas`. It has `to_dataframe()`.
    """
    n = checks.validate_integer("n", n, 2 * MIN_RADIUS + 1, MAX_TABLE_BITS)
    return BetaByRadius(np.arange(MIN_RADIUS, (n + 1) // 2), np.array(_fit_betas(n)))


def find_radius_for_beta(n: int, beta: float) -> int:
    """Find the radius whose fitted β is nearest to `beta`.

    Parameters
    ----------
    n : int
        Address length in bits, from 5 to 4,096.
    beta : float
        Inverse temperature, from 0 to ∞ inclusive.

    Returns
    -------
    int
        Radius d in bits, with 2 ≤ d < n/2.
    """
    radii, betas = fit_beta_by_radius(n)
    target_beta = min(checks.validate_number("beta", beta, 0, allow_infinite=True), betas.max())
    return int(radii[np.abs(betas - target_beta).argmin()])


@lru_cache(maxsize=64)
def _fit_betas(n: int) -> tuple[float, ...]:
    ratios = compute_intersection_ratios(n)
    cosines = hamming_to_cosine(np.arange(len(ratios)), n)
    steps = (np.arange(len(ratios)) + 1) // 2
    return tuple(
        _fit_line(cosines[:d], np.log(ratios[d, steps[:d]]))[0]
        for d in range(MIN_RADIUS, len(ratios))
    )


def _fit_line(x: Floats, y: Floats) -> tuple[float, float]:
    """Return the least-squares slope and intercept."""
    mean_x = x.sum() / len(x)
    offsets = x - mean_x
    slope = offsets @ (y - y[0]) / (offsets @ offsets)
    return float(slope), float(y.sum() / len(y) - slope * mean_x)
