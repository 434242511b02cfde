"""Sessions: each queues one page's messages, and runs its controller off the event loop."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

from gibbslab.core._runtime.threads import IN_BROWSER, get_cpu_time, yield_hook
from gibbslab.core.errors import UserInputError

from ..engine.app_state import AppState
from ..live.snapshot import LOCAL_SERVICES
from ..state import serialization
from ..state.context import Context, HostCapabilities
from ..state.limits import Limits
from ..streaming.service import FrameService
from .controller import SessionController
from .errors import report_error
from .protocol import Refresh, Reply, SetValues
from .scheduler import FairScheduler, ScheduledTask, SessionClosed

RATE_LIMIT_NOTICE = (
    "That was more than this server takes from one page at once, so part was left out."
)
WAITING_STATUS = "Waiting for the server"
STATUS_INTERVAL_SECONDS = 0.2
_DEBOUNCE_SECONDS = 0.1  # a long computation waits for this pause, so that it never delays a drag
_INLINE_CPU_SECONDS = 0.012  # an update that needs less runs on the event loop
_LARGE_STORE_BYTES = 5_000_000


class InlineBudgetExceeded(BaseException):
    """An inline update exceeded its time budget. Derives from BaseException to bypass handlers."""


class SessionManager:
    """The open sessions of one event loop, and the resources that they share."""

    def __init__(self, limits: Limits, is_loopback: bool = False, public_url: str = "") -> None:
        self.limits, self.is_loopback, self.public_url = limits, is_loopback, public_url
        self.sessions: dict[str, Session] = {}
        # A task that waits for a slot blocks a thread, so the pool needs one for each page.
        self.thread_pool = ThreadPoolExecutor(limits.visitors + limits.jobs, "session")
        self.scheduler = FairScheduler(limits.jobs)
        self.inline_lock = asyncio.Lock()
        self.export_count = 0
        self._large_session_ids: list[str] = []  # least recently used first

    @cached_property
    def frame_service(self) -> FrameService:
        """The service of the lattices whose frames use a session's transport."""
        service = FrameService(self.limits)
        LOCAL_SERVICES.add(service)
        return service

    def create_controller(
        self, initial_state: AppState | None = None, uses_browser_storage: bool = True
    ) -> SessionController:
        host = HostCapabilities(self.limits, is_interactive=True, is_loopback=self.is_loopback)
        context = Context(host, initial_state.context.store if initial_state else None)
        if not initial_state:
            context.store.quota.get_total_size = self.get_total_store_size
        return SessionController(context, initial_state, uses_browser_storage=uses_browser_storage)

    def get_total_store_size(self) -> int:
        # The list is a copy, because this runs in a thread while sessions open and close.
        return sum(s.controller.context.store.size for s in list(self.sessions.values()))

    def evict_caches(self, session: Session) -> None:
        """Mark `session` as used. Only the latest sessions with large stores keep their caches."""
        if session.controller.context.store.size > _LARGE_STORE_BYTES:
            others = [i for i in self._large_session_ids if i != session.id and i in self.sessions]
            self._large_session_ids = [*others, session.id]
            if len(self._large_session_ids) > self.limits.large_visitors:
                self.sessions[self._large_session_ids.pop(0)].controller.context.cache.clear()


