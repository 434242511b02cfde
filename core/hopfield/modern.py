"""The modern Hopfield network of Ramsauer et al., whose update is one step of attention.

E(ξ) = −(1/β) ln[(1/M) Σ_μ exp(β x_μ·ξ)] + ½‖ξ‖² + ½ max‖x_μ‖²
ξ ← Σ_μ softmax(β X ξ)_μ x_μ

Reference implementations: `reference.hopfield.modern_step`, `reference.hopfield.modern_energy`.
"""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import checks
from .._numerics.matmul import compute_gram, multiply_matrices
from .._runtime.display import format_repr, render_recall_html
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights, log_sum_exp

DUPLICATE_TOLERANCE = 1e-3  # two memories with 1 − cosine below this are duplicates


@dataclass(frozen=True)
class ModernRecall:
    """The trajectory of a recall in a `ModernHopfield` network.

    Attributes
    ----------
    state : ndarray, shape (N,)
        Final state.
    history : ndarray, shape (updates, M)
        Weights of each update. The state after update t is `history[t - 1] @ network.patterns`.
    energies : ndarray, shape (updates + 1,)
        Energy of the initial state, then after each update.
    has_converged : bool
        Whether the weights converged within `max_steps`.
    cue : ndarray, shape (N,)
        Initial state, after any normalisation.
    """

    state: Floats
    history: Floats
    energies: Floats
    has_converged: bool
    cue: Floats

    @property
    def weights(self) -> Floats:
        """The weight of each memory in the last update, shape (M,)."""
        return self.history[-1]

    def to_dataframe(self) -> Any:
        """Return a row for the cue, whose weights are NaN, and one for each update.

        Returns
        -------
        pandas.DataFrame
            Columns step, energy, and weight_0, weight_1, … for the memories.
        """
        import pandas as pd

        weights = {f"weight_{mu}": np.append(np.nan, p) for mu, p in enumerate(self.history.T)}
        return pd.DataFrame({"step": range(len(self.energies)), "energy": self.energies, **weights})

    def _repr_html_(self) -> str:
        status = (
            f"{'settled' if self.has_converged else 'still moving'} at update {len(self.history)}"
        )
        return render_recall_html(self.cue, self.state, status, value_range=None)


def unit_directions(vectors: ArrayLike) -> Floats:
    """Subtract each vector's mean and scale it to unit length.

    Parameters
    ----------
    vectors : array_like, shape (..., N)
        Vectors along the last axis.

    Returns
    -------
    ndarray, shape (..., N)
        Unit vectors. A constant vector has no direction and gives zeros.
    """
    return _normalise_rows(checks.validate_floats("vectors", vectors))


def _normalise_rows(values: Floats) -> Floats:
    mean = values.sum(axis=-1, keepdims=True) / values.shape[-1]
    deviations = values - mean
    length = np.sqrt(np.vecdot(deviations, deviations))[..., None]
    tolerance = 450 * np.finfo(values.dtype).eps * math.sqrt(values.shape[-1]) * np.abs(mean)
    deviations *= 1 / np.where(length > tolerance, length, np.inf)
    return deviations


