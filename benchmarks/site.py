"""The static site in Chromium: kernel speed, transfer size, startup, slider latency and memory."""

import contextlib
import os
import shutil
import signal
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from driver import PageDriver, launch_chromium
from gibbslab.app.site_builder import runtime
from gibbslab.app.tabs import TABS
from static_site import RUN_PYTHON, FileHost, build_site, find_worker_path

from .harness import Comparison

FIGURES = [
    "tab=lattice&temperature=0.45&panes=lattice&controls=temperature,mu",
    "tab=hopfield",
    "tab=attention",
    "tab=kernel",
]
SENTENCES = [
    "The old lighthouse keeper rowed out to sea before the storm arrived.",
    "Nobody in the village remembered who had planted the walnut tree.",
    "She folded the letter twice and hid it under the kitchen floor.",
]
WASM_SWEEPS = """
import time
from gibbslab.core import LatticeGas
gas = LatticeGas(256, 0.6, -2.0, threads=1)
gas.sweep(2000)
start = time.perf_counter()
gas.sweep(10_000)
256 * 256 * 10_000 / (time.perf_counter() - start)
"""
# Sites are visited sequentially or at random, and the faster order is reported.
JAVASCRIPT_SWEEPS = """() => Math.max(...[true, false].map((isSequential) => {
    const sites = 256 * 256, cells = new Int8Array(sites).map(() => Math.random() < 0.5);
    const gain = (k) => (k < 5 ? 1 : -1) * ((k % 5) - 2);
    const accept = new Float64Array(10).map((_, k) => Math.exp(gain(k) / 0.6));
    const sweep = () => {
        for (let attempt = 0; attempt < sites; attempt++) {
            const site = isSequential ? attempt : (Math.random() * sites) | 0, row = site & ~255;
            const neighbours = cells[(site + 256) & 65535] + cells[(site - 256) & 65535]
                + cells[row | (site + 1) & 255] + cells[row | (site - 1) & 255];
            if (Math.random() < accept[5 * cells[site] + neighbours]) cells[site] ^= 1;
        }
    };
    for (let k = 0; k < 200; k++) sweep();
    const start = performance.now();
    for (let k = 0; k < 500; k++) sweep();
    return sites * 500 / (performance.now() - start) * 1000;
}))"""
BARE_PAGE = """<script type="module">
    new Worker("bare.js", {type: "module"}).onmessage = () => window.liveTime = performance.now();
</script>"""
BARE_WORKER = """import { loadPyodide } from "./pyodide.mjs";
const wheel = fetch("numpy.whl.bin").then((response) => response.arrayBuffer());
const python = await loadPyodide();
python.unpackArchive(await wheel, "wheel");
python.runPython("import numpy");
postMessage("live");"""
RECORD_TIMES = """new MutationObserver(() => {
    const has = (selector) => document.querySelector(selector);
    if (has("[data-testid=lattice][data-frame]")) window.firstPaintTime ??= performance.now();
    if (has("#view[aria-busy=false][data-results]")) window.liveTime ??= performance.now();
}).observe(document, {subtree: true, attributes: true})"""
# Measures from a slider's input to the frame after its result has been drawn.
TIME_SLIDER = """async (moves) => {
    const { figure, session } = GibbsLab.page, times = [];
    const range = figure.board.controls.get(figure.view.slider).node.querySelector("[type=range]");
    for (let move = 0; range && move < moves; move++) {
        await new Promise((resolve) => setTimeout(resolve, 30));
        const start = performance.now();
        range.value = Math.round(range.max * ((0.618034 * (move + 1)) % 1));
        range.dispatchEvent(new Event("input"));
        await session.waitUntilIdle();
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        times.push(performance.now() - start);
    }
    return times;
}"""
MEASURE_FRAME_RATE = """async (seconds) => {
    let frames = 0;
    const canvas = document.querySelector("[data-testid=lattice]");
    new MutationObserver(() => frames++).observe(canvas, { attributeFilter: ["data-frame"] });
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    return frames / seconds;
}"""


