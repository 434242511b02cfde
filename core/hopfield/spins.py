"""Input validation, sweeps and trajectory recording shared by the networks of ±1 neurons.

Reference implementation: `reference.hopfield.recall_in_turn`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._runtime.compiled import kernel
from .._runtime.display import render_recall_html
from ..checks import Floats
from ..errors import UserInputError

Spins = NDArray[np.int8]
Sites = NDArray[np.int64]


@dataclass(frozen=True)
class SpinRecall:
    """The trajectory of a recall in a network of ±1 neurons. Record 0 is the cue.

    Attributes
    ----------
    states : ndarray of int8, shape (records, N)
        Recorded states.
    energies : ndarray, shape (records,)
        Energy of each state.
    overlaps : ndarray, shape (records, M)
        Overlap of each state with each memory, from −1 to 1.
    sweeps : ndarray, shape (records,)
        Time of each record, in updates per neuron.
    period : int
        1 at a fixed point, 2 on a two-cycle, or 0 if the recall did not converge.
    """

    states: Spins
    energies: Floats
    overlaps: Floats
    sweeps: Floats
    period: int

    @property
    def state(self) -> Spins:
        """The final state, shape (N,)."""
        return self.states[-1]

    def to_dataframe(self) -> Any:
        """Return a row for each record.

        Returns
        -------
        pandas.DataFrame
            Columns sweep, energy, and overlap_0, overlap_1, … for the memories.
        """
        import pandas as pd

        overlaps = {f"overlap_{mu}": column for mu, column in enumerate(self.overlaps.T)}
        return pd.DataFrame({"sweep": self.sweeps, "energy": self.energies, **overlaps})

    def _repr_html_(self) -> str:
        status = ("still moving", "settled", "on a two-cycle")[self.period]
        status += f" at sweep {self.sweeps[-1]:g}"
        return render_recall_html(self.states[0], self.state, status, value_range=(-1, 1))


@dataclass(frozen=True)
class FlipTrace:
    """The K flips of an asynchronous recall at T = 0, in order.

    Attributes
    ----------
    neurons : ndarray of int, shape (K,)
        Index i of each flipped neuron.
    spins : ndarray of int8, shape (K,)
        Its new spin s′ = −s.
    fields : ndarray, shape (K,)
        Its local field h.
    initial_energy : float
        Energy of the cue.
    has_converged : bool
        Whether the state after the last flip is a fixed point.
    """

    neurons: Sites
    spins: Spins
    fields: Floats
    initial_energy: float
    has_converged: bool

    @property
    def energy_changes(self) -> Floats:
        """ΔE = −(s′ − s)h of each flip, shape (K,)."""
        return -2.0 * self.spins * self.fields

    @property
    def energies(self) -> Floats:
        """The energy of the cue, then after each flip, shape (K + 1,)."""
        return self.initial_energy + np.append(0, self.energy_changes.cumsum())

    def to_dataframe(self) -> Any:
        """Return a row for each flip.

        Returns
        -------
        pandas.DataFrame
            Columns neuron, spin, field, energy_change and energy. Spin and energy follow the flip.
        """
        import pandas as pd

        flips = {"neuron": self.neurons, "spin": self.spins, "field": self.fields}
        return pd.DataFrame(
            {**flips, "energy_change": self.energy_changes, "energy": self.energies[1:]}
        )


class RecallRecorder:
    """An accumulator of the records of a `SpinRecall`."""

    def __init__(self) -> None:
        self._rows: list[tuple[Spins, float, Floats, float]] = []

    def add_record(self, state: Spins, energy: float, dots: Floats, sweep: float) -> None:
        self._rows.append((state.copy(), energy, dots / len(state), sweep))

    def build_result(self, period: int) -> SpinRecall:
        states, energies, overlaps, sweeps = map(np.array, zip(*self._rows, strict=True))
        return SpinRecall(states, energies, overlaps, sweeps, period)


def validate_spins(name: str, value: ArrayLike, ndim: int, length: int | None = None) -> Spins:
    """Return `value` as a new int8 array of ±1. `length`, if given, must match its last axis."""
    is_integer_array = (
        isinstance(value, np.ndarray) and value.dtype.kind == "i" and value.ndim == ndim
    )
    array = np.asarray(value) if is_integer_array else checks.validate_floats(name, value, ndim)
    if not 0 < array.size == np.count_nonzero(array == 1) + np.count_nonzero(array == -1):
        raise UserInputError(f"{name} must hold only +1 and -1")
    if length is not None and array.shape[-1] != length:
        raise UserInputError(
            f"{name} must have {length} entries, one per neuron, not {array.shape[-1]}"
        )
    return array.astype(np.int8, order="C")


def sample_spins(shape: int | tuple[int, ...], rng: np.random.Generator) -> Spins:
    """Sample independent, uniform ±1 spins, eight per random byte."""
    count = int(np.prod(shape))
    bits = np.unpackbits(np.frombuffer(rng.bytes(-(-count // 8)), np.uint8), count=count)
    return (2 * bits.view(np.int8) - 1).reshape(shape)


def transpose_patterns(patterns: Spins) -> Spins:
    """Return the C-contiguous transpose of `patterns`, shape (N, M)."""
    by_site = np.empty(patterns.shape[::-1], np.int8)
    _transpose_in_blocks(patterns, by_site)
    return by_site


@kernel
def _transpose_in_blocks(patterns: Spins, by_site: Spins) -> None:
    """Transpose `patterns` into `by_site` in cache-sized blocks."""
    count, size = patterns.shape
    for start in range(0, size, 64):
        for mu in range(count):
            row, block = patterns[mu, start : start + 64], by_site[start : start + 64]
            for i in range(len(row)):
                block[i, mu] = row[i]


def compute_dot_products(by_site: Spins, state: Spins) -> Floats:
    """Compute x^μ·s exactly for each memory μ. The memories are the columns of `by_site` (N, M)."""
    dots = np.zeros(by_site.shape[1])
    _add_dot_products(by_site, state, dots)
    return dots


@kernel
def _add_dot_products(by_site: Spins, state: Spins, dots: Floats) -> None:
    for i in range(len(state)):
        spin = float(state[i])
        for mu in range(len(dots)):
            dots[mu] += spin * by_site[i, mu]


def run_random_sweeps(
    size: int,
    update_sites: Callable[[Sites], int],
    record_state: Callable[[float], None],
    rng: np.random.Generator,
    max_sweeps: int,
    records_per_sweep: int,
    *,
    can_converge: bool = True,
) -> int:
    """Update each of `size` neurons once per sweep, in random order, and return the period.

    The period is 1 if `can_converge` is true and a sweep flips no neuron, and otherwise 0.
    `update_sites` returns its flip count. `record_state` receives the time in sweeps.
    """
    chunk_count = min(checks.validate_integer("records_per_sweep", records_per_sweep, 1), size)
    record_state(0.0)
    for sweep in range(checks.validate_integer("max_sweeps", max_sweeps, 1)):
        order, flip_count = rng.permutation(size).astype(np.int64, copy=False), 0
        for chunk in range(chunk_count):
            start, stop = chunk * size // chunk_count, (chunk + 1) * size // chunk_count
            flip_count += update_sites(order[start:stop])
            record_state(sweep + stop / size)
        if can_converge and flip_count == 0:
            return 1
    return 0
