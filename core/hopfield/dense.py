"""Dense associative memory, E = −Σ_μ F(x^μ·s), on ±1 neurons.

F(c) = c^a is Krotov and Hopfield's network of degree a, and a = 2 reduces to Hebb's rule.
F(c) = e^c is the exponential limit of Demircigil et al. A steeper F reduces the crosstalk from
memories other than the nearest.

Reference implementation: `reference.hopfield.dense_recall`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.compiled import compile_kernel
from .._runtime.display import format_repr
from ..checks import Floats
from ..gibbs import log_sum_exp
from .spins import (
    RecallRecorder,
    Sites,
    SpinRecall,
    Spins,
    compute_dot_products,
    run_random_sweeps,
    transpose_patterns,
    validate_spins,
)

MAX_DEGREE = 30
_TIE_TOLERANCE = 1e-12  # a gain below this fraction of its terms' magnitude is a tie


class DenseHopfield:
    """A dense associative memory of ±1 neurons, with energy E = −Σ_μ F(x^μ·s).

    Parameters
    ----------
    patterns : array_like, shape (M, N)
        Memories to store, with entries ±1.
    degree : int or float, default 3
        Integer a from 2 to 30 for F(c) = c^a, or `math.inf` for F(c) = e^c.

    Attributes
    ----------
    patterns : ndarray of int8, shape (M, N)
        Stored memories.
    size : int
        Number of neurons N.
    degree : int or float
        Degree of F.

    Examples
    --------
    >>> from gibbslab.core import DenseHopfield
    >>> network = DenseHopfield([[1, 1, 1, -1, -1, -1], [1, -1, 1, -1, 1, -1]], degree=3)
    >>> network.recall([-1, 1, 1, -1, -1, -1]).state.tolist()
    [1, 1, 1, -1, -1, -1]
    """

    def __init__(self, patterns: ArrayLike, degree: float = 3) -> None:
        self.patterns = validate_spins("patterns", patterns, 2)
        self.size = self.patterns.shape[1]
        self._by_site = transpose_patterns(self.patterns)
        self._is_exponential = degree == math.inf
        # Tabulate F at every possible c. The exponential takes c relative to the largest one.
        c = np.arange(-2.0 * self.size - 2, self.size + 3)
        if self._is_exponential:
            self.degree, table = degree, np.exp(np.minimum(c, 2))
        else:
            self.degree = checks.validate_integer("degree", degree, 2, MAX_DEGREE)
            table = c**self.degree
        # A flip changes c by ±2 and F by even ± odd. Both tables are indexed by c + 2N.
        delta_up, delta_down = table[4:] - table[2:-2], table[:-4] - table[2:-2]
        self._even_table, self._odd_table = (delta_up + delta_down) / 2, (delta_up - delta_down) / 2

    def __repr__(self) -> str:
        return format_repr(self, patterns=len(self.patterns), neurons=self.size, degree=self.degree)

    def energy(self, state: ArrayLike) -> float:
        """Compute a rescaled energy that orders states as E does and cannot overflow.

        Parameters
        ----------
        state : array_like, shape (N,)
            Spins s, each ±1.

        Returns
        -------
        float
            −Σ_μ (c_μ/N)^a, or −(1/N) ln Σ_μ exp(c_μ) for the exponential, where c_μ = x^μ·s.
        """
        return self._compute_energy(
            compute_dot_products(self._by_site, validate_spins("state", state, 1, self.size))
        )

    def is_stable(self, states: ArrayLike) -> np.ndarray:
        """Test whether each state is a local minimum of the energy.

        Parameters
        ----------
        states : array_like, shape (K, N)
            One state per row, with entries ±1.

        Returns
        -------
        ndarray of bool, shape (K,)
            True where no single flip lowers the energy.
        """
        spins = validate_spins("states", states, 2, self.size).astype(np.float64)
        memories = self.patterns.astype(np.float64)
        dots = multiply_matrices(spins, memories.T).astype(np.intp)
        dots += 2 * self.size - (dots.max(axis=1, keepdims=True) if self._is_exponential else 0)
        odd_terms = self._odd_table[dots]
        gains = self._even_table[dots].sum(axis=1, keepdims=True) - spins * multiply_matrices(
            odd_terms, memories
        )
        return gains.max(axis=1) <= _TIE_TOLERANCE * np.abs(odd_terms).sum(axis=1)

    def recall(
        self, cue: ArrayLike, *, max_sweeps: int = 200, records_per_sweep: int = 1, seed: int = 0
    ) -> SpinRecall:
        """Flip neurons one at a time, in random order, while a flip lowers the energy.

        Parameters
        ----------
        cue : array_like, shape (N,)
            Initial spins, each ±1.
        max_sweeps : int, default 200
            Maximum number of sweeps, at least 1.
        records_per_sweep : int, default 1
            States recorded per sweep, at least 1 and capped at N.
        seed : int, default 0
            Non-negative random seed for the update order.

        Returns
        -------
        SpinRecall
            The trajectory.
        """
        state = validate_spins("cue", cue, 1, self.size)
        rng = np.random.default_rng(checks.validate_integer("seed", seed, 0))
        dots, recorder = compute_dot_products(self._by_site, state), RecallRecorder()

        def update_sites(sites: Sites) -> int:
            tables = self._even_table, self._odd_table, self._is_exponential
            return _update_sites(self._by_site, *tables, sites, state, dots, np.empty(len(dots)))

        def record_state(sweep: float) -> None:
            recorder.add_record(state, self._compute_energy(dots), dots, sweep)

        return recorder.build_result(
            run_random_sweeps(
                self.size, update_sites, record_state, rng, max_sweeps, records_per_sweep
            )
        )

    def _compute_energy(self, dots: Floats) -> float:
        if self._is_exponential:
            return -float(log_sum_exp(dots)) / self.size
        return -float(((dots / self.size) ** self.degree).sum())


@compile_kernel(fastmath={"reassoc", "contract"})
def _update_sites(
    by_site: Spins,
    even_table: Floats,
    odd_table: Floats,
    is_exponential: bool,
    sites: Sites,
    state: Spins,
    dots: Floats,
    odd_terms: Floats,
) -> int:
    """Flip each of `sites` if Σ_μ (even_μ − s_i x_i^μ odd_μ) > 0, and return the flip count."""
    flip_count, is_stale = 0, True
    even_sum = tolerance = 0.0
    for i in sites:
        if is_stale:
            max_dot = -np.inf
            for c in dots:
                max_dot = max(max_dot, c)
            offset = 2 * len(state) - (max_dot if is_exponential else 0.0)
            even_sum = tolerance = 0.0
            for mu in range(len(dots)):
                index = int(dots[mu] + offset)
                odd_terms[mu] = odd_table[index]
                even_sum += even_table[index]
                tolerance += _TIE_TOLERANCE * abs(odd_terms[mu])
            is_stale = False
        field = 0.0
        for mu in range(len(dots)):
            field += by_site[i, mu] * odd_terms[mu]
        if even_sum - state[i] * field > tolerance:
            state[i] = -state[i]
            delta = 2.0 * state[i]
            for mu in range(len(dots)):
                dots[mu] += delta * by_site[i, mu]
            flip_count, is_stale = flip_count + 1, True
    return flip_count
