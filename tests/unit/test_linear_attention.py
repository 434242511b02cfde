"""Tests of the equivalent formulations of Hebb's rule, the delta rule and softmax attention."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gibbslab import core
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import connections as reference

RNG = np.random.default_rng(3)
KEYS, VALUES, QUERY = RNG.normal(size=(9, 5)) / 2, RNG.normal(size=(9, 3)), RNG.normal(size=5)


def recall_values(rule, keys=KEYS, values=VALUES, query=QUERY, beta=1.0):
    return core.recall_weights(keys, query, rule, beta) @ values


def test_linear_attention_equals_hebb_rule_and_batch_gradient_step():
    matrix = core.hebb_matrix(KEYS, VALUES)
    assert_allclose(matrix, reference.gradient_step(np.zeros((3, 5)), KEYS, VALUES), atol=1e-12)
    assert_allclose(matrix @ QUERY, reference.linear_attention(KEYS, VALUES, QUERY), atol=1e-12)
    assert_allclose(matrix @ QUERY, recall_values("hebb"), atol=1e-12)


@pytest.mark.parametrize("rate", [0.3, 1])
def test_delta_rule_equals_sequential_gradient_steps(rate):
    expected = np.zeros((3, 5))
    for j in range(len(KEYS)):
        expected = reference.gradient_step(expected, KEYS[j : j + 1], VALUES[j : j + 1], rate)
        assert_allclose(
            core.delta_matrix(KEYS[: j + 1], VALUES[: j + 1], rate), expected, atol=1e-11
        )
    assert_allclose(reference.delta_rule(KEYS, VALUES, rate), expected, atol=1e-11)


def test_delta_recall_weights_match_reference():
    assert_allclose(recall_values("delta"), reference.delta_rule(KEYS, VALUES) @ QUERY, atol=1e-12)


def test_hebb_and_delta_recall_exactly_with_orthogonal_keys():
    keys = np.linalg.qr(KEYS[:5])[0]
    for build_matrix in (core.hebb_matrix, core.delta_matrix):
        assert_allclose(keys @ build_matrix(keys, VALUES[:5]).T, VALUES[:5], atol=1e-12)


def test_delta_rule_recalls_newest_exactly_and_decays_geometrically():
    key_sets = [core.two_part_keys(8, 8, seed=seed)[0] for seed in range(1000)]
    self_weights = np.array(
        [core.recall_weights(keys, keys, "delta").diagonal() for keys in key_sets]
    )
    assert_allclose(self_weights[:, -1], 1)
    assert_allclose(self_weights.mean(axis=0), (1 - 1 / 8) ** np.arange(8)[::-1], atol=0.02)


@pytest.mark.parametrize("stretch", [0.2, 1, 3])
@pytest.mark.parametrize("dimensions", [5, 16])
def test_softmax_equals_nadaraya_watson_at_any_stretch(stretch, dimensions):
    keys, queries = core.two_part_keys(9, dimensions, 0.6) * core.stretch_halves(
        dimensions, stretch
    )
    assert_allclose(np.linalg.norm([keys, queries], axis=-1), 1)
    assert_allclose((keys * queries).sum(axis=1), 0.8)
    expected = [reference.nadaraya_watson(keys, VALUES, query, h=0.5) for query in queries]
    assert_allclose(recall_values("softmax", keys, query=queries, beta=4), expected, atol=1e-12)


def test_softmax_differs_from_nadaraya_watson_for_unequal_norms():
    assert (
        np.abs(recall_values("softmax") - reference.nadaraya_watson(KEYS, VALUES, QUERY, 1)).max()
        > 0.05
    )


def test_autoassociative_recall_matches_hopfield_networks():
    patterns, cue = RNG.choice([-1, 1], (4, 30)), RNG.choice([-1, 1], 30)
    without_diagonal = (recall_values("hebb", patterns, patterns, cue) - 4 * cue) / 30
    assert_allclose(core.ClassicalHopfield(patterns).fields(cue), without_diagonal, atol=1e-6)
    modern = core.ModernHopfield(KEYS, 2, normalise=False).recall(QUERY, max_steps=1)
    assert_allclose(modern.state, recall_values("softmax", values=KEYS, beta=2), atol=1e-12)


def test_recall_errors_match_reference_for_each_prefix():
    keys, queries = core.two_part_keys(9, 6, noise=0.3)
    readers = {
        "hebb": reference.linear_attention,
        "delta": lambda k, v, q: reference.delta_rule(k, v) @ q,
        "softmax": lambda k, v, q: reference.nadaraya_watson(k, v, q, 0.5),
    }
    for rule, read in readers.items():
        for m, error in enumerate(core.recall_errors(keys, VALUES, rule, 4, queries), 1):
            residuals = [read(keys[:m], VALUES[:m], q) for q in queries[:m]] - VALUES[:m]
            assert error == pytest.approx((residuals**2).sum() / (VALUES[:m] ** 2).sum())


@pytest.mark.parametrize(
    ("dimensions", "stretch", "noise"), [(16, 1, 0), (5, 3, 0), (32, 0.4, 0.9)]
)
def test_mean_hebb_error_matches_formula(dimensions, stretch, noise):
    projection, values, errors = core.stretch_halves(dimensions, stretch), VALUES + 1, []
    for seed in range(1000):
        keys, queries = core.two_part_keys(9, dimensions, noise, seed) * projection
        errors.append(core.recall_errors(keys, values, "hebb", queries=queries)[-1])
    expected = core.expected_hebb_error(9, dimensions, stretch, noise)
    assert abs(np.mean(errors) - expected) < 4 * np.std(errors) / math.sqrt(1000) < 0.08 * expected


def test_hebb_error_doubles_at_extreme_stretch():
    assert core.expected_hebb_error(9, 16) == pytest.approx(0.5)
    assert core.expected_hebb_error(9, 16, stretch=1e6) == pytest.approx(1)


def test_two_part_keys_prefix_is_independent_of_count():
    assert_allclose(core.two_part_keys(9, 6, 0.5)[1][:4], core.two_part_keys(4, 6, 0.5)[1])


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: core.hebb_matrix(KEYS, VALUES[:2]), "values must have 9 rows"),
        (lambda: core.delta_matrix(KEYS, VALUES, -1), "rate"),
        (lambda: core.delta_matrix(np.full((300, 2), 9), np.ones((300, 1))), "keys are too long"),
        (lambda: core.recall_weights(KEYS, [1, 2], "hebb"), "queries must have 5"),
        (lambda: core.recall_weights(KEYS, QUERY, "oja"), "rule"),
        (lambda: core.recall_weights(KEYS, QUERY, "softmax", -1), "beta"),
        (lambda: core.recall_errors(KEYS, 0 * VALUES, "hebb"), "zeros"),
        (lambda: core.recall_errors(KEYS, VALUES, "hebb", queries=KEYS[:2]), "queries"),
        (lambda: core.two_part_keys(3, 3), "dimensions"),
        (lambda: core.two_part_keys(3, 8, noise=2), "noise"),
        (lambda: core.stretch_halves(8, 0), "stretch"),
    ],
)
def test_invalid_argument_error_names_parameter(call, pattern):
    with pytest.raises(UserInputError, match=pattern):
        call()
