"""Fair scheduling of CPU time: long tasks run in time slices, and the least served runs next."""

import itertools
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from gibbslab.core._runtime.threads import yield_hook

_UNSCHEDULED_CPU_SECONDS = 0.025  # a task that needs less never waits for a slot
_SLICE_SECONDS = 0.05
_USAGE_HALF_LIFE_SECONDS = 20


class SessionClosed(BaseException):
    """Raised in a task whose page has closed. Derives from BaseException to bypass handlers."""


@dataclass(eq=False)
class UsageAccount:
    """One visitor's exponentially decaying slot time, over all of their pages."""

    seconds: float = 0.0
    updated_at: float = 0.0

    def get_usage(self, now: float) -> float:
        return self.seconds * 0.5 ** ((now - self.updated_at) / _USAGE_HALF_LIFE_SECONDS)


class FairScheduler:
    def __init__(self, slot_count: int) -> None:
        self.free_slots = slot_count
        self.queue: list[ScheduledTask] = []
        self.lock = threading.Lock()
        self.task_ids = itertools.count()
        self._accounts = weakref.WeakValueDictionary[str, UsageAccount]()

    def get_account(self, visitor_id: str) -> UsageAccount:
        with self.lock:
            return self._accounts.setdefault(visitor_id, UsageAccount())

    def assign_slots(self) -> None:
        """Call with `lock` held. One visitor's tasks run oldest first, so few are in progress."""
        now = time.monotonic()
        while self.free_slots and self.queue:
            task = min(self.queue, key=lambda task: (task.account.get_usage(now), task.id))
            self.queue.remove(task)
            self.free_slots -= 1
            task.slot_acquired_at = now
            task.slot_event.set()


class ScheduledTask:
    """One call for one page. `on_wait` is called periodically while it waits for a slot."""

    def __init__(
        self, scheduler: FairScheduler, account: UsageAccount, on_wait: Callable[[], None]
    ) -> None:
        self._scheduler, self._on_wait = scheduler, on_wait
        self.account, self.id = account, next(scheduler.task_ids)
        self.slot_acquired_at: float | None = None
        self.slot_event = threading.Event()
        self._unscheduled_until, self._is_cancelled = 0.0, False

    def run_function[T](self, function: Callable[[], T], is_long: bool = False) -> T:
        """Call `function` in this thread. If `is_long` is true, acquire a slot first."""
        self._unscheduled_until = 0 if is_long else time.thread_time() + _UNSCHEDULED_CPU_SECONDS
        token = yield_hook.set(self._handle_yield)
        try:
            self._handle_yield(False)
            return function()
        finally:
            yield_hook.reset(token)
            self._release_slot(requeue=False)

    def request_cancellation(self) -> None:
        """Raise SessionClosed at the task's next `yield_control`. This is thread-safe."""
        self._is_cancelled = True

    def _handle_yield(self, is_idle: bool) -> None:
        if self._is_cancelled:
            raise SessionClosed
        acquired_at = self.slot_acquired_at
        if is_idle:
            self._release_slot(requeue=False)
        elif time.thread_time() >= self._unscheduled_until and (
            acquired_at is None or time.monotonic() - acquired_at > _SLICE_SECONDS
        ):
            self._release_slot(requeue=True)
            while not self.slot_event.wait(0.2):
                if self._is_cancelled:
                    raise SessionClosed
                self._on_wait()

    def _release_slot(self, requeue: bool) -> None:
        scheduler, account, now = self._scheduler, self.account, time.monotonic()
        with scheduler.lock:
            if self.slot_acquired_at is not None:
                account.seconds = account.get_usage(now) + now - self.slot_acquired_at
                account.updated_at, self.slot_acquired_at = now, None
                scheduler.free_slots += 1
            self.slot_event.clear()
            if self in scheduler.queue:
                scheduler.queue.remove(self)
            if requeue:
                scheduler.queue.append(self)
            scheduler.assign_slots()
