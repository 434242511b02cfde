import itertools
import math

import numpy as np
import pytest

from gibbslab.core import (
    ClassicalHopfield,
    DenseHopfield,
    ModernHopfield,
    modern_outcome,
    spin_outcome,
    unit_directions,
)
from gibbslab.core.errors import UserInputError
from gibbslab.core.reference import hopfield as reference

RULES = ["hebb", "pseudoinverse"]


def make_random_spins(seed, *shape):
    return np.random.default_rng(seed).choice([-1, 1], shape)


def iter_edge_case_patterns():
    """Yield pattern sets: small, large, larger than N, and with a duplicate and a negation."""
    for seed, (count, size) in enumerate([(1, 9), (4, 40), (12, 41), (30, 20), (2, 1)]):
        yield make_random_spins(seed, count, size)
    x = make_random_spins(9, 3, 30)
    yield np.vstack([x, x[0], -x[1]])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("patterns", list(iter_edge_case_patterns()))
def test_recall_matches_weight_matrix_reference(patterns, rule):
    network, w = ClassicalHopfield(patterns, rule), reference.weights(patterns, rule)
    for seed in range(4):
        cue = make_random_spins(100 + seed, patterns.shape[1])
        run = network.recall(cue, seed=seed)
        expected = reference.recall_in_turn(w, cue, np.random.default_rng(seed).permutation)
        assert np.array_equal(run.states, expected)
        assert run.energies == pytest.approx([reference.energy(w, s) for s in expected], abs=1e-8)
        assert run.overlaps == pytest.approx(expected @ patterns.T / len(cue))
        assert network.energy(cue) == pytest.approx(reference.energy(w, cue), abs=1e-8)
        assert run.period == 1

        substep_run = network.recall(cue, seed=seed, records_per_sweep=7)
        assert np.array_equal(substep_run.state, run.state)
        assert (np.diff(substep_run.energies) < 1e-9).all()

        synchronous_run = network.recall(cue, update="synchronous")
        for before, after in itertools.pairwise(synchronous_run.states):
            assert np.array_equal(after, reference.step_at_once(w, before))
        assert np.array_equal(
            synchronous_run.state, synchronous_run.states[-1 - synchronous_run.period]
        )
        assert (np.diff(synchronous_run.energies) < 1e-9).all()


@pytest.mark.parametrize("update", ["asynchronous", "synchronous"])
def test_zero_field_leaves_spin_unchanged(update):
    network = ClassicalHopfield([[1, 1], [1, -1]])
    for cue in itertools.product([-1, 1], repeat=2):
        assert tuple(network.recall(cue, update=update).state) == cue


def test_synchronous_updates_can_cycle():
    run = ClassicalHopfield([[1, 1]]).recall([1, -1], update="synchronous")
    assert run.period == 2
    assert run.states.tolist() == [[1, -1], [-1, 1], [1, -1]]


@pytest.mark.parametrize("rule", RULES)
def test_finite_temperature_samples_gibbs_distribution(rule):
    patterns, temperature = make_random_spins(3, 2, 6), 0.7
    w = reference.weights(patterns, rule)
    energies = np.array(
        [reference.energy(w, np.array(s)) for s in itertools.product([-1, 1], repeat=6)]
    )
    expected_energy = np.average(energies, weights=np.exp(-energies / temperature))
    network = ClassicalHopfield(patterns, rule)
    run = network.recall(patterns[0], temperature=temperature, max_sweeps=8000)
    assert run.energies.mean() == pytest.approx(expected_energy, abs=0.04)


@pytest.mark.parametrize("rule", RULES)
def test_thermal_sweeps_match_glauber_reference(rule):
    patterns, rng = make_random_spins(3, 4, 30), np.random.default_rng(7)
    run = ClassicalHopfield(patterns, rule).recall(patterns[0], temperature=0.9, seed=7)
    w = reference.weights(patterns, rule)
    for before, after in itertools.pairwise(run.states):
        # The network's noise increases with the random number, so a high one gives +1.
        expected_state = reference.glauber_sweep(
            w, before, lambda: 1 - rng.random(), 0.9, rng.permutation
        )
        assert np.array_equal(after, expected_state)


