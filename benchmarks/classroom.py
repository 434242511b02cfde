"""Load test of one laptop: clients open views and drag sliders while a lecturer's lattice runs.

To compare with a checkout that has the same protocol, set GIBBSLAB_OTHER to its `gibbslab`.
"""

import asyncio
import contextlib
import os
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tornado.httpclient import AsyncHTTPClient

from driver import GIBBSLAB_COMMAND
from frame_client import FrameClient
from gibbslab.app.datasets import models
from session_client import SessionClient

from .harness import Comparison, WarmServer, get_cpu_seconds

# The slider of each view, and the values that a drag passes through.
VIEWS: dict[str, tuple[str, list[float]]] = {
    "hopfield/recall": ("beta", np.geomspace(0.1, 100, 200).tolist()),
    "attention/heatmap": ("beta", np.geomspace(0.01, 3, 200).tolist()),
    "sdm/memory": ("read_radius", list(range(400, 500))),
    "lattice/phases": ("temperature", np.linspace(0.3, 1.2, 91).tolist()),
    "lattice/criticality": ("temperature", np.linspace(0.4, 0.9, 101).tolist()),
    "connections/grokking": ("frame", list(range(60))),
}
WORDS = "the a cold warm river stone bird sings over under while because every small old town"
ARRIVAL_SECONDS = 20  # the clients connect evenly over this interval
DRAG_SECONDS, DRAG_STEPS = 0.5, 15  # the duration of a drag, and its number of positions


@dataclass
class Measurements:
    update_seconds: list[float] = field(default_factory=list)
    view_seconds: list[float] = field(default_factory=list)
    startup_seconds: list[float] = field(default_factory=list)
    frame_times: list[float] = field(default_factory=list)  # arrival times of the lecturer's frames


