"""The server's transport: packets over a websocket, and requests over HTTP."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tornado.web import RequestHandler, stream_request_body
from tornado.websocket import WebSocketClosedError

from ...session.requests import SESSION_LOST, Request, Response, handle_request
from ...session.router import ChannelRouter, format_packet, parse_packet
from ...session.session import SessionManager
from ..forms import parse_form_files
from .frame_socket import BufferedSocket

_FRAGMENT_LENGTH = 32_768
_MAX_PAGE_SESSIONS = 9  # the page's own, and the figures of an article that are near the viewport
_FORM_OVERHEAD_BYTES = 100_000
# A large body waits until it fits this total, because each is held in about two copies.
_MAX_BUFFERED_BYTES, _SMALL_BODY_BYTES = 100_000_000, 250_000
_BODY_TIMEOUT_SECONDS = 600


class WebSocketTransport(BufferedSocket):
    """Carries a page's packets. Each outgoing fragment starts with "+", or with "=" if last."""

    def initialize(self, manager: SessionManager) -> None:
        self._router = ChannelRouter(manager, self._send_packet, _MAX_PAGE_SESSIONS)
        self._unpinged_length = 0

    @property
    def max_message_size(self) -> int:
        return self._router.manager.limits.page_message_kb * 8000

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)  # otherwise a reply may wait 40 ms for a TCP acknowledgement

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, str):
            self._router.receive_packet(*parse_packet(message))

    def on_close(self) -> None:
        self._router.close()

    def _send_packet(self, channel: str, kind: str, payload: str | bytes) -> None:
        # Pings between the fragments keep a slow connection alive during a long reply.
        text = format_packet(channel, kind, payload)
        for start in range(0, len(text), _FRAGMENT_LENGTH):
            fragment = text[start : start + _FRAGMENT_LENGTH]
            self.write_if_open(("+" if start + len(fragment) < len(text) else "=") + fragment)
            self._unpinged_length += len(fragment)
            if self._unpinged_length >= _FRAGMENT_LENGTH:
                self._unpinged_length = 0
                with suppress(WebSocketClosedError, OSError):
                    self.ping()


@dataclass
class _BodyBudget:
    reserved_bytes: int = 0


@stream_request_body
class SessionRequestHandler(RequestHandler):
    """A POST to `session/<id>/<action>`. An oversized body is rejected before it is read."""

    def initialize(self, manager: SessionManager, budget: _BodyBudget) -> None:
        self._manager, self._budget = manager, budget
        self._chunks: list[bytes] = []
        self._reserved_bytes, self._is_cancelled = 0, False

    async def prepare(self) -> None:
        session_id, action = self.path_args
        if session_id not in self._manager.sessions:
            return self._send_response(Response(SESSION_LOST, 404))
        megabytes = self._manager.limits.upload_mb
        expansion = 4 / 3 if action == "restore" else 1  # base64
        max_size = int(megabytes * 2**20 * expansion) + _FORM_OVERHEAD_BYTES
        length = self.request.headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() else max_size
        if size > max_size:
            return self._send_response(Response(f"a file may be at most {megabytes} MB", 413))
        connection: Any = self.request.connection
        connection.set_max_body_size(max_size)
        connection.set_body_timeout(_BODY_TIMEOUT_SECONDS)
        budget = self._budget
        while size > _SMALL_BODY_BYTES and not self._is_cancelled:
            if not budget.reserved_bytes or budget.reserved_bytes + size <= _MAX_BUFFERED_BYTES:
                self._reserved_bytes = size
                budget.reserved_bytes += size
                break
            await asyncio.sleep(0.05)  # Tornado reads no body until this method returns
        return None

    def data_received(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    async def post(self, session_id: str, action: str) -> None:
        body, self._chunks = b"".join(self._chunks), []
        content_type = self.request.headers.get("Content-Type", "")
        request = Request(
            action,
            body,
            read_files=lambda: parse_form_files(content_type, body),
            is_cancelled=lambda: self._is_cancelled,
        )
        self._send_response(await handle_request(self._manager.sessions.get(session_id), request))

    def on_connection_close(self) -> None:
        self._is_cancelled = True
        self.on_finish()
        super().on_connection_close()

    def on_finish(self) -> None:
        self._chunks.clear()
        self._budget.reserved_bytes -= self._reserved_bytes
        self._reserved_bytes = 0

    def _send_response(self, response: Response) -> None:
        self.set_status(response.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.set_header("Content-Disposition", "attachment")
        self.set_header("X-Content-Type-Options", "nosniff")
        for name, value in response.headers.items():
            self.set_header(name, value)
        self.finish(response.content)


def create_session_routes(manager: SessionManager) -> list[tuple[Any, ...]]:
    options = {"manager": manager, "budget": _BodyBudget()}
    return [
        ("/session", WebSocketTransport, {"manager": manager}),
        (r"/session/([\w-]+)/([\w:/-]+)", SessionRequestHandler, options),
    ]
