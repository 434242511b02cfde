"""First-order behaviour below T_c: hysteresis, nucleation after a quench, critical droplets."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from .._runtime.results import create_dataframe
from ..checks import Floats
from . import model
from .exact import coexisting_densities, line_tension
from .gas import LatticeGas, LatticeTrace
from .model import Cells
from .protocols import Jump, Ramp


@dataclass(frozen=True)
class HysteresisLoop:
    """The mean density at each μ of a ramp up and back down.

    Attributes
    ----------
    mu : ndarray, shape (steps,)
        Chemical potentials, in ascending order.
    rising, falling : ndarray, shape (steps,)
        The mean density at each `mu` while μ increases and while it decreases.
    """

    mu: Floats
    rising: Floats
    falling: Floats

    @property
    def area(self) -> float:
        """The `loop_area` enclosed by the rising and falling branches."""
        return loop_area(np.r_[self.mu, self.mu[::-1]], np.r_[self.rising, self.falling[::-1]])

    def to_dataframe(self) -> Any:
        """Return a row for each μ.

        Returns
        -------
        pandas.DataFrame
            Columns mu, rising and falling.
        """
        return create_dataframe(mu=self.mu, rising=self.rising, falling=self.falling)


@dataclass(frozen=True)
class Quench(LatticeTrace):
    """A `LatticeTrace` of the sweeps after a jump in μ.

    Attributes
    ----------
    density, energy : ndarray, shape (sweeps,)
        N/V and H/V after each sweep.
    waited : int or None
        Number of sweeps until ρ crossed ½, or None if it did not.
    snapshots : ndarray of int8, shape (count, size, size)
        Occupancies, from the moment of the jump to the last sweep.
    """

    waited: int | None
    snapshots: Cells


def loop_area(mu: Floats, density: Floats) -> float:
    """Compute ∮ μ dρ along a path, closed from its last point back to its first.

    Parameters
    ----------
    mu, density : ndarray, shape (n,)
        The points of the path.

    Returns
    -------
    float
        The work per site that is dissipated as heat.
    """
    return float(np.trapezoid(np.r_[mu, mu[0]], np.r_[density, density[0]]))


def waiting_time(sweeps: ArrayLike, density: Floats, condensing: bool = True) -> float:
    """Find the first sweep at which the density has crossed ½.

    Parameters
    ----------
    sweeps : array_like, shape (n,)
        The sweep number of each sample.
    density : ndarray, shape (n,)
        The density of each sample.
    condensing : bool
        Whether to look for ρ > ½ (True) or ρ < ½ (False).

    Returns
    -------
    float
        An element of `sweeps`, or ∞ if the density never crosses.
    """
    has_crossed = density > 0.5 if condensing else density < 0.5
    return float(np.asarray(sweeps)[has_crossed.argmax()]) if has_crossed.any() else math.inf


def hysteresis_loop(
    gas: LatticeGas, low: float, high: float, steps: int = 61, sweeps: int = 20
) -> HysteresisLoop:
    """Ramp the chemical potential of `gas` from `low` to `high` and back.

    Parameters
    ----------
    gas : LatticeGas
        The gas, which is modified in place.
    low, high : float
        The range of μ, with `low` < `high`.
    steps : int
        Number of values of μ in each direction, 2 or more.
    sweeps : int
        Sweeps at each step, 1 or more.

    Returns
    -------
    HysteresisLoop
        The mean density at each step.
    """
    low = checks.validate_number("low", low)
    high = checks.validate_number("high", high, low, exclude_low=True)
    steps, sweeps = (
        checks.validate_integer("steps", steps, 2),
        checks.validate_integer("sweeps", sweeps, 1),
    )
    peak_sweep = (steps - 1) * sweeps  # the sweep at which μ reaches `high`
    ramp = Ramp((low + high) / 2, (high - low) / 2, period=2 * peak_sweep, dwell=sweeps)

    def measure_branch(start: int) -> Floats:
        return ramp.trace(gas, start, steps * sweeps).density.reshape(steps, sweeps).mean(axis=1)

    ramp.sweep(gas, 0, sweeps)  # burn-in
    return HysteresisLoop(
        np.linspace(low, high, steps), measure_branch(0), measure_branch(peak_sweep)[::-1]
    )


def quench(
    gas: LatticeGas, mu: float, sweeps: int = 1000, *, snapshot_every: int | None = None
) -> Quench:
    """Start `gas` in the phase that `mu` disfavours, jump to `mu`, and record its nucleation.

    Parameters
    ----------
    gas : LatticeGas
        The gas, which is modified in place. It is emptied if `mu` ≥ μ_c, and otherwise filled.
    mu : float
        Chemical potential after the jump.
    sweeps : int
        Number of sweeps, 1 or more.
    snapshot_every : int, optional
        Sweeps between snapshots, 1 or more. The first and the last lattice are always stored.

    Returns
    -------
    Quench
        The trace, the waiting time and the snapshots.
    """
    sweeps = checks.validate_integer("sweeps", sweeps, 1)
    interval = sweeps if snapshot_every is None else snapshot_every
    interval = checks.validate_integer("snapshot_every", interval, 1)
    is_condensing = model.validate_mu(mu) >= model.coexistence_mu(gas.coupling, gas.geometry)
    jump = Jump(gas.mu, mu, hold=0, period=sweeps, condensing=is_condensing)
    jump.reset_lattice(gas)
    traces, snapshots = [], [gas.occupancy]
    for start in range(0, sweeps, interval):
        traces.append(jump.trace(gas, start, min(interval, sweeps - start)))
        snapshots.append(gas.occupancy)
    trace = LatticeTrace.from_traces(traces)
    crossing_sweep = waiting_time(np.arange(1, sweeps + 1), trace.density, is_condensing)
    waited_sweeps = int(crossing_sweep) if crossing_sweep < math.inf else None
    return Quench(trace.density, trace.energy, waited_sweeps, np.array(snapshots))


def droplet_cost(radius: ArrayLike, temperature: float, mu: float, coupling: float = 1.0) -> Floats:
    """Compute the free energy 2πRσ − πR²Δρ|μ − μ_c| of a droplet on the square lattice.

    This is classical nucleation theory for a circular droplet of the stable phase: an interface
    cost minus a bulk gain.

    Parameters
    ----------
    radius : array_like
        Radius R, in lattice spacings.
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.

    Returns
    -------
    ndarray
        The cost, with the shape of `radius`. NaN at and above T_c, where there is only one phase.
    """
    r = checks.validate_floats("radius", radius)
    driving_force = _compute_driving_force(temperature, mu, coupling)
    return 2 * np.pi * r * line_tension(temperature, coupling) - np.pi * r**2 * driving_force


def critical_droplet_radius(temperature: float, mu: float, coupling: float = 1.0) -> float:
    """Compute the radius R* = σ/(Δρ|μ − μ_c|) at which `droplet_cost` is largest.

    Parameters
    ----------
    temperature, mu : float
        Temperature T (0 or more) and chemical potential μ.
    coupling : float
        Bond energy J₀, 0 or more.

    Returns
    -------
    float
        R* in lattice spacings. It is NaN at and above T_c, and otherwise ∞ at μ_c.
    """
    driving_force = _compute_driving_force(temperature, mu, coupling)
    return line_tension(temperature, coupling) / driving_force if driving_force else math.inf


def _compute_driving_force(temperature: float, mu: float, coupling: float) -> float:
    """Return Δρ|μ − μ_c|, the free energy gained per site that joins the stable phase."""
    excess_mu = model.compute_excess_mu(mu, coupling, "square")
    if model.validate_temperature(temperature) >= model.critical_temperature(coupling):
        return math.nan
    vapour, liquid = coexisting_densities(temperature, coupling)
    return float(liquid - vapour) * abs(excess_mu)
