"""The server side of the frame protocol for one page, over any transport."""

import asyncio
import json
import time
from functools import partial
from typing import Any

from gibbslab.core.errors import UserInputError

from ..live import frames
from ..live.frames import Snapshot, decode
from ..live.runners import get_identity, parse_setup
from ..live.settings import MAX_LIVE_SIZE
from ..state.qr import create_qr_code
from . import messages
from .broadcaster import FrameBroadcaster, FrameTransport, Subscriber
from .room import Room, SimulationEntry
from .service import FrameService, RequestRefusedError, derive_public_id

HANDSHAKE_TIMEOUT_SECONDS = 10
BURST_SECONDS = 5  # messages delayed by a Wi-Fi stall arrive together

HANDSHAKE_TYPES = {"open", "watch", "join", "lead"}
LECTURER_TYPES = {"host", "claim", "relay", "slide", "dismiss"}
UNPRIVILEGED_TYPES = {"ack", "ping"}
EXPENSIVE_TYPES = {"host", "claim", "copy"}  # each uses one second of the rate limit


class FrameProtocolHandler:
    def __init__(
        self,
        service: FrameService,
        transport: FrameTransport,
        visitor_id: str,
        public_url: str = "",
    ) -> None:
        self.transport, self._service = transport, service
        self._visitor_id, self._public_url = visitor_id, public_url
        self._entry: SimulationEntry | None = None
        self._joined_room: Room | None = None  # set for a student
        self._last_vote = ("", "")  # the student's latest (poll, ballot)
        self._page_token = ""  # set for a lecturer
        self._lecturer_room: Room | None = None
        self._slide_buffer = bytearray()
        self._subscriber: Subscriber | None = None
        self._rate_budget = float(BURST_SECONDS * service.limits.message_rate)
        self._last_message_time = time.monotonic()
        self._frame_buffer = bytearray()
        self._is_closed = False
        on_timeout = partial(self.refuse_connection, "The page sent no handshake message in time.")
        self._handshake_timer = asyncio.get_running_loop().call_later(
            HANDSHAKE_TIMEOUT_SECONDS, on_timeout
        )
        try:
            service.admit_connection(self)
        except RequestRefusedError as error:
            self.refuse_connection(str(error))

    def handle_message(self, message: str | bytes) -> None:
        if self._is_closed:
            return
        try:
            self._charge_rate_limit(1)
            message_type, fields = messages.parse_message(message)
            self._authorise_message(message_type)
            if message_type in EXPENSIVE_TYPES:
                self._charge_rate_limit(self._service.limits.message_rate)
            getattr(self, f"_on_{message_type}")(**fields)
        except (RequestRefusedError, ValueError) as error:
            if self._has_role and self._rate_budget >= 0:
                self.send_message("error", text=str(error)[:300])
            else:
                self.refuse_connection(
                    str(error)[:300], retry=isinstance(error, RequestRefusedError) and error.retry
                )

    def close(self) -> None:
        self._is_closed = True
        self._service.sockets.discard(self)
        self._handshake_timer.cancel()
        if self._subscriber:
            self._subscriber.broadcaster.subscribers.discard(self._subscriber)
        if self._entry:
            if self._entry.owner is self:
                self._entry.owner = None
            self._service.refresh_simulation(self._entry)
        if self._joined_room:
            self._joined_room.schedule_report()
        if room := self._hosted_room:
            self._service.detach_lecturer(room)
        self._entry = self._joined_room = self._lecturer_room = self._subscriber = None

    def send_message(self, message_type: str, **fields: Any) -> None:
        if not self._is_closed:
            self.transport.send_text(json.dumps({"type": message_type, **fields}))

    def refuse_connection(self, text: str, *, retry: bool = True) -> None:
        self.send_message("refused", text=text, retry=retry)
        self.close()
        self.transport.close_connection(retry)

    def _charge_rate_limit(self, cost: float) -> None:
        rate, now = self._service.limits.message_rate, time.monotonic()
        budget = self._rate_budget + (now - self._last_message_time) * rate
        self._rate_budget, self._last_message_time = min(budget, BURST_SECONDS * rate) - cost, now
        if self._rate_budget < 0:
            raise RequestRefusedError(
                f"This page sent more than {rate} messages a second. Reconnecting…"
            )

    def _authorise_message(self, message_type: str) -> None:
        if message_type == "kept" and not self._has_role:
            return
        if (message_type in HANDSHAKE_TYPES) == self._has_role:
            raise UserInputError(
                "open, watch, join or lead must be the first message, and only the first"
            )
        if message_type in LECTURER_TYPES:
            if not self._page_token:
                raise UserInputError("only a lecturer's page can lead a room")
        elif message_type == "vote":
            if not self._joined_room:
                raise UserInputError("only a page that has joined a room can vote")
        elif message_type not in HANDSHAKE_TYPES | UNPRIVILEGED_TYPES and not self._is_owner:
            raise UserInputError("only the page that opened a lattice can control it")

    @property
    def _has_role(self) -> bool:
        return bool(self._subscriber or self._page_token)

    @property
    def _is_owner(self) -> bool:
        return bool(self._entry and self._entry.owner is self)

    @property
    def _hosted_room(self) -> Room | None:
        """The room that this page hosts. None after a takeover, so its messages are ignored."""
        return (
            self._lecturer_room
            if self._lecturer_room and self._lecturer_room.lecturer is self
            else None
        )

    def _subscribe_to_frames(self, broadcaster: FrameBroadcaster) -> None:
        self._handshake_timer.cancel()
        self._subscriber = Subscriber(self, broadcaster)

    @property
    def _owned_entry(self) -> SimulationEntry:
        assert self._entry
        return self._entry

    def _on_kept(self, part: bytes) -> None:
        self._frame_buffer += part
        if len(self._frame_buffer) > frames.get_frame_length(MAX_LIVE_SIZE):
            self._frame_buffer.clear()
            raise UserInputError("the parts of kept must not exceed one frame")

    def _pop_snapshot(self) -> Snapshot | None:
        frame, self._frame_buffer = bytes(self._frame_buffer), bytearray()
        try:
            return decode(frames.validate_frame(frame)) if frame else None
        except ValueError as error:
            self.send_message("error", text=str(error))
            return None

    def _on_open(self, token: str, settings: dict[str, Any], playing: bool) -> None:
        setup, snapshot = parse_setup(settings), self._pop_snapshot()
        entry = self._service.open_simulation(token, self._visitor_id, setup, playing)
        # A simulation that survived the disconnection is newer than the page's snapshot.
        if snapshot and entry.stream.identity != get_identity(setup):
            entry.stream.request_restore(snapshot)
        if entry.owner:
            entry.owner.refuse_connection(
                "This lattice is now controlled by another page.", retry=False
            )
        entry.owner = self
        self.send_message("opened", id=entry.id)
        if entry.stream.identity:
            self.send_message("began", settings=entry.stream.identity)
        self._on_watch(entry.id)

    def _on_watch(self, id: str) -> None:
        self._entry = self._service.entries.get(id)
        if self._entry is None:
            raise RequestRefusedError("There is no such lattice.", retry=False)
        self._subscribe_to_frames(self._entry.stream.broadcaster)
        self._service.refresh_simulation(self._entry)

    def _on_join(self, room: str) -> None:
        self._joined_room = self._service.get_room(room)
        self.send_message("status", **self._joined_room.status)
        self.send_message("slide", slide=self._joined_room.slide)
        self._subscribe_to_frames(self._joined_room.broadcaster)
        self._joined_room.schedule_report()
        self._joined_room.request_tick()

    def _on_lead(self, token: str) -> None:
        self._handshake_timer.cancel()
        self._page_token = token
        self.send_message("leading")

    def _on_ack(self, count: int) -> None:
        if not self._subscriber:
            raise UserInputError("ack requires a subscription to frames")
        self._subscriber.acknowledge_frames(count)
        (self._joined_room or self._owned_entry.stream).request_tick()

    def _on_ping(self) -> None:
        self.send_message("pong")

    def _on_settings(self, settings: dict[str, Any]) -> None:
        snapshot = self._pop_snapshot()
        self._service.configure_simulation(self._owned_entry, parse_setup(settings))
        if snapshot:
            self._owned_entry.stream.request_restore(snapshot)

    def _on_play(self, playing: bool) -> None:
        self._owned_entry.stream.set_playing(playing)
        self._service.refresh_simulation(self._owned_entry)

    def _on_step(self) -> None:
        self._owned_entry.stream.request_step()

    def _on_reset(self) -> None:
        self._owned_entry.stream.request_reset()

    def _on_paint(self, **stroke: Any) -> None:
        self._owned_entry.stream.enqueue_action(lambda runner: runner.paint_stroke(**stroke))

    def _on_copy(self, room: str) -> None:
        entry = self._service.get_room(room).entry
        if entry and (frame := entry.stream.lattice_frame):
            self._owned_entry.stream.request_occupancy(decode(frame).occupancy)

    def _on_host(self, key: str, base: str) -> None:
        if self._hosted_room and self._hosted_room.code != derive_public_id(key, 12):
            self._on_dismiss()
        room = self._lecturer_room = self._service.host_room(key, self, self._page_token)
        url = f"{(self._public_url or base).rstrip('/')}/room/{room.code}"
        self.send_message("hosting", url=url, image=create_qr_code(url.encode(), "m"))

    def _on_claim(self, key: str, base: str) -> None:
        """Handle `claim`: like `host`, but never take the room from another page."""
        if self._service.is_hosted_elsewhere(key, self._page_token):
            self.send_message("occupied")
        else:
            self._on_host(key, base)

    def _on_relay(self, token: str | None) -> None:
        if room := self._hosted_room:
            room.relay_simulation(
                self._service.entries.get(derive_public_id(token, 32)) if token else None
            )

    def _on_slide(self, part: bytes, last: bool) -> None:
        self._slide_buffer += part
        if not last and len(self._slide_buffer) <= messages.MAX_SLIDE_BYTES:
            return
        payload, self._slide_buffer = bytes(self._slide_buffer), bytearray()
        if len(payload) > messages.MAX_SLIDE_BYTES:
            raise UserInputError(f"a slide must be at most {messages.MAX_SLIDE_BYTES:,} bytes")
        if room := self._hosted_room:
            room.set_slide(messages.parse_slide(payload))

    def _on_dismiss(self) -> None:
        if room := self._hosted_room:
            self._service.close_room(room)

    def _on_vote(self, poll: str, ballot: str, choice: int) -> None:
        assert self._joined_room
        if poll == self._last_vote[0]:
            ballot = self._last_vote[1]  # one vote per connection
        is_counted = self._joined_room.vote_buffer.cast_vote(
            poll, derive_public_id(ballot, 12), choice
        )
        if is_counted:
            self._last_vote = poll, ballot
            self._joined_room.schedule_report()
        self.send_message("voted", poll=poll, choice=choice, counted=is_counted)
