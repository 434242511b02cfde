import numpy as np
import pytest

from gibbslab.core import (
    LabelledQuery,
    TokenizedText,
    UserInputError,
    heads_from_weights,
    score_relation,
)

TEXT = TokenizedText([*range(7)], [*"abcdefg"], [*"abcdefg"], framed=True)


def create_example(query, target, top_keys):
    """Create one layer whose head i prefers `top_keys[i]`, after the markers and the query."""
    scores = np.eye(7, dtype=np.float32)[top_keys]
    scores[:, [0, query, 6]] = 5
    return LabelledQuery(TEXT, query, target, scores[None])


def test_held_out_examples_affect_no_choice():
    selection = [create_example(q, t, [5, t]) for q, t in ((3, 1), (4, 2), (2, 1))]
    held_out = [create_example(q, t, [t, 1]) for q, t in ((5, 1), (5, 3), (4, 2), (3, 2))]
    scores = score_relation(selection, held_out)
    assert (scores.best_head, scores.offset, scores.index) == ((0, 1), -2, 1)
    assert (scores.offset_accuracy, scores.index_accuracy) == (0.5, 0.25)
    assert scores.to_dataframe().to_numpy().tolist() == [[0, 0, 0, 1], [0, 1, 1, 0.25]]


def test_query_with_only_masked_keys_predicts_none():
    scores = np.full((1, 1, 7), -np.inf, np.float32)
    assert LabelledQuery(TEXT, 1, 2, scores).predictions.tolist() == [[-1]]


def test_from_heads_reads_row_of_query():
    heads = heads_from_weights([[0.2, 0.7, 0.1], [0.1, 0.6, 0.3], [0.7, 0.2, 0.1]])
    assert LabelledQuery.from_heads(heads, 1, 0).predictions.tolist() == [[2]]
    for query, target, expected in ((1, 1, "must differ"), (3, 0, "query"), (0, -1, "target")):
        with pytest.raises(UserInputError, match=expected):
            LabelledQuery.from_heads(heads, query, target)


def test_empty_or_mismatched_sets_are_rejected():
    examples = [create_example(3, 1, [1])]
    with pytest.raises(UserInputError, match="held_out must be a non-empty"):
        score_relation(examples, [])
    with pytest.raises(UserInputError, match="one shape"):
        score_relation(examples, [create_example(3, 1, [1, 2])])
