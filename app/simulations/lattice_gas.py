"""The adapter through which `gibbslab.show` displays a user's own `LatticeGas`."""

import copy
from typing import Any

import numpy as np
import param
from numpy.typing import NDArray

from gibbslab.core import LatticeGas
from gibbslab.core.lattice.shapes import render_pixels

from .base import Simulation

_TRIANGULAR_WIDTH = 512  # pixels


class Gas(Simulation):
    """Your lattice gas, from the state that it was in."""

    temperature = param.Number(1.0, bounds=(0, None), softbounds=(0, 2))
    mu = param.Number(-2.0, softbounds=(-4, 0), label="Chemical potential")
    coupling = param.Number(1.0, bounds=(0, None), softbounds=(0, 2), label="Attraction")
    initial_gas = param.Parameter()

    def create_state(self, rng: np.random.Generator) -> LatticeGas:
        gas: LatticeGas = self.initial_gas
        settings = gas.size, gas.temperature, gas.mu, gas.coupling, gas.dynamics
        state = LatticeGas(*settings, int(rng.integers(2**32)), geometry=gas.geometry, threads=1)
        state.occupancy = gas.occupancy
        return state

    def update_state(self, state: LatticeGas, rng: np.random.Generator) -> LatticeGas:
        state.temperature, state.mu, state.coupling = self.temperature, self.mu, self.coupling
        state.sweep()
        return state

    def measure_observables(self, state: LatticeGas) -> dict[str, float]:
        return {"density": state.density, "energy": state.energy}

    def render_frame(self, state: LatticeGas) -> NDArray[Any]:
        return _render_sites(state.occupancy, state.geometry)

    def paint_state(self, state: LatticeGas, mask: NDArray[np.bool_], value: Any) -> LatticeGas:
        cells = state.occupancy.copy()
        indices = _render_sites(np.arange(cells.size).reshape(cells.shape), state.geometry)
        cells.flat[indices[mask]] = value
        state.occupancy = cells
        return state


def _render_sites(cells: NDArray[Any], geometry: str) -> NDArray[Any]:
    return render_pixels(cells, geometry, _TRIANGULAR_WIDTH) if geometry == "triangular" else cells


def wrap_lattice_gas(gas: LatticeGas) -> Gas:
    settings = {"temperature": gas.temperature, "mu": gas.mu, "coupling": gas.coupling}
    return Gas(initial_gas=copy.deepcopy(gas), **settings)
