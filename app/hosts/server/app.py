"""The server: Panel's app, the page, the sessions and the frame service on one port."""

import asyncio
import gc
import logging
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Sequence
from typing import Any

import jinja2
import panel as pn
from bokeh.settings import settings
from tornado.httpserver import HTTPServer

from ...engine.app_state import AppState
from ...engine.tab_lookup import list_header_tabs
from ...figures.builder import build_layout
from ...lessons import Lesson, get_file_generators, get_file_names, list_shipped_lessons
from ...session.session import SessionManager
from ...state.context import Context
from ...state.limits import Limits
from ...tabs import TABS
from ..notebook.figure import PAGE_PROGRAM, Figure
from . import frame_routes, static
from .frame_service import HealthHandler, get_local_url, run_until_stopped
from .listening import BoundedServer, is_loopback
from .transport import create_session_routes

_FIRST_PAGE_SECONDS = 2  # warm-up pauses for the page that opens with the server
# The page is static and cached, so the Panel app's own response is only its session token.
_TOKEN_TEMPLATE = jinja2.Template("{{ doc.to_json() | tojson }}")


def warm_up() -> None:
    """Compile every kernel, and build each tab's first figure."""
    for tab in TABS.values():
        view = tab.views[0]
        build_layout(view.build_figure).describe_layout(f"{tab.id}-{view.id}-light")
        tab.warm_up()


def _warm_up_in_background() -> None:
    """A visitor who needs a kernel earlier compiles it, and waits only for that one."""
    TABS["start"].warm_up()
    time.sleep(_FIRST_PAGE_SECONDS)
    warm_up()
    list_shipped_lessons()
    gc.freeze()  # later collections skip numba's objects


def _create_panel_app() -> Figure:
    """Return the component of `gibbslab.show()`. The page's own script renders it."""
    document = pn.state.curdoc
    assert document
    document.template = _TOKEN_TEMPLATE
    # A socket that opens late gets a new session, for which Panel would otherwise use its CDN.
    document.template_variables["dist_url"] = "static/extensions/panel/"
    document.config.update(reconnect_session=False, notify_connection_status=False)
    return Figure(AppState(Context()), is_whole_lab=True, program=PAGE_PROGRAM)


def _shorten_bokeh_error(record: logging.LogRecord) -> bool:
    """Bokeh logs a traceback and the whole input for each malformed token or message."""
    message = record.getMessage()
    if record.name.startswith("bokeh") or message.startswith("Uncaught exception GET /lab"):
        cause = f": {record.exc_info[1]!r:.100}" if record.exc_info else ""
        record.msg, record.args, record.exc_info = (
            message.partition("\n")[0][:200] + cause,
            (),
            None,
        )
    return True


async def run_server(
    port: int, address: str, public_url: str, opens_browser: bool, lessons: Sequence[Lesson] = ()
) -> None:
    limits = Limits.from_environment()
    manager = SessionManager(limits, is_loopback(address) and not public_url, public_url)
    page = {
        "tabs": list_header_tabs(TABS),
        "lessons": get_file_names(lessons),
        "public_url": public_url,
    }
    routes: list[Any] = [
        ("/", static.FileHandler, {"file": static.render_page("page.html", **page)}),
        ("/about", static.FileHandler, {"file": static.render_page("about.html")}),
        *(static.create_lazy_route(*item) for item in get_file_generators(lessons).items()),
        ("/healthz", HealthHandler),
        (r"/assets/([\w.-]+)", static.FileHandler),
        *create_session_routes(manager),
        *frame_routes.create_frame_routes(limits, public_url),
    ]
    for name in ("bokeh.server.views.ws", "bokeh.server.protocol_handler", "tornado.application"):
        logging.getLogger(name).addFilter(_shorten_bokeh_error)
    HTTPServer.configure(BoundedServer, address=address, public_url=public_url)
    settings.resources.set_value("server")
    server: Any = pn.serve(
        {"/lab": _create_panel_app},
        port=port,
        address=address,
        start=False,
        show=False,
        verbose=False,
        location=False,
        use_index=False,
        redirect_root=False,
        include_headers=[],
        include_cookies=[],
        websocket_max_message_size=limits.message_bytes,
        keep_alive_milliseconds=0,  # Bokeh never checks its pings, so BoundedServer uses Tornado's
        unused_session_lifetime_milliseconds=2000,
        check_unused_sessions_milliseconds=2000,
        extra_patterns=routes,
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # Panel's own handler would not stop a compile
        signal.signal(number, lambda *_: sys.exit(0))
    server.start()
    threading.Thread(target=_warm_up_in_background, name="warm-up", daemon=True).start()
    url = get_local_url(address, server.port or port)
    if opens_browser:
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, url)
    await run_until_stopped(f"Gibbs Lab is ready at {url}")
