"""The lattice gas, H = −J₀ Σ n_i n_j, weighted by exp(−(H − μN)/T), and its three geometries.

Sites are (row, column) on a torus. On the triangular lattice, odd rows are offset half a site to
the right. All-to-all spreads the square lattice's attraction over all V sites: H = −2J₀N²/V.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError

Cells = NDArray[np.int8]
Counts = NDArray[np.int64]
WordArray = NDArray[np.uint64]
UInt = Any  # a uint64 inside a kernel

COORDINATION = {"square": 4, "triangular": 6, "all-to-all": 4}
GEOMETRIES = tuple(COORDINATION)
"""The allowed values of `geometry`: "square", "triangular" and "all-to-all"."""

_EXACT_TC = {
    "square": 1 / (2 * math.log(1 + math.sqrt(2))),
    "triangular": 1 / math.log(3),
    "all-to-all": 1.0,
}
THRESHOLD_BITS = 32
MAX_SIZE = 4096
MAX_ENERGY = 1e100  # bound on J₀ and |μ| that keeps sums over a lattice finite


def validate_temperature(temperature: float) -> float:
    return checks.validate_number("temperature", temperature, 0)


def validate_mu(mu: float) -> float:
    return checks.validate_number("mu", mu, -MAX_ENERGY, MAX_ENERGY)


def validate_coupling(coupling: float) -> float:
    return checks.validate_number("coupling", coupling, 0, MAX_ENERGY)


def validate_geometry(geometry: str) -> str:
    return checks.validate_choice("geometry", geometry, GEOMETRIES)


def validate_size(size: int, geometry: str) -> int:
    size = checks.validate_integer("size", size, 4, MAX_SIZE)
    if validate_geometry(geometry) == "triangular" and size % 2:
        raise UserInputError(f"size must be even on the triangular lattice, not {size}")
    return size


def compute_attraction(coupling: float, geometry: str) -> float:
    """Return J = zJ₀/2, the negative of the energy per site of the full lattice."""
    return COORDINATION[validate_geometry(geometry)] * validate_coupling(coupling) / 2


def coexistence_mu(coupling: float = 1.0, geometry: str = "square") -> float:
    """Return μ_c = −zJ₀/2, the chemical potential of particle–hole symmetry.

    Parameters
    ----------
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry. The coordination number z is 6 for triangular and otherwise 4.

    Returns
    -------
    float
        μ_c. It is exact, and mean-field theory gives the same value.
    """
    return 0.0 - compute_attraction(coupling, geometry)


def critical_temperature(coupling: float = 1.0, geometry: str = "square") -> float:
    """Return the exact critical temperature of the infinite lattice.

    Parameters
    ----------
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.

    Returns
    -------
    float
        T_c, in the units of `coupling`.

    Examples
    --------
    >>> from gibbslab.core import critical_temperature
    >>> round(critical_temperature(), 4)
    0.5673
    """
    return _EXACT_TC[validate_geometry(geometry)] * validate_coupling(coupling)


def divide_by_temperature(energy: ArrayLike, temperature: float) -> Floats:
    """Return energy/T. At T = 0, return the limit: ±∞, or 0 where `energy` is 0."""
    values = np.asarray(energy, dtype=np.float64)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return np.where(values == 0, 0.0, values / temperature)


def compute_insertion_gain(mu: float, binding_energy: ArrayLike) -> Floats:
    """Return μ + `binding_energy`, the decrease in H − μN when a particle is inserted.

    A result within rounding error of 0 is returned as exactly 0, which preserves ties.
    """
    total = mu + np.asarray(binding_energy, dtype=np.float64)
    return np.where(np.abs(total) <= 1e-12 * abs(mu), 0.0, total)


def compute_excess_mu(mu: float, coupling: float, geometry: str) -> float:
    """Return μ − μ_c, which is twice the field of the equivalent Ising model."""
    return float(compute_insertion_gain(validate_mu(mu), compute_attraction(coupling, geometry)))


def compute_acceptance(cost: ArrayLike, temperature: float) -> Floats:
    """Return the Metropolis probability min(1, exp(−cost/T)), where `cost` is Δ(H − μN)."""
    return np.exp(-divide_by_temperature(np.maximum(cost, 0.0), temperature))


def compute_thresholds(probabilities: ArrayLike) -> WordArray:
    """Convert probabilities to integer thresholds for random bits, so that all CPUs agree."""
    return np.rint(np.multiply(probabilities, 2.0**THRESHOLD_BITS)).astype(np.uint64)


def get_row_layout(geometry: str) -> tuple[float, float]:
    """Return the row pitch and the horizontal offset of odd rows, in lattice spacings."""
    return (math.sqrt(3) / 2, 0.5) if geometry == "triangular" else (1.0, 0.0)


def get_neighbours(row: int, column: int, size: int, geometry: str) -> list[tuple[int, int]]:
    """Return the sites bonded to (row, column), or [] for all-to-all, where all sites are."""
    if geometry == "all-to-all":
        return []
    offsets = [(0, -1), (0, 1), (-1, 0), (1, 0)]
    if geometry == "triangular":
        diagonal = 1 if row % 2 else -1
        offsets += [(-1, diagonal), (1, diagonal)]
    return [((row + dy) % size, (column + dx) % size) for dy, dx in offsets]


def count_bonds(cells: Cells, geometry: str) -> int:
    """Count pairs of neighbouring particles. Return 0 for all-to-all, where H depends only on N."""
    if geometry == "all-to-all":
        return 0
    next_rows = np.roll(cells, -1, axis=0)
    bonds = np.count_nonzero(cells & next_rows) + np.count_nonzero(
        cells & np.roll(cells, 1, axis=1)
    )
    if geometry == "triangular":
        bonds += np.count_nonzero(cells[::2] & np.roll(next_rows[::2], 1, axis=1))
        bonds += np.count_nonzero(cells[1::2] & np.roll(next_rows[1::2], -1, axis=1))
    return int(bonds)


def compute_energy_per_site(
    particles: ArrayLike, bonds: ArrayLike, site_count: int, coupling: float, geometry: str
) -> Floats:
    """Return H/V from the particle and bond counts."""
    if geometry == "all-to-all":
        return 0.0 - compute_attraction(coupling, geometry) * np.divide(particles, site_count) ** 2
    return 0.0 - coupling * np.divide(bonds, site_count)


def lennard_jones(distance: ArrayLike, depth: float = 1.0) -> Floats:
    """Compute the Lennard-Jones pair potential ε(r⁻¹² − 2r⁻⁶), whose minimum is at r = 1.

    The lattice gas models its repulsive core as one particle per site, and its well as the energy
    −J₀ between neighbours.

    Parameters
    ----------
    distance : array_like
        Separation r in lattice spacings, above 0.
    depth : float
        Well depth ε, 0 or more.

    Returns
    -------
    ndarray
        The potential, with the shape of `distance`.
    """
    r = checks.validate_floats("distance", distance)
    if (r <= 0).any():
        raise UserInputError("distance must be above 0")
    return checks.validate_number("depth", depth, 0) * r**-6 * (r**-6 - 2)
