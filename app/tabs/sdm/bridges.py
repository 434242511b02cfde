"""Bridges that send a radius and its fitted β to the Attention and Kernels tabs."""

from gibbslab.core.errors import UserInputError

from ...view_api import Bridge, Context, Entry
from .state import SdmState


def _pack_radius(state: SdmState, context: Context) -> Entry:
    fit = state.fit
    if fit is None:
        raise UserInputError("a radius below 2 has no fitted β")
    return {"n": state.n, "radius": state.radius, "beta": fit.beta, "log_counts": fit.log_counts}


BRIDGES: list[Bridge[SdmState]] = [
    Bridge(
        tab_id, "radius", label, "approximate", _pack_radius, lambda state, context: bool(state.fit)
    )
    for tab_id, label in (("attention", "Open in Attention"), ("kernel", "Open in Kernels"))
]
