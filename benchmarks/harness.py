"""The result rows of benchmarks, and helpers that measure time and memory."""

import functools
import gc
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import psutil

from driver import Server

_CACHE_TYPE = type(functools.cache(int))


@dataclass(frozen=True)
class Comparison:
    """A measurement and its baseline: a peer's or a threshold. `target` is the minimum `ratio`."""

    name: str
    value: float
    baseline: float
    unit: str
    baseline_name: str
    target: float | None = None
    higher_is_better: bool = False

    @property
    def ratio(self) -> float:
        """The factor by which `value` is better than `baseline`."""
        numerator, denominator = (
            (self.value, self.baseline) if self.higher_is_better else (self.baseline, self.value)
        )
        return numerator / denominator if denominator else float("inf")


def time_interleaved(
    *functions: Callable[[], object],
    rounds: int = 7,
    clock: Callable[[], float] = time.perf_counter,
    setup: Callable[[], object] = lambda: None,
) -> list[float]:
    """Return each function's median seconds, after one warm-up round.

    The calls are interleaved, so that noise affects all functions equally.
    """
    seconds: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, samples in zip(functions, seconds, strict=True):
            setup()
            start = clock()
            function()
            samples.append(clock() - start)
    return [statistics.median(samples[1:]) for samples in seconds]


def get_cpu_seconds(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


class WarmServer(Server):
    """A server that also waits for the kernel compilation that follows its ready message."""

    def __enter__(self) -> WarmServer:
        previous_cpu = -1.0
        while (current_cpu := get_cpu_seconds(self.process.pid)) - previous_cpu > 0.1:
            previous_cpu = current_cpu
            time.sleep(2.5)  # longer than the server's warm-up pause for its first page
        return self


def clear_caches() -> None:
    """Clear the product's function caches, except for figure layouts and compiled kernels."""
    for cache in gc.get_objects():
        module = cache.__module__ if isinstance(cache, _CACHE_TYPE) else ""
        if module.startswith("gibbslab") and module != "gibbslab.app.figures.builder":
            cache.cache_clear()


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    """Return the peak Python and NumPy memory of `function`. Tracing is slow: do not time it."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def print_sorted_table(headings: Sequence[str], rows: Iterable[Sequence[float | str]]) -> None:
    """Print a Markdown table, sorted by its first column in descending order."""
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for row in sorted(rows, key=lambda row: row[0], reverse=True):
        print("|", " | ".join(c if isinstance(c, str) else format_significant(c) for c in row), "|")


def format_significant(value: float) -> str:
    """Format `value` with three significant digits."""
    return f"{float(f'{value:.3g}'):,g}"
