"""The frame service's baseline: the same lattice through `hv.Image`, `Pipe` and `DynamicMap`.

As a script, it serves that page. `measure_stream` measures it in a browser.
"""

import contextlib
import runpy
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gibbslab.core import LatticeGas, critical_temperature

from .harness import get_cpu_seconds

# Counts the animation frames at which the image has new data.
_COUNT_FRAMES = """() => {
  const source = [...Bokeh.documents[0].all_models].find((model) => model.data?.image);
  let last;
  window.painted = 0;
  (function countFrame() {
    window.painted += last !== (last = source.data.image[0]);
    requestAnimationFrame(countFrame);
  })();
}"""


@dataclass(frozen=True)
class StreamStats:
    painted_per_second: float
    cpu_ms_per_frame: float


def measure_stream(
    browser: Any, size: int, sweeps_per_frame: int, seconds: float, plugin: str = ""
) -> StreamStats:
    """With `plugin`, the page runs that file's class `Timed` instead of the lattice."""
    with (
        _start_server(size, sweeps_per_frame, plugin) as (url, pid),
        browser.new_context() as context,
    ):
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(url)
        page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
        page.evaluate(_COUNT_FRAMES)
        page.wait_for_function("painted > 2")

        def read_counters() -> tuple[float, ...]:
            sent_count = int(context.request.get(f"{url}sent").text())
            return get_cpu_seconds(pid), sent_count, page.evaluate("painted"), time.perf_counter()

        before = read_counters()
        page.wait_for_timeout(1000 * seconds)
        cpu, sent_count, painted_count, elapsed = (
            b - a for a, b in zip(before, read_counters(), strict=True)
        )
    # CPU time is per frame sent, even if the browser dropped it, which favours the peer.
    return StreamStats(painted_count / elapsed, 1000 * cpu / max(sent_count, 1))


@contextlib.contextmanager
def _start_server(size: int, sweeps_per_frame: int, plugin: str) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        __spec__.name,
        *map(str, (port, size, sweeps_per_frame, plugin)),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline(), "the peer did not start"
            yield f"http://127.0.0.1:{port}/", process.pid
        finally:
            process.kill()


def _iter_frames(size: int, sweeps_per_frame: int, plugin: str) -> Iterator[Any]:
    if plugin:
        simulation, rng = runpy.run_path(plugin)["Timed"](size=size), np.random.default_rng(0)
        state = simulation.create_state(rng)
        while True:
            state = simulation.update_state(state, rng)
            simulation.measure_observables(state)  # but not plotted, which favours the peer
            yield state.copy()
    gas = LatticeGas(size, critical_temperature(), -2, threads=1)
    while True:
        gas.sweep(sweeps_per_frame)
        yield gas.occupancy


def _run_server(port: int, frames: Iterator[Any]) -> None:
    import holoviews as hv
    import panel as pn
    from tornado.web import RequestHandler

    hv.extension("bokeh")
    first_frame, sent_count = next(frames), 0

    class FrameCountHandler(RequestHandler):
        def get(self) -> None:
            self.write(str(sent_count))

    def build_page() -> Any:
        pipe = hv.streams.Pipe(data=first_frame)

        def send_frame() -> None:
            nonlocal sent_count
            sent_count += 1
            pipe.send(next(frames))

        pn.state.add_periodic_callback(send_frame, period=33)
        return pn.panel(hv.DynamicMap(hv.Image, streams=[pipe]).opts(width=480, height=480))

    options = {"address": "127.0.0.1", "show": False, "verbose": False, "start": False}
    origin = f"127.0.0.1:{port}"
    server = pn.serve(
        build_page,
        port=port,
        websocket_origin=origin,
        extra_patterns=[("/sent", FrameCountHandler)],
        **options,
    )
    server.start()
    print("ready", flush=True)
    server.io_loop.start()


if __name__ == "__main__":
    _run_server(int(sys.argv[1]), _iter_frames(int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]))
