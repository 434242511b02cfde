"""Couplings, single flips, load scans, and the conversion of results to data frames."""

import math

import numpy as np
import pytest

from gibbslab import core
from gibbslab.core.reference import hopfield as reference

RNG = np.random.default_rng(0)
PATTERNS, CUE = RNG.choice([-1, 1], (12, 150)), RNG.choice([-1, 1], 150)


@pytest.mark.parametrize("rule", ["hebb", "pseudoinverse"])
def test_couplings_match_reference(rule):
    network, expected = core.ClassicalHopfield(PATTERNS, rule), reference.weights(PATTERNS, rule)
    np.testing.assert_allclose(network.compute_couplings(), expected, atol=1e-12)
    neurons = [7, 2, 7]
    np.testing.assert_allclose(network.compute_couplings(neurons), expected[neurons][:, neurons])
    with pytest.raises(core.UserInputError, match="neurons must"):
        network.compute_couplings([150])


@pytest.mark.parametrize("rule", ["hebb", "pseudoinverse"])
def test_each_flip_changes_reference_energy_by_recorded_amount(rule):
    network, couplings = core.ClassicalHopfield(PATTERNS, rule), reference.weights(PATTERNS, rule)
    trace, state = network.trace_flips(CUE, seed=4), CUE.copy()
    energies = [reference.energy(couplings, state)]
    for neuron, spin, field in zip(trace.neurons, trace.spins, trace.fields, strict=True):
        assert (spin, field) == pytest.approx((-state[neuron], couplings[neuron] @ state))
        state[neuron] = spin
        energies.append(reference.energy(couplings, state))
    assert trace.energies == pytest.approx(energies)
    assert trace.energy_changes.max() < 0 and trace.has_converged
    assert (state == network.recall(CUE, seed=4).state).all()
    truncated = network.trace_flips(CUE, max_flips=5, seed=4)
    assert not truncated.has_converged and truncated.energies == pytest.approx(energies[:6])


def test_predicted_limit_inverts_error_of_theory():
    assert core.predict_load_limit(0.05) == pytest.approx(0.137906, abs=1e-6)
    load = core.predict_load_limit(0.01, 0.3)
    assert reference.replica_overlap(load, 0.3) == pytest.approx(0.98, abs=1e-4)
    load = core.predict_load_limit(0.01, is_single_step=True)
    assert math.erfc((2 * load) ** -0.5) / 2 == pytest.approx(0.01)
    assert core.predict_load_limit(0.01, 0.6) == 0


@pytest.mark.parametrize("tolerance", [0.005, 0.05])
def test_single_step_limit_matches_theory(tolerance):
    loads = np.geomspace(0.1, 0.5, 8)
    scan = core.scan_loads(1500, loads, update="synchronous", max_sweeps=1, trial_count=21)
    expected = core.predict_load_limit(tolerance, is_single_step=True)
    assert scan.find_limit(tolerance) == pytest.approx(expected, rel=0.08)


def test_limit_is_interpolated_or_nan_outside_scanned_loads():
    scan = core.LoadScan(np.array([0.1, 0.2]), np.array([[0.98, 0.98, 0.2], [0.9] * 3]), 0)
    assert scan.find_limit(0.02) == pytest.approx(0.125)
    assert np.isnan([scan.find_limit(0.005), scan.find_limit(0.1)]).all()


def test_data_frames_hold_values_of_results():
    network = core.ClassicalHopfield(PATTERNS)
    recall, trace = network.recall(CUE), network.trace_flips(CUE)
    last_row = recall.to_dataframe().iloc[-1]
    assert last_row.overlap_3 == pytest.approx(PATTERNS[3] @ recall.state / 150)
    assert trace.to_dataframe().energy.iloc[-1] == pytest.approx(last_row.energy)
    assert core.ClassicalHopfield(PATTERNS[:1]).trace_flips(PATTERNS[0]).to_dataframe().empty

    modern = core.ModernHopfield(PATTERNS, 20).recall(PATTERNS[5]).to_dataframe()
    assert np.isnan(modern.weight_5[0]) and modern.weight_5[1] > 0.99

    points = core.plane_fixed_points([[1, 0], [-1, 0]], [1.2]).to_dataframe()
    assert sorted(points[points.is_stable].x) == pytest.approx([-0.6585696604, 0.6585696604])

    path = core.IdealDenoiser(PATTERNS).sample_path([1e4, 10, 0.1]).to_dataframe()
    assert path.set_index("sigma").max(axis=1)[[1e4, 0.1]].tolist() == pytest.approx(
        [1 / 12, 1], abs=0.01
    )

    scan = core.scan_loads(100, [0.02, 0.5], temperature=0.1, trial_count=3)
    frame = scan.to_dataframe()
    assert frame[frame.alpha == 0.5].overlap.tolist() == scan.overlaps[1].tolist()
    assert set(frame.temperature) == {0.1}
