"""Pure functions from one `AppState` to the next. They read its context, and never write to it."""

import contextlib
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from gibbslab.core.errors import UserInputError

from ..figures.view import Tab, View
from ..state.coupling import TemperatureUndefined
from .app_state import AppState, clamp_beta_ratio
from .figure_selection import ALL_PANES, FigureSelection
from .tab_lookup import find_tab


def constrain_state(app: AppState, values: Mapping[str, Any] | None = None) -> AppState:
    """Assign `values`, and move each setting to the nearest value that the others allow."""
    tab_id, values = app.tab.id, values or {}
    requested = app.get_requested_state().replace(**values)
    state = requested.constrain_values(app.context)
    allowed = state.to_dict()
    discarded = {*values, *requested.get_requirements()}  # the user gets a notice about these
    displaced = {key: value for key, value in app.displaced.items() if key[0] != tab_id} | {
        (tab_id, name): value
        for name, value in requested.to_dict().items()
        if value != allowed[name] and name not in discarded
    }
    return replace(app, states={**app.states, tab_id: state}, displaced=displaced)


def set_values(app: AppState, values: Mapping[str, Any], *, updates_g: bool = True) -> AppState:
    """Assign each valid value, and add a notice for each invalid one."""
    before, valid = app.state, {}
    for name, value in values.items():
        parameter = None
        try:
            parameter = before.get_parameter(name)
            valid[name] = parameter.validate_value(value)
        except UserInputError as error:
            app = app.with_notices(
                parameter.describe_invalid_value(value) if parameter else str(error)
            )
    app = pin_settings(constrain_state(app, valid), valid)
    if app.coupling.key in valid:
        resets = app.pending_resets - {app.temperature_id}
        app = replace(app, pending_resets=resets, sync_reason="")
        if updates_g and (g := app.get_shared_ratio()) is not None:
            app = set_shared_ratio(app, g, app.view_label)
        app = _mark_synced(app)
    elif any(getattr(before, key) != getattr(app.state, key) for key in app.coupling.data_keys):
        app = mark_new_data(app)
    return sync_temperature(explain_adjustments(app, valid))


def set_from_control(app: AppState, values: Mapping[str, Any]) -> AppState:
    """Assign `values` and the settings that depend on them."""
    return set_values(app, {**app.state.get_dependent_updates(values), **values})


def pin_settings(app: AppState, names: Collection[str]) -> AppState:
    return replace(app, pinned=app.pinned | {(app.tab.id, name) for name in names})


def explain_adjustments(app: AppState, requested: Mapping[str, Any]) -> AppState:
    """Add a notice for each setting that did not get its `requested` value."""
    state, actual = app.state, app.state.to_dict()
    # An empty choice requests whichever option applies.
    adjusted = [name for name, value in requested.items() if value not in (actual[name], "")]
    # Missing data also explains the other adjustments.
    missing = [name for name in state.replace(**requested).get_requirements() if name in adjusted]
    notices = (
        state.get_parameter(name).explain_adjustment(requested[name], actual[name], app.context)
        for name in missing or adjusted
    )
    return app.with_notices(*notices)


def open_view(app: AppState, tab_id: str, view_id: str | None = None) -> AppState:
    """Open a view as a click does. Without `view_id`, open the tab's last view."""
    tab = find_tab(app.tabs, tab_id, view_id)
    if view_id is None:
        recent_tabs = [app.tab, *(app.tabs[name] for name in reversed([*app.views]))]
        tab = next(other for other in recent_tabs if other.public_id == tab.public_id)
    view = app.views[tab.id] if view_id is None else tab.get_view(view_id)
    if view is app.view:
        return app
    app = switch_view(_leave_view(app), tab, view)
    app = replace(
        app, selection=FigureSelection(ALL_PANES if tab.id in app.detailed_tabs else None)
    )
    return pin_settings(_apply_initial_settings(sync_temperature(app)), view.setting_names)


def switch_view(app: AppState, tab: Tab, view: View) -> AppState:
    """Make `view` the open one, without any of the effects of `open_view`."""
    app = replace(app, tab=tab)
    for name in {*app.view.private_settings} ^ {*view.private_settings}:
        app = _swap_settings(app, name, f"other_{name}")
    return constrain_state(replace(app, views={**app.views, tab.id: view}))


