"""Storage capacity theory for random memories and N → ∞.

Amit, Gutfreund and Sompolinsky's replica-symmetric equations describe Hebb's rule at load
α = M/N. A neuron's field is the signal m plus Gaussian crosstalk of standard deviation σ:

    m = ⟨tanh((m + σz)/T)⟩,   q = ⟨tanh²((m + σz)/T)⟩,   σ² = α q/(1 − C)²,   C = (1 − q)/T

Reference implementation: `reference.hopfield.replica_overlap`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .. import checks
from .._numerics import solvers
from ..errors import UserInputError

_MAX_TEMPERATURE = 0.95  # above this, loads are extrapolated as α ∝ (1 − T)²

# tanh(h/T) is the mean of sign(h + Tu) over u with density ½ sech²u. With that, the average over
# z is an error function, and one smooth sum over u serves every temperature, zero included.
_U_STEP = 0.02
_U = _U_STEP * np.arange(-750, 751)
_DENSITY = np.cosh(_U) ** -2


@dataclass(frozen=True)
class ReplicaState:
    """A solution of the replica-symmetric equations.

    Attributes
    ----------
    load : float
        Load α = M/N.
    overlap : float
        Overlap m with the recalled memory.
    crosstalk : float
        Standard deviation σ of the crosstalk.
    free_energy : float
        Free energy per neuron.
    """

    load: float
    overlap: float
    crosstalk: float
    free_energy: float


@lru_cache(maxsize=256)
def critical_state(temperature: float = 0.0) -> ReplicaState:
    """Find the retrieval state at the critical load α_c, the highest load that has one.

    Parameters
    ----------
    temperature : float, default 0.0
        Temperature T, from 0 to 0.95.

    Returns
    -------
    ReplicaState
        The `load`, `overlap`, `crosstalk` and `free_energy` at α_c.

    Examples
    --------
    >>> from gibbslab.core import critical_state
    >>> round(critical_state().load, 4)
    0.1379
    """
    t = checks.validate_number("temperature", temperature, 0, _MAX_TEMPERATURE)

    def solve_at_overlap(m: float) -> ReplicaState:
        return _build_state(
            m, _find_root(lambda sigma: _compute_averages(m, sigma, t)[0] - m, 0.015, 1), t
        )

    bounds = 0.5 * _solve_zero_load(t), 0.99 * _solve_zero_load(t)
    best_overlap, _ = solvers.minimize_scalar(
        lambda m: -solve_at_overlap(m).load, *bounds, tolerance=1e-9
    )
    return solve_at_overlap(best_overlap)


def retrieval_overlap(load: float, temperature: float = 0.0) -> float:
    """Compute the overlap of the replica-symmetric retrieval state.

    Parameters
    ----------
    load : float
        Load α = M/N, at least 0.
    temperature : float, default 0.0
        Temperature T ≥ 0. Between 0.95 and 1 the result is extrapolated to leading order.

    Returns
    -------
    float
        Overlap m, or 0 if there is no retrieval state.
    """
    load = checks.validate_number("load", load, 0)
    t = checks.validate_number("temperature", temperature, 0)
    if _MAX_TEMPERATURE < t < 1:
        overlap = retrieval_overlap(load / _compute_load_scale(t), _MAX_TEMPERATURE)
        return overlap * _solve_zero_load(t) / _solve_zero_load(_MAX_TEMPERATURE)
    if t >= 1 or load > critical_state(t).load:
        return 0.0
    low_load = _solve_retrieval(critical_state(t).crosstalk / 6, t)
    if load <= low_load.load:  # m is linear in the load near 0
        return _solve_zero_load(t) + (low_load.overlap - _solve_zero_load(t)) * load / low_load.load
    return _find_retrieval_state(lambda state: state.load - load, t).overlap


def predict_load_limit(
    tolerance: float, temperature: float = 0.0, *, is_single_step: bool = False
) -> float:
    """Compute the highest load at which recall from a memory keeps its error within `tolerance`.

    Parameters
    ----------
    tolerance : float
        Tolerated fraction ε of wrong neurons, (1 − m)/2, from 10⁻⁹ to 0.49.
    temperature : float, default 0.0
        Temperature T, from 0 to 0.95.
    is_single_step : bool, default False
        Stop after one synchronous update at T = 0, whose error is Φ(−1/√α). Otherwise the
        error is that of the replica-symmetric retrieval state.

    Returns
    -------
    float
        Load α = M/N, or 0 if thermal noise alone exceeds `tolerance`.

    Examples
    --------
    >>> from gibbslab.core import predict_load_limit
    >>> round(predict_load_limit(0.05), 3), round(predict_load_limit(0.05, is_single_step=True), 3)
    (0.138, 0.37)
    """
    tolerance = checks.validate_number("tolerance", tolerance, 1e-9, 0.49)
    t = checks.validate_number("temperature", temperature, 0, _MAX_TEMPERATURE)
    if is_single_step:
        if t:
            raise UserInputError(f"temperature must be 0 if is_single_step is true, not {t}")
        return float(solvers.normal_quantile(np.array([tolerance]))[0] ** -2)
    overlap, max_overlap = 1 - 2 * tolerance, _solve_zero_load(t)
    if overlap >= max_overlap:
        return 0.0
    low_load = _solve_retrieval(critical_state(t).crosstalk / 6, t)
    if overlap >= low_load.overlap:  # m is linear in the load near 0
        return low_load.load * (max_overlap - overlap) / (max_overlap - low_load.overlap)
    return _find_retrieval_state(lambda state: overlap - state.overlap, t).load


@lru_cache(maxsize=256)
def ground_state_load(temperature: float = 0.0) -> float:
    """Compute the load below which the memories have a lower free energy than the spin glass.

    Parameters
    ----------
    temperature : float, default 0.0
        Temperature T, from 0 to 1. Above 0.95 the result is extrapolated as (1 − T)².

    Returns
    -------
    float
        Load α = M/N.
    """
    t = checks.validate_number("temperature", temperature, 0, 1)
    if t > _MAX_TEMPERATURE:
        return ground_state_load(_MAX_TEMPERATURE) * _compute_load_scale(t)
    return _find_retrieval_state(
        lambda s: s.free_energy - _solve_glass(s.load, t).free_energy, t
    ).load


def glass_temperature(load: float) -> float:
    """Compute the spin-glass transition temperature, above which the network is paramagnetic.

    Parameters
    ----------
    load : float
        Load α = M/N, at least 0.

    Returns
    -------
    float
        T_g = 1 + √α.
    """
    return 1 + math.sqrt(checks.validate_number("load", load, 0))


def hopfield_phase(load: float, temperature: float) -> str:
    """Classify a point of the replica-symmetric phase diagram.

    Parameters
    ----------
    load, temperature : float
        Load α = M/N and temperature T, each at least 0.

    Returns
    -------
    str
        "recall" (the memories are the ground states), "metastable", "glass" or "melted".
    """
    if checks.validate_number("temperature", temperature, 0) >= glass_temperature(load):
        return "melted"
    if retrieval_overlap(load, temperature) == 0:
        return "glass"
    return "recall" if load < ground_state_load(temperature) else "metastable"


def mixture_temperature() -> float:
    """Compute the temperature below which a symmetric mixture of three memories is stable.

    Returns
    -------
    float
        Temperature T at load α = 0.
    """

    def compute_stability(t: float) -> float:  # against asymmetry between the three overlaps
        m = _find_root(lambda m: (math.tanh(3 * m / t) + math.tanh(m / t)) / 4 - m, 1e-6, 1)
        return 1 - (1 - math.tanh(m / t) ** 2) / t

    return _find_root(compute_stability, 0.1, 0.9)


def polynomial_capacity(size: int, degree: int) -> float:
    """Compute how many memories a dense network stores before a given one has a bit error.

    Parameters
    ----------
    size : int
        Number of neurons N, at least 2.
    degree : int
        Polynomial degree a, from 2 to 30.

    Returns
    -------
    float
        The asymptotic capacity N^(a−1) / (2 (2a−3)!! ln N).
    """
    size, degree = (
        checks.validate_integer("size", size, 2),
        checks.validate_integer("degree", degree, 2, 30),
    )
    return size ** (degree - 1) / (2 * math.prod(range(2 * degree - 3, 0, -2)) * math.log(size))


def exponential_capacity_rate(flipped: float = 0.0) -> float:
    """Compute the rate α below which the exponential network recalls all of e^(αN) memories.

    Parameters
    ----------
    flipped : float, default 0.0
        Fraction f of flipped bits in the cue, from 0 to 0.5.

    Returns
    -------
    float
        I(1 − 2f)/2, where I(x) = [(1 + x) ln(1 + x) + (1 − x) ln(1 − x)]/2.
    """
    x = 1 - 2 * checks.validate_number("flipped", flipped, 0, 0.5)
    return sum(y * math.log(y) for y in (1 + x, 1 - x) if y > 0) / 4


def _find_root(function: Callable[[float], float], low: float, high: float) -> float:
    return solvers.find_root(function, low, high, tolerance=1e-12)


def _solve_zero_load(t: float) -> float:
    """Return the overlap at α = 0, where m = tanh(m/T)."""
    return _find_root(lambda m: math.tanh(m / t) - m, 1e-12, 1) if t else 1.0


def _compute_load_scale(t: float) -> float:
    return ((1 - t) / (1 - _MAX_TEMPERATURE)) ** 2


def _compute_averages(m: float, sigma: float, t: float) -> tuple[float, float, float]:
    """Return ⟨tanh(h/T)⟩, C and ⟨T ln 2cosh(h/T)⟩ over h = m + σz."""
    h, density = np.array([m]), np.ones(1)
    if t:  # steps in u of up to min(0.2, 0.6 σ/T) lose no precision
        stride = max(int(min(0.2, 0.6 * sigma / t) / _U_STEP), 1)
        h, density = m + t * _U[::stride], _DENSITY[::stride] / _DENSITY[::stride].sum()
    sign = solvers.erf(h / (sigma * math.sqrt(2)))
    slope = math.sqrt(2 / math.pi) / sigma * np.exp(-0.5 * (h / sigma) ** 2)
    return (
        float(density @ sign),
        float(density @ slope),
        float(density @ (h * sign + sigma**2 * slope)),
    )


def _build_state(m: float, sigma: float, t: float) -> ReplicaState:
    """Return the state with the load and free energy at which m and σ solve the equations."""
    _, c, log_cosh = _compute_averages(m, sigma, t)
    q = 1 - t * c
    load = sigma**2 * (1 - c) ** 2 / q
    crosstalk_term = load * (1 + t * math.log(1 - c) - q / (1 - c)) + sigma**2 * c
    return ReplicaState(load, m, sigma, (m**2 + crosstalk_term) / 2 - log_cosh)


def _solve_retrieval(sigma: float, t: float) -> ReplicaState:
    min_overlap = 0.999 * critical_state(t).overlap
    return _build_state(
        _find_root(lambda m: _compute_averages(m, sigma, t)[0] - m, min_overlap, 1.001), sigma, t
    )


def _find_retrieval_state(residual: Callable[[ReplicaState], float], t: float) -> ReplicaState:
    """Return the retrieval state at which `residual`, an increasing function of load, is zero."""
    max_sigma = critical_state(t).crosstalk
    if residual(limit_state := _solve_retrieval(max_sigma, t)) <= 0:
        return limit_state
    return _solve_retrieval(
        _find_root(lambda sigma: residual(_solve_retrieval(sigma, t)), max_sigma / 6, max_sigma), t
    )


def _solve_glass(load: float, t: float) -> ReplicaState:
    def compute_residual(sigma: float) -> float:
        c = _compute_averages(0, sigma, t)[1]
        return sigma * (1 - c) - math.sqrt(load * (1 - t * c))

    return _build_state(0, _find_root(compute_residual, 0.05, 3), t)
