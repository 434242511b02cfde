"""Fair scheduling between sessions. Tests count time slices or wait for events; none is timed."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import event_loop
from gibbslab.app.session import scheduler
from gibbslab.app.session.scheduler import FairScheduler, ScheduledTask, SessionClosed
from gibbslab.app.session.session import Session, SessionManager
from gibbslab.app.state import decoding
from gibbslab.app.state.jobs import Job
from gibbslab.app.state.limits import Limits
from gibbslab.core._numerics.matmul import compute_gram, multiply_in_chunks
from gibbslab.core._runtime import threads
from gibbslab.core._runtime.threads import yield_control

TIMEOUT_SECONDS = 30


@pytest.fixture
def start_task(monkeypatch):
    """`start_task(visitor, function)` returns (task, future) on a scheduler with one slot."""
    monkeypatch.setattr(scheduler, "_SLICE_SECONDS", 0)
    fair_scheduler, tasks = FairScheduler(1), []

    def submit_task(visitor, function, is_long=True):
        account = fair_scheduler.get_account(visitor)
        tasks.append(ScheduledTask(fair_scheduler, account, lambda: None))
        return tasks[-1], pool.submit(tasks[-1].run_function, function, is_long)

    with ThreadPoolExecutor(16) as pool:
        yield submit_task
        for task in tasks:
            task.request_cancellation()
    assert (fair_scheduler.free_slots, fair_scheduler.queue) == (1, [])


def create_workload(log, name, count):
    def run_slices():
        for _ in range(count):
            log.append(name)
            time.sleep(0.003)
            yield_control()

    return run_slices


def test_scheduling_is_fair_per_visitor_not_per_session(start_task):
    log = []
    for _ in range(12):
        start_task("many", create_workload(log, "many", 10**6))
    start_task("one", create_workload(log, "one", 30))[1].result(TIMEOUT_SECONDS)
    overlap = log[log.index("one") : len(log) - log[::-1].index("one")]
    assert overlap.count("many") < 4 * overlap.count("one")


def test_short_task_skips_queue_and_cancelled_task_ends(start_task):
    start_event, release_event = threading.Event(), threading.Event()
    start_task("a", lambda: (start_event.set(), release_event.wait(TIMEOUT_SECONDS)))
    start_event.wait(TIMEOUT_SECONDS)
    queued_task, queued_future = start_task("b", lambda: "ran")
    assert (
        start_task("c", lambda: yield_control() or "quick", is_long=False)[1].result(
            TIMEOUT_SECONDS
        )
        == "quick"
    )
    queued_task.request_cancellation()
    assert isinstance(queued_future.exception(TIMEOUT_SECONDS), SessionClosed)
    release_event.set()


def test_cancelled_reader_does_not_restart_shared_job(start_task):
    executed_steps = []

    def iter_steps():
        for step in range(40):
            executed_steps.append(step)
            time.sleep(0.002)
            yield_control()
            yield step

    job = Job(iter_steps)
    cancelled_task, _ = start_task(
        "a", lambda: [cancelled_task.request_cancellation() for step in job if step > 5]
    )
    assert start_task("b", lambda: list(job)[-1])[1].result(TIMEOUT_SECONDS) == 39
    assert executed_steps == list(range(40))


def test_session_close_stops_task_before_freeing_data():
    start_event, data_checks = threading.Event(), []

    async def run_session():
        manager = SessionManager(Limits())
        session = Session(manager, manager.create_controller(), lambda reply: None)
        context = session.controller.context
        context.store.update({"mine": {"x": [1]}})

        def run_forever():
            start_event.set()
            while True:
                time.sleep(0.01)
                data_checks.append("mine" in context.store)
                yield_control()

        future = asyncio.ensure_future(session.run_task(run_forever))
        await asyncio.to_thread(start_event.wait, TIMEOUT_SECONDS)
        session.close()
        with pytest.raises(SessionClosed):
            await asyncio.wait_for(future, TIMEOUT_SECONDS)
        return len(context.store)

    assert event_loop.run_coroutine(run_session()) == 0
    assert all(data_checks)


def test_large_files_are_decoded_serially_across_visitors():
    active_decodes, concurrency = [], []

    def decode_file():
        active_decodes.append(1)
        time.sleep(0.005)
        concurrency.append(len(active_decodes))
        active_decodes.pop()

    def upload_files(_):
        return len(list(decoding.decode_files([(400_000_000, decode_file)] * 2)))

    assert threads.map_in_threads(upload_files, range(4), 4) == [2] * 4
    assert concurrency == [1] * 8


def test_chunked_products_equal_direct_products(monkeypatch):
    monkeypatch.setattr(threads, "_CHUNK_MULTIPLICATIONS", 200)
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 7, 23)).astype(float)
    assert np.array_equal(compute_gram(a), a @ a.T)
    assert np.array_equal(multiply_in_chunks(a.T, b), a.T @ b)
