"""A lecture room: the state sent to its students, and the reports sent to its lecturer."""

import asyncio
from dataclasses import dataclass
from typing import Any

from ..state.limits import Limits
from .ballots import VoteBuffer
from .broadcaster import ClientConnection, Throttle, ThrottledBroadcaster
from .stream import SimulationStream

REPORT_INTERVAL_SECONDS = 0.2
SLIDE_INTERVAL_SECONDS = 0.1  # rapid scene changes are coalesced


@dataclass(eq=False)
class SimulationEntry:
    """A simulation, its owner, and the room that relays it."""

    id: str
    visitor_id: str
    stream: SimulationStream
    owner: ClientConnection | None = None
    room: Room | None = None
    expiry_timer: asyncio.TimerHandle | None = None  # set while it has no subscriber


class Room:
    def __init__(self, code: str, limits: Limits) -> None:
        self.code = code
        self.broadcaster = ThrottledBroadcaster(limits.room_size, limits.room_rate)
        self.vote_buffer = VoteBuffer(limits.votes)
        self.lecturer: ClientConnection | None = None
        self.page_token = ""  # identifies the lecturer's page across reconnections
        self.entry: SimulationEntry | None = None
        self.slide: dict[str, Any] | None = None
        self.expiry_timer: asyncio.TimerHandle | None = None  # set while it has no lecturer
        self.schedule_report = Throttle(REPORT_INTERVAL_SECONDS, self._send_report)
        self._schedule_slide = Throttle(
            SLIDE_INTERVAL_SECONDS,
            lambda: self.broadcaster.broadcast_message("slide", slide=self.slide),
        )
        self._last_status: dict[str, Any] = {}

    @property
    def status(self) -> dict[str, Any]:
        """The fields of the `status` message: live, paused or away, and whether a lattice shows."""
        entry = self.entry
        if not self.lecturer or (entry and not entry.owner):
            status = "away"
        else:
            status = "paused" if entry and not entry.stream.is_playing else "live"
        return {"status": status, "lattice": bool(entry)}

    def broadcast_status(self) -> None:
        if self.status != self._last_status:
            self._last_status = self.status
            self.broadcaster.broadcast_message("status", **self._last_status)

    def set_slide(self, slide: dict[str, Any] | None) -> None:
        if slide == self.slide:
            return
        self.slide = slide
        if slide and slide["open"] and not slide["answer"]:
            self.vote_buffer.open_poll(slide["poll"], len(slide["choices"]))
        else:
            self.vote_buffer.open_poll("", 0)
        self._schedule_slide()

    def relay_simulation(self, entry: SimulationEntry | None) -> None:
        """Relay the frames of `entry` to the students, or stop relaying if it is None."""
        if entry and entry.room and entry.room is not self:
            entry.room.relay_simulation(None)
        if self.entry:
            self.entry.room = self.entry.stream.room_broadcaster = None
        self.entry = entry
        if entry:
            entry.room, entry.stream.room_broadcaster = self, self.broadcaster
            if entry.stream.frame:
                self.broadcaster.publish_frame(entry.stream.frame)
        self.broadcast_status()
        self.schedule_report()
        self.request_tick()

    def request_tick(self) -> None:
        if self.entry:
            self.entry.stream.request_tick()

    def send_votes(self) -> None:
        if self.lecturer and (votes := self.vote_buffer.pop_pending()):
            self.lecturer.send_message("votes", votes=votes)

    def _send_report(self) -> None:
        self.send_votes()
        if self.lecturer:
            query = self.entry.stream.settings.to_query() if self.entry else ""
            self.lecturer.send_message(
                "audience", watching=len(self.broadcaster.subscribers), query=query
            )
