"""The phase diagram: the equilibrium density over a grid of T and μ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._numerics.solvers import fill_from_nearest
from .._runtime.results import create_dataframe, create_runner
from .._runtime.threads import CHUNK_DIVISOR, map_in_threads
from ..checks import Floats
from . import model
from .gas import LatticeGas
from .meanfield import validate_temperatures
from .scan_setup import CHUNK_SITE_UPDATES, create_equilibrium_gas, derive_seeds

_CHECKERBOARD_CHUNK_UPDATES = 2**30  # per intermediate result; the checkerboard is much faster
_MIN_COARSE_POINTS = 6  # along the longer axis, in the first result


@dataclass(frozen=True)
class PhaseDiagram:
    """The simulated equilibrium density on a grid of T and μ.

    Attributes
    ----------
    temperatures : ndarray, shape (n,)
        Temperatures.
    mus : ndarray, shape (k,)
        Chemical potentials.
    density : ndarray, shape (n, k)
        The density at `temperatures[i]` and `mus[j]`. NaN at points not yet simulated.
    """

    temperatures: Floats
    mus: Floats
    density: Floats

    @property
    def progress(self) -> float:
        """The fraction of grid points simulated, from 0 to 1."""
        return float(np.isfinite(self.density).mean())

    @property
    def preview(self) -> Floats:
        """`density`, with each NaN replaced by the value of the nearest simulated point."""
        return fill_from_nearest(self.density)

    def to_dataframe(self) -> Any:
        """Return a row for each temperature and μ.

        Returns
        -------
        pandas.DataFrame
            Columns temperature, mu and density.
        """
        return create_dataframe(
            temperature=self.temperatures[:, None], mu=self.mus, density=self.density
        )


def scan_phase_diagram(
    temperatures: ArrayLike,
    mus: ArrayLike,
    size: int = 64,
    sweeps: int = 1000,
    coupling: float = 1.0,
    geometry: str = "square",
    *,
    seed: int = 0,
    threads: int = 2,
) -> Iterator[PhaseDiagram]:
    """Simulate the equilibrium density on a grid of T and μ, from coarse to fine.

    Each point is one run that starts in its stable phase.

    Parameters
    ----------
    temperatures : array_like, shape (n,)
        Temperatures, 0 or more.
    mus : array_like, shape (k,)
        Chemical potentials.
    size : int
        Side length L, from 4 to 4,096, even if triangular.
    sweeps : int
        Sweeps per point, 1 or more. The first fifth is discarded as burn-in.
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
    PhaseDiagram
        The diagram so far. The last one is complete.
    """
    ts = validate_temperatures(checks.validate_floats("temperatures", temperatures, 1))
    mu_grid = checks.validate_floats("mus", mus, 1)
    sweeps = checks.validate_integer("sweeps", sweeps, 1)
    threads = checks.validate_integer("threads", threads, 1, 256)
    size = model.validate_size(size, geometry)
    is_checkerboard = size % 2 == 0 and geometry == "square"
    dynamics = "checkerboard" if is_checkerboard else "random-site"
    seeds = derive_seeds(seed, ts.size * mu_grid.size)

    def simulate_point(index: int) -> float:
        t, mu = ts[index // mu_grid.size], mu_grid[index % mu_grid.size]
        gas = create_equilibrium_gas(size, t, mu, coupling, geometry, seeds[index], dynamics)
        gas.sweep(sweeps // 5)
        return _measure_density(gas, sweeps - sweeps // 5)

    def iter_diagrams() -> Iterator[PhaseDiagram]:
        density = np.full((ts.size, mu_grid.size), np.nan)
        chunk_size = (
            _CHECKERBOARD_CHUNK_UPDATES if is_checkerboard else 4 * CHUNK_SITE_UPDATES
        ) // (sweeps * size**2 * CHUNK_DIVISOR)
        for level in _group_coarse_to_fine(ts.size, mu_grid.size):
            for indices in np.array_split(level, -(-level.size // max(chunk_size, threads))):
                density.flat[indices] = map_in_threads(simulate_point, indices, threads)
                yield PhaseDiagram(ts, mu_grid, density.copy())

    model.validate_coupling(coupling)
    return iter_diagrams()


run_scan_phase_diagram = create_runner(
    scan_phase_diagram, "PhaseDiagram\n    The complete diagram."
)


def _measure_density(gas: LatticeGas, sweeps: int) -> float:
    """Return the mean of ρ and its particle–hole image 1 − ρ, weighted by Boltzmann factors."""
    # Very near μ_c, a finite lattice has weight in both phases, but one run samples only one.
    m = 2 * gas.trace(sweeps).density - 1
    excess_mu = model.compute_excess_mu(gas.mu, gas.coupling, gas.geometry)
    log_odds = model.divide_by_temperature(excess_mu * gas.size**2 * m, gas.temperature)
    return float(1 + np.mean(m * np.tanh(log_odds / 2))) / 2


def _group_coarse_to_fine(row_count: int, column_count: int) -> list[NDArray[np.intp]]:
    """Return flat grid indices in groups, each of which halves the spacing."""
    row = np.arange(row_count)[:, None]
    # Columns are counted outward from the middle, so that a grid centred on μ_c stays symmetric.
    column = np.abs(2 * np.arange(column_count) - (column_count - 1)) // 2
    max_spacing = 1 << max(max(row_count, column_count) // _MIN_COARSE_POINTS, 1).bit_length() - 1
    spacing = np.gcd(row | column, max_spacing).ravel()
    return [np.flatnonzero(spacing == step) for step in np.unique(spacing)[::-1]]
