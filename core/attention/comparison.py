"""The difference between a model's attention on two inputs."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime.threads import yield_control
from ..checks import Floats
from ..errors import UserInputError
from .scores import AttentionScores, compute_attention_weights
from .tokens import TokenizedText

_MAX_BATCH_WEIGHTS = 2_000_000


class AttentionComparison:
    """The same heads on two inputs, compared on the tokens that correspond.

    Inputs of equal length correspond by position. Otherwise equal tokens are matched as in a text
    diff, and so are replacements of equal length.

    Parameters
    ----------
    first, second : AttentionScores
        Heads with equal numbers of layers and heads.

    Attributes
    ----------
    query_indices, key_indices : ndarray of int, shape (2, pairs)
        Indices of the corresponding tokens in `first` and in `second`.

    Examples
    --------
    >>> from gibbslab.core import AttentionComparison, heads_from_weights
    >>> first, second = heads_from_weights([[0.5, 0.5]]), heads_from_weights([[0.2, 0.8]])
    >>> AttentionComparison(first, second).compute_changes().round(2).tolist()
    [[0.3]]
    """

    def __init__(self, first: AttentionScores, second: AttentionScores) -> None:
        if first.shape[:2] != second.shape[:2] or first.trained_beta != second.trained_beta:
            raise UserInputError(
                "both inputs must come from one model, in one form, but their (layers, heads) are "
                f"{first.shape[:2]} and {second.shape[:2]}, and their trained β are "
                f"{first.trained_beta:.3g} and {second.trained_beta:.3g}"
            )
        self.first, self.second = first, second
        self.key_indices = _align_tokens(first.text, second.text)
        self.query_indices = _align_tokens(
            first.query_text or first.text, second.query_text or second.text
        )

    def compute_difference(
        self, layer: int, head: int | slice, beta: float | None = None
    ) -> Floats:
        """Compute the second input's weights minus the first's.

        Parameters
        ----------
        layer : int
            Layer index, from 0.
        head : int or slice
            Head index or slice.
        beta : float, optional
            Inverse temperature, from 0 to ∞. Defaults to the trained value.

        Returns
        -------
        ndarray, shape (query pairs, key pairs) or (heads, query pairs, key pairs)
        """
        beta = self.first.trained_beta if beta is None else beta
        first, second = (
            compute_attention_weights(heads.scores(layer, head, rows), beta, dtype=np.float32).take(
                columns, axis=-1
            )
            for heads, rows, columns in zip(
                (self.first, self.second), self.query_indices, self.key_indices, strict=True
            )
        )
        return second - first

    def compute_changes(self, beta: float | None = None) -> Floats:
        """Compute the fraction of each head's weight that moves, averaged over the queries.

        It is the total variation distance, with the unmatched keys counted as one key.

        Parameters
        ----------
        beta : float, optional
            Inverse temperature, from 0 to ∞. Defaults to the trained value.

        Returns
        -------
        ndarray, shape (layers, heads)
            Values from 0 to 1.
        """
        *_, changes = self.iter_changes(beta)
        return changes

    def iter_changes(self, beta: float | None = None) -> Iterator[Floats]:
        """Perform `compute_changes` one batch of heads at a time.

        Parameters
        ----------
        beta : float, optional
            As in `compute_changes`.

        Yields
        ------
        ndarray, shape (layers, heads)
            The values so far, with NaN for the remaining heads.
        """
        layer_count, head_count, query_count, key_count = self.first.shape
        changes = np.full((layer_count, head_count), np.nan)
        batch_size, pending_count = max(_MAX_BATCH_WEIGHTS // (query_count * key_count), 1), 0
        for layer in range(layer_count):
            for start in range(0, head_count, batch_size):
                yield_control()
                batch = slice(start, start + batch_size)
                difference = self.compute_difference(layer, batch, beta)
                distances = np.abs(difference).sum(axis=-1) + np.abs(difference.sum(axis=-1))
                changes[layer, batch] = distances.mean(axis=-1) / 2
                pending_count += len(difference)
                if pending_count >= batch_size or not np.isnan(changes).any():
                    pending_count = 0
                    yield changes.copy()

    def to_dataframe(self, beta: float | None = None) -> Any:
        """Return a row for each head.

        Parameters
        ----------
        beta : float, optional
            As in `compute_changes`.

        Returns
        -------
        pandas.DataFrame
            Columns layer, head and change.
        """
        import pandas as pd

        changes = self.compute_changes(beta)
        layers, heads = np.indices(changes.shape).reshape(2, -1)
        return pd.DataFrame({"layer": layers, "head": heads, "change": changes.ravel()})


def _align_tokens(first: TokenizedText, second: TokenizedText) -> NDArray[np.intp]:
    if len(first.tokens) == len(second.tokens):
        return np.tile(np.arange(len(first.tokens)), (2, 1))
    opcodes = SequenceMatcher(None, first.tokens, second.tokens, autojunk=False).get_opcodes()
    pairs = [
        pair
        for _, a, a_stop, b, b_stop in opcodes
        if a_stop - a == b_stop - b
        for pair in zip(range(a, a_stop), range(b, b_stop), strict=True)
    ]
    if not pairs:
        raise UserInputError(
            f"the inputs have {len(first.tokens):,} and {len(second.tokens):,} tokens and share "
            "none, so no tokens correspond"
        )
    return np.array(pairs).T
