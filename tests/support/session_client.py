"""A client that sends the same HTTP requests and WebSocket packets as the page's script."""

import asyncio
import json
import re

from tornado.httpclient import AsyncHTTPClient, HTTPRequest
from tornado.websocket import websocket_connect

TIMEOUT_SECONDS = 120


class SessionClient:
    """A client of one session. `headers` holds the visitor cookie once the server sets it."""

    def __init__(self, url, accepts_cookies=True, visitor_id=""):
        self.url, self.accepts_cookies, self.visitor_id = url, accepts_cookies, visitor_id
        self.headers = {}

    async def send_request(self, path, **options):
        headers = self.headers | {"Accept-Encoding": "gzip"} | options.pop("headers", {})
        options = {"request_timeout": TIMEOUT_SECONDS, "connect_timeout": TIMEOUT_SECONDS} | options
        response = await AsyncHTTPClient().fetch(self.url + path, headers=headers, **options)
        if self.accepts_cookies and (cookie := response.headers.get("Set-Cookie")):
            self.headers["Cookie"] = cookie.partition(";")[0]
        return response

    async def open_session(self, link=""):
        """Load the page, its files and its Panel app, and wait for the view's first result."""
        page = (await self.send_request("")).body.decode()
        for asset in re.findall(r'"(assets/[^"]+)"', page):
            await self.send_request(asset, decompress_response=False)
        self.socket, self.document = await asyncio.gather(
            self._connect_socket("session"), self._pull_document()
        )
        options = {"usesBrowserStorage": True, "visitor": self.visitor_id}
        self.socket.write_message(f"page|open|{json.dumps(options)}")
        kind, self.id = await self._read_packet()
        assert kind == "opened", self.id
        self.send_messages({"type": "link", "link": link})
        self.result = (await self.wait_for_reply("result"))["result"]
        return self

    def send_messages(self, *messages):
        self.socket.write_message(f"page|messages|{json.dumps(messages)}")

    async def wait_for_reply(self, field):
        """Return the next reply that has `field`."""
        while field not in (reply := json.loads((await self._read_packet())[1])):
            pass
        return reply

    async def _connect_socket(self, path, **options):
        request = HTTPRequest(f"{self.url}{path}".replace("http", "ws", 1), headers=self.headers)
        return await websocket_connect(request, **options)

    async def _pull_document(self):
        token = json.loads((await self.send_request("lab")).body)["token"]
        self.panel_socket = await self._connect_socket("lab/ws", subprotocols=["bokeh", token])
        async with asyncio.timeout(TIMEOUT_SECONDS):
            for _ in range(3):  # the parts of Bokeh's ACK
                await self.panel_socket.read_message()
            for part in {"msgid": "1", "msgtype": "PULL-DOC-REQ"}, {}, {}:
                self.panel_socket.write_message(json.dumps(part))
            *_, content = [await self.panel_socket.read_message() for _ in range(3)]
        self.panel_socket.close()
        return json.loads(content)["doc"]

    async def _read_packet(self):
        fragments = []
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not fragments or fragments[-1].startswith("+"):
                fragments.append(await self.socket.read_message())
        return "".join(fragment[1:] for fragment in fragments).split("|", 2)[1:]
