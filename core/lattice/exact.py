"""Exact results at μ_c, from the mapping to the Ising model with K = J₀/4T."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights
from . import model
from .counting import compute_exact_levels
from .meanfield import MeanFieldGas, ScalarOrArray, validate_temperatures

SQUARE_CRITICAL_BINDER = 0.61069
"""The Binder cumulant of a large square torus at T_c, a numerical result."""

_MAX_K = 10.0  # above this K, the results are constant within rounding
_DIFFERENCE_STEP = 2e-4


@dataclass(frozen=True)
class ExactCurves:
    """Exact averages at μ_c, with m = 2ρ − 1 and the definitions of `CriticalScan`.

    Each array has the shape of the temperatures, and is NaN where no exact result is known.

    Attributes
    ----------
    energy : ndarray
        ⟨H⟩/V.
    heat_capacity : ndarray
        Var(H − μN)/(VT²).
    compressibility : ndarray
        V·Var|m|/4T. Known only for all-to-all.
    binder : ndarray
        Binder cumulant, 1 − ⟨m⁴⟩/(3⟨m²⟩²). Known only for all-to-all.
    temperature : ndarray
        The temperatures.
    """

    energy: Floats
    heat_capacity: Floats
    compressibility: Floats
    binder: Floats
    temperature: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each temperature.

        Returns
        -------
        pandas.DataFrame
            Columns temperature, energy, heat_capacity, compressibility and binder.
        """
        return create_dataframe(**{"temperature": self.temperature, **vars(self)})


def coexisting_densities(
    temperature: ArrayLike, coupling: float = 1.0, geometry: str = "square"
) -> tuple[Floats, Floats]:
    """Compute the exact coexisting densities of the infinite lattice.

    Parameters
    ----------
    temperature : array_like
        Temperature T, 0 or more.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.

    Returns
    -------
    vapour, liquid : ndarray
        (1 ∓ m)/2 for the spontaneous magnetisation m, with the shape of `temperature`.
        NaN above T_c.

    Examples
    --------
    >>> from gibbslab.core import coexisting_densities
    >>> [round(float(density), 4) for density in coexisting_densities(0.5)]
    [0.0443, 0.9557]
    """
    if model.validate_geometry(geometry) == "all-to-all":
        return MeanFieldGas(coupling, geometry).binodal(temperature)
    t, t_c = validate_temperatures(temperature), model.critical_temperature(coupling, geometry)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        x = np.exp(-coupling / t)  # exp(−4K)
        if geometry == "square":
            disorder = 16 * x**2 / (1 - x) ** 4  # sinh⁻⁴ 2K
        else:
            disorder = 16 * x**3 / ((1 - x) ** 3 * (1 + 3 * x))
        m = np.select([t < t_c, t == t_c], [np.abs(1 - disorder) ** (1 / 8), 0], np.nan)
    return (1 - m) / 2, (1 + m) / 2


def line_tension(temperature: float, coupling: float = 1.0) -> float:
    """Compute Onsager's line tension σ of an interface along an axis of the square lattice.

    Parameters
    ----------
    temperature, coupling : float
        Temperature T and bond energy J₀, each 0 or more.

    Returns
    -------
    float
        Free energy per lattice spacing of interface. It is 0 at and above T_c.
    """
    temperature, coupling = (
        model.validate_temperature(temperature),
        model.validate_coupling(coupling),
    )
    if temperature >= model.critical_temperature(coupling):
        return 0.0
    k = float(model.divide_by_temperature(coupling / 4, temperature))
    return coupling / 2 + temperature * math.log(math.tanh(k))


def exact_curves(
    temperature: ArrayLike, size: int | None = None, coupling: float = 1.0, geometry: str = "square"
) -> ExactCurves:
    """Compute exact averages at μ_c on a finite torus or the infinite lattice.

    Parameters
    ----------
    temperature : array_like
        Temperature T, above 0.
    size : int, optional
        Side length L, from 4 to 4,096, even if triangular. None means the infinite lattice.
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry.

    Returns
    -------
    ExactCurves
        The averages at each temperature.
    """
    t = checks.validate_floats("temperature", temperature)
    if (t <= 0).any():
        raise UserInputError("temperature must be above 0")
    attraction = model.compute_attraction(coupling, geometry)
    if size is not None:
        size = model.validate_size(size, geometry)
    if geometry != "all-to-all":
        rows = [_evaluate_planar(t_i, size, coupling, geometry) for t_i in t.flat]
    elif size is None:
        rows = [_evaluate_mean_field(t_i, coupling) for t_i in t.flat]
    else:
        rows = [_evaluate_all_to_all(t_i, size, coupling) for t_i in t.flat]
    grand_energy, heat_capacity, compressibility, binder = np.array(rows).T.reshape(4, *t.shape)
    energy = grand_energy - attraction / 2  # H = (H − μN) + μ_c V/2
    return ExactCurves(energy, heat_capacity, compressibility, binder, t)


