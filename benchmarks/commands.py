"""Time and memory of each CLI command in a new process: python -m benchmarks.commands"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from driver import GIBBSLAB_COMMAND, Server

from .harness import get_cpu_seconds, print_sorted_table
from .inputs import get_default_views, make_sized_views

Usage = tuple[float, float, float]  # wall seconds, CPU seconds, megabytes


def measure_command(*arguments: str) -> Usage:
    start, cpu_before, peak_rss = time.perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen([*GIBBSLAB_COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak_rss = max(peak_rss, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"gibbslab {' '.join(arguments)} failed")
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu_before, peak_rss / 1e6


def measure_startup(command: str, **environment: str) -> Usage:
    start = time.perf_counter()
    with Server(command=command, **environment) as server:
        seconds, process = time.perf_counter() - start, psutil.Process(server.process.pid)
        return seconds, get_cpu_seconds(process.pid), process.memory_info().rss / 1e6


def main() -> None:
    links = {view: link for view, (link, _) in get_default_views().items()}
    large_links = {name: link for name, (link, files) in make_sized_views(10).items() if not files}
    animated_links = {
        view: links[view] for view in ("lattice/live", "hopfield/recall", "attention/heatmap")
    }
    measure_command("check")  # compiles the kernels of a fresh installation
    with tempfile.TemporaryDirectory() as directory:
        results = {
            "serve, with no kernel cached": measure_startup("serve", NUMBA_CACHE_DIR=directory),
            **{
                command: measure_startup(command, NUMBA_CACHE_DIR=directory)
                for command in ("serve", "frames")
            },
            **{command: measure_command(command) for command in ("--help", "check", "download")},
        }
        still_links = {"png": links, "svg": animated_links, "pdf": animated_links}
        for extension, format_links in {
            "html": links | large_links,
            "csv": links,
            "gif": animated_links,
            **still_links,
        }.items():
            output = str(Path(directory, f"figure.{extension}"))
            for name, link in format_links.items():
                results[f"export {name} as {extension}"] = measure_command(
                    "export", link, "-o", output
                )
    rows = [(*usage, name) for name, usage in results.items()]
    print_sorted_table(["Seconds", "CPU, s", "Memory, MB", "gibbslab"], rows)


if __name__ == "__main__":
    main()
