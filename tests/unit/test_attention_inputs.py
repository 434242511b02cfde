"""Weights from any library, comparison of two inputs, and ablation of heads."""

import math
from pathlib import Path

import numpy as np
import pytest

from gibbslab.core import (
    AttentionComparison,
    LogitDifference,
    Transformer,
    UserInputError,
    ablate_heads,
    gibbs_weights,
    heads_from_weights,
)
from gibbslab.core.attention.arrays import heads_from_arrays
from gibbslab.core.attention.head_selection import sample_control_sets

SCORES = 2 * np.random.default_rng(0).normal(size=(3, 2, 5, 5))
WEIGHTS = gibbs_weights(SCORES, 1)
PROMPT_IDS = [[5, 9, 7, 5, 9], [11, 4, 8], [6, 6, 20, 31, 12, 3]]


@pytest.fixture(scope="module")
def model():
    return Transformer.load(Path(__file__).parents[1] / "fixtures/llamas/qwen3")


@pytest.mark.parametrize(
    "attentions",
    [
        WEIGHTS,
        WEIGHTS[None],
        WEIGHTS[:, None],
        tuple(WEIGHTS),
        [*WEIGHTS[:, None]],
        WEIGHTS.tolist(),
    ],
)
@pytest.mark.parametrize("ratio", [0, 0.3, 1, 4, math.inf])
def test_weights_at_any_ratio_equal_the_softmax_of_their_scores(attentions, ratio):
    heads = heads_from_weights(attentions)
    assert heads.shape == SCORES.shape
    np.testing.assert_allclose(
        heads.weights(2, beta=ratio), gibbs_weights(SCORES[2], ratio), atol=1e-5
    )


def test_causal_and_padding_zeros_are_a_mask_and_other_zeros_stay_zero():
    weights = np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.9, 0, 0.1, 0], [0.2, 0.3, 0.5, 0]])
    heads = heads_from_weights(weights)
    assert heads.visible_key_counts.tolist() == [[[1, 2, 3, 3]]]
    assert heads.weights(0, 0, beta=0)[2].tolist() == [0.5, 0, 0.5, 0]


def test_later_changes_to_the_callers_array_have_no_effect():
    weights = WEIGHTS.astype(np.float32)
    heads = heads_from_weights(weights, ["Ġa", "▁b", "▁", "##c", "d"])
    weights[:] = 0
    np.testing.assert_allclose(heads.weights(0), WEIGHTS[0], atol=1e-6)
    assert heads.tokens == ["a", "b", "▁", "##c", "d"]


@pytest.mark.parametrize(
    ("attentions", "message"),
    [
        ((), "eager"),
        ((None, None), "eager"),
        (SCORES, "Apply softmax"),
        (WEIGHTS * np.nan, "from 0 to 1"),
        (WEIGHTS.swapaxes(-1, -2), "swap the last two axes"),
        (WEIGHTS / 0.9, r"model\.eval\(\)"),
        ((WEIGHTS, WEIGHTS), "batch of 3"),
        ((WEIGHTS[0], WEIGHTS[0, :1]), "one shape"),
        (WEIGHTS[0, 0, 0], "must have the shape"),
        (np.zeros((2, 2)), "all 0"),
        (np.broadcast_to(np.float32(0), (12, 12, 4096, 4096)), "at most 2,048 tokens"),
    ],
)
def test_invalid_weights_name_the_cause(attentions, message):
    with pytest.raises(UserInputError, match=message):
        heads_from_weights(attentions)


def test_transformer_lens_order_gives_the_same_heads():
    q, k = np.random.default_rng(0).normal(size=(2, 3, 4, 5, 6))
    cached_q, cached_k = ([layer.swapaxes(0, 1)[None] for layer in x] for x in (q, k))
    actual = heads_from_arrays(cached_q, cached_k, axes="transformer_lens")
    np.testing.assert_allclose(actual.weights(2), heads_from_arrays(q, k).weights(2), atol=1e-6)


