import itertools
import math

import numpy as np
import pytest

from gibbslab.core import (
    RULES,
    ModernHopfield,
    entropy,
    gibbs_weights,
    head_classes,
    head_spread,
    iterate_head,
    keys_needed,
    kl_divergence,
    level_equilibrium,
    random_head_scores,
    trial_free_energy,
)
from gibbslab.core.attention.scaling import sample_random_head
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import attention as reference

LEVELS = np.array([0.3, 1.0, 1.7, 4.0])


def test_two_level_equilibrium_matches_closed_form():
    state = level_equilibrium([0, 1], math.log(3))
    np.testing.assert_allclose(state.weights, [0.75, 0.25])
    assert state.energy == pytest.approx(0.25)
    assert state.log_partition == pytest.approx(math.log(4 / 3))
    assert state.free_energy == pytest.approx(-math.log(4 / 3) / math.log(3))
    assert state.entropy == pytest.approx(math.log(4) - 0.75 * math.log(3))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("beta", [0.1, 0.9, 5.0])
def test_mean_energy_is_derivative_of_minus_log_z(rule, beta):
    low, high = (level_equilibrium(LEVELS, beta + step, rule) for step in (-1e-6, 1e-6))
    slope = (low.log_partition - high.log_partition) / 2e-6
    assert slope == pytest.approx(level_equilibrium(LEVELS, beta, rule).energy, abs=1e-6)


@pytest.mark.parametrize("beta", [0.05, 1.0, 20.0])
def test_excess_free_energy_is_kl_divergence_over_beta(beta):
    trials = np.r_[np.random.default_rng(0).dirichlet(np.ones(4), 200), np.eye(4)]
    equilibrium = level_equilibrium(LEVELS, beta)
    excess = trial_free_energy(trials, LEVELS, beta) - equilibrium.free_energy
    np.testing.assert_allclose(
        excess, kl_divergence(trials, equilibrium.weights) / beta, atol=1e-10
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("beta", [0.2, 1.0, 3.0])
def test_equilibrium_minimizes_free_energy_for_each_rule(rule, beta):
    equilibrium = level_equilibrium(LEVELS, beta, rule)
    random_weights = np.random.default_rng(1).dirichlet(np.full(4, 0.3), 500)
    for fraction in (1, 1e-3):
        trials = (1 - fraction) * equilibrium.weights + fraction * random_weights
        assert (
            trial_free_energy(trials, LEVELS, beta, rule).min() >= equilibrium.free_energy - 1e-12
        )


@pytest.mark.parametrize("rule", RULES)
def test_equilibrium_at_zero_and_infinite_beta(rule):
    hot, cold = level_equilibrium(LEVELS, 0, rule), level_equilibrium(LEVELS, math.inf, rule)
    assert (hot.energy, hot.free_energy) == (pytest.approx(LEVELS.mean()), -math.inf)
    assert (cold.energy, cold.entropy, cold.free_energy) == (0.3, 0, 0.3)
    assert level_equilibrium([0, 0, 1], math.inf).log_partition == pytest.approx(math.log(2))


def test_trial_free_energy_rejects_invalid_weights():
    with pytest.raises(UserInputError, match="weights must be 0 or more and sum to 1"):
        trial_free_energy([0.5, 0.6], [0, 1], 1)
    with pytest.raises(UserInputError, match="each of the 3 energies"):
        trial_free_energy([0.5, 0.5], [0, 1, 2], 1)


def test_keys_needed_matches_reference():
    weights = np.random.default_rng(2).dirichlet(np.full(40, 0.2), 50)
    assert keys_needed(weights).tolist() == [reference.keys_needed(row) for row in weights]
    assert keys_needed(np.full(10, 0.1)) == 9


def test_row_of_zeros_needs_no_keys_and_does_not_affect_spread():
    weights = [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert keys_needed([0, 0, 0]) == 0
    assert keys_needed(weights).tolist() == [0, 1, 0]
    assert head_spread(weights) == pytest.approx(1 / 3)


def test_head_class_thresholds():
    assert head_classes(np.array([33, 32, 9, 8, 3, 2]) / 64).tolist() == [0, 1, 1, 2, 2, 3]
    assert [head_classes(head_spread(np.eye(n))) for n in (31, 32)] == [2, 3]


def test_uniform_causal_head_has_first_class():
    assert head_classes(head_spread(np.tri(40) / np.arange(1, 41)[:, None], causal=True)) == 0


@pytest.mark.parametrize("beta", [0, 0.01, 0.3, 5, math.inf])
def test_energy_increases_only_with_untied_values(beta):
    rng = np.random.default_rng(3)
    untied_ascent_count = 0
    for _ in range(10):
        query, (keys, values) = 0.3 * rng.normal(size=8), rng.normal(size=(2, 12, 8))
        tied = iterate_head(query, keys, keys, beta)
        assert tied.ascent_steps.size == 0
        recall = ModernHopfield(keys, beta, normalise=False).recall(query, max_steps=1)
        np.testing.assert_allclose(tied.energies[:2], recall.energies, atol=1e-12)
        untied_ascent_count += iterate_head(query, keys, values, beta).ascent_steps.size
    assert untied_ascent_count > 0


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=3)))
def test_random_head_scores_match_reference(flags):
    root_d, layer_norm, qk_norm = flags
    actual = random_head_scores(24, 3, 0.5, root_d=root_d, layer_norm=layer_norm, qk_norm=qk_norm)
    expected = reference.random_head_scores(*sample_random_head(24, 0), 3, 0.5, *flags)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_each_normalization_keeps_entropy_constant():
    def compute_mean_entropy(*sizes, **flags):
        return entropy(gibbs_weights(random_head_scores(*sizes, **flags), 1)).mean()

    expected_entropy = pytest.approx(
        math.log(64) - 0.5, abs=0.1
    )  # unit variance lowers it by 0.5 nat
    assert compute_mean_entropy(64) == expected_entropy
    assert compute_mean_entropy(1024) == expected_entropy
    assert compute_mean_entropy(64, 8, layer_norm=True) == expected_entropy
    assert compute_mean_entropy(64, 8, 8, qk_norm=True) == expected_entropy
    assert (
        max(
            compute_mean_entropy(1024, root_d=False),
            compute_mean_entropy(64, 8),
            compute_mean_entropy(64, 1, 8, layer_norm=True),
        )
        < 0.3
    )


def test_qk_gain_acts_as_inverse_temperature():
    actual = random_head_scores(24, 3, 0.5, qk_norm=True, qk_gain=2)
    expected = reference.random_head_scores(
        *sample_random_head(24, 0), 3, 0.5, True, False, True, 2
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    unit_gain_scores = random_head_scores(24, qk_norm=True)
    np.testing.assert_allclose(
        gibbs_weights(expected, 1), gibbs_weights(unit_gain_scores, 4), atol=1e-5
    )
    np.testing.assert_array_equal(random_head_scores(24, qk_gain=2), random_head_scores(24))
