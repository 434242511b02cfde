"""How well a head follows a labelled relation between words, against position alone.

A head predicts the key with the highest score, other than the query and any added markers. The
best head and the baselines are fitted on one set of sentences and scored on another.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from .layers import Float32Array
from .scores import AttentionScores
from .tokens import TokenizedText


@dataclass(frozen=True, eq=False)
class LabelledQuery:
    """One query of a sentence, the key that it should attend to, and every head's scores.

    Attributes
    ----------
    text : TokenizedText
        The sentence.
    query, target : int
        Token indices of the query and of its labelled key.
    scores : ndarray, shape (layers, heads, tokens)
        The query's dot products q·k, up to a constant for each head.
    """

    text: TokenizedText
    query: int
    target: int
    scores: Float32Array

    @classmethod
    def from_heads(cls, heads: AttentionScores, query: int, target: int) -> LabelledQuery:
        """Take one query's scores from a run.

        Parameters
        ----------
        heads : AttentionScores
            Self-attention, such as a `TransformerRun`.
        query, target : int
            Distinct token indices, neither of them an added marker such as [CLS].

        Returns
        -------
        LabelledQuery
        """
        if heads.query_text:
            raise UserInputError("heads must be self-attention, not cross-attention")
        margin = int(heads.text.framed)
        query, target = (
            checks.validate_integer(name, index, margin, heads.shape[3] - 1 - margin)
            for name, index in (("query", query), ("target", target))
        )
        if query == target:
            raise UserInputError(f"query and target must differ, but both are {query}")
        rows = [heads.scores(layer, rows=[query])[:, 0] for layer in range(heads.shape[0])]
        return cls(heads.text, query, target, np.array(rows))

    @property
    def predictions(self) -> NDArray[np.intp]:
        """Each head's top key other than the query and the markers, or −1 if all are masked."""
        scores = self.scores.copy()
        scores[..., [self.query, 0, -1] if self.text.framed else [self.query]] = -np.inf
        return np.where(scores.max(axis=-1) > -np.inf, scores.argmax(axis=-1), -1)


@dataclass(frozen=True, eq=False)
class RelationScores:
    """The result of `score_relation`. An accuracy is the fraction of targets predicted.

    Attributes
    ----------
    selection_accuracy, held_out_accuracy : ndarray, shape (layers, heads)
        Each head's accuracy on the two sets.
    offset : int
        The most frequent target − query in the selection set.
    index : int
        The most frequent target index in the selection set.
    offset_accuracy, index_accuracy : float
        Held-out accuracy of always predicting that offset, or that index.
    """

    selection_accuracy: Floats
    held_out_accuracy: Floats
    offset: int
    index: int
    offset_accuracy: float
    index_accuracy: float

    @property
    def best_head(self) -> tuple[int, int]:
        """The (layer, head) with the highest selection accuracy; the first if several tie."""
        return divmod(int(self.selection_accuracy.argmax()), self.selection_accuracy.shape[1])

    def to_dataframe(self) -> Any:
        """Return a row for each head.

        Returns
        -------
        pandas.DataFrame
            Columns layer, head, selection_accuracy and held_out_accuracy.
        """
        import pandas as pd

        layers, heads = np.indices(self.selection_accuracy.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "layer": layers,
                "head": heads,
                "selection_accuracy": self.selection_accuracy.ravel(),
                "held_out_accuracy": self.held_out_accuracy.ravel(),
            }
        )


def score_relation(
    selection: Sequence[LabelledQuery], held_out: Sequence[LabelledQuery]
) -> RelationScores:
    """Score every head, and two baselines of position alone, on a labelled relation.

    Parameters
    ----------
    selection : sequence of LabelledQuery
        Examples that choose the best head, offset and index. Of tied offsets or indices, the one
        that occurs first is chosen.
    held_out : sequence of LabelledQuery
        Other examples from the same model, which affect no choice.

    Returns
    -------
    RelationScores
    """
    for name, examples in (("selection", selection), ("held_out", held_out)):
        if not len(examples) or not all(isinstance(e, LabelledQuery) for e in examples):
            raise UserInputError(f"{name} must be a non-empty sequence of LabelledQuery")
    if len(shapes := {e.scores.shape[:2] for e in (*selection, *held_out)}) > 1:
        raise UserInputError(
            f"selection and held_out must have one shape (layers, heads), not {sorted(shapes)}"
        )
    offset = Counter(e.target - e.query for e in selection).most_common(1)[0][0]
    index = Counter(e.target for e in selection).most_common(1)[0][0]
    return RelationScores(
        np.mean([e.predictions == e.target for e in selection], axis=0),
        np.mean([e.predictions == e.target for e in held_out], axis=0),
        offset,
        index,
        float(np.mean([e.target - e.query == offset for e in held_out])),
        float(np.mean([e.target == index for e in held_out])),
    )
