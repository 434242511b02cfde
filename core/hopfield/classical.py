"""The classical Hopfield network of ±1 neurons, E = −½ Σ_{i≠j} w_ij s_i s_j.

With the memories as the rows of X, both rules give w = Xᵀ A X / N off the diagonal: A = 1 for
Hebb's, and A = (X Xᵀ/N)⁺ for the pseudoinverse rule. Recall never builds that matrix. The M
amplitudes a = A X s determine every local field: N h_i = Σ_μ x_i^μ a_μ − N w_ii s_i.

Reference implementations: `reference.hopfield.recall_in_turn`, `reference.hopfield.glauber_sweep`.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._numerics.matmul import compute_gram, multiply_in_chunks
from .._runtime.compiled import compile_kernel
from .._runtime.display import format_repr
from ..checks import Floats
from ..errors import UserInputError
from .spins import (
    FlipTrace,
    RecallRecorder,
    Sites,
    SpinRecall,
    Spins,
    compute_dot_products,
    run_random_sweeps,
    transpose_patterns,
    validate_spins,
)

LEARNING_RULES = ("hebb", "pseudoinverse")
UPDATE_ORDERS = ("asynchronous", "synchronous")

# N·h is an integer under Hebb's rule. Under the pseudoinverse rule, a smaller value is rounding
# error.
_FIELD_TOLERANCE = 1e-6
_SEARCH_BLOCK_SIZE = 64  # neurons whose fields `trace_flips` computes at once
_MAX_CONDITION_NUMBER = 1e6  # above this, np.linalg.inv is not accurate enough


class ClassicalHopfield:
    """A Hopfield network of ±1 neurons with pairwise weights.

    Parameters
    ----------
    patterns : array_like, shape (M, N)
        Memories to store, with entries ±1.
    rule : {"hebb", "pseudoinverse"}, default "hebb"
        Learning rule.

    Attributes
    ----------
    patterns : ndarray of int8, shape (M, N)
        Stored memories.
    rule : str
        Learning rule.
    size : int
        Number of neurons N.

    Examples
    --------
    >>> from gibbslab.core import ClassicalHopfield
    >>> network = ClassicalHopfield([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1] * 4])
    >>> network.recall([-1, 1, 1, 1, -1, -1, -1, -1]).state.tolist()
    [1, 1, 1, 1, -1, -1, -1, -1]
    """

    def __init__(self, patterns: ArrayLike, rule: str = "hebb") -> None:
        self.patterns = validate_spins("patterns", patterns, 2)
        self.rule = checks.validate_choice("rule", rule, LEARNING_RULES)
        count, self.size = self.patterns.shape
        self._by_site = transpose_patterns(self.patterns)
        self._duals: NDArray  # (N, M): XᵀA
        if rule == "hebb":
            self._duals = self._by_site
            self._diagonal = np.full(self.size, float(count))
        else:
            if count <= self.size:
                self._duals = multiply_in_chunks(
                    self._by_site,
                    _compute_pseudoinverse(_compute_gram_matrix(self.patterns) / self.size),
                )
            else:  # the same matrix, from the smaller of the two products
                self._duals = multiply_in_chunks(
                    _compute_pseudoinverse(_compute_gram_matrix(self._by_site) / self.size),
                    self._by_site,
                )
            self._diagonal = np.einsum("im,im->i", self._by_site, self._duals)

    def __repr__(self) -> str:
        return format_repr(self, patterns=len(self.patterns), neurons=self.size, rule=self.rule)

    def fields(self, state: ArrayLike) -> Floats:
        """Compute the local field h_i = Σ_{j≠i} w_ij s_j of every neuron.

        Parameters
        ----------
        state : array_like, shape (N,)
            Spins s, each ±1.

        Returns
        -------
        ndarray, shape (N,)
            Local fields.
        """
        spins = validate_spins("state", state, 1, self.size)
        return self._compute_scaled_fields(spins) / self.size

    def energy(self, state: ArrayLike) -> float:
        """Compute the energy E = −½ Σ_i s_i h_i.

        Parameters
        ----------
        state : array_like, shape (N,)
            Spins s, each ±1.

        Returns
        -------
        float
            Energy of `state`.
        """
        return -0.5 * float(self.fields(state) @ np.asarray(state))

    def compute_couplings(self, neurons: ArrayLike | None = None) -> Floats:
        """Compute the symmetric weight matrix w_ij, also written J_ij, whose diagonal is 0.

        Parameters
        ----------
        neurons : array_like of int, shape (K,), optional
            Indices of the rows and columns to compute, from 0 to N − 1. The default is all.

        Returns
        -------
        ndarray, shape (K, K)
            Couplings between `neurons`.
        """
        indices = np.arange(self.size) if neurons is None else np.asarray(neurons)
        is_index_list = indices.ndim == 1 and indices.size and indices.dtype.kind in "iu"
        if not is_index_list or indices.min() < 0 or indices.max() >= self.size:
            raise UserInputError(f"neurons must be a list of indices from 0 to {self.size - 1}")
        rows, duals = (part[indices].astype(np.float64) for part in (self._by_site, self._duals))
        couplings = multiply_in_chunks(rows, duals.T) / self.size
        couplings[indices[:, None] == indices] = 0
        return couplings

    def trace_flips(self, cue: ArrayLike, *, max_flips: int = 10_000, seed: int = 0) -> FlipTrace:
        """Record each flip of the asynchronous recall at T = 0 that `recall` runs with `seed`.

        Parameters
        ----------
        cue : array_like, shape (N,)
            Initial spins, each ±1.
        max_flips : int, default 10000
            Maximum number of flips, at least 1.
        seed : int, default 0
            Non-negative random seed for the update order.

        Returns
        -------
        FlipTrace
            The neuron, field and energy change of each flip.
        """
        state = validate_spins("cue", cue, 1, self.size)
        max_flips = checks.validate_integer("max_flips", max_flips, 1)
        rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
        initial_energy = self.energy(state)
        flips = list(islice(self._iter_flips(state, rng), max_flips + 1))
        neurons, spins, fields = np.reshape(flips[:max_flips], (-1, 3)).T
        has_converged = len(flips) <= max_flips
        return FlipTrace(
            neurons.astype(np.int64), spins.astype(np.int8), fields, initial_energy, has_converged
        )

    def signal_and_crosstalk(self, index: int) -> tuple[Floats, Floats]:
        """Split x_i h_i into signal and crosstalk, with the network at a stored memory x.

        A neuron is unstable where the sum of the two is negative.

        Parameters
        ----------
        index : int
            Index of the memory, from 0 to M − 1.

        Returns
        -------
        signal, crosstalk : ndarray, shape (N,)
            Contributions of that memory and of all the other memories.
        """
        index = checks.validate_integer("index", index, 0, len(self.patterns) - 1)
        memory, dual = self.patterns[index], self._duals[:, index].astype(np.float64)
        signal = (dual @ memory - dual * memory) / self.size
        return signal, memory * self.fields(memory) - signal

    def recall(
        self,
        cue: ArrayLike,
        *,
        update: str = "asynchronous",
        temperature: float = 0.0,
        max_sweeps: int = 200,
        records_per_sweep: int = 1,
        seed: int = 0,
    ) -> SpinRecall:
        """Update the neurons from `cue` until they converge or `max_sweeps` is reached.

        Parameters
        ----------
        cue : array_like, shape (N,)
            Initial spins, each ±1.
        update : {"asynchronous", "synchronous"}, default "asynchronous"
            Update one neuron at a time in random order, or all neurons simultaneously.
        temperature : float, default 0.0
            Temperature T ≥ 0. At 0 a neuron takes the sign of its field h, and keeps its spin if
            h = 0. Above 0 it is +1 with probability 1/(1 + exp(−2h/T)), and all sweeps are run.
        max_sweeps : int, default 200
            Maximum number of sweeps, at least 1.
        records_per_sweep : int, default 1
            States recorded per asynchronous sweep, at least 1 and capped at N. Synchronous
            updates are recorded once per sweep.
        seed : int, default 0
            Non-negative random seed for the update order and the thermal noise.

        Returns
        -------
        SpinRecall
            The trajectory. Synchronous updates can raise E, so their `energies` are −½ Σ|h_i|,
            which never rises at T = 0 and equals E at a fixed point.
        """
        state = validate_spins("cue", cue, 1, self.size)
        checks.validate_choice("update", update, UPDATE_ORDERS)
        temperature = checks.validate_number("temperature", temperature, 0)
        max_sweeps = checks.validate_integer("max_sweeps", max_sweeps, 1)
        rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
        if update == "synchronous":
            return self._recall_synchronously(state, temperature, max_sweeps, rng)

        dots = compute_dot_products(self._by_site, state)
        amplitudes = self._compute_amplitudes(state, dots)
        trace, recorder = self._diagonal.sum(), RecallRecorder()

        def update_sites(sites: Sites) -> int:
            noise = self._sample_thermal_noise(len(sites), temperature, rng)
            arrays = self._by_site, self._duals, self._diagonal
            return _update_sites(*arrays, sites, noise, state, dots, amplitudes)

        def record_state(sweep: float) -> None:
            recorder.add_record(state, (trace - dots @ amplitudes) / (2 * self.size), dots, sweep)

        period = run_random_sweeps(
            self.size,
            update_sites,
            record_state,
            rng,
            max_sweeps,
            records_per_sweep,
            can_converge=not temperature,
        )
        return recorder.build_result(period)

    def _recall_synchronously(
        self, state: Spins, temperature: float, max_sweeps: int, rng: np.random.Generator
    ) -> SpinRecall:
        recorder = RecallRecorder()
        recent_states: list[bytes] = []  # the previous two states, most recent first
        for sweep in range(max_sweeps + 1):
            fields = self._compute_scaled_fields(state)
            energy = -np.abs(fields).sum() / (2 * self.size)
            recorder.add_record(state, energy, compute_dot_products(self._by_site, state), sweep)
            if not temperature and state.tobytes() in recent_states:
                return recorder.build_result(1 + recent_states.index(state.tobytes()))
            recent_states = [state.tobytes(), *recent_states[:1]]
            fields += self._sample_thermal_noise(self.size, temperature, rng)
            state = np.where(state * fields < -_FIELD_TOLERANCE, -state, state)
        return recorder.build_result(0)

    def _iter_flips(
        self, state: Spins, rng: np.random.Generator
    ) -> Iterator[tuple[int, int, float]]:
        """Update `state` in place, and yield the index, new spin and field of each flip."""
        amplitudes = self._compute_amplitudes(state, compute_dot_products(self._by_site, state))
        has_flipped = True
        while has_flipped:
            remaining, has_flipped = rng.permutation(self.size), False
            while len(sites := remaining[:_SEARCH_BLOCK_SIZE]):
                fields = self._by_site[sites] @ amplitudes - self._diagonal[sites] * state[sites]
                unstable = np.flatnonzero(state[sites] * fields < -_FIELD_TOLERANCE)
                remaining = remaining[unstable[0] + 1 if len(unstable) else len(sites) :]
                if len(unstable):
                    i, has_flipped = int(sites[unstable[0]]), True
                    state[i] = -state[i]
                    amplitudes += 2.0 * state[i] * self._duals[i]
                    yield i, int(state[i]), fields[unstable[0]] / self.size

    def _compute_amplitudes(self, state: Spins, dots: Floats) -> Floats:
        return dots.copy() if self.rule == "hebb" else state.astype(np.float64) @ self._duals

    def _compute_scaled_fields(self, state: Spins) -> Floats:
        """Return N·h."""
        amplitudes = self._compute_amplitudes(state, compute_dot_products(self._by_site, state))
        sums = np.empty(self.size)
        _superpose_memories(self._by_site, amplitudes, sums)
        return sums - self._diagonal * state

    def _sample_thermal_noise(
        self, count: int, temperature: float, rng: np.random.Generator
    ) -> Floats:
        """Sample logistic noise, so that sign(N·h + noise) has Glauber's probability."""
        if temperature == 0:
            return np.zeros(count)
        return rng.logistic(scale=self.size * temperature / 2, size=count)


