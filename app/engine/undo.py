"""The message that reverts one `StateUpdate`, but no setting that has changed independently."""

from collections.abc import Mapping
from typing import Any

from ..state.actions import StateUpdate
from ..state.parameters import Numbers, Text
from ..state.tab_state import State
from .app_state import AppState

REDO_NOTICE = "Undo has replaced what you made since."


def create_undo_message(app: AppState, before: State, update: StateUpdate) -> dict[str, Any]:
    """`app` has just applied `update` to `before`. Each setting maps to its old and new text."""
    old, new = before.to_dict(), app.get_requested_state().to_dict()
    names = {name for name in old if old[name] != new[name]}
    if update.has_new_data or not names.isdisjoint(app.coupling.data_keys):
        # These values describe the replaced data, so they return with it even if changed since.
        names |= {*update.settings, app.coupling.key}
    settings = {
        n: [before.get_parameter(n).format_for_link(state[n]) for state in (old, new)]
        for n in sorted(names)
    }
    return {"type": "undo", "tab": app.tab.id, "view": app.view.id, "settings": settings}


def create_inverse_update(
    app: AppState, settings: Mapping[str, Any], replaces_entries: bool
) -> StateUpdate:
    """`replaces_entries` is true if the undo has overwritten newer entries of the store."""
    values, is_destructive = {}, replaces_entries
    for name, texts in settings.items():
        parameter = app.state.get_parameter(name)
        old, new = (parameter.parse_text(str(text)) for text in texts)
        current, values[name] = getattr(app.state, name), old
        if current in (old, new):
            continue
        can_merge = isinstance(parameter, Numbers) and app.coupling.key not in settings
        if can_merge and (merged := _merge_rows(parameter, old, new, current)) is not None:
            values[name] = merged
        else:
            is_destructive |= isinstance(parameter, Text | Numbers)
    return StateUpdate(
        values, has_new_data=app.coupling.key in values, loss_message=REDO_NOTICE * is_destructive
    )


def _merge_rows(parameter: Any, *versions: tuple[float, ...]) -> list[float] | None:
    """Revert a pure deletion or insertion of rows. Return None for any other edit."""
    old, new, rows = (
        [
            version[start : start + parameter.group]
            for start in range(0, len(version), parameter.group)
        ]
        for version in versions
    )
    if [row for row in new if row in old] == old:
        rows = [row for row in rows if row in old or row not in new]
    elif [row for row in old if row in new] == new:
        for index, row in enumerate(old):
            if row not in new and row not in rows:
                rows.insert(index, row)
    else:
        return None
    merged = [number for row in rows for number in row]
    return merged if parameter.count[0] <= len(merged) <= parameter.count[1] else None
