"""`run_simulation` and `scan_parameters`: means with error bars, without a page."""

# ruff: noqa: NPY002

import contextlib
import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import as_completed
from dataclasses import dataclass
from typing import Any, TypeAliasType

import numpy as np

from gibbslab.core import autocorrelation_time, checks, standard_error
from gibbslab.core.checks import Floats
from gibbslab.core.errors import UserInputError

from .base import Simulation, copy_simulation
from .stepper import Stepper

type Progress = bool | Callable[[float], object]

_MAX_POINTS = 100_000
_MIN_AUTOCORRELATION_TIMES = 50  # in a shorter run, τ and so the error are underestimated
# One thread each: the cores are shared, and a threaded sum depends on the thread count.
_WORKER_ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")
}
# pickle sends a `type` alias by name, but a worker cannot import a script or a notebook.
_REDUCERS = {TypeAliasType: lambda alias: (TypeAliasType, (alias.__name__, Any))}


@dataclass(frozen=True, repr=False)
class SimulationRun:
    """The observables of one run.

    Attributes
    ----------
    observables : dict of ndarray, each of shape (step_count,)
        The value after each step.
    burn_in : int
        The number of first steps that the three attributes below omit.
    means, errors : dict of float
        Each observable's mean, and its standard error √(2τ·variance/n).
    autocorrelation_times : dict of float
        Each observable's integrated autocorrelation time τ, in steps.
    state : object
        The final state.
    """

    observables: dict[str, Floats]
    burn_in: int
    means: dict[str, float]
    errors: dict[str, float]
    autocorrelation_times: dict[str, float]
    state: Any

    def to_dataframe(self) -> Any:
        """Return the observables as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each step, with the column `step` (from 1) and one for each observable.
        """
        import pandas as pd

        step_count = max(map(len, self.observables.values()), default=0)
        return pd.DataFrame({"step": np.arange(1, step_count + 1)} | self.observables)

    def __repr__(self) -> str:
        estimates = (f"{k} = {v:.5g} ± {self.errors[k]:.2g}" for k, v in self.means.items())
        return f"<SimulationRun {', '.join(estimates)}>"


@dataclass(frozen=True, repr=False)
class ParameterScan:
    """The means of a simulation's observables at each point of a grid of parameters.

    Attributes
    ----------
    rows : list of dict
        For each point, the scanned parameters, and for each observable such as `energy` the keys
        `energy` (its mean), `energy_error`, `energy_variance` and `energy_tau` (τ in steps).
    """

    rows: list[dict[str, Any]]

    def to_dataframe(self) -> Any:
        """Return `rows` as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each point. The last scanned parameter varies fastest.
        """
        import pandas as pd

        return pd.DataFrame(self.rows)

    def __repr__(self) -> str:
        return repr(self.to_dataframe())

    def _repr_html_(self) -> str:
        return str(self.to_dataframe()._repr_html_())


def run_simulation(
    simulation: Simulation,
    /,
    step_count: int = 1000,
    *,
    seed: int = 0,
    burn_in: int | None = None,
    progress: Progress = True,
) -> SimulationRun:
    """Run a simulation, and measure its observables after each step.

    Parameters
    ----------
    simulation : Simulation
        It is not modified.
    step_count : int
        The number of steps, at least 2.
    seed : int
        The live figure with this seed passes through the same states.
    burn_in : int, optional
        The number of first steps that the means omit. The default is a fifth of `step_count`.
    progress : bool or callable
        True prints a progress bar after a second. A function gets the completed fraction.

    Returns
    -------
    SimulationRun
    """
    burn_in = _validate_lengths(step_count, burn_in)
    seed = checks.validate_integer("seed", seed, 0)
    with _track_progress(step_count, progress, "step") as advance:
        run = _run_steps(copy_simulation(simulation), step_count, seed, burn_in, advance)
    _warn_if_short(run.autocorrelation_times.items(), step_count - burn_in)
    return run


