"""Latency of every control: python -m benchmarks.controls [--large] [VIEW…]

Each time is measured in the browser, from the input to the frame that displays its first result.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from driver import DESKTOP, PageDriver, Server, launch_chromium

from .harness import WarmServer, get_cpu_seconds, print_sorted_table
from .inputs import get_default_views, make_sized_views

TIME_INPUT = """async ([kind, key, value]) => {
    const { page } = GibbsLab, start = performance.now();
    if (kind === "open") page.sendMessage({ type: "open", tab: key, view: value });
    else if (kind === "slide") {
        const range = document.querySelector(`[data-key="${key}"] [type=range]`);
        range.value = Math.round(value * range.max);
        range.dispatchEvent(new Event("input"));
    } else page.setValues({ [key]: value });
    await new Promise((resolve, reject) => {
        new MutationObserver(() => page.session.isIdle && resolve())
            .observe(document.getElementById("view"), { attributes: true });
        setTimeout(() => reject(new Error(`no reply for ${key} at ${page.viewLink}`)), 30000);
    });
    const panes = [...page.figure.stage.panes.values()].map((pane) => pane.drawing);
    await Promise.all(panes.map((pane) => pane.drawn));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""
LIST_CONTROLS = """() => [...GibbsLab.page.figure.board.controls].filter(([, c]) => !c.node.hidden)
    .map(([key, c]) => [key, c.range?.isConnected ? "slide" : "set",
        c.input?.type === "checkbox" ? [!c.input.checked]
            : [...c.input?.children ?? []].map((option) => option.value)])
    .filter(([, kind, values]) => kind === "slide" || values?.length)"""
Row = tuple[float, float, float, float, str]


class ControlBenchmark:
    def __init__(self, driver: PageDriver, server: Server) -> None:
        self.driver, self.process = driver, psutil.Process(server.process.pid)
        self.rows: list[Row] = []

    def record_timings(self, name: str, *timers: Callable[[], float]) -> None:
        cpu_before = get_cpu_seconds(self.process.pid)
        times = [timer() for timer in timers]
        cpu_ms = 1000 * (get_cpu_seconds(self.process.pid) - cpu_before) / len(timers)
        megabytes = self.process.memory_info().rss / 1e6
        self.rows.append((np.percentile(times, 95), np.median(times), cpu_ms, megabytes, name))

    def make_page_timer(self, *arguments: Any) -> Callable[[], float]:
        return partial(self.driver.page.evaluate, TIME_INPUT, arguments)

    def time_action(self, action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        self.driver.wait_until_idle(require_final=False)
        return 1000 * (time.perf_counter() - start)

    def measure_upload(self, name: str, files: list[bytes]) -> None:
        page = self.driver.page
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"file {index}") for index in range(len(files))]
            for path, content in zip(paths, files, strict=True):
                path.write_bytes(content)
            select_files = partial(page.set_input_files, "[type=file]", paths)
            self.record_timings(f"{name}: upload", partial(self.time_action, select_files))
        self.driver.wait_until_idle()
        self.record_timings(f"{name}: reload", partial(self.time_action, page.reload))

    def measure_controls(self, name: str, link: str, files: list[bytes]) -> None:
        print(name, file=sys.stderr)
        page = self.driver.open_link(link, require_final=False).page
        if files:
            self.measure_upload(name, files)
            link = page.evaluate("GibbsLab.page.viewLink")
        for key, kind, values in page.evaluate(LIST_CONTROLS):
            page.evaluate("link => GibbsLab.page.openLink(link)", link)
            self.driver.wait_until_idle(require_final=False)
            inputs = np.linspace(0.03, 0.97, 12).tolist() if kind == "slide" else values[:8]
            self.record_timings(
                f"{name}: {kind} {key}", *(self.make_page_timer(kind, key, v) for v in inputs)
            )
        if files:
            page.evaluate("GibbsLab.page.sendMessage({ type: 'erase' })")
            self.driver.wait_until_idle()


def main(arguments: list[str]) -> None:
    is_large, names = "--large" in arguments, [name for name in arguments if name != "--large"]
    cases = make_sized_views(10) if is_large else get_default_views()
    with launch_chromium() as browser, WarmServer() as server:
        driver = PageDriver(browser, server.url, **DESKTOP, reduced_motion="reduce").open_link()
        benchmark = ControlBenchmark(driver, server)
        for view in [] if arguments else list(cases)[1:]:
            benchmark.record_timings(
                f"{view}: first switch", benchmark.make_page_timer("open", *view.split("/"))
            )
        for name, case in cases.items():
            if not names or name.partition(",")[0] in names:
                benchmark.measure_controls(name, *case)
    headings = "95th percentile, ms", "Median, ms", "Server CPU, ms", "Server memory, MB", "Input"
    print_sorted_table(headings, benchmark.rows)


if __name__ == "__main__":
    main(sys.argv[1:])
