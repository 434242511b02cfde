"""Result types of `Transformer`. The caller owns them; the model keeps no reference."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..checks import Floats
from .heads import AttentionHeads, compute_head_weights
from .layers import Float32Array
from .lazy_array import LazyHeadArray


@dataclass(frozen=True, eq=False)
class ActivationCache:
    """The activations from which a rerun or a continuation resumes."""

    model_id: object  # identifies the model without keeping its weights alive
    inputs: Float32Array  # (layers, tokens, width): the input of each layer
    keys: Float32Array  # (layers, kv_heads, tokens, d), like the values
    values: Float32Array


@dataclass(frozen=True, eq=False)
class TransformerRun(AttentionHeads):
    """The result of one forward pass, with all the members of `AttentionHeads`.

    Attributes
    ----------
    betas : ndarray, shape (layers, heads)
        Inverse temperature that each head used.
    hidden_states : ndarray, shape (tokens, width)
        Output of the last layer, after any final norm.
    activations : ActivationCache
        Internal state for reruns and continuations.
    """

    betas: Floats
    hidden_states: Float32Array
    activations: ActivationCache = field(repr=False)

    @property
    def attention(self) -> LazyHeadArray:
        """The weights of this run, shape (layers, heads, queries, keys), computed on indexing."""
        return LazyHeadArray(self.shape, self._compute_weights)

    def _compute_weights(self, layer: int, head: int | slice) -> Float32Array:
        return compute_head_weights(self.scores(layer, head), self.betas[layer, head])


@dataclass(frozen=True, eq=False)
class TokenPrediction:
    """A causal language model's next-token predictions for a text.

    Attributes
    ----------
    probabilities : ndarray, shape (vocabulary size,)
        Distribution of the token that follows the text.
    surprisals : ndarray, shape (tokens - 1,)
        −ln p of each token after the first, given the preceding tokens.
    """

    probabilities: Floats
    surprisals: Floats

    @property
    def loss(self) -> float:
        """The mean surprisal in nats per token, or NaN for a text of one token."""
        return float(self.surprisals.mean()) if len(self.surprisals) else math.nan

    def to_dataframe(self) -> Any:
        """Return a row for each token after the first.

        Returns
        -------
        pandas.DataFrame
            Columns position (the token's index in the text) and surprisal.
        """
        import pandas as pd

        positions = range(1, len(self.surprisals) + 1)
        return pd.DataFrame({"position": positions, "surprisal": self.surprisals})


@dataclass(frozen=True)
class Continuation:
    """The tokens that greedy decoding appends to a prompt.

    Attributes
    ----------
    ids : list of int
        Ids of the generated tokens.
    probabilities : list of float
        Probability that the model assigned to each generated token.
    text : str
        Generated text, including any leading space.
    has_ended : bool
        Whether the last token is an end-of-document token, which `text` omits.
    """

    ids: list[int]
    probabilities: list[float]
    text: str
    has_ended: bool

    def to_dataframe(self) -> Any:
        """Return a row for each generated token.

        Returns
        -------
        pandas.DataFrame
            Columns token_id and probability.
        """
        import pandas as pd

        return pd.DataFrame({"token_id": self.ids, "probability": self.probabilities})
