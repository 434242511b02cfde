"""JSON descriptions of a view and its controls, for the browser."""

from typing import Any

from ..figures import glossary
from ..state.actions import Action, Upload, get_control_name
from ..state.coupling import TemperatureUndefined
from ..state.parameters import Choice
from .app_state import AppState
from .choices import describe_choices, get_action_label, is_control_applicable
from .figure_selection import ALL_PANES
from .tab_lookup import list_group


def describe_view(app_state: AppState, theme: str) -> dict[str, Any]:
    view, selection, layout = app_state.view, app_state.selection, app_state.get_layout(theme)
    main = selection.get_main_controls(view)
    inline = {
        name: [item for item in map(get_control_name, pane.controls) if item not in main]
        for name, pane in layout.panes.items()
    }
    assigned = {*main, *(item for names in inline.values() for item in names)}
    others = [name for name in view.named_controls if name not in assigned]
    group = list_group(app_state.tabs, app_state.tab.public_id)
    visible_panes = selection.get_visible_panes(view)
    has_details = (
        len(visible_panes) < len(view.panes)
        or main != view.get_main_controls(has_details=True)
        or bool(selection.caption)
    )
    return {
        "tab": app_state.tab.public_id,
        "id": view.id,
        "title": f"{app_state.tab.title}: {view.title}",
        "question": view.question,
        "views": [(other.id, other.title) for tab in group for other in tab.views],
        "figure": layout.describe_layout(f"{app_state.tab.id}-{view.id}-{theme}"),
        "theme": theme,
        "subject": visible_panes,
        "main": main,
        "more": others if selection.controls is None else [],
        "inline": inline,
        "slider": selection.get_slider(view),
        "caption": selection.caption,
        # The action of the Details button: show all panes, return to the default ones, or none.
        "details": "open" if has_details else "close" if selection.panes == ALL_PANES else None,
        "chosen": selection.controls is not None or selection.panes not in (None, ALL_PANES),
        "choices": describe_choices(app_state),
        "refresh": view.refresh,
        "glossary": glossary.describe_glossary(app_state.tab.id, view.id),
    }


def describe_controls(app_state: AppState) -> dict[str, Any]:
    """Return the description of each applicable control, by name."""
    state, context = app_state.state, app_state.context
    descriptions: dict[str, Any] = {}
    for name, control in app_state.view.named_controls.items():
        if not is_control_applicable(app_state, control):
            continue
        if isinstance(control, Upload):
            descriptions[name] = {
                "kind": "upload",
                "label": control.label,
                "accept": control.accept,
                "multiple": control.multiple,
                "megabytes": context.host.limits.upload_mb,
            }
        elif isinstance(control, Action):
            enabled = control.is_enabled(state, context)
            label = get_action_label(app_state, control)
            descriptions[name] = {"kind": "action", "label": label, "enabled": enabled}
            descriptions[name]["isSingleUse"] = control.is_single_use
        else:
            parameter = state.get_parameter(control)
            value = getattr(state, name)
            initial = [view.initial_settings.get(name) for view in app_state.tab.views]
            is_changed = value not in (
                parameter.constrain_value(parameter.default, state, context),
                *initial,
            )
            if (
                is_changed
                or name not in app_state.view.inherited_settings
                or name in (app_state.selection.controls or ())
            ):
                descriptions[name] = parameter.describe_control(state, context)
                descriptions[name]["changed"] = (
                    parameter.format_for_display(value) if is_changed else None
                )
    if app_state.coupling.key in descriptions:
        descriptions[app_state.coupling.key]["link"] = _describe_coupling(app_state)
    return descriptions


def describe_bridges(app_state: AppState) -> list[dict[str, Any]]:
    return [
        {"index": index, "label": bridge.label, "kind": bridge.kind}
        for index, bridge in enumerate(app_state.view.bridges)
        if bridge.is_visible is None or bridge.is_visible(app_state.state, app_state.context)
    ]


def suggest_smaller_size(app_state: AppState) -> dict[str, Any] | None:
    """Return a button that reduces the size setting with the largest ratio to its default."""
    state, suggestions = app_state.state, []
    for name in [name for name in app_state.tab.size_keys if name in app_state.view.named_controls]:
        parameter, value = state.get_parameter(name), getattr(state, name)
        if isinstance(parameter, Choice):
            options = list(parameter.get_options(state, app_state.context))
            lower = options[max(options.index(value) - 1, 0)]
        else:
            lower = parameter.constrain_value(value // 2, state, app_state.context)
        if lower != value and is_control_applicable(app_state, name):
            label = f"Set “{parameter.label}” to {parameter.format_for_display(lower)}"
            suggestions.append(
                (int(value) / int(parameter.default), {"label": label, "values": {name: lower}})
            )
    return max(suggestions, key=lambda suggestion: suggestion[0])[1] if suggestions else None


def _describe_coupling(app_state: AppState) -> dict[str, Any]:
    coupling = app_state.coupling
    try:
        meaning = {
            "formula": coupling.formula,
            "unit": coupling.reference_description,
            "followed": app_state.sync_reason,
        }
        direction = (
            "" if app_state.selection.panes == ALL_PANES else coupling.direction_label
        )  # only Details displays g
        return {
            "on": app_state.is_linked,
            "g": app_state.get_beta_ratio(),
            "plainly": direction,
            **meaning,
        }
    except TemperatureUndefined as reason:
        return {"on": False, "why": str(reason)}
