"""Three systems that solve m = tanh(γm), each with an independent implementation that uses no tanh.

the mean-field gas at μ_c              m = 2ρ − 1     γ = T_c/T
a modern Hopfield network storing ±x   ξ = m·x        γ = β‖x‖²
Gaussian mean shift on the points ±x   q = m·x        γ = ‖x‖²/h²
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from ..gibbs import log_sum_exp
from ..hopfield import ModernHopfield
from ..lattice import MeanFieldGas
from ..regression import mean_shift

MAX_STEPS = 1200  # sufficient except near γ = 1, where the convergence time diverges

_X = np.array([1.2, -1.6])  # an arbitrary non-zero vector
_PATTERNS, _SQUARED_NORM = np.array([_X, -_X]), float(_X @ _X)
_GAS = MeanFieldGas()


@dataclass(frozen=True)
class SystemComparison:
    """One quantity, computed by each of three systems.

    Attributes
    ----------
    gas, hopfield, mean_shift : float or ndarray
        Values from the mean-field gas, the modern Hopfield network and Gaussian mean shift.
    """

    gas: Floats
    hopfield: Floats
    mean_shift: Floats

    def to_dataframe(self) -> Any:
        """Return a row for each m of a landscape, or one row for the result of `pitchfork`.

        Returns
        -------
        pandas.DataFrame
            Columns gas, hopfield and mean_shift.
        """
        return create_dataframe(**vars(self))


def pitchfork(gamma: float, start: float = 1.0) -> SystemComparison:
    """Solve m = tanh(γm) with the mean-field gas, a modern Hopfield network and mean shift.

    The last two iterate at most 1,200 times, which is too few to converge very near γ = 1.

    Parameters
    ----------
    gamma : float
        Gain γ, from 10⁻⁶ to 10⁶. The bifurcation is at γ = 1.
    start : float, default 1.0
        Initial m, from −1 to 1.

    Returns
    -------
    SystemComparison
        The final m of each system.

    Examples
    --------
    >>> from gibbslab.core import pitchfork
    >>> result = pitchfork(1.2)
    >>> [round(float(m), 4) for m in (result.gas, result.hopfield, result.mean_shift)]
    [0.6586, 0.6586, 0.6586]
    """
    gamma, start = _validate_gamma(gamma), checks.validate_number("start", start, -1, 1)
    minima = 2 * _GAS.minima(_GAS.critical_temperature / gamma, _GAS.coexistence_mu) - 1
    network = ModernHopfield(_PATTERNS, gamma / _SQUARED_NORM, normalise=False)
    state = network.recall(start * _X, max_steps=MAX_STEPS, tolerance=1e-13).state
    mode = mean_shift(_PATTERNS, start * _X, math.sqrt(_SQUARED_NORM / gamma), MAX_STEPS)
    gas_m = minima[-1 if start > 0 else 0] * bool(start)  # m = 0 is a fixed point
    return SystemComparison(gas_m, state @ _X / _SQUARED_NORM, mode @ _X / _SQUARED_NORM)


def compute_pitchfork_landscapes(gamma: float, m: ArrayLike) -> SystemComparison:
    """Compute the function that each system of `pitchfork` minimises, relative to m = 0.

    Parameters
    ----------
    gamma : float
        Gain γ, from 10⁻⁶ to 10⁶.
    m : array_like, shape (k,)
        Values of the order parameter, from −1 to 1.

    Returns
    -------
    SystemComparison
        φ/T_c, E/‖x‖² and −h² ln(density)/‖x‖², each of shape (k,). The last two are identical. The
        first is a different function with its minima at the same m.
    """
    gamma, m_values = _validate_gamma(gamma), np.append(checks.validate_floats("m", m, 1), 0.0)
    t_c, beta, states = _GAS.critical_temperature, gamma / _SQUARED_NORM, m_values[:, None] * _X
    potential = _GAS.potential((1 + m_values) / 2, t_c / gamma, _GAS.coexistence_mu) / t_c
    energy = ModernHopfield(_PATTERNS, beta, normalise=False).energy(states) / _SQUARED_NORM
    neg_log_density = (
        -log_sum_exp(-((states[:, None] - _PATTERNS) ** 2).sum(axis=-1) / 2, beta) / _SQUARED_NORM
    )
    return SystemComparison(
        *(curve[:-1] - curve[-1] for curve in (potential, energy, neg_log_density))
    )


def find_tanh_root(gamma: float) -> float:
    """Find the largest solution of m = tanh(γm) by bisection.

    Parameters
    ----------
    gamma : float
        Gain γ, from 10⁻⁶ to 10⁶.

    Returns
    -------
    float
        The solution m, which is 0 for γ ≤ 1.
    """
    if _validate_gamma(gamma) <= 1:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(52):
        m = (low + high) / 2
        low, high = (m, high) if math.tanh(gamma * m) > m else (low, m)
    return low


def _validate_gamma(gamma: float) -> float:
    return checks.validate_number("gamma", gamma, 1e-6, 1e6)