def _compute_gram_matrix(rows: Spins) -> Floats:
    """Return all pairwise dot products of `rows`. float32 is exact for these integers."""
    return compute_gram(rows.astype(np.float32)).astype(np.float64)


def _compute_pseudoinverse(correlations: Floats) -> NDArray:
    """Return the pseudoinverse, which allows duplicate or linearly dependent memories."""
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(correlations)  # faster than pinv, and equal if well conditioned
        if np.linalg.norm(inverse, 1) * np.linalg.norm(correlations, 1) < _MAX_CONDITION_NUMBER:
            return inverse
    return np.linalg.pinv(correlations, rtol=1e-11, hermitian=True)


@compile_kernel(fastmath={"reassoc", "contract"})
def _superpose_memories(by_site: Spins, amplitudes: Floats, sums: Floats) -> None:
    """Write Σ_μ x_i^μ a_μ to `sums` for every site i."""
    for i in range(len(by_site)):
        total = 0.0
        for mu in range(len(amplitudes)):
            total += by_site[i, mu] * amplitudes[mu]
        sums[i] = total


@compile_kernel(fastmath={"reassoc", "contract"})
def _update_sites(
    by_site: Spins,
    duals: NDArray,
    diagonal: Floats,
    sites: Sites,
    noise: Floats,
    state: Spins,
    dots: Floats,
    amplitudes: Floats,
) -> int:
    """Align each of `sites` with its field, update X s and A X s, and return the flip count."""
    flip_count = 0
    for k in range(len(sites)):
        i = sites[k]
        field = 0.0
        for mu in range(len(amplitudes)):
            field += by_site[i, mu] * amplitudes[mu]
        if state[i] * (field + noise[k]) - diagonal[i] < -_FIELD_TOLERANCE:
            state[i] = -state[i]
            delta = 2.0 * state[i]
            for mu in range(len(amplitudes)):
                dots[mu] += delta * by_site[i, mu]
                amplitudes[mu] += delta * duals[i, mu]
            flip_count += 1
    return flip_count
