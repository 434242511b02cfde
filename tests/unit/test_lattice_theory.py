import math

import numpy as np
import pytest
from pytest import approx

from gibbslab.core import (
    GEOMETRIES,
    MeanFieldGas,
    coexistence_mu,
    coexisting_densities,
    critical_droplet_radius,
    critical_temperature,
    droplet_cost,
    exact_curves,
    exact_distribution,
    lennard_jones,
    line_tension,
    mean_field_distribution,
)
from gibbslab.core.reference import lattice as reference

pytestmark = pytest.mark.filterwarnings("error")
TC = critical_temperature()


@pytest.mark.parametrize(
    ("geometry", "exact_tc", "mu", "mean_field_tc"),
    [
        ("square", 0.5672963286, -2, 1),
        ("triangular", 0.9102392266, -3, 1.5),
        ("all-to-all", 1, -2, 1),
    ],
)
def test_critical_points_match_known_values(geometry, exact_tc, mu, mean_field_tc):
    assert critical_temperature(2, geometry) == approx(2 * exact_tc, abs=1e-9)
    assert coexistence_mu(2, geometry) == 2 * mu
    assert MeanFieldGas(2, geometry).critical_temperature == 2 * mean_field_tc
    vapour, liquid = coexisting_densities([0, exact_tc * (1 - 1e-9), exact_tc * 1.001], 1, geometry)
    assert vapour == approx([0, 0.5, math.nan], abs=0.05, nan_ok=True)
    assert liquid == approx(1 - vapour, nan_ok=True)


def test_coexisting_densities_match_yang():
    assert coexisting_densities([0.4, 0.5])[0] == approx([0.010188954, 0.044340311], abs=1e-9)


def test_exact_curves_match_kaufman_and_onsager():
    curves = {size: exact_curves(TC, size) for size in (4, 8, 16, 32, None)}
    u = [4 * (curve.energy + 0.5) for curve in curves.values()]
    assert u[:4] == approx([-1.565623788, -1.491589107, -1.453064853, -1.433658466], abs=1e-9)
    assert u[4] == approx(-math.sqrt(2), abs=1e-6)
    heat_capacity = [curves[size].heat_capacity for size in (8, 16, None)]
    assert heat_capacity == approx([1.145559240, 1.498704959, math.inf], abs=1e-7)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("temperature", [0.05, 0.3, 0.6, 1.0, 4.0, 1e4])
def test_exact_curves_match_enumeration(geometry, temperature):
    mu = coexistence_mu(0.7, geometry)
    density, energy, p = reference.enumerated(temperature, mu, 0.7, geometry)
    grand_energy, m = energy - mu * density, abs(2 * density - 1)
    curves = exact_curves(temperature, 4, 0.7, geometry)
    assert curves.energy == approx(p @ energy, abs=1e-8)
    heat_capacity = 16 * p @ (grand_energy - p @ grand_energy) ** 2 / temperature**2
    assert curves.heat_capacity == approx(heat_capacity, abs=1e-5)
    if geometry == "all-to-all":
        assert curves.compressibility == approx(4 * p @ (m - p @ m) ** 2 / temperature)
        assert curves.binder == approx(1 - p @ m**4 / (3 * (p @ m**2) ** 2))


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_large_lattice_approaches_infinite_limit(geometry):
    temperatures = critical_temperature(1, geometry) * np.array([0.8, 1.3])
    large, infinite = (exact_curves(temperatures, size, 1, geometry) for size in (200, None))
    for name, expected in vars(infinite).items():
        assert getattr(large, name) == approx(expected, abs=1e-3, nan_ok=True)


def test_4x4_enumeration_matches_published_values():
    density, energy, p = reference.enumerated(0.8, -2.2)
    assert (p @ density, p @ energy) == approx((0.2001386510, -0.1865735842), abs=1e-10)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_exact_distribution_matches_enumeration(geometry):
    density, _, p = reference.enumerated(0.8, -2.2, 0.9, geometry)
    expected = np.bincount((16 * density).astype(int), p)
    assert exact_distribution(4, 0.8, -2.2, 0.9, geometry).probability == approx(expected)
    ground_state = exact_distribution(4, 0, coexistence_mu(0.3, geometry), 0.3, geometry)
    assert ground_state.probability.tolist() == [0.5, *[0] * 15, 0.5]


