"""Mean-field theory: φ(ρ) = −Jρ² + T[ρ ln ρ + (1−ρ) ln(1−ρ)] − μρ, with J = zJ₀/2.

Reference implementation: `reference.lattice.mean_field_wells`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.compiled import kernel
from .._runtime.display import format_repr
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..errors import UserInputError
from . import model

ScalarOrArray = float | Floats


@dataclass(frozen=True)
class PotentialTerms:
    """The three terms of φ(ρ), per site.

    Attributes
    ----------
    energy, entropy, chemical : ndarray
        −Jρ², −Ts(ρ) and −μρ, each with the shape of the densities.
    density : ndarray
        The densities ρ.
    """

    energy: Floats
    entropy: Floats
    chemical: Floats
    density: Floats

    @property
    def total(self) -> Floats:
        """The sum of the three terms, φ(ρ)."""
        return self.energy + self.entropy + self.chemical

    def to_dataframe(self) -> Any:
        """Return a row for each density.

        Returns
        -------
        pandas.DataFrame
            Columns density, energy, entropy, chemical and total.
        """
        return create_dataframe(**{"density": self.density, **vars(self)}, total=self.total)


class MeanFieldGas:
    """Mean-field theory, in which each particle interacts only with the mean density.

    It is exact for the all-to-all geometry as V → ∞.

    Parameters
    ----------
    coupling : float
        Bond energy J₀, 0 or more.
    geometry : {"square", "triangular", "all-to-all"}
        Lattice geometry, which sets the coordination number z.

    Attributes
    ----------
    attraction : float
        J = zJ₀/2.
    critical_temperature : float
        The mean-field T_c = J/2.
    coexistence_mu : float
        μ_c = −J.

    Examples
    --------
    >>> from gibbslab.core import MeanFieldGas
    >>> MeanFieldGas().minima(temperature=0.8, mu=-2).round(3).tolist()
    [0.145, 0.855]
    """

    def __init__(self, coupling: float = 1.0, geometry: str = "square") -> None:
        self.attraction = model.compute_attraction(coupling, geometry)
        self.critical_temperature = self.attraction / 2
        self.coexistence_mu = model.coexistence_mu(coupling, geometry)

    def __repr__(self) -> str:
        return format_repr(self, attraction=self.attraction)

    def terms(self, density: ArrayLike, temperature: float, mu: float) -> PotentialTerms:
        """Compute the three terms of the grand potential per site, φ(ρ).

        Parameters
        ----------
        density : array_like
            Density ρ, from 0 to 1.
        temperature, mu : float
            Temperature T (0 or more) and chemical potential μ.

        Returns
        -------
        PotentialTerms
            The arrays `energy` (−Jρ²), `entropy` (−Ts(ρ)), `chemical` (−μρ) and their `total`.
        """
        rho = _validate_densities(density)
        mixing = _x_log_x(rho) + _x_log_x(1 - rho)
        return PotentialTerms(
            energy=-self.attraction * rho**2,
            entropy=model.validate_temperature(temperature) * mixing,
            chemical=-model.validate_mu(mu) * rho,
            density=rho,
        )

    def potential(self, density: ArrayLike, temperature: float, mu: float) -> Floats:
        """Compute the grand potential per site, φ(ρ).

        Parameters
        ----------
        density : array_like
            Density ρ, from 0 to 1.
        temperature, mu : float
            Temperature T (0 or more) and chemical potential μ.

        Returns
        -------
        ndarray
            φ, with the shape of `density`.
        """
        return self.terms(density, temperature, mu).total

    def isotherm(self, density: ArrayLike, temperature: float) -> Floats:
        """Compute the μ at which φ is stationary at ρ: −2Jρ + T ln(ρ/(1−ρ)).

        Parameters
        ----------
        density : array_like
            Density ρ, from 0 to 1.
        temperature : float
            Temperature T, 0 or more. Below T_c the isotherm is not monotonic.

        Returns
        -------
        ndarray
            μ, with the shape of `density`.
        """
        rho = _validate_densities(density)
        if model.validate_temperature(temperature) == 0:
            return -2 * self.attraction * rho
        with np.errstate(divide="ignore"):
            return -2 * self.attraction * rho + temperature * (np.log(rho) - np.log1p(-rho))

    def minima(self, temperature: float, mu: float) -> Floats:
        """Find the local minima of φ(ρ).

        Parameters
        ----------
        temperature, mu : float
            Temperature T (0 or more) and chemical potential μ.

        Returns
        -------
        ndarray, shape (1,) or (2,)
            Their densities, in ascending order.
        """
        t, mu = model.validate_temperature(temperature), model.validate_mu(mu)
        low, high = self.spinodal(t)
        # A minimum exists until μ passes its spinodal, which is `spinodal_gap` from μ_c.
        spinodal_gap = (
            self.isotherm(np.maximum(low, 1e-300), t) - self.coexistence_mu if low < high else 0
        )
        if spinodal_gap <= 0:
            return self.density(t, mu).reshape(1)
        excess_mu = mu - self.coexistence_mu
        brackets = [(0.0, low)] * bool(excess_mu < spinodal_gap) + [(high, 1.0)] * bool(
            excess_mu > -spinodal_gap
        )
        return np.array([self._find_minimum(t, mu, *bracket) for bracket in brackets])

    def density(self, temperature: ArrayLike, mu: ArrayLike) -> Floats:
        """Find the equilibrium density, at the global minimum of φ(ρ).

        Parameters
        ----------
        temperature, mu : array_like
            Temperature T (0 or more) and chemical potential μ, broadcast together.

        Returns
        -------
        ndarray
            The density. At μ_c it is ½, the mean of the two phases.
        """
        t, mu = validate_temperatures(temperature), checks.validate_floats("mu", mu)
        excess_mu = model.compute_insertion_gain(self.attraction, mu)
        vapour = self._find_minimum(t, self.coexistence_mu - np.abs(excess_mu), 0.0, 0.5)
        return np.select([excess_mu < 0, excess_mu > 0], [vapour, 1 - vapour], 0.5)

    def binodal(self, temperature: ArrayLike) -> tuple[Floats, Floats]:
        """Find the coexisting densities, from m = tanh(m T_c/T) with m = 2ρ − 1.

        Parameters
        ----------
        temperature : array_like
            Temperature T, 0 or more.

        Returns
        -------
        vapour, liquid : ndarray
            Densities with the shape of `temperature`. NaN above T_c.
        """
        t = validate_temperatures(temperature)
        vapour = self._find_minimum(t, self.coexistence_mu, 0.0, self.spinodal(t)[0])
        return vapour, 1 - vapour

    def spinodal(self, temperature: ArrayLike) -> tuple[Floats, Floats]:
        """Compute the densities (1 ∓ √(1 − T/T_c))/2 at which a local minimum vanishes.

        Parameters
        ----------
        temperature : array_like
            Temperature T, 0 or more.

        Returns
        -------
        low, high : ndarray
            Densities with the shape of `temperature`. NaN above T_c.
        """
        with np.errstate(all="ignore"):
            m = np.sqrt(1 - validate_temperatures(temperature) / self.critical_temperature)
        return (1 - m) / 2, (1 + m) / 2

    def maxwell_line(self, temperature: float) -> tuple[float, float, float]:
        """Find the tie line that cuts equal areas from the loop of the isotherm.

        Parameters
        ----------
        temperature : float
            Temperature T, 0 or more.

        Returns
        -------
        mu, vapour, liquid : float
            μ_c and the two coexisting densities, which are NaN above T_c.
        """
        vapour, liquid = self.binodal(model.validate_temperature(temperature))
        return self.coexistence_mu, float(vapour), float(liquid)

    def _find_minimum(
        self, t: ScalarOrArray, mu: ScalarOrArray, low: ScalarOrArray, high: ScalarOrArray
    ) -> Floats:
        """Return the density in [low, high] at which φ stops decreasing. Arrays broadcast."""
        points = np.array(np.broadcast_arrays(t, mu, low, high), dtype=np.float64)
        rho = np.empty(points.shape[1:])
        _bisect_slope(points.reshape(4, -1), float(self.attraction), rho.reshape(-1))
        return np.round(rho, 14)


@kernel
def _bisect_slope(points: Floats, attraction: float, roots: Floats) -> None:
    for k in range(len(roots)):
        t, mu, low, high = points[0, k], points[1, k], points[2, k], points[3, k]
        rho, step = (low + high) / 2, (high - low) / 4
        for _ in range(48):
            rho = np.minimum(np.maximum(rho, 1e-16), 1 - 1e-16)  # propagates NaN
            slope = t * np.log(rho / (1 - rho)) - 2 * attraction * rho - mu
            rho, step = rho - np.copysign(step, slope), step / 2
        roots[k] = rho


def validate_temperatures(temperature: ArrayLike) -> Floats:
    values = checks.validate_floats("temperature", temperature)
    if (values < 0).any():
        raise UserInputError("temperature must be 0 or more")
    return values


def _validate_densities(density: ArrayLike) -> Floats:
    rho = checks.validate_floats("density", density)
    if ((rho < 0) | (rho > 1)).any():
        raise UserInputError("density must be from 0 to 1")
    return rho


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))