def write_extra_pages(root: Path) -> None:
    """Write a page of unmodified Pyodide with the full NumPy wheel, and a four-figure post."""
    runtime_directory = runtime.fetch_runtime(print)
    bare_directory = Path(shutil.copytree(runtime_directory / "pyodide", root / "bare"))
    with zipfile.ZipFile(bare_directory / "numpy.whl.bin", "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in (runtime_directory / "wheels").glob("numpy*/**/*"):
            wheel.write(file, file.relative_to(runtime_directory / "wheels"))
    (bare_directory / "index.html").write_text(BARE_PAGE)
    (bare_directory / "bare.js").write_text(BARE_WORKER)
    figures = "".join(f'<gibbs-figure link="{link}"></gibbs-figure>' for link in FIGURES)
    script = '<script type="module" src="lab/gibbslab.js"></script>'
    (root / "post.html").write_text(f'<!DOCTYPE html>{script}<main style="width:700px">{figures}')


def find_renderers() -> list[psutil.Process]:
    processes = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            processes += [process] * ("--type=renderer" in " ".join(process.cmdline()))
    return processes


@contextlib.contextmanager
def throttle_renderers(factor: int) -> Iterator[None]:
    """Slow the renderers by `factor` with SIGSTOP. Chromium's own throttle skips workers."""
    stop_event, processes = threading.Event(), find_renderers()

    def send_signal(signal_number: int) -> None:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal_number)

    def pause_periodically() -> None:
        while factor > 1 and not stop_event.wait(0.005):
            send_signal(signal.SIGSTOP)
            time.sleep(0.005 * (factor - 1))
            send_signal(signal.SIGCONT)

    thread = threading.Thread(target=pause_periodically)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def compare_startup(browser: Any, root: Path, rounds: int) -> Iterator[Comparison]:
    def time_startup(host: FileHost, path: str, slowdown: int) -> tuple[float, float]:
        with browser.new_context() as context:
            page = context.new_page()
            page.add_init_script(RECORD_TIMES)
            page.goto(f"{host.url}lab/gibbslab-files.json")  # so that the site's renderer exists
            with throttle_renderers(slowdown):
                page.goto(host.url + path, wait_until="commit")
                page.wait_for_function("window.liveTime", polling=200, timeout=180_000)
            return page.evaluate("[window.firstPaintTime ?? 0, window.liveTime]")

    for label, bit_rate, slowdown in [
        ("unthrottled", None, 1),
        ("10 Mbit/s, CPU slowed 4×", 10e6, 4),
    ]:
        with FileHost(root, use_gzip=True, bits_per_second=bit_rate) as host:
            runs = [
                [time_startup(host, path, slowdown) for path in ("lab/", "bare/")]
                for _ in range(rounds)
            ]
        (first_paint, live_seconds), (_, bare_seconds) = np.median(runs, axis=0) / 1000
        peer = "bare Pyodide importing NumPy"
        yield Comparison(
            f"Start is live, {label}",
            live_seconds,
            bare_seconds,
            "s",
            peer,
            None if bit_rate else 1 / 1.5,
        )
        yield Comparison(f"Start's first picture, {label}", first_paint, bare_seconds, "s", peer)


def measure_transfer_sizes(browser: Any, host: FileHost) -> Iterator[Comparison]:
    driver = PageDriver(browser, f"{host.url}lab/")
    with driver.context:
        host.request_log.clear()
        driver.open_link(None)
        early_requests = host.request_log[
            : next(i for i, e in enumerate(host.request_log) if "/worker." in e[0])
        ]
        # The slider's other recorded values are requested only after the first paint.
        sweep_sizes = sorted(size for path, _, size in early_requests if "start-five" in path)[1:]
        first_paint_bytes = sum(size for *_, size in early_requests) - sum(sweep_sizes)
        yield Comparison(
            "Bytes to the first picture", first_paint_bytes / 1e3, 700, "kB", "the bar", 1
        )
        yield Comparison("Bytes until Start is live", host.bytes_sent / 1e6, 10, "MB", "the bar", 1)
        host.request_log.clear()
        driver.open_link(None)
        yield Comparison("Bytes on a second visit", host.bytes_sent / 1e3, 1, "kB", "the bar", 1)