def test_mean_field_distribution_converges_to_potential():
    small, large = (mean_field_distribution(size, 1.2, -2.1) for size in (8, 64))
    standard_deviations = [
        np.sqrt(np.cov(distribution.density, aweights=distribution.probability, ddof=0))
        for distribution in (small, large)
    ]
    assert standard_deviations[0] / standard_deviations[1] == approx(8, rel=0.15)
    phi = MeanFieldGas().potential(large.density, 1.2, -2.1)
    assert np.nanmax(abs(large.potential - (phi - phi.min()))) < 0.002
    assert np.exp(small.log_multiplicity) == approx([float(math.comb(64, n)) for n in range(65)])


def test_mean_field_known_values():
    gas = MeanFieldGas()
    assert gas.binodal(0.8)[0] == approx(0.1447941, abs=1e-7)
    assert gas.spinodal(0.8)[0] == approx(0.2763932, abs=1e-7)
    assert gas.isotherm(gas.spinodal(0.8)[0], 0.8) == approx(-1.875512, abs=1e-6)
    assert gas.minima(0.75, -2) == approx([0.11, 0.89], abs=0.005)
    assert 2 * gas.minima(1 / 1.2, -2)[1] - 1 == approx(0.6585696604, abs=1e-10)
    assert [len(gas.minima(0.8, mu)) for mu in (-2.125, -2.124, -1.876, -1.875)] == [1, 2, 2, 1]


def test_maxwell_line_gives_equal_areas():
    gas = MeanFieldGas(1, "triangular")
    mu, vapour, liquid = gas.maxwell_line(1.1)
    density = np.linspace(vapour, liquid, 2001)
    assert gas.isotherm([vapour, liquid], 1.1) == approx([mu, mu])
    assert np.trapezoid(gas.isotherm(density, 1.1) - mu, density) == approx(0, abs=1e-9)


def test_mean_field_minima_match_grid_search():
    rng = np.random.default_rng(0)
    cases = [(0, -2, 1), (0, 1, 1), (0, -5, 1), (0, -1, 0), (1, 0, 0), (1e-3, -1, 1)]
    cases += [(2e-261, -1000, 1), (5e-324, -2, 1), (1e-20, 3, 1), (1, -1, 5e-324)]
    for t, mu, coupling in [*cases, *rng.uniform((0, -4, 0), (1.5, 0, 2), (40, 3))]:
        gas = MeanFieldGas(coupling)
        minima, phi = reference.mean_field_wells(t, mu, 2 * coupling)
        assert gas.minima(t, mu) == approx(minima, abs=3e-4)
        if mu != gas.coexistence_mu:
            assert gas.density(t, mu) == approx(minima[np.argmin(phi)], abs=1e-4)


def test_lennard_jones_minimum_is_at_unit_distance():
    r = np.linspace(0.8, 3, 221)
    assert (r[np.argmin(lennard_jones(r, 2))], lennard_jones(r, 2).min()) == approx((1, -2))


def test_line_tension_and_droplet_radius():
    assert [line_tension(t) for t in (0, TC * (1 - 1e-9), 1)] == approx([0.5, 0, 0], abs=1e-8)
    assert critical_droplet_radius(0, -1.9) == approx(5)
    assert critical_droplet_radius(0.4, -2.05) == approx(critical_droplet_radius(0.4, -1.95))
    radii = np.linspace(0, 20, 2001)
    peak_radius = radii[np.argmax(droplet_cost(radii, 0.4, -1.95))]
    assert peak_radius == approx(critical_droplet_radius(0.4, -1.95), abs=0.01)
    assert critical_droplet_radius(0.4, -2) == math.inf
    assert math.isnan(critical_droplet_radius(0.6, -1.9))