def test_signal_and_crosstalk_match_reference():
    patterns = make_random_spins(0, 41, 400)
    signal, crosstalk = ClassicalHopfield(patterns).signal_and_crosstalk(3)
    assert signal == pytest.approx(399 / 400)
    other_weights = reference.weights(np.delete(patterns, 3, axis=0), "hebb")
    assert crosstalk == pytest.approx(patterns[3] * (other_weights @ patterns[3]))
    signal, crosstalk = ClassicalHopfield(patterns, "pseudoinverse").signal_and_crosstalk(3)
    assert (signal + crosstalk > 0.8).all()


@pytest.mark.parametrize("degree", [2, 3, 4, 7, math.inf])
def test_dense_recall_matches_reference(degree):
    for seed in range(6):
        patterns, cue = make_random_spins(seed, 9, 14), make_random_spins(50 + seed, 14)
        network = DenseHopfield(patterns, degree)
        run = network.recall(cue, seed=seed, records_per_sweep=14)
        order = np.random.default_rng(seed).permutation
        assert np.array_equal(run.state, reference.dense_recall(patterns, cue, degree, order))
        assert (np.diff(run.energies) <= 0).all()
        assert network.energy(run.state) == run.energies[-1]
        expected_stable = [np.array_equal(network.recall(s).state, s) for s in run.states]
        assert network.is_stable(run.states).tolist() == expected_stable


def test_degree_two_matches_hebb_rule():
    patterns, cue = make_random_spins(0, 60, 300), make_random_spins(1, 300)
    hebb, dense = ClassicalHopfield(patterns).recall(cue), DenseHopfield(patterns, 2).recall(cue)
    assert np.array_equal(hebb.states, dense.states)


@pytest.mark.parametrize("degree", [30, math.inf])
def test_high_degree_energy_does_not_overflow(degree):
    patterns = make_random_spins(0, 5, 128 * 128)
    cue = np.where(np.arange(128 * 128) % 3, patterns[2], -patterns[2])
    run = DenseHopfield(patterns, degree).recall(cue)
    assert np.array_equal(run.state, patterns[2])
    assert np.isfinite(run.energies).all()


@pytest.mark.parametrize("shape", [(5, 12), (12, 3)])
@pytest.mark.parametrize("beta", [0.05, 0.7, 4])
def test_modern_recall_matches_reference(shape, beta):
    rng = np.random.default_rng(1)
    patterns, state = rng.normal(size=shape), rng.normal(size=shape[1])
    run = ModernHopfield(patterns, beta, normalise=False).recall(state)
    for energy in run.energies[:-1]:
        assert energy == pytest.approx(reference.modern_energy(patterns, state, beta))
        state = reference.modern_step(patterns, state, beta)
    assert run.has_converged
    assert run.state == pytest.approx(state)
    assert run.weights @ patterns == pytest.approx(state)


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("beta", [0, 1e-300, 1e-9, 1e-5, 1e-3, 1, 30, 1e9, 1e308, math.inf])
def test_modern_energy_never_increases(beta, normalise):
    rng = np.random.default_rng(2)
    for _ in range(10):
        run = ModernHopfield(rng.random((7, 9)), beta, normalise).recall(rng.random(9))
        assert np.isfinite(run.energies).all()
        assert (np.diff(run.energies) < 1e-9).all()
        assert run.weights.sum() == pytest.approx(1)


def test_opposite_patterns_converge_to_tanh_root():
    network = ModernHopfield([[1.0], [-1.0]], 1.2, normalise=False)
    assert network.recall([0.1], tolerance=1e-13).state[0] == pytest.approx(0.6585696604)


def test_unconfined_energy_is_unbounded_below():
    network = ModernHopfield(np.eye(2), 3, normalise=False)
    distant_states = np.array([[10.0, 0], [1000, 0]])
    assert np.diff(network.energy(distant_states)) > 0
    assert network.energy(distant_states, confined=False)[1] < -990


def test_recall_beta_ignores_duplicate_and_constant_patterns():
    x = np.random.default_rng(0).random((3, 200))
    network = ModernHopfield(np.vstack([x, 0.5 * x[1] + 0.1, np.full(200, 0.3)]), 1)
    assert network.original_indices.tolist() == [0, 1, 2, 1, 4]
    assert network.is_distinct.tolist() == [True, True, True, False, False]
    gap = 1 - np.corrcoef(x)[np.triu_indices(3, 1)].max()
    assert network.recall_beta == pytest.approx(math.log(400) / gap)
    assert ModernHopfield(x[[0, 0]], 1).recall_beta is None
    assert not unit_directions(np.full(4096, 0.1)).any()


