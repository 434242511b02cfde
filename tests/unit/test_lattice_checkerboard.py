import os
import subprocess
import sys

import numpy as np
import pytest

from gibbslab.core import LatticeGas
from gibbslab.core._runtime import simd
from gibbslab.core.lattice import checkerboard
from gibbslab.core.reference import lattice as reference
from reference_random_draws import replay_random_draws


@pytest.mark.parametrize("size", [4, 6, 10, 12, 32, 34, 66, 130])
@pytest.mark.parametrize("settings", [(0.6, -2.0, 1.0), (1.3, -0.5, 0.7), (0.9, -3.4, 1.0)])
def test_sweep_matches_sitewise_reference(size, settings):
    gas = LatticeGas(size, *settings, seed=size)
    cells = gas.occupancy.copy()
    for _ in range(2):
        reference.checkerboard_sweep(cells, replay_random_draws(gas), *settings)
        gas.sweep(1)
        assert np.array_equal(gas.occupancy, cells)


@pytest.mark.parametrize("temperature", np.linspace(0.5, 1.5, 8))
def test_site_with_32_zero_random_bits_does_not_flip(temperature):
    gas = LatticeGas(32, temperature, -2.1, seed=1)
    # From this state, bit 5 of SFC64's next 32 outputs is 0. Every lane is set to it.
    state = [0x225D1BE7C0C7D8CF, 0x173D8355B4F21D16, 0xD13EF30219842E4E, 0x5E253B8]
    gas._sampler._generators[:] = np.repeat(np.array(state, np.uint64), 8)
    cells = gas.occupancy.copy()
    reference.checkerboard_sweep(cells, replay_random_draws(gas), temperature, -2.1, 1.0)
    gas.sweep(1)
    assert np.array_equal(gas.occupancy, cells)


@pytest.mark.parametrize("size", [4, 8, 14, 62, 128, 200, 258, 1000, 4094, 4096])
def test_packed_bits_and_totals_match_occupancy(size):
    gas = LatticeGas(size, 0.7, -2.0)
    trace, cells = gas.trace(2), gas.occupancy
    bond_count = sum(np.count_nonzero(cells & np.roll(cells, 1, axis)) for axis in (0, 1))
    assert np.array_equal(gas.packed(), np.packbits(cells))
    assert gas.density == trace.density[-1] == np.count_nonzero(cells) / size**2
    assert gas.energy == trace.energy[-1] == -bond_count / size**2


@pytest.mark.parametrize("size", [1000, 1026, 2048])
def test_two_threads_match_one_thread(size, monkeypatch):
    created_pools, pool_class = [], checkerboard.ThreadPoolExecutor
    monkeypatch.setattr(
        checkerboard, "ThreadPoolExecutor", lambda n: created_pools.append(n) or pool_class(n)
    )
    serial_gas, parallel_gas = (LatticeGas(size, 0.57, -2.0, threads=threads) for threads in (1, 2))
    assert np.array_equal(serial_gas.trace(70).energy, parallel_gas.trace(70).energy)
    assert np.array_equal(serial_gas.packed(), parallel_gas.packed())
    assert len(created_pools) == 1


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx2"] if simd.VECTOR_WORDS == 8 else [""])
def test_result_is_independent_of_simd_width(tmp_path, features):
    script = (
        "from gibbslab.core.lattice import LatticeGas;"
        "gas = LatticeGas(70, 0.6, -2.05, seed=5); gas.sweep(50);"
        "print(gas.packed().tobytes().hex())"
    )
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    environment["NUMBA_CPU_FEATURES"] = features
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    gas = LatticeGas(70, 0.6, -2.05, seed=5)
    gas.sweep(50)
    assert output.strip() == gas.packed().tobytes().hex()


@pytest.mark.parametrize(("temperature", "mu", "coupling"), [(5, -2, 1), (1e6, -2, 1), (1, 0, 0)])
def test_high_temperature_sweep_flips_half_of_sites(temperature, mu, coupling):
    gas = LatticeGas(128, temperature, mu, coupling)
    gas.sweep(20)
    before = gas.occupancy
    gas.sweep(1)
    assert (gas.occupancy != before).mean() == pytest.approx(0.5, abs=0.07)