def adopt_tabs(app: AppState, other: AppState, tab_ids: Collection[str]) -> AppState:
    """Open the view of `other`, and take its settings for `tab_ids` only."""
    app = _leave_view(app)
    sources = {name: other if name in tab_ids else app for name in app.views}
    return replace(
        app,
        tab=other.tab,
        selection=other.selection,
        notices=app.notices + other.notices,
        views={name: source.views[name] for name, source in sources.items()},
        states={
            **app.states,
            **{n: other.states.get(n) or app.tabs[n].default_state for n in tab_ids},
        },
        unlinked_tabs=frozenset(n for n, source in sources.items() if n in source.unlinked_tabs),
        detailed_tabs=frozenset(n for n, source in sources.items() if n in source.detailed_tabs),
        pinned=frozenset(k for s in (app, other) for k in s.pinned if sources[k[0]] is s),
        synced={k: v for s in (app, other) for k, v in s.synced.items() if sources[k[0]] is s},
        displaced={
            k: v for s in (app, other) for k, v in s.displaced.items() if sources[k[0]] is s
        },
    )


def set_linked(app: AppState, is_linked: bool) -> AppState:
    tab_id = app.tab.id
    unlinked = app.unlinked_tabs - {tab_id} if is_linked else app.unlinked_tabs | {tab_id}
    synced = {key: has_diverged for key, has_diverged in app.synced.items() if key[0] != tab_id}
    return sync_temperature(replace(app, unlinked_tabs=unlinked, synced=synced, sync_reason=""))


def set_shared_ratio(app: AppState, g: float, source: str) -> AppState:
    """Change g. Each temperature follows when its view next opens."""
    if math.isclose(g := clamp_beta_ratio(g), app.g, rel_tol=1e-9):
        return app
    return replace(app, g=g, g_source=source, synced={})


def mark_new_data(app: AppState) -> AppState:
    return replace(app, pending_resets=app.pending_resets | {app.temperature_id})


def sync_temperature(app: AppState) -> AppState:
    """Give the open temperature g = 1 if its data is new, or else g if it has not taken this g."""
    if app.is_sync_deferred:
        return app
    if app.temperature_id in app.pending_resets:
        app = replace(app, pending_resets=app.pending_resets - {app.temperature_id})
        return apply_beta_ratio(app, 1.0, "reset for new data")
    if app.temperature_id in app.synced:
        return app
    source = app.g_source.removeprefix(f"{app.tab.title}: ")
    return apply_beta_ratio(app, app.g, source and f"followed {source}")


def apply_beta_ratio(app: AppState, g: float, reason: str = "") -> AppState:
    """Set the open temperature to its value at `g`, if it is linked."""
    if not app.is_linked:
        return app
    app = _mark_synced(app)
    with contextlib.suppress(TemperatureUndefined):
        value = app.get_temperature_at(g)
        if not math.isclose(value, getattr(app.state, app.coupling.key), rel_tol=1e-5):
            app = replace(app, sync_reason=reason)
        return constrain_state(app, {app.coupling.key: value})
    return app


def _mark_synced(app: AppState, has_diverged: bool = False) -> AppState:
    return replace(app, synced={**app.synced, app.temperature_id: has_diverged})


def _apply_initial_settings(app: AppState) -> AppState:
    initial, name = app.view.initial_settings, app.coupling.key
    values = {key: value for key, value in initial.items() if (app.tab.id, key) not in app.pinned}
    if name in values:
        with contextlib.suppress(TemperatureUndefined):
            # An initial temperature suits only the default system, with all the other values.
            if not math.isclose(app.get_temperature_at(1), app.state.get_parameter(name).default):
                return app
        if app.g_source or values != initial:
            del values[name]
    return constrain_state(app, values)


def _leave_view(app: AppState) -> AppState:
    """Record whether g still determines the temperature. If not, links must hold its value."""
    detailed = app.detailed_tabs - {app.tab.id}
    if app.selection.panes == ALL_PANES:
        detailed |= {app.tab.id}
    views = {name: view for name, view in app.views.items() if name != app.tab.id}
    views[app.tab.id] = app.view
    app = replace(app, sync_reason="", detailed_tabs=detailed, views=views)
    if app.temperature_id in app.synced:
        with contextlib.suppress(TemperatureUndefined):
            expected, value = app.get_temperature_at(app.g), getattr(app.state, app.coupling.key)
            return _mark_synced(app, not math.isclose(value, expected, rel_tol=1e-5))
    return app


def _swap_settings(app: AppState, first: str, second: str) -> AppState:
    state, tab_id = app.state, app.tab.id
    twins = {(tab_id, first): (tab_id, second), (tab_id, second): (tab_id, first)}
    return replace(
        app.with_state(
            state.replace(**{first: getattr(state, second), second: getattr(state, first)})
        ),
        synced={twins.get(key, key): has_diverged for key, has_diverged in app.synced.items()},
        pending_resets=frozenset(twins.get(key, key) for key in app.pending_resets),
        pinned=frozenset(twins.get(key, key) for key in app.pinned),
    )
