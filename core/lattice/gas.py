"""The lattice gas simulation and its result types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._runtime.display import TARGET_SIDE_PIXELS, format_repr, render_image_html
from .._runtime.interrupts import defer_interrupt
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from . import model, shapes
from .checkerboard import CheckerboardSampler
from .model import Cells, Counts
from .sitewise import SitewiseSampler

DYNAMICS = ("checkerboard", "random-site", "cluster", "kawasaki")
"""The allowed values of `dynamics` in `LatticeGas`."""

DYNAMICS_BY_GEOMETRY = {"square": DYNAMICS, "triangular": DYNAMICS[1:], "all-to-all": DYNAMICS[1:2]}
"""The values of `dynamics` that each geometry supports."""


@dataclass(frozen=True)
class LatticeTrace:
    """Measurements taken after each of n sweeps.

    Attributes
    ----------
    density : ndarray, shape (n,)
        Particles per site, N/V.
    energy : ndarray, shape (n,)
        Energy per site, H/V.
    """

    density: Floats
    energy: Floats

    @staticmethod
    def from_traces(traces: Sequence[LatticeTrace]) -> LatticeTrace:
        """Concatenate traces.

        Parameters
        ----------
        traces : sequence of LatticeTrace
            The traces, in order. May be empty.

        Returns
        -------
        LatticeTrace
            One trace with all their sweeps.
        """
        density = np.concatenate([np.empty(0), *(trace.density for trace in traces)])
        return LatticeTrace(density, np.concatenate([np.empty(0), *(t.energy for t in traces)]))

    def to_dataframe(self) -> Any:
        """Return a row for each sweep.

        Returns
        -------
        pandas.DataFrame
            Columns sweep (from 1 at the start of the trace), density and energy.
        """
        sweep = np.arange(1, len(self.density) + 1)
        return create_dataframe(sweep=sweep, density=self.density, energy=self.energy)


@dataclass(frozen=True)
class MetropolisAttempt:
    """The details of one Metropolis attempt to flip a site.

    Attributes
    ----------
    site : tuple of int
        The (row, column) of the site.
    neighbours : list of tuple of int
        Its neighbours. Empty for all-to-all, where every other site is a neighbour.
    occupied_neighbours : int
        Number of occupied neighbours.
    delta_n : int
        Proposed change ΔN in the particle count, +1 or −1.
    delta_e : float
        Proposed change ΔE in the energy H.
    probability : float
        Acceptance probability, min(1, exp(−(ΔE − μΔN)/T)).
    draw : float
        Uniform random number in [0, 1).
    accepted : bool
        Whether `draw` < `probability`, so that the site was flipped.
    """

    site: tuple[int, int]
    neighbours: list[tuple[int, int]]
    occupied_neighbours: int
    delta_n: int
    delta_e: float
    probability: float
    draw: float
    accepted: bool


class LatticeGas:
    """A grand-canonical Monte Carlo simulation of empty and occupied sites on a torus.

    `temperature`, `mu`, `coupling`, `dynamics` and `occupancy` can be assigned between sweeps.
    A seed gives the same lattice however the sweeps are split into calls, on any CPU and with
    any `threads`. An instance is not thread-safe; sweeps release the GIL.

    Parameters
    ----------
    size : int
        Side length L, from 4 to 4,096, so there are V = L² sites. It must be even for checkerboard
        dynamics and for the triangular lattice.
    temperature : float
        Temperature T, 0 or more.
    mu : float
        Chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.
    dynamics : {"checkerboard", "random-site", "cluster", "kawasaki"}
        Update rule, one of `DYNAMICS_BY_GEOMETRY[geometry]`. Kawasaki dynamics conserves N.
    seed : int
        Random seed, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.
    start : {"empty", "full", "random", "droplet", "stripes"}
        Initial configuration.
    threads : int
        1 or 2. Only checkerboard dynamics on a large lattice uses the second thread.

    Attributes
    ----------
    sweeps : int
        Number of sweeps completed.

    Examples
    --------
    >>> from gibbslab.core import LatticeGas
    >>> gas = LatticeGas(32, temperature=0.4, mu=-1.5, start="full")
    >>> gas.sweep(100)
    >>> gas.sweeps, round(gas.density, 1)
    (100, 1.0)
    """

    def __init__(
        self,
        size: int,
        temperature: float,
        mu: float,
        coupling: float = 1.0,
        dynamics: str = "checkerboard",
        seed: int = 0,
        *,
        geometry: str = "square",
        start: str = "random",
        threads: int = 2,
    ) -> None:
        self._size, self._geometry = model.validate_size(size, geometry), geometry
        self.temperature, self.mu, self.coupling = temperature, mu, coupling
        self._dynamics = self._validate_dynamics(dynamics)
        self._thread_count = checks.validate_integer("threads", threads, 1, 2)
        self._seed_sequence = np.random.SeedSequence(checks.validate_integer("seed", seed, 0))
        self._rng = np.random.default_rng(self._seed_sequence)
        self._sampler = self._create_sampler(
            shapes.create_initial_cells(start, self.size, geometry, self._rng)
        )
        self.sweeps = 0

    def __repr__(self) -> str:
        return format_repr(
            self,
            size=self.size,
            geometry=self.geometry,
            dynamics=self.dynamics,
            temperature=self.temperature,
            mu=self.mu,
            density=self.density,
            sweeps=self.sweeps,
        )

    def _repr_html_(self) -> str:
        measurements = f"T = {self.temperature:.4g}, μ = {self.mu:.4g}, ρ = {self.density:.3f}"
        caption = f"{measurements.replace(' -', ' −')}, sweep {self.sweeps:,}"
        pixels = shapes.render_pixels(self.occupancy, self.geometry, TARGET_SIDE_PIXELS)
        return render_image_html(pixels, caption, "wash", "state")

    @property
    def size(self) -> int:
        """The side length L, in sites."""
        return self._size

    @property
    def geometry(self) -> str:
        """The lattice geometry, one of `GEOMETRIES`."""
        return self._geometry

    @property
    def temperature(self) -> float:
        """The temperature T, 0 or more. Assignable."""
        return self._temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        self._temperature = model.validate_temperature(value)

    @property
    def mu(self) -> float:
        """The chemical potential μ. Assignable."""
        return self._mu

    @mu.setter
    def mu(self, value: float) -> None:
        self._mu = model.validate_mu(value)

    @property
    def coupling(self) -> float:
        """The bond energy J₀, 0 or more. Assignable."""
        return self._coupling

    @coupling.setter
    def coupling(self, value: float) -> None:
        self._coupling = model.validate_coupling(value)

    @property
    def dynamics(self) -> str:
        """The update rule, one of `DYNAMICS_BY_GEOMETRY[geometry]`. Assignable."""
        return self._dynamics

    @dynamics.setter
    def dynamics(self, value: str) -> None:
        if self._validate_dynamics(value) != self._dynamics:
            self._dynamics = value
            self._sampler = self._create_sampler(self._sampler.get_cells())

    @property
    def occupancy(self) -> Cells:
        """A read-only (size, size) snapshot of 0 and 1. To change it, assign an edited copy."""
        cells = self._sampler.get_cells()
        cells.flags.writeable = False
        return cells

    @occupancy.setter
    def occupancy(self, value: ArrayLike) -> None:
        cells = checks.validate_floats("occupancy", value)
        if cells.shape != (self.size, self.size) or ((cells != 0) & (cells != 1)).any():
            raise UserInputError(f"occupancy must be a {self.size} × {self.size} array of 0 and 1")
        self._sampler.set_cells(cells.astype(np.int8))

    @property
    def density(self) -> float:
        """The number of particles per site, N/V."""
        return self._sampler.get_totals()[0] / self.size**2

    @property
    def energy(self) -> float:
        """The energy per site, H/V."""
        return float(self._compute_energy(*self._sampler.get_totals()))

    def packed(self) -> NDArray[np.uint8]:
        """Return `np.packbits(occupancy)` without building the unpacked array.

        Returns
        -------
        ndarray of uint8, shape (⌈V/8⌉,)
            One bit per site in row-major order, most significant bit first.
        """
        return self._sampler.pack_cells()

    def sweep(self, n: int = 1) -> None:
        """Run `n` sweeps. A sweep is V attempts, or one update of every cluster.

        Parameters
        ----------
        n : int
            Number of sweeps, 0 or more.
        """
        for batch_size in self._split_into_batches(n):
            self._run_batch(batch_size, should_record=False)

    def trace(self, n: int) -> LatticeTrace:
        """Run `n` sweeps and measure after each.

        Parameters
        ----------
        n : int
            Number of sweeps, 0 or more.

        Returns
        -------
        LatticeTrace
            The density and energy after each sweep.
        """
        batch_totals = [
            self._run_batch(batch_size, should_record=True)
            for batch_size in self._split_into_batches(n)
        ]
        particles, bonds = np.concatenate([np.empty((0, 2), np.int64), *batch_totals]).T
        return LatticeTrace(particles / self.size**2, self._compute_energy(particles, bonds))

    def attempt(self) -> MetropolisAttempt:
        """Make one random-site Metropolis attempt, regardless of `dynamics`.

        Returns
        -------
        MetropolisAttempt
            The proposed flip and its outcome.
        """
        cells = self._sampler.get_cells()
        row, column = map(int, self._rng.integers(self.size, size=2))
        neighbours = model.get_neighbours(row, column, self.size, self.geometry)
        n = int(cells[row, column])
        if neighbours:
            occupied_count = sum(int(cells[site]) for site in neighbours)
            binding_energy = self.coupling * occupied_count
        else:
            occupied_count = self._sampler.get_totals()[0] - n
            pair_energy = model.compute_attraction(self.coupling, self.geometry) / cells.size
            binding_energy = pair_energy * (2 * occupied_count + 1)
        delta_n = 1 - 2 * n
        cost = -delta_n * model.compute_insertion_gain(self.mu, binding_energy)
        probability, draw = (
            float(model.compute_acceptance(cost, self.temperature)),
            self._rng.random(),
        )
        if is_accepted := draw < probability:
            cells[row, column] = 1 - n
            self._sampler.set_cells(cells)
        delta_e = 0.0 - delta_n * binding_energy
        return MetropolisAttempt(
            (row, column),
            neighbours,
            occupied_count,
            delta_n,
            delta_e,
            probability,
            draw,
            is_accepted,
        )

    def paint(
        self,
        row: float,
        column: float,
        radius: float,
        value: int = 1,
        to: tuple[float, float] | None = None,
    ) -> None:
        """Fill or empty a disc, or the area that it covers along a line segment.

        Site centres have integer coordinates, and the stroke wraps around the edges.

        Parameters
        ----------
        row, column : float
            Centre of the disc.
        radius : float
            Radius in lattice spacings, 0 or more.
        value : {0, 1}
            1 fills the sites and 0 empties them.
        to : tuple of float, optional
            The (row, column) at which the segment ends.
        """
        limit = 4 * model.MAX_SIZE
        start, end = (
            (
                checks.validate_number("row", r, -limit, limit),
                checks.validate_number("column", c, -limit, limit),
            )
            for r, c in ((row, column), (row, column) if to is None else to)
        )
        radius, value = (
            checks.validate_number("radius", radius, 0, limit),
            checks.validate_integer("value", value, 0, 1),
        )
        cells = self._sampler.get_cells()
        shapes.paint_stroke(cells, start, end, radius, value, self.geometry)
        self._sampler.set_cells(cells)

    def _validate_dynamics(self, dynamics: str) -> str:
        checks.validate_choice("dynamics", dynamics, DYNAMICS)
        name = f"dynamics on the {self.geometry} lattice"
        checks.validate_choice(name, dynamics, DYNAMICS_BY_GEOMETRY[self.geometry])
        if dynamics == "checkerboard" and self.size % 2:
            raise UserInputError(f"size must be even for checkerboard dynamics, not {self.size}")
        return dynamics

    def _create_sampler(self, cells: Cells) -> CheckerboardSampler | SitewiseSampler:
        seed = self._seed_sequence.spawn(1)[0]
        if self.dynamics == "checkerboard":
            return CheckerboardSampler(cells, seed, self._thread_count)
        return SitewiseSampler(cells, seed, self.geometry, self.dynamics)

    def _split_into_batches(self, n: int) -> list[int]:
        """Split `n` sweeps into batches, so that Python can handle Ctrl-C between kernel calls."""
        max_sweeps = min(self._sampler.max_batch_attempts // self.size**2, 2**16)
        batch_count, remainder = divmod(checks.validate_integer("n", n, 0), max_sweeps)
        return [max_sweeps] * batch_count + [remainder] * (remainder > 0)

    def _run_batch(self, sweeps: int, should_record: bool) -> Counts:
        with defer_interrupt():  # keeps `sweeps` and the totals consistent with the cells
            totals = self._sampler.run_sweeps(
                sweeps, self.temperature, self.mu, self.coupling, should_record
            )
            self.sweeps += sweeps
        return totals

    def _compute_energy(self, particles: ArrayLike, bonds: ArrayLike) -> Floats:
        return model.compute_energy_per_site(
            particles, bonds, self.size**2, self.coupling, self.geometry
        )