def scan_parameters(
    simulation: Simulation,
    /,
    step_count: int = 1000,
    *,
    seed: int = 0,
    burn_in: int | None = None,
    progress: Progress = True,
    worker_count: int | None = None,
    **values: Any,
) -> ParameterScan:
    """Run a simulation from a new state at every combination of parameter values.

    Parameters
    ----------
    simulation : Simulation
        It supplies the parameters that are not scanned, and is not modified.
    step_count, burn_in, progress
        As in `run_simulation`. Progress counts points.
    seed : int
        Each point's seed is derived from this one and from the point's index.
    worker_count : int, optional
        The number of processes. The default is one for each core. It has no effect on the result.
    **values
        A sequence of values, or one value, for each parameter to scan.

    Returns
    -------
    ParameterScan
    """
    from loky import ProcessPoolExecutor, cpu_count  # it sends classes defined in a notebook

    burn_in = _validate_lengths(step_count, burn_in)
    seed_sequence = np.random.SeedSequence(checks.validate_integer("seed", seed, 0))
    worker_count = cpu_count() if worker_count is None else worker_count
    worker_count = checks.validate_integer("worker_count", worker_count, 1)
    points = _list_points(values)
    copies = [copy_simulation(simulation, **point) for point in points]
    seeds = seed_sequence.generate_state(len(points), np.uint64).tolist()
    executor = ProcessPoolExecutor(
        min(worker_count, len(points)), job_reducers=_REDUCERS, env=_WORKER_ENVIRONMENT
    )
    try:
        futures = {
            executor.submit(_summarise_run, copy, step_count, point_seed, burn_in): point
            for copy, point_seed, point in zip(copies, seeds, points, strict=True)
        }
        with _track_progress(len(points), progress, "point") as advance:
            for future in as_completed(futures):
                if error := future.exception():
                    error.add_note(f"The scan failed at {futures[future]}.")
                    raise error
                advance()
    finally:
        executor.shutdown(kill_workers=True)  # an interrupt must not wait for the running points
    summaries = [future.result() for future in futures]
    times = [
        (f"{name} at {point}", summary[name]["_tau"])
        for point, summary in zip(points, summaries, strict=True)
        for name in summary
    ]
    _warn_if_short(times, step_count - burn_in)
    return ParameterScan(list(map(_create_row, points, summaries, strict=True)))


def _validate_lengths(step_count: int, burn_in: int | None) -> int:
    step_count = checks.validate_integer("step_count", step_count, 2)
    burn_in = step_count // 5 if burn_in is None else burn_in
    return checks.validate_integer("burn_in", burn_in, 0, step_count - 2)


def _list_points(values: dict[str, Any]) -> list[dict[str, Any]]:
    axes = {}
    for name, items in values.items():
        is_sequence = isinstance(items, Iterable) and not isinstance(items, str)
        items = items if is_sequence else [items]
        axes[name] = [item.item() if isinstance(item, np.generic) else item for item in items]
        if not axes[name]:
            raise UserInputError(f"{name} must have at least one value")
    if (point_count := math.prod(map(len, axes.values()))) > _MAX_POINTS:
        raise UserInputError(f"a scan may have {_MAX_POINTS:,} points, not {point_count:,}")
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def _create_row(point: dict[str, Any], summary: dict[str, dict[str, float]]) -> dict[str, Any]:
    """An observable with the name of a scanned parameter gets the suffix `_mean`."""
    return point | {
        name + (suffix or "_mean" * (name in point)): value
        for name, statistics in summary.items()
        for suffix, value in statistics.items()
    }


def _summarise_run(
    simulation: Simulation, step_count: int, seed: int, burn_in: int
) -> dict[str, dict[str, float]]:
    run = _run_steps(simulation, step_count, seed, burn_in, lambda: None)
    return {
        name: {
            "": run.means[name],
            "_error": run.errors[name],
            "_variance": float(series[burn_in:].var()),
            "_tau": run.autocorrelation_times[name],
        }
        for name, series in run.observables.items()
    }


def _run_steps(
    simulation: Simulation, step_count: int, seed: int, burn_in: int, advance: Callable[[], None]
) -> SimulationRun:
    observables: dict[str, Floats] = {}
    with _seed_global_generators(seed):
        stepper = Stepper(simulation, seed)
        for index in range(step_count):
            stepper.run_steps(1)
            for name, value in stepper.measure_observables().items():
                if not index:
                    observables[name] = np.empty(step_count)
                observables[name][index] = value
            advance()

    def apply_statistic(statistic: Callable[[Floats], Any]) -> dict[str, float]:
        samples = {name: series[burn_in:] for name, series in observables.items()}
        return {
            name: float(statistic(series)) if np.isfinite(series).all() else math.nan
            for name, series in samples.items()
        }

    means, errors = apply_statistic(np.mean), apply_statistic(standard_error)
    times = apply_statistic(autocorrelation_time)
    return SimulationRun(observables, burn_in, means, errors, times, stepper.state)


@contextlib.contextmanager
def _seed_global_generators(seed: int) -> Iterator[None]:
    """Make a simulation reproducible even if it calls `np.random.rand` instead of `rng`."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(np.random.SeedSequence(seed).generate_state(4))
    random.seed(f"global {seed}")
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


@contextlib.contextmanager
def _track_progress(total: int, progress: Progress, unit: str) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` units."""
    from tqdm import tqdm

    counter = itertools.count(1)
    with tqdm(total=total, unit=unit, delay=1, disable=progress is not True) as bar:

        def advance() -> None:
            bar.update()
            if callable(progress):
                progress(next(counter) / total)

        yield advance


def _warn_if_short(times: Iterable[tuple[str, float]], sample_count: int) -> None:
    short = [(tau, name) for name, tau in times if sample_count < _MIN_AUTOCORRELATION_TIMES * tau]
    if short:
        tau, name = max(short)
        warnings.warn(
            f"{name} has an autocorrelation time of {tau:.3g} steps or more, so its error bar from "
            f"{sample_count:,} steps may be too small. Increase step_count.",
            stacklevel=3,
        )
