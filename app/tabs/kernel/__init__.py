"""The kernel-regression tab."""

from gibbslab.core import regression

from ...view_api import Tab
from . import ball, circle, fit, head, tradeoff
from .arrays import ARRAYS
from .state import LINK, KernelState

TAB = Tab(
    "kernel",
    "Kernels",
    KernelState,
    views=[fit.VIEW, tradeoff.VIEW, circle.VIEW, head.VIEW, ball.VIEW],
    coupling=LINK,
    warm_up=regression.warm_up,
    receives={"head": head.receive_head, "radius": ball.receive_radius},
    arrays=[ARRAYS],
)
