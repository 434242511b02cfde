import math

import numpy as np
import pytest

from gibbslab import core
from gibbslab.core.hopfield.spins import sample_spins
from gibbslab.core.reference import hopfield as reference


def test_critical_values_match_amit_gutfreund_sompolinsky():
    critical = core.critical_state()
    assert critical.load == pytest.approx(0.137906, abs=1e-6)
    assert critical.overlap == pytest.approx(0.96742, abs=1e-5)
    assert core.ground_state_load() == pytest.approx(0.05185, abs=1e-5)
    assert core.mixture_temperature() == pytest.approx(0.45979, abs=1e-5)
    assert core.glass_temperature(0.09) == pytest.approx(1.3)
    assert core.retrieval_overlap(critical.load) == pytest.approx(critical.overlap, abs=1e-4)
    assert core.retrieval_overlap(0.138) == 0


@pytest.mark.parametrize(
    ("load", "temperature"), [(0.12, 0.1), (0.06, 0.4), (0.005, 0.8), (0, 0.9)]
)
def test_retrieval_overlap_matches_reference(load, temperature):
    expected = reference.replica_overlap(load, temperature)
    assert expected > 0.5
    assert core.retrieval_overlap(load, temperature) == pytest.approx(expected, abs=1e-6)


def test_critical_load_matches_reference_iteration():
    critical_load = core.critical_state(0.5).load
    assert reference.replica_overlap(0.99 * critical_load, 0.5) > 0.8
    assert reference.replica_overlap(1.02 * critical_load, 0.5) < 0.01


def test_hopfield_phase_classifies_known_points():
    expected_phases = {
        (0.02, 0.2): "recall",
        (0, 0.99): "recall",
        (0.1, 0.1): "metastable",
        (0.1, 0.8): "glass",
        (0.001, 0.99): "glass",
        (0.04, 1.3): "melted",
    }
    assert {point: core.hopfield_phase(*point) for point in expected_phases} == expected_phases


def test_capacity_formulas():
    assert core.polynomial_capacity(100, 2) == pytest.approx(10.9, abs=0.05)
    assert core.polynomial_capacity(100, 3) == pytest.approx(362, abs=0.5)
    assert math.exp(20 * core.exponential_capacity_rate()) == pytest.approx(2**10)
    assert core.exponential_capacity_rate(0.25) == pytest.approx(0.130812 / 2, abs=1e-6)
    assert core.exponential_capacity_rate(0.5) == 0


@pytest.mark.parametrize(("size", "count"), [(50, 1), (64, 14), (101, 30), (200, 70)])
def test_hebb_overlaps_match_weight_matrix_recall(size, count):
    padded_count = -(-count // 64) * 64
    patterns = sample_spins((size, padded_count), np.random.default_rng(5)).T[:count]
    w = reference.weights(patterns, "hebb")
    expected = [reference.recall_in_turn(w, x, range)[-1] @ x / size for x in patterns[:8]]
    assert core.hebb_overlaps(size, count, seed=5).tolist() == expected


def test_recall_fails_above_critical_load():
    assert core.hebb_overlaps(1024, 120, cues=40).mean() > 0.95
    assert core.hebb_overlaps(1024, 200, cues=40).mean() < 0.6


@pytest.mark.parametrize(("size", "degree"), [(100, 2), (400, 2), (64, 3), (24, 4)])
def test_measured_capacity_is_within_twice_asymptotic_formula(size, degree):
    capacity = np.median([core.measure_capacity(size, degree, seed) for seed in range(5)])
    assert 1 < capacity / core.polynomial_capacity(size, degree) < 2


def test_exponential_capacity_grows_near_predicted_rate():
    small_log_capacity, large_log_capacity = (
        np.mean(np.log([core.measure_capacity(size, math.inf, seed) for seed in range(25)]))
        for size in (8, 16)
    )
    assert (large_log_capacity - small_log_capacity) / 8 == pytest.approx(
        core.exponential_capacity_rate(), rel=0.25
    )
