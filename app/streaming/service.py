"""The simulations and rooms of one process, and the limits on them."""

import asyncio
import hashlib
from collections.abc import Callable

from ..live.runners import RunnerSetup
from ..state.limits import Limits
from .broadcaster import ClientConnection
from .clock import FrameClock
from .room import Room, SimulationEntry
from .stream import SimulationStream


class RequestRefusedError(Exception):
    """A refused request, with `text` for the user. If `retry` is true, the page retries."""

    def __init__(self, text: str, *, retry: bool = True) -> None:
        super().__init__(text)
        self.retry = retry


def derive_public_id(secret: str, digit_count: int) -> str:
    """Hash a page's `secret` to an id that is safe to publish and stable across restarts."""
    return hashlib.sha256(secret.encode()).hexdigest()[:digit_count]


class FrameService:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.clock = FrameClock()
        self.entries: dict[str, SimulationEntry] = {}
        self.rooms: dict[str, Room] = {}
        self.sockets: set[ClientConnection] = set()

    def admit_connection(self, connection: ClientConnection) -> None:
        if len(self.sockets) >= self.limits.watchers:
            raise RequestRefusedError(
                "This server has all the viewers it can take. Waiting for a free slot…"
            )
        self.sockets.add(connection)

    def open_simulation(
        self, token: str, visitor_id: str, settings: RunnerSetup, is_playing: bool
    ) -> SimulationEntry:
        """Return the simulation for `token`, reusing one that has not yet expired."""
        simulation_id = derive_public_id(token, 32)
        entry = self.entries.get(simulation_id)
        if entry:
            self.configure_simulation(entry, settings)
            entry.stream.set_playing(is_playing)
            return entry
        self._reserve_sites(settings.size)
        limits = self.limits
        if self._is_full(lambda e: e.visitor_id == visitor_id, limits.visitor_simulations):
            raise RequestRefusedError(
                f"You have {limits.visitor_simulations} lattices open, which is this server's"
                " limit. Close one and this one will start."
            )
        if self._is_full(lambda _: True, limits.simulations):
            raise RequestRefusedError(
                "This server is running all the lattices it can. Waiting for a free slot…"
            )
        entry = self.entries[simulation_id] = SimulationEntry(
            simulation_id, visitor_id, SimulationStream(self.clock, settings, is_playing)
        )
        return entry

    def configure_simulation(self, entry: SimulationEntry, settings: RunnerSetup) -> None:
        if settings.size > entry.stream.settings.size:
            self._reserve_sites(settings.size, entry)
        entry.stream.update_settings(settings)
        if entry.room:
            entry.room.schedule_report()

    def refresh_simulation(self, entry: SimulationEntry) -> None:
        """Update the expiry timer, room status and scheduling of `entry` after a change."""
        if entry.expiry_timer:
            entry.expiry_timer.cancel()
            entry.expiry_timer = None
        if not entry.stream.broadcaster.subscribers:
            loop = asyncio.get_running_loop()
            entry.expiry_timer = loop.call_later(self.limits.linger, self._remove_entry, entry)
        if entry.room:
            entry.room.broadcast_status()
        entry.stream.request_tick()

    def is_hosted_elsewhere(self, key: str, page_token: str) -> bool:
        """Return whether a page other than `page_token` is hosting the room for `key`."""
        room = self.rooms.get(derive_public_id(key, 12))
        return bool(room and room.lecturer and room.page_token != page_token)

    def host_room(self, key: str, lecturer: ClientConnection, page_token: str) -> Room:
        """Create or take over the room for `key`. It keeps its students and their votes."""
        code = derive_public_id(key, 12)
        if code not in self.rooms:
            if len(self.rooms) >= self.limits.rooms:
                raise RequestRefusedError(
                    "This server has all the rooms that it can take. Try again later."
                )
            self.rooms[code] = Room(code, self.limits)
        room = self.rooms[code]
        if room.expiry_timer:
            room.expiry_timer.cancel()
        if room.lecturer and room.page_token != page_token:
            room.lecturer.send_message("occupied")
        room.lecturer, room.page_token, room.expiry_timer = lecturer, page_token, None
        room.vote_buffer.requeue_votes()
        room.schedule_report()
        room.broadcast_status()
        return room

    def detach_lecturer(self, room: Room) -> None:
        """Start the expiry timer of `room` when its lecturer disconnects. Voting continues."""
        room.lecturer = None
        room.expiry_timer = asyncio.get_running_loop().call_later(
            self.limits.linger, self.close_room, room
        )
        room.broadcast_status()

    def close_room(self, room: Room) -> None:
        room.send_votes()
        if room.lecturer:
            room.lecturer.send_message("dismissed")
        for subscriber in tuple(room.broadcaster.subscribers):
            subscriber.connection.refuse_connection(ROOM_CLOSED_MESSAGE)
        room.lecturer = None
        room.relay_simulation(None)
        del self.rooms[room.code]

    def get_room(self, code: str) -> Room:
        if code not in self.rooms:
            raise RequestRefusedError(ROOM_CLOSED_MESSAGE)
        return self.rooms[code]

    def get_frame(self, simulation_id: str) -> bytes | None:
        """Return the latest frame, if it is a lattice's."""
        entry = self.entries.get(simulation_id)
        return entry.stream.lattice_frame if entry else None

    def _remove_entry(self, entry: SimulationEntry) -> None:
        if entry.expiry_timer:
            entry.expiry_timer.cancel()
        if entry.room:
            entry.room.relay_simulation(None)
        del self.entries[entry.id]

    def _evict_entry(self, predicate: Callable[[SimulationEntry], bool]) -> bool:
        """Remove one matching simulation with no subscriber or room. Return whether one existed."""
        for entry in self.entries.values():
            if entry.expiry_timer and not entry.room and predicate(entry):
                self._remove_entry(entry)
                return True
        return False

    def _is_full(self, predicate: Callable[[SimulationEntry], bool], limit: int) -> bool:
        return sum(map(predicate, self.entries.values())) >= limit and not self._evict_entry(
            predicate
        )

    def _reserve_sites(self, size: int, resized_entry: SimulationEntry | None = None) -> None:
        if size > self.limits.lattice_size:
            raise RequestRefusedError(
                f"This server allows a size of up to {self.limits.lattice_size}, not {size}.",
                retry=False,
            )

        def count_other_sites() -> int:
            other_entries = (entry for entry in self.entries.values() if entry is not resized_entry)
            return sum(entry.stream.settings.size**2 for entry in other_entries)

        while count_other_sites() + size**2 > self.limits.lattice_sites:
            if not self._evict_entry(lambda entry: entry is not resized_entry):
                raise RequestRefusedError(
                    f"This server is too full for a size of {size}. Try a smaller one."
                )


ROOM_CLOSED_MESSAGE = "This room is not open at the moment. The page will join it as soon as it is."
