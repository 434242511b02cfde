"""A user's simulation at 256², live in a browser, compared with `hv.DynamicMap` and `Pipe`.

Each side's cost is the server's CPU time for a frame, less that of the simulation's own methods.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from driver import PageDriver, launch_chromium

from . import textbook
from .frames import PEER, measure_stream
from .harness import Comparison, WarmServer

EXAMPLES = Path(__file__).parents[1] / "examples/simulations"
# Runs in both servers, and logs the CPU time of the simulation's own methods at each step.
_TIMED_PLUGIN = """
import runpy, time
log = open({log_path!r}, "w", buffering=1)

class Timed(runpy.run_path({path!r})[{class_name!r}]):
    seconds = 0

    def update_state(self, state, rng):
        start = time.thread_time()
        print(self.seconds, file=log)
        state = super().update_state(state, rng)
        self.seconds = time.thread_time() - start
        return state

    def measure_observables(self, state):
        start = time.thread_time()
        observables = super().measure_observables(state)
        self.seconds += time.thread_time() - start
        return observables
"""


def run(quick: bool) -> Iterator[Comparison]:
    size, seconds = (64, 0.5) if quick else (256, 10)
    with launch_chromium() as browser, tempfile.TemporaryDirectory() as directory:
        plugin, log = Path(directory, "timed.py"), Path(directory, "seconds.txt")

        def read_own_ms() -> float:
            return 1000 * float(np.loadtxt(log)[-max(2, int(20 * seconds)) :].mean())

        for name in ("Ising", "Potts")[: 1 if quick else 2]:
            paths = {"log_path": str(log), "path": str(EXAMPLES / f"{name.lower()}.py")}
            plugin.write_text(_TIMED_PLUGIN.format(class_name=name, **paths))
            peer = textbook.measure_stream(browser, size, 1, seconds, str(plugin))
            peer_ms = peer.cpu_ms_per_frame - read_own_ms()
            with WarmServer("--plugin", str(plugin)) as server:
                driver = PageDriver(browser, server.url).open_link(f"tab=custom&size={size}")
                stats = measure_stream(driver.page, server.process.pid, seconds)
                driver.context.close()
            added_ms = stats.cpu_ms_per_frame - read_own_ms()
            title, rate = f"{name} at {size}²", stats.painted_per_second
            yield Comparison(
                f"{title}: server CPU added to a frame", added_ms, peer_ms, "ms", PEER, 10
            )
            yield Comparison(f"{title}: frames painted", rate, 30, "/s", "the bar", 1, True)
