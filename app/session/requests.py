"""Requests whose body or response is too large for a message. Every transport uses this table."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gibbslab.core import checks
from gibbslab.core._runtime.threads import yield_control
from gibbslab.core.errors import UserInputError

from ..engine.app_state import AppState
from ..engine.figure_selection import SELECTION_KEYS, FigureSelection
from ..figures.view import Tab, View
from ..state import serialization
from ..state.actions import Upload
from ..state.qr import create_qr_code
from ..state.results import Result
from ..tabs import TABS
from .controller import SessionController
from .errors import report_error
from .scheduler import SessionClosed
from .session import Session

SESSION_LOST = "this page has lost its connection to the server. Try again once it is back"


@dataclass
class Request:
    action: str  # "upload/TAB/VIEW/CONTROL", "restore", "export/KIND", "code" or "lesson"
    body: bytes = b""
    read_files: Callable[[], Sequence[tuple[str, Any]]] = tuple  # called in a worker thread
    decode_file: Callable[[Any], Any] | None = None  # overrides the upload control's decoder
    is_cancelled: Callable[[], bool] = lambda: False


@dataclass
class Response:
    content: str | bytes
    status: int = 200  # as in HTTP; with any other, `content` is the error message
    headers: dict[str, str] = field(default_factory=dict)


async def handle_request(session: Session | None, request: Request) -> Response:
    if session is None:
        return Response(SESSION_LOST, 404)
    try:
        name = checks.validate_choice("request", request.action.partition("/")[0], _HANDLERS)
        return await _HANDLERS[name](session, request)
    except SessionClosed:
        return Response(SESSION_LOST, 404)
    except Exception as error:
        message = report_error(error, session.controller.app_state.view.id)
        return Response(message, 400 if isinstance(error, UserInputError) else 500)


def find_upload_control(action: str) -> tuple[Tab, View, Upload[Any]]:
    _, tab_id, view_id, name = [*action.split("/", 3), "", "", ""][:4]
    tab = TABS[checks.validate_choice("tab", tab_id, TABS)]
    view = tab.get_view(view_id)
    if not isinstance(upload := view.named_controls.get(name), Upload):
        raise UserInputError(f"view {view_id!r} has no upload control {name!r}")
    return tab, view, upload


async def _upload_files(session: Session, request: Request) -> Response:
    controller, target = session.controller, find_upload_control(request.action)

    def load_files() -> str:
        controller.load_files(target, request.read_files(), request.decode_file)
        return serialization.dump_json(controller.store_sync.collect_changes())

    return Response(await session.run_task(load_files))


async def _restore_entries(session: Session, request: Request) -> Response:
    def restore_entries() -> None:
        blobs = serialization.parse_json(request.body, dict)
        if not all(isinstance(blob, str) for blob in blobs.values()):
            raise UserInputError("each stored entry must be text")
        session.controller.restore_entries(blobs)

    await session.run_task(restore_entries)
    return Response("")


async def _create_code(session: Session, request: Request) -> Response:
    return Response(await session.run_task(lambda: create_qr_code(request.body)))


async def _edit_lesson(session: Session, request: Request) -> Response:
    """This does not lock the controller, so the figure stays responsive."""
    from ..lessons.editing import handle_editor_request  # the static site downloads it on demand

    store = session.controller.context.store.copy()
    task = functools.partial(handle_editor_request, request.body, store)
    return Response(await session.run_scheduled(task, is_long=True))


async def _export_figure(session: Session, request: Request) -> Response:
    from ..export import MEDIA_TYPES, export_view  # the static site downloads it on demand
    from ..export.lattice_snapshot import LatticeSnapshot

    def check_cancelled(message: str = "") -> None:
        yield_control()
        if request.is_cancelled():
            raise UserInputError("the export was cancelled")

    manager, controller = session.manager, session.controller
    kind = checks.validate_choice("kind", request.action.partition("/")[2], MEDIA_TYPES)
    body = serialization.parse_json(request.body or "{}", dict)
    snapshot = LatticeSnapshot.from_request(body)
    if manager.export_count >= manager.limits.jobs:
        return Response("the server is busy making other files. Try again in a moment", 503)
    manager.export_count += 1
    try:
        select = functools.partial(
            _select_figure, controller, body.get("figure", {}), kind, check_cancelled
        )
        app, result = await session.run_task(select, is_long=kind == "csv")
        if snapshot:
            app.context.lattice.frame = snapshot.frame
            result = result and snapshot.merge_into(result)
        task = functools.partial(
            export_view,
            app,
            kind,
            report_progress=check_cancelled,
            displayed_result=result,
            theme=controller.theme,
            public_url=manager.public_url,
        )
        file = await session.run_scheduled(task, is_long=True)
    finally:
        manager.export_count -= 1
    return Response(
        file.content, headers={"Content-Type": MEDIA_TYPES[kind], "X-Remark": file.remark}
    )


def _select_figure(
    controller: SessionController, keys: Any, kind: str, check_cancelled: Callable[[], None]
) -> tuple[AppState, Result | None]:
    """Return the state with the selection in `keys`, and for a CSV file that selection's result."""
    if not (isinstance(keys, dict) and all(isinstance(text, str) for text in keys.values())):
        raise UserInputError("figure must give its panes, controls and caption as text")
    app, result = controller.app_state, controller.result
    displayed_panes = app.get_layout().panes
    selection = FigureSelection() if keys else app.selection
    for key, text in keys.items():
        checks.validate_choice("a key of figure", key, SELECTION_KEYS)
        selection = selection.with_key(app.view, key, text)
    app = replace(app, selection=selection).with_all_panes()
    if kind == "csv" and app.get_layout().panes.keys() - displayed_panes.keys():
        result = None  # without a running lattice, the export computes its own with a recording
        for latest in app.iter_results() if "lattice" in displayed_panes else ():
            check_cancelled()
            result = latest
    return app.copy_for_export(), result


_HANDLERS: dict[str, Callable[[Session, Request], Awaitable[Response]]] = {
    "upload": _upload_files,
    "restore": _restore_entries,
    "code": _create_code,
    "lesson": _edit_lesson,
    "export": _export_figure,
}
