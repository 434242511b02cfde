"""One run of a user's simulation. The live figure and `run_simulation` both step through it."""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbslab.core.errors import UserInputError

from .base import Simulation
from .numba_functions import compile_seed_function, find_numba_functions


class Stepper:
    """Holds the state, and validates what the user's methods return."""

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self.simulation, self.step = simulation, 0
        self._rng = np.random.default_rng(seed)
        self._numba_seeds = random.Random(seed) if find_numba_functions(simulation) else None
        self._observable_names: set[str] | None = None
        self._seed_numba()
        self.set_state(simulation.create_state(self._rng), "create_state")

    def set_state(self, state: Any, method_name: str) -> None:
        if state is None:
            raise UserInputError(f"{method_name} returned None; it must return the state")
        self.state = state

    def run_steps(self, step_count: int) -> None:
        for _ in range(step_count):
            self._seed_numba()
            self.set_state(self.simulation.update_state(self.state, self._rng), "update_state")
            self.step += 1

    def measure_observables(self) -> dict[str, float]:
        observables = self.simulation.measure_observables(self.state)
        if not isinstance(observables, Mapping):
            raise UserInputError(
                'measure_observables must return a dict such as {"energy": 1.0}, not '
                f"{type(observables).__name__}"
            )
        if self._observable_names is None:
            self._observable_names = set(observables)
        elif observables.keys() != self._observable_names:
            changed = ", ".join(sorted(map(str, observables.keys() ^ self._observable_names)))
            raise UserInputError(
                f"measure_observables must return the same names at every step, but {changed} "
                f"changed at step {self.step}"
            )
        return {str(name): _to_float(name, value) for name, value in observables.items()}

    def _seed_numba(self) -> None:
        """Each step is seeded, because consecutive steps may run in different threads."""
        if self._numba_seeds:
            compile_seed_function()(self._numba_seeds.getrandbits(32))


def _to_float(name: str, value: object) -> float:
    if isinstance(value, float | int):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"an array of shape {array.shape}" if array.ndim else type(value).__name__
        raise UserInputError(f"the observable {name!r} must be one real number, not {found}")
    return float(array.item())
