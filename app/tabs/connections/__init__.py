"""The Connections tab, which compares the five systems."""

from gibbslab.core import lattice
from gibbslab.core._numerics import resampling

from ...datasets import systems
from ...view_api import Tab
from . import dial, grokking, linear, network, pitchfork, training
from .state import LINK, ConnectionsState


def warm_up() -> None:
    lattice.warm_up()
    resampling.warm_up()
    for build_system in systems.SYSTEM_BUILDERS.values():
        build_system(1.0)


TAB = Tab(
    "connections",
    "Connections",
    ConnectionsState,
    views=[dial.VIEW, pitchfork.VIEW, network.VIEW, linear.VIEW, training.VIEW, grokking.VIEW],
    coupling=LINK,
    warm_up=warm_up,
)
