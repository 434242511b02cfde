"""The tab and the view of one `Simulation`: its frame, and a trace and histogram per observable."""

import functools
import inspect
import itertools
import re
import secrets
from typing import Any

import numpy as np

from ...live.custom_recording import CustomRecording, record_simulation
from ...live.custom_runner import HISTOGRAM_FRAMES, TAB_ID, CustomSetup, CustomSimulation
from ...live.frames import FRAME_RATE
from ...live.recording import SECONDS_PER_FRAME
from ...live.runners import CUSTOM_SIMULATIONS
from ...simulations.base import Simulation
from ...simulations.settings import RunnerState
from ...view_api import (
    Axis,
    Context,
    FigureBuilder,
    InMore,
    Integer,
    Node,
    Number,
    Pane,
    Result,
    Tab,
    Table,
    TemperatureCoupling,
    TemperatureUndefined,
    View,
    render_custom_frames,
    to_bars,
    to_curve,
)

MAX_PLOTTED_OBSERVABLES = 9
_DEFAULT_OBSERVABLE_COUNT = 3  # one column of plots; the others are under Details
_MAIN_CONTROL_COUNT = 3
_SWEEP_VALUE_COUNT = 7
_WORD_BOUNDARY = r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_+"

type PaneNames = dict[str, tuple[str, str]]  # of each observable's trace and histogram


def _reject_coupling(state: RunnerState, context: Context) -> float:
    raise TemperatureUndefined("A simulation of your own has no reference temperature.")


def create_tab(simulation: Simulation | type[Simulation], *, is_private: bool = False) -> Tab:
    """Return the tab of `simulation`. Only its own figure can open one that `is_private`."""
    simulation_class = simulation if isinstance(simulation, type) else type(simulation)
    words = [word for word in re.split(_WORD_BOUNDARY, simulation_class.__name__) if word]
    view_id = "-".join(words).lower()
    source = CustomSimulation(simulation, view_id, secrets.token_hex(16) if is_private else view_id)
    CUSTOM_SIMULATIONS[source.key] = source
    view = _create_view(source, " ".join(words))
    coupling = TemperatureCoupling("", _reject_coupling, "", "")
    return Tab(f"{TAB_ID}-{view_id}", "Simulations", view.state, [view], coupling, group=TAB_ID)


def _create_view(source: CustomSimulation, title: str) -> View[Any]:
    probe = source.parse_setup({}).create_runner()  # only a run reveals the observables
    observable_names, has_brush = list(probe.capture_frame().observables), probe.is_paintable()
    panes = _name_panes(observable_names[:MAX_PLOTTED_OBSERVABLES])
    keys = sorted(source.controls, key=lambda key: source.controls[key].needs_restart)
    sliders = [key for key in keys if isinstance(source.controls[key].setting, Number | Integer)]
    slider = [*sliders, *keys, "seed"][0]
    question, _, summary = _get_docstring(type(source.template)).partition("\n\n")
    options = {
        "settings": [*source.state_class.get_parameters()],
        "fixed": {"view": source.view_id, "simulation": source.key},
        "instant": [key for key in sliders if not source.controls[key].needs_restart],
        "observables": panes,
        "hasBrush": has_brush,
    }
    default_panes = [
        name for pair in [*panes.values()][:_DEFAULT_OBSERVABLE_COUNT] for name in pair
    ]
    more_keys = *keys[_MAIN_CONTROL_COUNT:], "steps_per_frame", "seed"
    return View(
        id=source.view_id,
        title=title,
        question=" ".join(question.split()) or title,
        compute_result=functools.partial(
            _compute_result, source, title, " ".join(summary.partition("\n\n")[0].split()), panes
        ),
        # Layouts are cached for good, so this function must not refer to the simulation.
        build_figure=functools.partial(_build_figure, options, panes),
        slider=slider,
        controls=[*keys[:_MAIN_CONTROL_COUNT], InMore(*more_keys, *["brush_radius"] * has_brush)],
        state=source.state_class,
        default_panes=("lattice", *default_panes),
        get_sweep_values=(
            functools.partial(_list_sweep_values, slider) if sliders or not keys else None
        ),
        render_animation_frames=lambda state, context: render_custom_frames(
            _get_recording(source, state, context).frames
        ),
    )


def _get_docstring(simulation_class: type) -> str:
    """param may append a table of the parameters, which starts with a terminal escape code."""
    text = vars(simulation_class).get("__doc__") or ""
    return inspect.cleandoc(text.partition("\x1b")[0])


def _name_panes(observable_names: list[str]) -> PaneNames:
    panes: PaneNames = {}
    for number, name in enumerate(observable_names, 1):
        stem = re.sub(r"[^a-z\d]+", "_", name.lower()).strip("_")
        if not stem or any(f"{stem}_trace" in pair for pair in panes.values()):
            stem = f"{stem}{number}"
        panes[name] = f"{stem}_trace", f"{stem}_histogram"
    return panes


