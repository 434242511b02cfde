"""The Panel component: a state that a program owns, synchronized with the pages that display it.

`_esm`, `_stylesheets`, `_handle_msg` and `_send_msg` are the documented interface of a
JSComponent. The private parts of Panel in use are `_get_model`, `_cleanup` and, in
`environment.py`, `extension._loaded`.
"""

import contextvars
import functools
import itertools
import os
import secrets
import threading
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent
from param.parameterized import resolve_ref, resolve_value, transform_reference

from gibbslab.core.errors import UserInputError

from ...engine import transitions, url_codec
from ...engine.app_state import AppState
from ...engine.tab_lookup import list_header_tabs
from ...rendering import web_assets
from ...session.router import format_packet, parse_packet
from ...session.session import Session, call_on_loop
from ...state.formatting import format_list
from ...state.results import Result
from ...state.tab_state import State
from . import environment
from .saved_picture import SavedPicture
from .transport import PanelTransport

PAGE_PROGRAM = "page"  # the server page's own script, which uses the server's websocket
_PANEL_CDN = "//cdn.holoviz.org/"


class Figure(JSComponent):
    """A live view, or the whole lab, as a Panel viewable. `gibbslab.show` creates it.

    Examples
    --------
    >>> import gibbslab
    >>> figure = gibbslab.show("tab=sdm&view=balls&n=64", radius=11)
    >>> figure.settings.radius = 5
    >>> figure.query
    'v=1&tab=sdm&view=balls&radius=5'
    """

    program = param.String(doc="The name of the script that renders the component.")
    theme = param.String(doc="The theme, which is fixed when the figure is created.")
    tabs = param.List(doc="The id and title of each tab, if the figure is the whole lab.")
    picture_class = param.String(doc="The CSS class of a notebook's saved picture.")
    kernel_id = param.String(doc="The id of the Jupyter kernel that runs the figure, if any.")
    packet = param.String(doc="A sequence number and a packet, if the host drops custom messages.")

    _esm = web_assets.read_bundle("loader")
    _stylesheets = []  # noqa: RUF012

    def __init__(
        self,
        app_state: AppState,
        theme: str = "light",
        is_whole_lab: bool = False,
        program: str = "",
    ) -> None:
        tabs = list_header_tabs(app_state.tabs) if is_whole_lab else []
        program = program or _get_program_name()
        super().__init__(program=program, theme=theme, tabs=tabs, sizing_mode="stretch_width")
        self._app_state, self._store_version = app_state, app_state.context.store.get_version("")
        self._settings_by_tab: dict[str, State] = {}
        self._transport: PanelTransport | None = None
        self._picture: SavedPicture | None = None
        self._lock = threading.RLock()  # a notebook may receive messages in another thread
        self._unsent_update_count = 0
        self._uses_packet_parameter = False
        self._sequence_numbers = itertools.count()

    @property
    def settings(self) -> Any:
        """The open tab's link keys, as a `param.Parameterized` to assign, watch and bind."""
        app = self._app_state
        if app.tab.id not in self._settings_by_tab:
            settings = app.state.create_editable_copy(app.context, self._validate_assignment)
            settings.param.watch(self._handle_assignment, list(app.state.get_parameters()))
            self._settings_by_tab[app.tab.id] = settings
        return self._settings_by_tab[app.tab.id]

    @property
    def numbers(self) -> Mapping[str, Any]:
        """The final result's numbers by name. Those of a lattice come from a recording."""
        return dict(self._get_result().numbers)

    @property
    def query(self) -> str:
        """The link that opens these settings, without its leading question mark."""
        return url_codec.serialize_url(self._app_state, all_tabs=bool(self.tabs)).removeprefix("?")

    def to_holoviews(self) -> Any:
        """Return the plots as HoloViews elements that hold their data.

        Returns
        -------
        holoviews.Layout
            An Overlay for each visible plot, picture pane and lattice.
        """
        from ...rendering.stills import to_holoviews  # HoloViews is slow to import

        return to_holoviews(self._app_state.with_all_panes(), self._get_result(), self.theme)

    def save(  # type: ignore[override]
        self,
        filename: str | os.PathLike[str],
        *,
        width: str | float | None = None,
        bare: bool = False,
    ) -> None:
        """Write the figure to a file.

        Parameters
        ----------
        filename : str or path
            Its suffix selects a still (.svg, .pdf, .png), a page (.html), an animation (.gif) or
            the data (.csv).
        width : str or float, optional
            The width of a still, such as "3.25in" or "85mm". A number is in inches.
        bare : bool, default False
            Omit a still's headline, descriptions, equation, summary and settings.
        """
        from ...export import write_file

        file = write_file(self._app_state, Path(filename), theme=self.theme, width=width, bare=bare)
        if file.warning:
            warnings.warn(file.warning, stacklevel=2)

    def __repr__(self, depth: int = 0) -> str:
        return "gibbslab.show()" if self.tabs else f"gibbslab.show({self.query!r})"

    async def _handle_msg(self, data: Any) -> None:  # type: ignore[override]
        """This is a coroutine so that Panel calls it on the event loop."""
        channel, kind, payload = parse_packet(str(data))
        if self.program == PAGE_PROGRAM:
            return
        if kind == "ping":
            self._send_text(format_packet(channel, kind, ""))
        elif kind == "program":
            self._send_text(format_packet(channel, kind, web_assets.get_component_program()))
        elif kind == "picture" and self._picture:
            self._picture.update_image(payload)
        else:
            with self._lock:
                self._transport = self._transport or PanelTransport(
                    self._send_text, lambda: self._app_state, self._adopt_page_state
                )
                contextvars.Context().run(self._transport.receive_packet, channel, kind, payload)

    def _send_text(self, text: str) -> None:
        if self._uses_packet_parameter:
            self.packet = f"{next(self._sequence_numbers)}|{text}"
            return
        # Without a current document, Panel queues the message behind Bokeh's lock. Its fast path
        # bypasses that lock, and can lose one of two messages that are sent close together.
        contextvars.Context().run(self._send_msg, text)

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        """Panel has no public hook for display in a notebook as a child of a layout."""
        is_widget = environment.is_widget_document(doc)
        if (comm or is_widget) and environment.has_ipython_kernel() and not self._picture:
            self.kernel_id = environment.get_kernel_id()
            self.picture_class = f"gibbslab-still-{secrets.token_hex(6)}"
            self._picture = SavedPicture(
                self.picture_class, self._app_state, self._get_result, self.theme
            )
        model: Any = super()._get_model(doc, root, parent, comm)
        if is_widget or environment.is_marimo():
            # Custom messages from Python are lost here: jupyter_bokeh moves the model to another
            # document than the one that Panel sends them to, and marimo's page filters them out.
            self._uses_packet_parameter = True
            # Panel does not inline its style sheets here, and the figure uses none of them.
            model.stylesheets = [
                sheet for sheet in model.stylesheets if _PANEL_CDN not in getattr(sheet, "url", "")
            ]
        return model

    def _cleanup(self, root: Any = None) -> None:
        """Panel has no public hook for the removal of a notebook's output."""
        super()._cleanup(root)
        if self._transport and not self._models:
            call_on_loop(self._transport.loop, self._transport.close)
        if not self._models:
            self._transport = self._picture = None

    def _get_result(self) -> Result:
        app = self._app_state
        key = app.view.id, app.state, app.context.store.get_version("")
        compute = functools.partial(app.view.compute_final_result, app.state, app.context)
        return app.context.cache.get_or_compute("figure", key, compute)

    def _validate_assignment(self, name: str, value: Any) -> Any:
        """Return the value to store. A widget or parameter is followed from now on."""
        state, settings = self._app_state.state, self.settings
        if name not in state.get_parameters():
            names = format_list(state.get_parameters())
            raise UserInputError(f"{name} is not a setting of this figure, which has {names}")
        if is_reference(value):
            param.bind(functools.partial(setattr, settings, name), value, watch=True)
            value = resolve_value(value)
        value = state.get_parameter(name).coerce_value(value)
        if value != getattr(state, name):
            validate_setting_name(self._app_state, name)
        return value

    def _handle_assignment(self, *events: Any) -> None:
        with self._lock:
            before = self._app_state
            if self._settings_by_tab.get(before.tab.id) is not events[0].obj:
                return
            values = {e.name: e.new for e in events if e.new != getattr(before.state, e.name)}
            if not values:
                return
            after = transitions.set_from_control(before, values)
            self._publish_state(replace(after, notices=()), None)
        for notice in after.notices:
            warnings.warn(notice, stacklevel=1)

    def _adopt_page_state(self, session: Session) -> None:
        with self._lock:
            # Otherwise the page's state is older than what the program has assigned since.
            if session.is_queue_empty and not self._unsent_update_count:
                page, current = session.controller.app_state, self._app_state
                selection = page.selection if self.tabs else current.selection
                self._publish_state(
                    replace(page, context=current.context, selection=selection, notices=()), session
                )

    def _publish_state(self, app: AppState, source: Session | None) -> None:
        """Make `app` current, and update the other pages and the program's watchers."""
        before = self._app_state.states.get(app.tab.id) or app.tab.default_state
        values = app.state.to_dict()
        changes = {name: value for name, value in values.items() if value != getattr(before, name)}
        version, self._store_version = self._store_version, app.context.store.get_version("")
        self._app_state = app
        if self._transport and (changes or version != self._store_version):
            for session in [s for s in tuple(self._transport.sessions.values()) if s is not source]:
                self._unsent_update_count += 1
                call_on_loop(self._transport.loop, self._update_page, session, app.tab.id, changes)
        if settings := self._settings_by_tab.get(app.tab.id):
            stale = {name: v for name, v in values.items() if getattr(settings, name) != v}
            settings.param.update(stale)

    def _update_page(self, session: Session, tab_id: str, values: dict[str, Any]) -> None:
        def set_values() -> None:
            if session.controller.app_state.tab.id == tab_id:
                session.controller.apply_transition(transitions.set_values, values)

        with self._lock:
            self._unsent_update_count -= 1
            session.enqueue_task(set_values)


def is_reference(value: Any) -> bool:
    """Return whether `value` is a widget, a parameter or a bound function."""
    return bool(resolve_ref(transform_reference(value)))


def validate_setting_name(app: AppState, name: str, keyword: str | None = None) -> None:
    """Raise UserInputError unless the setting `name` can act on the open view.

    `keyword` is the array argument that the caller passed, if `name` only selects that data.
    """
    view, parameters = app.view, app.state.get_parameters()
    if name in view.setting_names:
        return
    same_label = [n for n in view.setting_names if parameters[n].label == parameters[name].label]
    equivalents = [app.coupling.key] if name in app.tab.temperature_keys else sorted(same_label)
    message = f"{keyword or name} has no effect on view={view.id}, "
    if equivalents and not keyword:
        message += f"where the keyword is {equivalents[0]}."
    else:
        message += f"which takes {format_list(sorted(view.setting_names))}."
    if views := [f"view={other.id}" for other in app.tab.views if name in other.setting_names]:
        message += f" It acts on {format_list(views)}."
    raise UserInputError(message)


@functools.cache
def _get_program_name() -> str:
    return f"{zlib.crc32(web_assets.get_component_program().encode()):08x}"
