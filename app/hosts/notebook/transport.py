"""The transport over a Panel component's own message channel."""

import asyncio
import base64
import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from ...engine.app_state import AppState
from ...session.protocol import Reply
from ...session.requests import Request, handle_request
from ...session.router import ChannelRouter, format_packet
from ...session.session import Session, SessionManager
from ...state import serialization
from ...state.limits import Limits
from ..forms import parse_form_files

_managers: WeakKeyDictionary[asyncio.AbstractEventLoop, SessionManager] = WeakKeyDictionary()


class PanelTransport(ChannelRouter):
    """Carries packets, and uploads in chunks. All the figures of an event loop share a manager."""

    def __init__(
        self,
        send_text: Callable[[str], None],
        get_state: Callable[[], AppState],
        on_settings: Callable[[Session], None],
    ) -> None:
        self.loop = asyncio.get_running_loop()
        if self.loop not in _managers:
            _managers[self.loop] = SessionManager(Limits.from_environment())
        super().__init__(_managers[self.loop], lambda *packet: send_text(format_packet(*packet)))
        self._get_state, self._on_settings = get_state, on_settings
        self._bodies: dict[str, bytearray] = {}
        self._requests: dict[str, asyncio.Future[None]] = {}

    def get_initial_state(self) -> AppState:
        return self._get_state()

    def receive_packet(self, channel: str, kind: str, payload: str) -> None:
        if kind == "chunk" and channel in self.sessions:
            body = self._bodies.setdefault(channel, bytearray())
            if len(body) < 2 * self.manager.limits.upload_mb * 2**20:
                body += base64.b64decode(payload)
            self.send_packet(channel, "response", "")
        elif kind == "request":
            self._requests[channel] = asyncio.ensure_future(self._handle_request(channel, payload))
        else:
            super().receive_packet(channel, kind, payload)

    def send_reply(self, channel: str, reply: Reply) -> None:
        super().send_reply(channel, reply)
        if "values" in reply and channel in self.sessions:
            self._on_settings(self.sessions[channel])

    async def _handle_request(self, channel: str, payload: str) -> None:
        action, content_type = map(str, serialization.parse_json(payload, list))
        body = bytes(self._bodies.pop(channel, b""))
        request = Request(action, body, functools.partial(parse_form_files, content_type, body))
        response = await handle_request(self.sessions.get(channel), request)
        field = "content" if response.status == 200 else "error"
        self.send_packet(channel, "response", serialization.dump_json({field: response.content}))
