"""The lattice gas as an Ising model, by the substitution s = 2n − 1."""

import math
from dataclasses import dataclass

from . import model
from .exact import coexisting_densities
from .meanfield import MeanFieldGas


@dataclass(frozen=True)
class IsingModel:
    """The model E = −J Σ⟨ij⟩ sᵢsⱼ − h Σ sᵢ, whose energy is a gas's H − μN plus a constant.

    All-to-all couples every pair of its V spins by 4J/V.

    Attributes
    ----------
    coupling : float
        J = J₀/4.
    field : float
        h = (μ − μ_c)/2.
    reduced_temperature, reduced_critical_temperature : float
        T/J and the exact T_c/J. Both are NaN if J = 0.
    magnetisation : float
        The infinite lattice's equilibrium m = ⟨s⟩ = 2ρ − 1, or NaN where no exact result is known.
        At h = 0 it is the non-negative one of ±m.
    """

    coupling: float
    field: float
    reduced_temperature: float
    reduced_critical_temperature: float
    magnetisation: float


def map_to_ising(
    temperature: float, mu: float, coupling: float = 1.0, geometry: str = "square"
) -> IsingModel:
    """Convert the parameters of a lattice gas to those of the equivalent Ising model.

    Parameters
    ----------
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.

    Returns
    -------
    IsingModel
        Its coupling, field, reduced temperatures and magnetisation.

    Examples
    --------
    >>> from gibbslab.core import map_to_ising
    >>> ising = map_to_ising(temperature=0.5, mu=-2)
    >>> round(ising.reduced_critical_temperature, 3), round(ising.magnetisation, 3)
    (2.269, 0.911)
    """
    t, coupling = model.validate_temperature(temperature), model.validate_coupling(coupling)
    field = model.compute_excess_mu(mu, coupling, geometry) / 2
    if coupling == 0 or (t == 0 and field):
        m = math.tanh(model.divide_by_temperature(field, t))
    elif field == 0:
        liquid_density = float(coexisting_densities(t, coupling, geometry)[1])
        m = 0.0 if math.isnan(liquid_density) else 2 * liquid_density - 1
    elif geometry == "all-to-all":
        m = 2 * float(MeanFieldGas(coupling, geometry).density(t, mu)) - 1
    else:
        m = math.nan
    j, t_c = coupling / 4, model.critical_temperature(coupling, geometry)
    return IsingModel(j, field, t / (j or math.nan), t_c / (j or math.nan), m)
