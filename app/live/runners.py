"""What the frame stream needs of a simulation, whether it is the lattice or a user's own."""

from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakValueDictionary

from gibbslab.core.errors import UserInputError

from .experiments import create_experiment
from .lattice_runner import LatticeRunner, Point
from .settings import Setup

if TYPE_CHECKING:  # the static site loads it only if it has a plugin
    from .custom_runner import CustomSetup, CustomSimulation

type RunnerSetup = Setup | CustomSetup

# By key. Only a program or the command line adds one, and its tab keeps it alive.
CUSTOM_SIMULATIONS: WeakValueDictionary[str, CustomSimulation] = WeakValueDictionary()


class Runner(Protocol):
    run_number: int  # changes with each restart
    error: str  # why it has stopped, or ""

    @property
    def identity(self) -> dict[str, object]: ...
    def get_time(self) -> float: ...
    def restart_run(self) -> None: ...
    def apply_setup(self, setup: Any) -> None: ...
    def run_sweeps(self, sweeps: int) -> None: ...
    def paint_stroke(self, start: Point, end: Point, filled: bool) -> None: ...
    def encode_frame(self) -> bytes: ...


def parse_setup(settings: dict[str, Any]) -> RunnerSetup:
    """Validate the settings in a page's message."""
    if "simulation" not in settings:
        return Setup.checked(settings)
    if source := CUSTOM_SIMULATIONS.get(str(settings["simulation"])):
        return source.parse_setup(settings)
    raise UserInputError("this server was not started with the --plugin of that simulation")


def create_runner(setup: RunnerSetup) -> Runner:
    return LatticeRunner(setup) if isinstance(setup, Setup) else setup.create_runner()


def get_identity(setup: RunnerSetup) -> dict[str, object]:
    """Return the settings that restart the simulation when they change."""
    return create_experiment(setup).identity if isinstance(setup, Setup) else setup.identity
