"""The lattice gas as a Hopfield network with one ±1 neuron per site.

Substitute n = (1 + s)/2 into H − μN = −J₀ Σ⟨ij⟩ nᵢnⱼ − μ Σ nᵢ. On the square torus it becomes

    −½ Σ wᵢⱼ sᵢsⱼ − b Σ sᵢ + C,    wᵢⱼ = J₀/4 for neighbours,  b = (μ + 2J₀)/2,  C = −V(μ + J₀)/2

The weights come from the geometry, not from Hebb's rule, and the bias vanishes at μ_c, not at 0.
"""

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.display import format_repr
from ..checks import Floats
from ..errors import UserInputError
from ..lattice import coexistence_mu
from ..lattice.model import get_neighbours, validate_coupling, validate_mu

MAX_SIZE = 64  # the weights are a dense size² × size² matrix


class GasNetwork:
    """A Hopfield network with the energies of a lattice gas on a square torus.

    Parameters
    ----------
    size : int
        Side of the lattice in sites, from 3 to 64.
    mu : float
        Chemical potential μ.
    coupling : float, default 1.0
        Nearest-neighbour attraction J₀, at least 0.

    Attributes
    ----------
    size : int
        Side of the lattice. There are V = size² neurons.
    weights : ndarray, shape (V, V)
        J₀/4 between neighbours, and otherwise 0.
    bias : float
        b = (μ + 2J₀)/2.
    constant : float
        C = −V(μ + J₀)/2, the difference between H − μN and the network's energy.

    Examples
    --------
    >>> from gibbslab.core import GasNetwork
    >>> network = GasNetwork(3, mu=-1.5)
    >>> network.energy([[1, 1, 0], [0, 0, 0], [0, 0, 0]]) + network.constant
    2.0
    """

    def __init__(self, size: int, mu: float, coupling: float = 1.0) -> None:
        self.size = size = checks.validate_integer("size", size, 3, MAX_SIZE)
        mu, coupling = validate_mu(mu), validate_coupling(coupling)
        self.weights = np.zeros((size**2, size**2))
        for i in range(size**2):
            for row, column in get_neighbours(i // size, i % size, size, "square"):
                self.weights[i, row * size + column] = coupling / 4
        self.bias = (mu - coexistence_mu(coupling)) / 2
        self.constant = -(size**2) * (mu + coupling) / 2

    def __repr__(self) -> str:
        return format_repr(self, size=self.size, bias=self.bias, constant=self.constant)

    def to_spins(self, occupancy: ArrayLike) -> Floats:
        """Convert occupancies n to spins s = 2n − 1.

        Parameters
        ----------
        occupancy : array_like, shape (size, size)
            Occupancies, each 0 or 1.

        Returns
        -------
        ndarray, shape (size²,)
            Spins in row-major order.
        """
        cells = checks.validate_floats("occupancy", occupancy)
        if cells.shape != (self.size, self.size) or not np.isin(cells, (0, 1)).all():
            raise UserInputError(f"occupancy must be a {self.size} × {self.size} array of 0 and 1")
        return 2 * cells.ravel() - 1

    def compute_fields(self, occupancy: ArrayLike) -> Floats:
        """Compute the local field hᵢ = Σⱼ wᵢⱼsⱼ + b of each neuron.

        Parameters
        ----------
        occupancy : array_like, shape (size, size)
            Occupancies, each 0 or 1.

        Returns
        -------
        ndarray, shape (size²,)
            Fields in row-major order. Flipping neuron i changes the energy by 2sᵢhᵢ.
        """
        return self.weights @ self.to_spins(occupancy) + self.bias

    def energy(self, occupancy: ArrayLike) -> float:
        """Compute the network's energy E = −½ Σ wᵢⱼsᵢsⱼ − b Σ sᵢ.

        Parameters
        ----------
        occupancy : array_like, shape (size, size)
            Occupancies, each 0 or 1.

        Returns
        -------
        float
            Energy. Adding `constant` gives the gas's H − μN.
        """
        s = self.to_spins(occupancy)
        return float(-s @ self.weights @ s / 2 - self.bias * s.sum())
