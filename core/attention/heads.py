"""Queries, keys and values of every head, and the statistics of a head."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights, keys_needed
from ..hopfield import ModernHopfield
from .layers import Float32Array, multiply_batched
from .lazy_array import LazyHeadArray
from .scores import AttentionScores, HeadIndex, Rows

HEAD_CLASSES = ("I", "II", "III", "IV")
"""The names of the head classes, from the broadest attention to the narrowest."""
_CLASS_THRESHOLDS = (1 / 2, 1 / 8, 1 / 32)  # lower bounds of k̄/N for classes I, II and III


def compute_head_weights(scores: Float32Array, betas: Floats) -> Float32Array:
    """Return the float32 softmax of `scores`, (…, queries, keys), with one β per matrix."""
    beta_set = set(betas.ravel().tolist())
    if len(beta_set) == 1:
        return gibbs_weights(scores, beta_set.pop(), dtype=np.float32)  # type: ignore[return-value]
    weights = np.empty_like(scores)
    for beta in beta_set:
        weights[betas == beta] = gibbs_weights(scores[betas == beta], beta, dtype=np.float32)
    return weights


@dataclass(frozen=True, eq=False)
class AttentionHeads(AttentionScores):
    """The queries, keys and values of every head for one text. It is an `AttentionScores`.

    Attributes
    ----------
    queries, keys, values : ndarray, shape (layers, heads, tokens, d)
        In float32. `keys` and `values` are lazy arrays if a model's heads share them.
    causal : bool
        Whether a query is masked from later keys.
    """

    queries: Float32Array
    keys: Float32Array | LazyHeadArray
    values: Float32Array | LazyHeadArray
    causal: bool

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths (layers, heads, queries, keys)."""
        return *self.queries.shape[:3], self.keys.shape[2]

    @property
    def trained_beta(self) -> float:
        """The inverse temperature used in training, 1/√d."""
        return 1 / math.sqrt(self.keys.shape[-1])

    @cached_property
    def _compact_mask(self) -> NDArray[np.bool_] | None:
        if not self.causal:
            return self.mask
        return np.tri(self.shape[3], dtype=bool) & (True if self.mask is None else self.mask)

    def _compute_scores(self, index: HeadIndex, rows: Rows) -> Float32Array:
        keys = self.keys[index].swapaxes(-1, -2)
        return multiply_batched(self.queries[index][..., rows, :], keys)

    def effective_beta(self, beta: float | None = None) -> Floats:
        """Compute β·mean‖q‖·mean‖k‖, the inverse temperature that each head applies to cosines.

        The means exclude fully masked queries and keys.

        Parameters
        ----------
        beta : float, optional
            Inverse temperature, from 0 to ∞. Defaults to `trained_beta`.

        Returns
        -------
        ndarray, shape (layers, heads)
        """
        beta = (
            self.trained_beta
            if beta is None
            else checks.validate_number("beta", beta, 0, allow_infinite=True)
        )
        masks = (
            (True, True)
            if self.mask is None
            else (self.visible_key_counts > 0, self.visibility_mask.any(axis=2))
        )
        q, k = (
            np.sqrt([np.vecdot(x, x) for x in layers]).mean(axis=-1, where=mask)
            for layers, mask in ((self.queries, masks[0]), (self.keys, masks[1]))
        )
        norm_products = (q * k).astype(np.float64)
        return np.where(norm_products > 0, beta, 0) * norm_products  # define ∞·0 = 0


@dataclass(frozen=True, eq=False)
class HeadIteration:
    """The trajectory of a head whose output is fed back as its query.

    Attributes
    ----------
    weights : ndarray, shape (steps + 1, N)
        Attention weights of each state, starting with the initial query.
    energies : ndarray, shape (steps + 1,)
        Hopfield energy of each state.
    """

    weights: Floats
    energies: Floats

    @property
    def ascent_steps(self) -> NDArray[np.intp]:
        """The 1-based indices of the steps that raised the energy by more than rounding error."""
        tolerance = 1e-9 * max(np.abs(self.energies).max(), 1)
        return np.flatnonzero(np.diff(self.energies) > tolerance) + 1

    @property
    def max_energy_increase(self) -> float:
        """The largest energy increase in one step, or 0 if there is none."""
        return float(np.diff(self.energies)[self.ascent_steps - 1].max(initial=0))

    def to_dataframe(self) -> Any:
        """Return a row for each step.

        Returns
        -------
        pandas.DataFrame
            Columns step, energy, and weight_0, weight_1, … for the keys.
        """
        import pandas as pd

        weights = {f"weight_{key}": column for key, column in enumerate(self.weights.T)}
        steps = np.arange(len(self.energies))
        return pd.DataFrame({"step": steps, "energy": self.energies, **weights})


