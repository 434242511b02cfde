"""The pair correlation function of one lattice snapshot.

Reference implementation: `reference.lattice.pair_correlation`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from .model import validate_geometry


@dataclass(frozen=True)
class PairCorrelation:
    """The connected pair correlation along the lattice axes.

    Attributes
    ----------
    distance : ndarray, shape (L // 2 + 1,)
        Distances 0, 1, …, L // 2, in lattice spacings.
    connected : ndarray, shape (L // 2 + 1,)
        ⟨(n_i − ρ)(n_j − ρ)⟩ for sites `distance` apart.
    density : float
        The mean ρ that was subtracted.
    """

    distance: Floats
    connected: Floats
    density: float

    @property
    def normalised(self) -> Floats:
        """`connected` scaled to 1 at distance 0, or all 0 if there are no fluctuations."""
        return self.connected / (self.connected[0] or 1.0)

    @property
    def length(self) -> float:
        """The distance at which `normalised` first falls to 1/e, or NaN if there is none."""
        c = self.normalised
        k = int(np.argmax(c < 1 / np.e))
        return k - (1 / np.e - c[k]) / (c[k - 1] - c[k]) if k else np.nan

    def to_dataframe(self) -> Any:
        """Return a row for each distance.

        Returns
        -------
        pandas.DataFrame
            Columns distance, connected and normalised.
        """
        return create_dataframe(
            distance=self.distance, connected=self.connected, normalised=self.normalised
        )


def pair_correlation(
    occupancy: ArrayLike, geometry: str = "square", *, density: float | None = None, stride: int = 1
) -> PairCorrelation:
    """Compute the pair correlation of one snapshot, with periodic boundaries.

    Parameters
    ----------
    occupancy : array_like, shape (L, L)
        Occupation numbers, 0 or 1.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry. The triangular lattice uses only rows, and the others rows and columns.
    density : float, optional
        The mean ρ to subtract, from 0 to 1. The default is the mean of `occupancy`.
    stride : int
        Use only every `stride`th row and column; 1 or more.

    Returns
    -------
    PairCorrelation
        The correlation at distances up to L/2.
    """
    cells = np.asarray(occupancy)
    is_square = cells.ndim == 2 and cells.shape[0] == cells.shape[1] > 0
    if not (is_square and ((cells == 0) | (cells == 1)).all()):
        raise UserInputError("occupancy must be a square array of 0 and 1")
    size, sample_density = len(cells), np.count_nonzero(cells) / cells.size
    density = (
        sample_density if density is None else checks.validate_number("density", density, 0, 1)
    )
    lines = cells[:: checks.validate_integer("stride", stride, 1)]
    if validate_geometry(geometry) != "triangular":  # triangular columns are not straight lines
        lines = np.vstack([lines, cells.T[::stride]])
    power = np.abs(np.fft.rfft(lines - density)) ** 2
    connected = np.fft.irfft(power.mean(axis=0), size)[: size // 2 + 1] / size
    return PairCorrelation(np.arange(size // 2 + 1.0), connected, density)