def measure_post(browser: Any, host: FileHost) -> Iterator[Comparison]:
    with browser.new_context() as context:
        existing_renderers = set(find_renderers())
        page = context.new_page()
        host.request_log.clear()
        page.goto(f"{host.url}post.html")
        for figure in page.locator("gibbs-figure").all():
            figure.scroll_into_view_if_needed()
            figure.and_(page.locator("[live]")).wait_for()
            page.wait_for_timeout(1500)
        yield Comparison(
            "Bytes of a four-figure post", host.bytes_sent / 1e6, 10, "MB", "the bar", 1
        )
        peak_pss = max(
            process.memory_full_info().pss
            for process in find_renderers()
            if process not in existing_renderers
        )
        yield Comparison("Memory of a four-figure post", peak_pss / 1e6, 400, "MB", "the bar", 1)


def compare_kernel(browser: Any, host: FileHost, root: Path, rounds: int) -> Iterator[Comparison]:
    driver = PageDriver(browser, f"{host.url}lab/")
    with driver.context:
        page, worker = driver.page, driver.url + find_worker_path(root / "lab")
        page.goto(f"{driver.url}about.html")
        benchmarks: list[Callable[[], float]] = [
            lambda: page.evaluate(RUN_PYTHON, [worker, WASM_SWEEPS]),
            lambda: page.evaluate(JAVASCRIPT_SWEEPS),
        ]
        wasm_rate, javascript_rate = (
            np.median([[benchmark() for benchmark in benchmarks] for _ in range(rounds)], axis=0)
            / 1e9
        )
        peer = "a plain JavaScript loop"
        yield Comparison(
            "Checkerboard, 256²", wasm_rate, javascript_rate, "attempts/ns", peer, 50, True
        )
        driver.open_link("tab=lattice&size=1024").page.wait_for_timeout(1000)
        rate = page.evaluate(MEASURE_FRAME_RATE, rounds)
        yield Comparison("Frames at 1024²", rate, 30, "a second", "the bar", 1, True)


def measure_sliders(browser: Any, host: FileHost, move_count: int) -> Iterator[Comparison]:
    driver = PageDriver(browser, f"{host.url}lab/").open_link(None)
    with driver.context:
        times = {}
        for tab in TABS.values():
            for view in tab.views:
                message = {"type": "open", "tab": tab.id, "view": view.id}
                driver.page.evaluate("message => GibbsLab.page.sendMessage(message)", message)
                times[f"{tab.id}/{view.id}"] = driver.wait_until_idle(False).page.evaluate(
                    TIME_SLIDER, move_count
                )
        p95_by_view = {
            name: float(np.percentile(samples, 95)) for name, samples in times.items() if samples
        }
        overall_p95 = float(np.percentile(np.concatenate([*times.values()]), 95))
        yield Comparison(
            "Sliders of all views, 95th percentile", overall_p95, 100, "ms", "the bar", 1
        )
        for name in sorted(p95_by_view, key=p95_by_view.__getitem__)[:-4:-1]:
            yield Comparison(f"The slider of {name}", p95_by_view[name], 100, "ms", "the bar", 1)

        driver.open_link("tab=attention").set_value("text", "A first text loads the model.")
        driver.page.get_by_role("button", name="Download").click()
        driver.wait_until_idle()
        seconds = []
        for sentence in SENTENCES:
            start = time.perf_counter()
            driver.set_value("text", sentence)
            seconds.append(time.perf_counter() - start)
        yield Comparison("A sentence through MiniLM", max(seconds), 1, "s", "the bar", 1)


def run(quick: bool) -> Iterator[Comparison]:
    rounds = 1 if quick else 5
    with tempfile.TemporaryDirectory() as directory, launch_chromium() as browser:
        root = Path(directory)
        build_site(
            root / "lab", "--model=all-MiniLM-L6-v2", *(f"--figure={link}" for link in FIGURES)
        )
        write_extra_pages(root)
        with FileHost(root, use_gzip=True) as host:
            yield from compare_kernel(browser, host, root, rounds)
            yield from measure_transfer_sizes(browser, host)
            yield from measure_post(browser, host)
            yield from measure_sliders(browser, host, 4 * rounds)
        yield from compare_startup(browser, root, rounds)
