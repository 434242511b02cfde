"""Real local servers: foreign hosts, bad connections, file limits, malformed input, shutdown."""

import asyncio
import contextlib
import http.client
import json
import re
import socket

import psutil
import pytest
from tornado.websocket import websocket_connect

import event_loop
from deployment import NGINX_TEMPLATE_PATH
from driver import Server
from frame_client import FrameClient, wait_until
from gibbslab.app.hosts.server import listening
from session_client import SessionClient
from unreliable_proxy import SHORT_TIMEOUT_SCRIPT, UnreliableProxy, build_python_command

LOW_FILE_LIMIT_SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128))
from gibbslab.app.cli import main
main()
"""
SLOW_SCAN_SCRIPT = """
import threading, time
from gibbslab.app.cli import main
from gibbslab.core.lattice import criticality
def run_slowly(*arguments, map_in_threads=criticality.map_in_threads):
    if threading.current_thread() is not threading.main_thread():
        print("scanning", flush=True)
        time.sleep(1)
    return map_in_threads(*arguments)
criticality.map_in_threads = run_slowly
main()
"""
parametrize_commands = pytest.mark.parametrize("command", ["serve", "frames"])


@pytest.fixture(scope="module")
def servers():
    options = {"program": build_python_command(SHORT_TIMEOUT_SCRIPT), "GIBBSLAB_LINGER": "1"}
    public_args = "--public-url", "https://Bücher.example:8443/lab"
    with (
        Server(*public_args, **options) as app_server,
        Server(*public_args, command="frames", **options) as frame_server,
    ):
        yield {"serve": app_server, "frames": frame_server}


def send_request(server, path="/healthz", method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def has_session(server, session):
    return send_request(server, f"/session/{session.id}/code", "POST", "a link")[0] == 200


@pytest.mark.slow
@parametrize_commands
def test_only_loopback_and_public_hosts_are_accepted(servers, command):
    server = servers[command]
    for name in ("localhost:80", "LOCALHOST.", "a.localhost", "127.0.0.2", "[::1]:5006"):
        assert send_request(server, Host=name)[0] == 200, name
    assert send_request(server, Host="xn--bcher-kva.example:8443")[0] == 200
    for name in ("other.example", "localhost.other.example", "127.0.0.1.example", "notlocalhost"):
        for path in ("/", "/lab", "/healthz", "/static/js/bokeh.js", f"/room/{'0' * 12}"):
            status, body = send_request(server, path, Host=name)
            assert status == 403 and name in body and "--public-url" in body


@pytest.mark.parametrize(
    ("command", "path"),
    [("serve", "/lab/ws"), ("serve", "/session"), ("serve", "/frames"), ("frames", "/frames")],
)
def test_websocket_upgrade_is_rejected_for_foreign_host(servers, command, path):
    upgrade_headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
    }
    upgrade_headers["Sec-WebSocket-Key"] = "A" * 22 + "=="
    for name, status in {"localhost": 101, "other.example": 403}.items():
        assert (
            send_request(
                servers[command], path, Host=name, Origin=f"http://{name}", **upgrade_headers
            )[0]
            == status
        )


def test_server_bound_to_all_interfaces_accepts_any_host():
    with Server("--address", "0.0.0.0", command="frames") as server:
        assert send_request(server, Host="lecturers-laptop.local")[0] == 200


@pytest.mark.slow
@parametrize_commands
def test_idle_connection_is_closed(servers, command):
    with socket.create_connection(("127.0.0.1", servers[command].port), timeout=30) as connection:
        assert connection.recv(1) == b""


def test_nginx_keepalive_is_shorter_than_server_idle_timeout():
    seconds = re.search(r"keepalive_timeout (\d+)s", NGINX_TEMPLATE_PATH.read_text("utf-8"))[1]
    assert int(seconds) < listening.IDLE_SECONDS


@pytest.mark.slow
def test_dead_connections_are_released_and_idle_ones_kept(servers):
    server = servers["serve"]

    async def run_client(proxy):
        idle_session, dead_session = [
            await SessionClient(url).open_session("tab=sdm") for url in (server.url, proxy.url)
        ]
        read_task = asyncio.create_task(
            idle_session.wait_for_reply("nothing")
        )  # as a browser always does
        lattice = (await FrameClient.open_connection(proxy.url)).open_simulation(playing=False)
        snapshot_path = f"/frames/{(await lattice.wait_for_message('opened'))['id']}"
        await lattice.wait_for_frame()
        assert has_session(server, dead_session) and send_request(server, snapshot_path)[0] == 200
        proxy.drops_traffic = True
        await wait_until(lambda: not has_session(server, dead_session))
        await wait_until(lambda: send_request(server, snapshot_path)[0] == 404)
        assert has_session(server, idle_session)
        read_task.cancel()

    with UnreliableProxy(server) as proxy:
        event_loop.run_coroutine(run_client(proxy))


@pytest.mark.slow
def test_slow_message_may_span_several_ping_intervals(servers):
    async def run_client(proxy):
        session = await SessionClient(proxy.url).open_session("tab=sdm")
        proxy.bytes_per_second = 80_000
        session.send_messages(
            {"type": "link", "link": "tab=hopfield&set=fashion&count=200&size=64"}
        )
        await session.wait_for_reply("view")
        session.send_messages()  # Bokeh reads nothing further while this waits for its lock
        size = len(json.dumps(await session.wait_for_reply("result")))
        assert size > 3 * proxy.bytes_per_second
        proxy.bytes_per_second = None
        session.send_messages({"type": "link", "link": "tab=sdm"})
        await session.wait_for_reply("view")

    with UnreliableProxy(servers["serve"]) as proxy:
        event_loop.run_coroutine(run_client(proxy))


@pytest.mark.slow
def test_slow_connection_survives_pings_queued_behind_frames(servers):
    async def run_client(proxy):
        proxy.bytes_per_second = 150_000
        client = (await FrameClient.open_connection(proxy.url)).open_simulation(size=1024)

        async def send_pings():
            while True:
                await asyncio.sleep(0.2)
                client.send_message("ping")

        ping_task = asyncio.create_task(send_pings())
        await client.wait_for_frame(lambda _: len(client.frames) == 7)
        ping_task.cancel()

    with UnreliableProxy(servers["frames"]) as proxy:
        event_loop.run_coroutine(run_client(proxy))


@pytest.mark.slow
@parametrize_commands
def test_returns_503_at_file_descriptor_limit(command):
    with Server(command=command, program=build_python_command(LOW_FILE_LIMIT_SCRIPT)) as server:
        assert psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_NOFILE) == (128, 128)
        first_connection = http.client.HTTPConnection("127.0.0.1", server.port)
        first_connection.connect()
        with contextlib.ExitStack() as connections:
            for _ in range(300):
                connections.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            assert send_request(server) == (503, listening.CONNECTION_LIMIT_MESSAGE)
            first_connection.request(
                "GET", "/assets/icon.svg" if command == "serve" else "/healthz"
            )
            assert first_connection.getresponse().status == 200
        event_loop.run_coroutine(wait_until(lambda: send_request(server)[0] == 200))
        (warning,) = server.read_log().splitlines()
        assert "ulimit -n" in warning


def test_malformed_messages_and_disconnects_log_no_traceback(servers):
    server = servers["serve"]
    patch = ['{"msgid": "1", "msgtype": "PATCH-DOC"}', "{}"]
    malformed_texts = ["5", "[" * 100_000, "9" * 401, "9" * 5000, "{", '{"events": [5]}']

    async def run_client():
        url = f"{server.url}lab/ws".replace("http", "ws", 1)

        async def connect_socket(token=None):
            token = token or json.loads(send_request(server, "/lab")[1])["token"]
            return await websocket_connect(url, subprotocols=["bokeh", token])

        async def wait_until_closed(connection):
            while await asyncio.wait_for(connection.read_message(), 30) is not None:
                pass

        for token in ("5", "e30", "NQ"):  # not base64, {} and 5
            await wait_until_closed(await connect_socket(token))
        for text in malformed_texts:
            connection = await websocket_connect(url.replace("lab/ws", "session"))
            for kind in ("open", "messages", "frame-open", "frame-message", text):
                connection.write_message(f"page|{kind}|{text}")
            connection.close()
            for parts in ([text, "{}", "{}"], [*patch, text]):
                connection = await connect_socket()
                for part in parts:
                    connection.write_message(part)
                connection.close()
        for _ in range(5):
            session = await SessionClient(server.url).open_session("tab=sdm")
            session.send_messages(
                {"type": "link", "link": "tab=hopfield&set=fashion&count=200&size=64"}
            )
            await session.wait_for_reply("view")
            session.socket.protocol.stream.close()
        await wait_until(lambda: not has_session(server, session))
        send_request(server, "/lab?bokeh-token=5")

    event_loop.run_coroutine(run_client())
    assert "Traceback" not in server.read_log()
    assert max(map(len, server.read_log().splitlines())) < 400


@pytest.mark.slow
def test_shutdown_during_computation_logs_nothing():
    async def run_client(server):
        open_task = asyncio.create_task(
            SessionClient(server.url).open_session("tab=lattice&view=criticality")
        )
        assert await asyncio.to_thread(server.process.stdout.readline) == "scanning\n"
        open_task.cancel()
        server.process.terminate()
        assert server.process.wait(30) == 0

    with Server(program=build_python_command(SLOW_SCAN_SCRIPT)) as server:
        event_loop.run_coroutine(run_client(server))
        assert server.read_log() == ""
