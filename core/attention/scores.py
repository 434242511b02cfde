"""The fixed scores of every head on one input, and their weights at any β.

Nothing here reruns a model: a head's scores stay fixed, and β changes only the weights.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import checks
from ..checks import Floats
from ..gibbs import gibbs_weights
from .layers import Float32Array
from .lazy_array import LazyHeadArray
from .tokens import TokenizedText

type HeadIndex = tuple[int, int | slice]  # a layer, and one or more of its heads
type Rows = slice | list[int] | NDArray[np.intp]


def compute_attention_weights(
    scores: Float32Array, beta: float, rule: str = "softmax", *, dtype: DTypeLike = np.float64
) -> Floats:
    """Apply `gibbs_weights`, but return zero weights for a query whose scores are all −∞."""
    if np.isfinite(scores[..., 0]).all():
        return gibbs_weights(scores, beta, rule, dtype=dtype)
    has_keys = np.isfinite(scores).any(axis=-1, keepdims=True)
    return has_keys * gibbs_weights(np.where(has_keys, scores, 0), beta, rule, dtype=dtype)


@dataclass(frozen=True, eq=False)
class AttentionScores:
    """The scores of every head for one input. It is the base of `AttentionHeads`.

    Attributes
    ----------
    text : TokenizedText
        Tokens of the keys, and of the queries unless `query_text` is set.
    mask : ndarray of bool or None
        True where a query may attend to a key; broadcasts to `shape`.
    query_text : TokenizedText or None
        Tokens of the queries in cross-attention.
    """

    text: TokenizedText
    mask: NDArray[np.bool_] | None = field(default=None, kw_only=True)
    query_text: TokenizedText | None = field(default=None, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths (layers, heads, queries, keys)."""
        raise NotImplementedError

    @property
    def trained_beta(self) -> float:
        """The inverse temperature used in training: 1/√d for q·k, and otherwise 1."""
        return 1.0

    @property
    def tokens(self) -> list[str]:
        """The token strings of `text`."""
        return self.text.tokens

    @property
    def is_masked(self) -> bool:
        """Whether a causal or explicit mask applies."""
        return self._compact_mask is not None

    @cached_property
    def visibility_mask(self) -> NDArray[np.bool_]:
        """The mask of keys that each query may attend to, shape (layers, heads, queries, keys)."""
        return np.broadcast_to(self._compact_mask if self.is_masked else True, self.shape)  # type: ignore[arg-type]

    @cached_property
    def visible_key_counts(self) -> NDArray[np.intp]:
        """The number of keys that each query may attend to, shape (layers, heads, queries)."""
        mask = np.True_ if self._compact_mask is None else self._compact_mask
        counts = np.broadcast_to(mask, np.broadcast_shapes(mask.shape, self.shape[2:])).sum(axis=-1)
        return np.broadcast_to(counts, self.shape[:3])

    def scores(
        self, layer: int, head: int | slice | None = None, rows: Rows = slice(None)
    ) -> Float32Array:
        """Compute the scores, such as the dot products q·k, with −∞ for masked keys.

        Parameters
        ----------
        layer : int
            Layer index, from 0.
        head : int or slice, optional
            Head index or slice. Defaults to all heads of the layer.
        rows : slice or list of int
            Query indices. Defaults to all queries.

        Returns
        -------
        ndarray, shape (queries, keys) or (heads, queries, keys)
            The head axis is present unless `head` is an integer.
        """
        layer_count, head_count = self.shape[:2]
        if head is not None and not isinstance(head, slice):
            head = checks.validate_integer("head", head, 0, head_count - 1)
        layer = checks.validate_integer("layer", layer, 0, layer_count - 1)
        index = layer, slice(None) if head is None else head
        scores = self._compute_scores(index, rows)
        if self.is_masked:
            np.copyto(scores, -np.inf, where=~self.visibility_mask[index][..., rows, :])
        return scores

    def weights(
        self, layer: int, head: int | None = None, beta: float | None = None, rule: str = "softmax"
    ) -> Floats:
        """Compute attention weights from the fixed scores.

        Parameters
        ----------
        layer : int
            Layer index, from 0.
        head : int, optional
            Head index. Defaults to all heads of the layer.
        beta : float, optional
            Inverse temperature, from 0 to ∞. Defaults to `trained_beta`.
        rule : {"softmax", "entmax15", "sparsemax"}

        Returns
        -------
        ndarray, shape (queries, keys) or (heads, queries, keys)
            Each row sums to 1, or is zero if all of its keys are masked.
        """
        beta = self.trained_beta if beta is None else beta
        return compute_attention_weights(self.scores(layer, head), beta, rule)

    def select_head(self, layer: int, head: int) -> Self:
        """Return one head as a model of one layer with one head.

        Parameters
        ----------
        layer, head : int
            Indices, from 0.

        Returns
        -------
        AttentionScores
        """
        arrays = {
            name: value[layer, head][None, None]
            for name in ("queries", "keys", "values", "softmax_weights", "logits")
            if (value := getattr(self, name, None)) is not None
        }
        mask = None if self.mask is None else self.visibility_mask[layer, head][None, None]
        return replace(self, mask=mask, **arrays)

    @property
    def _compact_mask(self) -> NDArray[np.bool_] | None:
        return self.mask

    def _compute_scores(self, index: HeadIndex, rows: Rows) -> Float32Array:
        """Return a new array of the unmasked scores."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class AttentionWeights(AttentionScores):
    """Heads known only by their trained weights p. The scores are ln p, so β gives p^β / Σ p^β."""

    softmax_weights: Float32Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.softmax_weights.shape

    def _compute_scores(self, index: HeadIndex, rows: Rows) -> Float32Array:
        with np.errstate(divide="ignore"):
            return np.log(self.softmax_weights[index][..., rows, :])


@dataclass(frozen=True, eq=False)
class AttentionLogits(AttentionScores):
    """Heads whose softmax input is more than a scaled q·k, as with T5's position bias."""

    logits: Float32Array | LazyHeadArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.logits.shape

    def _compute_scores(self, index: HeadIndex, rows: Rows) -> Float32Array:
        return np.array(self.logits[index][..., rows, :])
