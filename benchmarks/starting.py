"""Time from `gibbslab serve` to an animated lattice, with and without cached kernels.

To compare with another release, set GIBBSLAB_OTHER to its `gibbslab` executable.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from driver import GIBBSLAB_COMMAND, Server, launch_chromium

from .harness import Comparison

IS_ANIMATING = "Number(document.querySelector('[data-testid=lattice]')?.dataset.frame) > 2"


def time_startup(browser: Any, program: list[str], cache_directory: str) -> float:
    with browser.new_context() as context:
        page, start = context.new_page(), time.perf_counter()
        with Server(program=program, NUMBA_CACHE_DIR=cache_directory) as server:
            page.goto(server.url)
            page.wait_for_function(IS_ANIMATING, timeout=120_000)
            return time.perf_counter() - start


def time_cold_and_warm_startup(browser: Any, program: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as cache_directory:
        return [time_startup(browser, program, cache_directory) for _ in range(2)]


def run(quick: bool) -> Iterator[Comparison]:
    other_program = os.environ.get("GIBBSLAB_OTHER")
    programs = [GIBBSLAB_COMMAND, [other_program]] if other_program else [GIBBSLAB_COMMAND]
    with launch_chromium() as browser:
        rounds = [
            [time_cold_and_warm_startup(browser, program) for program in programs]
            for _ in range(1 if quick else 3)
        ]
    for cache_index, cache_state in enumerate(("no kernel compiled", "kernels compiled")):
        seconds, *other_seconds = (
            statistics.median(timings[index][cache_index] for timings in rounds)
            for index in range(len(programs))
        )
        title = f"From the command to a moving picture, {cache_state}"
        if other_seconds:
            yield Comparison(title, seconds, other_seconds[0], "s", "the other", 2, False)
        else:
            yield Comparison(title, seconds, 5, "s", "a short wait", None, False)
