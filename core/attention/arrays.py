"""Validation of user-supplied queries, keys and values, and conversion to `AttentionHeads`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..errors import UserInputError
from .heads import AttentionHeads
from .input_arrays import (
    PYTHON_LIMITS,
    ArrayLimits,
    Shape,
    build_axis_labels,
    convert_layers,
    convert_tensor,
    pad_shape,
)
from .layers import Float32Array

AXIS_ORDERS = ("pytorch", "transformer_lens")  # (heads, T, d) and (T, heads, d)
_MAX_MAGNITUDE = 1e9  # prevents overflow in the scores
_MASK_THRESHOLD = -100  # an additive mask entry at or below this masks the key
_ACCEPTED_SHAPES = "(T, d), (heads, T, d) or (layers, heads, T, d)"


def heads_from_arrays(
    queries: ArrayLike,
    keys: ArrayLike,
    values: ArrayLike | None = None,
    tokens: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    query_tokens: ArrayLike | None = None,
    axes: str = "pytorch",
    limits: ArrayLimits = PYTHON_LIMITS,
) -> AttentionHeads:
    """Build attention heads, with weights softmax(q·k/√d + mask), from any model's arrays.

    Parameters
    ----------
    queries, keys : array_like, shape (T, d), (heads, T, d) or (layers, heads, T, d)
        `keys` may have a different T, and fewer heads, each of which is then shared by
        consecutive query heads. A list has one array per layer, maybe with a batch axis of 1.
    values : array_like, optional
        Same shape as `keys` except for the last axis. Defaults to `keys`.
    tokens : array_like of str, optional
        One label per key. Also labels the queries if there are as many and `query_tokens` is None.
    mask : array_like or "causal", optional
        Boolean, 0/1 or additive, broadcastable to (layers, heads, queries, keys). A query may
        attend where the entry is True or 1, or where it is 0 in an additive mask.
    query_tokens : array_like of str, optional
        One label per query, for cross-attention.
    axes : {"pytorch", "transformer_lens"}
        With "transformer_lens", the token axis of the vectors precedes the head axis.
    limits : ArrayLimits
        Maximum sizes.

    Returns
    -------
    AttentionHeads
    """
    inputs = {"queries": queries, "keys": keys} | ({} if values is None else {"values": values})
    arrays = {name: convert_layers(name, value) for name, value in inputs.items()}
    shape_summary = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    if checks.validate_choice("axes", axes, AXIS_ORDERS) == "transformer_lens":
        arrays = {name: a.swapaxes(-2, -3) if a.ndim > 2 else a for name, a in arrays.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    mask_array = None if mask is None else convert_tensor("mask", mask)
    mask_size = 0 if mask_array is None else mask_array.size
    if message := _find_shape_error(shapes) or _find_limit_error(shapes, mask_size, limits):
        raise UserInputError(f"{message}. The shapes given are {shape_summary}.")

    score_shape = _, head_count, query_count, key_count = (
        *pad_shape(shapes["queries"])[:3],
        shapes["keys"][-2],
    )
    q, k, *v = (_prepare_vectors(name, array, head_count) for name, array in arrays.items())
    text, query_text = build_axis_labels(tokens, query_tokens, query_count, key_count)
    boolean_mask = (
        None if mask_array is None else _parse_mask(mask_array, score_shape, shape_summary)
    )
    return AttentionHeads(
        text, q, k, v[0] if v else k, False, mask=boolean_mask, query_text=query_text
    )


def _find_shape_error(shapes: dict[str, Shape]) -> str:
    """Return an error message if `shapes` are incompatible, or ""."""
    for name, shape in shapes.items():
        if not 2 <= len(shape) <= 4 or 0 in shape:
            return f"{name} must have the shape {_ACCEPTED_SHAPES}, with no empty axis"
    (layers, heads, _, width), keys, *values = map(pad_shape, shapes.values())
    if keys[3] != width:
        return "queries and keys must have the same last axis, d"
    if keys[0] != layers:
        return "queries and keys must have the same number of layers"
    if heads % keys[1]:
        return (
            "keys must have as many heads as queries, or a number that divides theirs; "
            'the axis of heads comes before that of tokens unless axes="transformer_lens"'
        )
    if values and values[0][:3] != keys[:3]:
        return "values must have the shape of keys, apart from the last axis"
    return ""


def _find_limit_error(shapes: dict[str, Shape], mask_size: int, limits: ArrayLimits) -> str:
    """Return an error message if `shapes` exceed a size limit, or ""."""
    layers, heads = pad_shape(shapes["queries"])[:2]
    token_count, width = (max(shape[axis] for shape in shapes.values()) for axis in (-2, -1))
    byte_count = 4 * layers * heads * sum(math.prod(shape[-2:]) for shape in shapes.values())
    return limits.find_violation(layers, heads, token_count, byte_count + mask_size, width)


def _prepare_vectors(name: str, array: NDArray[Any], head_count: int) -> Float32Array:
    """Return float32 of shape (layers, heads, T, d), repeating shared key or value heads."""
    with np.errstate(over="ignore"):
        vectors = np.asarray(checks.validate_floats(name, array, dtype=np.float32), np.float32)
    if max(vectors.max(), -vectors.min()) > _MAX_MAGNITUDE:
        raise UserInputError(f"{name} must hold numbers between −10⁹ and 10⁹")
    vectors = vectors.reshape(pad_shape(vectors.shape))
    group_size = head_count // vectors.shape[1]
    return vectors.repeat(group_size, axis=1)  # always a copy, so the caller may reuse its array


def _parse_mask(mask: NDArray[Any], score_shape: Shape, shape_summary: str) -> NDArray[np.bool_]:
    """Return a 4-D boolean mask, True where a query may attend, broadcastable to the scores."""
    if mask.dtype.kind == "U":
        if mask.shape or mask != "causal":
            raise UserInputError('mask must be "causal" or an array of numbers or booleans')
        if score_shape[2] != score_shape[3]:
            raise UserInputError(
                'mask="causal" needs as many queries as keys, so pass the mask as an array. '
                f"The shapes given are {shape_summary}."
            )
        mask = np.tri(score_shape[2], dtype=bool)
    shape = pad_shape(mask.shape)
    if not 1 <= mask.ndim <= 4 or any(
        n not in (1, m) for n, m in zip(shape, score_shape, strict=True)
    ):
        raise UserInputError(
            f"mask must have the shape {score_shape[3:]} or {score_shape[2:]}, or broadcast to "
            f"the scores {score_shape}. "
            f"The shapes given are {shape_summary}, mask {mask.shape}."
        )
    boolean_mask = np.array(mask if mask.dtype == bool else _parse_numeric_mask(mask)).reshape(
        shape
    )
    if not boolean_mask.any(axis=(2, 3)).all():
        raise UserInputError(
            "mask must let some query of each head attend to some key. "
            "True or 1 means “may attend”, and so does 0 in an additive mask."
        )
    _reject_reversed_causal_mask(boolean_mask)
    return boolean_mask


def _reject_reversed_causal_mask(boolean_mask: NDArray[np.bool_]) -> None:
    """Reject an inverted causal mask, such as PyTorch's `attn_mask`, where True means masked."""
    row_count, column_count = boolean_mask.shape[2:]
    if min(row_count, column_count) < 2:
        return
    # With a key cache there are more keys than queries, and the last of each are aligned.
    offset = max(column_count - row_count, 0)
    distance = np.arange(column_count) - np.arange(row_count)[:, None] - offset
    is_visible = boolean_mask.any(axis=(0, 1))
    is_padding = is_visible.all(axis=0)  # an inverted mask exposes the padding to every query
    has_earlier_keys = (is_visible & ~is_padding)[distance < 0].any()
    if (
        is_visible[distance > 0].all()
        and not has_earlier_keys
        and (is_visible != is_visible[0]).any()
    ):
        raise UserInputError(
            "mask is a reversed causal mask: each token sees later tokens and no "
            "earlier one. True or 1 means “may attend”, so invert or transpose it, or pass "
            'mask="causal".'
        )


def _parse_numeric_mask(mask: NDArray[Any]) -> NDArray[np.bool_]:
    """Interpret `mask` as a 0/1 mask if it contains a 1, and otherwise as an additive mask."""
    with np.errstate(over="ignore"):
        values = checks.validate_floats("mask", mask, check_finite=False, dtype=np.float32)
    is_zero, is_one = values == 0, values == 1
    is_visible, is_masked = (
        (is_one, is_zero) if is_one.any() else (is_zero, values <= _MASK_THRESHOLD)
    )
    if not (is_visible | is_masked).all():
        raise UserInputError(
            f"mask must be boolean, or hold only 0 and 1, or only 0 and numbers of "
            f"{_MASK_THRESHOLD} or less, such as -inf. "
            "A bias on the scores, such as ALiBi, is not supported."
        )
    return is_visible
