"""The Gaussian kernel between vectors, and its relation to attention and associative memory.

    −‖q − k‖²/2h² = β q·k − β‖k‖²/2 − β‖q‖²/2,    β = 1/h²

The last term is the same for every key and cancels. The middle one cancels too if the keys have
equal length, and then regression equals attention.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights

_STEP_TOLERANCE = 1e-13  # mean shift has converged once a step is this small


@dataclass(frozen=True)
class WeightComparison:
    """Regression and attention weights of the same keys for the same queries.

    Attributes
    ----------
    regression : ndarray, shape (..., M)
        Normalised Gaussian weights by distance.
    attention : ndarray, shape (..., M)
        Softmax weights by dot product.
    """

    regression: Floats
    attention: Floats

    @property
    def moved(self) -> Floats:
        """The total variation distance between the two sets of weights, for each query."""
        return np.abs(self.regression - self.attention).sum(axis=-1) / 2

    def to_dataframe(self) -> Any:
        """Return a row for each query and key.

        Returns
        -------
        pandas.DataFrame
            Columns query and key, which are indices, then regression and attention.
        """
        query, key = np.divmod(np.arange(self.regression.size), self.regression.shape[-1])
        return create_dataframe(
            query=query,
            key=key,
            regression=self.regression.ravel(),
            attention=self.attention.ravel(),
        )


def make_circle_keys(angles: ArrayLike) -> Floats:
    """Create keys on the unit circle.

    Parameters
    ----------
    angles : array_like, shape (...)
        Angles in radians.

    Returns
    -------
    ndarray, shape (..., 2)
        Unit vectors (cos, sin).
    """
    theta = checks.validate_floats("angles", angles)
    return np.stack([np.cos(theta), np.sin(theta)], -1)


def regression_and_attention(
    keys: ArrayLike, query: ArrayLike, bandwidth: float
) -> WeightComparison:
    """Compute Gaussian weights by distance, and softmax weights by dot product at β = 1/h².

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Keys.
    query : array_like, shape (..., d)
        One or more queries.
    bandwidth : float
        Bandwidth h > 0. It may be infinite.

    Returns
    -------
    WeightComparison
        Both sets of weights, which are equal if all keys have the same length.
    """
    points, queries = _validate_vectors("keys", keys, "query", query)
    beta = _bandwidth_to_beta(bandwidth)
    return WeightComparison(
        _compute_gaussian_weights(points, queries, beta), gibbs_weights(queries @ points.T, beta)
    )


def mean_shift(
    points: ArrayLike, start: ArrayLike, bandwidth: float, steps: int = 10_000
) -> Floats:
    """Find a mode of the Gaussian kernel density of `points` by mean shift.

    Each step is a kernel regression with the points as their own values, queried at the previous
    result. Iteration stops when no coordinate changes by more than 10⁻¹³.

    Parameters
    ----------
    points : array_like, shape (M, d)
        Data points.
    start : array_like, shape (..., d)
        One or more initial positions.
    bandwidth : float
        Bandwidth h > 0. It may be infinite.
    steps : int, default 10000
        Maximum number of iterations, at least 1.

    Returns
    -------
    ndarray, shape (..., d)
        Final positions.

    Examples
    --------
    >>> from gibbslab.core import mean_shift
    >>> mean_shift([[0], [1], [10]], start=[2], bandwidth=1).round(3).tolist()
    [0.5]
    """
    data, position = _validate_vectors("points", points, "start", start)
    beta = _bandwidth_to_beta(bandwidth)
    for _ in range(checks.validate_integer("steps", steps, 1)):
        position, previous = _compute_gaussian_weights(data, position, beta) @ data, position
        if np.abs(position - previous).max() <= _STEP_TOLERANCE:
            break
    return position


def _compute_gaussian_weights(points: Floats, queries: Floats, beta: float) -> Floats:
    return gibbs_weights(-((queries[..., None, :] - points) ** 2).sum(axis=-1) / 2, beta)


def _bandwidth_to_beta(bandwidth: float) -> float:
    h = checks.validate_number("bandwidth", bandwidth, 0, exclude_low=True, allow_infinite=True)
    return 1 / (h * h) if h * h > 0 else math.inf


def _validate_vectors(
    rows_name: str, rows: ArrayLike, vector_name: str, vector: ArrayLike
) -> tuple[Floats, Floats]:
    points, queries = (
        checks.validate_floats(rows_name, rows, 2),
        checks.validate_floats(vector_name, vector),
    )
    if queries.shape[-1:] != points.shape[1:]:
        raise UserInputError(
            f"{vector_name} must have {points.shape[1]} coordinates, like the {rows_name}"
        )
    return points, queries
