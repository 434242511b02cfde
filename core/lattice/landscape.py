"""The density distribution P(ρ) of a finite lattice: exact, mean-field or sampled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from .._runtime.results import create_dataframe, create_runner
from ..checks import Floats
from ..gibbs import gibbs_weights
from .counting import compute_exact_levels, compute_mean_field_levels
from .gas import LatticeGas
from .model import Counts
from .scan_setup import CHUNK_SITE_UPDATES, create_equilibrium_gas


@dataclass(frozen=True)
class DensityDistribution:
    """The distribution of the particle count N on a lattice of V sites.

    Attributes
    ----------
    probability : ndarray, shape (V + 1,)
        The probability of each N = 0…V.
    temperature : float
        Temperature T.
    """

    probability: Floats
    temperature: float

    @property
    def density(self) -> Floats:
        """The density N/V of each entry of `probability`."""
        return np.linspace(0, 1, len(self.probability))

    @property
    def potential(self) -> Floats:
        """−(T/V) ln P(ρ) relative to its minimum, or NaN where P is 0."""
        p = np.where(self.probability > 0, self.probability, np.nan)
        return self.temperature / (len(p) - 1) * (np.log(np.nanmax(p)) - np.log(p))

    def to_dataframe(self) -> Any:
        """Return a row for each particle count.

        Returns
        -------
        pandas.DataFrame
            Columns particles, density, probability and potential.
        """
        return create_dataframe(
            particles=np.arange(len(self.probability)),
            density=self.density,
            probability=self.probability,
            potential=self.potential,
        )


@dataclass(frozen=True)
class FactoredDistribution(DensityDistribution):
    """A `DensityDistribution` with its factors: P(ρ) ∝ multiplicity × Boltzmann factor.

    Attributes
    ----------
    probability : ndarray, shape (V + 1,)
        The probability of each N = 0…V.
    temperature : float
        Temperature T.
    log_multiplicity, log_boltzmann : ndarray, shape (V + 1,)
        Natural logarithms of the factors. The largest Boltzmann factor is scaled to 1.
    """

    log_multiplicity: Floats
    log_boltzmann: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each particle count.

        Returns
        -------
        pandas.DataFrame
            Columns particles, density, probability, potential, log_multiplicity and log_boltzmann.
        """
        frame = super().to_dataframe()
        return frame.assign(
            log_multiplicity=self.log_multiplicity, log_boltzmann=self.log_boltzmann
        )


@dataclass(frozen=True)
class SampledDistribution(DensityDistribution):
    """A `DensityDistribution` estimated from a histogram over sweeps.

    Attributes
    ----------
    probability : ndarray, shape (V + 1,)
        The fraction of sweeps that ended with each N = 0…V.
    temperature : float
        Temperature T.
    counts : ndarray of int, shape (V + 1,)
        The number of sweeps that ended with each N.
    crossings : int
        How many times ρ crossed ½.
    """

    counts: Counts
    crossings: int

    def to_dataframe(self) -> Any:
        """Return a row for each particle count.

        Returns
        -------
        pandas.DataFrame
            Columns particles, density, probability, potential and counts.
        """
        return super().to_dataframe().assign(counts=self.counts)


def exact_distribution(
    size: int, temperature: float, mu: float, coupling: float = 1.0, geometry: str = "square"
) -> DensityDistribution:
    """Compute P(ρ) exactly, by summing over every microstate.

    Parameters
    ----------
    size : int
        Side length L: 4 for the square and triangular lattices, from 4 to 4,096 for all-to-all.
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.

    Returns
    -------
    DensityDistribution
        The probability of each particle count.

    Examples
    --------
    >>> from gibbslab.core import exact_distribution
    >>> distribution = exact_distribution(4, temperature=0.5, mu=-2)
    >>> distribution.probability[[0, 8, 16]].round(3).tolist()
    [0.331, 0.003, 0.331]
    """
    levels = compute_exact_levels(size, mu, coupling, geometry)
    weights = gibbs_weights(levels.compute_log_weights(temperature), 1.0)
    return DensityDistribution(np.bincount(levels.particles, weights).astype(float), temperature)


def mean_field_distribution(
    size: int, temperature: float, mu: float, coupling: float = 1.0, geometry: str = "square"
) -> FactoredDistribution:
    """Compute the mean-field distribution P(ρ) ∝ C(V, N) × exp(V(Jρ² + μρ)/T).

    Parameters
    ----------
    size : int
        Side length L, from 4 to 4,096, even if triangular.
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry, which sets J = zJ₀/2.

    Returns
    -------
    FactoredDistribution
        A `DensityDistribution` that also has the logarithms of the two factors,
        `log_multiplicity` and `log_boltzmann`.
    """
    levels = compute_mean_field_levels(size, mu, coupling, geometry)
    probability = gibbs_weights(levels.compute_log_weights(temperature), 1.0)
    factors = levels.log_multiplicity, levels.compute_log_boltzmann(temperature)
    return FactoredDistribution(probability, temperature, *factors)


def sample_distribution(
    size: int,
    temperature: float,
    mu: float,
    coupling: float = 1.0,
    geometry: str = "square",
    *,
    sweeps: int = 100_000,
    seed: int = 0,
) -> Iterator[SampledDistribution]:
    """Estimate P(ρ) from a Monte Carlo histogram of the particle count.

    Cluster updates bypass the free-energy barrier between the phases. All-to-all uses single-site
    updates, which must cross it.

    Parameters
    ----------
    size : int
        Side length L, from 4 to 4,096, even if triangular.
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.
    sweeps : int
        Number of measured sweeps, 1 or more.
    seed : int
        Random seed, 0 or more.

    Yields
    ------
    SampledDistribution
        The histogram so far. The last one has all `sweeps`.
    """
    sweeps = checks.validate_integer("sweeps", sweeps, 1)
    return _iter_histograms(
        create_equilibrium_gas(size, temperature, mu, coupling, geometry, seed), sweeps
    )


run_sample_distribution = create_runner(
    sample_distribution, "SampledDistribution\n    The histogram of all `sweeps`."
)


def _iter_histograms(gas: LatticeGas, sweeps: int) -> Iterator[SampledDistribution]:
    site_count = gas.size**2
    counts, crossings, chunk_updates = (
        np.zeros(site_count + 1, dtype=np.int64),
        0,
        CHUNK_SITE_UPDATES // 16,
    )
    gas.sweep(min(sweeps // 10, 200))
    signs = np.sign([gas.density - 0.5])
    while remaining_sweeps := sweeps - int(counts.sum()):
        density = gas.trace(min(remaining_sweeps, chunk_updates // site_count + 1)).density
        counts = counts + np.bincount(
            np.rint(density * site_count).astype(int), minlength=site_count + 1
        )
        signs = np.append(signs[-1:], np.sign(density - 0.5))
        signs = signs[signs != 0]
        crossings += int(np.count_nonzero(np.diff(signs)))
        chunk_updates = min(4 * chunk_updates, CHUNK_SITE_UPDATES)
        yield SampledDistribution(counts / counts.sum(), gas.temperature, counts, crossings)
