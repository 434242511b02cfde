"""Access to a live lattice's latest frame, from a frame service in this process or another."""

import os
import re
from typing import Protocol
from weakref import WeakSet

from .frames import Snapshot, decode


class FrameSource(Protocol):
    def get_frame(self, simulation_id: str) -> bytes | None: ...


LOCAL_SERVICES: WeakSet[FrameSource] = WeakSet()


def fetch_snapshot(simulation: str | None) -> Snapshot | None:
    """Return the latest frame of the simulation with id `simulation`, or None. Thread-safe."""
    if not (simulation and re.fullmatch("[0-9a-f]{32}", simulation)):
        return None
    for service in tuple(LOCAL_SERVICES):
        if frame := service.get_frame(simulation):
            return decode(frame)
    if not (base_url := os.environ.get("GIBBSLAB_FRAMES_URL")):
        return None
    from urllib.request import ProxyHandler, build_opener  # slow import, rarely needed

    opener = build_opener(ProxyHandler({}))
    try:
        with opener.open(f"{base_url.rstrip('/')}/frames/{simulation}", timeout=2) as response:
            return decode(response.read())
    except OSError:
        return None
