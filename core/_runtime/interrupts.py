"""Deferral of Ctrl-C while an object's arrays and counters are temporarily inconsistent."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def defer_interrupt() -> Iterator[None]:
    """Deliver a SIGINT that arrives inside the block at the end of the block."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if is_main_thread else None
    if not callable(handler):  # Python raises KeyboardInterrupt only in the main thread's handler
        yield
        return
    frames: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda signal_number, frame: frames.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if frames:
            handler(signal.SIGINT, frames[0])
