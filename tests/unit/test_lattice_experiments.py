import math

import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

from gibbslab.core import (
    GEOMETRIES,
    LatticeGas,
    autocorrelation_time,
    coexistence_mu,
    coexisting_densities,
    critical_droplet_radius,
    critical_temperature,
    exact_curves,
    exact_distribution,
    hysteresis_loop,
    pair_correlation,
    quench,
    sample_distribution,
    scan_criticality,
    scan_phase_diagram,
    standard_error,
)
from gibbslab.core.errors import UserInputError
from gibbslab.core.lattice.firstorder import loop_area
from gibbslab.core.lattice.protocols import Jump, Ramp
from gibbslab.core.reference import lattice as reference

pytestmark = pytest.mark.filterwarnings("error")


def test_standard_error_accounts_for_autocorrelation():
    series = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(200, 4000)))
    assert autocorrelation_time(series.ravel()[:100_000]) == approx(9.5, rel=0.15)
    for segment in series[0], series[1, :30], series[2, :2]:
        assert autocorrelation_time(segment) == approx(reference.autocorrelation_time(segment))
    errors = [standard_error(chain) for chain in series]
    assert np.mean(errors) == approx(series.mean(axis=1).std(), rel=0.15)
    assert standard_error([3.0] * 5) == 0


def test_phase_scan_is_progressive_and_has_no_metastable_points():
    temperatures, mus = np.linspace(0, 0.5, 12), np.linspace(-2.1, -1.9, 13)
    diagrams = list(scan_phase_diagram(temperatures, mus, 32, 200))
    assert diagrams[0].progress < 0.35
    assert np.isfinite(diagrams[0].preview).all()
    final_density = diagrams[-1].density
    assert final_density[:, :6].max() < 0.06
    assert final_density[:, 7:].min() > 0.94
    assert (final_density[:, 6] == 0.5).all()
    *_, serial_diagram = scan_phase_diagram(temperatures, mus, 32, 200, threads=1)
    assert np.array_equal(serial_diagram.density, final_density)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_phase_diagram_matches_enumeration_near_coexistence(geometry):
    temperatures, mus = [0.15, 1.5], coexistence_mu(1, geometry) + np.array([-0.3, -0.005, 0.01])
    *_, diagram = scan_phase_diagram(temperatures, mus, 4, 20_000, geometry=geometry)
    for (i, j), actual in np.ndenumerate(diagram.density):
        density, _, p = reference.enumerated(temperatures[i], mus[j], 1, geometry)
        assert actual == approx(p @ density, abs=0.005)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_sampled_distribution_matches_exact_distribution(geometry):
    settings = (
        4,
        0.9 * critical_temperature(1, geometry),
        coexistence_mu(1, geometry) - 0.02,
        1,
        geometry,
    )
    *_, distribution = sample_distribution(*settings, sweeps=200_000)
    assert distribution.counts.sum() == 200_000
    assert distribution.crossings > 1000
    assert distribution.probability == approx(exact_distribution(*settings).probability, abs=0.01)


def test_unvisited_densities_have_nan_potential():
    *_, distribution = sample_distribution(12, 0.3, -2, sweeps=2000)
    assert np.array_equal(np.isnan(distribution.potential), distribution.counts == 0)
    assert np.isnan(distribution.potential[72])
    assert distribution.potential[[0, -1]] == approx([0, 0], abs=1e-3)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_criticality_scan_matches_exact_curves_within_errors(geometry):
    temperatures = critical_temperature(1, geometry) * np.linspace(0.8, 1.3, 12)
    *_, scan = scan_criticality([4, 10], temperatures, 4000, geometry=geometry)
    exact = [exact_curves(temperatures, size, 1, geometry) for size in scan.sizes]
    names = list(vars(exact[0]))[: 4 if geometry == "all-to-all" else 2]
    for name in names:
        value, error = getattr(scan, name)
        z_scores = (value - [getattr(curves, name) for curves in exact]) / error
        assert 0.5 < np.sqrt(np.mean(z_scores**2)) < 1.6, name


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_simulated_liquid_density_matches_exact_coexistence(geometry):
    temperatures = critical_temperature(1, geometry) * np.array([0.7, 0.85])
    *_, scan = scan_criticality([48], temperatures, 500, geometry=geometry)
    value, error = scan.liquid_density
    assert (abs(value - coexisting_densities(temperatures, 1, geometry)[1]) < 4 * error).all()


def test_hysteresis_occurs_only_below_critical_temperature():
    cold, hot = (hysteresis_loop(LatticeGas(64, t, -2), -2.6, -1.4) for t in (0.35, 1.0))
    assert cold.rising[30] < 0.1 < 0.9 < cold.falling[30]
    assert cold.area > 0.3
    assert abs(hot.area) < 0.01


