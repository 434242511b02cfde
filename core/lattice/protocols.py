"""Protocols: schedules that give μ at each sweep of an experiment.

They count sweeps, not seconds, so the result does not depend on how a run is split into calls.
`start` is always the protocol's sweep index at which a call begins.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import checks
from .gas import LatticeGas, LatticeTrace


class Protocol(ABC):
    """A schedule of μ as a function of the sweep index."""

    @abstractmethod
    def mu_at(self, sweep: int) -> tuple[float, float]:
        """Return μ at a sweep, and how long it stays constant.

        Parameters
        ----------
        sweep : int
            Sweep index, from 0.

        Returns
        -------
        mu, remaining_sweeps : float
            μ, and the number of sweeps for which it holds, including this one.
        """

    def sweep(self, gas: LatticeGas, start: int, sweeps: int) -> None:
        """Run `gas` through part of the protocol.

        Parameters
        ----------
        gas : LatticeGas
            The gas, which is modified in place.
        start, sweeps : int
            The index of the first sweep and the number of sweeps, each 0 or more.
        """
        for length in self._iter_segments(gas, start, sweeps):
            gas.sweep(length)

    def trace(self, gas: LatticeGas, start: int, sweeps: int) -> LatticeTrace:
        """Run `gas` through part of the protocol and measure after each sweep.

        Parameters
        ----------
        gas : LatticeGas
            The gas, which is modified in place.
        start, sweeps : int
            The index of the first sweep and the number of sweeps, each 0 or more.

        Returns
        -------
        LatticeTrace
            The density and energy after each sweep.
        """
        return LatticeTrace.from_traces(
            [gas.trace(n) for n in self._iter_segments(gas, start, sweeps)]
        )

    def _prepare_gas(self, gas: LatticeGas, sweep: int) -> None:
        """Prepare `gas` for the segment of constant μ that begins at `sweep`."""
        if (mu := self.mu_at(sweep)[0]) != gas.mu:
            gas.mu = mu

    def _iter_segments(self, gas: LatticeGas, start: int, sweeps: int) -> Iterator[int]:
        sweep = checks.validate_integer("start", start, 0)
        end = sweep + checks.validate_integer("sweeps", sweeps, 0)
        while sweep < end:
            self._prepare_gas(gas, sweep)
            length = int(min(end - sweep, self.mu_at(sweep)[1]))
            yield length
            sweep += length


@dataclass(frozen=True)
class ConstantMu(Protocol):
    """A protocol that holds μ at `mu`."""

    mu: float

    def mu_at(self, sweep: int) -> tuple[float, float]:
        return self.mu, math.inf


@dataclass(frozen=True)
class Ramp(Protocol):
    """A stepped triangle wave: μ rises from `centre` − `span` to `centre` + `span` and returns.

    Parameters
    ----------
    centre, span : float
        The mean and the amplitude of μ.
    period : int
        Sweeps per cycle, 1 or more.
    dwell : int
        Sweeps per step, from 1 to `period`.
    """

    centre: float
    span: float
    period: int
    dwell: int

    def __post_init__(self) -> None:
        checks.validate_integer(
            "dwell", self.dwell, 1, checks.validate_integer("period", self.period, 1)
        )

    def mu_at(self, sweep: int) -> tuple[float, float]:
        offset = sweep % self.dwell
        phase = (sweep - offset) % self.period / self.period
        return self.centre + self.span * (1 - 4 * abs(phase - 0.5)), self.dwell - offset


@dataclass(frozen=True)
class Jump(Protocol):
    """A periodic quench. Each cycle after the first begins with `reset_lattice`.

    Parameters
    ----------
    before, after : float
        μ before and after the jump.
    hold : int
        Sweeps before the jump, from 0 to `period`.
    period : int
        Sweeps per cycle, 1 or more.
    condensing : bool
        Whether a reset empties the lattice (True) or fills it (False).
    """

    before: float
    after: float
    hold: int
    period: int
    condensing: bool = True

    def __post_init__(self) -> None:
        checks.validate_integer(
            "hold", self.hold, 0, checks.validate_integer("period", self.period, 1)
        )

    def mu_at(self, sweep: int) -> tuple[float, float]:
        offset = sweep % self.period
        if offset < self.hold:
            return self.before, self.hold - offset
        return self.after, self.period - offset

    def reset_lattice(self, gas: LatticeGas) -> None:
        """Empty `gas` if `condensing` is true, and otherwise fill it."""
        gas.occupancy = np.full((gas.size, gas.size), not self.condensing)

    def _prepare_gas(self, gas: LatticeGas, sweep: int) -> None:
        if sweep and sweep % self.period == 0:
            self.reset_lattice(gas)
        super()._prepare_gas(gas, sweep)
