"""Reader for the safetensors format: an 8-byte header length, a JSON header, then the data."""

import io
import json
import math
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import UserInputError

# The supported dtypes and their NumPy type strings. A bfloat16 is the upper half of a float32.
DTYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind, sizes in {"F": (16, 32, 64), "I": (8, 16, 32, 64), "U": (8, 16, 32, 64)}.items()
    for bits in sizes
}
_DTYPE_BITS = (
    {name: 8 * np.dtype(kind).itemsize for name, kind in DTYPES.items()}
    | {f"F8_{kind}": 8 for kind in ("E4M3", "E5M2", "E8M0", "E4M3FNUZ", "E5M2FNUZ")}
    | {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6, "C64": 64}
)
_MAX_HEADER_BYTES = 100_000_000  # the format's limit
_CHUNK_SIZE = 1 << 17  # elements converted at a time, to avoid a second copy of the tensor


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's dtype, shape and byte range in the file."""

    dtype: str
    shape: tuple[int, ...]
    start: int
    stop: int


def read_header(file: BinaryIO) -> tuple[dict[str, TensorInfo], dict[str, str]]:
    """Return the tensor entries and the metadata. The header and tensors must cover the file."""
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header_length = int.from_bytes(file.read(8), "little")
    if header_length > min(file_size - 8, _MAX_HEADER_BYTES):
        raise UserInputError("it does not begin with a header")
    try:
        header = json.loads(file.read(header_length).decode())
        json.dumps(header, ensure_ascii=False, allow_nan=False).encode()  # json.loads is lax
        metadata = header.pop("__metadata__", None)
        metadata = {} if metadata is None else metadata
        tensors = {name: _parse_entry(entry, 8 + header_length) for name, entry in header.items()}
        if not all(isinstance(value, str) for value in metadata.values()):
            raise ValueError
    except AttributeError, KeyError, RecursionError, TypeError, ValueError:
        raise UserInputError("its header is damaged") from None
    spans = sorted((tensor.start, tensor.stop) for tensor in tensors.values())
    if [8 + header_length, *(stop for _, stop in spans)] != [
        *(start for start, _ in spans),
        file_size,
    ]:
        raise UserInputError("its size does not match its header, so it may be truncated")
    return tensors, metadata


def _parse_entry(entry: dict[str, Any], offset: int) -> TensorInfo:
    dtype, shape, (start, stop) = entry["dtype"], entry["shape"], entry["data_offsets"]
    has_valid_integers = all(type(n) is int and 0 <= n < 2**64 for n in [start, stop, *shape])
    if not (
        has_valid_integers and isinstance(shape, list) and len(shape) <= 64
    ):  # NumPy's maximum ndim
        raise ValueError
    if math.prod(shape) * _DTYPE_BITS[dtype] != 8 * (stop - start):
        raise ValueError
    return TensorInfo(dtype, tuple(shape), offset + start, offset + stop)


def read_into(out: NDArray[Any], file: BinaryIO, tensor: TensorInfo, offset: int = 0) -> None:
    """Fill the contiguous array `out` with the elements of `tensor`, starting at `offset`."""
    dtype, flat_out = np.dtype(DTYPES[tensor.dtype]), out.reshape(-1)
    file.seek(tensor.start + offset * dtype.itemsize)
    for start in range(0, len(flat_out), _CHUNK_SIZE):
        chunk = flat_out[start : start + _CHUNK_SIZE]
        buffer = chunk if chunk.dtype == dtype else np.empty(len(chunk), dtype)
        if file.readinto(buffer.view(np.uint8)) != buffer.nbytes:  # type: ignore[attr-defined]
            raise UserInputError("the file was truncated while it was being read")
        if tensor.dtype == "BF16":
            np.left_shift(buffer, 16, out=chunk.view(np.uint32), dtype=np.uint32)
        elif buffer is not chunk:
            chunk[:] = buffer
