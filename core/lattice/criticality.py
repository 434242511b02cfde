"""Fluctuations at μ_c as functions of temperature, on lattices of several sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe, create_runner
from .._runtime.threads import CHUNK_DIVISOR, map_in_threads
from ..checks import Floats
from ..errors import UserInputError
from . import model
from .gas import LatticeGas
from .scan_setup import CHUNK_SITE_UPDATES, create_equilibrium_gas, derive_seeds
from .statistics import Estimate, standard_error

INITIAL_SWEEPS = 64


@dataclass(frozen=True)
class CriticalScan:
    """Monte Carlo estimates at μ_c, with m = 2ρ − 1.

    Each `Estimate` has the arrays `value` and `error` (one standard error), of shape
    (len(sizes), len(temperatures)).

    Attributes
    ----------
    sizes : tuple of int
        Side lengths.
    temperatures : ndarray
        Temperatures.
    sweeps : int
        Number of sweeps behind each estimate.
    energy : Estimate
        H/V, averaged over both phases.
    heat_capacity : Estimate
        Var(H − μN)/(VT²).
    compressibility : Estimate
        V·Var|m|/4T. Below T_c, this is ∂ρ/∂μ within one phase.
    binder : Estimate
        Binder cumulant, 1 − ⟨m⁴⟩/(3⟨m²⟩²).
    liquid_density : Estimate
        (1 + ⟨|m|⟩)/2. The vapour density is 1 minus this.
    """

    sizes: tuple[int, ...]
    temperatures: Floats
    sweeps: int
    energy: Estimate
    heat_capacity: Estimate
    compressibility: Estimate
    binder: Estimate
    liquid_density: Estimate

    @property
    def binder_crossing(self) -> float:
        """The T ≈ T_c where the largest size's cumulant falls below the smallest's, or NaN."""
        order = np.argsort(self.temperatures)
        t, binder = self.temperatures[order], self.binder.value[:, order]
        difference = binder[np.argmax(self.sizes)] - binder[np.argmin(self.sizes)]
        crossings = np.flatnonzero((difference[:-1] > 0) & (difference[1:] <= 0))
        if not crossings.size:
            return np.nan
        # The largest cumulative difference rejects crossings caused by noise far from T_c.
        k = crossings[np.argmax(np.cumsum(difference)[crossings])]
        return float(t[k] + (t[k + 1] - t[k]) * difference[k] / (difference[k] - difference[k + 1]))

    def to_dataframe(self) -> Any:
        """Return a row for each size and temperature.

        Returns
        -------
        pandas.DataFrame
            Columns size, temperature, energy, heat_capacity, compressibility, binder and
            liquid_density. Each estimate's standard error follows it, as `<name>_error`.
        """
        columns = {"size": np.array(self.sizes)[:, None], "temperature": self.temperatures}
        for name, estimate in vars(self).items():
            if isinstance(estimate, Estimate):
                columns |= {name: estimate.value, f"{name}_error": estimate.error}
        return create_dataframe(**columns)


def scan_criticality(
    sizes: Sequence[int],
    temperatures: ArrayLike,
    sweeps: int = 2000,
    coupling: float = 1.0,
    geometry: str = "square",
    *,
    seed: int = 0,
    threads: int = 2,
) -> Iterator[CriticalScan]:
    """Simulate each size at each temperature at μ_c, and yield improving estimates.

    Parameters
    ----------
    sizes : sequence of int
        Side lengths, from 4 to 4,096, even if triangular.
    temperatures : array_like, shape (n,)
        Temperatures, above 0.
    sweeps : int
        Measured sweeps per run, 2 or more. Each run first discards `sweeps // 8` more as burn-in.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.
    seed : int
        Random seed, 0 or more.
    threads : int
        Number of threads, from 1 to 256.

    Yields
    ------
    CriticalScan
        The estimates so far. The last one uses all `sweeps`.
    """
    ts = checks.validate_floats("temperatures", temperatures, 1)
    if (ts <= 0).any():
        raise UserInputError("temperatures must be above 0")
    checks.validate_floats("sizes", sizes, 1)
    sweeps = checks.validate_integer("sweeps", sweeps, 2)
    threads = checks.validate_integer("threads", threads, 1, 256)
    mu, seeds = model.coexistence_mu(coupling, geometry), derive_seeds(seed, len(sizes) * len(ts))
    points = [(size, t) for size in sizes for t in ts]
    runs = [
        _Run(create_equilibrium_gas(size, t, mu, coupling, geometry, item))
        for (size, t), item in zip(points, seeds, strict=True)
    ]

    def iter_scans() -> Iterator[CriticalScan]:
        stride = max(INITIAL_SWEEPS, 2 * CHUNK_SITE_UPDATES // sum(size**2 for size, _ in points))
        scan, batch_size = None, -(-len(runs) // CHUNK_DIVISOR)
        for sweep_count in [*range(INITIAL_SWEEPS, sweeps, stride), sweeps]:
            rows: list[list[tuple[float, float]]] = []
            for start in range(0, len(runs), batch_size):
                if scan and rows:
                    yield scan  # repeat the last estimate, so that the caller can cancel here
                rows += map_in_threads(
                    partial(_Run.measure_observables, sweeps=sweep_count),
                    runs[start:][:batch_size],
                    threads,
                )
            observables = np.transpose(rows, (1, 2, 0)).reshape(-1, 2, len(sizes), len(ts))
            scan = CriticalScan(
                tuple(sizes), ts, sweep_count, *(Estimate(*item) for item in observables)
            )
            yield scan

    return iter_scans()


run_scan_criticality = create_runner(
    scan_criticality, "CriticalScan\n    The estimates from all `sweeps`."
)


class _Run:
    """One gas and the history of its measurements."""

    def __init__(self, gas: LatticeGas) -> None:
        self.gas = gas
        self.history = np.empty((2, 0))

    def measure_observables(self, sweeps: int) -> list[tuple[float, float]]:
        """Return (mean, error) of each `CriticalScan` observable over the last `sweeps` sweeps."""
        gas, site_count, t = self.gas, self.gas.size**2, self.gas.temperature
        trace = gas.trace(sweeps + sweeps // 8 - gas.sweeps)
        # Both series are invariant under particle–hole exchange.
        samples = trace.energy - gas.mu * (trace.density - 0.5), np.abs(2 * trace.density - 1)
        self.history = np.hstack([self.history, samples])
        energy, m = self.history[:, -sweeps:]
        m2, m4 = np.mean(m**2) or np.nan, np.mean(m**4)
        # Delta method: linearise the ratio in each sweep's m² and m⁴ to estimate its error.
        binder = 1 - m4 / (3 * m2**2) + (2 * m4 * m**2 / m2 - m**4 - m4) / (3 * m2**2)
        series = [
            energy,
            site_count * ((energy - energy.mean()) / t) ** 2,
            site_count * (m - m.mean()) ** 2 / (4 * t),
            np.nan_to_num(binder),
            (1 + m) / 2,
        ]
        return [(values.mean(), standard_error(values)) for values in series]
