"""The frames of a user's simulation. `simulation/custom_frame.js` also parses them.

A frame is a prefix, JSON metadata and the picture. The prefix has `run` and the step at the same
offsets as a lattice's header, and `MARKER` in place of its geometry.
"""

import json
import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..simulations.pictures import Picture

MARKER = 256
_PREFIX = struct.Struct("<4HdI")  # columns, rows, MARKER, run, step, metadata length
_PICTURE_FIELDS = ("kind", "ramp", "colour_count", "labels", "stride")


@dataclass(frozen=True)
class CustomFrame:
    view: str
    run: int
    step: int
    picture: Picture
    observables: dict[str, float | None]  # None if not finite
    histograms: dict[str, list[Any]]  # the lowest edge, the bin width and the counts
    error: str = ""


def is_custom_frame(frame: bytes) -> bool:
    return _PREFIX.unpack_from(frame)[2] == MARKER


def get_bit_depth(picture: Picture) -> int:
    return next((depth for depth in (1, 2, 4) if 0 < picture.colour_count <= 2**depth), 8)


def encode_custom_frame(frame: CustomFrame) -> bytes:
    picture, depth = frame.picture, get_bit_depth(frame.picture)
    metadata = {name: getattr(frame, name) for name in ("view", "observables", "histograms")}
    metadata |= {name: getattr(picture, name) for name in _PICTURE_FIELDS}
    text = json.dumps(metadata | {"error": frame.error, "depth": depth}).encode()
    rows, columns = picture.values.shape[:2]
    prefix = _PREFIX.pack(columns, rows, MARKER, frame.run, frame.step, len(text))
    return b"".join([prefix, text, _pack_values(picture.values.ravel(), depth).tobytes()])


def _pack_values(values: NDArray[Any], depth: int) -> NDArray[Any]:
    """The first value takes the most significant bits of a byte."""
    if depth in (1, 8):
        return np.packbits(values) if depth == 1 else values
    per_byte = 8 // depth
    packed = np.zeros(-(-len(values) // per_byte), np.uint8)
    for index in range(per_byte):
        part = values[index::per_byte]
        packed[: len(part)] |= part * np.uint8(1 << (8 - depth * (index + 1)))
    return packed


def decode_custom_frame(frame: bytes) -> CustomFrame:
    columns, rows, _, run, step, length = _PREFIX.unpack_from(frame)
    metadata = json.loads(frame[_PREFIX.size : _PREFIX.size + length])
    kind, depth = metadata["kind"], metadata.pop("depth")
    values = np.frombuffer(frame[_PREFIX.size + length :], "<u2" if kind == "points" else "u1")
    if depth < 8:
        shifts = np.arange(8 - depth, -1, -depth, dtype=np.uint8)
        values = (values[:, None] >> shifts).ravel()[: rows * columns] & (2**depth - 1)
    fields = {name: metadata.pop(name) for name in _PICTURE_FIELDS}
    fields |= {name: tuple(fields[name]) for name in ("ramp", "labels")}
    shape = (rows, columns, 3) if kind == "rgb" else (rows, columns)
    picture = Picture(values=values.reshape(shape), **fields)
    return CustomFrame(run=run, step=int(step), picture=picture, **metadata)


def subsample_custom_frame(frame: bytes, max_side: int) -> bytes:
    decoded = decode_custom_frame(frame)
    return encode_custom_frame(replace(decoded, picture=decoded.picture.subsample(max_side)))
