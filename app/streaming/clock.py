"""The frame clock. On each tick it allocates CPU time and dispatches jobs to threads."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from gibbslab.core._runtime.threads import create_executor

from ..live.frames import FRAME_RATE

TICK_SECONDS = 1 / FRAME_RATE

BATCH_SIZE = 16  # short jobs per executor submission
MAX_SHORT_JOB_SECONDS = 0.002  # a job that may take longer gets its own thread
MAX_INLINE_SECONDS = 0.008  # a tick with less work runs inline, as a thread would wait for the GIL
JOB_OVERHEAD_SECONDS = 0.0001  # a job's cost in addition to its sweeps
OVERCOMMIT_FACTOR = 1.25  # a loaded server drops to 25 frames per second before it cuts sweeps


@dataclass(frozen=True)
class Job:
    """A `function` that may run in a thread. `on_done` gets its result or exception on the loop."""

    function: Callable[[], Any]
    on_done: Callable[[Any], None]
    estimated_seconds: float


class ClockTask(Protocol):
    def is_active(self) -> bool:
        """Return whether the task still needs ticks."""

    def plan_job(self, cpu_seconds: float) -> Job | None:
        """Receive a budget of `cpu_seconds`, and return the job for this tick, if any."""


class FrameClock:
    """A periodic scheduler that runs only while at least one task is active."""

    def __init__(self) -> None:
        self._worker_count = max(1, min(4, (os.cpu_count() or 2) - 1))
        self._short_job_pool = ThreadPoolExecutor(self._worker_count, "frames")
        self._long_job_pool = create_executor(32, "frames-heavy")
        self._tasks: dict[ClockTask, None] = {}  # ordered, so each task's frames are evenly spaced
        self._loop_task: asyncio.Task[None] | None = None

    @property
    def is_idle(self) -> bool:
        return self._loop_task is None

    def schedule_task(self, task: ClockTask) -> None:
        if task not in self._tasks and task.is_active():
            self._tasks[task] = None
            self._loop_task = self._loop_task or asyncio.create_task(self._run_loop())

    async def _run_loop(self) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time()
        try:
            while self._tasks:
                await self._run_tick()
                # Catch up by at most one tick, so that a delay causes no burst.
                deadline = max(deadline + TICK_SECONDS, loop.time() - TICK_SECONDS)
                await asyncio.sleep(deadline - loop.time())
                self._tasks = {task: None for task in self._tasks if task.is_active()}
        finally:
            self._loop_task = None

    async def _run_tick(self) -> None:
        cpu_seconds = OVERCOMMIT_FACTOR * TICK_SECONDS * self._worker_count / len(self._tasks)
        short_jobs = []
        for job in filter(None, [task.plan_job(cpu_seconds) for task in self._tasks]):
            if job.estimated_seconds <= MAX_SHORT_JOB_SECONDS:
                short_jobs.append(job)
            else:
                # Not awaited, so it delays no other job.
                self._long_job_pool.submit(_run_long_job, job, asyncio.get_running_loop())
        if (
            sum(job.estimated_seconds + JOB_OVERHEAD_SECONDS for job in short_jobs)
            <= MAX_INLINE_SECONDS
        ):
            _deliver_results(short_jobs, _run_jobs(short_jobs))
            return
        batches = [
            short_jobs[start : start + BATCH_SIZE]
            for start in range(0, len(short_jobs), BATCH_SIZE)
        ]
        await asyncio.gather(*[_submit_jobs(self._short_job_pool, batch) for batch in batches])


def _run_long_job(job: Job, loop: asyncio.AbstractEventLoop) -> None:
    """This takes two iterations of the event loop fewer than `run_in_executor`."""
    loop.call_soon_threadsafe(job.on_done, *_run_jobs([job]))


def _submit_jobs(executor: ThreadPoolExecutor, jobs: Sequence[Job]) -> asyncio.Future[list[Any]]:
    future = asyncio.get_running_loop().run_in_executor(executor, _run_jobs, jobs)
    future.add_done_callback(
        lambda _: None if future.cancelled() else _deliver_results(jobs, future.result())
    )
    return future


def _run_jobs(jobs: Sequence[Job]) -> list[Any]:
    results = []
    for job in jobs:
        try:
            results.append(job.function())
        except Exception as error:  # one failing job must not abort its batch
            results.append(error)
    return results


def _deliver_results(jobs: Sequence[Job], results: Sequence[Any]) -> None:
    for job, result in zip(jobs, results, strict=True):
        job.on_done(result)
