"""The Potts model, H = −Σ δ(s_i, s_j). Run: gibbslab serve --plugin potts.py"""

import numpy as np
import param
from numpy.typing import NDArray

import gibbslab

type Grid = NDArray[np.integer]


def count_matches(grid: Grid, colours: Grid) -> Grid:
    """Count each site's neighbours in `grid` that have the site's value in `colours`."""
    return np.sum(
        [np.roll(grid, shift, axis) == colours for shift in (1, -1) for axis in (0, 1)], 0
    )


class Potts(gibbslab.Simulation):
    """When does one colour take over?

    Equal neighbours attract. One of the q colours wins below T = 1/ln(1 + √q), or 0.995 for q = 3.
    """

    temperature = param.Number(1.0, bounds=(0.1, 3))
    q = param.Integer(3, bounds=(2, 8), constant=True, label="Colours q")
    size = param.Selector(default=128, objects=[4, 8, 16, 32, 64, 128, 256], constant=True)
    equation = r"H = -\sum_{\langle ij\rangle} \delta(s_i, s_j)"

    def create_state(self, rng: np.random.Generator) -> Grid:
        return rng.integers(self.q, size=(self.size, self.size), dtype=np.int8)

    def update_state(self, state: Grid, rng: np.random.Generator) -> Grid:
        parities = np.indices(state.shape).sum(axis=0) % 2
        for parity in (0, 1):  # sites of one parity are not neighbours, so they update together
            proposal = rng.integers(self.q, size=state.shape, dtype=np.int8)
            gain = count_matches(state, proposal) - count_matches(state, state)
            is_accepted = rng.random(state.shape) < np.exp(gain / self.temperature)
            state = np.where(is_accepted & (parities == parity), proposal, state)
        return state

    def measure_observables(self, state: Grid) -> dict[str, float]:
        largest_share = np.bincount(state.ravel()).max() / state.size
        return {
            "energy": -count_matches(state, state).mean() / 2,
            "order": (self.q * largest_share - 1) / (self.q - 1),
        }
