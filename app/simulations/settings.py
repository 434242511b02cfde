"""Derives a figure's settings from the param parameters of a user's simulation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import param

from ..state.parameters import Choice, Flag, Integer, Number, Setting, create_seed_parameter
from ..state.tab_state import State
from .base import Simulation

_UNBOUNDED = 10**12
_PAGE_KEYS = "v g tab view theme embed present linked via panes controls caption simulation"
_LESSON_KEYS = "lesson scene reached article"


class RunnerState(State):
    """The settings of every simulation."""

    steps_per_frame = Number(
        1.0, "Steps per frame", 0.01, 1000, stops=[0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
    )
    seed = create_seed_parameter()
    brush_radius = Integer(6, "Brush radius", 0, 50, unit=lambda state, context: "%")


@dataclass(frozen=True)
class ParameterControl:
    """A setting, and the user's parameter that it sets."""

    parameter_name: str
    setting: Setting[Any]
    needs_restart: bool
    objects: Mapping[str, Any] | None = None  # of a selector, by their text in a link

    def to_parameter_value(self, value: Any) -> Any:
        return self.objects[value] if self.objects else value

    def to_setting_value(self, value: Any) -> Any:
        return _find_key(self.objects, value) if self.objects else value


def create_controls(simulation: Simulation) -> dict[str, ParameterControl]:
    """Return a control for each number, boolean and selector, by its link key."""
    reserved_keys = {*dir(RunnerState), *_PAGE_KEYS.split(), *_LESSON_KEYS.split()}
    controls = {}
    for name, parameter in simulation.param.objects("existing").items():
        is_hidden = name.startswith("_") or parameter.readonly or (parameter.precedence or 0) < 0
        if not is_hidden and (control := _create_control(parameter, getattr(simulation, name))):
            controls[f"{name}_" if name in reserved_keys else name] = control
    return controls


def _create_control(parameter: Any, value: Any) -> ParameterControl | None:
    objects, label = None, parameter.label
    setting: Setting[Any]
    if isinstance(parameter, param.Boolean) and not isinstance(parameter, param.Event):
        setting = Flag(bool(value), label)
    elif isinstance(parameter, param.Number) and isinstance(value, Real):
        setting = _create_number(parameter, value)
    elif isinstance(parameter, param.Selector) and not isinstance(parameter, param.ListSelector):
        objects = {str(key): item for key, item in parameter.get_range().items()}
        if not (default := _find_key(objects, value)):
            return None
        setting = Choice(default, label, {key: key for key in objects})
    else:
        return None
    return ParameterControl(parameter.name, setting, parameter.constant, objects)


def _find_key(objects: Mapping[str, Any], value: Any) -> str:
    identical = [key for key, item in objects.items() if item is value]
    return next(iter(identical or (key for key, item in objects.items() if item == value)), "")


def _create_number(parameter: Any, value: Any) -> Setting[Any]:
    """On a side without a bound or a soft bound, the slider ends |`value`| away from `value`."""
    is_integer = isinstance(parameter, param.Integer)
    value = int(value) if is_integer else float(value)
    centre = value if math.isfinite(value) else 0
    bounds, soft_bounds = parameter.bounds or (None, None), parameter.softbounds or (None, None)
    limits, ends = [], []
    for side, sign in enumerate((-1, 1)):
        limit, end = bounds[side], soft_bounds[side]
        if limit is None or not math.isfinite(limit):
            limit, default_end = (
                sign * max(_UNBOUNDED, abs(value)),
                centre + sign * abs(centre or 1),
            )
        else:
            if not parameter.inclusive_bounds[side]:
                limit -= sign * (1 if is_integer else 1e-6 * abs(centre - limit))
            default_end = limit
        limits.append(limit)
        ends.append(default_end if end is None else end)
    (low, high), label = limits, parameter.label
    if is_integer:
        return Integer(value, label, low, high, slider=(ends[0], ends[1]), step=parameter.step or 1)
    step = parameter.step or 10.0 ** math.floor(math.log10((ends[1] - ends[0]) / 200 or 1))
    return Number(value, label, low, high, slider=(ends[0], ends[1]), step=step)
