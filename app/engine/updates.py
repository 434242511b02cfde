"""The two operations that write to the visitor's store before they make a transition."""

from ..state.actions import StateUpdate
from ..state.coupling import Bridge
from . import transitions
from .app_state import AppState


def apply_update(app: AppState, update: StateUpdate, *, updates_g: bool = True) -> AppState:
    app.context.store.update(update.store)
    app.context.store.erase_prefixes(update.erased_prefixes)
    app = app.with_notices(*update.notices)
    if update.view:
        app = transitions.open_view(app, app.tab.id, update.view)
    if update.has_new_data:
        app = transitions.mark_new_data(app)
    return transitions.set_values(app, update.settings, updates_g=updates_g)


def cross_bridge(app: AppState, bridge: Bridge, origin: str = "") -> AppState:
    """Open the bridge's tab on its payload. `origin` is a link that reproduces the payload."""
    payload = bridge.pack_payload(app.state, app.context)
    app.context.store.update({bridge.entry: {**payload, "origin": origin}})
    app = transitions.open_view(app, bridge.to)
    update = app.tab.receives[bridge.payload](app.state, app.context)
    return apply_update(app, update, updates_g=False)
