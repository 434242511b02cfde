"""Reads as weighted votes of the stored pointers. The three reads differ only in the weights.

- A finite memory weights a pattern by the hard locations that it shares with the cue (memory.py).
- If every point of the cube is a location, that number is the exact intersection I(t).
- Attention weights it by exp(β·cosine).

Reference implementation: `reference.sdm.CounterMemory`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.compiled import kernel
from .._runtime.display import format_repr, render_recall_html
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights
from .bits import Bits, Indices, pack_bits, validate_bits
from .intersection import compute_log_intersection, hamming_to_cosine


@dataclass(frozen=True)
class ReadResult:
    """The result of one read, before thresholding.

    Attributes
    ----------
    weights : ndarray, shape (patterns,)
        Weight of each stored pattern.
    sums : ndarray, shape (pointer_length,)
        Weighted sum of the pointers, with their bits as ±1.
    activated : ndarray of int or None
        Indices of the activated locations, or None for a read with no hard locations.
    """

    weights: Floats
    sums: Floats
    activated: Indices | None = None

    @property
    def is_empty(self) -> bool:
        """Whether every stored pattern has zero weight."""
        return not self.weights.any()

    def to_bits(self, ties: Bits | int = 0) -> Bits:
        """Threshold `sums` at zero.

        Parameters
        ----------
        ties : ndarray of uint8 or int, default 0
            Bits to use where a sum is exactly zero.

        Returns
        -------
        ndarray of uint8, shape (pointer_length,)
            Majority of each bit.
        """
        return np.where(self.sums == 0, ties, self.sums > 0).astype(np.uint8)

    def to_dataframe(self) -> Any:
        """Return a row for each stored pattern.

        Returns
        -------
        pandas.DataFrame
            Columns pattern, which is an index, and weight.
        """
        return create_dataframe(pattern=np.arange(len(self.weights)), weight=self.weights)


Reader = Callable[[Bits], ReadResult]


class SdmRecall(NamedTuple):
    """A sequence of reads, each with the previous output as its cue.

    Attributes
    ----------
    states : ndarray of uint8, shape (reads + 1, bits)
        The cue, then the output of each read.
    read_results : list of ReadResult
        Result of each read.
    """

    states: Bits
    read_results: list[ReadResult]

    @property
    def state(self) -> Bits:
        """The final state."""
        return self.states[-1]

    @property
    def last_change_step(self) -> int:
        """The 1-based number of the last read that changed the state, or 1 if none did."""
        change_indices = np.flatnonzero((self.states[1:] != self.states[:-1]).any(axis=1))
        return int(change_indices.max(initial=0)) + 1

    def __repr__(self) -> str:
        return format_repr(self, bits=len(self.state), reads=len(self.read_results))

    def _repr_html_(self) -> str:
        read_count = len(self.read_results)
        status = f"settled at read {self.last_change_step}"
        if read_count and self.read_results[-1].is_empty:
            status = "with no stored pattern in reach"
        elif not read_count or (self.states[-2] != self.state).any():
            status = f"still moving at read {read_count}"
        return render_recall_html(self.states[0], self.state, status, value_range=(0, 1))

    def to_dataframe(self) -> Any:
        """Return a row for each state, from the cue at read 0.

        Returns
        -------
        pandas.DataFrame
            Columns read, changed_bits (since the previous state) and cue_distance (in bits).
        """
        previous_states = np.vstack([self.states[:1], self.states[:-1]])
        return create_dataframe(
            read=np.arange(len(self.states)),
            changed_bits=(self.states != previous_states).sum(axis=1),
            cue_distance=(self.states != self.states[0]).sum(axis=1),
        )


def sum_votes(weights: Floats, pointers: Bits, activated: Indices | None = None) -> ReadResult:
    """Sum the rows of `pointers`, with their bits as ±1, weighted by `weights`."""
    sums = np.zeros(pointers.shape[1])
    _add_votes(weights, pointers, sums)
    return ReadResult(weights, sums, activated)


_get_log_curve = lru_cache(128)(compute_log_intersection)


class StoredPatterns:
    """Addresses and their pointers, read directly without hard locations.

    Parameters
    ----------
    addresses : array_like, shape (m, n)
        Addresses of 0 and 1.
    pointers : array_like, shape (m, pointer_length)
        Data of 0 and 1.

    Attributes
    ----------
    n : int
        Address length in bits.
    """

    def __init__(self, addresses: ArrayLike, pointers: ArrayLike) -> None:
        rows = validate_bits("addresses", addresses, ndim=2)
        self.n = rows.shape[1]
        self._words = pack_bits(rows)
        self._pointers = validate_bits("pointers", pointers, ndim=2)
        if len(self._pointers) != len(rows):
            raise UserInputError(f"pointers must have {len(rows):,} rows, one for each address")

    def __repr__(self) -> str:
        return format_repr(self, n=self.n, stored=len(self._pointers))

    def compute_distances(self, cue: ArrayLike) -> Indices:
        """Compute the Hamming distance from `cue` to each address.

        Parameters
        ----------
        cue : array_like, shape (n,)
            Address of 0 and 1.

        Returns
        -------
        ndarray of int, shape (m,)
            Distances in bits.
        """
        differences = self._words ^ pack_bits(validate_bits("cue", cue, self.n))
        return np.bitwise_count(differences).sum(axis=1, dtype=np.intp)

    def make_exact_reader(self, radius: int) -> Reader:
        """Create a reader that weights each pattern by its normalised intersection I(t)/ΣI.

        Parameters
        ----------
        radius : int
            Radius in bits, from 0 to n.

        Returns
        -------
        callable
            Maps a cue to a `ReadResult`. All weights are 0 if every address is beyond 2·radius.
        """
        curve = _get_log_curve(self.n, checks.validate_integer("radius", radius, 0, self.n))

        def read_exact(cue: Bits) -> ReadResult:
            log_counts = curve[self.compute_distances(cue)]
            weights = (
                gibbs_weights(log_counts, 1.0)
                if log_counts.max() > -np.inf
                else np.zeros(len(log_counts))
            )
            return sum_votes(weights, self._pointers)

        return read_exact

    def make_softmax_reader(self, beta: float) -> Reader:
        """Create a reader with the weights softmax(β·cosine) of one attention head.

        Parameters
        ----------
        beta : float
            Inverse temperature, from 0 to ∞ inclusive.

        Returns
        -------
        callable
            Maps a cue to a `ReadResult`.
        """
        beta = checks.validate_number("beta", beta, 0, allow_infinite=True)

        def read_softmax(cue: Bits) -> ReadResult:
            cosines = hamming_to_cosine(self.compute_distances(cue), self.n)
            return sum_votes(gibbs_weights(cosines, beta), self._pointers)

        return read_softmax


def read_repeatedly(
    read: Reader, cue: Bits, steps: int, address_of: Callable[[Bits], Bits] = np.asarray
) -> SdmRecall:
    """Read repeatedly, using each output as the next cue.

    A tie keeps the current bit, so a read with no weight leaves the state unchanged.

    Parameters
    ----------
    read : callable
        Maps an address to a `ReadResult`.
    cue : ndarray, shape (pointer_length,)
        Initial state of 0 and 1.
    steps : int
        Number of reads, at least 0.
    address_of : callable, optional
        Maps a state to its read address. The default is the identity.

    Returns
    -------
    SdmRecall
        The final `state`, all `states`, and the `read_results`.
    """
    states = [validate_bits("cue", cue)]
    results: list[ReadResult] = []
    for _ in range(checks.validate_integer("steps", steps, 0)):
        has_converged = len(states) > 1 and np.array_equal(states[-1], states[-2])
        results.append(results[-1] if has_converged else read(address_of(states[-1])))
        states.append(results[-1].to_bits(ties=states[-1]))
    return SdmRecall(np.array(states), results)


@kernel
def _add_votes(weights: Floats, pointers: Bits, sums: Floats) -> None:
    for pattern in range(pointers.shape[0]):
        weight = weights[pattern]
        if weight != 0:
            for bit in range(pointers.shape[1]):
                sums[bit] += weight if pointers[pattern, bit] else -weight