def _list_sweep_values(key: str, state: RunnerState, context: Context) -> list[float]:
    setting: Any = state.get_parameter(key)
    if key == "seed":
        return []
    low, high = setting.get_slider_range(state, context)
    values = np.linspace(low, high, _SWEEP_VALUE_COUNT)
    rounded = [round(v) if isinstance(setting, Integer) else float(f"{v:.3g}") for v in values]
    return [min(max(value, low), high) for value in rounded]


def _build_figure(options: dict[str, Any], panes: PaneNames, builder: FigureBuilder) -> Node:
    frame = Pane("lattice", "lattice", square=True, bare=False, **options)
    frame.tables.append("readings")
    frame.script_tables |= {"recording", "readings", "window"}
    rows = []
    for name, (trace_name, histogram_name) in panes.items():
        trace = builder.create_plot(trace_name, name, x="steps from now", aspect=1.3)
        trace.add_line(trace_name, "state", scale=0.7)
        trace.script_tables.add(trace_name)
        histogram = builder.create_plot(
            histogram_name, f"Histogram of {name}", x="", y=None, aspect=1
        )
        histogram.add_boxes(histogram_name, "state")
        histogram.script_tables.add(histogram_name)
        rows.append(builder.create_row(trace, histogram, weights=(3, 2), stack=False))
    columns = itertools.batched(rows, _DEFAULT_OBSERVABLE_COUNT, strict=False)
    return builder.create_row(frame, *(builder.create_column(*column) for column in columns))


def _get_recording(source: CustomSimulation, state: Any, context: Context) -> CustomRecording:
    return context.cache.get_or_compute(
        "custom",
        (source.key, *state.to_dict().values()),
        lambda: record_simulation(CustomSetup(source, state)),
    )


def _compute_result(
    source: CustomSimulation,
    title: str,
    description: str,
    panes: PaneNames,
    state: RunnerState,
    context: Context,
) -> Result:
    histogram_text = (
        f"A histogram counts the last {HISTOGRAM_FRAMES} frames since a parameter changed."
    )
    summary = " ".join(filter(None, [description, histogram_text * bool(panes)])) or f"{title}."
    equation = source.template.equation
    if context.host.is_interactive:
        window = max(20, round(12.5 * FRAME_RATE * state.steps_per_frame))
        has_frame = context.is_pane_visible("lattice")
        notices = (
            [] if has_frame else ["The plots fill only while the pane “lattice” is shown too."]
        )
        axes = {f"{trace}.x": Axis((-window, 0)) for trace, _ in panes.values()}
        tables = _create_window_table(window)
        return Result(
            summary, equation, tables, axes=axes, titles={"lattice": title}, notices=notices
        )
    recording = _get_recording(source, state, context)
    last_frame, window = recording.last_frame, max(1, recording.last_frame.step)
    readings = {name: np.array(series) for name, series in recording.readings.items()}
    numbers: dict[str, Any] = {n: float(v[len(v) // 2 :].mean()) for n, v in readings.items()}
    numbers |= {"step": last_frame.step} | ({"error": last_frame.error} if last_frame.error else {})
    frames = [np.frombuffer(frame, np.uint8) for frame in recording.frames]
    tables = _create_window_table(window) | _create_plot_tables(panes, recording)
    tables["recording"] = {"frame": frames, "seconds": np.full(len(frames), SECONDS_PER_FRAME)}
    return Result(
        f"The simulation stopped. {last_frame.error}" if last_frame.error else summary,
        equation,
        tables=tables | {"readings": readings},
        numbers=numbers,
        axes={f"{trace}.x": Axis((-window, 0)) for trace, _ in panes.values()},
        titles={"lattice": f"{title} (a recording)"},
    )


def _create_window_table(step_count: int) -> dict[str, Table]:
    return {"window": {"sweeps": [step_count], "cyclic": [False]}}


def _create_plot_tables(panes: PaneNames, recording: CustomRecording) -> dict[str, Table]:
    """Return the plots at the last frame, for a still. A page redraws them for each frame."""
    tables, last_frame = {}, recording.last_frame
    for name, (trace_name, histogram_name) in panes.items():
        if name in last_frame.histograms:
            steps = np.array(recording.readings["step"]) - last_frame.step
            tables[trace_name] = to_curve(steps, recording.readings[name])
            low, width, counts = last_frame.histograms[name]
            centres = low + width * (np.arange(len(counts)) + 0.5)
            tables[histogram_name] = to_bars(centres, np.array(counts, float), width)
    return tables
