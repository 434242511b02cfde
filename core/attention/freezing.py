"""The freezing transition of softmax: Derrida's random energy model, and measured score rows.

For n keys with independent Gaussian scores of standard deviation σ, the maximum score is about
σ√(2 ln n). As n → ∞, a few such keys carry all the weight for β above β_c = √(2 ln n)/σ.

Means at finite n use quadrature, not sampling. Give each key an independent exponential arrival
time with rate exp(β·score). Key j arrives first with probability p_j, its softmax weight. A mean
over all n scores then becomes an integral over the first arrival time t, at which one key arrives
and the other n − 1 have not. With y = ln t + β·score, and ⟨…⟩ the mean over one score,

    mean Σp² = n ∫ ⟨e^y density(y)⟩ ⟨survival(y)⟩^(n−1) d ln t,
    mean S   = −n ∫ ⟨y density(y)⟩ ⟨survival(y)⟩^(n−1) d ln t − 0.5772…,

where survival(y) = exp(−e^y) and density(y) = e^y survival(y). The cost is independent of n.
Reference version: `reference.freezing.random_softmax`.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._numerics.solvers import normal_cdf
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import entropy, gibbs_weights

MAX_KEYS = 10**9
_QUADRATURE_STEP = 0.4  # the integrands are so smooth that a Riemann sum gives seven digits
_MIN_Y = -math.log(MAX_KEYS) - 25  # below this, an arrival of any key is negligible
_MAX_BETA_SIGMA = 1e12  # above this, the top key has all the weight to twelve digits


class Concentration(NamedTuple):
    """Two measures of how concentrated softmax weights are.

    Attributes
    ----------
    entropy : ndarray
        S = −Σ p ln p, in nats.
    collision : ndarray
        Collision probability Σp²: that two independent draws select the same key.
    """

    entropy: Floats
    collision: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each entry, in row-major order.

        Returns
        -------
        pandas.DataFrame
            Columns entropy and collision.
        """
        import pandas as pd

        return pd.DataFrame({name: np.ravel(column) for name, column in self._asdict().items()})


def freezing_beta(keys: int, spread: float = 1.0) -> float:
    """Compute the critical inverse temperature β_c = √(2 ln n)/σ.

    Parameters
    ----------
    keys : int
        Number of keys n, from 2 to 10⁹.
    spread : float
        Standard deviation σ of the scores, above 0.

    Returns
    -------
    float

    Examples
    --------
    >>> from gibbslab.core import freezing_beta
    >>> round(freezing_beta(10**6, spread=8), 3)
    0.657
    """
    return math.sqrt(2 * math.log(_validate_key_count(keys))) / checks.validate_number(
        "spread", spread, 0, exclude_low=True
    )


def freezing_limit(ratio: ArrayLike) -> Concentration:
    """Compute the concentration of the random energy model in the limit n → ∞.

    Parameters
    ----------
    ratio : array_like
        β/β_c, from 0 to ∞.

    Returns
    -------
    Concentration
        S/ln n (S itself diverges) and the mean of Σp², each with the shape of `ratio`.
    """
    ratios = _validate_nonnegative("ratio", ratio)
    return Concentration(1 - np.minimum(ratios, 1) ** 2, 1 - 1 / np.maximum(ratios, 1))


