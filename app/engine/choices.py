"""The panes and controls that an author can select in Share, including those that are hidden."""

from typing import Any

from ..state.actions import Action, Upload
from ..state.parameters import Choice
from .app_state import AppState


def is_control_applicable(app_state: AppState, control: str | Action | Upload) -> bool:
    """Return whether `control` has any effect at the current settings."""
    state, context = app_state.state, app_state.context
    if isinstance(control, Upload):
        return True
    if isinstance(control, Action):
        return control.is_visible is None or bool(control.is_visible(state, context))
    parameter = state.get_parameter(control)
    if parameter.is_visible is not None and not parameter.is_visible(state):
        return False
    return not isinstance(parameter, Choice) or len(parameter.get_options(state, context)) > 1


def get_action_label(app_state: AppState, action: Action) -> str:
    return (
        action.label(app_state.state, app_state.context) if callable(action.label) else action.label
    )


def describe_choices(app_state: AppState) -> dict[str, Any]:
    """Return each one's name, kind and label, and whether a control initially applies."""
    controls = []
    for name, control in app_state.view.named_controls.items():
        is_offered = name not in app_state.view.inherited_settings and is_control_applicable(
            app_state, control
        )
        if isinstance(control, Upload):
            kind, label = "upload", control.label
        elif isinstance(control, Action):
            # A computed label may assume that the button is visible.
            has_label = is_offered or not callable(control.label)
            kind, label = "action", get_action_label(app_state, control) if has_label else ""
        else:
            parameter = app_state.state.get_parameter(name)
            kind, label = parameter.kind, parameter.label or name
        controls.append((name, kind, label, is_offered))
    panes = [(p.name, p.options["kind"], p.options["title"]) for p in app_state.view.panes.values()]
    return {"panes": panes, "controls": controls}
