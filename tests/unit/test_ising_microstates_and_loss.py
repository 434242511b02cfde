"""The Ising mapping, microstate enumeration and weighted loss, against direct computations."""

import itertools
import math

import numpy as np
import pytest

from gibbslab import core


@pytest.mark.parametrize(
    ("geometry", "expected"), [("square", 2.269185), ("triangular", 3.640957), ("all-to-all", 4)]
)
def test_ising_energy_differs_from_gas_by_constant(geometry, expected):
    gas, ising = (
        core.LatticeGas(4, 1, -1.3, 0.7, geometry=geometry, dynamics="random-site"),
        core.map_to_ising(1, -1.3, 0.7, geometry),
    )
    differences = []
    for cells in np.random.default_rng(0).integers(0, 2, (5, 4, 4)):
        gas.occupancy, s = cells, 2 * cells - 1
        pair_sum = sum(
            s[site] * s[neighbour] / 2
            for site in np.ndindex(4, 4)
            for neighbour in core.lattice.model.get_neighbours(*site, 4, geometry)
        )
        if geometry == "all-to-all":
            pair_sum = 4 / 16 * (s.sum() ** 2 - 16) / 2
        energy = -ising.coupling * pair_sum - ising.field * s.sum()
        differences.append(16 * (gas.energy - gas.mu * gas.density) - energy)
    assert np.ptp(differences) < 1e-12
    assert ising.reduced_critical_temperature == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0.5, -2), (1 - math.sinh(1) ** -4) ** (1 / 8)),
        ((0, -2), 1),
        ((0.6, -2), 0),
        ((0, -2.1), -1),
        ((0.5, -1.9), math.nan),
        ((2, 1, 0), math.tanh(0.25)),
        ((0, 0, 0), 0),
        ((2, -3 + 4 * math.atanh(0.5), 1, "all-to-all"), 0.5),
    ],
)
def test_magnetisation_is_exact_or_nan(arguments, expected):
    assert core.map_to_ising(*arguments).magnetisation == pytest.approx(expected, nan_ok=True)


def test_microstates_match_direct_sum():
    rng = np.random.default_rng(1)
    w, h = np.triu(rng.normal(size=(5, 5)), 1), rng.normal(size=5)
    spins = np.array([*itertools.product([-1, 1], repeat=5)])
    energy = np.array([-s @ w @ s - h @ s for s in spins])
    frame = core.enumerate_microstates(w + w.T, h, 0.7).to_dataframe()
    assert (frame.iloc[:, :5] == spins).all(axis=None)
    assert frame.probability.tolist() == pytest.approx(
        np.exp(-energy / 0.7) / np.exp(-energy / 0.7).sum()
    )
    assert frame.is_stable.tolist() == [(s * ((w + w.T) @ s + h) > 0).all() for s in spins]


def test_frustrated_ground_states_share_probability_at_zero_temperature():
    states = core.enumerate_microstates(0.1 * (np.eye(3) - 1), np.zeros(3), 0)
    assert states.probability == pytest.approx([0, *[1 / 6] * 6, 0])
    assert not states.is_stable.any()


@pytest.mark.parametrize(
    ("weights", "biases"),
    [
        ([[0, 1], [0, 0]], [0, 0]),
        (np.eye(2), [0, 0]),
        ([[0]], [0, 0]),
        (np.zeros((17, 17)), [0] * 17),
    ],
)
def test_invalid_network_is_rejected(weights, biases):
    with pytest.raises(core.UserInputError, match=r"^(weights|biases) must"):
        core.enumerate_microstates(weights, biases, 1)


@pytest.mark.parametrize("estimator", core.ESTIMATORS)
def test_loss_matches_direct_sum_and_is_lowest_at_fit(estimator):
    x, y = core.noisy_points("wave", 30, 0.3)
    smoother, d = core.KernelSmoother(x, y, estimator=estimator), x - 0.1
    kernel = np.exp(-((d / 0.2) ** 2) / 2)
    candidates = smoother.fit(0.1, 0.2) + np.array([-1, -1e-4, 0, 1e-4, 2])
    expected = []
    for c in candidates:
        slope = kernel @ (d * (y - c)) / (kernel @ d**2) if estimator == "local-linear" else 0
        expected.append(np.average((y - c - slope * d) ** 2, weights=kernel))
    losses = smoother.compute_loss(0.1, 0.2, candidates)
    assert losses == pytest.approx(expected) and losses.argmin() == 2
    assert np.isnan(core.KernelSmoother(x, y, "box", estimator).compute_loss(5, 0.1, 0))
