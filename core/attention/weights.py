"""Loading of model weights from safetensors files directly into their destination arrays."""

import re
import threading
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .._runtime.threads import yield_control
from ..errors import UserInputError
from ..io.safetensors import TensorInfo, read_header, read_into
from .checkpoint import list_weight_files
from .config import CONFIG_FILE
from .layers import Float32Array

_FLOAT_DTYPES = ("F32", "F16", "BF16", "F64")
_DTYPE_REQUIREMENT = "must hold float32, float16 or bfloat16 tensors"
# Older checkpoints also store the causal mask and other non-trainable buffers.
_BUFFER_SUFFIXES = (
    ".attn.bias",
    ".attn.masked_bias",
    ".position_ids",
    ".token_type_ids",
    ".inv_freq",
)


class _TensorFile:
    """A thread-safe safetensors file that stays open until it is garbage-collected."""

    def __init__(self, path: Path) -> None:
        self.name, self._lock = path.name, threading.Lock()
        self._file: BinaryIO = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        try:
            self.tensors, _ = read_header(self._file)
        except UserInputError as error:
            raise UserInputError(f"{self.name} {_DTYPE_REQUIREMENT}, but {error}") from None

    def read_tensor(self, out: Float32Array, tensor: TensorInfo, offset: int = 0) -> None:
        with self._lock:
            read_into(out, self._file, tensor, offset)


class EmbeddingTable:
    """An embedding matrix with one row per token. Rows are read from disk until `load_matrix`."""

    def __init__(self, file: _TensorFile, tensor: TensorInfo) -> None:
        self._file, self._tensor, self._lock = file, tensor, threading.Lock()
        self._matrix: Float32Array | None = None
        self.row_count, self.width = tensor.shape

    def read_rows(self, ids: Sequence[int]) -> Float32Array:
        if max(ids) >= self.row_count:
            raise UserInputError(
                f"the model has {self.row_count:,} tokens, and none with the id {max(ids)}"
            )
        if self._matrix is not None:
            return self._matrix[list(ids)]
        rows = np.empty((len(ids), self.width), np.float32)
        for row, token_id in zip(rows, ids, strict=True):
            self._file.read_tensor(row, self._tensor, token_id * self.width)
        return rows

    def load_matrix(self) -> Float32Array:
        with self._lock:
            if self._matrix is None:
                self._matrix = self._read_slice(0, self.row_count)
        return self._matrix

    def is_equal(self, other: EmbeddingTable) -> bool:
        return (self.row_count, self.width) == (other.row_count, other.width) and all(
            np.array_equal(self._read_slice(start, 1024), other._read_slice(start, 1024))
            for start in range(0, self.row_count, 1024)
        )

    def _read_slice(self, start: int, max_rows: int) -> Float32Array:
        rows = np.empty((min(max_rows, self.row_count - start), self.width), np.float32)
        self._file.read_tensor(rows, self._tensor, start * self.width)
        return rows


class WeightLoader:
    """The checkpoint tensors whose names start with one of `prefixes`. Each can be popped once."""

    def __init__(self, directory: Path, prefixes: Iterable[str]) -> None:
        self._remaining: dict[str, tuple[_TensorFile, TensorInfo]] = {}
        prefix_tuple = tuple(prefixes)
        for file in map(_TensorFile, list_weight_files(directory)):
            for stored_name, tensor in file.tensors.items():
                name = _normalize_name(stored_name)
                if not name.startswith(prefix_tuple) or name.endswith(_BUFFER_SUFFIXES):
                    continue
                if tensor.dtype not in _FLOAT_DTYPES:
                    raise UserInputError(
                        f"{file.name} {_DTYPE_REQUIREMENT}, "
                        f"but {stored_name} is {_format_dtype(tensor.dtype)}"
                    )
                if name in self._remaining:
                    raise UserInputError(f"the model's files hold {name} twice")
                self._remaining[name] = file, tensor

    def __contains__(self, name: str) -> bool:
        return name in self._remaining

    def pop_tensor(self, name: str, *shape: int) -> Float32Array:
        """Pop a tensor as float32. In `shape`, −1 matches any length."""
        return self.pop_concatenated({name: shape})

    def pop_concatenated(self, shapes: dict[str, tuple[int, ...]]) -> Float32Array:
        """Pop the tensors named in `shapes`, and concatenate them along axis 0."""
        yield_control()
        entries = [self._pop_entry(name, shape) for name, shape in shapes.items()]
        row_count = sum(tensor.shape[0] for _, tensor in entries)
        remainder = output = np.empty((row_count, *entries[0][1].shape[1:]), np.float32)
        for file, tensor in entries:
            file.read_tensor(remainder[: tensor.shape[0]], tensor)
            remainder = remainder[tensor.shape[0] :]
        return output

    def pop_embedding(self, name: str, width: int, row_count: int = -1) -> EmbeddingTable:
        return EmbeddingTable(*self._pop_entry(name, (row_count, width)))

    def check_all_consumed(self) -> None:
        """Reject any unconsumed tensor, such as a scale or adapter, that would affect results."""
        if self._remaining:
            name = min(self._remaining)
            file, _ = self._remaining[name]
            raise UserInputError(f"{file.name} holds {name}, an unsupported tensor")

    def _pop_entry(self, name: str, shape: tuple[int, ...]) -> tuple[_TensorFile, TensorInfo]:
        if name not in self._remaining:
            raise UserInputError(f"the model's files lack {name!r}")
        file, tensor = self._remaining.pop(name)
        matches = (
            expected in (-1, actual) for expected, actual in zip(shape, tensor.shape, strict=True)
        )
        if len(tensor.shape) != len(shape) or not all(matches):
            raise UserInputError(
                f"the shape of {name}, {tensor.shape}, does not fit the model's {CONFIG_FILE}"
            )
        return file, tensor


def _format_dtype(dtype: str) -> str:
    """Convert a safetensors dtype to its common name: I8 to int8, F8_E4M3 to float8_e4m3."""
    type_names = {"I": "int", "U": "uint", "F": "float", "C": "complex"}
    return re.sub(r"^[A-Z]+", lambda match: type_names.get(match[0], match[0]), dtype).lower()


def _normalize_name(name: str) -> str:
    """Strip the base-model prefix, and map the legacy gamma and beta to weight and bias."""
    name = name.removeprefix("bert.").removeprefix("transformer.").removeprefix("model.")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
