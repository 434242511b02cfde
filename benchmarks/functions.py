"""Every public function at 1× and 10× a typical input size: python -m benchmarks.functions"""

import sys
from collections import deque
from collections.abc import Callable, Iterator

from .calls import SUBJECTS
from .harness import clear_caches, measure_peak_megabytes, print_sorted_table, time_interleaved


def measure_call(call: Callable[[], object]) -> tuple[float, float]:
    """Return milliseconds and peak megabytes, with empty caches and any generator exhausted."""

    def run_to_completion() -> None:
        if isinstance(result := call(), Iterator):
            deque(result, 0)

    (seconds,) = time_interleaved(run_to_completion, rounds=3, setup=clear_caches)
    clear_caches()
    return 1000 * seconds, measure_peak_megabytes(run_to_completion)


def main(names: list[str]) -> None:
    rows = []
    for create_calls in SUBJECTS:
        typical_calls, large_calls = create_calls(1), create_calls(10)
        for name in typical_calls:
            if not names or name.partition(",")[0] in names:
                (ms, mb), (large_ms, large_mb) = (
                    measure_call(typical_calls[name]),
                    measure_call(large_calls[name]),
                )
                rows.append((large_ms, ms, large_ms / ms, large_mb, mb, name))
    headings = "Tenfold, ms", "Usual, ms", "Growth", "Tenfold, MB", "Usual, MB", "Function"
    print_sorted_table(headings, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
