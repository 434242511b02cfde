"""The Gibbs distribution, p ∝ exp(β·score), and its sparse variants.

Each rule maximises Σ p·score + entropy(p)/β over the simplex: softmax with the Shannon entropy,
1.5-entmax and sparsemax with the Tsallis entropies of order 1.5 and 2.

Reference implementations: `reference.gibbs.softmax`, `reference.gibbs.entmax`.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import checks
from .checks import Floats
from .errors import UserInputError

__all__ = ["RULES", "entropy", "gibbs_weights", "log_sum_exp"]

RULES = ("softmax", "entmax15", "sparsemax")
"""The allowed values of `rule` in `gibbs_weights`."""

_SUM_TOLERANCE = 0.01  # covers weights that were rounded to bfloat16


def gibbs_weights(
    scores: ArrayLike, beta: float, rule: str = "softmax", *, dtype: DTypeLike = np.float64
) -> Floats:
    """Convert scores to weights that sum to 1 along the last axis.

    Parameters
    ----------
    scores : array_like, shape (..., n)
        Finite or −∞, with a finite score in each row. A score of −∞ always gets weight 0.
    beta : float
        Inverse temperature, from 0 (uniform) to ∞ (the highest scores share the weight equally).
    rule : {"softmax", "entmax15", "sparsemax"}
        Normalisation rule. The last two can give a finite score a weight of exactly 0.
    dtype : {np.float64, np.float32}
        Precision of the computation and the result. `np.float32` halves the cost.

    Returns
    -------
    ndarray, shape (..., n)
        The weights.

    Examples
    --------
    >>> from gibbslab.core import gibbs_weights
    >>> gibbs_weights([-2, 0, 0.5], beta=1).round(3).tolist()
    [0.049, 0.359, 0.592]
    >>> gibbs_weights([-2, 0, 0.5], beta=1, rule="sparsemax").tolist()
    [0.0, 0.25, 0.75]
    """
    checks.validate_choice("rule", rule, RULES)
    _, logits = _compute_logits(scores, beta, dtype)
    if rule == "softmax":
        weights = np.exp(logits, out=logits)
    elif rule == "sparsemax":
        weights = _sparsemax(logits)
    else:
        weights = _entmax15(logits)
    weights /= np.add.reduce(weights, axis=-1, keepdims=True)
    return weights


def log_sum_exp(scores: ArrayLike, beta: float = 1.0) -> Floats:
    """Compute (1/β) ln Σ exp(β·score), the negative free energy, along the last axis.

    Parameters
    ----------
    scores : array_like, shape (..., n)
        Finite or −∞, with a finite score in each row.
    beta : float
        Inverse temperature, above 0. With ∞ the result is the highest score.

    Returns
    -------
    ndarray, shape (...)
        One value per row.

    Examples
    --------
    >>> from gibbslab.core import log_sum_exp
    >>> round(float(log_sum_exp([0, 0])), 4)
    0.6931
    """
    beta = checks.validate_number("beta", beta, 0, exclude_low=True, allow_infinite=True)
    max_score, logits = _compute_logits(scores, beta)
    return max_score[..., 0] + np.log(np.exp(logits, out=logits).sum(axis=-1)) / beta


def entropy(weights: ArrayLike) -> Floats:
    """Compute the Shannon entropy −Σ p ln p along the last axis.

    Parameters
    ----------
    weights : array_like, shape (..., n)
        Non-negative. Each row sums to 1 within 0.01, or is all zeros.

    Returns
    -------
    ndarray, shape (...)
        The entropy of each row, in nats.

    Examples
    --------
    >>> from gibbslab.core import entropy
    >>> entropy([[0.5, 0.5], [1, 0]]).round(4).tolist()
    [0.6931, 0.0]
    """
    p = _validate_weights(weights)
    return 0.0 - (p * np.log(np.where(p > 0, p, 1.0))).sum(axis=-1)


def keys_needed(weights: ArrayLike) -> NDArray[np.intp]:
    """Compute Ramsauer's k: the minimum number of weights that sum to 0.9 or more.

    Parameters
    ----------
    weights : array_like, shape (..., n)
        Non-negative. Each row sums to 1 within 0.01, or is all zeros.

    Returns
    -------
    ndarray of int, shape (...)
        The count for each row. It is 0 for a row of zeros, whose keys are all masked.
    """
    descending = np.sort(_validate_weights(weights), axis=-1)[..., ::-1]
    counts = (descending.cumsum(axis=-1) < 0.9 - 1e-9).sum(axis=-1) + 1  # rounding tolerance
    return counts * (descending[..., 0] > 0)


def _validate_weights(weights: ArrayLike) -> Floats:
    """Validate `weights`. An all-zero row (a query whose keys are all masked) is accepted."""
    p = checks.validate_floats("weights", weights)
    if p.ndim == 0 or p.min() < 0:
        raise UserInputError("weights must be an array of numbers that are 0 or more")
    sums = p.sum(axis=-1, keepdims=True)
    if (invalid_sums := sums[(np.abs(sums - 1) > _SUM_TOLERANCE) & (sums > 0)]).size:
        raise UserInputError(
            f"weights must sum to 1 along the last axis, not {invalid_sums[0]:.6g}; divide them by "
            "their sum"
        )
    return p


def _compute_logits(
    scores: ArrayLike, beta: float, dtype: DTypeLike = np.float64
) -> tuple[Floats, Floats]:
    """Return each row's maximum and β·(score − maximum), which is ≤ 0 so exp cannot overflow."""
    beta = checks.validate_number("beta", beta, 0, allow_infinite=True)
    values = checks.validate_floats("scores", scores, check_finite=False, dtype=dtype)
    if values.ndim == 0:
        raise UserInputError("scores must have at least one axis")
    max_score = np.maximum.reduce(values, axis=-1, keepdims=True)
    if np.count_nonzero(np.isfinite(max_score)) < max_score.size:
        raise UserInputError("scores must be finite or -inf, with at least one finite in each row")
    float_info = np.finfo(values.dtype)
    if beta < float(float_info.smallest_subnormal):
        return max_score, np.where(values == -np.inf, -np.inf, np.zeros_like(max_score))
    if beta > float(float_info.max):
        return max_score, np.where(values == max_score, np.zeros_like(max_score), -np.inf)
    with np.errstate(over="ignore"):  # a logit that overflows to −∞ correctly gets weight 0
        logits = values - max_score
        logits *= beta
    return max_score, logits


