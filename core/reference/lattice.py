"""The lattice gas, one site at a time.

`cells` is an (L, L) array of the occupancies n, each 0 or 1, on a torus. A sweep modifies it in
place, at a temperature above 0. `random()` returns a uniform number from 0 to 1: pass `rng.random`.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

UniformSampler = Callable[[], float]


@functools.cache
def bonds(size: int, geometry: str = "square") -> NDArray:
    """List the nearest-neighbour pairs ⟨ij⟩. Site i is `cells.flat[i]`.

    Parameters
    ----------
    size : int
        Side L.
    geometry : {"square", "triangular"}

    Returns
    -------
    ndarray of int, shape (bonds, 2)
    """
    row, column = np.divmod(np.arange(size * size), size)
    shift, height = (0.5, math.sqrt(3) / 2) if geometry == "triangular" else (0, 1)
    x = column + shift * (row % 2)
    dx, dy = ((a[:, None] - a + size / 2) % size - size / 2 for a in (x, row))  # periodic
    return np.argwhere(np.triu(np.isclose(np.hypot(dx, height * dy), 1)))


def energy(cells: NDArray, coupling: float = 1.0, geometry: str = "square") -> NDArray:
    """Compute H = −J₀ Σ_⟨ij⟩ n_i n_j, or −2J₀N²/V for all-to-all. J₀ is `coupling`.

    Parameters
    ----------
    cells : ndarray, shape (..., L, L)
    coupling : float
    geometry : {"square", "triangular", "all-to-all"}

    Returns
    -------
    ndarray, shape (...)
    """
    n = cells.reshape(*cells.shape[:-2], -1)
    if geometry == "all-to-all":
        return -2 * coupling * n.sum(axis=-1) ** 2 / n.shape[-1]
    i, j = bonds(cells.shape[-1], geometry).T
    return -coupling * (n[..., i] * n[..., j]).sum(axis=-1)


def grand_energy(
    cells: NDArray, mu: float, coupling: float = 1.0, geometry: str = "square"
) -> NDArray:
    """Compute H − μN, where N = Σ n_i is the particle count.

    Parameters
    ----------
    cells : ndarray, shape (..., L, L)
    mu, coupling : float
    geometry : {"square", "triangular", "all-to-all"}

    Returns
    -------
    ndarray, shape (...)
    """
    return energy(cells, coupling, geometry) - mu * cells.sum(axis=(-2, -1))


def enumerated(
    temperature: float, mu: float, coupling: float = 1.0, geometry: str = "square"
) -> tuple[NDArray, NDArray, NDArray]:
    """Enumerate the 65,536 states of a 4 × 4 lattice.

    Parameters
    ----------
    temperature, mu, coupling : float
    geometry : {"square", "triangular", "all-to-all"}

    Returns
    -------
    densities, energies, probabilities : ndarray, shape (65536,)
        N/V, H/V and P = exp(−(H − μN)/T)/Z.
    """
    bits = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8))  # 16 bits per state
    states = bits.astype(np.int8).reshape(-1, 4, 4)
    particles, energies = states.sum(axis=(1, 2)), energy(states, coupling, geometry)
    boltzmann = np.exp(-(energies - mu * particles) / temperature)
    return particles / 16, energies / 16, boltzmann / boltzmann.sum()


def metropolis(cost: float, temperature: float) -> float:
    """Return the acceptance probability min(1, exp(−cost/T)) of a move that adds `cost` to H − μN.

    Parameters
    ----------
    cost, temperature : float

    Returns
    -------
    float
    """
    return math.exp(-max(cost, 0) / temperature)


def checkerboard_sweep(
    cells: NDArray, random: UniformSampler, temperature: float, mu: float, coupling: float = 1.0
) -> None:
    """Attempt a Metropolis flip at each site of even parity, then at each site of odd parity.

    With k occupied neighbours, a flip has ΔN = ±1 and costs −ΔN (J₀k + μ). All probabilities are
    scaled by one factor below 1, which keeps detailed balance and prevents oscillation at high T.

    Parameters
    ----------
    cells : ndarray, shape (L, L)
    random : callable
    temperature, mu, coupling : float
    """
    size = len(cells)
    min_acceptance = metropolis(max(abs(mu), abs(mu + 4 * coupling)), temperature)
    scale = min(15 / 16, 1 / (1 + min_acceptance))
    for parity in 0, 1:
        for row, column in np.ndindex(size, size):
            if (row + column) % 2 == parity:
                k = cells[row - 1, column] + cells[(row + 1) % size, column]
                k += cells[row, column - 1] + cells[row, (column + 1) % size]
                delta_n = 1 - 2 * cells[row, column]
                if random() < scale * metropolis(-delta_n * (coupling * k + mu), temperature):
                    cells[row, column] += delta_n


def random_site_sweep(
    cells: NDArray, random: UniformSampler, temperature: float, mu: float, geometry: str = "square"
) -> None:
    """Flip a random site with probability min(1, exp(−Δ(H − μN)/T)), V times, at J₀ = 1.

    Parameters
    ----------
    cells : ndarray, shape (L, L)
    random : callable
    temperature, mu : float
    geometry : {"square", "triangular", "all-to-all"}
    """
    for _ in range(cells.size):
        trial = cells.copy()
        trial.flat[int(random() * cells.size)] ^= 1
        cost = grand_energy(trial, mu, 1, geometry) - grand_energy(cells, mu, 1, geometry)
        if random() < metropolis(float(cost), temperature):
            cells[:] = trial


def kawasaki_sweep(
    cells: NDArray, random: UniformSampler, temperature: float, geometry: str = "square"
) -> None:
    """Swap across V random bonds with probability min(1, exp(−ΔH/T)), at J₀ = 1. N is conserved.

    Parameters
    ----------
    cells : ndarray, shape (L, L)
    random : callable
    temperature : float
    geometry : {"square", "triangular"}
    """
    size = len(cells)
    for _ in range(cells.size):
        row, column = site = divmod(int(random() * cells.size), size)
        offsets = [(0, 1), (1, 0)]
        if geometry == "triangular":
            offsets.append((1, 1 if row % 2 else -1))
        row_offset, column_offset = offsets[int(random() * len(offsets))]
        neighbour = (row + row_offset) % size, (column + column_offset) % size
        trial = cells.copy()
        trial[site], trial[neighbour] = cells[neighbour], cells[site]
        cost = energy(trial, 1, geometry) - energy(cells, 1, geometry)
        if random() < metropolis(float(cost), temperature):
            cells[:] = trial


def cluster_sweep(
    cells: NDArray, random: UniformSampler, temperature: float, mu: float, geometry: str = "square"
) -> None:
    """Apply one Swendsen–Wang update, at J₀ = 1.

    Neighbours of equal occupancy bond with probability 1 − exp(−J₀/2T). Each cluster of s sites is
    then filled with probability 1/(1 + exp(−s(μ − μ_c)/T)), and otherwise emptied.

    Parameters
    ----------
    cells : ndarray, shape (L, L)
    random : callable
    temperature, mu : float
    geometry : {"square", "triangular"}
    """
    labels = np.arange(cells.size)  # each site's label is the lowest site index in its cluster
    for i, j in bonds(len(cells), geometry):
        if random() < 1 - math.exp(-1 / (2 * temperature)) and cells.flat[i] == cells.flat[j]:
            first, second = sorted((labels[i], labels[j]))
            labels[labels == second] = first
    mu_c = -3 if geometry == "triangular" else -2
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        cells.flat[members] = random() < 1 / (1 + np.exp(-len(members) * (mu - mu_c) / temperature))


def mean_field_wells(temperature: float, mu: float, attraction: float) -> tuple[NDArray, NDArray]:
    """Find the minima of φ(ρ) = −Jρ² + T[ρ ln ρ + (1 − ρ) ln(1 − ρ)] − μρ on a fine grid.

    Parameters
    ----------
    temperature, mu : float
    attraction : float
        J, which is 2J₀ on the square lattice.

    Returns
    -------
    rho, phi : ndarray, shape (minima,)
    """
    rho = np.linspace(0, 1, 20_001)
    neg_entropy = np.log(rho**rho * (1 - rho) ** (1 - rho))  # 0⁰ = 1, so the endpoints are finite
    phi = -attraction * rho**2 + temperature * neg_entropy - mu * rho
    is_minimum = (phi < np.r_[np.inf, phi[:-1]]) & (phi <= np.r_[phi[1:], np.inf])
    return rho[is_minimum], phi[is_minimum]


def pair_correlation(cells: NDArray, distance: int) -> float:
    """Compute G(r) = ⟨n_i n_{i+r}⟩ − ρ², averaged over all sites i and both axes.

    Parameters
    ----------
    cells : ndarray, shape (L, L)
    distance : int
        r, in sites.

    Returns
    -------
    float
    """
    pairs = [cells * np.roll(cells, distance, axis) for axis in (0, 1)]
    return np.mean(pairs) - cells.mean() ** 2


def autocorrelation_time(series: NDArray) -> float:
    """Compute τ = ½ + Σ_t C(t)/C(0), where C(t) = Σ_i δ_i δ_{i+t} and δ = series − mean.

    Large lags are dominated by noise, so τ is the running maximum, and the sum stops at t ≥ 6τ.

    Parameters
    ----------
    series : ndarray, shape (n,)

    Returns
    -------
    float
        τ, in samples.
    """
    delta = series - series.mean()
    tau = total = 0.5
    for lag in range(1, len(delta)):
        total += delta[:-lag] @ delta[lag:] / (delta @ delta)
        tau = max(tau, total)
        if lag >= 6 * tau:
            break
    return tau
