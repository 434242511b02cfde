"""The live lattice in a real browser, compared with a standard HoloViews stream.

Both run the same kernel at one sweep per frame, and both measurements include its time.
"""

import time
from collections.abc import Iterator
from typing import Any

import psutil

from driver import PageDriver, launch_chromium

from . import textbook
from .harness import Comparison, WarmServer, get_cpu_seconds
from .textbook import StreamStats

PEER = "hv.Image + Pipe"
_FRAME_COUNT = "+document.querySelector('[data-testid=lattice]').dataset.frame"
_BLOCK_MAIN_THREAD = (
    "ms => { for (const end = performance.now() + ms; performance.now() < end; ); }"
)


def run(quick: bool) -> Iterator[Comparison]:
    sizes, seconds = ([64], 0.5) if quick else ([256, 1024], 8)
    with launch_chromium() as browser:
        peer_stats = [textbook.measure_stream(browser, size, 1, seconds) for size in sizes]
        with WarmServer() as server:
            pid, driver = server.process.pid, PageDriver(browser, server.url)
            for size, peer in zip(sizes, peer_stats, strict=True):
                stats = measure_stream(driver.open_link(f"size={size}&speed=1").page, pid, seconds)
                name, rate = f"Frames painted at {size}²", stats.painted_per_second
                yield Comparison(name, rate, peer.painted_per_second, "/s", PEER, None, True)
                yield Comparison(name, rate, 30, "/s", "the bar", 1, True)
                cpu = stats.cpu_ms_per_frame, peer.cpu_ms_per_frame
                yield Comparison(f"Server CPU a frame at {size}²", *cpu, "ms", PEER, 20)
            yield from _measure_inactive_page(driver.page, pid, seconds)


def measure_stream(page: Any, pid: int, seconds: float) -> StreamStats:
    def read_counters() -> tuple[float, ...]:
        return get_cpu_seconds(pid), page.evaluate(_FRAME_COUNT), time.perf_counter()

    page.wait_for_function(f"{_FRAME_COUNT} > 30")
    before = read_counters()
    page.wait_for_timeout(1000 * seconds)
    cpu, frame_count, elapsed = (b - a for a, b in zip(before, read_counters(), strict=True))
    return StreamStats(frame_count / elapsed, 1000 * cpu / max(frame_count, 1))


def _measure_inactive_page(page: Any, pid: int, seconds: float) -> Iterator[Comparison]:
    """Measure the server while the page is stalled, hidden and closed."""
    server = psutil.Process(pid)
    before = server.memory_info().rss
    page.evaluate(_BLOCK_MAIN_THREAD, 1000 * seconds)
    growth_mb = max(0, server.memory_info().rss - before) / 1e6
    yield Comparison("Server memory added by a stalled page", growth_mb, 1, "MB", "the bar", 1)
    # A headless browser never hides a tab, so the visibility event is simulated.
    actions = {
        "hidden": lambda: page.evaluate("GibbsLab.page.figure.stage.tell('visible', false)"),
        "closed": page.close,
    }
    for name, action in actions.items():
        action()
        time.sleep(max(2, 0.75 * seconds))  # until the server detects it and removes the session
        before = get_cpu_seconds(pid)
        time.sleep(seconds)
        cpu_percent = 100 * (get_cpu_seconds(pid) - before) / seconds
        yield Comparison(
            f"Server CPU with a {name} page", cpu_percent, 1, "% of a core", "the bar", 1
        )
