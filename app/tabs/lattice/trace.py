"""The plot of ρ against sweeps, which the browser fills from the frame headers."""

from ...live.frames import FRAME_RATE
from ...live.recording import Recording
from ...live.settings import Setup
from ...view_api import Axis, FigureBuilder, Plot, Table

WINDOW_SECONDS = 12.5


def _get_window_sweeps(setup: Setup, recording: Recording | None) -> float:
    if setup.is_cyclic:
        return setup.period
    if recording:
        return max(1, recording.column("sweep")[-1])
    return max(20, WINDOW_SECONDS * FRAME_RATE * setup.speed)


def build_trace_tables(setup: Setup, recording: Recording | None) -> dict[str, Table]:
    return {
        "window": {"sweeps": [_get_window_sweeps(setup, recording)], "cyclic": [setup.is_cyclic]}
    }


def build_trace_axes(setup: Setup, recording: Recording | None) -> dict[str, Axis]:
    sweeps = _get_window_sweeps(setup, recording)
    cycle_axis = Axis((0, sweeps), "time in this cycle, in sweeps")
    return {
        "trace.x": cycle_axis
        if setup.is_cyclic
        else Axis((-sweeps, 0), "time from now, in sweeps"),
        "trace.y": Axis(ticks={0: "0", 0.5: "0.5", 1: "1"}),
    }


def build_trace_plot(builder: FigureBuilder, guides: str | None = None) -> Plot:
    """Build the trace plot, with a horizontal line at each density in the table `guides`."""
    plot = builder.create_plot(
        "trace", "Density over time", x="sweeps", y="density ρ", x_span=(0, 1),
        y_span=(-0.03, 1.03), aspect=2, description=("In one sweep, each site gets "
        "one chance to change."),
    )  # fmt: skip
    if guides:
        plot.add_rules(guides, "y", "muted", "exact", scale=0.5)
    # Bokeh repaints marks on the overlay layer without redrawing the axes.
    plot.add_dots("earlier", "muted", scale=0.4, fill_alpha=0.4, level="overlay")
    plot.add_dots("trace", "state", scale=0.5, level="overlay")
    plot.script_tables |= {"trace", "earlier", "window"}
    return plot
