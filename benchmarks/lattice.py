"""The lattice samplers, compared with mcising and with the textbook algorithm in numba."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numba import njit

from gibbslab.core import LatticeGas, autocorrelation_time, critical_temperature, scan_phase_diagram
from gibbslab.core._runtime.simd import HAS_AVX512
from gibbslab.core.lattice.checkerboard import compute_acceptance_scale

from .harness import Comparison, time_interleaved

TC, MU_C = critical_temperature(), -2.0
CHECKERBOARD_ATTEMPTS, OTHER_ATTEMPTS = 2**29, 2**23  # per timed call


def run(quick: bool) -> Iterator[Comparison]:
    scale = 1 / 256 if quick else 1.0
    for size in (64,) if quick else (256, 1024):
        for mu in MU_C, -2.1:
            yield _compare_checkerboard(size, mu, scale, target=25)
    for size in () if quick else (32, 64, 200, 1000, 2048):
        yield _compare_checkerboard(size, MU_C, scale, target=None)
    yield from _compare_without_avx512(quick)
    yield _compare_two_cores(2048, scale)
    for size in (32,) if quick else (32, 64):
        yield _compare_independent_samples(size, scale)
    yield _compare_random_site(256, scale)
    yield _compare_cluster(256, scale)
    yield from _compare_phase_diagram(6 if quick else 48)


@cache
def _start_mcising() -> subprocess.Popen[str]:
    command = [os.environ["GIBBSLAB_MCISING_PYTHON"], Path(__file__).with_name("mcising_peer.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _make_mcising_sweep(
    size: int, temperature: float, mu: float, algorithm: str
) -> Callable[..., list[float]]:
    """Return mcising's sweep at the same point: its J is 1 for our ¼, its field 2(μ − μ_c)."""
    setup, process = (size, 4 * temperature, 2 * (mu - MU_C), algorithm), _start_mcising()

    def run_sweeps(count: int, records_energy: bool = False) -> list[float]:
        """Run `count` sweeps. If `records_energy`, return the energy after each."""
        assert process.stdin and process.stdout
        print(json.dumps([setup, count, records_energy]), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return run_sweeps


def _measure_rates(size: int, *cases: tuple[Callable[[int], object], float]) -> list[float]:
    """Return sites per nanosecond for each (sweep function, number of sites to visit)."""
    counts = [max(1, int(sites) // size**2) for _, sites in cases]
    seconds = time_interleaved(
        *(partial(sweep, n) for (sweep, _), n in zip(cases, counts, strict=True))
    )
    return [n * size**2 / elapsed / 1e9 for n, elapsed in zip(counts, seconds, strict=True)]


def _compare_checkerboard(size: int, mu: float, scale: float, target: float | None) -> Comparison:
    gas, sweep = (
        LatticeGas(size, TC, mu, threads=1),
        _make_mcising_sweep(size, TC, mu, "metropolis"),
    )
    rate, peer_rate = _measure_rates(
        size, (gas.sweep, CHECKERBOARD_ATTEMPTS * scale), (sweep, OTHER_ATTEMPTS * scale)
    )
    rate *= compute_acceptance_scale(
        TC, mu, 1.0
    )  # scaling the acceptance probability is equivalent to skipping attempts
    name = f"Checkerboard, {size}², μ = {mu:g}, one core"
    return Comparison(
        name, rate, peer_rate, "attempts/ns", "mcising", target, higher_is_better=True
    )


def _compare_on_current_cpu(quick: bool) -> Iterator[Comparison]:
    for size, target in {64: None}.items() if quick else {512: 50, 200: 35, 1000: 35}.items():
        row = _compare_checkerboard(size, MU_C, 1 / 256 if quick else 1.0, target)
        yield replace(row, name=f"{row.name}, no AVX-512")


def _compare_without_avx512(quick: bool) -> list[Comparison]:
    """Use a new process, because numba selects its instruction set at import."""
    if not HAS_AVX512:
        return list(_compare_on_current_cpu(quick))
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
    command = [sys.executable, "-m", __name__, *["--quick"] * quick]
    output = subprocess.check_output(
        command, cwd=Path(__file__).parents[1], env=os.environ | haswell
    )
    return [Comparison(**row) for row in json.loads(output)]


def _compare_two_cores(size: int, scale: float) -> Comparison:
    gases = (LatticeGas(size, TC, MU_C, threads=threads) for threads in (2, 1))
    rates = _measure_rates(size, *((gas.sweep, 2 * CHECKERBOARD_ATTEMPTS * scale) for gas in gases))
    two_core_rate, one_core_rate = (
        rate * compute_acceptance_scale(TC, MU_C, 1.0) for rate in rates
    )
    name = f"Checkerboard, {size}², two cores"
    return Comparison(
        name, two_core_rate, one_core_rate, "attempts/ns", "one core", higher_is_better=True
    )


def _compare_independent_samples(size: int, scale: float) -> Comparison:
    """Compare sweeps per second over 2τ, for τ of H − μN at T_c. Measurement is not timed."""
    gas, sweep = LatticeGas(size, TC, MU_C), _make_mcising_sweep(size, TC, MU_C, "metropolis")
    rates = _measure_rates(
        size, (gas.sweep, CHECKERBOARD_ATTEMPTS * scale), (sweep, OTHER_ATTEMPTS * scale)
    )
    sweeps = int(100_000 * scale)
    trace = gas.trace(sweeps)
    series = (trace.energy - MU_C * trace.density, sweep(sweeps, records_energy=True))
    sample_rate, peer_sample_rate = (
        1e9 * rate / size**2 / (2 * autocorrelation_time(energies))
        for rate, energies in zip(rates, series, strict=True)
    )
    name = f"Independent energies at T_c, {size}²"
    return Comparison(
        name, sample_rate, peer_sample_rate, "samples/s", "mcising", higher_is_better=True
    )


@njit
def _run_textbook_sweeps(
    n: np.ndarray, temperature: float, mu: float, coupling: float, sweeps: int
) -> None:
    """Run the algorithm of Bongartz's essay, without optimization."""
    size = len(n)
    for _ in range(sweeps * size * size):
        i, j = np.random.randint(size), np.random.randint(size)  # noqa: NPY002
        h = (
            n[(i + 1) % size, j]
            + n[(i - 1) % size, j]
            + n[i, (j + 1) % size]
            + n[i, (j - 1) % size]
        )
        delta_n = 1 - 2 * n[i, j]
        cost = -coupling * delta_n * h - mu * delta_n
        if np.random.random() < min(1.0, np.exp(-cost / temperature)):  # noqa: NPY002
            n[i, j] = 1 - n[i, j]


def _compare_random_site(size: int, scale: float) -> Comparison:
    gas = LatticeGas(size, TC, MU_C, dynamics="random-site")
    run_textbook = partial(_run_textbook_sweeps, gas.occupancy.copy(), TC, MU_C, 1.0)
    rate, peer_rate = _measure_rates(
        size, (gas.sweep, OTHER_ATTEMPTS * scale), (run_textbook, OTHER_ATTEMPTS * scale / 4)
    )
    name, baseline_name = f"Random-site, {size}²", "the essay's pseudocode in numba"
    return Comparison(name, rate, peer_rate, "attempts/ns", baseline_name, 6, higher_is_better=True)


def _compare_cluster(size: int, scale: float) -> Comparison:
    gas = LatticeGas(size, TC, MU_C, dynamics="cluster")
    sweep = _make_mcising_sweep(size, TC, MU_C, "swendsen_wang")
    rate, peer_rate = _measure_rates(
        size, (gas.sweep, OTHER_ATTEMPTS * scale / 2), (sweep, OTHER_ATTEMPTS * scale / 2)
    )
    name = f"Cluster update, {size}²"
    return Comparison(name, rate, peer_rate, "sites/ns", "mcising", 2, higher_is_better=True)


def _compare_phase_diagram(point_count: int) -> Iterator[Comparison]:
    """mcising runs one point in 64, spread over the grid, and its time is scaled up."""
    temperatures, mus = np.linspace(0.2, 1.2, point_count), np.linspace(-3, -1, point_count)
    sample = [(t, mu) for t in temperatures[3::8] for mu in mus[3::8]]
    seconds, first_seconds, peer_seconds = time_interleaved(
        lambda: list(scan_phase_diagram(temperatures, mus, 64, 1000)),
        lambda: next(scan_phase_diagram(temperatures, mus, 64, 1000)).preview,
        lambda: [_make_mcising_sweep(64, t, mu, "metropolis")(1000) for t, mu in sample],
        rounds=3,
    )
    name = f"Phase diagram, {point_count} × {point_count} points, two cores"
    yield Comparison(
        name, seconds, peer_seconds * point_count**2 / len(sample), "s", "a loop over mcising", 20
    )
    yield Comparison("Phase diagram, first picture", first_seconds, 1.0, "s", "one second", 1)


if __name__ == "__main__":
    print(json.dumps([asdict(row) for row in _compare_on_current_cpu("--quick" in sys.argv)]))