# (H − μN)/V, heat capacity, compressibility, Binder cumulant
Observables = tuple[ScalarOrArray, ScalarOrArray, ScalarOrArray, ScalarOrArray]


def _evaluate_planar(t: float, size: int | None, coupling: float, geometry: str) -> Observables:
    """Compute energy and heat capacity from five-point first and second derivatives of ln Z."""
    k = min(coupling / (4 * t), _MAX_K)
    f = [
        _compute_ising_log_z(k + step * _DIFFERENCE_STEP, size, geometry == "triangular")
        for step in range(-2, 3)
    ]
    slope = np.dot(f, [1, -8, 0, 8, -1]) / (12 * _DIFFERENCE_STEP)
    curvature = np.dot(f, [-1, 16, -30, 16, -1]) / (12 * _DIFFERENCE_STEP**2)
    is_divergent = size is None and t == model.critical_temperature(coupling, geometry)
    heat_capacity = math.inf if is_divergent else 0.0 if k == _MAX_K else k**2 * max(curvature, 0.0)
    return (
        coupling * (model.COORDINATION[geometry] / 2 - slope) / 4,
        heat_capacity,
        math.nan,
        math.nan,
    )


def _compute_ising_log_z(k: float, size: int | None, is_triangular: bool) -> float:
    """Return (ln Z)/V − ln 2 from a product over wave vectors (Onsager, Kaufman, Houtappel)."""
    # Each factor is √(gap² + sinh 2K · Σ(1 − cos θ)), summed over the phases θ along the bonds.
    s = math.sinh(2 * k)
    gap = (math.exp(3 * k) - 3 * math.exp(-k)) / 2 if is_triangular else s - 1  # 0 at T_c
    if size is None:  # one of the two wave-vector integrals has a closed form
        theta = np.pi * (np.arange(4096) + 0.5) / 4096
        amplitude = s * (2 * np.cos(theta / 2) if is_triangular else 1)
        centre = gap**2 + s * (2 + is_triangular - np.cos(theta))
        return float(np.log((centre + np.sqrt(centre**2 - amplitude**2)) / 2).mean() / 2)

    # A torus has four terms: periodic or antiperiodic boundary conditions along each axis.
    log_terms = []
    for twist_x, twist_y in (0.5, 0.5), (0.5, 0), (0, 0.5), (0, 0):
        theta_x = 2 * np.pi * (np.arange(size) + twist_x) / size
        theta_y = 2 * np.pi * (np.arange(size)[:, None] + twist_y) / size
        phases = (
            (theta_x, theta_y + theta_x / 2, theta_y - theta_x / 2)
            if is_triangular
            else (theta_x, theta_y)
        )
        with np.errstate(divide="ignore"):
            log_terms.append(
                np.log(gap**2 + s * sum(1 - np.cos(phase) for phase in phases)).sum() / 2
            )
    terms = np.exp(np.array(log_terms) - log_terms[0]) * [1, 1, 1, np.sign(gap)]
    return float(log_terms[0] + np.log(terms.sum() / 2)) / size**2


def _evaluate_all_to_all(t: float, size: int, coupling: float) -> Observables:
    """Compute the averages of a finite all-to-all lattice by summing its V + 1 energy levels."""
    mu, site_count = model.coexistence_mu(coupling, "all-to-all"), size**2
    levels = compute_exact_levels(size, mu, coupling, "all-to-all")
    p = gibbs_weights(levels.compute_log_weights(t), 1.0)
    m, grand_energy = np.abs(2 * levels.particles / site_count - 1), p @ levels.cost
    return (
        grand_energy / site_count,
        p @ (levels.cost - grand_energy) ** 2 / (site_count * t**2),
        site_count * (p @ (m - p @ m) ** 2) / (4 * t),
        1 - (p @ m**4) / (3 * (p @ m**2) ** 2),
    )


def _evaluate_mean_field(t: float, coupling: float) -> Observables:
    """Evaluate all-to-all as V → ∞. Above T_c, m is Gaussian and Var|m| = (1 − 2/π) Var m."""
    gamma = coupling / t  # T_c/T
    if gamma == 1:  # the heat capacity and the Binder cumulant are discontinuous at T_c
        return coupling / 2, math.nan, math.inf, math.nan
    if gamma < 1:
        return coupling / 2, 0.0, (1 - 2 / math.pi) / (4 * t * (1 - gamma)), 0.0
    m = 2 * float(MeanFieldGas(coupling).binodal(t)[1]) - 1
    susceptibility = (1 - m**2) / (1 - gamma * (1 - m**2))
    return (
        coupling * (1 - m**2) / 2,
        (gamma * m) ** 2 * susceptibility,
        susceptibility / (4 * t),
        2 / 3,
    )
