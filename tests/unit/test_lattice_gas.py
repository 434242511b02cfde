import math

import numpy as np
import pytest

from gibbslab.core import DYNAMICS_BY_GEOMETRY, STARTS, LatticeGas
from gibbslab.core.errors import UserInputError
from gibbslab.core.lattice import warm_up
from gibbslab.core.reference import lattice as reference

SAMPLERS = [
    {"geometry": g, "dynamics": d} for g, allowed in DYNAMICS_BY_GEOMETRY.items() for d in allowed
]
parametrize_samplers = pytest.mark.parametrize(
    "options", SAMPLERS, ids=lambda options: " ".join(options.values())
)


@parametrize_samplers
def test_seed_determines_lattice_regardless_of_sweep_batching(options):
    single_call, many_calls, other_seed = (
        LatticeGas(18, 0.9, -2.1, seed=seed, **options) for seed in (3, 3, 4)
    )
    single_call.sweep(12)
    other_seed.sweep(12)
    for advance in many_calls.sweep, many_calls.trace:
        for n in 0, 1, 5:
            advance(n)
            many_calls.occupancy = many_calls.occupancy
    assert single_call.sweeps == many_calls.sweeps == 12
    assert np.array_equal(single_call.occupancy, many_calls.occupancy)
    assert not np.array_equal(single_call.occupancy, other_seed.occupancy)
    assert np.array_equal(single_call.packed(), np.packbits(single_call.occupancy))


@parametrize_samplers
def test_attempt_reports_move_and_acceptance(options):
    gas, geometry = LatticeGas(6, 0.9, -1.7, 0.8, **options), options["geometry"]
    outcomes = set()
    for _ in range(40):
        before = gas.occupancy
        move = gas.attempt()
        trial = before ^ (np.arange(36) == 6 * move.site[0] + move.site[1]).reshape(6, 6)
        delta_e = reference.energy(trial, 0.8, geometry) - reference.energy(before, 0.8, geometry)
        assert move.delta_n == trial.sum() - before.sum()
        assert move.delta_e == pytest.approx(delta_e)
        cost = delta_e + 1.7 * move.delta_n
        assert move.probability == pytest.approx(min(1, math.exp(-cost / 0.9)))
        assert move.accepted == (move.draw < move.probability)
        assert np.array_equal(gas.occupancy, trial if move.accepted else before)
        outcomes.add(move.accepted)
    assert outcomes == {True, False}


@parametrize_samplers
@pytest.mark.parametrize("temperature", [0, 5e-324, 1e-9, 1e300])
@pytest.mark.filterwarnings("error")
def test_extreme_settings_stay_finite(options, temperature):
    for mu, coupling in (0, 0), (-2, 1), (1e100, 1e100), (-1e100, 0), (1e-300, 0):
        gas = LatticeGas(6, temperature, mu, coupling, **options)
        gas.attempt()
        assert np.isfinite(gas.trace(3).energy).all()


def test_settings_and_dynamics_can_change_between_sweeps():
    gas = LatticeGas(32, 1.0, -8.0)
    for dynamics in "random-site", "cluster", "checkerboard":
        before = gas.occupancy
        gas.dynamics = dynamics
        assert np.array_equal(gas.occupancy, before)
        for gas.mu, expected in (-12.0, 0), (8.0, 1):
            gas.sweep(30)
            assert gas.density == pytest.approx(expected, abs=0.01)


def test_initial_density_of_each_start():
    densities = [LatticeGas(64, 1, -2, start=start).density for start in STARTS]
    assert densities == pytest.approx([0, 1, 0.5, math.pi / 16, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("geometry", "cell_area"), [("square", 1), ("triangular", math.sqrt(3) / 2)]
)
def test_brush_is_circular_and_periodic(geometry, cell_area):
    gas = LatticeGas(64, 1, -2, dynamics="random-site", geometry=geometry, start="empty")
    gas.paint(30, 30, 10)
    centred = gas.occupancy
    assert centred.sum() * cell_area == pytest.approx(100 * math.pi, rel=0.02)
    gas.paint(30, 30, 500, 0)
    gas.paint(0, 62, 10)
    assert np.array_equal(gas.occupancy, np.roll(centred, (-30, 32), (0, 1)))
    assert gas.density == centred.mean()


def test_brush_stroke_has_no_gaps():
    gas = LatticeGas(32, 1, -2, start="full")
    gas.paint(5, 3, 0.5, 0, to=(5, 28))
    assert np.argwhere(gas.occupancy == 0).tolist() == [[5, column] for column in range(3, 29)]


def test_occupancy_array_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        LatticeGas(4, 1, -2).occupancy[0, 0] = 1


@pytest.mark.parametrize(
    ("parameter_name", "options"),
    [
        ("size", {"size": 5}),
        ("size", {"size": 2}),
        ("size", {"size": 10**6}),
        ("size", {"size": 5, "geometry": "triangular", "dynamics": "random-site"}),
        ("temperature", {"temperature": -1}),
        ("mu", {"mu": math.nan}),
        ("coupling", {"coupling": -1}),
        ("dynamics", {"dynamics": "glauber"}),
        ("dynamics on the triangular lattice", {"geometry": "triangular"}),
        ("geometry", {"geometry": "cubic"}),
        ("start", {"start": "hot"}),
        ("seed", {"seed": -1}),
    ],
)
def test_invalid_argument_error_names_parameter(parameter_name, options):
    with pytest.raises(UserInputError, match=f"^{parameter_name} must be"):
        LatticeGas(**{"size": 8, "temperature": 1, "mu": -2} | options)


@pytest.mark.parametrize(
    "cells", [np.zeros((4, 6)), np.full((4, 4), -1), np.full((4, 4), 0.5), "x"]
)
def test_invalid_occupancy_leaves_lattice_unchanged(cells):
    gas = LatticeGas(4, 1, -2, start="full")
    with pytest.raises(UserInputError, match="occupancy"):
        gas.occupancy = cells
    assert gas.density == 1


def test_warm_up_compiles_only_signature_of_each_kernel():
    from gibbslab.core.lattice import checkerboard, sitewise

    warm_up()
    kernels = (
        checkerboard._sweep_strips,
        checkerboard._count_totals,
        checkerboard._interleave_colours,
        checkerboard._update_halo,
    )
    kernels += (
        sitewise._sweep_random_site,
        sitewise._sweep_all_to_all,
        sitewise._sweep_kawasaki,
        sitewise._sweep_cluster,
    )
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 8
