"""Validation, packing and random flipping of bit vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UserInputError

Bits = NDArray[np.uint8]
Words = NDArray[np.uint64]
Indices = NDArray[np.intp]


def validate_bits(name: str, value: ArrayLike, length: int | None = None, ndim: int = 1) -> Bits:
    """Return `value` as a new uint8 vector of 0 and 1, or as rows of them if `ndim` is 2.

    `length`, if given, must match the last axis.
    """
    expected = "a vector of" if ndim == 1 else "rows of"
    expected += " bits" if length is None else f" {length:,} bits"
    try:
        array = np.asarray(value)
    except ValueError:
        raise UserInputError(f"{name} must be {expected}") from None
    if array.ndim != ndim or array.size == 0 or length not in (None, array.shape[-1]):
        raise UserInputError(f"{name} must be {expected}, not of shape {array.shape}")
    if array.dtype.kind not in "biuf" or not ((array == 0) | (array == 1)).all():
        raise UserInputError(f"{name} must hold only 0 and 1")
    return np.array(array, dtype=np.uint8, order="C")


def pack_bits(bits: Bits) -> Words:
    """Pack the last axis into 64-bit words, padding the last word with zeros."""
    n = bits.shape[-1]
    octets = np.zeros((*bits.shape[:-1], -(-n // 64) * 8), dtype=np.uint8)
    octets[..., : -(-n // 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return octets.view(np.uint64)


def unpack_bits(words: Words, n: int) -> Bits:
    """Return the first `n` bits of each row of `words`."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n, bitorder="little")


def flip_bits(bits: Bits, count: int, rng: np.random.Generator) -> Bits:
    """Return a copy with exactly `count` bits flipped. A seed fixes the order at any `count`."""
    result = bits.copy()
    result[rng.permutation(len(bits))[:count]] ^= 1
    return result


def bits_to_signs(bits: Bits) -> NDArray[np.float64]:
    """Map 0 to −1 and 1 to +1."""
    return 2.0 * bits - 1
