"""Reading of named arrays from .npy, .npz or .safetensors bytes. Nothing is ever unpickled."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Collection
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UserInputError
from .safetensors import DTYPES, TensorInfo, read_header, read_into

MAX_BYTES = 100_000_000  # total uncompressed size of the requested arrays
_INVALID_FILE_MESSAGE = (
    "this is not an .npz, .npy or .safetensors file, or it is damaged. "
    "Save the arrays with numpy.savez or with safetensors."
)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_NPY_HEADER_READERS = {
    1: np.lib.format.read_array_header_1_0,
    2: np.lib.format.read_array_header_2_0,
}


def read_tensors(data: bytes, names: Collection[str]) -> dict[str, Any]:
    """Map each array name in `data` to its array if it is in `names`, and otherwise to None.

    bfloat16 is converted to float32. safetensors has no string arrays, so metadata entries in
    `names` are also returned, as strings.
    """
    if data.startswith(np.lib.format.MAGIC_PREFIX):  # np.savez gives an unnamed array this name
        return {"arr_0": _read_npy("the array", lambda: io.BytesIO(data), len(data))}
    return _read_npz(data, names) if data.startswith(b"PK\3\4") else _read_safetensors(data, names)


def estimate_memory(data: bytes) -> int:
    """Return an upper bound on the bytes that the arrays in `data` need, without reading them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return min(sum(member.file_size for member in archive.infolist()), MAX_BYTES)
    except _ZIP_ERRORS:
        return 2 * len(data)  # bfloat16 doubles in size as float32


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise UserInputError(
            f"its arrays take {byte_count / 1e6:,.0f} MB once uncompressed, and at most "
            f"{MAX_BYTES / 1e6:.0f} MB are read. Save smaller arrays."
        )


def _read_npz(data: bytes, names: Collection[str]) -> dict[str, Any]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _ZIP_ERRORS:
        raise UserInputError(_INVALID_FILE_MESSAGE) from None
    members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
    selection = {name: member for name, member in members.items() if name in names}
    # NumPy writes only these two compression types, and zipfile decompresses others unboundedly.
    compression_types = {member.compress_type for member in members.values()}
    if not compression_types or compression_types - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UserInputError(_INVALID_FILE_MESSAGE)
    _check_size(sum(member.file_size for member in selection.values()))
    return dict.fromkeys(members) | {
        n: _read_npy(n, partial(archive.open, member), member.file_size)
        for n, member in selection.items()
    }


def _read_npy(name: str, open_file: Callable[[], IO[bytes]], size: int) -> NDArray[Any]:
    """Read an .npy member. NumPy's reader would first allocate whatever the header declares."""
    try:
        with open_file() as file:
            shape, is_fortran_order, dtype = _NPY_HEADER_READERS[np.lib.format.read_magic(file)[0]](
                file
            )
            if dtype.kind in "biufUS":
                flat_array = np.frombuffer(file.read(size), dtype, math.prod(shape))
                return flat_array.reshape(shape, order="F" if is_fortran_order else "C")
    except Exception:  # a corrupt header can raise any exception of Python's parser
        raise UserInputError(_INVALID_FILE_MESSAGE) from None
    raise UserInputError(
        f"{name} must hold real numbers or text, not {dtype.name}. "
        "Convert it with .astype(float) or .astype(str) before saving."
    )


def _read_safetensors(data: bytes, names: Collection[str]) -> dict[str, Any]:
    file = io.BytesIO(data)
    try:
        tensors, metadata = read_header(file)
    except UserInputError:
        raise UserInputError(_INVALID_FILE_MESSAGE) from None
    selection = {name: tensor for name, tensor in tensors.items() if name in names}
    _check_size(sum(tensor.stop - tensor.start for tensor in selection.values()))
    arrays = {name: _read_tensor(name, file, tensor) for name, tensor in selection.items()}
    return dict.fromkeys(tensors) | arrays | {n: text for n, text in metadata.items() if n in names}


def _read_tensor(name: str, file: io.BytesIO, tensor: TensorInfo) -> NDArray[Any]:
    if tensor.dtype not in DTYPES:
        raise UserInputError(
            f"{name} must hold real numbers of 16 bits or more, not {tensor.dtype}"
        )
    array = np.empty(tensor.shape, np.float32 if tensor.dtype == "BF16" else DTYPES[tensor.dtype])
    read_into(array, file, tensor)
    return array
