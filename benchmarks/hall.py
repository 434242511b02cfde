"""Load test of a lecture hall on loopback: nginx, two page workers and the frame service.

The clients are simulated in this process, which shares the cores with the measured servers.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import psutil
from tornado.httpclient import AsyncHTTPClient

from deployment import Deployment, start_deployment
from driver import launch_chromium
from session_client import SessionClient

from . import textbook
from .harness import Comparison
from .viewer import Viewer

MIN_FPS, SWEEPS_PER_FRAME, MIN_ROOM_FPS = 25, 5, 15
LINGER_SECONDS = 2  # instead of the default 60, to shorten the memory measurement
THRESHOLD = "the bar"


@dataclass(frozen=True)
class LoadPlan:
    simulation_count: int = 100
    student_count: int = 300
    newcomer_count: int = 20
    visit_count: int = 200
    seconds: float = 10


def run(quick: bool) -> Iterator[Comparison]:
    plan = LoadPlan(3, 4, 3, 6, 0.5) if quick else LoadPlan()
    with launch_chromium() as browser:
        peer = textbook.measure_stream(browser, 256, SWEEPS_PER_FRAME, plan.seconds / 2)
    AsyncHTTPClient.configure(None, max_clients=plan.newcomer_count)
    with start_deployment(GIBBSLAB_LINGER=str(LINGER_SECONDS)) as deployment:
        yield from asyncio.run(_measure_memory(deployment, plan))
        yield from asyncio.run(
            _measure_load(deployment, plan, 1000 / MIN_FPS / peer.cpu_ms_per_frame)
        )


def _compute_rates(viewer: Viewer, start: float, end: float) -> tuple[float, float, float]:
    """Return frames per second, sweeps per second, and the longest gap in seconds."""
    times, sweeps = np.array(viewer.arrivals).T
    is_in_window = (start <= times) & (times <= end)
    sweep_count = np.ptp(np.interp([start, end], times, sweeps))
    gap = np.diff([start, *times[is_in_window], end]).max()
    return int(is_in_window.sum()) / (end - start), float(sweep_count) / (end - start), float(gap)


async def _measure_load(
    deployment: Deployment, plan: LoadPlan, peer_capacity: float
) -> list[Comparison]:
    """Run all clients at once: simulation owners, the room's students, and then new arrivals."""
    url = deployment.url
    owners = [
        await Viewer.open_simulation(url, size=256, speed=SWEEPS_PER_FRAME, seed=seed)
        for seed in range(plan.simulation_count)
    ]
    lecturer, room = await Viewer.host_room(url)
    lecturer.send_message({"type": "relay", "token": owners[0].handshake["token"]})
    students = await asyncio.gather(
        *(Viewer.join_room(url, room) for _ in range(plan.student_count))
    )
    await asyncio.sleep(plan.seconds / 5)

    start = time.perf_counter()
    await asyncio.sleep(plan.seconds)
    burst_start = time.perf_counter()
    newcomers = await asyncio.gather(*(_connect_client(url) for _ in range(plan.newcomer_count)))
    await asyncio.sleep(0.5)
    end = time.perf_counter()
    for viewer in *owners, *students, lecturer:
        viewer.transport.close()
    for session, viewer in newcomers:
        session.socket.close()
        viewer.transport.close()

    frame_rates, sweep_rates, _ = zip(
        *(_compute_rates(viewer, start, burst_start) for viewer in owners), strict=True
    )
    served_count = sum(
        f >= MIN_FPS and s >= MIN_FPS * SWEEPS_PER_FRAME
        for f, s in zip(frame_rates, sweep_rates, strict=True)
    )
    min_room_fps = min(_compute_rates(viewer, start, burst_start)[0] for viewer in students)
    gap_ms = 1000 * max(
        _compute_rates(viewer, burst_start, end)[2] for viewer in (*owners, *students)
    )
    owners_label, room_label = (
        f"{plan.simulation_count} own 256² lattices",
        f"{plan.student_count} students in one room",
    )
    served_label = (
        f"Of {owners_label}, those at {MIN_FPS} fps and {SWEEPS_PER_FRAME} sweeps a frame"
    )
    peer_label = "as many as one process of hv.Image + Pipe has CPU for"
    return [
        Comparison(
            served_label, served_count, peer_capacity, "viewers", peer_label, higher_is_better=True
        ),
        Comparison(
            f"Slowest of {owners_label}", min(frame_rates), MIN_FPS, "frames/s", THRESHOLD, 1, True
        ),
        Comparison(
            f"Slowest of {owners_label}",
            min(sweep_rates),
            MIN_FPS * SWEEPS_PER_FRAME,
            "sweeps/s",
            THRESHOLD,
            1,
            True,
        ),
        Comparison(
            f"Slowest of {room_label}", min_room_fps, MIN_ROOM_FPS, "frames/s", THRESHOLD, 1, True
        ),
        Comparison(
            f"Longest gap as {plan.newcomer_count} more open the page",
            gap_ms,
            250,
            "ms",
            THRESHOLD,
            1,
        ),
    ]


async def _connect_client(url: str) -> tuple[SessionClient, Viewer]:
    return await SessionClient(url).open_session(), await Viewer.open_simulation(url)


async def _measure_memory(deployment: Deployment, plan: LoadPlan) -> list[Comparison]:
    disconnectors = _close_cleanly, _stall_and_abort, _abort_during_upload
    megabytes = []
    for batch_start in range(0, plan.visit_count, plan.newcomer_count):
        clients = await asyncio.gather(
            *(_connect_client(deployment.url) for _ in range(plan.newcomer_count))
        )
        await asyncio.gather(
            *(disconnectors[n % 3](deployment, *client) for n, client in enumerate(clients))
        )
        if batch_start in (0, plan.visit_count - plan.newcomer_count):
            await asyncio.sleep(LINGER_SECONDS + 0.6 * plan.seconds)  # until all sessions expire
            servers = deployment.frame_server, *deployment.workers
            megabytes.append(
                sum(psutil.Process(s.process.pid).memory_info().rss for s in servers) / 1e6
            )
    name = f"Memory after {plan.visit_count} visits (closed, stalled, killed in mid-upload)"
    return [
        Comparison(name, megabytes[-1], megabytes[0], "MB", f"after {plan.newcomer_count}", 1 / 1.1)
    ]


async def _close_cleanly(deployment: Deployment, session: SessionClient, viewer: Viewer) -> None:
    session.socket.close()
    viewer.transport.close()


async def _stall_and_abort(deployment: Deployment, session: SessionClient, viewer: Viewer) -> None:
    viewer.transport.pause_reading()
    await asyncio.sleep(2)
    _abort_connections(session, viewer)


async def _abort_during_upload(
    deployment: Deployment, session: SessionClient, viewer: Viewer
) -> None:
    _, writer = await asyncio.open_connection("127.0.0.1", deployment.port)
    request_head = (
        f"POST /session/{session.id}/upload/hopfield/recall/do:add HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Cookie: {session.headers['Cookie']}\r\nContent-Length: {16 * 2**20}\r\n\r\n"
    )
    writer.write(request_head.encode() + bytes(8 * 2**20))
    await writer.drain()
    writer.transport.abort()
    _abort_connections(session, viewer)


def _abort_connections(session: SessionClient, viewer: Viewer) -> None:
    """Drop both connections without a closing handshake."""
    session.socket.protocol.stream.close()
    viewer.transport.abort()
