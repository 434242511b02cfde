"""The server's cost of opening the page and of moving a slider, driven by a real browser."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np

from driver import PageDriver, Server, launch_chromium
from gibbslab.app.datasets import models

from .attention import MODEL, TEXT
from .harness import Comparison, WarmServer, get_cpu_seconds

PEER_COMMAND = [sys.executable, "-m", "benchmarks.peer_pages"]
BETAS = [0.05, 0.1, 0.15, 0.2, 0.4, 0.8]
DRAGS = {
    "lattice, T": ("tab=lattice", "temperature", [0.4, 0.5, 0.6, 0.7, 0.8, 0.9]),
    "SDM, radius": ("tab=sdm", "radius", [8, 10, 12, 14, 16, 18]),
    "kernels, bandwidth": ("tab=kernel", "bandwidth", [0.1, 0.15, 0.2, 0.25, 0.3, 0.35]),
    "β on a 128-token heatmap": (f"tab=attention#text={quote(TEXT)}", "beta", BETAS),
}
PEER_LABELS = {
    "plots": "the same plots in a DynamicMap",
    "rows": "hv.HeatMap of rows in a DynamicMap",
    "grid": "hv.HeatMap of a grid in a DynamicMap",
}
SET_PEER_SLIDER = """value => {
    const models = [...Bokeh.documents[0].all_models];
    models.find((model) => model.type === "Slider").value = value;
}"""
HOME_NETWORK = {
    "offline": False,
    "latency": 40,
    "downloadThroughput": 10e6 / 8,
    "uploadThroughput": 10e6 / 8,
}
RECORD_FIRST_PAINT = """{
    const original = CanvasRenderingContext2D.prototype.putImageData;
    CanvasRenderingContext2D.prototype.putImageData = function (...args) {
        window.firstPaintTime ??= performance.now();
        return original.apply(this, args);
    };
}"""


def measure_cpu_ms(server: Server, action: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """Return the server's mean CPU milliseconds per input. The first input is a warm-up."""
    action(inputs[0])
    time.sleep(0.3)
    cpu_before = get_cpu_seconds(server.process.pid)
    for item in inputs[1:]:
        action(item)
    time.sleep(0.3)
    return 1000 * (get_cpu_seconds(server.process.pid) - cpu_before) / (len(inputs) - 1)


def compare_page_load(browser: Any, server: Server, visit_count: int) -> Iterator[Comparison]:
    sizes = []

    def open_page(_: int) -> None:
        driver = PageDriver(browser, server.url, reduced_motion="reduce")
        message_sizes: list[int] = []
        driver.page.on(
            "websocket", lambda s: s.on("framereceived", lambda f: message_sizes.append(len(f)))
        )
        driver.open_link(None)
        size_script = "performance.getEntries().reduce((sum, e) => sum + (e.transferSize ?? 0), 0)"
        sizes.append(driver.page.evaluate(size_script) + sum(message_sizes))
        driver.context.close()

    with Server(command="bare", program=PEER_COMMAND) as peer:

        def open_peer(_: int) -> None:
            with browser.new_page() as page:
                page.goto(peer.url)
                page.wait_for_selector(".noUi-handle")

        cpu_times = (
            measure_cpu_ms(server, open_page, range(visit_count)),
            measure_cpu_ms(peer, open_peer, range(visit_count)),
        )
    yield Comparison("Opening the page", *cpu_times, "ms CPU", "bare Panel page", 1)
    yield Comparison("First visit on the wire", max(sizes) / 1e3, 1000, "kB", "the bar", 1)


def compare_first_paint(browser: Any, server: Server, visit_count: int) -> Iterator[Comparison]:
    """Compare the time to first paint, with an empty cache on a 10 Mbit/s connection."""

    def time_first_paint(query: str | None) -> float:
        driver = PageDriver(browser, server.url)
        with driver.context:
            cdp_session = driver.context.new_cdp_session(driver.page)
            cdp_session.send("Network.enable")
            cdp_session.send("Network.emulateNetworkConditions", HOME_NETWORK)
            driver.page.add_init_script(RECORD_FIRST_PAINT)
            return float(
                driver.open_link(query).page.wait_for_function("window.firstPaintTime").json_value()
            )

    start_ms, lattice_ms = np.median(
        [[time_first_paint(None), time_first_paint("tab=lattice")] for _ in range(visit_count)],
        axis=0,
    )
    yield Comparison(
        "Start's first picture", float(start_ms), float(lattice_ms), "ms", "the lattice's", 1
    )


def compare_slider_drag(
    browser: Any, server: Server, peer: Server, name: str, rounds: int
) -> Iterator[Comparison]:
    query, key, values = DRAGS[name]
    # Values are unique where the setting allows it, to avoid cache hits in both servers.
    unique_values = [
        v if isinstance(v, int) else round(v + i / 1e4, 4)
        for i, v in enumerate(values * rounds * 4)
    ]
    # The peer draws every plot of the view, so all panes are opened.
    driver = PageDriver(browser, server.url, reduced_motion="reduce").open_link(
        f"panes=all&{query}"
    )
    page = driver.page

    def move_slider(value: float) -> None:
        page.evaluate("values => GibbsLab.page.setValues(values)", {key: value})
        driver.wait_until_idle()

    def move_peer_slider(value: float) -> None:
        page.evaluate(SET_PEER_SLIDER, value)
        page.get_by_text(f"drawn {value:g}.").wait_for()

    with driver.context:
        cpu_time = measure_cpu_ms(server, move_slider, unique_values)
        for form in ("rows", "grid") if "heatmap" in name else ("plots",):
            page.goto(f"{peer.url}?form={form}&link={quote(query)}")
            page.wait_for_selector("canvas")
            peer_cpu_time = measure_cpu_ms(
                peer, move_peer_slider, unique_values[: len(values) * rounds]
            )
            yield Comparison(
                f"A slider move: {name}", cpu_time, peer_cpu_time, "ms CPU", PEER_LABELS[form], 10
            )


def run(quick: bool) -> Iterator[Comparison]:
    models.download_model(MODEL)
    one_thread = {"OPENBLAS_NUM_THREADS": "1"}  # as in gibbslab serve, to exclude busy-waiting
    with launch_chromium() as browser, WarmServer() as server:
        yield from compare_page_load(browser, server, 2 if quick else 13)
        yield from compare_first_paint(browser, server, 1 if quick else 9)
        with Server(command="dynamic", program=PEER_COMMAND, **one_thread) as peer:
            for name in DRAGS:
                yield from compare_slider_drag(browser, server, peer, name, 1 if quick else 4)
