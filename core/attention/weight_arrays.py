"""Validation of user-supplied attention weights, and conversion to `AttentionScores`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..errors import UserInputError
from .input_arrays import PYTHON_LIMITS, ArrayLimits, build_axis_labels, convert_layers, pad_shape
from .layers import Float32Array
from .scores import AttentionScores, AttentionWeights

_SUM_TOLERANCE = 0.02  # covers weights that were rounded to bfloat16


def heads_from_weights(
    attentions: Any,
    tokens: ArrayLike | None = None,
    query_tokens: ArrayLike | None = None,
    limits: ArrayLimits = PYTHON_LIMITS,
) -> AttentionScores:
    """Build heads from softmax weights p. At r times the trained β they become p^r / Σ p^r.

    Parameters
    ----------
    attentions : array_like or sequence of arrays
        Shape (queries, keys), (heads, queries, keys) or (layers, heads, queries, keys), or one
        array per layer, as `output_attentions=True` returns. A batch axis of 1 is removed.
    tokens : array_like of str, optional
        One label per key. Also labels the queries if there are as many and `query_tokens` is None.
    query_tokens : array_like of str, optional
        One label per query, for cross-attention.
    limits : ArrayLimits
        Maximum sizes.

    Returns
    -------
    AttentionScores
        Its `trained_beta` is 1. A weight of exactly 0 stays 0 at any β.

    Examples
    --------
    >>> from gibbslab.core import heads_from_weights
    >>> heads_from_weights([[0.25, 0.75]]).weights(0, 0, beta=2).round(2).tolist()
    [[0.1, 0.9]]
    """
    if isinstance(attentions, list | tuple) and all(layer is None for layer in attentions):
        raise UserInputError(
            "attentions holds no weights. In transformers, load the model with "
            'attn_implementation="eager" and call it with output_attentions=True, or pass model=.'
        )
    array = convert_layers("attentions", attentions)
    if not 2 <= array.ndim <= 4 or 0 in array.shape:
        raise UserInputError(
            "attentions must have the shape (queries, keys), (heads, queries, keys) or "
            f"(layers, heads, queries, keys), with no empty axis, not {array.shape}"
        )
    layers, heads, query_count, key_count = shape = pad_shape(array.shape)
    if message := limits.find_violation(layers, heads, max(shape[2:]), 4 * array.size):
        raise UserInputError(f"{message}. The shape of attentions is {array.shape}.")
    texts = build_axis_labels(tokens, query_tokens, query_count, key_count)
    with np.errstate(over="ignore"):
        floats = checks.validate_floats("attentions", array, check_finite=False, dtype=np.float32)
    # A copy, unless the conversion made one, so that the caller may reuse its array.
    weights = np.array(floats, np.float32, copy=None if _is_stacked(attentions) else True)
    weights = weights.reshape(shape)
    is_used = np.zeros(shape[2:], bool)
    for layer, layer_weights in enumerate(weights):
        _validate_layer(layer, layer_weights)
        is_used |= layer_weights.any(axis=0)
    return AttentionWeights(texts[0], weights, mask=_infer_mask(is_used), query_text=texts[1])


def _is_stacked(attentions: Any) -> bool:
    return isinstance(attentions, list | tuple)


def _validate_layer(layer: int, weights: Float32Array) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        sums = weights.sum(axis=-1)
    if not (np.isfinite(sums).all() and weights.min() >= 0):
        raise UserInputError(
            f"attentions must be softmax weights from 0 to 1, but layer {layer} has values from "
            f"{weights.min():.3g} to {weights.max():.3g}. Apply softmax to scores first."
        )
    if not sums.any(axis=1).all():
        raise UserInputError(f"attentions has a head in layer {layer} whose weights are all 0")
    is_invalid = (np.abs(sums - 1) > _SUM_TOLERANCE) & (sums > 0)
    if is_invalid.any():
        head, query = np.argwhere(is_invalid)[0]
        advice = "If the model has dropout, call model.eval() before running it."
        if np.allclose(weights.sum(axis=-2), 1, atol=_SUM_TOLERANCE):
            advice = "The columns do, so swap the last two axes."
        raise UserInputError(
            f"each row of attentions must sum to 1, but query {query} of layer {layer}, head "
            f"{head} sums to {sums[head, query]:.3g}. {advice}"
        )


def _infer_mask(is_used: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """Attribute zeros to padding or causality. Others may be underflow, so they stay visible."""
    mask = is_used.any(axis=1)[:, None] & is_used.any(axis=0)
    query_count, key_count = is_used.shape
    causal_mask = np.tri(query_count, key_count, max(key_count - query_count, 0), dtype=bool)
    if not (is_used & ~causal_mask).any():
        mask &= causal_mask
    return None if mask.all() else mask[None, None]
