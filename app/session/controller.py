"""The controller of one session: it applies messages to an `AppState`, and builds the replies."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from gibbslab.core._runtime.threads import yield_control

from ..engine import descriptions, transitions, undo, url_codec
from ..engine.app_state import AppState
from ..engine.updates import apply_update
from ..figures.view import Tab, View
from ..state import serialization
from ..state.actions import StateUpdate, Upload
from ..state.context import Context
from ..state.decoding import decode_files
from ..state.formatting import format_list
from ..state.results import Result
from ..state.tab_state import State
from .errors import OUT_OF_MEMORY, report_error
from .handlers import HANDLERS
from .protocol import Message, OpenLink, Reply, ViewMessage, parse_message
from .store_sync import StoreSync

_PROGRESS_INTERVAL_SECONDS = 0.15


class SessionController:
    """It is not thread-safe, and knows no transport.

    If `initial_state` is given, a program owns that state and its store. Otherwise the first
    message must be a link.
    """

    def __init__(
        self,
        context: Context,
        initial_state: AppState | None = None,
        *,
        uses_browser_storage: bool = True,
    ) -> None:
        self.context = context
        self.app_state = (
            replace(initial_state, context=context) if initial_state else AppState(context)
        )
        self.is_open = initial_state is not None
        self.theme = "light"
        self.result: Result | None = None  # the displayed one
        self.store_sync = StoreSync(context.store, uses_browser_storage and not initial_state)
        self.scene_states: dict[str, State] = {}  # each tab's state as a scene last set it
        self.download: tuple[str, bytes] | None = None
        self._owns_store = initial_state is None
        self._displayed_view: tuple[Any, ...] | None = None
        self._view_flags = {"shouldRestart": False, "isHistoryStep": False}
        self._encoder = serialization.DeltaEncoder()
        self._results: Iterator[Result] | None = None
        self._rejected_files: dict[str, list[str]] = {}  # names by error message
        self._smaller_size: dict[str, Any] | None = None

    @property
    def is_working(self) -> bool:
        """Whether `advance_computation` has more results."""
        return self._results is not None

    def handle_message(self, data: Any) -> None:
        """Apply one JSON message. An error becomes a notice."""
        self.run_with_error_handling(lambda: self.dispatch_message(parse_message(data)))
        if self.is_open:
            self.run_with_error_handling(
                lambda: self.apply_transition(transitions.sync_temperature)
            )

    def dispatch_message(self, message: Message) -> None:
        view, origin = (
            self.app_state.view,
            f"{self.app_state.tab.public_id}/{self.app_state.view.id}",
        )
        if isinstance(message, ViewMessage) and message.origin not in (None, origin):
            return
        HANDLERS[type(message)](self, message)
        if self.app_state.view is not view and not isinstance(message, OpenLink):
            self._view_flags["isHistoryStep"] = True

    def apply_transition(self, transition: Callable[..., AppState], *arguments: Any) -> None:
        self.app_state = transition(self.app_state, *arguments)

    def apply_update(self, update: StateUpdate, *, updates_g: bool = True) -> None:
        before = self.app_state.get_requested_state()
        self.app_state = apply_update(self.app_state, update, updates_g=updates_g)
        if update.loss_message:
            message = undo.create_undo_message(self.app_state, before, update)
            self.store_sync.record_loss(update.loss_message, message)
        self.download = update.file or self.download

    def invalidate_view(self, *, should_restart: bool) -> None:
        """Send the view again. With `should_restart`, the page also restarts its simulation."""
        self._displayed_view, self._view_flags["shouldRestart"] = None, should_restart

    @contextlib.contextmanager
    def enter_view(self, tab: Tab, view: View) -> Iterator[None]:
        """Temporarily switch to a view that may have closed, as a slow upload needs.

        Temperatures are synchronized afterwards, because computing β₀ for each file is slow.
        """
        original = self.app_state
        self.app_state = transitions.switch_view(
            replace(original, is_sync_deferred=True), tab, view
        )
        try:
            yield
        finally:
            self.app_state = replace(self.app_state, is_sync_deferred=False)
            self.apply_transition(transitions.switch_view, tab, original.views[tab.id])
            self.apply_transition(transitions.switch_view, original.tab, original.view)

    def run_with_error_handling(self, task: Callable[[], object]) -> bool:
        """Call `task`, and return whether it succeeded. An error becomes a notice."""
        if notice := self._catch_error(task):
            self.app_state = self.app_state.with_notices(notice)
        return not notice

    def _catch_error(self, task: Callable[[], object]) -> str | None:
        try:
            task()
        except Exception as error:
            if isinstance(error, MemoryError):
                self.context.cache.clear()
                self._smaller_size = descriptions.suggest_smaller_size(self.app_state)
            return report_error(error, self.app_state.view.id)
        return None

    def load_files(
        self,
        target: tuple[Tab, View, Upload[Any]],
        files: Sequence[tuple[str, Any]],
        decode: Callable[[Any], Any] | None = None,
    ) -> None:
        """Load (name, content) pairs in order. `decode` overrides the upload control's own."""
        tab, view, upload = target

        def load_file(name: str, future: Future[Any]) -> None:
            state = self.app_state.state
            self.apply_update(upload.load(state, self.context, name, future.result()))

        tasks = (
            (
                0 if decode else upload.estimate_memory(file),
                functools.partial(decode or upload.decode, file),
            )
            for _, file in files
        )
        with self.enter_view(tab, view):
            for (name, _), future in zip(files, decode_files(tasks), strict=True):
                if notice := self._catch_error(functools.partial(load_file, name, future)):
                    self._rejected_files.setdefault(notice, []).append(name)

    def restore_entries(self, blobs: Mapping[str, str]) -> None:
        """Load store entries from the browser."""
        for name, blob in blobs.items():
            yield_control()
            self.run_with_error_handling(
                functools.partial(self.store_sync.restore_entry, name, blob)
            )
        if self.is_open:  # the settings may name a sheet or a column that the entries lack
            self.run_with_error_handling(lambda: self.apply_transition(transitions.constrain_state))

    def release_resources(self) -> None:
        """Free memory now, instead of at a later garbage collection."""
        self.context.cache.clear()
        if self._owns_store:
            self.context.store.erase_prefixes([""])

    def describe_new_view(self) -> Reply | None:
        """Return the view's description if the page displays another. It precedes the result."""
        app = self.app_state
        identity = app.tab.id, app.view.id, self.theme, app.selection
        if identity == self._displayed_view or not self.is_open:
            return None
        reply = self._describe_settings()
        reply["view"] = descriptions.describe_view(app, self.theme) | self._view_flags
        self._displayed_view, self._view_flags = identity, dict.fromkeys(self._view_flags, False)
        self._encoder, self.result = serialization.DeltaEncoder(), None
        return reply

    def build_reply(self) -> Reply:
        """Return the settings and the view's first result for them.

        If the computation is interrupted, restoring `app_state` makes it safe to call again.
        """
        if not self.is_open:
            return {}
        rejections = (f"{format_list(names, 4)}: {e}" for e, names in self._rejected_files.items())
        self.app_state = self.app_state.with_notices(*rejections)
        self._results = self.app_state.iter_results()
        reply = self._describe_settings() | self.advance_computation(lambda: True)
        reply["file"] = serialization.to_json_value(self.download)
        self.download, self._rejected_files = None, {}
        return reply | self.store_sync.collect_changes()

    def advance_computation(self, should_interrupt: Callable[[], bool]) -> Reply:
        """Compute for one interval, or until `should_interrupt()`, and return the latest result."""
        reply = Reply()

        def compute_results() -> None:
            deadline, result = time.monotonic() + _PROGRESS_INTERVAL_SECONDS, None
            for result in self._results or ():
                yield_control()
                is_partial = result.progress is not None
                if is_partial and (should_interrupt() or time.monotonic() >= deadline):
                    break
            else:
                self._results = None
            if result:
                self.result, reply["result"] = result, self._encoder.encode_result(result)

        if not self.run_with_error_handling(compute_results):
            self._results = None
        if self._smaller_size:
            reply["smallerSize"] = self._smaller_size | {"notice": OUT_OF_MEMORY}
        reply["notices"], reply["working"] = (
            [*dict.fromkeys(self.app_state.notices)],
            self.is_working,
        )
        self.app_state, self._smaller_size = replace(self.app_state, notices=()), None
        return reply

    def _describe_settings(self) -> Reply:
        app, reply = self.app_state, Reply()
        self.run_with_error_handling(
            lambda: reply.update(
                Reply(
                    values=app.state.to_dict(),
                    link=url_codec.serialize_url(app),
                    viewLink=url_codec.serialize_url(app, all_tabs=False),
                    controls=descriptions.describe_controls(app),
                    bridges=descriptions.describe_bridges(app),
                )
            )
        )
        return serialization.to_json_value(reply)
