"""Results convert to data frames, and each `run_` function returns its generator's last value."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from gibbslab import core


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("scan_criticality", {"sizes": [4, 6], "temperatures": [0.5, 0.7], "sweeps": 100}),
        ("scan_phase_diagram", {"temperatures": [1], "mus": range(13), "size": 4, "sweeps": 5}),
        ("sample_distribution", {"size": 16, "temperature": 1, "mu": -2, "sweeps": 3000}),
    ],
)
def test_run_function_returns_last_result_of_generator(name, arguments):
    generator, run = getattr(core, name), getattr(core, f"run_{name}")
    first, *_, last = generator(**arguments)
    assert_frame_equal(run(**arguments).to_dataframe(), last.to_dataframe())
    assert not first.to_dataframe().equals(last.to_dataframe())
    assert inspect.signature(run).parameters == inspect.signature(generator).parameters


def test_grid_rows_match_their_coordinates():
    scan = core.run_scan_criticality([4, 6], [0.5, 0.6, 0.7], sweeps=20)
    row = scan.to_dataframe().set_index(["size", "temperature"]).loc[6, 0.5]
    assert len(row) == 10
    assert (row.binder, row.binder_error) == (scan.binder.value[1, 0], scan.binder.error[1, 0])
    diagram = core.run_scan_phase_diagram([1, 2], [-3, -2, -1], size=4, sweeps=5)
    grid = diagram.to_dataframe().pivot_table("density", "temperature", "mu")
    assert_array_equal(grid, diagram.density)


def test_lattice_tables_hold_their_independent_variable():
    gas = core.LatticeGas(8, 1, -2)
    trace = gas.trace(3).to_dataframe()
    assert trace.iloc[-1].to_dict() == {"sweep": 3, "density": gas.density, "energy": gas.energy}
    assert list(core.quench(gas, -1).to_dataframe()) == ["sweep", "density", "energy"]
    loop = core.hysteresis_loop(gas, -3, -1)
    assert_array_equal(loop.to_dataframe().T, [loop.mu, loop.rising, loop.falling])
    stripes = np.indices((4, 4))[0] % 2
    assert core.pair_correlation(stripes).to_dataframe().normalised.tolist() == pytest.approx(
        [1, 0, 1]
    )
    (curves,) = core.exact_curves(core.critical_temperature(), 8).to_dataframe().itertuples()
    assert (curves.temperature, curves.heat_capacity) == pytest.approx((0.5672963, 1.145559), 1e-5)
    terms = core.MeanFieldGas().terms([0, 1], 1, -3).to_dataframe()
    assert terms[["density", "total"]].to_numpy().tolist() == [[0, 0], [1, 1]]
    exact = core.exact_distribution(4, 0.8, -2.2).to_dataframe()
    assert exact.probability @ exact.particles / 16 == pytest.approx(0.2001386510)
    factors = core.mean_field_distribution(4, 1, -2).to_dataframe()
    assert np.exp(factors.log_multiplicity[2]) == pytest.approx(120)
    assert core.run_sample_distribution(4, 1, -2, sweeps=50).to_dataframe().counts.sum() == 50


def test_regression_tables_match_direct_calls():
    smoother = core.KernelSmoother(*core.noisy_points("wave", 20, 0.3))
    row = core.best_bandwidth(smoother).to_dataframe().iloc[3]
    assert row.error == core.leave_one_out_error(smoother, row.bandwidth)
    errors = core.bias_variance(smoother, np.zeros_like, 1, [0.5], [0.1, 1e6]).to_dataframe()
    assert (errors.bandwidth[1], errors.variance[1]) == pytest.approx((1e6, 1 / 20))
    comparison = core.regression_and_attention([[1, 0], [0, 2], [3, 1]], np.eye(2), 1)
    grid = comparison.to_dataframe().pivot_table("attention", "query", "key")
    assert_array_equal(grid, comparison.attention)


def test_sdm_tables_match_exact_values():
    fit = core.fit_beta(64, 11).to_dataframe()
    assert np.exp(fit.log_count[22]) == pytest.approx(705432)
    assert fit.distance[fit.is_in_window].tolist() == [*range(11)]
    betas = core.fit_beta_by_radius(64).to_dataframe().set_index("radius").beta
    assert betas[11] == pytest.approx(14.4116, abs=1e-4)
    radii = core.best_radii(64, 2.0**64, 1024).to_dataframe().set_index("radius")
    assert radii.critical_distance.idxmax() == 15
    assert core.build_hypercube(2, 2).to_dataframe().second_distance.tolist() == [2, 1, 1, 0]
    memory, pattern = core.SparseDistributedMemory(8, 5, 8), np.arange(8) % 2
    memory.write(pattern, pattern)
    assert memory.poll(pattern).to_dataframe().weight.tolist() == [5]
    reads = memory.recall(pattern ^ (np.arange(8) < 3), steps=2).to_dataframe()
    assert reads.to_numpy().tolist() == [[0, 0, 0], [1, 3, 3], [2, 0, 3]]
    assert core.keeler_read([pattern], pattern, 5, 8).to_dataframe().write_count.tolist() == [1] * 5


def test_pitchfork_table_has_column_for_each_system():
    expected = dict.fromkeys(["gas", "hopfield", "mean_shift"], 0.6585696604)
    assert core.pitchfork(1.2).to_dataframe().iloc[0].to_dict() == pytest.approx(expected)
