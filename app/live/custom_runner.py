"""A user's simulation behind the interface of `Runner`, independent of clocks and sockets."""

import contextlib
import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..simulations.base import Simulation, copy_simulation
from ..simulations.errors import describe_exception
from ..simulations.numba_functions import find_numba_functions, release_gil
from ..simulations.pictures import EMPTY_PICTURE, PictureConverter
from ..simulations.settings import RunnerState, create_controls
from ..simulations.stepper import Stepper
from ..state.query import format_link
from .custom_frames import CustomFrame, encode_custom_frame

TAB_ID = "custom"
HISTOGRAM_FRAMES = 400
_BIN_COUNT = 20
_LIVE_HISTOGRAM_SECONDS = 0.2  # the page redraws one less often
_STROKE_UNITS = 100  # a stroke's coordinates and radius are percentages of the frame

type Point = tuple[float, float]


class CustomSimulation:
    """A user's simulation with its settings. A page opens it on the frame service by `key`."""

    def __init__(self, simulation: Simulation | type[Simulation], view_id: str, key: str) -> None:
        self.template, self.view_id, self.key = copy_simulation(simulation), view_id, key
        is_class = isinstance(simulation, type)
        self.controls = create_controls(self.template if is_class else simulation)  # type: ignore[arg-type]
        settings = {name: control.setting for name, control in self.controls.items()}
        self.state_class: type[RunnerState] = type("Settings", (RunnerState,), settings)

    def parse_setup(self, settings: Mapping[str, Any]) -> CustomSetup:
        values = {name: v for name, v in settings.items() if name not in ("simulation", "view")}
        return CustomSetup(self, self.state_class().replace(**values))


@dataclass(frozen=True, eq=False)
class CustomSetup:
    """The input of a `CustomRunner`, as `Setup` is that of a lattice."""

    source: CustomSimulation
    state: RunnerState
    slow = False
    size = 0  # the operator chose the code, so it counts against no limit on sites

    @property
    def speed(self) -> float:
        return self.state.steps_per_frame

    @cached_property
    def parameter_values(self) -> dict[str, Any]:
        return {
            control.parameter_name: control.to_parameter_value(getattr(self.state, name))
            for name, control in self.source.controls.items()
        }

    @cached_property
    def sampler_key(self) -> tuple[object, ...]:
        """Any parameter may change the cost of a step."""
        return self.source.key, *(getattr(self.state, name) for name in self.source.controls)

    @cached_property
    def identity(self) -> dict[str, object]:
        """The settings that restart the simulation when they change."""
        names = [name for name, control in self.source.controls.items() if control.needs_restart]
        values = {name: getattr(self.state, name) for name in ("seed", *names)}
        return {"view": self.source.view_id, "simulation": self.source.key, **values}

    def create_runner(self) -> CustomRunner:
        return CustomRunner(self)

    def to_query(self) -> str:
        overrides = {
            name: parameter.format_for_link(value)
            for name, parameter in self.state.get_parameters().items()
            if (value := getattr(self.state, name)) != parameter.default
        }
        return format_link(TAB_ID, self.source.view_id, overrides, {})


