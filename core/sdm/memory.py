"""Kanerva's sparse distributed memory.

A write adds its pointer, as ±1, to the counters of every location within the radius of its address.
A read sums the counters of every location within the radius of its cue, and takes the sign.

A location's counters are the sum of the pointers written there, so this implementation stores a
list of those writes instead. The sums are the same, and Kanerva's 10⁶ × 1000 counters become
four bytes for each location that a write activates.

Reference implementation: `reference.sdm.CounterMemory`.
"""

import threading
import warnings
from array import array
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.display import format_repr
from .._runtime.interrupts import defer_interrupt
from .._runtime.threads import map_in_threads
from ..errors import UserInputError
from .bits import Bits, Indices, validate_bits
from .intersection import MAX_BITS, compute_ball_fractions
from .locations import CUES_PER_SCAN, HardLocations
from .reads import ReadResult, SdmRecall, read_repeatedly, sum_votes

MAX_COPIES = 10**8  # 400 MB; Kanerva's 10,000 patterns make about 10⁷
WRITES_PER_SCAN = 2 * CUES_PER_SCAN  # one batch for each of two threads
END_OF_LIST = -1

_flush_lock = threading.Lock()  # concurrent readers of one memory each flush its pending writes


class SparseDistributedMemory:
    """Kanerva's sparse distributed memory, with random hard locations in {0, 1}ⁿ.

    Parameters
    ----------
    n : int
        Address length in bits, from 1 to 20,000.
    locations : int
        Number of hard locations, from 1 to min(10⁷, 2³² // n).
    radius : int
        Read and write radius in bits, from 0 to n.
    seed : int, default 0
        Non-negative random seed for the hard locations.
    pointer_length : int, optional
        Length in bits of the stored data, at least 1. The default is n.

    Attributes
    ----------
    n, radius, pointer_length : int
        Address length, radius and pointer length, in bits.
    locations : HardLocations
        Addresses of the hard locations.

    Examples
    --------
    >>> from gibbslab.core import SparseDistributedMemory
    >>> memory = SparseDistributedMemory(8, locations=100, radius=3)
    >>> memory.write([1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0])
    >>> memory.read([0, 1, 1, 1, 0, 0, 0, 0]).tolist()
    [1, 0, 1, 0, 1, 0, 1, 0]
    """

    def __init__(
        self,
        n: int,
        locations: int,
        radius: int,
        seed: int = 0,
        *,
        pointer_length: int | None = None,
    ) -> None:
        self.n = checks.validate_integer("n", n, 1, MAX_BITS)
        self.radius = checks.validate_integer("radius", radius, 0, self.n)
        length = self.n if pointer_length is None else pointer_length
        self.pointer_length = checks.validate_integer("pointer_length", length, 1)
        self.locations = HardLocations(n, locations, seed)
        self._mean_activated = self.locations.count * compute_ball_fractions(self.n)[self.radius]
        self._pointers = bytearray()
        self._pending: list[Bits] = []  # addresses of writes not yet linked to locations
        # A copy is one pattern at one location. Copies are numbered in write order, and those at a
        # location form a linked list from newest to oldest.
        self._heads = np.full(self.locations.count, END_OF_LIST, dtype=np.int32)
        self._previous = array("i")
        self._pattern_ends = array("i")  # one past each pattern's last copy

    def __repr__(self) -> str:
        return format_repr(
            self,
            n=self.n,
            locations=self.locations.count,
            radius=self.radius,
            stored=self.pattern_count,
        )

    @property
    def pattern_count(self) -> int:
        """The number of patterns written."""
        return len(self._pointers) // self.pointer_length

    def write(self, address: ArrayLike, pointer: ArrayLike) -> None:
        """Store `pointer` in every location within the radius of `address`.

        Parameters
        ----------
        address : array_like, shape (n,)
            Write address of 0 and 1.
        pointer : array_like, shape (pointer_length,)
            Data of 0 and 1.

        Raises
        ------
        UserInputError
            If all writes together would be expected to activate more than 10⁸ locations.
        """
        key = validate_bits("address", address, self.n)
        self._queue_writes(key[None], validate_bits("pointer", pointer, self.pointer_length)[None])
        if len(self._pending) >= WRITES_PER_SCAN:
            self._flush_writes()

    def write_many(self, addresses: ArrayLike, pointers: ArrayLike) -> None:
        """Store each row of `pointers` at the corresponding row of `addresses`.

        Parameters
        ----------
        addresses : array_like, shape (m, n)
            Write addresses of 0 and 1.
        pointers : array_like, shape (m, pointer_length)
            Data of 0 and 1.

        Raises
        ------
        UserInputError
            If all writes together would be expected to activate more than 10⁸ locations.
        """
        keys = validate_bits("addresses", addresses, self.n, ndim=2)
        values = validate_bits("pointers", pointers, self.pointer_length, ndim=2)
        if len(keys) != len(values):
            raise UserInputError(f"pointers must have {len(keys):,} rows, one for each address")
        self._queue_writes(keys, values)
        self._flush_writes()

    def read(self, address: ArrayLike) -> Bits:
        """Return the majority of each bit over the activated locations.

        Parameters
        ----------
        address : array_like, shape (n,)
            Read address of 0 and 1.

        Returns
        -------
        ndarray of uint8, shape (pointer_length,)
            Output bits. A tie gives the bit of `address`, or 0 if `pointer_length` is not n.

        Warns
        -----
        RuntimeWarning
            If no activated location has been written to, so that the output is meaningless.
        """
        cue = validate_bits("address", address, self.n)
        result = self.poll(cue)
        if result.is_empty:
            message = f"no location within radius {self.radius} of this address has been written to"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return result.to_bits(ties=cue if self.pointer_length == self.n else 0)

    def recall(self, cue: ArrayLike, steps: int = 8) -> SdmRecall:
        """Read repeatedly, using each output as the next address. `pointer_length` must be n.

        Parameters
        ----------
        cue : array_like, shape (n,)
            First address, of 0 and 1.
        steps : int, default 8
            Number of reads, at least 0.

        Returns
        -------
        SdmRecall
            The final `state`, all `states`, and the `read_results`.
        """
        if self.pointer_length != self.n:
            raise UserInputError(f"pointer_length must be n = {self.n} for answers to be addresses")
        return read_repeatedly(self.poll, validate_bits("cue", cue, self.n), steps)

    def poll(self, address: ArrayLike) -> ReadResult:
        """Read at `address`, and return the sums before thresholding.

        Parameters
        ----------
        address : array_like, shape (n,)
            Read address of 0 and 1.

        Returns
        -------
        ReadResult
            The `activated` locations, the number of them that each pattern was written to
            (`weights`), and the `sums` of each bit.
        """
        self._flush_writes()
        (location_indices,) = self.locations.find_activated(
            validate_bits("address", address, self.n)[None], self.radius
        )
        pattern_indices = np.searchsorted(
            self._pattern_ends, self._find_copies(location_indices), side="right"
        )
        weights = np.bincount(pattern_indices, minlength=self.pattern_count).astype(np.float64)
        pointers = np.frombuffer(self._pointers, dtype=np.uint8).reshape(-1, self.pointer_length)
        return sum_votes(weights, pointers, location_indices)

    def _queue_writes(self, keys: Bits, pointers: Bits) -> None:
        if (self.pattern_count + len(keys)) * self._mean_activated > MAX_COPIES:
            raise UserInputError(
                f"radius {self.radius} activates {self._mean_activated:,.0f} "
                "locations a write, so the "
                f"limit of {MAX_COPIES:,} copies allows "
                f"{MAX_COPIES // self._mean_activated:,.0f} patterns"
            )
        self._pending += list(keys)
        self._pointers += pointers.tobytes()

    def _flush_writes(self) -> None:
        """Link the pending writes to their locations, in batches because a scan is memory-bound."""
        scan, batch_size = partial(self.locations.find_activated, radius=self.radius), CUES_PER_SCAN
        while self._pending:
            with _flush_lock:
                batches = self._pending[:batch_size], self._pending[batch_size:WRITES_PER_SCAN]
                results = map_in_threads(
                    scan, filter(None, batches), thread_count=1 + bool(batches[1])
                )
                with defer_interrupt():  # a partly linked write would be counted twice
                    for indices in chain(*results):
                        start = len(self._previous)
                        self._previous.frombytes(self._heads[indices].tobytes())
                        self._heads[indices] = np.arange(start, len(self._previous))
                        self._pattern_ends.append(len(self._previous))
                        del self._pending[0]

    def _find_copies(self, location_indices: Indices) -> np.ndarray:
        """Traverse these locations' linked lists together. The result is sorted for fast lookup."""
        previous = np.frombuffer(self._previous, dtype=np.int32)
        links = self._heads[location_indices]
        copies = [links[:0]]
        while len(links := links[links != END_OF_LIST]):
            copies.append(links)
            links = previous[links]
        return np.sort(np.concatenate(copies))