def _sort_logits(logits: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the logits clipped at −2 (any below −1 has weight 0), sorted copies and ranks."""
    z = np.maximum(logits, -2.0)
    return z, -np.sort(-z, axis=-1), np.arange(1.0, z.shape[-1] + 1, dtype=z.dtype)


def _sparsemax(logits: Floats) -> Floats:
    """Compute p = [z − τ]₊, with τ such that p sums to 1 (Martins and Astudillo, 2016)."""
    z, descending, rank = _sort_logits(logits)
    threshold = ((descending.cumsum(axis=-1) - 1) / rank).max(axis=-1, keepdims=True)
    return np.maximum(z - threshold, 0)


def _entmax15(logits: Floats) -> Floats:
    """Compute p = [z/2 − τ]₊², with τ from a quadratic on the support (Peters et al., 2019)."""
    z, descending, rank = _sort_logits(logits / 2)
    mean = descending.cumsum(axis=-1) / rank
    variance = (descending**2).cumsum(axis=-1) / rank - mean**2
    thresholds = mean - np.sqrt(np.maximum(1 / rank - variance, 0))
    support_size = (thresholds < descending).sum(axis=-1, keepdims=True)
    return np.maximum(z - np.take_along_axis(thresholds, support_size - 1, axis=-1), 0) ** 2