class CustomRunner:
    """An exception in the user's code stops the run, and its frames then carry the message."""

    get_time = staticmethod(time.perf_counter)  # a step may sleep, or use other threads

    def __init__(self, setup: CustomSetup) -> None:
        self.setup = setup
        self._run_numbers = itertools.cycle(range(2**16))
        self.restart_run()

    @property
    def identity(self) -> dict[str, object]:
        return self.setup.identity

    def restart_run(self) -> None:
        self.run_number, self.error = next(self._run_numbers), ""
        self._stepper: Stepper | None = None
        self._picture, self._step, self._histogram_time = EMPTY_PICTURE, 0, -math.inf
        self._observables: dict[str, float | None] = {}
        self._samples: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=HISTOGRAM_FRAMES))
        with self._capture_error():
            simulation = copy_simulation(self.setup.source.template, **self.setup.parameter_values)
            for function in find_numba_functions(simulation):
                release_gil(function)
            self._stepper = Stepper(simulation, self.setup.state.seed)
            self._converter = PictureConverter(simulation.value_range)

    def apply_setup(self, setup: CustomSetup) -> None:
        previous, self.setup = self.setup, setup
        is_changed = setup.sampler_key != previous.sampler_key
        if setup.identity != previous.identity or (is_changed and self.error):
            self.restart_run()
        elif is_changed and self._stepper:
            self._samples.clear()  # a histogram describes one set of parameters
            self._histogram_time = -math.inf
            old_values = previous.parameter_values
            with self._capture_error():
                for name, value in setup.parameter_values.items():
                    if value is not old_values[name] and value != old_values[name]:
                        setattr(self._stepper.simulation, name, value)

    def run_sweeps(self, sweeps: int) -> None:
        if self._stepper and not self.error:
            with self._capture_error():
                self._stepper.run_steps(sweeps)

    def paint_stroke(self, start: Point, end: Point, filled: bool) -> None:
        if not (self._stepper and not self.error and self._converter.grid_shape):
            return
        radius = self.setup.state.brush_radius
        mask = _create_stroke_mask(self._converter.grid_shape, start, end, radius)
        with self._capture_error():
            simulation, value = self._stepper.simulation, self._converter.scale[filled]
            state = simulation.paint_state(self._stepper.state, mask, value)
            self._stepper.set_state(state, "paint_state")

    def is_paintable(self) -> bool:
        """Return whether the frame is a grid, and either is the state or has a `paint_state`."""
        if not (self._stepper and not self.error and self._converter.grid_shape):
            return False
        simulation, state = self._stepper.simulation, self._stepper.state
        if type(simulation).paint_state is not Simulation.paint_state:
            return True
        frame = simulation.render_frame(state)
        is_view = isinstance(state, np.ndarray) and np.may_share_memory(frame, state)
        return bool(is_view and np.array_equal(np.ravel(frame), np.ravel(state), equal_nan=True))

    def capture_frame(self, histogram_seconds: float = 0) -> CustomFrame:
        """Histograms that are younger than `histogram_seconds` are not counted again."""
        if self._stepper and not self.error:
            with self._capture_error():
                self._measure_state(self._stepper)
        if time.monotonic() >= self._histogram_time + histogram_seconds:
            self._histograms = {name: _count_samples(v) for name, v in self._samples.items()}
            self._histogram_time = time.monotonic()
        view_id, contents = self.setup.source.view_id, (self._picture, self._observables)
        return CustomFrame(
            view_id, self.run_number, self._step, *contents, self._histograms, self.error
        )

    def encode_frame(self) -> bytes:
        return encode_custom_frame(self.capture_frame(_LIVE_HISTOGRAM_SECONDS))

    def _measure_state(self, stepper: Stepper) -> None:
        is_new_step, self._step = stepper.step != self._step, stepper.step
        observables = stepper.measure_observables().items()
        self._observables = {name: v if abs(v) < 1e300 else None for name, v in observables}
        for name, value in self._observables.items():
            if is_new_step and value is not None:
                self._samples[name].append(value)
        self._picture = self._converter.convert_frame(
            stepper.simulation.render_frame(stepper.state)
        )

    @contextlib.contextmanager
    def _capture_error(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.error = describe_exception(error)


def _count_samples(samples: deque[float]) -> list[Any]:
    """Return the lowest edge, the bin width and the counts. `np.histogram` is 5× slower."""
    values = np.fromiter(samples, float, len(samples))
    low, high = float(values.min()), float(values.max())
    width = (high - low) / (_BIN_COUNT - 1)
    if width <= 1e-12 * abs(high) + 1e-300:
        width, low = (width := abs(high) / 100 or 0.01), low - _BIN_COUNT // 2 * width
    indices = ((values - low) / width + 0.5).astype(np.intp)
    return [low - width / 2, width, np.bincount(indices, minlength=_BIN_COUNT).tolist()]


def _create_stroke_mask(shape: tuple[int, ...], start: Point, end: Point, radius: float) -> Any:
    """Return the cells within `radius` of the segment, and at least those that it passes."""
    cells_per_unit = np.array(shape) / _STROKE_UNITS
    (y0, x0), (y1, x1) = (np.array([start, end]) + 0.5) * cells_per_unit - 0.5
    y, x = np.arange(shape[0])[:, None] - y0, np.arange(shape[1]) - x0
    dy, dx = y1 - y0, x1 - x0
    along = np.clip((y * dy + x * dx) / (dy * dy + dx * dx or 1), 0, 1)
    return np.hypot(y - along * dy, x - along * dx) <= max(
        radius * cells_per_unit[1], math.sqrt(0.5)
    )
