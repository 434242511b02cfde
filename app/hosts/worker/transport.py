"""The transport of the static site: all of a page's figures share one single-threaded worker."""

import asyncio
import functools
import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from pyodide.ffi import to_js

from gibbslab.core._runtime.threads import yield_hook
from gibbslab.core.errors import UserInputError

from ...datasets import pictures
from ...session.requests import Request, find_upload_control, handle_request
from ...session.router import ChannelRouter, parse_packet
from ...session.scheduler import SessionClosed
from ...session.session import STATUS_INTERVAL_SECONDS, Session, SessionManager
from ...state.limits import Limits
from .models import offer_site_models

_SLICE_SECONDS = 0.04  # no message is received during a slice, so a drag may wait this long
_IDLE_SECONDS = 0.1


class SingleThreadSession(Session):
    """Runs tasks on the event loop, and returns to the loop between short time slices."""

    _is_idle = False  # the computation only waits, as it does for a download

    async def run_scheduled[T](self, task: Callable[[], T], is_long: bool) -> T:
        if self._is_closed:
            raise SessionClosed
        progress, last_sent = self.controller.context.progress, time.monotonic()

        def send_status(is_idle: bool) -> None:
            """No timer fires while the task runs, but a message can be sent."""
            nonlocal last_sent
            self._is_idle |= is_idle
            if progress.latest and time.monotonic() - last_sent > STATUS_INTERVAL_SECONDS:
                self.send_reply({"status": progress.latest})
                progress.latest, last_sent = None, time.monotonic()

        token = yield_hook.set(send_status)
        try:
            return task()
        finally:
            yield_hook.reset(token)

    async def _advance_computation(self) -> None:
        self._is_idle, deadline = False, time.monotonic() + _SLICE_SECONDS

        def should_interrupt() -> bool:
            return self._is_idle or time.monotonic() > deadline

        advance = functools.partial(self.controller.advance_computation, should_interrupt)
        self.send_reply(await self.run_task(advance))
        await asyncio.sleep(_IDLE_SECONDS * self._is_idle)


class WorkerTransport(ChannelRouter):
    session_class = SingleThreadSession

    def __init__(self, browser: Any, manifest: str) -> None:
        site, self._browser = json.loads(manifest), browser
        # The rate limits protect other visitors, and a worker has none.
        limits = Limits(page_message_rate=10_000, page_message_kb=10_000)
        super().__init__(
            SessionManager(limits, public_url=site["url"]),
            lambda channel, kind, payload: browser.sendPacket(channel, kind, to_js(payload)),
        )
        offer_site_models(site["models"], browser)

    def receive_text(self, text: str) -> None:
        self.receive_packet(*parse_packet(text))

    async def handle_request(self, channel: str, action: str, text: str, files: Any) -> Any:
        request = Request(action, text.encode(errors="replace"))
        if len(files):
            decode = find_upload_control(action)[2].decode
            is_picture = decode is pictures.reduce_picture
            opened = [(f.name[:200], await self._browser.openFile(f, is_picture)) for f in files]
            request.read_files = lambda: opened
            request.decode_file = functools.partial(_decode_file, None if is_picture else decode)
        response = await handle_request(self.sessions.get(channel), request)
        field = "content" if response.status == 200 else "error"
        return to_js({field: response.content, "headers": response.headers})


def _decode_file(decode: Callable[[bytes], Any] | None, file: Any) -> Any:
    """If `decode` is None, `file` is a picture whose central square the browser has decoded."""
    if file.error:
        raise UserInputError(file.error)
    content = file.bytes.to_bytes()
    if decode:
        return decode(content)
    return pictures.reduce_pixels(np.frombuffer(content, np.uint8).reshape(file.side, -1, 4))