class StudentClient(SessionClient):
    """Like the page, it keeps one batch in flight. It scans replies without parsing the JSON."""

    _sent_count, _acknowledged_count = 1, 1  # opening the session sends one batch
    has_lattice = needs_refresh = False

    async def receive_replies(self) -> None:
        self._reply_event = asyncio.Event()
        fragments: list[str] = []
        while fragment := await self.socket.read_message():
            fragments.append(fragment[1:])
            if fragment.startswith("+"):  # more fragments follow
                continue
            text, fragments = "".join(fragments), []
            if '"glossary"' in text or '"question"' in text:
                self.has_lattice = '"kind":"lattice"' in text
                self.needs_refresh = '"refresh":0' in text
            if match := re.search(r'acknowledged":(\d+)', text[-200:]):
                self._acknowledged_count = int(match[1])
                self._reply_event.set()

    async def time_round_trip(self, *messages: dict[str, Any]) -> float:
        start, self._sent_count = time.perf_counter(), self._sent_count + 1
        self.send_messages(*messages)
        while self._acknowledged_count < self._sent_count:
            self._reply_event.clear()
            await self._reply_event.wait()
        return time.perf_counter() - start

    async def drag_slider(self, key: str, values: list[float], measurements: Measurements) -> None:
        start, last_step = time.perf_counter(), -1
        while last_step < DRAG_STEPS - 1:
            step = min(
                int((time.perf_counter() - start) / DRAG_SECONDS * DRAG_STEPS), DRAG_STEPS - 1
            )
            if step == last_step:
                await asyncio.sleep(0.01)
                continue
            last_step, value = step, values[step * (len(values) - 1) // (DRAG_STEPS - 1)]
            rounded = value if isinstance(value, int) else float(f"{value:.3g}")
            measurements.update_seconds.append(
                await self.time_round_trip({"type": "set", "values": {key: rounded}})
            )

    async def wait_idle(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (remaining := deadline - time.perf_counter()) > 0:
            await asyncio.sleep(min(remaining, 0.5))
            if self.needs_refresh and remaining > 0.5:
                await self.time_round_trip({"type": "refresh"})


async def acknowledge_frames(client: FrameClient, arrival_times: list[float]) -> None:
    """Acknowledge frames 10 times a second, as the page does, and record their arrival times."""
    frame_count, last_ack_time = 0, 0.0
    while data := await client.socket.read_message():
        if isinstance(data, bytes):
            frame_count += 1
            arrival_times.append(time.perf_counter())
            if frame_count < 8 or arrival_times[-1] - last_ack_time > 0.09:
                last_ack_time = arrival_times[-1]
                client.send_message("ack", count=frame_count)


@contextlib.asynccontextmanager
async def stream_lattice(student: StudentClient, tasks: asyncio.TaskGroup) -> Any:
    """Stream the small live lattice of the open view, if it has one."""
    if not student.has_lattice:
        yield
        return
    client = (await FrameClient.open_connection(student.url)).open_simulation(size=256)
    await student.time_round_trip(
        {"type": "simulation", "id": (await client.wait_for_message("opened"))["id"]}
    )
    stream_task = tasks.create_task(acknowledge_frames(client, []))
    try:
        yield
    finally:
        stream_task.cancel()
        client.socket.close()


async def simulate_student(
    url: str, index: int, client_count: int, measurements: Measurements, tasks: asyncio.TaskGroup
) -> None:
    rng, student = random.Random(index), StudentClient(url, visitor_id=str(index))
    await asyncio.sleep(ARRIVAL_SECONDS * index / client_count)
    start = time.perf_counter()
    await student.open_session("tab=hopfield")
    measurements.startup_seconds.append(time.perf_counter() - start)
    receive_task = tasks.create_task(student.receive_replies())
    await asyncio.sleep(0)
    try:
        while True:
            view_path = rng.choice(list(VIEWS))
            (tab, view), (key, values) = view_path.split("/"), VIEWS[view_path]
            messages: list[dict[str, Any]] = [{"type": "open", "tab": tab, "view": view}]
            if view == "heatmap":
                text = " ".join(rng.choices(WORDS.split(), k=rng.randint(8, 20)))
                messages.append({"type": "set", "values": {"text": text}})
            measurements.view_seconds.append(await student.time_round_trip(*messages))
            async with stream_lattice(student, tasks):
                for _ in range(2):
                    await student.wait_idle(rng.uniform(0.5, 1.5))
                    low, high = sorted(rng.sample(range(len(values)), 2))
                    await student.drag_slider(
                        key, values[low : high + 1][:: rng.choice((1, -1))], measurements
                    )
                await student.wait_idle(rng.uniform(2, 6))
    finally:
        receive_task.cancel()
        student.socket.close()


async def simulate_class(url: str, client_count: int, seconds: float) -> Measurements:
    measurements = Measurements()
    async with asyncio.TaskGroup() as tasks:
        lecturer = (await FrameClient.open_connection(url)).open_simulation(size=256)
        client_tasks = [tasks.create_task(acknowledge_frames(lecturer, measurements.frame_times))]
        client_tasks += [
            tasks.create_task(simulate_student(url, n, client_count, measurements, tasks))
            for n in range(client_count)
        ]
        await asyncio.sleep(ARRIVAL_SECONDS)
        measurements.update_seconds.clear()  # measure only once all clients have connected
        measurements.view_seconds.clear()
        measurements.frame_times.clear()
        await asyncio.sleep(seconds)
        for task in client_tasks:
            task.cancel()
    return measurements


def measure_server(program: list[str], client_count: int, seconds: float) -> dict[str, float]:
    with WarmServer(program=program) as server:
        cpu_before = get_cpu_seconds(server.process.pid)
        measurements = asyncio.run(simulate_class(server.url, client_count, seconds))
        cores = (get_cpu_seconds(server.process.pid) - cpu_before) / (seconds + ARRIVAL_SECONDS)
    return {
        "a move, 95th percentile|ms": 1000 * float(np.percentile(measurements.update_seconds, 95)),
        "opening a view, 95th percentile|ms": 1000
        * float(np.percentile(measurements.view_seconds, 95)),
        "the slowest first picture|s": max(measurements.startup_seconds),
        "the lecturer's lattice|frames/s": len(measurements.frame_times) / seconds,
        "moves answered|a second": len(measurements.update_seconds) / seconds,
        "the server's load|cores": cores,
    }


def run(quick: bool) -> Iterator[Comparison]:
    models.download_model()
    AsyncHTTPClient.configure(None, max_clients=200)
    thresholds = {"a move, 95th percentile": 200, "the slowest first picture": 2}
    thresholds["the lecturer's lattice"] = 25
    for client_count in (3,) if quick else (30, 60, 100):
        results = measure_server(GIBBSLAB_COMMAND, client_count, 5 if quick else 40)
        other_program = os.environ.get("GIBBSLAB_OTHER")
        other_results = (
            measure_server([other_program], client_count, 5 if quick else 40)
            if other_program
            else {}
        )
        for heading, value in results.items():
            name, unit = heading.split("|")
            title, higher_is_better = (
                f"{client_count} visitors: {name}",
                unit in ("frames/s", "a second"),
            )
            if name in thresholds:
                yield Comparison(
                    title, value, thresholds[name], unit, "the bar", 1, higher_is_better
                )
            if other_results:
                yield Comparison(
                    title, value, other_results[heading], unit, "the other", None, higher_is_better
                )
