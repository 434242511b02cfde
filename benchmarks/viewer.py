"""A minimal client of the frame socket, cheap enough to run hundreds on the measured cores."""

import asyncio
import json
import secrets
import struct
import time
from typing import Any, Self
from urllib.parse import urlsplit

from gibbslab.app.live.frames import read_header


class Viewer(asyncio.Protocol):
    """Acknowledges at the page's rate, and records each frame's arrival time and sweep count."""

    def __init__(self, handshake: dict[str, Any], ack_interval: float) -> None:
        self.arrivals: list[tuple[float, float]] = []
        self.messages: dict[str, dict[str, Any]] = {}  # the latest of each type
        self.handshake, self._ack_interval = handshake, ack_interval
        self._buffer = b""
        self._is_upgraded = self._is_ack_scheduled = False

    @classmethod
    async def open_simulation(cls, url: str, **settings: Any) -> Viewer:
        handshake = {"token": secrets.token_hex(16), "settings": settings, "playing": True}
        return await cls({"type": "open", **handshake}, 0.1)._open_connection(url)

    @classmethod
    async def join_room(cls, url: str, room: str) -> Self:
        return await cls({"type": "join", "room": room}, 0.3)._open_connection(url)

    @classmethod
    async def host_room(cls, url: str) -> tuple[Self, str]:
        """Open a room, and return the lecturer's client and the room code."""
        self = await cls({"type": "lead", "token": secrets.token_hex(16)}, 0)._open_connection(
            url, "leading"
        )
        self.send_message({"type": "host", "key": secrets.token_hex(16), "base": url})
        await self.wait_for_message("hosting")
        return self, self.messages["hosting"]["url"].rpartition("/")[2]

    async def wait_for_message(self, message_type: str = "") -> None:
        """Wait for a message of type `message_type`, or for a frame if that is empty."""
        async with asyncio.timeout(60):
            while not (message_type in self.messages if message_type else self.arrivals):
                assert "refused" not in self.messages, self.messages["refused"]
                await asyncio.sleep(0.02)

    async def _open_connection(self, url: str, expected_type: str = "") -> Self:
        address = urlsplit(url)
        loop = asyncio.get_running_loop()
        self.transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", address.port)
        lines = [
            f"GET {address.path}frames HTTP/1.1",
            f"Host: {address.netloc}",
            f"Cookie: gibbslab_visitor={secrets.token_hex(16)}",
            "Upgrade: websocket",
            "Connection: Upgrade",
            "Sec-WebSocket-Version: 13",
            f"Sec-WebSocket-Key: {'A' * 22}==",
        ]
        self.transport.write("\r\n".join([*lines, "", ""]).encode())
        await self.wait_for_message(expected_type)
        return self

    def send_message(self, message: dict[str, Any]) -> None:
        self._write_frame(0x81, json.dumps(message).encode())

    def data_received(self, data: bytes) -> None:
        data = self._buffer + data
        if not self._is_upgraded and b"\r\n\r\n" in data:
            self._is_upgraded, data = True, data.partition(b"\r\n\r\n")[2]
            self.send_message(self.handshake)
        while self._is_upgraded and len(data) >= 2:
            start = {126: 4, 127: 10}.get(data[1], 2)
            end = start + (data[1] if start == 2 else int.from_bytes(data[2:start]))
            if len(data) < end:
                break
            self._handle_frame(data[0], data[start:end])
            data = data[end:]
        self._buffer = data

    def _handle_frame(self, first_byte: int, payload: bytes) -> None:
        if first_byte == 0x82:
            self.arrivals.append((time.perf_counter(), read_header(payload).sweep))
            if not self._is_ack_scheduled:
                self._is_ack_scheduled = True
                asyncio.get_running_loop().call_later(self._ack_interval, self._send_ack)
        elif first_byte == 0x81:
            message = json.loads(payload)
            self.messages[message["type"]] = message
        elif first_byte == 0x89:
            self._write_frame(0x8A, payload)  # pong

    def _send_ack(self) -> None:
        self._is_ack_scheduled = False
        self.send_message({"type": "ack", "count": len(self.arrivals)})

    def _write_frame(self, first_byte: int, payload: bytes) -> None:
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else struct.pack("!BH", 0xFE, size)
        if not self.transport.is_closing():
            self.transport.write(
                bytes([first_byte]) + length + bytes(4) + payload
            )  # zero masking key
