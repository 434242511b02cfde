"""One lattice running one experiment, independent of clocks, threads and sockets."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbslab.core import GEOMETRIES
from gibbslab.core._runtime.threads import get_cpu_time
from gibbslab.core.lattice.model import get_row_layout

from .experiments import create_experiment
from .frames import Header, Snapshot, encode_frame
from .settings import Setup

Point = tuple[float, float]
NEIGHBOURHOOD_RADIUS = 2.9  # around a slow-motion attempt, in lattice spacings


class LatticeRunner:
    error = ""
    get_time = staticmethod(get_cpu_time)

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._experiment = create_experiment(setup)
        self.run_number = 0
        self.restart_run()

    def restart_run(self) -> None:
        self.gas = self._experiment.create_gas()
        self.run_number = (self.run_number + 1) % 2**16

    @property
    def identity(self) -> dict[str, object]:
        return self._experiment.identity

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        """Continue from `snapshot` if its size and geometry match.

        The seed is offset by the sweep count, so that the random sequence does not repeat.
        """
        if (len(snapshot.occupancy), snapshot.geometry) == (self.setup.size, self.setup.geometry):
            reseeded_setup = self.setup.replace(seed=(self.setup.seed + snapshot.sweep) % 2**32)
            gas = self.gas = create_experiment(reseeded_setup).create_gas()
            gas.occupancy, gas.sweeps = snapshot.occupancy, snapshot.sweep
            gas.mu = self._experiment.protocol.mu_at(snapshot.sweep)[0]

    def apply_setup(self, setup: Setup) -> None:
        if setup is self.setup:
            return
        previous_identity = self._experiment.identity
        self.setup, self._experiment = setup, create_experiment(setup)
        if self._experiment.identity != previous_identity:
            self.restart_run()
        gas = self.gas
        gas.temperature, gas.coupling = setup.temperature, setup.coupling
        gas.mu, gas.dynamics = self._experiment.protocol.mu_at(gas.sweeps)[0], setup.dynamics

    def run_sweeps(self, sweeps: int) -> None:
        self._experiment.protocol.sweep(self.gas, self.gas.sweeps, sweeps)

    def paint_stroke(self, start: Point, end: Point, filled: bool) -> None:
        # Every point is within 0.71 of a site, so even the smallest brush covers one.
        self.gas.paint(*start, max(self.setup.brush, 0.71), int(filled), to=end)

    def set_occupancy(self, occupancy: NDArray[np.uint8]) -> None:
        if len(occupancy) == self.gas.size:
            self.gas.occupancy = occupancy

    def attempt_flip(self) -> dict[str, Any]:
        """Make one Metropolis attempt, and describe it and the neighbourhood before it."""
        previous_cells = self.gas.occupancy
        attempt = self.gas.attempt()
        return {
            "site": attempt.site,
            "around": self._describe_neighbourhood(
                previous_cells, attempt.site, bool(attempt.neighbours)
            ),
            "neighbours": attempt.occupied_neighbours,
            "delta_n": attempt.delta_n,
            "delta_e": attempt.delta_e,
            "cost": attempt.delta_e - self.gas.mu * attempt.delta_n,
            "probability": attempt.probability,
            "draw": attempt.draw,
            "accepted": bool(attempt.accepted),
        }

    def encode_frame(self) -> bytes:
        gas = self.gas
        lattice_fields = gas.size, gas.size, GEOMETRIES.index(gas.geometry), self.run_number
        measurements = gas.sweeps, gas.density, gas.energy, gas.temperature, gas.mu
        return encode_frame(Header(*lattice_fields, *measurements), gas.packed())

    def _describe_neighbourhood(
        self, cells: NDArray[Any], site: tuple[int, int], is_short_range: bool
    ) -> list[list[Any]]:
        """Return [x, y, occupied, bonded to `site`] per nearby site, in lattice spacings."""
        row, column = site
        pitch, row_offset = get_row_layout(self.gas.geometry)
        sites = []
        for i, j in np.ndindex(7, 7):
            r, c = row + i - 3, column + j - 3
            x, y = c - column + row_offset * (r % 2 - row % 2), (r - row) * pitch
            if 0 < (distance := math.hypot(x, y)) < NEIGHBOURHOOD_RADIUS:
                n = int(cells[r % len(cells), c % len(cells)])
                sites.append([x, round(y, 3), n, distance < 1.01 or not is_short_range])
        return sites
