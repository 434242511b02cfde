"""Three rules that store key–value pairs (k, v) and map a query q to a value.

    Hebb's rule    W = Σ v kᵀ                    output W q     linear attention
    delta rule     W ← W + (v − W k) kᵀ          output W q     learning at test time
    softmax        every pair is stored          output Σ softmax(β q·k) v

Each is a regression of values on keys. Hebb's rule takes one gradient step from W = 0 on the
squared error ½ Σ ‖W k − v‖² of all pairs at once, and the delta rule takes one step per pair.
For keys of equal length, softmax is the Nadaraya–Watson estimate with bandwidth 1/√β.

Reference implementations: `reference.connections.linear_attention`,
`reference.connections.gradient_step`, `reference.connections.delta_rule` and
`reference.connections.nadaraya_watson`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights

STORAGE_RULES = ("hebb", "delta", "softmax")


def hebb_matrix(keys: ArrayLike, values: ArrayLike) -> Floats:
    """Compute the weight matrix W = Σ v kᵀ of Hebb's rule.

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Keys k.
    values : array_like, shape (M, n)
        Values v.

    Returns
    -------
    ndarray, shape (n, d)
        W, whose size is independent of M.

    Examples
    --------
    >>> from gibbslab.core import hebb_matrix
    >>> hebb_matrix(keys=[[1, 0], [0, 1]], values=[[2], [3]]).tolist()
    [[2.0, 3.0]]
    """
    k, v = _validate_pairs(keys, values)
    return v.T @ k


def delta_matrix(keys: ArrayLike, values: ArrayLike, rate: float = 1.0) -> Floats:
    """Apply the delta rule W ← W + rate·(v − W k) kᵀ to each pair in order, from W = 0.

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Keys k.
    values : array_like, shape (M, n)
        Values v.
    rate : float, default 1.0
        Learning rate, at least 0. With unit keys and a rate of 1, the last pair is recalled
        exactly.

    Returns
    -------
    ndarray, shape (n, d)
        The final W.

    Raises
    ------
    UserInputError
        If the updates overflow, which can happen unless rate·‖k‖² is below 2.
    """
    k, v = _validate_pairs(keys, values)
    return _compute_corrections(k, v, checks.validate_number("rate", rate, 0)).T @ k


def recall_weights(keys: ArrayLike, queries: ArrayLike, rule: str, beta: float = 1.0) -> Floats:
    """Compute the weight of each value for each query, so that the outputs are `weights @ values`.

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Stored keys.
    queries : array_like, shape (..., d)
        One or more queries.
    rule : {"hebb", "delta", "softmax"}
        Storage rule.
    beta : float, default 1.0
        Inverse temperature, from 0 to ∞ inclusive. Only "softmax" uses it.

    Returns
    -------
    ndarray, shape (..., M)
        Weights. Only those of "softmax" are non-negative and sum to 1 in general.
    """
    checks.validate_choice("rule", rule, STORAGE_RULES)
    beta = checks.validate_number("beta", beta, 0, allow_infinite=True)
    k, q = checks.validate_floats("keys", keys, 2), checks.validate_floats("queries", queries)
    if q.shape[-1:] != k.shape[1:]:
        raise UserInputError(f"queries must have {k.shape[1]} coordinates, like the keys")
    scores = q @ k.T
    if rule == "hebb":
        return scores
    if rule == "delta":
        return scores @ _compute_corrections(k, np.eye(len(k)), 1.0)
    return gibbs_weights(scores, beta)


def recall_errors(
    keys: ArrayLike,
    values: ArrayLike,
    rule: str,
    beta: float = 1.0,
    queries: ArrayLike | None = None,
) -> Floats:
    """Compute the relative recall error after 1, 2, … M pairs are stored.

    Parameters
    ----------
    keys : array_like, shape (M, d)
        Keys k.
    values : array_like, shape (M, n)
        Values v. The first row must not be all zero.
    rule : {"hebb", "delta", "softmax"}
        Storage rule.
    beta : float, default 1.0
        Inverse temperature, from 0 to ∞ inclusive. Only "softmax" uses it.
    queries : array_like, shape (M, d), optional
        Query for each pair. The default is `keys`.

    Returns
    -------
    ndarray, shape (M,)
        Σ ‖output − v‖² / Σ ‖v‖² over the stored pairs: 0 for exact recall, 1 for zero outputs.
    """
    k, v = _validate_pairs(keys, values)
    q = k if queries is None else checks.validate_floats("queries", queries, 2)
    if q.shape != k.shape:
        raise UserInputError(f"queries must have the shape of the keys, {k.shape}, not {q.shape}")
    norm_sums = np.cumsum((v**2).sum(axis=1))
    if norm_sums[0] == 0:
        raise UserInputError("values must not start with a row of zeros, whose error has no scale")
    weights = recall_weights(k, q, rule, beta)
    errors = []
    for m in range(1, len(k) + 1):
        # Only under Hebb's rule are the weights of earlier pairs independent of later pairs.
        w = weights[:m, :m] if rule == "hebb" else recall_weights(k[:m], q[:m], rule, beta)
        errors.append(((w @ v[:m] - v[:m]) ** 2).sum())
    return np.array(errors) / norm_sums


def two_part_keys(
    count: int, dimensions: int, noise: float = 0.0, seed: int = 0
) -> tuple[Floats, Floats]:
    """Sample random unit keys, and a noisy query for each.

    Each half of a key has length 1/√2, so that `stretch_halves` keeps all keys equally long.

    Parameters
    ----------
    count : int
        Number of keys, at least 1.
    dimensions : int
        Number of coordinates per key, at least 4.
    noise : float, default 0.0
        Sine of the angle, from 0 to 1, by which each half of a query is rotated from that of its
        key, in a random direction.
    seed : int, default 0
        Non-negative random seed.

    Returns
    -------
    keys, queries : ndarray, shape (count, dimensions)
        Unit vectors.
    """
    count = checks.validate_integer("count", count, 1)
    noise, sizes = checks.validate_number("noise", noise, 0, 1), _split_dimensions(dimensions)
    rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
    samples = rng.standard_normal((count, 2, dimensions))  # a larger count keeps the earlier pairs
    keys, queries = [], []
    for half in np.split(samples, sizes[:1], axis=-1):
        key, direction = _normalise_rows(half[:, 0]), half[:, 1]
        normal = _normalise_rows(direction - (direction * key).sum(axis=1, keepdims=True) * key)
        keys.append(key)
        queries.append(math.sqrt(1 - noise**2) * key + noise * normal)
    return np.hstack(keys) / math.sqrt(2), np.hstack(queries) / math.sqrt(2)


def stretch_halves(dimensions: int, stretch: float) -> Floats:
    """Compute the diagonal of a projection that scales the two halves of a key differently.

    Parameters
    ----------
    dimensions : int
        Number of coordinates per key, at least 4.
    stretch : float
        Ratio of the first half's factor to the second's, from 10⁻⁶ to 10⁶.

    Returns
    -------
    ndarray, shape (dimensions,)
        Scale factors. The two values have a mean square of 1, so `two_part_keys` keep unit length.
    """
    stretch = checks.validate_number("stretch", stretch, 1e-6, 1e6)
    second_factor = math.sqrt(2 / (1 + stretch**2))
    first_size, _ = _split_dimensions(dimensions)
    return np.where(np.arange(dimensions) < first_size, stretch * second_factor, second_factor)


def expected_hebb_error(
    count: int, dimensions: int, stretch: float = 1.0, noise: float = 0.0
) -> float:
    """Compute the exact mean of `recall_errors` under Hebb's rule over all `two_part_keys`.

    The result holds for any values. Each other pair adds the crosstalk ⟨(q·k)²⟩, so with no
    stretch or noise, and even d, the error is (M − 1)/d.

    Parameters
    ----------
    count : int
        Number of stored pairs M, at least 1.
    dimensions : int
        Number of coordinates d per key, at least 4.
    stretch : float, default 1.0
        As in `stretch_halves`, from 10⁻⁶ to 10⁶.
    noise : float, default 0.0
        As in `two_part_keys`, from 0 to 1.

    Returns
    -------
    float
        Expected relative error.
    """
    other_count = checks.validate_integer("count", count, 1) - 1
    factors = stretch_halves(dimensions, stretch)[[0, -1]]
    crosstalk = float((factors**4 / (4 * np.array(_split_dimensions(dimensions)))).sum())
    signal = math.sqrt(1 - checks.validate_number("noise", noise, 0, 1) ** 2)
    return (1 - signal) ** 2 + other_count * crosstalk


def _compute_corrections(keys: Floats, values: Floats, rate: float) -> Floats:
    """Return rate·(v − W k) for each pair. Hebb's rule on these values equals the delta rule."""
    overlaps, corrections = keys @ keys.T, np.empty_like(values)
    with np.errstate(over="ignore", invalid="ignore"):
        for j in range(len(keys)):
            corrections[j] = rate * (values[j] - overlaps[j, :j] @ corrections[:j])
    if not np.isfinite(corrections).all():
        raise UserInputError(
            "keys are too long: the delta rule diverges unless rate·‖k‖² is below 2"
        )
    return corrections


def _split_dimensions(dimensions: int) -> tuple[int, int]:
    d = checks.validate_integer("dimensions", dimensions, 4)
    return d // 2, d - d // 2


def _normalise_rows(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _validate_pairs(keys: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    k, v = checks.validate_floats("keys", keys, 2), checks.validate_floats("values", values, 2)
    if len(k) != len(v):
        raise UserInputError(f"values must have {len(k)} rows, one for each key, not {len(v)}")
    return k, v
