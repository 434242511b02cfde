"""The random energy model, by sampling every score."""

import numpy as np
from numpy.typing import NDArray

from .gibbs import softmax


def random_softmax(
    keys: int, beta: float, spread: float, draws: int, random: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Sample S = −Σ p ln p and Σ p² for the softmax p of independent Gaussian scores.

    Parameters
    ----------
    keys : int
        Number of scores per row.
    beta, spread : float
        Inverse temperature, and standard deviation of the scores.
    draws : int
        Number of rows.
    random : numpy.random.Generator

    Returns
    -------
    entropies, collisions : ndarray, shape (draws,)
    """
    entropies, collisions = np.zeros(draws), np.zeros(draws)
    for draw in range(draws):
        p = softmax(random.normal(0, spread, keys), beta)
        entropies[draw], collisions[draw] = -np.sum(p * np.log(p)), np.sum(p**2)
    return entropies, collisions