def test_quench_delay_increases_toward_coexistence():
    deep, shallow, near_coexistence = (
        quench(LatticeGas(64, 0.4, -2), mu, 3000) for mu in (-2.3, -2.12, -2.01)
    )
    assert deep.waited < shallow.waited / 4
    assert shallow.density[shallow.waited // 10] > 0.9 > 0.1 > shallow.density[-1]
    assert near_coexistence.waited is None


def test_hysteresis_loop_matches_manual_ramp_and_enclosed_area():
    gas, manual_gas = (LatticeGas(16, 0.4, -2, seed=2) for _ in range(2))
    loop, means = hysteresis_loop(gas, -2.7, -1.4, steps=7, sweeps=5), []
    for manual_gas.mu in -2.7, *loop.mu, *loop.mu[::-1]:
        means.append(manual_gas.trace(5).density.mean())
    assert [*loop.rising, *loop.falling[::-1]] == means[1:]
    assert loop.area == approx(np.trapezoid(loop.falling - loop.rising, loop.mu))
    assert loop_area(np.array([-1, -1, -3, -3]), np.array([0, 0.5, 0.5, 0])) == 1


def test_snapshots_do_not_affect_quench():
    baseline, with_snapshots = (
        quench(LatticeGas(16, 0.4, -2), -1.7, 70, snapshot_every=interval)
        for interval in (None, 30)
    )
    assert np.array_equal(baseline.energy, with_snapshots.energy)
    assert np.array_equal(baseline.snapshots, with_snapshots.snapshots[[0, -1]])
    assert with_snapshots.snapshots.mean(axis=(1, 2)).tolist() == [
        0,
        *baseline.density[[29, 59, 69]],
    ]
    assert (
        baseline.density[: baseline.waited - 1].max() <= 0.5 < baseline.density[baseline.waited - 1]
    )


@pytest.mark.parametrize(("factor", "should_grow"), [(0.6, False), (1.5, True)])
def test_droplets_grow_only_above_critical_radius(factor, should_grow):
    for seed in range(5):
        gas = LatticeGas(96, 0.35, -1.97, start="empty", seed=seed)
        gas.paint(48, 48, factor * critical_droplet_radius(0.35, -1.97))
        gas.sweep(6000)
        assert (gas.density > 0.5) == should_grow


@pytest.mark.parametrize("size", [7, 12])
def test_pair_correlation_matches_reference(size):
    cells = np.random.default_rng(size).integers(0, 2, (size, size))
    expected = [reference.pair_correlation(cells, r) for r in range(size // 2 + 1)]
    assert pair_correlation(cells).connected == approx(expected, abs=1e-6)
    assert math.isnan(pair_correlation(np.ones((size, size))).length)


def test_critical_correlation_decays_with_exponent_one_quarter():
    gas = LatticeGas(64, critical_temperature(), -2, dynamics="cluster")
    gas.sweep(100)
    frames = [(gas.sweep(3), gas.occupancy)[1] for _ in range(400)]
    mean = np.mean([pair_correlation(frame, density=0.5).normalised for frame in frames], axis=0)
    assert mean[[1, 2, 4]] == approx(0.5**0.5 * np.array([1, 2, 4]) ** -0.25, rel=0.06)


def test_correlation_length_increases_toward_critical_point():
    lengths = []
    for temperature in 1.5, 0.75, 0.6:
        gas = LatticeGas(256, temperature, -2)
        gas.sweep(2000)
        lengths.append(pair_correlation(gas.occupancy).length)
    assert lengths[0] < 1 < lengths[1] < 2.5 < lengths[2]


@pytest.mark.parametrize(
    ("parameter_name", "call"),
    [
        ("temperature", lambda: scan_phase_diagram([-1], [0])),
        ("size", lambda: scan_phase_diagram([1], [0], size=2)),
        ("temperatures", lambda: scan_criticality([8], [0])),
        ("sizes", lambda: scan_criticality([], [1])),
        ("sweeps", lambda: sample_distribution(8, 1, 0, sweeps=0)),
        ("size", lambda: exact_distribution(6, 1, 0)),
        ("high", lambda: hysteresis_loop(LatticeGas(4, 1, 0), 0, -1)),
        ("snapshot_every", lambda: quench(LatticeGas(4, 1, 0), 0, snapshot_every=0)),
        ("dwell", lambda: Ramp(-2, 1, period=10, dwell=0)),
        ("hold", lambda: Jump(-3, -1, hold=11, period=10)),
        ("occupancy", lambda: pair_correlation([[0, 2], [1, 1]])),
    ],
)
def test_invalid_argument_is_rejected_eagerly_by_name(parameter_name, call):
    with pytest.raises(UserInputError, match=f"^{parameter_name} must"):
        call()
