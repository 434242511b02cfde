"""The experiment that a `Setup` selects. Its μ protocol comes from `gibbslab.core`."""

import itertools
from dataclasses import dataclass

from gibbslab.core import LatticeGas, coexistence_mu
from gibbslab.core.lattice.protocols import ConstantMu, Jump, Protocol, Ramp

from .settings import Setup

RAMP_STEPS_PER_CYCLE = 400
QUENCH_HOLD_FRACTION = 0.1  # of a cycle
DROPLET_RADII = (0.06, 0.085, 0.14, 0.18)  # as fractions of the side


@dataclass(frozen=True)
class Experiment:
    setup: Setup
    protocol: Protocol
    restart_keys: tuple[str, ...]
    droplet_radii: tuple[float, ...] = ()  # of the initial droplets

    @property
    def identity(self) -> dict[str, object]:
        """The settings that restart the lattice when they change."""
        keys = ("view", "size", "geometry", "seed", *self.restart_keys)
        return {key: getattr(self.setup, key) for key in keys}

    def create_gas(self) -> LatticeGas:
        setup = self.setup
        start = setup.start if setup.view == "live" else "empty"
        parameters = setup.temperature, self.protocol.mu_at(0)[0], setup.coupling
        # One thread, because the frame clock distributes the cores among the simulations.
        gas = LatticeGas(
            setup.size,
            *parameters,
            setup.dynamics,
            setup.seed,
            geometry=setup.geometry,
            start=start,
            threads=1,
        )
        centres = itertools.product((setup.size / 4, 3 * setup.size / 4), repeat=2)
        for (row, column), radius in zip(centres, self.droplet_radii, strict=False):
            gas.paint(row, column, radius * setup.size)
        return gas


def get_hold_sweeps(setup: Setup) -> int:
    """Return the number of sweeps for which a quench stays below μ_c."""
    return round(QUENCH_HOLD_FRACTION * setup.period)


def create_experiment(setup: Setup) -> Experiment:
    if setup.view == "live":
        return Experiment(setup, ConstantMu(setup.mu), ("start",))
    centre, period = coexistence_mu(setup.coupling, setup.geometry), setup.period
    if setup.experiment == "ramp":
        ramp = Ramp(centre, setup.span, period, dwell=max(1, period // RAMP_STEPS_PER_CYCLE))
        return Experiment(setup, ramp, ("experiment", "span", "period"))
    if setup.experiment == "quench":
        jump = Jump(centre - setup.jump, centre + setup.jump, get_hold_sweeps(setup), period)
        return Experiment(setup, jump, ("experiment", "jump", "period", "temperature", "coupling"))
    # Just above μ_c, a vapour without initial droplets would almost never nucleate.
    restart_keys = "experiment", "droplets", "excess", "temperature", "coupling"
    radii = DROPLET_RADII if setup.droplets else ()
    return Experiment(setup, ConstantMu(centre + setup.excess), restart_keys, radii)
