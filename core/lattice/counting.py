"""Exact microstate counts, for a 4 × 4 lattice or for all-to-all at any size.

Reference implementation: `reference.lattice.enumerated`.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..errors import UserInputError
from . import model
from .model import Counts

ENUMERATED_SIZE = 4


@dataclass(frozen=True)
class EnergyLevels:
    """Groups of microstates with equal N and `cost` = H − μN, and their log multiplicities."""

    particles: Counts
    cost: Floats
    log_multiplicity: Floats

    def compute_log_boltzmann(self, temperature: float) -> Floats:
        """Return −(H − μN)/T relative to the lowest level, so that the limit T = 0 exists."""
        excess = self.cost - self.cost.min()
        return -model.divide_by_temperature(excess, model.validate_temperature(temperature))

    def compute_log_weights(self, temperature: float) -> Floats:
        return self.log_multiplicity + self.compute_log_boltzmann(temperature)


def compute_exact_levels(size: int, mu: float, coupling: float, geometry: str) -> EnergyLevels:
    if model.validate_geometry(geometry) == "all-to-all":
        return compute_mean_field_levels(size, mu, coupling, geometry)
    if size != ENUMERATED_SIZE:
        raise UserInputError(f"size must be 4 to enumerate the {geometry} lattice, not {size!r}")
    particles, bonds, multiplicity = _enumerate_states(geometry)
    # Counting broken bonds and μ − μ_c keeps the empty and the full lattice tied at μ_c.
    broken_bonds = model.COORDINATION[geometry] // 2 * particles - bonds
    cost = coupling * broken_bonds - model.compute_excess_mu(mu, coupling, geometry) * particles
    return EnergyLevels(particles, cost, np.log(multiplicity))


def compute_mean_field_levels(size: int, mu: float, coupling: float, geometry: str) -> EnergyLevels:
    """Return one level per N, with multiplicity C(V, N) and energy −JN²/V."""
    site_count = model.validate_size(size, geometry) ** 2
    n = np.arange(site_count + 1)
    log_factorial = np.cumsum(np.log(np.maximum(n, 1)))
    pairs = n * (float(site_count) - n)  # would overflow the browser's 32-bit integers
    cost = model.compute_attraction(coupling, geometry) * (pairs / site_count)
    cost -= model.compute_excess_mu(mu, coupling, geometry) * n
    return EnergyLevels(n, cost, log_factorial[-1] - (log_factorial + log_factorial[::-1]))


@functools.cache
def _enumerate_states(geometry: str) -> tuple[Counts, Counts, Counts]:
    """Return each (particles, bonds) pair and its multiplicity among the 65,536 microstates."""
    size = ENUMERATED_SIZE
    states = np.arange(2 ** (size * size))
    n = {site: states >> bit & 1 for bit, site in enumerate(np.ndindex(size, size))}
    pairs = [(i, j) for i in n for j in model.get_neighbours(i[0], i[1], size, geometry) if i < j]
    bonds = np.sum([n[i] & n[j] for i, j in pairs], axis=0)
    histogram = np.bincount(64 * np.bitwise_count(states).astype(int) + bonds)
    keys = np.flatnonzero(histogram)
    return keys // 64, keys % 64, histogram[keys]
