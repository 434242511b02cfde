"""The Ising model, H = −J Σ s_i s_j − h Σ s_i. Run: gibbslab serve --plugin ising.py"""

import numpy as np
import param
from numpy.typing import NDArray

import gibbslab

type Spins = NDArray[np.int8]


def sum_neighbours(spins: Spins) -> Spins:
    return np.sum([np.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1)], 0, np.int8)


class Ising(gibbslab.Simulation):
    """When do spins line up, or alternate?

    At zero field they order below T = 2.269 |J|: parallel for J > 0, alternating for J < 0.
    """

    temperature = param.Number(2.27, bounds=(0.1, 5))
    coupling = param.Number(1.0, bounds=(-2, 2), label="Coupling J")
    rule = param.Selector(objects=["metropolis", "heat-bath"], label="Update rule")
    field = param.Number(0.0, bounds=(-1, 1), label="Field h")
    size = param.Selector(default=128, objects=[4, 8, 16, 32, 64, 128, 256], constant=True)
    equation = r"H = -J\sum_{\langle ij\rangle} s_i s_j - h\sum_i s_i"

    def create_state(self, rng: np.random.Generator) -> Spins:
        self.parity = np.indices((self.size, self.size)).sum(axis=0) % 2
        return rng.choice(np.array([-1, 1], np.int8), (self.size, self.size))

    def update_state(self, state: Spins, rng: np.random.Generator) -> Spins:
        for parity in (0, 1):  # sites of one parity are not neighbours, so they update together
            cost = 2 * state * (self.coupling * sum_neighbours(state) + self.field)
            if self.rule == "metropolis":  # with certain flips, stripes would never melt
                chance = 0.95 * np.exp(-np.maximum(cost, 0) / self.temperature)
            else:  # a softmax over the two states of the site
                chance = (1 - np.tanh(cost / (2 * self.temperature))) / 2
            state[(self.parity == parity) & (rng.random(state.shape) < chance)] *= -1
        return state

    def measure_observables(self, state: Spins) -> dict[str, float]:
        bonds = (state * sum_neighbours(state)).mean() / 2
        return {
            "energy": -self.coupling * bonds - self.field * state.mean(),
            "magnetisation": abs(state.mean()),
            "staggered": abs((state * (1 - 2 * self.parity)).mean()),
        }
