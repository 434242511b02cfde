"""Tests of each sampler against enumeration, exact results and its reference implementation."""

import numpy as np
import pytest

from gibbslab.core import (
    DYNAMICS_BY_GEOMETRY,
    LatticeGas,
    MeanFieldGas,
    coexistence_mu,
    critical_temperature,
    standard_error,
)
from gibbslab.core.reference import lattice as reference
from reference_random_draws import replay_random_draws

SAMPLERS = [(g, d) for g, allowed in DYNAMICS_BY_GEOMETRY.items() for d in allowed]
GRAND_CANONICAL_SAMPLERS = [(g, d) for g, d in SAMPLERS if d != "kawasaki"]
SQUARE_DYNAMICS = ["checkerboard", "random-site", "cluster"]
TC = critical_temperature()


def assert_mean(series, expected, max_error):
    """Assert that the mean is within 4 standard errors, and that one is below `max_error`."""
    error = standard_error(series)
    assert error < max_error
    assert abs(np.mean(series) - expected) < 4 * error


def trace_after_burn_in(size, temperature, mu, sweeps, **options):
    gas = LatticeGas(size, temperature, mu, **options)
    gas.sweep(sweeps // 10)
    return gas.trace(sweeps)


@pytest.mark.slow
@pytest.mark.parametrize(("geometry", "dynamics"), GRAND_CANONICAL_SAMPLERS)
@pytest.mark.parametrize(
    ("temperature", "mu_offset", "coupling"),
    [(0.8, -0.2, 1), (1.1, 0, 1), (1.5, 0.4, 0.6), (1, 1, 0)],
)
def test_4x4_lattice_matches_enumeration(geometry, dynamics, temperature, mu_offset, coupling):
    mu = coexistence_mu(coupling, geometry) + mu_offset
    options = {"coupling": coupling, "dynamics": dynamics, "geometry": geometry}
    trace = trace_after_burn_in(4, temperature, mu, 60_000, start="stripes", **options)
    density, energy, p = reference.enumerated(temperature, mu, coupling, geometry)
    assert_mean(trace.density, p @ density, 0.02)
    assert_mean(abs(trace.density - 0.5), p @ abs(density - 0.5), 0.002)
    if coupling:
        grand_energy = energy - mu * density
        assert_mean(trace.energy - mu * trace.density, p @ grand_energy, 0.003)


@pytest.mark.parametrize("geometry", ["square", "triangular"])
def test_kawasaki_matches_enumeration_at_fixed_n(geometry):
    gas = LatticeGas(4, 0.6, 5.0, dynamics="kawasaki", geometry=geometry)
    gas.occupancy = (np.arange(16) < 6).reshape(4, 4)
    trace = gas.trace(60_000)
    density, energy, p = reference.enumerated(0.6, 0, 1, geometry)
    assert (trace.density == 6 / 16).all()
    assert_mean(trace.energy, np.average(energy, weights=p * (density == 6 / 16)), 0.001)


REFERENCE_SWEEPS = {
    "random-site": reference.random_site_sweep,
    "kawasaki": lambda cells, random, t, mu, geometry: reference.kawasaki_sweep(
        cells, random, t, geometry
    ),
    "cluster": reference.cluster_sweep,
}


@pytest.mark.parametrize(
    ("geometry", "dynamics"), [s for s in SAMPLERS if s[1] in REFERENCE_SWEEPS]
)
def test_sweep_matches_reference(geometry, dynamics):
    for size in 4, 14, 7 + (geometry == "triangular"):
        temperature, mu = critical_temperature(1, geometry), coexistence_mu(1, geometry) - 0.03
        gas = LatticeGas(size, temperature, mu, dynamics=dynamics, geometry=geometry)
        cells = gas.occupancy.copy()
        for _ in range(4):
            random = replay_random_draws(gas)
            gas.sweep(1)
            REFERENCE_SWEEPS[dynamics](cells, random, temperature, mu, geometry)
            assert np.array_equal(gas.occupancy, cells)
            assert gas.energy == pytest.approx(reference.energy(cells, 1, geometry) / size**2)


@pytest.mark.parametrize("dynamics", SQUARE_DYNAMICS)
@pytest.mark.parametrize(
    ("size", "u", "heat_capacity"),
    [(8, -1.491589107, 1.145559240), (16, -1.453064853, 1.498704959)],
)
def test_energy_and_heat_capacity_match_kaufman(dynamics, size, u, heat_capacity):
    trace = trace_after_burn_in(size, TC, -2, 40_000, dynamics=dynamics, start="stripes")
    grand_energy = trace.energy + 2 * trace.density
    assert_mean(4 * (grand_energy - 0.5), u, 0.008)
    assert_mean(size**2 * (grand_energy - grand_energy.mean()) ** 2 / TC**2, heat_capacity, 0.04)


@pytest.mark.parametrize("dynamics", SQUARE_DYNAMICS)
@pytest.mark.parametrize(
    ("temperature", "vapour_density"), [(0.4, 0.010188954), (0.5, 0.044340311)]
)
def test_vapour_density_matches_yang(dynamics, temperature, vapour_density):
    density = trace_after_burn_in(
        48, temperature, -2, 2000, dynamics=dynamics, start="empty"
    ).density
    assert_mean(np.minimum(density, 1 - density), vapour_density, vapour_density / 30)


@pytest.mark.parametrize("dynamics", SQUARE_DYNAMICS)
def test_binder_cumulant_at_critical_point(dynamics):
    m = 2 * trace_after_burn_in(16, TC, -2, 60_000, dynamics=dynamics).density - 1
    assert 1 - np.mean(m**4) / (3 * np.mean(m**2) ** 2) == pytest.approx(0.61069, abs=0.007)


@pytest.mark.parametrize("dynamics", SQUARE_DYNAMICS)
@pytest.mark.parametrize("temperature", [0, 0.3, TC, 50])
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_single_site_stripes_do_not_persist(dynamics, temperature, axes):
    gas = LatticeGas(32, temperature, -2, dynamics=dynamics, start="stripes")
    gas.occupancy = gas.occupancy.transpose(axes)
    gas.sweep(20)
    cells = gas.occupancy
    assert (cells == np.roll(cells, 1, axes[0])).mean() > 0.4


@pytest.mark.parametrize(("geometry", "dynamics"), SAMPLERS)
@pytest.mark.parametrize("mu_offset", [0, -0.3, 1.0])
def test_grand_energy_never_increases_at_zero_temperature(geometry, dynamics, mu_offset):
    mu = coexistence_mu(1, geometry) + mu_offset
    gas = LatticeGas(16, 0, mu, dynamics=dynamics, geometry=geometry)
    initial_energy = gas.energy - mu * gas.density
    trace = gas.trace(40)
    grand_energy = np.r_[initial_energy, trace.energy - mu * trace.density]
    assert np.diff(grand_energy).max() < 1e-12
    assert grand_energy[-1] < initial_energy


def test_all_to_all_density_matches_mean_field_binodal():
    trace = trace_after_burn_in(
        100, 0.8, -2.0, 300, dynamics="random-site", geometry="all-to-all", start="empty"
    )
    assert_mean(trace.density, MeanFieldGas().binodal(0.8)[0], 0.002)


def test_single_attempts_match_enumeration():
    gas = LatticeGas(4, 1.5, -2.4, dynamics="random-site")
    densities = [(gas.attempt(), gas.density)[1] for _ in range(8000)]
    density, _, p = reference.enumerated(1.5, -2.4)
    assert_mean(densities, p @ density, 0.025)