def iterate_head(
    query: ArrayLike, keys: ArrayLike, values: ArrayLike, beta: float, steps: int = 12
) -> HeadIteration:
    """Iterate ξ ← Σ softmax(β k_j·ξ) v_j, starting from a query.

    The energy is that of a modern Hopfield network that stores the keys. If the values equal the
    keys, the iteration is that network's recall, and the energy cannot increase.

    Parameters
    ----------
    query : array_like, shape (d,)
    keys, values : array_like, shape (N, d)
    beta : float
        Inverse temperature, from 0 to ∞.
    steps : int
        Number of updates, 1 or more.

    Returns
    -------
    HeadIteration

    Examples
    --------
    >>> from gibbslab.core import iterate_head
    >>> keys = [[1.0, 0.0], [0.0, 1.0]]
    >>> iteration = iterate_head([0.6, 0.4], keys, keys, beta=4.0)
    >>> iteration.weights[[0, -1]].round(2).tolist()
    [[0.69, 0.31], [0.98, 0.02]]
    """
    network = ModernHopfield(checks.validate_floats("keys", keys, 2), beta, normalise=False)
    states, value_matrix = (
        [checks.validate_floats("query", query, 1)],
        checks.validate_floats("values", values, 2),
    )
    if value_matrix.shape != network.patterns.shape or len(states[0]) != value_matrix.shape[1]:
        raise UserInputError("query, keys and values must have the shapes (d,), (N, d) and (N, d)")
    weights = [gibbs_weights(network.patterns @ states[0], beta)]
    for _ in range(checks.validate_integer("steps", steps, 1)):
        states.append(weights[-1] @ value_matrix)
        weights.append(gibbs_weights(network.patterns @ states[-1], beta))
    return HeadIteration(np.array(weights), network.energy(states))


def head_spread(
    attention: ArrayLike, causal: bool = False, *, seen: ArrayLike | None = None
) -> Floats:
    """Compute k̄/N for each head: the median fraction of keys that hold 90% of the weight.

    For each query, k is `keys_needed` and N is the number of keys that it may attend to.

    Parameters
    ----------
    attention : array_like, shape (..., queries, keys)
        Attention weights, such as a run's `attention`. Rows of zeros are ignored.
    causal : bool
        Use N = i + 1 for query i, instead of the total number of keys.
    seen : array_like, shape (..., queries), optional
        N for each query, for any other mask. Overrides `causal`. Queries with N = 0 are ignored.

    Returns
    -------
    ndarray, shape (...)
    """
    if isinstance(attention, LazyHeadArray):  # compute one head at a time to bound memory
        layers, heads = map(range, attention.shape[:2])
        key_counts = np.array([[keys_needed(attention[i, head]) for head in heads] for i in layers])
    else:
        key_counts = keys_needed(attention)
    if seen is None:
        seen = np.arange(1, key_counts.shape[-1] + 1) if causal else np.shape(attention)[-1]
    if np.all(seen) and key_counts.all():
        return np.median(key_counts / np.asarray(seen), axis=-1)
    return np.nanmedian(
        key_counts / np.where(np.logical_and(seen, key_counts), seen, np.nan), axis=-1
    )


def head_classes(spread: ArrayLike) -> NDArray[np.intp]:
    """Assign heads to the four classes of Ramsauer et al.

    Parameters
    ----------
    spread : array_like
        k̄/N from `head_spread`. The class boundaries are 1/2, 1/8 and 1/32.

    Returns
    -------
    ndarray of int
        Indices into `HEAD_CLASSES`, with the shape of `spread`. A head with index 0 averages over
        most of the text, and one with index 3 retrieves very few tokens.

    Examples
    --------
    >>> from gibbslab.core import head_classes
    >>> head_classes([0.9, 0.2, 0.1, 0.01]).tolist()
    [0, 1, 2, 3]
    """
    return (checks.validate_floats("spread", spread)[..., None] <= _CLASS_THRESHOLDS).sum(axis=-1)
