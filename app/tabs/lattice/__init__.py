"""The lattice gas tab."""

import math

from gibbslab.core import critical_temperature
from gibbslab.core.lattice import warm_up

from ...live.settings import LiveState
from ...view_api import Context, Tab, TemperatureCoupling, TemperatureUndefined
from . import live, transition
from .state import LatticeState
from .studies import criticality, landscape, phases


def _compute_critical_beta(state: LiveState, context: Context) -> float:
    t_c = critical_temperature(state.coupling, state.geometry)
    if t_c == 0:
        raise TemperatureUndefined(
            "With no attraction there is no critical temperature to compare T with, so this "
            "slider is not linked to the other tabs."
        )
    return 1 / t_c


def _compute_reciprocal(value: float, state: LiveState) -> float:
    return 1 / value if value else math.inf


TAB = Tab(
    id="lattice",
    title="Lattice gas",
    shared_state=LatticeState,
    views=[live.VIEW, transition.VIEW, phases.VIEW, landscape.VIEW, criticality.VIEW],
    coupling=TemperatureCoupling(
        "temperature",
        _compute_critical_beta,
        "T_c/T",
        "the exact critical temperature T_c",
        _compute_reciprocal,
        _compute_reciprocal,
    ),
    size_keys=("size",),
    warm_up=warm_up,
)