def random_softmax(keys: int, beta: ArrayLike, spread: float = 1.0) -> Concentration:
    """Compute the expected concentration of a softmax over n independent Gaussian scores.

    Parameters
    ----------
    keys : int
        Number of keys n, from 2 to 10⁹.
    beta : array_like
        Inverse temperatures, from 0 to ∞.
    spread : float
        Standard deviation σ of the scores, above 0.

    Returns
    -------
    Concentration
        The means of S and Σp², each with the shape of `beta`.

    Examples
    --------
    >>> from gibbslab.core import freezing_beta, random_softmax
    >>> means = random_softmax(10**4, 2 * freezing_beta(10**4))
    >>> round(float(means.collision), 3)
    0.559
    """
    n, sigma = (
        _validate_key_count(keys),
        checks.validate_number("spread", spread, 0, exclude_low=True),
    )
    widths = np.minimum(_validate_nonnegative("beta", beta), _MAX_BETA_SIGMA / sigma) * sigma
    means = np.empty((2, *widths.shape))
    for index, width in np.ndenumerate(widths):
        log_survival, moments = _compute_integrands(float(width))
        means[:, *index] = n * (moments * np.exp((n - 1) * log_survival)).sum(axis=1)
    return Concentration(
        np.clip(-means[0] - np.euler_gamma, 0, math.log(n)), np.clip(means[1], 1 / n, 1)
    )


def needle_beta(keys: int, gap: float = 1.0) -> float:
    """Compute ln(n − 1)/gap, the β at which a key that leads all others has half the weight.

    Parameters
    ----------
    keys : int
        Number of keys n, from 2 to 10⁹.
    gap : float
        Amount by which the key's score exceeds each other score, above 0.

    Returns
    -------
    float
    """
    return math.log(_validate_key_count(keys) - 1) / checks.validate_number(
        "gap", gap, 0, exclude_low=True
    )


def gaussian_lead(keys: int) -> float:
    """Compute the expected (maximum − mean)/(standard deviation) of a Gaussian sample.

    Parameters
    ----------
    keys : int
        Sample size n, from 2 to 10⁹.

    Returns
    -------
    float
    """
    n, z = _validate_key_count(keys), np.arange(-8, 10, _QUADRATURE_STEP / 8)
    mean_maximum = n * (z * _normal_pdf(z) * normal_cdf(z) ** (n - 1)).sum() * _QUADRATURE_STEP / 8
    # The ratio is independent of the sample standard deviation, whose mean is slightly below σ.
    log_bias = math.lgamma(n / 2) - math.lgamma((n - 1) / 2) - math.log((n - 1) / 2) / 2
    return float(mean_maximum / math.exp(log_bias if n < 10_000 else -1 / (4 * n)))


@dataclass(frozen=True, eq=False)
class ScoreRows:
    """Rows of attention scores, each treated as a sample of the random energy model.

    Attributes
    ----------
    index : ndarray of int, shape (rows,)
        Index of each row in the input of `score_rows`.
    z_scores : ndarray, shape (rows, keys)
        (score − mean)/σ, or −∞ for a masked key.
    keys : ndarray of int, shape (rows,)
        Number of unmasked keys n.
    spreads : ndarray, shape (rows,)
        Sample standard deviation σ of the unmasked scores.
    """

    index: NDArray[np.intp]
    z_scores: Floats
    keys: NDArray[np.intp]
    spreads: Floats

    @property
    def freezing_betas(self) -> Floats:
        """The critical inverse temperature β_c = √(2 ln n)/σ of each row."""
        return np.sqrt(2 * np.log(self.keys)) / self.spreads

    @property
    def leads(self) -> Floats:
        """The maximum z-score of each row. Compare with `gaussian_lead`."""
        return self.z_scores.max(axis=1)

    def at_beta(self, beta: float) -> Concentration:
        """Compute each row's concentration at one inverse temperature.

        Parameters
        ----------
        beta : float
            Inverse temperature, from 0 to ∞.

        Returns
        -------
        Concentration
            Arrays of shape (rows,).
        """
        return _measure_concentration(self.z_scores * self.spreads[:, None], beta)

    def measure_at_ratio(self, ratio: float) -> Concentration:
        """Compute each row's concentration at a multiple of its own β_c.

        Parameters
        ----------
        ratio : float
            β/β_c, from 0 to ∞.

        Returns
        -------
        Concentration
            Arrays of shape (rows,).
        """
        ratio = checks.validate_number("ratio", ratio, 0, allow_infinite=True)
        return _measure_concentration(
            self.z_scores * np.sqrt(2 * np.log(self.keys))[:, None], ratio
        )

    def to_dataframe(self) -> Any:
        """Return a row for each row of scores.

        Returns
        -------
        pandas.DataFrame
            Columns row (its `index`), keys, spread, freezing_beta and lead.
        """
        import pandas as pd

        return pd.DataFrame(
            {
                "row": self.index,
                "keys": self.keys,
                "spread": self.spreads,
                "freezing_beta": self.freezing_betas,
                "lead": self.leads,
            }
        )


