"""Explicit SIMD vectors for kernels: uint64 lanes with & | ^ ~ + << >>, float lanes with + and *.

They replace the auto-vectoriser, which fails on short rows and early exits and does not keep
accumulators in registers. A vector is `VECTOR_WORDS` 64-bit words wide: eight with AVX2 or AVX-512,
otherwise four. No result may depend on that width.

    load_vector(array, i)           read from flat index i, without bounds checks
    store_vector(array, i, vector)  write at flat index i, without bounds checks
    broadcast_scalar(scalar)        copy scalar to every lane; any integer becomes a uint64
    funnel_shift(high, low, n)      per lane, the 64 bits of high:low that start at bit n
    count_bits(vector)              per lane, the number of set bits
    sum_lanes(vector)               the sum of all lanes
    is_zero(vector)                 whether no bit is set
"""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

if sys.platform == "emscripten":  # kernels are precompiled, so these are placeholders
    HAS_AVX512, VECTOR_WORDS = False, 4
    funnel_shift = is_zero = load_vector = count_bits = broadcast_scalar = store_vector = (
        sum_lanes
    ) = None
else:
    from .intrinsics import (
        HAS_AVX512,
        VECTOR_WORDS,
        broadcast_scalar,
        count_bits,
        funnel_shift,
        is_zero,
        load_vector,
        store_vector,
        sum_lanes,
    )

__all__ = [
    "HAS_AVX512",
    "VECTOR_WORDS",
    "broadcast_scalar",
    "count_bits",
    "funnel_shift",
    "is_zero",
    "load_vector",
    "store_vector",
    "sum_lanes",
]

LINE_WORDS = 8  # words in a cache line, and in the widest vector
Vector = Any  # exists only inside kernels


def allocate_aligned(*shape: int) -> NDArray[np.uint64]:
    """Return a zeroed uint64 array aligned to a cache line, so that no load spans two lines."""
    words = np.zeros(math.prod(shape) + LINE_WORDS, dtype=np.uint64)
    offset = -words.ctypes.data // 8 % LINE_WORDS
    return words[offset : offset + math.prod(shape)].reshape(shape)
