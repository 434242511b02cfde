"""Setup shared by the long simulations: initialisation in the stable phase, and seeds."""

import numpy as np

from .. import checks
from . import model
from .gas import LatticeGas

CHUNK_SITE_UPDATES = 2**22  # single-site updates between two intermediate results


def create_equilibrium_gas(
    size: int,
    temperature: float,
    mu: float,
    coupling: float,
    geometry: str,
    seed: int,
    dynamics: str = "cluster",
) -> LatticeGas:
    """Return a gas that starts in the stable phase, so that it is never metastable.

    By particle–hole symmetry, the stable phase is the liquid above μ_c and the vapour below.
    """
    start = "full" if model.compute_excess_mu(mu, coupling, geometry) > 0 else "empty"
    dynamics = "random-site" if geometry == "all-to-all" else dynamics
    return LatticeGas(
        size, temperature, mu, coupling, dynamics, seed, geometry=geometry, start=start, threads=1
    )


def derive_seeds(seed: int, count: int) -> list[int]:
    """Derive `count` seeds from `seed`, so that no result depends on the order of the runs."""
    sequence = np.random.SeedSequence(checks.validate_integer("seed", seed, 0))
    return sequence.generate_state(count, np.uint64).tolist()