class ModernHopfield:
    """A modern Hopfield network with real-valued states.

    Parameters
    ----------
    patterns : array_like, shape (M, N)
        Real-valued memories to store.
    beta : float
        Inverse temperature β, from 0 to ∞ inclusive.
    normalise : bool, default True
        Centre memories and cues and scale them to unit length, so that a score is a correlation.
        If false, the memories with the largest norms, such as bright photos, attract every cue.
    dtype : data-type, default np.float64
        Storage type. `np.float32` halves the memory use and the computation.

    Attributes
    ----------
    patterns : ndarray, shape (M, N)
        Stored memories, after any normalisation.
    beta : float
        Inverse temperature.
    normalise : bool
        Whether memories and cues are normalised.

    Examples
    --------
    >>> from gibbslab.core import ModernHopfield
    >>> network = ModernHopfield([[1, 0, 0], [0, 1, 0], [0, 0, 1]], beta=8)
    >>> network.recall([0.2, 0.9, 0.1]).weights.round(3).tolist()
    [0.0, 1.0, 0.0]
    """

    def __init__(
        self,
        patterns: ArrayLike,
        beta: float,
        normalise: bool = True,
        *,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.beta = checks.validate_number("beta", beta, 0, allow_infinite=True)
        self.normalise = normalise
        values = checks.validate_floats("patterns", patterns, 2, dtype=dtype)
        self.patterns = _normalise_rows(values) if normalise else values.copy()
        self._squared_norms = np.vecdot(self.patterns, self.patterns)
        self._max_squared_norm = float(self._squared_norms.max())

    def __repr__(self) -> str:
        count, size = self.patterns.shape
        return format_repr(
            self, patterns=count, neurons=size, beta=self.beta, normalise=self.normalise
        )

    def at(self, beta: float) -> Self:
        """Return a copy of the network at another β.

        Parameters
        ----------
        beta : float
            Inverse temperature, from 0 to ∞ inclusive.

        Returns
        -------
        ModernHopfield
            A shallow copy that shares the stored memories.
        """
        network = copy.copy(self)
        network.beta = checks.validate_number("beta", beta, 0, allow_infinite=True)
        return network

    def prepare_query(self, cue: ArrayLike) -> Floats:
        """Convert a cue to the initial state ξ.

        Parameters
        ----------
        cue : array_like, shape (N,)
            Real-valued cue.

        Returns
        -------
        ndarray, shape (N,)
            The cue, centred and scaled to unit length if `normalise` is true.
        """
        values = checks.validate_floats("cue", cue, 1, dtype=self.patterns.dtype)
        if len(values) != self.patterns.shape[1]:
            raise UserInputError(
                f"cue must have {self.patterns.shape[1]} entries, not {len(values)}"
            )
        return _normalise_rows(values) if self.normalise else values

    def energy(self, states: ArrayLike, confined: bool = True) -> Floats:
        """Compute the energy E of each state.

        Parameters
        ----------
        states : array_like, shape (..., N)
            States ξ, used without normalisation.
        confined : bool, default True
            Include the term ½‖ξ‖².

        Returns
        -------
        ndarray, shape (...)
            Energies.
        """
        xi = self._validate_states(states)
        return self._compute_energy(
            multiply_matrices(xi, self.patterns.T), (xi**2).sum(axis=-1) if confined else 0.0
        )

    def update(self, states: ArrayLike) -> Floats:
        """Apply one update, ξ ← Xᵀ softmax(β X ξ), to each state.

        Parameters
        ----------
        states : array_like, shape (..., N)
            States ξ, used without normalisation.

        Returns
        -------
        ndarray, shape (..., N)
            Updated states.
        """
        scores = multiply_matrices(self._validate_states(states), self.patterns.T)
        return multiply_matrices(gibbs_weights(scores, self.beta), self.patterns)

    def recall(
        self, cue: ArrayLike, *, max_steps: int = 500, tolerance: float = 1e-6
    ) -> ModernRecall:
        """Iterate the update from `cue` until the weights converge or `max_steps` is reached.

        Parameters
        ----------
        cue : array_like, shape (N,)
            Real-valued cue.
        max_steps : int, default 500
            Maximum number of updates, at least 1.
        tolerance : float, default 1e-6
            Iteration stops when no weight changes by more than this non-negative value.

        Returns
        -------
        ModernRecall
            The trajectory.
        """
        tolerance = checks.validate_number("tolerance", tolerance, 0)
        xi = self.prepare_query(cue)
        scores, squared_norms = [self.patterns @ xi], [xi @ xi]
        history: list[Floats] = []
        has_converged = False
        for _ in range(checks.validate_integer("max_steps", max_steps, 1)):
            weights = gibbs_weights(scores[-1], self.beta)
            if history and np.abs(weights - history[-1]).max() <= tolerance:
                has_converged = True
                break
            history.append(weights)
            scores.append(self._compute_next_scores(weights))
            squared_norms.append(weights @ scores[-1])
        energies = self._compute_energy(np.array(scores), np.array(squared_norms))
        return ModernRecall(
            self._combine_patterns(history[-1]),
            np.array(history),
            energies,
            has_converged,
            xi.copy(),
        )

    @cached_property
    def gram(self) -> Floats:
        """The Gram matrix x_μ·x_ν of the memories, shape (M, M)."""
        return compute_gram(self.patterns).astype(np.float64, copy=False)

    @cached_property
    def original_indices(self) -> NDArray[np.intp]:
        """For each memory, the index of the first one that it duplicates, or else its own."""
        distances = self._squared_norms[:, None] + self._squared_norms - 2 * self.gram
        is_duplicate = distances <= DUPLICATE_TOLERANCE * (
            self._squared_norms[:, None] + self._squared_norms
        )
        indices = np.arange(len(is_duplicate))
        for mu in np.flatnonzero(is_duplicate.sum(axis=1) > 1):
            indices[mu] = np.argmax(is_duplicate[mu] & (indices == np.arange(len(is_duplicate))))
        return indices

    @cached_property
    def is_distinct(self) -> NDArray[np.bool_]:
        """A mask of the memories that are neither duplicates nor zero vectors, shape (M,)."""
        return (self.original_indices == np.arange(len(self.patterns))) & (self._squared_norms > 0)

    @cached_property
    def separations(self) -> Floats:
        """Δ_μ = x_μ·x_μ − max_{ν≠μ} x_μ·x_ν, with duplicates merged, or ∞ if there is no ν."""
        is_competitor = self.is_distinct & (self.original_indices[:, None] != self.original_indices)
        return self._squared_norms - np.where(is_competitor, self.gram, -np.inf).max(axis=1)

    @cached_property
    def recall_beta(self) -> float | None:
        """The β = ln(100(M − 1))/min Δ at which each distinct memory keeps about 99% of the weight.

        None with fewer than two distinct memories, or if one is not its own best match.
        """
        min_separation = self.separations[self.is_distinct].min(initial=np.inf)
        if not 0 < min_separation < np.inf:
            return None
        return math.log(100 * (len(self.patterns) - 1)) / float(min_separation)

    def _validate_states(self, states: ArrayLike) -> Floats:
        xi = checks.validate_floats("states", states)
        if xi.shape[-1:] != self.patterns.shape[1:]:
            raise UserInputError(f"states must have a last axis of length {self.patterns.shape[1]}")
        return xi

    def _combine_patterns(self, weights: Floats) -> Floats:
        return weights.astype(self.patterns.dtype, copy=False) @ self.patterns

    def _compute_next_scores(self, weights: Floats) -> Floats:
        """Return X ξ for ξ = Xᵀ `weights`. If M ≤ N, the Gram matrix avoids forming ξ."""
        count, size = self.patterns.shape
        return (
            self.gram @ weights
            if count <= size
            else self.patterns @ self._combine_patterns(weights)
        )

    def _compute_energy(self, scores: Floats, squared_norms: Floats | float) -> Floats:
        if self.beta * self._max_squared_norm < 1e-5:  # two terms of order 1/β would cancel
            attraction = scores.mean(axis=-1) + self.beta * scores.var(axis=-1) / 2
        else:
            attraction = log_sum_exp(scores, self.beta) - math.log(scores.shape[-1]) / self.beta
        return (squared_norms + self._max_squared_norm) / 2 - attraction