def test_spin_outcome_classifies_final_states():
    x = make_random_spins(0, 8, 2000)
    network = ClassicalHopfield(x)

    def classify_recall(cue):
        outcome = spin_outcome(x, network.recall(cue).state)
        return outcome.kind, sorted(outcome.memories)

    assert classify_recall(x[2]) == ("memory", [2])
    assert classify_recall(-x[2]) == ("negative", [2])
    assert classify_recall(np.sign(x[0] - x[3] + x[5])) == ("mixture", [0, 3, 5])
    spliced_outcome = spin_outcome(x, np.concatenate([x[1, :1000], x[4, 1000:]]))
    assert (spliced_outcome.kind, sorted(spliced_outcome.memories)) == ("mixture", [1, 4])
    for temperature, kind in [(0.7, "memory"), (1.6, "melted")]:
        thermal_run = network.recall(x[0], temperature=temperature, max_sweeps=30)
        assert spin_outcome(x, thermal_run.states[15:]).kind == kind
    overloaded_patterns = make_random_spins(1, 300, 1000)
    assert (
        spin_outcome(
            overloaded_patterns,
            ClassicalHopfield(overloaded_patterns).recall(overloaded_patterns[0]).state,
        ).kind
        == "glassy"
    )


def test_modern_outcome_classifies_three_regimes():
    angles = np.radians([-15, 15, 105, 135, 225, 255])
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    for beta, kind, count in [(0.5, "average", 6), (5, "cluster", 2), (100, "memory", 1)]:
        network = ModernHopfield(x, beta, normalise=False)
        outcome = modern_outcome(network, network.recall(x[0]).weights)
        assert (outcome.kind, len(outcome.memories)) == (kind, count)


@pytest.mark.parametrize(
    ("parameter_name", "call"),
    [
        ("patterns", lambda: ClassicalHopfield([[0, 1]])),
        ("patterns", lambda: ClassicalHopfield([1, -1])),
        ("patterns", lambda: ModernHopfield([[1, np.nan]], 1)),
        ("rule", lambda: ClassicalHopfield([[1, 1]], "oja")),
        ("cue", lambda: ClassicalHopfield([[1, 1]]).recall([1, 1, 1])),
        ("cue", lambda: ModernHopfield([[1, 2]], 1).recall([1])),
        ("update", lambda: ClassicalHopfield([[1, 1]]).recall([1, 1], update="both")),
        ("temperature", lambda: ClassicalHopfield([[1, 1]]).recall([1, 1], temperature=-1)),
        ("degree", lambda: DenseHopfield([[1, 1]], 1)),
        ("beta", lambda: ModernHopfield([[1, 2]], -1)),
    ],
)
def test_invalid_argument_error_names_parameter(parameter_name, call):
    with pytest.raises(UserInputError, match=parameter_name):
        call()


def test_float32_recall_matches_float64():
    patterns = np.random.default_rng(0).random((40, 3000))
    patterns[7] = 0.3  # constant, so it has no direction despite rounding of its mean
    cue = patterns[3] + np.random.default_rng(1).normal(0, 0.3, 3000)
    float64_network, float32_network = (
        ModernHopfield(patterns, 5, dtype=dtype) for dtype in (np.float64, np.float32)
    )
    assert float32_network.patterns.nbytes == float64_network.patterns.nbytes / 2
    assert np.array_equal(float32_network.is_distinct, np.arange(40) != 7)
    assert float32_network.recall_beta == pytest.approx(float64_network.recall_beta, rel=1e-5)
    assert float32_network.recall(cue).weights == pytest.approx(
        float64_network.recall(cue).weights, abs=1e-4
    )
    with pytest.raises(UserInputError, match="dtype"):
        ModernHopfield(patterns, 5, dtype=int)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_pseudoinverse_rule_handles_linearly_dependent_patterns(count):
    for seed in range(20):
        a, b, c, d, *cue = np.random.default_rng(seed).choice([-1, 1], (6, 25))
        # Pattern 3 is a signed sum of patterns 0 to 2. Pattern 4 duplicates pattern 0.
        x = np.reshape([a, c, a, d, b, c, b, d, a, c], (5, -1))[:count]
        cue = np.concatenate(cue)
        weights = np.linalg.pinv(x) @ x
        np.fill_diagonal(weights, 0)
        fields = ClassicalHopfield(x, "pseudoinverse").fields(cue)
        np.testing.assert_allclose(fields, weights @ cue, atol=1e-10)
