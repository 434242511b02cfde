"""Every microstate of a small Hopfield network, with its Boltzmann probability.

E(s) = −Σ_{i<j} wᵢⱼsᵢsⱼ − Σ hᵢsᵢ,    P(s) = exp(−E/T)/Z
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights
from ..lattice.model import MAX_ENERGY, validate_temperature

MAX_NEURONS = 16
_TIE_TOLERANCE = 1e-12  # relative to the largest |E|


@dataclass(frozen=True)
class Microstates:
    """The 2ⁿ states of n neurons. State k has the bits of k, with neuron 1 as the highest.

    Attributes
    ----------
    spins : ndarray of int, shape (2ⁿ, n)
        The states, as ±1.
    energy, probability : ndarray, shape (2ⁿ,)
        E and exp(−E/T)/Z of each state.
    is_stable : ndarray of bool, shape (2ⁿ,)
        Whether every single flip raises the energy.
    is_ground_state : ndarray of bool, shape (2ⁿ,)
        Whether the state has the lowest energy, within rounding.
    """

    spins: NDArray[np.intp]
    energy: Floats
    probability: Floats
    is_stable: NDArray[np.bool_]
    is_ground_state: NDArray[np.bool_]

    def to_dataframe(self) -> Any:
        """Return a row for each state.

        Returns
        -------
        pandas.DataFrame
            Columns s1…sn, energy, probability, is_stable and is_ground_state.
        """
        columns = dict(vars(self))
        spins = {f"s{number}": s for number, s in enumerate(columns.pop("spins").T, 1)}
        return create_dataframe(**spins, **columns)


def enumerate_microstates(weights: ArrayLike, biases: ArrayLike, temperature: float) -> Microstates:
    """Compute the energy E = −Σ_{i<j} wᵢⱼsᵢsⱼ − Σ hᵢsᵢ and probability of every state.

    Parameters
    ----------
    weights : array_like, shape (n, n)
        Weights wᵢⱼ: a symmetric matrix with a zero diagonal.
    biases : array_like, shape (n,)
        Biases hᵢ of at most 16 neurons.
    temperature : float
        Temperature T, 0 or more. At 0 the ground states share the probability equally.

    Returns
    -------
    Microstates
        The states, with their energies and probabilities.

    Examples
    --------
    >>> from gibbslab.core import enumerate_microstates
    >>> enumerate_microstates([[0, 1], [1, 0]], [0, 0], temperature=1).probability.round(2).tolist()
    [0.44, 0.06, 0.06, 0.44]
    """
    w, h = (
        checks.validate_floats("weights", weights, 2),
        checks.validate_floats("biases", biases, 1),
    )
    temperature, n = validate_temperature(temperature), len(h)
    if n > MAX_NEURONS:
        raise UserInputError(f"biases must have at most {MAX_NEURONS} entries, not {n}")
    if max(np.abs(w).max(), np.abs(h).max()) > MAX_ENERGY:
        raise UserInputError(f"weights and biases must have magnitudes of at most {MAX_ENERGY:g}")
    if w.shape != (n, n) or w.diagonal().any() or np.abs(w - w.T).max() > 1e-9 * np.abs(w).max():
        raise UserInputError(f"weights must be a symmetric {n} × {n} matrix with a zero diagonal")
    indices, bit_masks = np.arange(2**n)[:, None], 1 << np.arange(n)[::-1]
    spins = np.where(indices & bit_masks, 1, -1)
    energy = 0.0 - (spins @ w * spins).sum(axis=1) / 2 - spins @ h
    tolerance, excess = _TIE_TOLERANCE * np.abs(energy).max(), energy - energy.min()
    is_ground_state = excess <= tolerance
    beta = 1 / temperature if temperature else math.inf
    probability = gibbs_weights(np.where(is_ground_state, 0.0, -excess), beta)
    is_stable = (energy[indices ^ bit_masks] - energy[:, None] > tolerance).all(axis=1)
    return Microstates(spins, energy, probability, is_stable, is_ground_state)
