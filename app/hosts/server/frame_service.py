"""Code shared by the server and the standalone frame service. It does not import Panel."""

import asyncio
import gc
import os
import signal
import sys
from typing import NoReturn

from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler

from gibbslab.core import lattice

from ...state.limits import Limits
from . import frame_routes
from .listening import BoundedServer


class HealthHandler(RequestHandler):
    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.write({"status": "ok"})

    head = get


def get_local_url(address: str, port: int) -> str:
    host = "localhost" if address in ("", "0.0.0.0", "::") else address
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


async def run_until_stopped(ready_message: str) -> NoReturn:
    gc.freeze()  # later collections skip the startup objects, and so stall no frame
    sys.setswitchinterval(0.001)  # a frame takes the GIL several times, and must not wait for jobs
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
    print(ready_message, flush=True)
    await stopped.wait()
    # There is no state to save. A normal exit would wait for running computations, and make those
    # that start threads fail.
    os._exit(0)


async def serve_frames(port: int, address: str, public_url: str) -> None:
    routes = [
        ("/healthz", HealthHandler),
        *frame_routes.create_frame_routes(Limits.from_environment(), public_url),
    ]
    application = Application(routes)
    server = BoundedServer(application, address=address, public_url=public_url)
    sockets = bind_sockets(port, address, backlog=1024)  # a whole class may connect at once
    lattice.warm_up()
    server.add_sockets(sockets)
    url = get_local_url(address, sockets[0].getsockname()[1])
    await run_until_stopped(f"The frame service is ready at {url}")
