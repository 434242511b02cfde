"""The handler of each message of the page protocol. Every transport uses this table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Protocol

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

from ..engine import history, transitions, undo, url_codec
from ..engine.app_state import AppState
from ..engine.figure_selection import ALL_PANES, FigureSelection
from ..engine.tab_lookup import find_tab
from ..engine.updates import cross_bridge
from ..figures.plot import Plot
from ..figures.theme import THEMES
from ..figures.tidy import build_tidy_rows
from ..figures.view import Tab, View
from ..state.actions import Action, PointerEvent, StateUpdate
from ..state.context import Context
from ..state.csv_writer import encode_csv
from ..state.results import Result
from ..state.tab_state import State
from . import protocol
from .store_sync import StoreSync


class Controller(Protocol):
    """The part of `SessionController` that a handler uses."""

    context: Context
    app_state: AppState
    is_open: bool
    theme: str
    result: Result | None
    store_sync: StoreSync
    scene_states: dict[str, State]

    def dispatch_message(self, message: protocol.Message) -> None: ...
    def apply_transition(self, transition: Callable[..., AppState], *arguments: Any) -> None: ...
    def apply_update(self, update: StateUpdate, *, updates_g: bool = True) -> None: ...
    def invalidate_view(self, *, should_restart: bool) -> None: ...
    def enter_view(self, tab: Tab, view: View) -> AbstractContextManager[None]: ...


def open_link(controller: Controller, message: protocol.OpenLink) -> None:
    before, is_scene = controller.app_state, message.scope == "scene"
    controller.invalidate_view(should_restart=is_scene)
    if not controller.is_open:
        controller.is_open = True
        app = url_codec.parse_url(message.link, controller.context)
        controller.app_state = app.with_notices(*before.notices)
        return
    allowed_tabs = before.tabs if message.tabs is None else message.tabs
    after, tab_ids = history.open_link(before, message.link, message.scope, allowed_tabs)
    controller.app_state = after
    if text := history.describe_replaced_work(before, after, controller.scene_states, is_scene):
        link, scope = url_codec.serialize_url(before), "all" if is_scene else message.scope
        undo_message = {"type": message.tag, "link": link, "tabs": tab_ids, "scope": scope}
        controller.store_sync.record_loss(text, undo_message)
    if is_scene:
        controller.scene_states |= {tab_id: after.states[tab_id] for tab_id in tab_ids}


def open_view(controller: Controller, message: protocol.OpenView) -> None:
    controller.apply_transition(transitions.open_view, message.tab, message.view)


def set_theme(controller: Controller, message: protocol.SetTheme) -> None:
    controller.theme = checks.validate_choice("theme", message.theme, THEMES)


def resume_lesson(controller: Controller, message: protocol.ResumeLesson) -> None:
    app = controller.app_state
    controller.scene_states = {name: app.tabs[name].default_state for name in app.states}


def set_simulation(controller: Controller, message: protocol.SetSimulation) -> None:
    controller.context.lattice.simulation_id = message.id or None


def erase_data(controller: Controller, message: protocol.EraseData) -> None:
    text = "Your data has been removed from this browser."
    controller.apply_update(StateUpdate(erased_prefixes=[""], loss_message=text))
    controller.context.cache.clear()


def undo_settings(controller: Controller, message: protocol.UndoSettings) -> None:
    tab = find_tab(controller.app_state.tabs, message.tab)
    if any(len(texts) != 2 for texts in message.settings.values()):
        raise UserInputError("each setting of an undo must have an old and a new text")
    with controller.enter_view(tab, tab.get_view(message.view)):
        app = controller.app_state
        update = undo.create_inverse_update(app, message.settings, message.replaces_entries)
        controller.apply_update(update, updates_g=False)


def revert_loss(controller: Controller, message: protocol.RevertLoss) -> None:
    undo_messages = controller.store_sync.revert_entries(message.id)
    controller.apply_transition(transitions.constrain_state)
    for data in undo_messages:
        controller.dispatch_message(protocol.parse_message(data))


def set_values(controller: Controller, message: protocol.SetValues) -> None:
    controller.apply_transition(transitions.set_from_control, message.values)


def set_text(controller: Controller, message: protocol.SetText) -> None:
    value = controller.app_state.state.get_parameter(message.key).parse_input(message.text)
    controller.apply_transition(transitions.set_from_control, {message.key: value})


def set_linked(controller: Controller, message: protocol.SetLinked) -> None:
    controller.apply_transition(transitions.set_linked, message.on)


def set_details(controller: Controller, message: protocol.SetDetails) -> None:
    selection = FigureSelection(ALL_PANES if message.on else None)
    controller.app_state = replace(controller.app_state, selection=selection)


def run_action(controller: Controller, message: protocol.RunAction) -> None:
    app, context = controller.app_state, controller.context
    action = app.view.named_controls.get(message.control)
    if not isinstance(action, Action):
        raise UserInputError(f"view {app.view.id!r} has no button {message.control!r}")
    is_visible = action.is_visible is None or action.is_visible(app.state, context)
    if is_visible and action.is_enabled(app.state, context):
        controller.apply_update(action.run(app.state, context))


def follow_bridge(controller: Controller, message: protocol.CrossBridge) -> None:
    app = controller.app_state
    bridge = app.view.bridges[
        checks.validate_integer("index", message.index, 0, len(app.view.bridges) - 1)
    ]
    controller.app_state = cross_bridge(app, bridge, url_codec.serialize_bridge_origin(app, bridge))


def handle_pointer(controller: Controller, message: protocol.PointerInput) -> None:
    app = controller.app_state
    pane = app.view.panes.get(message.pane)
    if pane is None or message.event not in pane.handlers:
        raise UserInputError(f"pane {message.pane!r} has no handler for {message.event!r}")
    path = checks.validate_floats("path", message.path, 2).tolist() if message.path else []
    if any(len(point) != 2 for point in path):
        raise UserInputError("each point of path must have two coordinates")
    event = PointerEvent(
        x=checks.validate_number("x", message.x),
        y=checks.validate_number("y", message.y),
        index=checks.validate_integer("index", message.index, 0),
        key=message.key,
        path=[(x, y) for x, y in path],
    )
    controller.apply_update(pane.handlers[message.event](app.state, controller.context, event))


def download_data(controller: Controller, message: protocol.DownloadData) -> None:
    app, result = controller.app_state, controller.result
    pane = app.view.panes.get(message.pane)
    if not (isinstance(pane, Plot) and result):
        raise UserInputError(f"pane {message.pane!r} is not a plot that has data")
    tables = dict(result.tables)
    for name in message.tables.keys() & pane.get_required_columns().keys():
        columns = message.tables[name]
        if columns.keys() != {*pane.get_required_columns()[name]}:
            raise UserInputError(f"the page sent other columns than those of the table {name!r}")
        rows = checks.validate_floats(name, [*columns.values()], 2)
        tables[name] = dict(zip(columns, rows, strict=True))
    content = encode_csv(build_tidy_rows(pane, replace(result, tables=tables)))
    file_name = f"gibbslab-{app.tab.public_id}-{app.view.id}-{message.pane}.csv"
    controller.apply_update(StateUpdate(file=(file_name, content)))


HANDLERS: dict[type[protocol.Message], Callable[[Controller, Any], None]] = {
    protocol.OpenLink: open_link,
    protocol.OpenView: open_view,
    protocol.SetTheme: set_theme,
    protocol.ResumeLesson: resume_lesson,
    protocol.SetSimulation: set_simulation,
    protocol.EraseData: erase_data,
    protocol.UndoSettings: undo_settings,
    protocol.RevertLoss: revert_loss,
    protocol.Refresh: lambda controller, message: None,  # every message is followed by a reply
    protocol.SetValues: set_values,
    protocol.SetText: set_text,
    protocol.SetLinked: set_linked,
    protocol.SetDetails: set_details,
    protocol.RunAction: run_action,
    protocol.CrossBridge: follow_bridge,
    protocol.PointerInput: handle_pointer,
    protocol.DownloadData: download_data,
}
