"""Routes one transport's packets to its channels: a session or a frame stream on each.

A packet is a channel id, a kind and a payload. As text it is `channel|kind|payload`.
"""

import base64
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from gibbslab.core.errors import UserInputError

from ..engine.app_state import AppState
from ..state import serialization
from ..streaming.protocol_handler import FrameProtocolHandler
from .protocol import Reply
from .session import Session, SessionManager

SERVER_FULL = "This server has all the visitors it can take just now. This page will keep trying."


def parse_packet(text: str) -> tuple[str, str, str]:
    channel, kind, payload = [*text.split("|", 2), "", ""][:3]
    return channel, kind, payload


def format_packet(channel: str, kind: str, payload: str | bytes) -> str:
    text = payload if isinstance(payload, str) else base64.b64encode(payload).decode()
    return f"{channel}|{kind}|{text}"


@dataclass
class _FrameChannel:
    """The `FrameTransport` of one channel."""

    send_packet: Callable[[str, str, str | bytes], None]
    channel: str
    is_congested = False  # only the page's acknowledgements limit the frame rate

    def send_frame(self, frame: bytes) -> None:
        self.send_packet(self.channel, "frame", frame)

    def send_text(self, text: str) -> None:
        self.send_packet(self.channel, "frame-message", text)

    def close_connection(self, retry: bool) -> None:
        self.send_packet(self.channel, "frame-close", "")


class ChannelRouter:
    """The transport calls `receive_packet` and `close` on the event loop, and gives `send_packet`.

    It opens at most `max_sessions` sessions, and twice as many frame streams.
    """

    session_class = Session

    def __init__(
        self,
        manager: SessionManager,
        send_packet: Callable[[str, str, str | bytes], None],
        max_sessions: int = 1000,
    ) -> None:
        self.manager, self.send_packet, self._max_sessions = manager, send_packet, max_sessions
        self.sessions: dict[str, Session] = {}
        self._frame_handlers: dict[str, FrameProtocolHandler] = {}
        self._visitor_id = secrets.token_hex(16)

    def get_initial_state(self) -> AppState | None:
        """Return the state that a program owns, or None if the page sends a link."""
        return None

    def receive_packet(self, channel: str, kind: str, payload: str) -> None:
        """Packets of an unknown kind or for a closed channel are ignored."""
        match kind:
            case "messages" if channel in self.sessions:
                self.sessions[channel].receive_batch(payload)
            case "frame-message" if channel in self._frame_handlers:
                self._frame_handlers[channel].handle_message(payload)
            case "open":
                self.close_channel(channel)
                try:
                    self._open_session(channel, payload)
                except UserInputError as error:
                    self.send_packet(channel, "rejected", str(error))
            case "frame-open" if len(self._frame_handlers) < 2 * self._max_sessions:
                self.close_channel(channel)
                service, transport = (
                    self.manager.frame_service,
                    _FrameChannel(self.send_packet, channel),
                )
                self._frame_handlers[channel] = FrameProtocolHandler(
                    service, transport, secrets.token_hex(16)
                )
            case "close":
                self.close_channel(channel)

    def send_reply(self, channel: str, reply: Reply) -> None:
        self.send_packet(channel, "reply", serialization.dump_json(reply))

    def close_channel(self, channel: str) -> None:
        if session := self.sessions.pop(channel, None):
            session.close()
        if handler := self._frame_handlers.pop(channel, None):
            handler.close()

    def close(self) -> None:
        for channel in [*self.sessions, *self._frame_handlers]:
            self.close_channel(channel)

    def _open_session(self, channel: str, payload: str) -> None:
        options, manager = serialization.parse_json(payload, dict), self.manager
        if (
            len(manager.sessions) >= manager.limits.visitors
            or len(self.sessions) >= self._max_sessions
        ):
            raise UserInputError(SERVER_FULL)
        self._visitor_id = str(options.get("visitor") or self._visitor_id)[:40]
        uses_browser_storage = bool(options.get("usesBrowserStorage"))
        controller = manager.create_controller(self.get_initial_state(), uses_browser_storage)
        session = self.sessions[channel] = self.session_class(
            manager, controller, lambda reply: self.send_reply(channel, reply), self._visitor_id
        )
        self.send_packet(channel, "opened", session.id)
