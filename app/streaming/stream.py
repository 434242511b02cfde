"""The event-loop side of a simulation: its pending requests, CPU budget and subscribers.

Only `_run_job` runs in a thread, one call at a time, and only it uses a `Runner`.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

from gibbslab.core.errors import UserInputError

from ..live.custom_frames import is_custom_frame
from ..live.frames import Snapshot
from ..live.lattice_runner import LatticeRunner
from ..live.runners import Runner, RunnerSetup, create_runner, get_identity
from ..live.settings import Setup
from .broadcaster import FrameBroadcaster
from .clock import TICK_SECONDS, FrameClock, Job

log = logging.getLogger(__name__)

MAX_JOB_SECONDS = 0.6 * TICK_SECONDS  # leaves time to send a frame in the same tick
MAX_PENDING_ACTIONS = 64
FAILURE_MESSAGE = "The simulation failed. Reset restarts it."
OUT_OF_MEMORY_MESSAGE = (
    "This lattice needs more memory than this device gives. Choose fewer sites along a side."
)
ATTEMPTS_PER_SPEED = 0.08  # slow motion: attempts per second, per unit of `speed`

Action = Callable[[Any], object]  # takes the runner
_RESTART = methodcaller("restart_run")


@dataclass(frozen=True)
class JobResult:
    """The result of one job."""

    frame: bytes
    new_identity: dict[str, object] | None  # set if the lattice was created or restored
    attempt: dict[str, Any] | None
    cpu_seconds: float
    seconds_per_sweep: float | None
    has_failed: bool


class SimulationStream:
    def __init__(self, clock: FrameClock, settings: RunnerSetup, is_playing: bool) -> None:
        self.broadcaster = FrameBroadcaster()
        self.room_broadcaster: FrameBroadcaster | None = None
        self.settings = settings
        self.is_playing = is_playing
        self.frame = b""
        self.identity: dict[str, object] | None = None  # of the lattice in `frame`
        self._clock = clock
        # The lattice has the key None. A user's simulation keeps its state while another is shown.
        self._runners: dict[object, Runner] = {}
        self._last_run: tuple[Runner, int] | None = None
        self._can_run = False
        self._actions: list[Action] = []
        self._pending_snapshot: Snapshot | None = None
        self._applied_settings: RunnerSetup | None = None
        self._is_busy = False
        self._pending_steps = int(settings.slow)
        self._accrued_moves = 0.0  # sweeps, or attempts in slow motion
        self._budget_seconds = MAX_JOB_SECONDS
        self._seconds_per_sweep = math.inf
        self.request_tick()

    @property
    def lattice_frame(self) -> bytes | None:
        return self.frame if self.frame and not is_custom_frame(self.frame) else None

    def request_tick(self) -> None:
        self._clock.schedule_task(self)

    def update_settings(self, settings: RunnerSetup) -> None:
        if self._actions and get_identity(settings) != get_identity(self.settings):
            # These applied to the previous lattice.
            self._actions, self._pending_snapshot = [], None
        if settings.slow and not self.settings.slow:
            self._pending_steps = 1  # show one attempt immediately
        self.settings = settings
        self.request_tick()

    def set_playing(self, is_playing: bool) -> None:
        self.is_playing = is_playing
        self.request_tick()

    def request_step(self) -> None:
        self._pending_steps = min(self._pending_steps + 1, MAX_PENDING_ACTIONS)
        self.request_tick()

    def request_reset(self) -> None:
        self._actions.clear()
        self._pending_steps, self._accrued_moves, self._pending_snapshot = 0, 0.0, None
        self.enqueue_action(_RESTART)

    def request_restore(self, snapshot: Snapshot) -> None:
        if isinstance(self.settings, Setup):
            self.request_reset()
            self._pending_snapshot = snapshot

    def request_occupancy(self, occupancy: Any) -> None:
        if isinstance(self.settings, Setup):
            self.enqueue_action(partial(LatticeRunner.set_occupancy, occupancy=occupancy))

    def enqueue_action(self, action: Action) -> None:
        if len(self._actions) >= MAX_PENDING_ACTIONS:
            raise UserInputError("the lattice is still processing earlier brush strokes")
        self._actions.append(action)
        self.request_tick()

    def is_active(self) -> bool:
        return self._is_busy or self._has_changes() or self._pending_steps > 0 or self._is_running()

    def plan_job(self, cpu_seconds: float) -> Job | None:
        """Add `cpu_seconds` to the budget, and return the next job, if any.

        A lattice that exceeds its budget, as one sweep of a very large one must, skips ticks
        until the budget is positive again.
        """
        self._budget_seconds += cpu_seconds
        if not self._is_busy or isinstance(self.settings, Setup):  # a user's step may span ticks
            self._budget_seconds = min(self._budget_seconds, MAX_JOB_SECONDS)
        if self._is_busy or self._budget_seconds <= 0:
            return None
        has_changes = self._has_changes()
        if (
            has_changes
            and self._applied_settings
            and self.settings.sampler_key != self._applied_settings.sampler_key
        ):
            self._seconds_per_sweep = math.inf
        move_count = self._take_due_moves()
        if not (has_changes or move_count):
            return None
        actions, self._actions = self._actions, []
        if snapshot := self._pending_snapshot:
            # Index 1 is directly after the restart.
            actions.insert(1, partial(LatticeRunner.restore_snapshot, snapshot=snapshot))
            self._pending_snapshot = None
        # A user's step may turn slow at any time, so it never runs on the event loop.
        is_cost_unknown = bool(actions) or not isinstance(self.settings, Setup)
        is_cost_unknown |= has_changes and not self._is_cheap_update()
        self._applied_settings, self._is_busy = self.settings, True
        estimate = (
            math.inf if is_cost_unknown else move_count and move_count * self._seconds_per_sweep
        )
        return Job(
            partial(self._run_job, self.settings, actions, move_count),
            self._handle_result,
            estimate,
        )

    def _has_changes(self) -> bool:
        return self.settings is not self._applied_settings or bool(self._actions)

    def _is_cheap_update(self) -> bool:
        """Return whether the new settings differ only in T and μ, which cost nothing to apply."""
        old, new = self._applied_settings, self.settings
        if not (isinstance(old, Setup) and isinstance(new, Setup)):
            return False
        other_keys = new.get_parameters().keys() - {"temperature", "mu"}
        return all(getattr(old, key) == getattr(new, key) for key in other_keys)

    def _get_broadcasters(self) -> tuple[FrameBroadcaster, ...]:
        return (
            (self.broadcaster, self.room_broadcaster)
            if self.room_broadcaster
            else (self.broadcaster,)
        )

    def _is_running(self) -> bool:
        if not (self.is_playing and self._can_run and self.broadcaster.subscribers):
            return False
        now = time.monotonic()
        return any(
            broadcaster.has_responsive_subscriber(now) for broadcaster in self._get_broadcasters()
        )

    def _take_due_moves(self) -> int:
        if self._applied_settings is None or _RESTART in self._actions:
            return 0  # the first frame shows the initial state
        if not isinstance(self.settings, Setup) and self.settings.identity != self.identity:
            return 0  # so a slow step does not delay it
        is_slow = self.settings.slow
        if self._is_running():
            self._accrued_moves += self.settings.speed * (
                ATTEMPTS_PER_SPEED * TICK_SECONDS if is_slow else 1
            )
        max_moves = 1 if is_slow else max(1, int(self._budget_seconds / self._seconds_per_sweep))
        steps = min(self._pending_steps, max_moves)
        self._pending_steps -= steps
        # Moves beyond the budget are dropped, not carried over.
        due_moves, self._accrued_moves = divmod(self._accrued_moves, 1)
        return min(steps + int(due_moves), max_moves)

    def _run_job(self, settings: RunnerSetup, actions: list[Action], move_count: int) -> JobResult:
        key = None if isinstance(settings, Setup) else settings.source
        # A runner that raises is not put back, so the next request creates a new one.
        runner = self._runners.pop(key, None) or create_runner(settings)
        job_start = runner.get_time()
        runner.apply_setup(settings)
        for action in actions:
            action(runner)
        previous_run, self._last_run = self._last_run, (runner, runner.run_number)
        is_new_run = previous_run != self._last_run
        attempt = sweep_seconds = None
        if move_count and isinstance(runner, LatticeRunner) and settings.slow:
            attempt = runner.attempt_flip()
        elif move_count:
            sweep_start = runner.get_time()
            runner.run_sweeps(move_count)
            sweep_seconds = max((runner.get_time() - sweep_start) / move_count, 1e-7)
        frame, self._runners[key] = runner.encode_frame(), runner
        seconds = runner.get_time() - job_start
        identity = runner.identity if is_new_run else None
        return JobResult(frame, identity, attempt, seconds, sweep_seconds, bool(runner.error))

    def _handle_result(self, result: JobResult | Exception) -> None:
        self._is_busy = False
        if isinstance(result, Exception):
            log.error("A simulation failed", exc_info=result)
            self._can_run = False  # until the next request
            self.broadcaster.broadcast_to_ready(
                "error",
                text=OUT_OF_MEMORY_MESSAGE if isinstance(result, MemoryError) else FAILURE_MESSAGE,
            )
            return
        self._can_run = not result.has_failed
        self._budget_seconds -= result.cpu_seconds
        if result.seconds_per_sweep:
            old = self._seconds_per_sweep
            new = result.seconds_per_sweep
            self._seconds_per_sweep = new if old == math.inf else 0.8 * old + 0.2 * new
        self.frame = result.frame
        if result.new_identity:
            self.identity = result.new_identity
            self.broadcaster.broadcast_message("began", settings=result.new_identity)
        for broadcaster in self._get_broadcasters():
            if result.attempt:
                broadcaster.broadcast_to_ready("attempt", **result.attempt)
            broadcaster.publish_frame(result.frame)
