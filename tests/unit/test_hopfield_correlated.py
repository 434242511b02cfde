"""Tests of correlated patterns, and of the signal-to-noise estimate of Hebbian capacity."""

import math

import numpy as np
import pytest

from gibbslab import core
from gibbslab.core.errors import UserInputError
from gibbslab.core.hopfield.correlated import sample_noisy_copies
from gibbslab.core.hopfield.spins import sample_spins
from gibbslab.core.reference import hopfield as reference


def sample_correlated_patterns(size, count, correlation, rng):
    prototype = sample_spins(size, rng)
    return prototype, sample_noisy_copies(prototype, count, math.sqrt(correlation), rng).astype(
        float
    )


def test_mean_pairwise_overlap_equals_correlation():
    _, patterns = sample_correlated_patterns(4000, 60, 0.09, np.random.default_rng(0))
    overlaps = (patterns @ patterns.T / 4000)[np.triu_indices(60, 1)]
    assert overlaps.mean() == pytest.approx(0.09, abs=0.004)


@pytest.mark.parametrize("correlation", [0, 0.03, 0.1])
def test_signal_and_noise_match_neurons_differing_from_prototype(correlation):
    rng, aligned_fields = np.random.default_rng(1), []
    for _ in range(100):
        prototype, x = sample_correlated_patterns(600, 21, correlation, rng)
        aligned_fields += [(x * ((x @ x.T) @ x - 21 * x) / 600)[x != prototype]]
    samples = np.concatenate(aligned_fields)
    signal, noise = core.correlated_signal_and_noise(600, 20, correlation)
    assert samples.mean() == pytest.approx(signal, abs=0.02)
    assert samples.std() == pytest.approx(noise, rel=0.04)


def test_correlated_limit_preserves_critical_signal_to_noise_ratio():
    critical_load = core.critical_state().load
    assert core.correlated_limit(500, 0) == pytest.approx(critical_load)
    other_count = round(10**6 * core.correlated_limit(10**6, 0.001))
    signal, noise = core.correlated_signal_and_noise(10**6, other_count, 0.001)
    assert signal / noise == pytest.approx(critical_load**-0.5, rel=1e-4)
    assert 10**9 * core.correlated_limit(10**9, 0.04) < 0.04**-1.5


@pytest.mark.parametrize(("size", "correlation"), [(1024, 0.02), (4096, 0.005), (4096, 0.03)])
def test_recall_fails_near_correlated_limit(size, correlation):
    limit = size * core.correlated_limit(size, correlation)

    def compute_mean_overlap(fraction, c=correlation):
        return np.mean(
            [core.hebb_overlaps(size, round(fraction * limit), 6, s, c) for s in range(4)]
        )

    assert compute_mean_overlap(0.7) > 0.95 and compute_mean_overlap(1.4) < 0.5
    assert compute_mean_overlap(1.4, c=0) > 0.95


def test_hebb_overlaps_match_weight_matrix_recall():
    rng = np.random.default_rng(5)
    patterns = sample_noisy_copies(sample_spins((101, 64), rng)[:, 0], 14, 0.4, rng)
    w = reference.weights(patterns, "hebb")
    expected = [reference.recall_in_turn(w, x, range)[-1] @ x / 101 for x in patterns[:8]]
    assert min(expected) < 0.9
    assert core.hebb_overlaps(101, 14, seed=5, correlation=0.16).tolist() == expected


@pytest.mark.parametrize("correlation", [-0.1, 1.5, math.nan])
def test_rejects_out_of_range_correlation(correlation):
    with pytest.raises(UserInputError, match="correlation"):
        core.correlated_limit(100, correlation)
    with pytest.raises(UserInputError, match="correlation"):
        core.hebb_overlaps(100, 5, correlation=correlation)