def score_rows(scores: ArrayLike) -> ScoreRows:
    """Standardise rows of attention scores for comparison with the random energy model.

    Parameters
    ----------
    scores : array_like, shape (queries, keys)
        Dot products q·k, with −∞ for masked keys.

    Returns
    -------
    ScoreRows
        Rows without two distinct finite scores have no β_c and are omitted.
    """
    matrix = checks.validate_floats("scores", scores, 2, check_finite=False)
    if not (matrix < np.inf).all():
        raise UserInputError("scores must be finite or -inf")
    is_visible = np.isfinite(matrix)
    index = np.flatnonzero(
        matrix.max(axis=1) > matrix.min(axis=1, where=is_visible, initial=np.inf)
    )
    rows, is_visible = matrix[index], is_visible[index]
    key_counts = is_visible.sum(axis=1)
    deviations = rows - (rows.sum(axis=1, where=is_visible) / key_counts)[:, None]
    spreads = np.sqrt((deviations**2).sum(axis=1, where=is_visible) / (key_counts - 1))
    return ScoreRows(index, deviations / spreads[:, None], key_counts, spreads)


def _measure_concentration(scores: Floats, beta: float) -> Concentration:
    if not len(scores):
        return Concentration(np.empty(0), np.empty(0))
    weights = gibbs_weights(scores, beta)
    return Concentration(entropy(weights), (weights**2).sum(axis=1))


@lru_cache(maxsize=256)
def _compute_integrands(width: float) -> tuple[Floats, Floats]:
    """Return ln⟨survival⟩ and (⟨y density⟩, ⟨e^y density⟩)·d ln t over ln t, at βσ = `width`."""
    step = _QUADRATURE_STEP * max(1, width / 5)
    log_t = np.arange(_MIN_Y - 9 * width, 4 + 5 * width, step)[:, None]
    if width < 0.5:  # sum over the narrower factor: the score's Gaussian, or density(y)
        z = np.arange(-9, 9, _QUADRATURE_STEP)
        y, weights = log_t + width * z, _QUADRATURE_STEP * _normal_pdf(z)
    else:
        y = np.arange(_MIN_Y, 7, _QUADRATURE_STEP)
        weights = _QUADRATURE_STEP * _normal_pdf((y - log_t) / width) / width
    rate = np.exp(y)
    density, cdf = rate * np.exp(-rate), -np.expm1(-rate)
    if width < 0.5:
        mean_cdf = np.vecdot(weights, cdf)
    else:  # `cdf` stays at 1 beyond the grid, so subtract Φ(y), whose mean has a closed form
        baseline = normal_cdf(log_t[:, 0] / math.hypot(1, width))
        mean_cdf = baseline + np.vecdot(weights, cdf - normal_cdf(y))
    moments = step * np.array([np.vecdot(weights, y * density), np.vecdot(weights, rate * density)])
    return np.log1p(-np.minimum(mean_cdf, 1 - 1e-16)), moments


def _normal_pdf(z: Floats) -> Floats:
    # The floor avoids subnormal numbers, which are slow.
    return np.exp(np.maximum(-(z**2) / 2, -300)) / math.sqrt(2 * math.pi)


def _validate_key_count(keys: int) -> int:
    return checks.validate_integer("keys", keys, 2, MAX_KEYS)


def _validate_nonnegative(name: str, value: ArrayLike) -> Floats:
    values = checks.validate_floats(name, value, check_finite=False)
    if not (values >= 0).all():
        raise UserInputError(f"{name} must be 0 or more")
    return values
