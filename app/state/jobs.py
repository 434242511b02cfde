"""Long computations that can be suspended and resumed."""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from gibbslab.core._runtime.threads import yield_control, yield_hook


class Job[T]:
    """A generator with several readers. Each gets its latest value, and then advances it."""

    def __init__(self, start: Callable[[], Iterator[T]]) -> None:
        self._start = start
        self._steps: Iterator[T] | None = None
        self._latest: tuple[T] | None = None
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[T]:
        previous = None
        while (latest := self._get_next_value(previous)) is not previous and latest:
            previous = latest
            yield latest[0]

    def _get_next_value(self, previous: tuple[T] | None) -> tuple[T] | None:
        """Return a later value than `previous`, or `previous` itself if it was the last."""
        if (latest := self._latest) and latest is not previous:
            return latest
        yield_control()
        while not self._lock.acquire(timeout=0.02):
            yield_control(is_idle=True)
        # Other readers wait for this step, so one reader's cancellation must not abort it.
        token = yield_hook.set(None)
        try:
            if (
                self._latest is previous or self._latest is None
            ):  # otherwise another reader advanced it
                self._steps = self._steps or self._start()
                self._latest = (next(self._steps),)
        except StopIteration:
            pass
        except BaseException:
            self._steps = self._latest = None  # a partial result must not look complete
            raise
        else:
            return self._latest
        finally:
            yield_hook.reset(token)
            self._lock.release()
        return previous


def share_job[**P, T](
    max_size: int = 8,
) -> Callable[[Callable[P, Iterator[T]]], Callable[P, Iterator[T]]]:
    """Share a generator's progress among all visitors. Its arguments must hold no user data."""

    def decorate_generator(generate: Callable[P, Iterator[T]]) -> Callable[P, Iterator[T]]:
        @functools.lru_cache(max_size)
        def get_job(*args: Any, **kwargs: Any) -> Job[T]:
            return Job(functools.partial(generate, *args, **kwargs))

        @functools.wraps(generate)
        def iter_job(*args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
            return iter(get_job(*args, **kwargs))  # type: ignore[arg-type]

        return iter_job

    return decorate_generator
