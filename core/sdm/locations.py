"""Hard locations: the random addresses that have storage, and the Hamming scan over them.

Reference implementation: `reference.sdm.hamming_distances`.
"""

import threading
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._runtime.compiled import inlined, kernel
from .._runtime.display import format_repr
from .._runtime.simd import (
    VECTOR_WORDS,
    allocate_aligned,
    broadcast_scalar,
    count_bits,
    load_vector,
    store_vector,
)
from .bits import Bits, Indices, Words, pack_bits, unpack_bits, validate_bits
from .intersection import MAX_BITS

MAX_ADDRESS_BITS = 2**32  # 512 MiB, four times Kanerva's memory
MAX_LOCATIONS = 10**7
BLOCK_SIZE = 64  # locations whose words are contiguous, for SIMD
CUES_PER_SCAN = 32
_BLOCKS_PER_DRAW = 4  # changing this changes the addresses of every seed

_block_cache: WeakValueDictionary[tuple[int, int, int], Words] = WeakValueDictionary()
_cache_lock = threading.Lock()


class HardLocations:
    """Uniformly random n-bit addresses. Instances with equal arguments share one read-only copy.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    count : int
        Number of locations, from 1 to min(10⁷, 2³² // n).
    seed : int, default 0
        Non-negative random seed.

    Attributes
    ----------
    n, count : int
        Address length and number of locations.
    blocks : ndarray of uint64, shape (blocks, words, 64)
        Packed addresses, in blocks of 64 locations.
    """

    def __init__(self, n: int, count: int, seed: int = 0) -> None:
        self.n = checks.validate_integer("n", n, 1, MAX_BITS)
        max_count = min(MAX_LOCATIONS, MAX_ADDRESS_BITS // self.n)
        self.count = checks.validate_integer("locations", count, 1, max_count)
        key = (self.n, self.count, checks.validate_integer("seed", seed, 0))
        with _cache_lock:
            blocks = _block_cache.get(key)
            self.blocks = _block_cache[key] = _sample_addresses(*key) if blocks is None else blocks

    def __repr__(self) -> str:
        return format_repr(self, n=self.n, count=self.count)

    def get_addresses(self, indices: ArrayLike | None = None) -> Bits:
        """Return the addresses of the given locations.

        Parameters
        ----------
        indices : array_like of int, shape (k,), optional
            Location indices. The default is all locations.

        Returns
        -------
        ndarray of uint8, shape (k, n)
            Addresses as rows of 0 and 1.
        """
        rows = np.arange(self.count)[slice(None) if indices is None else np.asarray(indices)]
        return unpack_bits(self.blocks[rows // BLOCK_SIZE, :, rows % BLOCK_SIZE], self.n)

    def compute_distances(self, cues: ArrayLike) -> NDArray[np.uint16]:
        """Compute the Hamming distance from each cue to each location.

        Parameters
        ----------
        cues : array_like, shape (k, n)
            Addresses of 0 and 1.

        Returns
        -------
        ndarray of uint16, shape (k, count)
            Distances in bits.
        """
        words = pack_bits(validate_bits("cues", cues, self.n, ndim=2))
        distances = np.empty((len(words), len(self.blocks), BLOCK_SIZE), np.uint16)
        _scan_distances(self.blocks, words, allocate_aligned(BLOCK_SIZE), distances)
        return distances.reshape(len(words), -1)[:, : self.count]

    def find_activated(self, cues: ArrayLike, radius: int) -> list[Indices]:
        """Find the locations within `radius` of each cue.

        Parameters
        ----------
        cues : array_like, shape (k, n)
            Addresses of 0 and 1.
        radius : int
            Maximum Hamming distance in bits, inclusive and at least 0.

        Returns
        -------
        list of ndarray
            Sorted location indices for each of the k cues.
        """
        words = pack_bits(validate_bits("cues", cues, self.n, ndim=2))
        max_distance = np.uint64(checks.validate_integer("radius", radius, 0))
        index_arrays = []
        for batch in np.array_split(words, -(-len(words) // CUES_PER_SCAN)):
            bitmasks = np.empty((len(batch), len(self.blocks)), dtype=np.uint64)
            _scan_activations(
                self.blocks, batch, max_distance, allocate_aligned(BLOCK_SIZE), bitmasks
            )
            index_arrays += [
                indices[indices < self.count] for indices in map(_find_set_bits, bitmasks)
            ]
        return index_arrays


def _find_set_bits(words: Words) -> Indices:
    word_indices = np.flatnonzero(words)
    bit_indices = np.flatnonzero(
        unpack_bits(words[word_indices], 64 * len(word_indices)).view(bool)
    )
    return 64 * word_indices[bit_indices // 64] + bit_indices % 64


def _sample_addresses(n: int, count: int, seed: int) -> Words:
    """Sample packed addresses of shape (blocks, words, BLOCK_SIZE)."""
    word_masks = pack_bits(np.ones(n, dtype=np.uint8))
    # Use a separate generator, so that patterns from default_rng(seed) differ from the addresses.
    generator = np.random.SFC64(seed)
    draw_count = -(-count // (_BLOCKS_PER_DRAW * BLOCK_SIZE))
    blocks = allocate_aligned(draw_count * _BLOCKS_PER_DRAW, len(word_masks), BLOCK_SIZE)
    for batch in np.split(blocks, draw_count):
        batch[:] = generator.random_raw((len(word_masks), _BLOCKS_PER_DRAW, BLOCK_SIZE)).swapaxes(
            0, 1
        )
    blocks[:, -1] &= word_masks[-1]
    blocks.flags.writeable = False
    return blocks


@inlined
def _count_differences(blocks: Words, block: int, cue: Words, counts: Words) -> None:
    """Write the distances from `cue` to one block to `counts`. The four sums stay in registers."""
    for start in range(0, BLOCK_SIZE, 4 * VECTOR_WORDS):
        offset = block * len(cue) * BLOCK_SIZE + start
        a = b = c = d = broadcast_scalar(0)
        for word in range(len(cue)):
            bits = broadcast_scalar(cue[word])
            a = a + count_bits(load_vector(blocks, offset) ^ bits)
            b = b + count_bits(load_vector(blocks, offset + VECTOR_WORDS) ^ bits)
            c = c + count_bits(load_vector(blocks, offset + 2 * VECTOR_WORDS) ^ bits)
            d = d + count_bits(load_vector(blocks, offset + 3 * VECTOR_WORDS) ^ bits)
            offset += BLOCK_SIZE
        for i, sums in enumerate((a, b, c, d)):
            store_vector(counts, start + i * VECTOR_WORDS, sums)


@kernel
def _scan_distances(
    blocks: Words, cues: Words, counts: Words, distances: NDArray[np.uint16]
) -> None:
    for block in range(len(blocks)):
        for cue in range(len(cues)):
            _count_differences(blocks, block, cues[cue], counts)
            for i in range(BLOCK_SIZE):
                distances[cue, block, i] = counts[i]


@kernel
def _scan_activations(
    blocks: Words, cues: Words, radius: np.uint64, counts: Words, bitmasks: Words
) -> None:
    """Set a bit for each location within `radius`. Each block is loaded once for all `cues`."""
    for block in range(len(blocks)):
        for cue in range(len(cues)):
            _count_differences(blocks, block, cues[cue], counts)
            bits = np.uint64(0)
            for i in range(BLOCK_SIZE):
                bits |= np.uint64(counts[i] <= radius) << np.uint64(i)
            bitmasks[cue, block] = bits
