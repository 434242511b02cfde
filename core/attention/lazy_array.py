"""A lazily evaluated array of shape (layers, heads, …)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .layers import Float32Array


class LazyHeadArray(NDArrayOperatorsMixin):
    """Read-only array in which `array[layer, head]` or `array[layer]` computes only that part.

    Any other operation, such as `np.asarray(array)` or `array.mean()`, may compute the whole array.
    """

    dtype = np.dtype(np.float32)

    def __init__(
        self, shape: tuple[int, ...], compute_heads: Callable[[int, int | slice], Float32Array]
    ) -> None:
        self.shape, self.ndim, self._compute_heads = shape, len(shape), compute_heads

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Float32Array]:
        return (self[layer] for layer in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        layer, *rest = index if isinstance(index, tuple) and index else (index,)
        if _is_integer(layer):
            layer = range(len(self))[layer]
            # Restore the leading axes, because NumPy's advanced indexing rules depend on them.
            if rest and _is_integer(rest[0]):
                return self._compute_heads(layer, range(self.shape[1])[rest[0]])[None, None][
                    0, 0, *rest[1:]
                ]
            return self._compute_heads(layer, slice(None))[None][0, *rest]
        is_basic_index = all(_is_integer(item) or isinstance(item, slice) for item in rest)
        if isinstance(layer, slice) and is_basic_index and (layers := range(len(self))[layer]):
            return np.stack([np.array(self[i, *rest]) for i in layers])
        return np.asarray(self)[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = np.empty(self.shape, dtype or self.dtype)
        for i, layer in enumerate(self):
            array[i] = layer
        return array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(out, LazyHeadArray) for out in kwargs.get("out", ())):
            return NotImplemented  # there is no buffer to write to
        arrays = (np.asarray(x) if isinstance(x, LazyHeadArray) else x for x in inputs)
        return getattr(ufunc, method)(*arrays, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"LazyHeadArray(shape={self.shape})"


def _is_integer(index: Any) -> bool:
    return isinstance(index, int | np.integer) and not isinstance(index, bool)


def expand_kv_heads(head_count: int, vectors: Float32Array) -> Float32Array | LazyHeadArray:
    """Index `vectors`, of shape (layers, kv_heads, tokens, d), by query head without copying."""
    layer_count, kv_head_count, *rest = vectors.shape
    if kv_head_count == head_count:
        return vectors
    return LazyHeadArray(
        (layer_count, head_count, *rest), partial(_select_kv_heads, vectors, head_count)
    )


def _select_kv_heads(
    vectors: Float32Array, head_count: int, layer: int, head: int | slice
) -> Float32Array:
    kv_indices = np.arange(head_count) // (head_count // vectors.shape[1])
    return vectors[layer, kv_indices[head]]
