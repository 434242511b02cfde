"""Conversion of any library's tensors and token labels, and the limits on their size."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UserInputError
from .tokens import TokenizedText, make_printable

Shape = tuple[int, ...]

_MAX_WIDTH = 1024
_MAX_AXIS_LENGTH, _MAX_TOTAL_HEADS = 128, 1024  # the first limits layers, and heads per layer
_MAX_LABEL_LENGTH = 60
_SPACE_MARKER = re.compile("^[Ġ▁](?=.)")  # byte-level BPE and SentencePiece


@dataclass(frozen=True)
class ArrayLimits:
    token_count: int
    weight_count: int  # total heads × tokens²
    byte_count: int  # as float32

    def find_violation(
        self, layers: int, heads: int, token_count: int, byte_count: int, width: int = 1
    ) -> str:
        """Return an error message for the first limit that is exceeded, or ""."""
        weight_count = layers * heads * token_count**2
        limits = {
            "tokens": (token_count, self.token_count),
            "numbers in a vector": (width, _MAX_WIDTH),
            "layers": (layers, _MAX_AXIS_LENGTH),
            "heads in a layer": (heads, _MAX_AXIS_LENGTH),
            "heads in total": (layers * heads, _MAX_TOTAL_HEADS),
            "weights (layers × heads × tokens²)": (weight_count, self.weight_count),
            "bytes in single precision, with the mask": (byte_count, self.byte_count),
        }
        for quantity, (count, limit) in limits.items():
            if count > limit:
                return (
                    f"the arrays may have at most {limit:,} {quantity}, not {count:,}; pass a slice"
                )
        return ""


FILE_LIMITS = ArrayLimits(512, 40_000_000, 32_000_000)  # a server holds one file per visitor
PYTHON_LIMITS = ArrayLimits(2048, 1_100_000_000, 2_000_000_000)


def pad_shape(shape: Shape) -> Shape:
    return (1,) * (4 - len(shape)) + shape


def convert_tensor(name: str, value: Any) -> NDArray[Any]:
    """Return `value` as an array, without a copy where NumPy has its type."""
    if hasattr(value, "detach"):  # PyTorch: it may need gradients, or be on another device
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    try:
        array = np.asanyarray(value)
    except ValueError:
        raise UserInputError(
            f"{name} must be a rectangular array, with rows of one length"
        ) from None
    except (TypeError, RuntimeError) as error:
        raise UserInputError(f"{name} must be an array that NumPy can read: {error}") from None
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array  # JAX, TensorFlow


def convert_layers(name: str, value: Any) -> NDArray[Any]:
    """Convert an array, or a sequence with an array per layer, and remove a batch axis of 1."""
    if isinstance(value, list | tuple) and any(len(getattr(v, "shape", ())) > 1 for v in value):
        return _stack_layers(name, value)
    array = convert_tensor(name, value)
    if array.ndim != 5:
        return array
    if 1 not in array.shape[:2]:
        raise UserInputError(
            f"{name} has the shape {array.shape}, which holds a batch of several inputs; "
            "select one of them"
        )
    return array[:, 0] if array.shape[1] == 1 else array[0]


def _stack_layers(name: str, layers: Any) -> NDArray[Any]:
    """Convert one layer at a time, so that the peak memory is one copy."""
    shapes = {tuple(getattr(layer, "shape", ())) for layer in layers}
    if len(shapes) > 1:
        shape_list = " and ".join(map(str, sorted(shapes)))
        raise UserInputError(f"the layers of {name} must have one shape, not {shape_list}")
    (shape,) = shapes
    if len(shape) == 4 and shape[0] > 1:
        raise UserInputError(
            f"{name} holds a batch of {shape[0]} inputs; select one, "
            f"as in [layer[0] for layer in {name}]"
        )
    shape = shape[1:] if len(shape) == 4 else shape
    if 4 * len(layers) * np.prod(shape) > PYTHON_LIMITS.byte_count:
        raise UserInputError(
            f"{name} may take at most {PYTHON_LIMITS.byte_count:,} bytes in single precision, "
            f"but it has {len(layers)} arrays of the shape {shape}; pass a slice"
        )
    stack = np.empty((len(layers), *shape), np.float32)
    for index, layer in enumerate(layers):
        array = convert_tensor(name, layer)
        if array.dtype.kind not in "biuf" or np.ma.is_masked(array):
            raise UserInputError(f"{name} must hold real numbers, with no masked entries")
        with np.errstate(over="ignore"):
            stack[index] = array.reshape(shape)
    return stack


def build_axis_labels(
    tokens: Any, query_tokens: Any, query_count: int, key_count: int
) -> tuple[TokenizedText, TokenizedText | None]:
    """Return the labels of the keys, and those of the queries if they differ."""
    text = build_labels("tokens", tokens, key_count, "keys")
    if query_tokens is None and query_count == key_count:
        return text, None
    return text, build_labels("query_tokens", query_tokens, query_count, "queries")


def build_labels(name: str, value: Any, count: int, description: str) -> TokenizedText:
    """Return `count` labels as a text with one word each. If `value` is None, number them."""
    if value is None:
        value = [f"#{position}" for position in range(count)]
    # A string dtype would pad every label to the longest.
    is_list = isinstance(value, list | tuple)
    labels = np.array(value, object) if is_list else convert_tensor(name, value)
    if labels.shape not in ((count,), (1, count)):
        raise UserInputError(
            f"{name} must be a list of {count} labels, one for each of the {description}, "
            f"not of shape {labels.shape}"
        )
    words = [w.decode(errors="replace") if isinstance(w, bytes) else str(w) for w in labels.flat]
    words = [_SPACE_MARKER.sub("", word[:_MAX_LABEL_LENGTH]) for word in words]
    words = [make_printable(word)[:_MAX_LABEL_LENGTH] for word in words]
    return TokenizedText(list(range(count)), words, [f" {word}" for word in words], framed=False)
