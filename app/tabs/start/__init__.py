"""The Start page: five systems at one temperature, and the figures of its scrolling story."""

from gibbslab.core import LatticeGas

from ...view_api import Context, Tab
from . import bars, five
from .state import TEMPERATURE_COUPLING, StartState


def warm_up() -> None:
    """Warm up only the code that this page runs, because the first request waits for it."""
    gas = LatticeGas(4, 1.0, -2.0, dynamics="kawasaki")
    gas.sweep()
    five.compute_result(StartState(), Context(five.INTERACTIVE_HOST))


TAB = Tab(
    "start",
    "Start",
    StartState,
    views=[five.VIEW, bars.VIEW],
    coupling=TEMPERATURE_COUPLING,
    warm_up=warm_up,
)
