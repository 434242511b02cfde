"""A view's results along its main slider."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.app_state import AppState
from ..engine.descriptions import describe_controls
from ..state.parameters import Choice, Flag, Integer, Playhead, resolve_step
from ..state.results import Result

_DEFAULT_SAMPLE_COUNT = 25
_RECORDABLE_KINDS = (
    "number",
    "playhead",
    "choice",
    "flag",
)  # no file can hold every text or upload


def _find_recordable_control(app_state: AppState) -> str | None:
    """Return the first selected control that applies and can be recorded, or the view's slider."""
    if app_state.selection.controls is None:
        return app_state.view.slider
    kinds = {name: control["kind"] for name, control in describe_controls(app_state).items()}
    return next(
        (name for name in app_state.selection.controls if kinds.get(name) in _RECORDABLE_KINDS),
        None,
    )


class SliderSweep:
    def __init__(
        self, app_state: AppState, report_progress: Callable[[str], None] = lambda message: None
    ) -> None:
        self.app_state, self._report_progress = app_state, report_progress
        self._stage, self._sample_count = "Computing the view", 0
        self._recordable_name = _find_recordable_control(app_state)
        self.name = self._recordable_name or app_state.view.slider
        self.parameter = app_state.state.get_parameter(self.name)

    @cached_property
    def initial_result(self) -> Result:
        return self._compute_final_result(self.app_state)

    @cached_property
    def current_value(self) -> Any:
        value, last = getattr(self.app_state.state, self.name), self.initial_result.steps or 0
        if isinstance(self.parameter, Playhead):
            return resolve_step(value, last)
        return value

    @cached_property
    def values(self) -> list[Any]:
        """The slider's values in order, including the current one."""
        app_state, parameter = self.app_state, self.parameter
        if not self._recordable_name:
            return [self.current_value]
        get_values = app_state.view.get_sweep_values if self.name == app_state.view.slider else None
        requested = (
            get_values(app_state.state, app_state.context)
            if get_values
            else self._get_default_values()
        )
        validated = [parameter.validate_value(np.asarray(value).item()) for value in requested]
        allowed = [
            parameter.constrain_value(value, app_state.state, app_state.context)
            for value in validated
        ]
        values = list(dict.fromkeys([*allowed, self.current_value]))
        return values if isinstance(parameter, Choice) else sorted(values)

    def get_state_at(self, value: Any) -> AppState:
        app, values = self.app_state, {self.name: value}
        if value != self.current_value:
            values = {**app.state.get_dependent_updates(values), **values}
        state = app.state.replace(**values).constrain_values(app.context)
        return replace(app, states={app.tab.id: state})

    def compute_result(self, value: Any) -> Result:
        self._sample_count += 1
        self._stage = f"Computing position {self._sample_count} of {len(self.values)}"
        return (
            self.initial_result
            if value == self.current_value
            else self._compute_final_result(self.get_state_at(value))
        )

    def _compute_final_result(self, app_state: AppState) -> Result:
        for result in app_state.iter_results():
            self._report_progress(
                self._stage + (f": {result.progress:.0%}" if result.progress else "")
            )
            last = result
        return last

    def _get_default_values(self) -> list[Any]:
        parameter, state, context = self.parameter, self.app_state.state, self.app_state.context
        if isinstance(parameter, Playhead):
            return list(range((self.initial_result.steps or 0) + 1))
        if isinstance(parameter, Choice):
            return list(parameter.get_options(state, context))
        if isinstance(parameter, Flag):
            return [False, True]
        control = parameter.describe_control(state, context)
        space: Any = np.geomspace if control["log"] else np.linspace
        spread = [
            float(f"{value:.3g}") for value in space(*control["slider"], _DEFAULT_SAMPLE_COUNT)
        ]
        values = [*(control["stops"] or spread), *(value for _, value in control["marks"])]
        values += control["limits"] if control["ends"] else []
        low, high = control["limits"]
        values = [value for value in values if low <= value <= high]
        return [round(value) for value in values] if isinstance(parameter, Integer) else values
