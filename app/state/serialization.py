"""JSON serialization of results, for the live page and for exported files."""

import base64
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbslab.core.errors import UserInputError

from .results import Result

_JSON_SCALARS = {str, int, bool, type(None)}
_DTYPE_NAMES = ("uint8", "int8", "uint16", "int16", "int32", "uint32", "float32", "float64")
_TYPED_ARRAYS = {np.dtype(name): name for name in _DTYPE_NAMES}


def to_json_value(value: Any) -> Any:
    """Convert `value` to JSON types. Arrays become base64, and ∞ and NaN {"$number": text}."""
    if type(value) in _JSON_SCALARS:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$number": json.dumps(value)}
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {name: to_json_value(item) for name, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if value.dtype not in _TYPED_ARRAYS:
            value = value.astype(np.uint8 if value.dtype.kind == "b" else np.float64)
        encoded = base64.b64encode(value.tobytes()).decode()
        return {"$array": encoded, "dtype": _TYPED_ARRAYS[value.dtype], "shape": value.shape}
    if isinstance(value, bytes):
        return to_json_value(np.frombuffer(value, np.uint8))
    return [to_json_value(item) for item in value]


def dump_json(value: Any) -> str:
    """Return the JSON text of `to_json_value`'s result. It is safe in a <script> element."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def encode_column(values: Any) -> Any:
    """Convert a column. A stack of images or of lines becomes a list of arrays."""
    return to_json_value(list(values) if getattr(values, "ndim", 1) > 1 else values)


def encode_metadata(result: Result) -> dict[str, Any]:
    """Convert every field of `result` except `tables`."""
    axes = {
        name: {"span": a.span, "label": a.label, "ticks": a.ticks and sorted(a.ticks.items())}
        for name, a in result.axes.items()
    }
    rest = {name: value for name, value in vars(result).items() if name != "tables"}
    return to_json_value(rest | {"axes": axes})


class DeltaEncoder:
    """Encodes one page's results. A column that the page already has is sent as null."""

    def __init__(self) -> None:
        self._sent: dict[tuple[str, str], tuple[Any, Any]] = {}

    def encode_result(self, result: Result) -> dict[str, Any]:
        sent, tables = {}, {}
        for name, table in result.tables.items():
            changed: dict[str, Any] = {}
            for column_name, values in table.items():
                old_values, old = self._sent.get((name, column_name), (None, None))
                new = old if values is old_values else encode_column(values)
                sent[name, column_name] = values, new
                changed[column_name] = None if new == old else new
            tables[name] = changed
        self._sent = sent
        return encode_metadata(result) | {"tables": tables}


def parse_json(text: Any, expected_type: type) -> Any:
    """Parse JSON from a page. Raise UserInputError unless it has `expected_type`."""
    try:
        value = json.loads(text)
    except TypeError, ValueError, RecursionError:
        value = None
    if not isinstance(value, expected_type):
        raise UserInputError("the page sent a message that the server cannot read")
    return value
