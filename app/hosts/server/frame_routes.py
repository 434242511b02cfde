"""The frame service's routes."""

import functools
from typing import Any

from tornado.web import HTTPError, RequestHandler

from ...live.snapshot import LOCAL_SERVICES
from ...rendering import web_assets
from ...state.limits import Limits
from ...streaming.service import FrameService
from . import static
from .frame_socket import FrameSocket


class _Handler(RequestHandler):
    def initialize(self, service: FrameService) -> None:
        self.service = service
        self.set_header("Cache-Control", "no-store")


class SnapshotHandler(_Handler):
    def get(self, name: str) -> None:
        frame = self.service.get_frame(name)
        if frame is None:
            raise HTTPError(404)
        self.set_header("Content-Type", "application/octet-stream")
        self.write(frame)


class RoomCopyHandler(_Handler):
    def get(self, code: str) -> None:
        room = self.service.rooms.get(code)
        entry = room.entry if room else None
        self.redirect(f"../../?{entry.stream.settings.to_query()}" if entry else f"../{code}")


@functools.cache
def _load_katex() -> static.StaticFile:
    return static.StaticFile.from_bytes("katex.js", web_assets.read_bundle("katex").encode())


def create_frame_routes(limits: Limits, public_url: str = "") -> list[tuple[Any, ...]]:
    """Return the Tornado routes of a new frame service."""
    service = FrameService(limits)
    LOCAL_SERVICES.add(service)
    shared = {"service": service}
    return [
        (r"/frames", FrameSocket, shared | {"public_url": public_url}),
        (r"/frames/([0-9a-f]{32})", SnapshotHandler, shared),
        # One page serves every code; its socket reports whether the room is open.
        (r"/room/[0-9a-f]{12}", static.FileHandler, {"file": static.render_page("room.html")}),
        (r"/room/katex\.js", static.FileHandler, {"file": _load_katex()}),
        (r"/room/([0-9a-f]{12})/copy", RoomCopyHandler, shared),
    ]
