"""The sparse distributed memory (SDM) tab."""

from gibbslab.core import sdm
from gibbslab.core._numerics import resampling

from ...view_api import Tab
from . import balls, geometry, keeler, radii
from .memory import contents
from .memory import view as memory
from .state import LINK, SdmState


def warm_up() -> None:
    sdm.warm_up()
    resampling.warm_up()


TAB = Tab(
    "sdm",
    "SDM",
    SdmState,
    views=[balls.VIEW, geometry.VIEW, radii.VIEW, memory.VIEW, keeler.VIEW],
    coupling=LINK,
    warm_up=warm_up,
    receives={"memories": contents.receive_memories},
    size_keys=("hard", "stored", "memories"),
)
