"""Browser kernel backend: calls kernels precompiled to WebAssembly, where numba cannot run.

`tools/build_kernels.py` writes the module and a manifest of its signatures. Each entry point takes
one buffer of 8-byte slots: `RESULT_BYTES` for the result, then the arguments. A scalar fills one
slot, and an array is (size, item size, address, shape…, strides…). Kernels operate directly on
NumPy's memory.
"""

import ctypes
import functools
import json
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gibbslab.assets import ASSETS

RESULT_BYTES = 64
_SLOT_FORMATS = {"bool": "?7x", "float32": "f4x", "float64": "d", "uint64": "Q"}  # default: "q"


class Parameter(NamedTuple):
    dtype: str
    ndim: int | None = None  # None for a scalar
    layout: str = "A"  # C-contiguous (C), Fortran-contiguous (F) or any strides (A)
    is_writable: bool = False


@functools.cache
def _load_manifest() -> dict[str, Any]:
    return json.loads((ASSETS / "site/kernels.json").read_bytes())["kernels"]


@functools.cache
def _load_entry_point(symbol: str) -> Callable[[bytes], int]:
    function = _load_library()[symbol]
    function.argtypes, function.restype = [ctypes.c_char_p], ctypes.c_int
    return function


@functools.cache
def _load_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(ASSETS / "site/kernels.wasm"))


def get_kernel_name(function: Callable[..., Any]) -> str:
    """Return the key of `function` in the kernel manifest."""
    return f"{function.__module__}.{function.__name__}".removeprefix("gibbslab.")


def create_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return a wrapper that calls the precompiled `function`. `options` applied at build time."""
    name = get_kernel_name(function)
    callers: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @functools.wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        signature = tuple(
            [
                (v.dtype, v.ndim, v.flags.num) if isinstance(v, np.ndarray) else type(v)
                for v in arguments
            ]
        )
        if signature not in callers:
            callers[signature] = _resolve_overload(name, arguments)
        return callers[signature](arguments)

    return call_kernel


def _resolve_overload(name: str, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """Return a caller for the overload that accepts `arguments` with the fewest array copies."""
    candidates = []
    for overload in _load_manifest().get(name, []):
        parameters = [Parameter(*entry) for entry in overload["parameters"]]
        if len(parameters) == len(arguments) and all(
            map(_is_convertible, arguments, parameters, strict=True)
        ):
            copy_indices = [
                k
                for k, value in enumerate(arguments)
                if not _can_pass_directly(value, parameters[k])
            ]
            candidates.append((copy_indices, parameters, overload))
    if not candidates:
        actual_types = ", ".join(
            f"{v.ndim}-D {v.dtype}" if isinstance(v, np.ndarray) else type(v).__name__
            for v in arguments
        )
        raise TypeError(
            f"{name} was not compiled for the browser with the arguments ({actual_types})"
        )
    copy_indices, parameters, overload = min(candidates, key=lambda candidate: len(candidate[0]))
    direct_caller = _build_caller(name, overload["symbol"], parameters, overload["result"])
    return (
        functools.partial(_call_with_copies, name, direct_caller, parameters, copy_indices)
        if copy_indices
        else direct_caller
    )


def _is_convertible(value: Any, parameter: Parameter) -> bool:
    """Return whether `value` converts to `parameter` with the same result as under numba."""
    dtype = np.dtype(parameter.dtype)
    if parameter.ndim is not None:
        if not isinstance(value, np.ndarray) or value.ndim != parameter.ndim:
            return False
        # NumPy's default integer has 32 bits in a browser, and 64 where the kernel was compiled.
        return value.dtype == dtype or (value.dtype == np.int32 and dtype == np.int64)
    if isinstance(value, bool | np.bool_):
        return dtype.kind == "b"
    if isinstance(value, int | np.integer):  # struct.pack rejects a value out of range
        return dtype.kind != "b" and (dtype.itemsize == 8 or type(value) is dtype.type)
    return isinstance(value, float | np.floating) and np.dtype(type(value)) == dtype


def _can_pass_directly(value: Any, parameter: Parameter) -> bool:
    return parameter.ndim is None or (
        value.dtype == parameter.dtype
        and value.flags.aligned
        and (parameter.layout == "A" or value.flags[parameter.layout])
        and (value.flags.writeable or not parameter.is_writable)
    )


def _build_caller(
    name: str, symbol: str, parameters: list[Parameter], result_format: str
) -> Callable[..., Any]:
    slot_formats = [
        _SLOT_FORMATS.get(parameter.dtype, "q")
        if parameter.ndim is None
        else f"{3 + 2 * parameter.ndim}q"
        for parameter in parameters
    ]
    pack = struct.Struct(f"<{RESULT_BYTES}x{''.join(slot_formats)}").pack
    unpack, entry_point = struct.Struct(result_format).unpack_from, _load_entry_point(symbol)
    array_flags = [parameter.ndim is not None for parameter in parameters]

    def call_kernel(arguments: tuple[Any, ...]) -> Any:
        slots: list[Any] = []
        for v, is_array in zip(arguments, array_flags, strict=True):
            slots += (v.size, v.itemsize, v.ctypes.data, *v.shape, *v.strides) if is_array else (v,)
        buffer = pack(*slots)  # a new, unshared bytes object, so the kernel may write to it
        if entry_point(buffer):
            raise ArithmeticError(f"{name} failed with a runtime error, such as a division by zero")
        results = unpack(buffer)
        return results if len(results) > 1 else results[0] if results else None

    return call_kernel


def _call_with_copies(
    name: str,
    direct_caller: Callable[..., Any],
    parameters: list[Parameter],
    copy_indices: list[int],
    arguments: tuple[Any, ...],
) -> Any:
    """Call the kernel with copies of the arguments at `copy_indices`, then copy changes back."""
    converted = list(arguments)
    for k in copy_indices:
        other_arrays = [v for j, v in enumerate(arguments) if j != k and isinstance(v, np.ndarray)]
        if any(np.shares_memory(arguments[k], other) for other in other_arrays):
            raise TypeError(f"argument {k + 1} of {name} needs a copy, but overlaps another")
        order: Any = parameters[k].layout
        converted[k] = np.array(arguments[k], parameters[k].dtype, order=order)
    result = direct_caller(converted)
    for k in copy_indices:
        _copy_back(name, converted[k], arguments[k])
    return result


def _copy_back(name: str, copy: NDArray, original: NDArray) -> None:
    if not np.array_equal(copy, original, equal_nan=copy.dtype.kind == "f"):
        original[...] = copy  # raises ValueError if the original is read-only
        if copy.dtype != original.dtype and not np.array_equal(copy, original):
            raise OverflowError(f"{name} wrote a number that {original.dtype} cannot hold")
