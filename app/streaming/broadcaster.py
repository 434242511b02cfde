"""Frame broadcasting. Only the latest frame is stored, so a slow page never builds a queue."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from gibbslab.core.errors import UserInputError

from ..live.frames import downsample_frame

# Twelve frames span 375 ms: a 200 ms round trip plus the page's acknowledgement interval.
MAX_WINDOW_FRAMES = 12
LATE_ACK_SECONDS = 0.5  # a later acknowledgement means that frames are queueing in transit
ACK_TIMEOUT_SECONDS = 1.0  # after this, a page no longer keeps its lattice running


class FrameTransport(Protocol):
    """The transport that a host provides for one page's frames and text messages."""

    @property
    def is_congested(self) -> bool: ...
    def send_frame(self, frame: bytes) -> None: ...
    def send_text(self, text: str) -> None: ...
    def close_connection(self, retry: bool) -> None: ...


class ClientConnection(Protocol):
    """The protocol handler's interface to subscribers, rooms and the service."""

    transport: FrameTransport

    def send_message(self, message_type: str, **fields: Any) -> None: ...
    def refuse_connection(self, text: str, *, retry: bool = True) -> None: ...


class Subscriber:
    """One page's flow-control window: the frames sent to it and the frames it has acknowledged."""

    def __init__(self, connection: ClientConnection, broadcaster: FrameBroadcaster) -> None:
        self.connection = connection
        self.broadcaster = broadcaster
        self._window_size = 4
        self._send_times: deque[float] = deque()
        self._ack_count = 0
        self._frame_version = 0
        broadcaster.subscribers.add(self)
        self.send_latest_frame(time.monotonic())

    @property
    def is_ready(self) -> bool:
        return (
            len(self._send_times) < self._window_size and not self.connection.transport.is_congested
        )

    def is_responsive(self, now: float) -> bool:
        return not self._send_times or now - self._send_times[0] < ACK_TIMEOUT_SECONDS

    def send_latest_frame(self, now: float) -> None:
        """Send the latest frame if the page lacks it and `is_ready` is true."""
        if self._frame_version != self.broadcaster.frame_version and self.is_ready:
            self._frame_version = self.broadcaster.frame_version
            self._send_times.append(now)
            self.connection.transport.send_frame(self.broadcaster.frame)

    def acknowledge_frames(self, count: int) -> None:
        """Record that the page has processed its first `count` frames, and resize the window."""
        new_count = count - self._ack_count
        if not 0 < new_count <= len(self._send_times):
            raise UserInputError("count must increase, up to the number of frames sent")
        self._ack_count = count
        for _ in range(new_count):
            send_time = self._send_times.popleft()
        now = time.monotonic()
        is_late = now - send_time > LATE_ACK_SECONDS
        self._window_size = (
            max(1, self._window_size // 2)
            if is_late
            else min(MAX_WINDOW_FRAMES, self._window_size + new_count)
        )
        self.send_latest_frame(now)


class FrameBroadcaster:
    """One lattice's latest frame and its subscribers."""

    def __init__(self) -> None:
        self.subscribers: set[Subscriber] = set()
        self.frame = b""
        self.frame_version = 0

    def publish_frame(self, frame: bytes) -> None:
        self.frame = frame
        self.frame_version += 1
        now = time.monotonic()
        for subscriber in tuple(self.subscribers):
            subscriber.send_latest_frame(now)

    def broadcast_message(self, message_type: str, **fields: Any) -> None:
        for subscriber in tuple(self.subscribers):
            subscriber.connection.send_message(message_type, **fields)

    def broadcast_to_ready(self, message_type: str, **fields: Any) -> None:
        """Send a message only to ready subscribers; it would be stale for the others."""
        for subscriber in tuple(self.subscribers):
            if subscriber.is_ready:
                subscriber.connection.send_message(message_type, **fields)

    def has_responsive_subscriber(self, now: float) -> bool:
        return any(subscriber.is_responsive(now) for subscriber in self.subscribers)


class ThrottledBroadcaster(FrameBroadcaster):
    """A broadcaster for a lecture hall's Wi-Fi, which limits frame size and frame rate."""

    def __init__(self, max_side: int, frame_rate: float) -> None:
        super().__init__()
        self._max_side = max_side
        self._latest_frame = b""
        self._schedule_publish = Throttle(1 / frame_rate, self._publish_latest)

    def publish_frame(self, frame: bytes) -> None:
        self._latest_frame = frame
        self._schedule_publish()

    def _publish_latest(self) -> None:
        super().publish_frame(downsample_frame(self._latest_frame, self._max_side))


class Throttle:
    """Calls `action` at most once per `interval_seconds`, and always after the last request."""

    def __init__(self, interval_seconds: float, action: Callable[[], None]) -> None:
        self._interval_seconds = interval_seconds
        self._action = action
        self._next_call_time = 0.0
        self._is_scheduled = False

    def __call__(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            loop = asyncio.get_running_loop()
            call_time = max(self._next_call_time, loop.time())
            self._next_call_time = call_time + self._interval_seconds
            loop.call_at(call_time, self._run_action)

    def _run_action(self) -> None:
        self._is_scheduled = False
        self._action()
