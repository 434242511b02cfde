from dataclasses import astuple

import numpy as np
import pytest

from gibbslab.core import (
    GasNetwork,
    ModernHopfield,
    ModularAdder,
    compute_pitchfork_landscapes,
    find_tanh_root,
    make_circle_keys,
    pitchfork,
    sculpt_landscape,
)
from gibbslab.core.connections.key_training import compute_recall_loss
from gibbslab.core.reference import connections as reference
from gibbslab.core.reference.lattice import grand_energy


def test_three_systems_converge_to_known_tanh_root():
    assert (*astuple(pitchfork(1.2)), find_tanh_root(1.2)) == pytest.approx(
        [0.6585696604] * 4, abs=1e-10
    )


@pytest.mark.parametrize("gamma", [0.05, 0.98, 1.02, 2, 30])
@pytest.mark.parametrize("start", [-1, 0, 0.05])
def test_three_systems_agree_from_any_start(gamma, start):
    expected = np.sign(start) * find_tanh_root(gamma)
    assert astuple(pitchfork(gamma, start)) == pytest.approx([expected] * 3, abs=1e-9)


def test_landscapes_have_equal_minima_and_gas_differs_in_shape():
    m = np.linspace(0, 1, 2001)
    curves = compute_pitchfork_landscapes(1.5, m)
    assert [m[c.argmin()] for c in astuple(curves)] == pytest.approx(
        [find_tanh_root(1.5)] * 3, abs=5e-4
    )
    np.testing.assert_allclose(curves.hopfield, curves.mean_shift, atol=1e-14)
    assert np.abs(curves.gas - curves.hopfield).max() > 0.01


@pytest.mark.parametrize("size", [3, 4, 7])
def test_gas_network_energy_matches_grand_energy(size):
    rng = np.random.default_rng(size)
    for mu, coupling in ((-2, 1), (-0.7, 1.3), (0.4, 0)):
        network, cells = GasNetwork(size, mu, coupling), rng.integers(0, 2, (size, size))
        initial_energy = grand_energy(cells, mu, coupling)
        assert network.energy(cells) + network.constant == pytest.approx(initial_energy)
        energy_change = 2 * network.to_spins(cells)[1] * network.compute_fields(cells)[1]
        cells[0, 1] ^= 1
        assert grand_energy(cells, mu, coupling) - initial_energy == pytest.approx(energy_change)


def test_gas_network_bias_is_zero_at_coexistence():
    assert (GasNetwork(4, -2).bias, GasNetwork(4, 0).bias) == (0, 1)


def test_recall_loss_gradient_matches_finite_differences():
    keys, cues, targets = np.random.default_rng(0).normal(size=(3, 5, 2))
    numerical_gradient = reference.gradient(
        lambda: compute_recall_loss(keys, cues, targets, 2)[0], keys, 1e-6
    )
    np.testing.assert_allclose(
        compute_recall_loss(keys, cues, targets, 2)[1], numerical_gradient, atol=1e-7
    )


def test_training_creates_attractor_at_each_target():
    targets = make_circle_keys([0, 2, 4])
    run = sculpt_landscape(targets, beta=6)
    for keys, expected_states in ((run.keys[0], np.zeros((3, 2))), (run.keys[-1], targets)):
        network = ModernHopfield(keys, 6, normalise=False)
        np.testing.assert_allclose(
            [network.recall(t).state for t in targets], expected_states, atol=0.1
        )


def test_adder_gradient_matches_finite_differences():
    adder = ModularAdder(5, hidden=3)
    adder.weights = adder.weights.astype(float)
    numerical_gradient = reference.gradient(
        lambda: adder.compute_loss_and_gradient()[0], adder.weights, 1e-6
    )
    np.testing.assert_allclose(adder.compute_loss_and_gradient()[1], numerical_gradient, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_adder_memorizes_before_generalizing(seed):
    adder = ModularAdder(seed=seed)
    adder.train(60)
    assert adder.correct()[adder.seen].mean() > 0.95
    assert adder.correct()[~adder.seen].mean() < 0.15
    adder.train(300)
    assert adder.correct().mean() > 0.99


def test_split_training_matches_single_call():
    single_call, two_calls = ModularAdder(7), ModularAdder(7)
    single_call.train(9)
    two_calls.train(4)
    two_calls.train(5)
    assert np.array_equal(single_call.weights, two_calls.weights)
