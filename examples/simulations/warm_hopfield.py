"""A Hopfield network at a temperature. Run: gibbslab serve --plugin warm_hopfield.py"""

import numpy as np
import param
from numpy.typing import NDArray

import gibbslab

type Spins = NDArray[np.int64]


class WarmHopfield(gibbslab.Simulation):
    """How much heat does a memory survive?

    The network starts in its first memory, a disc. The other memories are random. Overlap 1 is
    perfect recall, and 0 is none.
    """

    temperature = param.Number(0.4, bounds=(0.01, 1.5))
    alpha = param.Number(0.03, bounds=(0, 0.2), constant=True, label="Memories per neuron α")
    side = param.Integer(32, bounds=(8, 64), constant=True, label="Neurons along a side")
    value_range = (-1, 1)

    def create_state(self, rng: np.random.Generator) -> Spins:
        neuron_count = self.side**2
        memory_count = max(1, round(self.alpha * neuron_count))
        self.memories = rng.choice([-1.0, 1.0], (neuron_count, memory_count))
        y, x = np.indices((self.side, self.side)) - (self.side - 1) / 2
        disc = np.where(np.hypot(x, y) < 0.4 * self.side, 1, -1)
        self.memories[:, 0] = disc.ravel()
        return disc

    def update_state(self, state: Spins, rng: np.random.Generator) -> Spins:
        """Update each neuron once by the heat-bath rule, with J_ij = Σ ξ_i ξ_j / N and J_ii = 0."""
        spins, (neuron_count, memory_count) = state.ravel(), self.memories.shape
        overlaps = spins @ self.memories
        noise = rng.logistic(0, self.temperature / 2, neuron_count)  # P(+1) = 1 / (1 + e^(−2h/T))
        for i in rng.permutation(neuron_count):
            field = (self.memories[i] @ overlaps - memory_count * spins[i]) / neuron_count
            if (field > noise[i]) != (spins[i] > 0):
                spins[i] *= -1
                overlaps += 2 * spins[i] * self.memories[i]
        return spins.reshape(state.shape)

    def measure_observables(self, state: Spins) -> dict[str, float]:
        overlaps = state.ravel() @ self.memories / state.size
        energy = (len(overlaps) / state.size - overlaps @ overlaps) / 2
        return {"overlap": abs(overlaps[0]), "energy": energy}


if __name__ == "__main__":
    grid = {"alpha": [0.01, 0.04, 0.07, 0.1, 0.13, 0.16], "temperature": [0.1, 0.3, 0.5, 0.7, 0.9]}
    scan = gibbslab.scan_parameters(WarmHopfield(), step_count=400, **grid)
    figure = gibbslab.show("tab=hopfield&view=capacity&panes=phases", points=scan)
    figure.save("phases.png")
