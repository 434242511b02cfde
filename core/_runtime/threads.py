"""Thread pools and cooperative yielding. Kernels release the GIL, so threads run in parallel."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

IN_BROWSER = sys.platform == "emscripten"  # single-threaded, with no other processes
get_cpu_time = time.perf_counter if IN_BROWSER else time.thread_time
# A browser handles no input during a computation, so long computations use smaller chunks there.
CHUNK_DIVISOR = 16 if IN_BROWSER else 1

_CHUNK_MULTIPLICATIONS = 1_500_000_000  # a few tens of milliseconds

# The server sets this for each session's tasks. The hook may block, or raise if the session has
# closed.
yield_hook: ContextVar[Callable[[bool], None] | None] = ContextVar("yield_hook", default=None)


def yield_control(is_idle: bool = False) -> None:
    """Let other sessions' tasks run. A long computation calls this between chunks.

    A task that only waits for another thread passes `is_idle=True`, so it blocks no other task.
    """
    if hook := yield_hook.get():
        hook(is_idle)


def iter_chunks(row_count: int, row_cost: float) -> Iterator[slice]:
    """Yield slices of `row_count` rows, calling `yield_control` before each.

    `row_cost` is the number of multiplications per row.
    """
    chunk_size = max(int(_CHUNK_MULTIPLICATIONS / max(row_cost, 1)), 1)
    for start in range(0, row_count, chunk_size):
        yield_control()
        yield slice(start, start + chunk_size)


class _InlineExecutor(Executor):
    def submit[Result](
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def create_executor(thread_count: int, name_prefix: str = "") -> Executor:
    """Return a thread pool, or in a browser an executor that runs on the calling thread."""
    return _InlineExecutor() if IN_BROWSER else ThreadPoolExecutor(thread_count, name_prefix)


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], thread_count: int
) -> list[Result]:
    """Return `function(job)` for each of `jobs`, in order, using up to `thread_count` threads."""
    if thread_count <= 1:
        return list(map(function, jobs))
    with create_executor(thread_count) as executor:
        return list(executor.map(function, jobs))