class Session:
    """Sessions with the same `visitor_id` share one account of the scheduler."""

    def __init__(
        self,
        manager: SessionManager,
        controller: SessionController,
        send_reply: Callable[[Reply], None],
        visitor_id: str = "",
    ) -> None:
        self.manager, self.controller, self.send_reply = manager, controller, send_reply
        self.id = secrets.token_urlsafe(24)
        self._account = manager.scheduler.get_account(visitor_id or self.id)
        self._queue: list[Callable[[], object]] = []
        self._can_run_inline = True  # every queued task is idempotent
        self._queue_event = asyncio.Event()
        self._batch_count = 0
        self._rate_second, self._rate_count = 0, 0
        self._lock = asyncio.Lock()  # the controller is not thread-safe
        self._running: dict[Future[Any], ScheduledTask] = {}
        self._is_closed = False
        self._was_fast = False  # the last update was within the inline budget
        self._task: asyncio.Task[None] | None = None
        manager.sessions[self.id] = self

    @property
    def is_queue_empty(self) -> bool:
        return not self._queue

    def receive_batch(self, text: str) -> None:
        """Queue a JSON list of messages. One reply acknowledges it."""
        limits, second = self.manager.limits, int(time.monotonic())
        self._rate_count = self._rate_count + 1 if second == self._rate_second else 1
        self._rate_second = second
        self._batch_count += 1
        is_too_frequent = max(self._rate_count, len(self._queue)) > limits.page_message_rate
        try:
            if is_too_frequent or len(text) > limits.page_message_kb * 1000:
                raise UserInputError(RATE_LIMIT_NOTICE)
            messages = serialization.parse_json(text, list)
        except UserInputError as error:
            self.send_reply({"notices": [str(error)], "acknowledged": self._batch_count})
            return
        self.enqueue_task(
            lambda: [*map(self.controller.handle_message, messages)],
            is_idempotent=all(map(_is_idempotent, messages)),
        )

    def enqueue_task(self, task: Callable[[], object], is_idempotent: bool = False) -> None:
        """Queue a call on the controller, after which the page gets a reply."""
        if not self._is_closed:
            self._task = self._task or asyncio.ensure_future(self._serve_queue())
            self._queue.append(task)
            self._can_run_inline &= is_idempotent
            self._queue_event.set()

    def close(self) -> None:
        self._is_closed = True
        self.manager.sessions.pop(self.id, None)
        if self._task:
            self._task.cancel()
        for task in self._running.values():
            task.request_cancellation()
        self._release_resources()

    async def run_task[T](self, task: Callable[[], T], is_long: bool = False) -> T:
        """Run `task` with exclusive access to the controller, and send its status to the page."""
        loop, progress = asyncio.get_running_loop(), self.controller.context.progress
        timer: asyncio.TimerHandle

        def send_status() -> None:
            nonlocal timer
            timer = loop.call_later(STATUS_INTERVAL_SECONDS, send_status)
            if status := progress.latest:
                progress.latest = None
                self.send_reply({"status": status})

        async with self._lock:
            progress.latest, timer = None, loop.call_later(STATUS_INTERVAL_SECONDS, send_status)
            try:
                return await self.run_scheduled(task, is_long)
            finally:
                timer.cancel()

    async def run_scheduled[T](self, task: Callable[[], T], is_long: bool) -> T:
        """Run `task` in a thread, under the fair scheduler. Raises SessionClosed."""
        if self._is_closed:
            raise SessionClosed
        loop, progress = asyncio.get_running_loop(), self.controller.context.progress

        def report_waiting() -> None:
            progress.latest = WAITING_STATUS, 0

        def remove_task(future: Future[Any]) -> None:
            del self._running[future]
            self._release_resources()

        scheduled = ScheduledTask(self.manager.scheduler, self._account, report_waiting)
        future = self.manager.thread_pool.submit(scheduled.run_function, task, is_long)
        self._running[future] = scheduled
        future.add_done_callback(lambda _: call_on_loop(loop, remove_task, future))
        return await asyncio.wrap_future(future)

    def _release_resources(self) -> None:
        if self._is_closed and not self._running:
            self.controller.release_resources()
            self.controller = SessionController(Context())  # the old one holds its last results

    async def _serve_queue(self) -> None:
        while True:
            await self._queue_event.wait()
            self._queue_event.clear()
            try:
                await self._process_queue()
                await self._continue_computation()
            except SessionClosed:
                return
            except Exception as error:  # without a reply, the page would wait indefinitely
                notices = [report_error(error, self.controller.app_state.view.id)]
                self.send_reply(
                    Reply(notices=notices, working=False, acknowledged=self._batch_count)
                )

    async def _process_queue(self) -> None:
        tasks, batch_count, can_run_inline = self._queue, self._batch_count, self._can_run_inline
        self._queue, self._can_run_inline, controller = [], True, self.controller

        def run_tasks() -> Reply:
            start = get_cpu_time()
            for task in tasks:
                controller.run_with_error_handling(task)
            reply = controller.describe_new_view() or controller.build_reply()
            self._was_fast = get_cpu_time() - start < _INLINE_CPU_SECONDS
            return reply

        self.manager.evict_caches(self)
        reply = await self._try_run_inline(run_tasks) if can_run_inline else None
        if reply is None:
            reply = await self.run_task(run_tasks)
        if "view" in reply:
            self.send_reply(reply)
            reply = await self.run_task(controller.build_reply)
        reply["acknowledged"] = batch_count
        self.send_reply(reply)

    async def _try_run_inline(self, task: Callable[[], Reply]) -> Reply | None:
        """Run `task` on the event loop, or roll it back and return None if it is too slow.

        With a whole class connected, threads that contend for the GIL cost more than the updates.
        """
        if IN_BROWSER or not self._was_fast or self._lock.locked():
            return None
        # One update per iteration of the loop, so that a page that is opening waits for few.
        async with self._lock, self.manager.inline_lock:
            await asyncio.sleep(0)
        deadline = time.perf_counter() + 2 * _INLINE_CPU_SECONDS

        def check_budget(is_idle: bool) -> None:
            if is_idle or time.perf_counter() > deadline:
                raise InlineBudgetExceeded

        token, saved_state = yield_hook.set(check_budget), self.controller.app_state
        try:
            return task()
        except InlineBudgetExceeded:
            self.controller.app_state = saved_state
            return None
        finally:
            yield_hook.reset(token)

    async def _continue_computation(self) -> None:
        """Advance a long computation until it ends or a message arrives."""
        if self.controller.is_working:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._queue_event.wait(), _DEBOUNCE_SECONDS)
        while self.controller.is_working and not self._queue_event.is_set():
            await self._advance_computation()

    async def _advance_computation(self) -> None:
        advance, should_interrupt = self.controller.advance_computation, self._queue_event.is_set
        self.send_reply(await self.run_task(lambda: advance(should_interrupt), is_long=True))


def _is_idempotent(data: Any) -> bool:
    """Return whether the message only moves sliders, so that it can be applied twice."""
    match data:
        case {"type": SetValues.tag, "values": dict(values)}:
            return {*map(type, values.values())} <= {int, float}
        case {"type": Refresh.tag}:
            return True
    return False


def call_on_loop(loop: asyncio.AbstractEventLoop, *call: Any) -> None:
    """Schedule a call from any thread. Do nothing if `loop` has closed."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(*call)
