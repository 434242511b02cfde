"""The Linear view's key–value pairs: a random key for each letter's image."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from gibbslab import core
from gibbslab.core.checks import Floats

from ...datasets import pictures
from ...view_api import Choice, Integer, Number, create_beta_parameter
from .state import ConnectionsState

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
REFERENCE_BETA = 8.0
_IMAGE_SIZE = 48


class LinearState(ConnectionsState):
    pairs = Integer(16, "Pairs stored", 1, len(LETTERS), symbol="M", colour="state")
    stretch = Number(
        1.0,
        "Stretch queries and keys",
        0.01,
        100,
        log=True,
        slider=(0.25, 4),
        symbol="s",
        colour="state",
        marks=lambda state, context: {"even": 1},
    )
    softmax_beta = create_beta_parameter(REFERENCE_BETA, slider=(0.5, 100))
    letter = Choice(
        "A",
        "Letter asked for",
        {letter: letter for letter in LETTERS},
        get_options=lambda state, context: {letter: letter for letter in LETTERS[: state.pairs]},
    )
    dimensions = Integer(16, "Numbers in a key", 4, 64, symbol="d")
    noise = Number(0.0, "Noise in the queries", 0, 1, step=0.05)


@dataclass(frozen=True, eq=False)
class Addresses:
    """A key and a query for each of the 26 letters, before the projection."""

    keys: Floats
    queries: Floats
    projection: Floats  # diagonal of the projection that queries and keys share

    def compute_weights(self, count: int, rule: str, beta: float) -> Floats:
        """Return (count, count) weights, where row i weights the stored letters for query i."""
        keys, queries = (rows[:count] * self.projection for rows in (self.keys, self.queries))
        return core.recall_weights(keys, queries, rule, beta)


@lru_cache(16)
def get_addresses(dimensions: int, stretch: float, noise: float, seed: int) -> Addresses:
    keys, queries = core.two_part_keys(len(LETTERS), dimensions, noise, seed)
    return Addresses(keys, queries, core.stretch_halves(dimensions, stretch))


@cache
def _load_letters() -> tuple[Floats, Floats]:
    """Return the values (each letter's intensities minus the mean image) and the mean image."""
    grey = pictures.load_builtin_pictures("letters", _IMAGE_SIZE, len(LETTERS)).to_vectors()
    intensity = np.abs(grey - grey[0, 0])
    return intensity - intensity.mean(axis=0), intensity.mean(axis=0)


@cache
def _compute_reduced_values() -> Floats:
    """Reduce the values to 26 dimensions, preserving norms and distances, to speed up errors."""
    return np.linalg.qr(_load_letters()[0].T).R.T


def render_outputs(weights: Floats) -> NDArray[np.uint8]:
    """Render one image per row of `weights`, bottom row first, mapping [−1, 1] to [0, 255]."""
    values, mean = _load_letters()
    intensity = (weights @ values[: weights.shape[1]] + mean).clip(-1, 1)
    return (
        np.rint(127.5 * (intensity + 1))
        .astype(np.uint8)
        .reshape(-1, _IMAGE_SIZE, _IMAGE_SIZE)[:, ::-1]
    )


@lru_cache(32)
def compute_errors(addresses: Addresses, rule: str, beta: float) -> Floats:
    """Compute the recall error for 1 to 26 stored letters."""
    keys, queries = addresses.keys * addresses.projection, addresses.queries * addresses.projection
    return core.recall_errors(keys, _compute_reduced_values(), rule, beta, queries)
