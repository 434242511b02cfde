"""Helpers shared by the studies: reduced units, lattice recordings and interleaved jobs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....live.recording import Recording
from ....live.settings import Setup
from ....view_api import Context, get_recording
from ..state import LatticeState


def reduce_coupling(coupling: float) -> tuple[float, float]:
    """Return the energy unit and J₀ in that unit, so that one scan serves every J₀ > 0."""
    return (coupling, 1.0) if coupling > 1e-9 else (1.0, 0.0)


def get_lattice_recording(state: LatticeState, context: Context) -> Recording | None:
    """Return the Live view's recording for an export, with slow motion disabled."""
    return get_recording(Setup.from_state(state, "live").replace(slow=False), context)


def interleave_jobs(*jobs: Iterator[Any]) -> Iterator[tuple[Any, ...]]:
    """Advance `jobs` round-robin, and yield all their latest values after each step."""
    latest_values = [next(job) for job in jobs]
    yield tuple(latest_values)
    active_jobs = dict(enumerate(jobs))
    while active_jobs:
        for index, job in list(active_jobs.items()):
            if (value := next(job, None)) is None:
                del active_jobs[index]
            else:
                latest_values[index] = value
                yield tuple(latest_values)


def start_job_if(
    is_enabled: bool, job: Callable[..., Iterator[Any]], *args: Any, **kwargs: Any
) -> Iterator[Any]:
    """Return `job(*args, **kwargs)` if `is_enabled`, otherwise an iterator of one None."""
    return job(*args, **kwargs) if is_enabled else iter([None])


def combine_progress(*fractions: float) -> float | None:
    """Return the mean of the completed `fractions`, or None if all have reached 1."""
    return None if min(fractions, default=1) >= 1 else float(np.mean(fractions))
