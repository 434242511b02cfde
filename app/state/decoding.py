"""The thread pools that decode all visitors' files. A small file can need much memory to decode."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait

from gibbslab.core._runtime.threads import create_executor, yield_control

_LARGE_FILE_BYTES = 50_000_000
# Large files are decoded serially, because each thread retains its peak memory.
_small_pool, _large_pool = create_executor(2, "decode"), create_executor(1, "decode-large")


def decode_files[T](tasks: Iterable[tuple[int, Callable[[], T]]]) -> Iterator[Future[T]]:
    """Yield the completed future of each (memory_bytes, task), in order.

    At most two are submitted at once, so one visitor's directory does not delay another's file.
    """
    futures: collections.deque[Future[T]] = collections.deque()

    def wait_for_first() -> Future[T]:
        yield_control(is_idle=True)
        while not wait([futures[0]], 0.05).done:
            yield_control(is_idle=True)
        return futures.popleft()

    try:
        for memory_bytes, task in tasks:
            futures.append(
                (_large_pool if memory_bytes > _LARGE_FILE_BYTES else _small_pool).submit(task)
            )
            if len(futures) == 2:
                yield wait_for_first()
        while futures:
            yield wait_for_first()
    finally:
        for future in futures:
            future.cancel()
