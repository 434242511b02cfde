"""The frame protocol's websocket. Tornado rejects it for pages of another origin."""

import asyncio
import secrets
from contextlib import suppress

from tornado.websocket import WebSocketClosedError, WebSocketHandler

from ...streaming.protocol_handler import FrameProtocolHandler
from ...streaming.service import FrameService

VISITOR_COOKIE = "gibbslab_visitor"
MAX_UNSENT_TEXT_BYTES = 65536
TRY_AGAIN_LATER, POLICY_VIOLATION = 1013, 1008  # websocket close codes


class BufferedSocket(WebSocketHandler):
    def write_if_open(self, message: str | bytes) -> None:
        with suppress(WebSocketClosedError):
            future = self.write_message(message, binary=isinstance(message, bytes))
            if self.is_congested:  # the connection may close before this write completes
                future.add_done_callback(asyncio.Future.exception)

    @property
    def is_congested(self) -> bool:
        stream = self.ws_connection and self.ws_connection.stream
        return bool(stream and stream.writing())


class FrameSocket(BufferedSocket):
    def initialize(self, service: FrameService, public_url: str) -> None:
        self._service, self._public_url = service, public_url
        self._handler: FrameProtocolHandler | None = None
        self._unsent_text_bytes = 0

    @property
    def max_message_size(self) -> int:
        return self._service.limits.message_bytes

    def prepare(self) -> None:
        """A class shares one IP address, so limits apply per cookie. nginx may have set it."""
        self._visitor_id = self.get_cookie(VISITOR_COOKIE) or secrets.token_hex(16)
        if not self.get_cookie(VISITOR_COOKIE):
            # Without a path, the browser uses the app's directory, under any prefix.
            self.set_cookie(
                VISITOR_COOKIE, self._visitor_id, path="", httponly=True, samesite="Lax"
            )

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        self._handler = FrameProtocolHandler(
            self._service, self, self._visitor_id, self._public_url
        )

    def on_message(self, message: str | bytes) -> None:
        if self._handler and self.ws_connection:
            # On a slow connection a ping waits behind large frames, so any message counts as a
            # pong.
            self.ws_connection._received_pong = True  # type: ignore[attr-defined]
            self._handler.handle_message(message)

    def on_close(self) -> None:
        if self._handler:
            self._handler.close()
        self._handler = None

    def send_frame(self, frame: bytes) -> None:
        self.write_if_open(frame)

    def send_text(self, text: str) -> None:
        self._unsent_text_bytes = self._unsent_text_bytes + len(text) if self.is_congested else 0
        if self._unsent_text_bytes <= MAX_UNSENT_TEXT_BYTES:
            self.write_if_open(text)
        elif self.ws_connection and self.ws_connection.stream:
            self.ws_connection.stream.close()

    def close_connection(self, retry: bool) -> None:
        self.close(TRY_AGAIN_LATER if retry else POLICY_VIOLATION)
