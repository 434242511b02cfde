"""Controls and captions that several of the tab's views share."""

from dataclasses import replace

from gibbslab.core import coexistence_mu, coexisting_densities, critical_temperature

from ...live.settings import LiveState
from ...view_api import Action, Table, create_phase_captions, create_preset_action

CONTROLS = ("coupling", "size", "speed", "geometry", "dynamics", "seed")
CRITICAL_TOLERANCE = 0.02  # relative to T_c
LATTICE_REQUIRED_TEXT = "The gas’s own marks appear only while the lattice is shown too."


def build_phase_captions(state: LiveState) -> dict[str, Table]:
    """Return captions for the current phase, or {} if the phases cannot be distinguished."""
    model = state.coupling, state.geometry
    is_subcritical = state.temperature < (1 - CRITICAL_TOLERANCE) * critical_temperature(*model)
    if state.slow or not is_subcritical or state.dynamics == "cluster":
        return {}  # cluster updates change the phase at every sweep
    return create_phase_captions(*map(float, coexisting_densities(state.temperature, *model)))


def get_sweep_temperatures(state: LiveState, *ratios: float) -> list[float]:
    """Return `ratios` times T_c, as the values of an exported slider."""
    t_c = critical_temperature(state.coupling, state.geometry) or 0.5
    return [t_c if ratio == 1 else float(f"{ratio * t_c:.3g}") for ratio in ratios]


def _get_critical_point(state: LiveState) -> dict[str, float]:
    model = state.coupling, state.geometry
    return {"temperature": critical_temperature(*model), "mu": coexistence_mu(*model)}


TO_CRITICAL_POINT: Action[LiveState] = replace(
    create_preset_action("critical", "Go to the critical point", _get_critical_point),
    is_visible=lambda state, context: state.coupling > 0,
)
