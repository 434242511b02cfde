"""Tokens on a sphere under attention. Run: gibbslab serve --plugin sphere_tokens.py"""

import numpy as np
import param
from numpy.typing import NDArray

import gibbslab
from gibbslab.core import gibbs_weights

type Tokens = NDArray[np.float64]


def normalise_rows(vectors: Tokens) -> Tokens:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class SphereTokens(gibbslab.Simulation):
    """Why do tokens gather into clusters?

    Each token moves along a sphere towards what it attends to; far ones are paler. This is a model
    of a transformer, with Q = K = V = 1 and no feed-forward layer.
    """

    beta = param.Number(9.0, bounds=(0, 30), label="Inverse temperature β")
    step_size = param.Number(0.03, bounds=(0.01, 0.5))
    token_count = param.Integer(300, bounds=(2, 1000), constant=True, label="Tokens")
    value_range = (-1, 1)

    def create_state(self, rng: np.random.Generator) -> Tokens:
        return normalise_rows(rng.normal(size=(self.token_count, 3)))

    def update_state(self, state: Tokens, rng: np.random.Generator) -> Tokens:
        pull = gibbs_weights(state @ state.T, self.beta) @ state
        tangent = pull - (pull * state).sum(axis=1, keepdims=True) * state
        return normalise_rows(state + self.step_size * tangent)

    def measure_observables(self, state: Tokens) -> dict[str, float]:
        """`closeness` is Σ exp(β x_i·x_j) over its maximum. At a fixed β it never falls."""
        cosines = state @ state.T
        return {
            "closeness": np.exp(self.beta * (cosines - 1)).mean(),
            "clusters": (1 / (cosines > 0.99).sum(axis=1)).sum(),  # a cluster's tokens add up to 1
        }
