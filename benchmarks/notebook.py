"""A figure in a real JupyterLab: slider latency and the lattice's frame rate."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driver import DESKTOP, launch_chromium
from notebook_hosts import NotebookDriver, start_jupyter_lab, write_notebook

from .harness import Comparison

ROOT = Path(__file__).parents[1]
DRAGS = {
    "SDM radius": ("tab=sdm", [8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20]),
    "kernels, bandwidth": ("tab=kernel", [0.1 + 0.02 * step for step in range(12)]),
    "attention, β": ("tab=attention", [0.05 + 0.03 * step for step in range(12)]),
}
PEER_CELL = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
import panel as pn, holoviews as hv, holoviews.plotting.bokeh
from benchmarks.peer_pages import build_dynamic_map
pn.extension(inline=True)
"""
# Each script resolves after the repaint that follows the new result.
_AWAIT_PAINT = "await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
TIME_SLIDER = f"""async (view, value) => {{
    const input = view.querySelector(".foremost .value"), start = performance.now();
    await new Promise((resolve) => {{
        new MutationObserver(resolve).observe(view, {{ attributeFilter: ["data-results"] }});
        Object.assign(input, {{ value }}).dispatchEvent(new Event("change"));
    }});
    {_AWAIT_PAINT};
    return performance.now() - start;
}}"""
TIME_PEER_SLIDER = f"""async (value) => {{
    const models = Bokeh.documents.map((document) => [...document.all_models])
        .findLast((list) => list.some((model) => model.type === "Slider"));
    const start = performance.now();
    await new Promise((resolve) => {{
        for (const model of models) {{
            if (model.type === "ColumnDataSource") model.properties.data.change.connect(resolve);
        }}
        models.find((model) => model.type === "Slider").value = value;
    }});
    {_AWAIT_PAINT};
    return performance.now() - start;
}}"""
MEASURE_FRAME_RATE = """async (canvas, seconds) => {
    const first = Number(canvas.dataset.frame), start = performance.now();
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    return (1000 * (canvas.dataset.frame - first)) / (performance.now() - start);
}"""


def run(quick: bool) -> Iterator[Comparison]:
    with (
        tempfile.TemporaryDirectory() as directory,
        start_jupyter_lab(directory) as url,
        launch_chromium() as browser,
    ):
        page = browser.new_page(**DESKTOP)

        def open_notebook(name: str, cell: str, selector: str) -> Any:
            write_notebook(Path(directory, f"{name}.ipynb"), cell)
            NotebookDriver(page, url, f"{name}.ipynb").run_command("notebook:run-all-cells")
            page.locator(selector).first.scroll_into_view_if_needed()
            page.wait_for_timeout(3000)
            return page.locator(selector).first

        def measure_median(time_input: Any, values: list[float]) -> float:
            times = []
            for value in values[: 3 if quick else None]:
                times.append(time_input(value))
                page.wait_for_timeout(700)  # so that no update queues behind the previous one
            return statistics.median(times[1:])

        for index, (name, (query, values)) in enumerate(DRAGS.items()):
            view = open_notebook(
                f"ours{index}", _build_show_cell(f"{query}&panes=all"), "#view[data-results]"
            )
            latency_ms = measure_median(
                lambda value, view=view: view.evaluate(TIME_SLIDER, value), values
            )
            open_notebook(
                f"peer{index}", f"{PEER_CELL}build_dynamic_map({query!r}, 'plots')", ".bk-Figure"
            )
            peer_latency_ms = measure_median(
                lambda value: page.evaluate(TIME_PEER_SLIDER, value), values
            )
            title = f"JupyterLab, a slider's picture: {name}"
            yield Comparison(title, latency_ms, 100, "ms", "the bar", 1)
            yield Comparison(
                title, latency_ms, peer_latency_ms, "ms", "the same plots in a DynamicMap", 3
            )
        canvas = open_notebook(
            "gas", _build_show_cell("tab=lattice"), "[data-testid=lattice][data-density]"
        )
        rate = canvas.evaluate(MEASURE_FRAME_RATE, 1 if quick else 8)
        yield Comparison("JupyterLab, a 256² lattice", rate, 30, "frames/s", "the bar", 1, True)


def _build_show_cell(query: str) -> str:
    return f"import gibbslab\ngibbslab.show({query!r})"
