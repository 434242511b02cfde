"""A TCP proxy that simulates network failures, and a server script with short timeouts."""

import asyncio
import contextlib
import sys
import threading

SHORT_TIMEOUT_SCRIPT = """
from gibbslab.app import cli
from gibbslab.app.hosts.server import listening
listening.PING_SECONDS = listening.IDLE_SECONDS = 1
cli.main()
"""


def build_python_command(script):
    """Return the command that runs `script`, for `Server(program=…)`."""
    return [sys.executable, "-c", script]


class UnreliableProxy:
    """Forwards traffic to and from `server`. Set the attributes below to inject failures."""

    drops_traffic = False  # discard all data without closing either connection
    bytes_per_second = None  # bandwidth limit towards the client
    websocket_delay_seconds = 0  # delay before the /lab/ws handshake is forwarded
    rejected_prefixes = ()  # each prefix causes one 503, for the next matching request

    def __init__(self, server):
        self._port, self._started = server.port, threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve_connections()])

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    async def _serve_connections(self):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        listener = await asyncio.start_server(self._relay_connection, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/"
        self._started.set()
        await self._stopped.wait()
        listener.close()

    async def _relay_connection(self, client_reader, client_writer):
        with contextlib.suppress(asyncio.CancelledError):
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(
                self._forward_data(
                    client_reader, server_writer, client_writer, is_downstream=False
                ),
                self._forward_data(server_reader, client_writer, client_writer, is_downstream=True),
            )

    async def _forward_data(self, reader, writer, client_writer, is_downstream):
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while data := await reader.read(8192):
                if prefix := next(filter(data.startswith, self.rejected_prefixes), None):
                    self.rejected_prefixes = set(self.rejected_prefixes) - {prefix}
                    client_writer.write(b"HTTP/1.1 503 Busy\r\nConnection: close\r\n\r\n")
                    return
                if data.startswith(b"GET /lab/ws"):
                    await asyncio.sleep(self.websocket_delay_seconds)
                if is_downstream and self.bytes_per_second:
                    await asyncio.sleep(len(data) / self.bytes_per_second)
                if not self.drops_traffic:
                    writer.write(data)
