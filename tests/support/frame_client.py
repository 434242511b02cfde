"""A frame service on a loopback port, and a WebSocket client for it."""

import asyncio
import functools
import inspect
import json
import secrets

from tornado.httpclient import HTTPRequest
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application
from tornado.websocket import websocket_connect

import event_loop
from gibbslab.app.hosts.server.frame_routes import create_frame_routes
from gibbslab.app.live.custom_frames import decode_custom_frame, is_custom_frame
from gibbslab.app.live.frames import decode
from gibbslab.app.state.limits import Limits

TIMEOUT_SECONDS = 60


class FrameClient:
    """A frame protocol client that records the decoded `frames` and `messages` it receives."""

    def __init__(self, socket):
        self.socket = socket
        self.frames, self.messages = [], []

    @classmethod
    async def open_connection(cls, url, **headers):
        request = HTTPRequest(f"{url}frames".replace("http", "ws", 1), headers=headers)
        return cls(await websocket_connect(request))

    def send_message(self, kind, **fields):
        self.socket.write_message(json.dumps({"type": kind, **fields}))

    async def read_message(self, acknowledge=True):
        data = await asyncio.wait_for(self.socket.read_message(), TIMEOUT_SECONDS)
        if data is None:
            raise ConnectionError(self.socket.close_code)
        if isinstance(data, str):
            self.messages.append(json.loads(data))
            return self.messages[-1]
        self.frames.append((decode_custom_frame if is_custom_frame(data) else decode)(data))
        if acknowledge:
            self.send_message("ack", count=len(self.frames))
        return self.frames[-1]

    async def wait_for_message(self, kind, acknowledge=True):
        while not (
            isinstance(message := await self.read_message(acknowledge), dict)
            and message["type"] == kind
        ):
            pass
        return message

    async def wait_for_frame(self, predicate=lambda frame: True):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while isinstance(message := await self.read_message(), dict) or not predicate(message):
                pass
        return message

    async def drain_messages(self):
        """Read everything that the server has sent so far, without acknowledging frames."""
        self.send_message("ping")
        await self.wait_for_message("pong", acknowledge=False)

    def open_simulation(self, token=None, playing=True, **settings):
        self.token = token or secrets.token_hex(16)
        self.send_message(
            "open", token=self.token, playing=playing, settings={"size": 32} | settings
        )
        return self


class FrameServer:
    """The service's routes, served in this process."""

    def __init__(self, public_url="", **limits):
        handlers = create_frame_routes(Limits(**limits), public_url)
        self.service = handlers[0][2]["service"]
        self.server = HTTPServer(Application(handlers))
        sockets = bind_sockets(0, "127.0.0.1")
        self.server.add_sockets(sockets)
        self.url = f"http://127.0.0.1:{sockets[0].getsockname()[1]}/"
        self.clients = []

    async def connect_client(self, visitor_id=None, **headers):
        cookie = {"Cookie": f"gibbslab_visitor={visitor_id}"} if visitor_id else {}
        self.clients.append(await FrameClient.open_connection(self.url, **cookie, **headers))
        return self.clients[-1]

    async def start_simulation(self, visitor_id=None, **settings):
        """Open a simulation, and return its client once it has the id and the first frame."""
        client = (await self.connect_client(visitor_id)).open_simulation(**settings)
        client.id = (await client.wait_for_message("opened"))["id"]
        await client.wait_for_frame()
        return client

    async def close(self):
        for client in self.clients:
            client.socket.close()
        self.server.stop()
        await wait_until(lambda: not self.service.sockets and self.service.clock.is_idle)


async def wait_until(condition):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(0.01)


def serve_frames(**limits):
    """Return a decorator that runs an async test with a FrameServer as its first argument."""

    def decorate_test(test):
        @functools.wraps(test)
        def run_test(**fixtures):
            async def main():
                server = FrameServer(**limits)
                try:
                    await test(server, **fixtures)
                finally:
                    await server.close()

            event_loop.run_coroutine(main())

        signature = inspect.signature(test)
        run_test.__signature__ = signature.replace(parameters=[*signature.parameters.values()][1:])
        return run_test

    return decorate_test
