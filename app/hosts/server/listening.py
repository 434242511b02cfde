"""Connection limits, timeouts and host name checks. It does not import Panel."""

import functools
import ipaddress
import logging
import re
import socket
import sys
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.web import Application, RequestHandler

from gibbslab.core.errors import UserInputError

PING_SECONDS = 20  # between pings, and then for an answer; a background tab answers them too
IDLE_SECONDS = 15  # deploy/nginx.conf.template closes idle connections sooner
_BODY_TIMEOUT_SECONDS = 1800  # bounds the memory that a stalled upload holds
_MAX_OPEN_FILES = 10240  # macOS may refuse a higher limit
_LOOPBACK_NAMES = r"(.+\.)?localhost|127(\.\d+){3}|\[::1\]"

CONNECTION_LIMIT_MESSAGE = (
    "This server has all the connections it can take just now. Trying again shortly…"
)
_CONNECTION_LIMIT_RESPONSE = (
    "HTTP/1.1 503 Service Unavailable\r\n"
    "Content-Type: text/plain; charset=utf-8\r\n"
    f"Content-Length: {len(CONNECTION_LIMIT_MESSAGE.encode())}\r\n"
    "Retry-After: 10\r\nRefresh: 10\r\nCache-Control: no-store\r\nConnection: close\r\n"
    f"\r\n{CONNECTION_LIMIT_MESSAGE}"
).encode()


def is_loopback(address: str) -> bool:
    try:
        addresses = socket.getaddrinfo(address or None, 0, flags=socket.AI_PASSIVE)
    except socket.gaierror, UnicodeError:
        raise UserInputError(
            f"--address must be an address of this machine, not {address!r}"
        ) from None
    return all(ipaddress.ip_address(info[4][0]).is_loopback for info in addresses)


def _raise_file_limit() -> int:
    """Raise the soft limit on open files, and return it. Each connection is one file."""
    if sys.platform == "win32":
        return 512  # the most sockets that Python can wait on there
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(soft, min(hard, _MAX_OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return soft


@functools.cache  # rejected clients retry
def _warn_of_limit(file_limit: int) -> None:
    logging.getLogger(__name__).warning(
        f"New visitors are being asked to wait, because only {file_limit} files "
        "may be open at once. "
        "To take more, raise `ulimit -n` and start again."
    )


class BoundedServer(HTTPServer):
    """Answers 503 near the file descriptor limit, while it can still accept a connection."""

    def initialize(  # type: ignore[override]
        self, application: Application, *, address: str, public_url: str, **options: Any
    ) -> None:
        _configure_application(application, address, public_url)
        options.update(idle_connection_timeout=IDLE_SECONDS, body_timeout=_BODY_TIMEOUT_SECONDS)
        super().initialize(application, **options)
        self._file_limit = _raise_file_limit()
        self._reserve = min(64, self._file_limit // 2)  # for models, fonts and the 503 responses
        self._streams: WeakSet[IOStream] = WeakSet()

    def handle_stream(self, stream: IOStream, address: tuple[Any, ...]) -> None:
        max_connections = self._file_limit - self._reserve
        if len(self._streams) >= max_connections:
            self._streams -= [other for other in self._streams if other.closed()]
        excess = len(self._streams) - max_connections
        self._streams.add(stream)
        if excess < 0:
            super().handle_stream(stream, address)
            return
        _warn_of_limit(self._file_limit)
        # Closing with the request unread resets the connection, and the browser may lose the reply.
        stream.read_bytes(2**16, partial=True)
        if not stream.closed():
            stream.write(_CONNECTION_LIMIT_RESPONSE)
        if excess < self._reserve // 4:
            stream.io_loop.call_later(1, stream.close)
        else:
            stream.close()


class _ForeignHostHandler(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.finish(
            "Gibbs Lab is serving this machine only, and does not answer to the name "
            f"{self.request.host_name}. Open it at localhost. If a proxy of yours passes that "
            "name, start Gibbs Lab with --public-url and the address that visitors use."
        )


def _to_host_header(name: str) -> str:
    return f"[{name}]" if ":" in name else name.encode("idna").decode().lower().rstrip(".")


def _configure_application(application: Application, address: str, public_url: str) -> None:
    """Enable websocket pings and, on loopback, reject requests for other host names.

    Any site can resolve its own name to 127.0.0.1, which would let its pages use this server.
    """
    application.settings.update(websocket_ping_interval=PING_SECONDS)
    if is_loopback(address):
        allowed_names = filter(None, [address, urlsplit(public_url).hostname])
        names = "|".join([_LOOPBACK_NAMES, *(re.escape(_to_host_header(n)) for n in allowed_names)])
        application.add_handlers(rf"(?!({names})\.?$).*", [(".*", _ForeignHostHandler)])