def test_change_is_the_mean_total_variation_distance():
    other = gibbs_weights(SCORES[::-1], 1)
    comparison = AttentionComparison(heads_from_weights(WEIGHTS), heads_from_weights(other))
    expected = np.abs(other - WEIGHTS).sum(axis=-1).mean(axis=-1) / 2
    np.testing.assert_allclose(comparison.compute_changes(), expected, atol=1e-6)
    np.testing.assert_allclose(
        comparison.compute_difference(0, 1), (other - WEIGHTS)[0, 1], atol=1e-6
    )


def test_inputs_of_different_lengths_are_aligned_and_unmatched_weight_counts():
    first = heads_from_weights(np.full((3, 3), 1 / 3), ["a", "b", "c"])
    second = heads_from_weights(np.full((4, 4), 1 / 4), ["a", "new", "b", "c"])
    comparison = AttentionComparison(first, second)
    assert comparison.key_indices.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert comparison.compute_changes()[0, 0] == pytest.approx(1 / 4)


@pytest.mark.parametrize("ratio", [0, 2, math.inf])
def test_ablation_equals_separate_runs_of_each_prompt(model, ratio):
    fractions = []
    options = {"beta_ratio": ratio, "progress": fractions.append}
    difference = ablate_heads(model, PROMPT_IDS, LogitDifference(3, [4, 5, 6]), **options)
    loss = ablate_heads(model, PROMPT_IDS, "loss", **options)
    custom = ablate_heads(model, PROMPT_IDS, lambda logits: logits[1, 2], **options)
    assert fractions[: loss.values.size] == pytest.approx(
        np.linspace(0, 1, loss.values.size + 1)[1:]
    )
    for row in difference.to_dataframe().itertuples():
        head = row.layer, row.head
        runs = [model.run(ids, ratio * model.trained_beta, *head) for ids in PROMPT_IDS]
        logits = [model.logits(run) for run in runs]
        expected = np.mean([x[-1, 3] - x[-1, 4 + index] for index, x in enumerate(logits)])
        assert (row.value, row.change) == pytest.approx(
            (expected, expected - difference.baseline), abs=1e-4
        )
        assert loss.values[head] == pytest.approx(
            np.mean([model.prediction(r).loss for r in runs]), abs=1e-4
        )
        assert custom.values[head] == pytest.approx(np.mean([x[1, 2] for x in logits]), abs=1e-4)


def test_sweep_changes_the_selected_heads_together(model):
    heads = [(0, 1), (1, 0)]
    sweep = ablate_heads(model, PROMPT_IDS[:1], "loss", progress=False).sweep_heads(
        heads, [0, 1], progress=False
    )
    rows = sweep.to_dataframe()
    assert rows["set"].unique().tolist() == ["selected", *(f"random {n}" for n in range(1, 6))]
    for row in rows.itertuples():
        expected = model.predict(
            PROMPT_IDS[0], row.beta_ratio * model.trained_beta, heads=row.heads
        )
        assert row.value == pytest.approx(expected.loss, abs=1e-4)


def test_control_sets_have_as_many_other_heads_even_for_a_whole_layer():
    heads, *controls = sample_control_sets([(1, head) for head in range(4)], (3, 4), 5)
    assert [len(set(control) - set(heads)) for control in controls] == [4] * 5


@pytest.mark.parametrize(
    ("prompts", "metric", "message"),
    [
        ([], "loss", "non-empty list"),
        ([[5]], "loss", "two tokens"),
        (PROMPT_IDS, "accuracy", "metric must be"),
        (PROMPT_IDS, LogitDifference([1, 2], 3), "one for each of the 3 prompts"),
        (PROMPT_IDS, lambda logits: logits[-1], "one finite number"),
        (PROMPT_IDS * 4000, "loss", "at most 50,000 tokens"),
    ],
    ids=range(6),
)
def test_invalid_ablation_names_the_cause(model, prompts, metric, message):
    with pytest.raises(UserInputError, match=message):
        ablate_heads(model, prompts, metric)
